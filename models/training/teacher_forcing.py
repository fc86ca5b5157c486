"""Runs the decoder on a known target."""

import tensorflow as tf

from seq2seq.models.base import EncoderOutput, Seq2SeqModel
from seq2seq.models.text.special_tokens import EOS, PAD


def shift_right(target_ids: tf.Tensor) -> tf.Tensor:
    """Maps `a b EOS PAD` to the decoder's input, `EOS a b PAD`."""
    shifted = tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=EOS)
    return tf.where(target_ids != PAD, shifted, PAD)


def decode_tokens(
    model: Seq2SeqModel, input_ids: tf.Tensor, encoded: EncoderOutput, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the decoder's outputs without padding, `[tokens, hidden_size]`, and their
    indices into `input_ids`, `[tokens, 2]`."""
    hidden = model.decode_sequence(input_ids, encoded, training=training)
    # The order of tokens, by position and then row, decides how gradient sums round.
    indices = tf.reverse(tf.where(tf.transpose(input_ids) != PAD), axis=[1])
    return tf.gather_nd(hidden, indices), indices


def compute_token_log_probs(
    model: Seq2SeqModel, target_ids: tf.Tensor, encoded: EncoderOutput
) -> tf.Tensor:
    """Returns `[batch, target_length]` log probabilities, which are 0 at padding."""
    hidden, indices = decode_tokens(model, shift_right(target_ids), encoded, False)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(
        tf.gather_nd(target_ids, indices), model.output_projection(hidden)
    )
    return tf.scatter_nd(indices, -losses, tf.shape(target_ids, tf.int64))
