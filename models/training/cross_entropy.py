"""Softmax cross-entropy, computed with its gradients in one pass over the logits."""

import functools
from collections.abc import Callable

import tensorflow as tf

from seq2seq.models.layers.output_projection import (
    OutputProjection,
    Shard,
    append_bias_column,
)
from seq2seq.models.training.fused_cross_entropy import (
    Loss,
    compute_fused_loss,
    pad_shard,
)
from seq2seq.models.training.sampled_softmax import (
    Candidates,
    gather_candidates,
    scatter_gradients,
)
from seq2seq.models.weights import is_on_gpu

# The most logits held at once: 4,096 tokens with an 80,000-word vocabulary.
MAX_LOGITS = 4096 * 80_000
_MIN_PROBABILITY = 1e-37


def compute_cross_entropy(
    projection: OutputProjection,
    features: tf.Tensor,
    labels: tf.Tensor,
    smoothing: float,
    candidates: Candidates | None = None,
) -> Loss:
    """Returns the loss summed over tokens, with its gradients.

    Args:
        features: The projection's input, `[tokens, hidden_size]`.
        labels: `[tokens]` ids.
        smoothing: Label smoothing, which changes only the gradients.
        candidates: For a sampled softmax, whose weight gradients are sparse.
    """
    compute_loss = functools.partial(
        _compute_gpu_loss if is_on_gpu(projection.weights[0]) else _compute_cpu_loss,
        features=features,
        smoothing=smoothing,
        chunk_size=max(MAX_LOGITS // projection.vocabulary_size, 1),
    )
    if candidates is None:
        return compute_loss(projection.shards, labels)
    loss = compute_loss(
        [gather_candidates(projection.shards, candidates)],
        tf.searchsorted(candidates.ids, labels),
    )
    d_weights = scatter_gradients(projection.shards, candidates, *loss.d_weights)
    return loss._replace(d_weights=d_weights)


def _compute_gpu_loss(
    shards: list[Shard],
    labels: tf.Tensor,
    features: tf.Tensor,
    smoothing: float,
    chunk_size: int,
) -> Loss:
    padded = [pad_shard(shard, features.dtype) for shard in shards]
    fused = functools.partial(compute_fused_loss, shards=padded, smoothing=smoothing)
    return _sum_over_chunks(fused, features, labels, chunk_size)


def _compute_cpu_loss(
    shards: list[Shard],
    labels: tf.Tensor,
    features: tf.Tensor,
    smoothing: float,
    chunk_size: int,
) -> Loss:
    kernels = [shard.get_augmented_kernel(features.dtype) for shard in shards]
    in_place = functools.partial(_compute_cpu_chunk, shards, kernels, smoothing)
    total = _sum_over_chunks(in_place, append_bias_column(features), labels, chunk_size)
    d_weights = []
    for d_augmented_kernel in total.d_weights:
        with tf.device(d_augmented_kernel.device):
            d_weights += [d_augmented_kernel[:, :-1], d_augmented_kernel[:, -1]]
    return total._replace(d_features=total.d_features[:, :-1], d_weights=d_weights)


def _compute_cpu_chunk(
    shards: list[Shard],
    kernels: list[tf.Tensor],
    smoothing: float,
    features: tf.Tensor,
    labels: tf.Tensor,
) -> Loss:
    """`features` and each shard's entry of `kernels` include the bias column."""
    shard_logits = []
    for shard, kernel in zip(shards, kernels, strict=True):
        with tf.device(shard.device):
            shard_logits.append(tf.matmul(features, kernel, transpose_b=True))
    shard_probabilities = _compute_sharded_softmax(shard_logits)
    uniform_target = smoothing / sum(
        tf.cast(shard.size, tf.float32) for shard in shards
    )
    losses, d_features, d_kernels = [], [], []
    for shard, kernel, probabilities in zip(
        shards, kernels, shard_probabilities, strict=True
    ):
        with tf.device(shard.device):
            loss, d_logits = _differentiate_logits(
                probabilities, labels - shard.first_id, smoothing, uniform_target
            )
            losses.append(loss)
            d_features.append(d_logits @ kernel)
            d_kernels.append(tf.matmul(d_logits, features, transpose_a=True))
    return Loss(tf.add_n(losses), tf.add_n(d_features), d_kernels)


def _differentiate_logits(
    probabilities: tf.Tensor,
    columns: tf.Tensor,
    smoothing: float,
    uniform_target: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns one shard's loss and `probabilities - targets`, reusing their buffer.

    Args:
        probabilities: `[tokens, shard_size]`; it must not be used afterwards.
        columns: Each token's label as a column, which may lie outside the shard.
    """
    shard_size = tf.shape(probabilities)[1]
    rows = tf.where((columns >= 0) & (columns < shard_size))[:, 0]
    label_indices = tf.cast(rows, tf.int32) * shard_size + tf.gather(columns, rows)
    flat = tf.reshape(probabilities, [-1])
    label_probabilities = tf.cast(tf.gather(flat, label_indices), tf.float32)
    loss = -tf.reduce_sum(tf.math.log(label_probabilities + _MIN_PROBABILITY))
    # A scatter would copy the step's largest tensor. Mutating it is safe because `v`
    # depends on the gather above, its only other reader.
    d_logits = tf.raw_ops.InplaceUpdate(
        x=flat - tf.cast(uniform_target, flat.dtype) if smoothing else flat,
        i=label_indices,
        v=tf.cast(label_probabilities - uniform_target - (1 - smoothing), flat.dtype),
    )
    return loss, tf.reshape(d_logits, [-1, shard_size])


def _compute_sharded_softmax(shard_logits: list[tf.Tensor]) -> list[tf.Tensor]:
    """Only one log-normalizer for each token leaves each device."""
    if len(shard_logits) == 1:
        return [tf.nn.softmax(shard_logits[0])]
    normalizers, shard_probabilities = [], []
    for logits in shard_logits:
        with tf.device(logits.device):
            normalizers.append(tf.reduce_logsumexp(tf.cast(logits, tf.float32), axis=1))
    normalizer = tf.reduce_logsumexp(normalizers, axis=0)[:, None]
    for logits in shard_logits:
        with tf.device(logits.device):
            probabilities = tf.exp(tf.cast(logits, tf.float32) - normalizer)
            shard_probabilities.append(tf.cast(probabilities, logits.dtype))
    return shard_probabilities


def _sum_over_chunks(
    compute_loss: Callable[[tf.Tensor, tf.Tensor], Loss],
    features: tf.Tensor,
    labels: tf.Tensor,
    chunk_size: int,
) -> Loss:
    def compute_chunk(start: tf.Tensor | int) -> Loss:
        chunk = slice(start, start + chunk_size)
        return compute_loss(features[chunk], labels[chunk])

    def add_next_chunk(start: tf.Tensor, total: Loss) -> tuple[tf.Tensor, Loss]:
        chunk = compute_chunk(start)
        d_weight_pairs = zip(total.d_weights, chunk.d_weights, strict=True)
        return start + chunk_size, Loss(
            total.negative_log_probability + chunk.negative_log_probability,
            tf.concat([total.d_features, chunk.d_features], axis=0),
            [_add_on_device(*pair) for pair in d_weight_pairs],
        )

    first = compute_chunk(0)
    shapes = tf.nest.map_structure(lambda tensor: tensor.shape, first)
    shapes = shapes._replace(d_features=tf.TensorShape([None, features.shape[1]]))
    with tf.control_dependencies(first.d_weights):  # One chunk in memory at a time.
        second_start = tf.identity(chunk_size)
    return tf.while_loop(
        lambda start, _: start < tf.size(labels),
        add_next_chunk,
        (second_start, first),
        (tf.TensorShape([]), shapes),
        parallel_iterations=1,
    )[1]


def _add_on_device(total: tf.Tensor, term: tf.Tensor) -> tf.Tensor:
    with tf.device(term.device):
        return total + term
