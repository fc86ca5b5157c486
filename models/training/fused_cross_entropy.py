"""The GPU's cross-entropy: cuBLAS matmuls around element-wise passes fused by XLA."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from seq2seq.models.layers.output_projection import Shard

# XLA compiles once for each row count, so row counts are rounded up to this.
_ROW_MULTIPLE = 256
# Tensor cores need matrix dimensions that are multiples of 8.
_VOCABULARY_MULTIPLE = 8
_PADDING_LABEL = -1


class Loss(NamedTuple):
    negative_log_probability: tf.Tensor
    d_features: tf.Tensor
    d_weights: list[tf.Tensor | tf.IndexedSlices]


class PaddedShard(NamedTuple):
    """The output weights of `size` token ids from `first_id` on, padded with tokens
    of probability 0."""

    device: str
    first_id: int
    size: tf.Tensor
    kernel: tf.Tensor
    bias: tf.Tensor


def pad_shard(shard: Shard, dtype: tf.DType) -> PaddedShard:
    padding = [0, -shard.size % _VOCABULARY_MULTIPLE]
    with tf.device(shard.device):
        return PaddedShard(
            shard.device,
            shard.first_id,
            tf.cast(shard.size, tf.int64),
            tf.pad(tf.cast(shard.kernel, dtype), [padding, [0, 0]]),
            tf.pad(shard.bias, [padding], constant_values=tf.float32.min),
        )


def compute_fused_loss(
    features: tf.Tensor,
    labels: tf.Tensor,
    shards: Sequence[PaddedShard],
    smoothing: float,
) -> Loss:
    """The loss summed over rows, with its gradients.

    Args:
        features: `[rows, hidden_size]`, in the dtype of the shards' kernels.
        labels: `[rows]` token ids.
        shards: Together they cover the vocabulary.
        smoothing: Label smoothing, which changes only the gradients.
    """
    row_count = tf.size(labels)
    padding = [0, -row_count % _ROW_MULTIPLE]
    features = tf.pad(features, [padding, [0, 0]])
    labels = tf.pad(labels, [padding], constant_values=_PADDING_LABEL)
    # TensorFlow keeps int32 tensors in host memory.
    labels = tf.cast(labels, tf.int64)
    vocabulary_size = sum(shard.size for shard in shards)
    smoothing_probability = smoothing / tf.cast(vocabulary_size, tf.float32)

    shard_logits, log_normalizers = [], []
    for shard in shards:
        with tf.device(shard.device):
            shard_logits.append(tf.matmul(features, shard.kernel, transpose_b=True))
            log_normalizers.append(
                _compute_log_normalizer(shard_logits[-1], shard.bias)
            )

    losses, d_features, d_weights = [], [], []
    for shard, logits_without_bias in zip(shards, shard_logits, strict=True):
        with tf.device(shard.device):
            loss, d_logits, d_bias = _differentiate_logits(
                logits_without_bias,
                shard.bias,
                log_normalizers,
                labels,
                shard.first_id,
                shard.size,
                smoothing,
                smoothing_probability,
            )
            d_kernel = tf.matmul(d_logits, features, transpose_a=True)
            losses.append(loss)
            d_features.append(d_logits @ shard.kernel)
            d_weights += [d_kernel[: shard.size], d_bias[: shard.size]]
    return Loss(tf.add_n(losses), tf.add_n(d_features)[:row_count], d_weights)


@tf.function(jit_compile=True, autograph=False)
def _compute_log_normalizer(
    logits_without_bias: tf.Tensor, bias: tf.Tensor
) -> tf.Tensor:
    return tf.reduce_logsumexp(tf.cast(logits_without_bias, tf.float32) + bias, axis=1)


@tf.function(jit_compile=True, autograph=False)
def _differentiate_logits(
    logits_without_bias: tf.Tensor,
    bias: tf.Tensor,
    log_normalizers: list[tf.Tensor],
    labels: tf.Tensor,
    first_id: int,
    size: tf.Tensor,
    smoothing: float,
    smoothing_probability: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """One shard's part of the loss, and the gradients of its logits and bias."""
    log_normalizer = tf.reduce_logsumexp(log_normalizers, axis=0)
    columns = labels - first_id
    in_shard = (columns >= 0) & (columns < size)
    columns = tf.where(in_shard, columns, 0)
    label_logits = tf.cast(
        tf.gather(logits_without_bias, columns, batch_dims=1), tf.float32
    ) + tf.gather(bias, columns)
    loss = tf.reduce_sum(tf.where(in_shard, log_normalizer - label_logits, 0.0))

    probabilities = tf.exp(
        tf.cast(logits_without_bias, tf.float32) + bias - log_normalizer[:, None]
    )
    is_label = tf.range(tf.size(bias, tf.int64)) == columns[:, None]
    targets = smoothing_probability + tf.where(
        is_label & in_shard[:, None], 1 - smoothing, 0.0
    )
    is_real_row = (labels != _PADDING_LABEL)[:, None]
    d_logits = tf.cast(
        tf.where(is_real_row, probabilities - targets, 0.0), logits_without_bias.dtype
    )
    return loss, d_logits, tf.reduce_sum(tf.cast(d_logits, tf.float32), axis=0)
