"""Initial weights, drawn in NumPy so that they are the same on any devices."""

import numpy as np

from seq2seq.models.weights import (
    ShardedWeights,
    assign_weights,
    get_full_shape,
    is_embedding,
)

# Attention then passes source embeddings through, so copying needs little data.
_IDENTITY_SUFFIXES = (
    "memory/value",
    "attention/out",
    "cross_value/kernel",
    "cross_output/kernel",
)
# These end a residual branch. Small values let the embeddings dominate at the start.
_RESIDUAL_SUFFIXES = "self_output/kernel", "outer/kernel"
_RESIDUAL_SCALE = 0.3


def initialize_weights(
    weights: ShardedWeights, initial_range: float | None, seed: int
) -> None:
    """Draws each weight uniformly from ±`initial_range` (Sutskever et al. 2014, section
    3.4), or if that is None from a range that depends on its shape."""
    for index, (name, shards) in enumerate(sorted(weights.items())):
        shape = get_full_shape(shards)
        array: np.ndarray
        if not initial_range and name.endswith(_IDENTITY_SUFFIXES):
            array = np.eye(shape[0])
        else:
            array = np.random.default_rng([seed, index]).random(shape, np.float32)
            array -= 0.5
            array *= 2 * (initial_range or _compute_range(name, shape))
        assign_weights({name: shards}, {name: array})


def _compute_range(name: str, shape: tuple[int, ...]) -> float:
    """Zero for vectors, unit norm for embeddings, and Glorot uniform otherwise."""
    if len(shape) == 1:
        return 0
    if is_embedding(name):
        return (3 / shape[1]) ** 0.5
    scale = _RESIDUAL_SCALE if name.endswith(_RESIDUAL_SUFFIXES) else 1
    return scale * (6 / sum(shape)) ** 0.5
