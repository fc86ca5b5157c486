"""What every kind of attention shares: masking, and the weighted sum of values."""

import tensorflow as tf

from seq2seq.models.text.special_tokens import PAD

ATTENTION_MASK_VALUE = -1e9


def create_padding_bias(ids: tf.Tensor) -> tf.Tensor:
    """Returns the `[batch, 1, length]` addend that masks padding in scores."""
    return tf.where(ids == PAD, ATTENTION_MASK_VALUE, 0.0)[:, None]


def compute_context(
    scores: tf.Tensor, bias: tf.Tensor | float, values: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns `[..., queries, size]` contexts, and their float32 attention weights.

    Args:
        scores: `[..., queries, keys]`.
        values: `[..., keys, size]`.
    """
    weights = tf.nn.softmax(tf.cast(scores, tf.float32) + bias)
    return tf.cast(weights, values.dtype) @ values, weights
