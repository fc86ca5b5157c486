"""Scheduled sampling (Bengio et al. 2015) in two passes (Duckworth et al. 2019)."""

from typing import NamedTuple

import tensorflow as tf

from seq2seq.models.base import EncoderOutput, Seq2SeqModel
from seq2seq.models.text.special_tokens import PAD, RESERVED_TOKENS


class ScheduledSampling(NamedTuple):
    rate: tf.Tensor
    """The probability that a decoder input is replaced."""
    seed: list[tf.Tensor | int]
    """Two integers."""

    def mix_predictions(
        self, model: Seq2SeqModel, input_ids: tf.Tensor, encoded: EncoderOutput
    ) -> tf.Tensor:
        """Replaces random `[batch, length]` decoder inputs by the token that the model
        ranks first under teacher forcing. Reserved tokens are never predicted."""
        hidden = model.decode_sequence(input_ids, encoded)
        # The output at each position predicts the input at the next.
        next_ids = input_ids[:, 1:]
        is_drawn = (
            tf.random.stateless_uniform(tf.shape(next_ids), self.seed) < self.rate
        )
        indices = tf.where(is_drawn & (next_ids != PAD))
        logits = model.output_projection(tf.gather_nd(hidden, indices))
        first_id = len(RESERVED_TOKENS)
        predictions = first_id + tf.argmax(logits[:, first_id:], 1, tf.int32)
        mixed = tf.tensor_scatter_nd_update(next_ids, indices, predictions)
        return tf.concat([input_ids[:, :1], mixed], axis=1)
