"""The interface through which training, search and export use every architecture.

All tensors are batch-major at this boundary. `source_ids` are tokens, EOS and padding.
`decoder_input_ids` are EOS, the target's tokens and padding.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import keras
import tensorflow as tf

from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.layers.output_projection import OutputProjection
from seq2seq.models.settings import ModelSettings

type EncoderOutput = Any
"""Any `tf.nest` structure of tensors with a row for each sentence."""

type DecoderState = Any
"""Any `tf.nest` structure of tensors with a row for each hypothesis."""


class StepOutput(NamedTuple):
    hidden: tf.Tensor
    """The output projection's input, `[hypotheses, hidden_size]`."""
    state: DecoderState
    attention: tf.Tensor | None
    """`[hypotheses, source_length]` weights, if the model has attention."""


class Seq2SeqModel(Protocol):
    settings: ModelSettings
    output_projection: OutputProjection
    keras_model: keras.Model
    """Maps `source` and `previous` (the decoder input ids) to logits. It owns all the
    weights, and it or one of its layers has the settings as a `model_settings` dict."""

    @property
    def vocabulary_sizes(self) -> tuple[int, int]:
        """Source and target."""

    @classmethod
    def create(
        cls,
        settings: Any,
        vocabulary_sizes: tuple[int, int],
        *,
        dropout: float,
        dtype_policy: str,
        layer_devices: Sequence[str],
    ) -> Self:
        """Creates the layers. `layer_devices`, if any, are for model parallelism."""

    @classmethod
    def from_keras_model(cls, settings: Any, keras_model: keras.Model) -> Self: ...

    def initialize_weights(self, initial_range: float | None, seed: int) -> None: ...

    def encode_source(
        self, source_ids: tf.Tensor, *, training: bool = False
    ) -> EncoderOutput: ...

    def decode_sequence(
        self,
        decoder_input_ids: tf.Tensor,
        encoded: EncoderOutput,
        *,
        training: bool = False,
    ) -> tf.Tensor:
        """Returns the output projection's inputs, `[batch, length, hidden_size]`."""

    def create_decoder_state(self, encoded: EncoderOutput) -> DecoderState: ...

    def get_state_shape_invariants(self, state: DecoderState) -> Any:
        """Returns the state's shapes during search. A state that grows, such as a
        key-value cache, must override this."""
        return get_batch_shape_invariants(state)

    def decode_step(
        self,
        token_ids: tf.Tensor,
        step: tf.Tensor,
        encoded: EncoderOutput,
        state: DecoderState,
        layout: BeamLayout,
    ) -> StepOutput:
        """Decodes position `step` from the previous `token_ids`, `[hypotheses]`.

        `layout` maps each hypothesis to its sentence's row of `encoded`.
        """

    def compute_sentence_vectors(self, encoded: EncoderOutput) -> tf.Tensor:
        """Returns float32 `[batch, sentence_vector_size]`."""

    @property
    def sentence_vector_size(self) -> int: ...

    def compute_alignment(
        self, source_ids: tf.Tensor, decoder_input_ids: tf.Tensor
    ) -> tf.Tensor:
        """Returns `[batch, target_length, source_length]` attention weights."""


def get_batch_shape_invariants(structure: Any) -> Any:
    """Returns each tensor's static shape, with any number of rows."""
    return tf.nest.map_structure(
        lambda tensor: tf.TensorShape([None]) + tensor.shape[1:], structure
    )
