"""A model's weights by name, independent of how they are sharded over devices."""

from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

ShardedWeights = dict[str, list[tf.Variable]]
"""Each weight's shards, which concatenated along axis 0 are one array."""


def get_named_weights(model: keras.Model) -> ShardedWeights:
    """Names, such as `encoder_lstm_0/kernel`, are the keys in stored checkpoints."""
    weights: ShardedWeights = {}
    for layer in model.layers:
        for weight in layer.weights:
            # The path starts with the layers that were being called at its creation.
            name = "/".join(weight.path.split("/")[-2:])
            weights.setdefault(name, []).append(weight.value)
    return weights


def get_full_shape(shards: list[tf.Variable]) -> tuple[int, ...]:
    return (sum(shard.shape[0] for shard in shards), *shards[0].shape[1:])


def is_embedding(name: str) -> bool:
    """Whether the weight with this name has a row for each token or position."""
    return name.startswith("softmax") or name.endswith("table")


def is_on_gpu(weight: keras.Variable) -> bool:
    return "GPU" in weight.value.device


def read_weight(shards: list[tf.Variable]) -> np.ndarray:
    """Returns a read-only view, since an embedding matrix is too large to copy."""
    with tf.device("CPU:0"):
        return np.asarray(memoryview(tf.identity(tf.concat(shards, axis=0))))


def assign_weights(weights: ShardedWeights, arrays: Mapping[str, np.ndarray]) -> None:
    """Raises `KeyError` for a missing array, and `ValueError` for a wrong shape."""
    for name, shards in weights.items():
        array, shape = arrays[name], get_full_shape(shards)
        if array.shape != shape:
            raise ValueError(f"{name} must have shape {shape}; got {array.shape}")
        ends = np.cumsum([shard.shape[0] for shard in shards])
        for shard, values in zip(shards, np.split(array, ends[:-1]), strict=True):
            shard.assign(tf.cast(values, shard.dtype))


def copy_weights(source: keras.Model, destination: keras.Model) -> None:
    source_weights = get_named_weights(source)
    for name, shards in get_named_weights(destination).items():
        assign_weights({name: shards}, {name: read_weight(source_weights[name])})


def get_random_states(model: keras.Model) -> ShardedWeights:
    """Returns the seed generator state of each dropout layer."""
    return {
        f"{layer.name}/random_state": [layer.seed_generator.state.value]
        for layer in model.layers
        if hasattr(layer, "seed_generator")
    }


def seed_dropout(model: keras.Model, seed: int) -> None:
    # Setting Keras's global seed instead would invalidate every loaded tokenizer.
    for index, [state] in enumerate(get_random_states(model).values()):
        state.assign([np.random.default_rng([seed, index]).integers(2**31), 0])
