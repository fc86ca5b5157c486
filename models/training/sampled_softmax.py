"""A softmax over a batch's own target tokens and a sample (Jean et al. 2015).

Each sampled token's logit is corrected by its probability of being sampled, so that
their sum is an unbiased estimate of the full softmax's normalizer.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq.models.layers.output_projection import Shard

# Flatter than the unigram distribution, so that rare tokens have moderate corrections.
_COUNT_EXPONENT = 0.5


class Candidates(NamedTuple):
    """Both fields are `[candidates]`."""

    ids: tf.Tensor | np.ndarray
    """Ascending, and including every label."""
    log_inclusion_probs: tf.Tensor | np.ndarray


NO_CANDIDATES = Candidates(np.zeros(0, np.int32), np.zeros(0, np.float32))


def sample_candidates(
    labels: np.ndarray, token_counts: np.ndarray, size: int, seed: Sequence[int]
) -> Candidates:
    """Adds tokens to `labels` by priority sampling (Duffield, Lund and Thorup 2007).

    Args:
        token_counts: `[vocabulary_size]` occurrences in the training data.
        size: The number of candidates. It is exceeded if fewer than a quarter of them
            would be sampled.
    """
    weights = (token_counts + 1.0) ** _COUNT_EXPONENT
    weights[labels] = np.inf
    size = max(size, np.isinf(weights).sum() + size // 4)
    if size >= len(weights):
        ids = np.arange(len(weights), dtype=np.int32)
        return Candidates(ids, np.zeros(len(ids), np.float32))
    priorities = weights / (1 - np.random.default_rng(seed).random(len(weights)))
    order = np.argpartition(-priorities, size)
    ids, threshold = np.sort(order[:size]), priorities[order[size]]
    log_probs = np.log(np.minimum(weights[ids] / threshold, 1))
    return Candidates(ids.astype(np.int32), log_probs.astype(np.float32))


def gather_candidates(shards: list[Shard], candidates: Candidates) -> Shard:
    """Returns the candidates' weights as one shard, with corrected biases."""
    kernels, biases = [], []
    for shard, (_, rows) in zip(
        shards, _partition_ids(shards, candidates), strict=True
    ):
        with tf.device(shard.device):
            kernels.append(tf.gather(shard.kernel, rows))
            biases.append(tf.gather(shard.bias, rows))
    bias = tf.concat(biases, axis=0) - candidates.log_inclusion_probs
    return Shard(0, tf.concat(kernels, axis=0), bias, shards[0].device)


def scatter_gradients(
    shards: list[Shard], candidates: Candidates, d_kernel: tf.Tensor, d_bias: tf.Tensor
) -> list[tf.IndexedSlices]:
    """Maps the gradients of `gather_candidates` to each shard's kernel and bias."""
    parts = zip(shards, _partition_ids(shards, candidates), strict=True)
    return [
        tf.IndexedSlices(tf.cast(gradient[span], tf.float32), rows, tf.shape(weight))
        for shard, (span, rows) in parts
        for weight, gradient in ((shard.kernel, d_kernel), (shard.bias, d_bias))
    ]


def _partition_ids(
    shards: list[Shard], candidates: Candidates
) -> list[tuple[slice, tf.Tensor]]:
    """Returns each shard's span of the candidates, and their rows in the shard."""
    parts = []
    for shard in shards:
        bounds = [shard.first_id, shard.first_id + shard.size]
        span = slice(*tf.unstack(tf.searchsorted(candidates.ids, bounds), 2))
        parts.append((span, candidates.ids[span] - shard.first_id))
    return parts
