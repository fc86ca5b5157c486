"""Models as beam search sees them: a distribution over each hypothesis's next token."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from seq2seq.models.base import DecoderState, EncoderOutput, Seq2SeqModel, StepOutput
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.layers.output_projection import append_bias_column
from seq2seq.models.tensors import Tensors


class Prediction(NamedTuple):
    log_probs: tf.Tensor
    """`[hypotheses, vocabulary_size]`."""
    state: DecoderState
    attention: Tensors
    """`[hypotheses, source_length]` weights from each model that has attention."""


class StepDecoder(Protocol):
    def initialize(self, source_ids: tf.Tensor) -> tuple[EncoderOutput, DecoderState]:
        """Encodes the source, and returns the state of one hypothesis per sentence."""

    def get_state_shape_invariants(self, state: DecoderState) -> Any: ...

    def predict(
        self,
        token_ids: tf.Tensor,
        step: tf.Tensor,
        encoded: EncoderOutput,
        state: DecoderState,
        layout: BeamLayout,
    ) -> Prediction:
        """Takes the arguments of `Seq2SeqModel.decode_step`."""


class SingleModelDecoder(StepDecoder):
    """One model with its full vocabulary."""

    def __init__(self, model: Seq2SeqModel) -> None:
        self._model = model
        projection = model.output_projection
        dtype = projection.compute_dtype
        kernels = [shard.get_augmented_kernel(dtype) for shard in projection.shards]
        # Transposed outside the loop; `transpose_b=True` costs more than the matmul.
        self._output_kernel = tf.transpose(tf.concat(kernels, axis=0))

    def initialize(self, source_ids: tf.Tensor) -> tuple[EncoderOutput, DecoderState]:
        encoded = self._model.encode_source(source_ids)
        return encoded, self._model.create_decoder_state(encoded)

    def get_state_shape_invariants(self, state: DecoderState) -> Any:
        return self._model.get_state_shape_invariants(state)

    def predict(
        self,
        token_ids: tf.Tensor,
        step: tf.Tensor,
        encoded: EncoderOutput,
        state: DecoderState,
        layout: BeamLayout,
    ) -> Prediction:
        output = self._model.decode_step(token_ids, step, encoded, state, layout)
        logits = append_bias_column(output.hidden) @ self._output_kernel
        return create_prediction(tf.cast(logits, tf.float32), output)


class EnsembleDecoder(StepDecoder):
    """Averages the members' next-token probabilities."""

    def __init__(self, members: Sequence[StepDecoder]) -> None:
        self._members = members

    def initialize(self, source_ids: tf.Tensor) -> tuple[list, list]:
        results = [member.initialize(source_ids) for member in self._members]
        return [encoded for encoded, _ in results], [state for _, state in results]

    def get_state_shape_invariants(self, state: list) -> list:
        pairs = zip(self._members, state, strict=True)
        return [member.get_state_shape_invariants(own) for member, own in pairs]

    def predict(
        self,
        token_ids: tf.Tensor,
        step: tf.Tensor,
        encoded: list,
        state: list,
        layout: BeamLayout,
    ) -> Prediction:
        predictions = [
            member.predict(token_ids, step, encoded[index], state[index], layout)
            for index, member in enumerate(self._members)
        ]
        return Prediction(
            average_log_probs([each.log_probs for each in predictions]),
            [each.state for each in predictions],
            [weights for each in predictions for weights in each.attention],
        )


def create_prediction(logits: tf.Tensor, output: StepOutput) -> Prediction:
    attention = [] if output.attention is None else [output.attention]
    return Prediction(tf.nn.log_softmax(logits), output.state, attention)


def average_log_probs(log_probs: Tensors) -> tf.Tensor:
    """Returns the log of the mean of the probabilities."""
    if len(log_probs) == 1:
        return log_probs[0]
    return tf.reduce_logsumexp(log_probs, axis=0) - tf.math.log(float(len(log_probs)))
