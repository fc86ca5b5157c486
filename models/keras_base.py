"""The base class of the architectures that are a subclassed `keras.Model`."""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from seq2seq.models.base import DecoderState, EncoderOutput, Seq2SeqModel, StepOutput
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.initialization import initialize_weights
from seq2seq.models.layers.dropout import Dropout
from seq2seq.models.layers.embedding import Embedding
from seq2seq.models.layers.output_projection import OutputProjection
from seq2seq.models.registry import parse_model_settings
from seq2seq.models.weights import get_named_weights


class KerasSeq2Seq(keras.Model, Seq2SeqModel):
    """Owns the embeddings, dropout and output projection.

    A subclass gives its layers unique names, which are checkpoint keys. Its attribute
    names are the weights' paths in `model.keras`, so they are stored too. Its encoder
    output has a field `sentence_vectors`.
    """

    def __init__(
        self,
        model_settings: dict[str, Any],
        vocabulary_sizes: Sequence[int],
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.settings = parse_model_settings(model_settings)
        self.source_size, self.target_size = vocabulary_sizes
        size, policy = self.settings.token_vector_size, self.dtype_policy
        self.dropout = Dropout(dropout, "dropout")
        self.output_projection = OutputProjection(
            self.target_size, size, name="softmax", dtype=policy
        )
        if not self.settings.tied_embeddings:
            self.embeddings = {
                side: Embedding(count, size, name=f"{side}_embedding", dtype=policy)
                for side, count in zip(
                    ("encoder", "decoder"), vocabulary_sizes, strict=True
                )
            }
        self.create_layers()
        self.built = True

    @abc.abstractmethod
    def create_layers(self) -> None: ...

    @abc.abstractmethod
    def run_decoder(
        self,
        input_ids: tf.Tensor,
        encoded: EncoderOutput,
        training: bool = False,
        start: tf.Tensor | int = 0,
        state: DecoderState = None,
        layout: BeamLayout | None = None,
    ) -> StepOutput:
        """Decodes `[rows, length]` ids. `hidden` and `attention` have a length axis.

        Beam search passes one position, its index `start`, and the last two arguments.
        """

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
        return cls(settings.model_dump(), vocabulary_sizes, dropout, dtype=dtype_policy)

    @classmethod
    def from_keras_model(cls, settings: Any, keras_model: keras.Model) -> Self:
        return keras_model

    @property
    def keras_model(self) -> keras.Model:
        return self

    def __dir__(self) -> list[str]:
        # Keras loads every attribute that is a layer, and would recurse forever.
        return [name for name in super().__dir__() if name != "keras_model"]

    @property
    def model_settings(self) -> dict[str, Any]:
        return self.settings.model_dump()

    @property
    def vocabulary_sizes(self) -> tuple[int, int]:
        return self.source_size, self.target_size

    def get_config(self) -> dict[str, Any]:
        return {
            "model_settings": self.model_settings,
            "vocabulary_sizes": self.vocabulary_sizes,
            "dropout": self.dropout.rate,
            "dtype": self.dtype_policy.name,
        }

    def call(
        self,
        inputs: Mapping[str, tf.Tensor] | Sequence[tf.Tensor],
        training: bool = False,
    ) -> tf.Tensor:
        if isinstance(inputs, Mapping):
            inputs = inputs["source"], inputs["previous"]
        source_ids, input_ids = (tf.cast(ids, tf.int32) for ids in inputs)
        encoded = self.encode_source(source_ids, training=training)
        hidden = self.decode_sequence(input_ids, encoded, training=training)
        return self.output_projection(hidden)

    def initialize_weights(self, initial_range: float | None, seed: int) -> None:
        initialize_weights(get_named_weights(self), initial_range, seed)

    def decode_sequence(
        self,
        decoder_input_ids: tf.Tensor,
        encoded: EncoderOutput,
        *,
        training: bool = False,
    ) -> tf.Tensor:
        return self.run_decoder(decoder_input_ids, encoded, training).hidden

    def decode_step(
        self,
        token_ids: tf.Tensor,
        step: tf.Tensor,
        encoded: EncoderOutput,
        state: DecoderState,
        layout: BeamLayout,
    ) -> StepOutput:
        hidden, state, weights = self.run_decoder(
            token_ids[:, None], encoded, False, step, state, layout
        )
        return StepOutput(
            hidden[:, 0], state, None if weights is None else weights[:, 0]
        )

    def compute_alignment(
        self, source_ids: tf.Tensor, decoder_input_ids: tf.Tensor
    ) -> tf.Tensor:
        return self.run_decoder(
            decoder_input_ids, self.encode_source(source_ids)
        ).attention

    def compute_sentence_vectors(self, encoded: EncoderOutput) -> tf.Tensor:
        return tf.cast(encoded.sentence_vectors, tf.float32)

    @property
    def sentence_vector_size(self) -> int:
        return self.settings.hidden_size

    def embed_tokens(self, side: str, ids: tf.Tensor) -> tf.Tensor:
        """Appends an axis to `ids`. `side` is `encoder` or `decoder`."""
        if self.settings.tied_embeddings:
            table = self.output_projection.shards[0].kernel
        else:
            table = self.embeddings[side].table.value
        return tf.cast(tf.gather(table, ids), self.compute_dtype)


def average_over_tokens(vectors: tf.Tensor, padding_bias: tf.Tensor) -> tf.Tensor:
    """Maps `[batch, length, size]` to float32 `[batch, size]`, ignoring padding."""
    return (tf.nn.softmax(padding_bias) @ tf.cast(vectors, tf.float32))[:, 0]
