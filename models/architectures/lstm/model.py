"""Connects the LSTM encoder and decoder to the `Seq2SeqModel` interface."""

from collections.abc import Iterable, Sequence
from typing import Self

import keras
import tensorflow as tf

from seq2seq.models.architectures.lstm.decoder import LSTMDecoder
from seq2seq.models.architectures.lstm.encoder import LSTMEncoder, LSTMEncoderOutput
from seq2seq.models.architectures.lstm.layer_factory import create_layers
from seq2seq.models.architectures.lstm.placement import place_layers
from seq2seq.models.architectures.lstm.settings import LSTMSettings
from seq2seq.models.architectures.lstm.stack import LSTMState
from seq2seq.models.base import Seq2SeqModel, StepOutput
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.initialization import initialize_weights
from seq2seq.models.weights import get_named_weights


class LSTMSeq2Seq(Seq2SeqModel):
    settings: LSTMSettings

    def __init__(
        self,
        settings: LSTMSettings,
        layers: Iterable[keras.layers.Layer],
        time_slice_count: int = 1,
    ) -> None:
        layers_by_name = {layer.name: layer for layer in layers}
        self.settings = settings
        self.encoder = LSTMEncoder(settings, layers_by_name, time_slice_count)
        self.decoder = LSTMDecoder(settings, layers_by_name, time_slice_count)
        self.output_projection = layers_by_name["softmax"]
        self.keras_model = self._create_keras_model()

    @property
    def vocabulary_sizes(self) -> tuple[int, int]:
        source_size = self.encoder.embedding.vocabulary_size
        return source_size, self.output_projection.vocabulary_size

    @classmethod
    def create(
        cls,
        settings: LSTMSettings,
        vocabulary_sizes: tuple[int, int],
        *,
        dropout: float,
        dtype_policy: str,
        layer_devices: Sequence[str],
    ) -> Self:
        depth = max(settings.encoder_depth, settings.decoder_depth)
        placement = place_layers(layer_devices, depth)
        layers = create_layers(
            settings, vocabulary_sizes, dropout, dtype_policy, placement
        )
        return cls(settings, layers, placement.time_slice_count)

    @classmethod
    def from_keras_model(cls, settings: LSTMSettings, keras_model: keras.Model) -> Self:
        return cls(settings, keras_model.layers)

    def initialize_weights(self, initial_range: float | None, seed: int) -> None:
        initialize_weights(get_named_weights(self.keras_model), initial_range, seed)

    def encode_source(
        self, source_ids: tf.Tensor, *, training: bool = False
    ) -> LSTMEncoderOutput:
        return self.encoder(source_ids, training)

    def decode_sequence(
        self,
        decoder_input_ids: tf.Tensor,
        encoded: LSTMEncoderOutput,
        *,
        training: bool = False,
    ) -> tf.Tensor:
        outputs = self.decoder(decoder_input_ids, encoded, training)
        return keras.ops.transpose(outputs, (1, 0, 2))

    def create_decoder_state(self, encoded: LSTMEncoderOutput) -> list[LSTMState]:
        return self.decoder.create_initial_states(encoded)

    def decode_step(
        self,
        token_ids: tf.Tensor,
        step: tf.Tensor,
        encoded: LSTMEncoderOutput,
        state: list[LSTMState],
        layout: BeamLayout,
    ) -> StepOutput:
        return self.decoder.decode_step(token_ids, encoded, state, layout)

    def compute_sentence_vectors(self, encoded: LSTMEncoderOutput) -> tf.Tensor:
        """Concatenates every encoder layer's final hidden and cell state."""
        states = tf.nest.flatten(encoded.final_states)
        return tf.concat([tf.cast(state, tf.float32) for state in states], axis=1)

    @property
    def sentence_vector_size(self) -> int:
        return 2 * self.settings.hidden_size * self.settings.encoder_depth

    def compute_alignment(
        self, source_ids: tf.Tensor, decoder_input_ids: tf.Tensor
    ) -> tf.Tensor:
        encoded = self.encode_source(source_ids)
        weights = self.decoder.compute_attention_weights(decoder_input_ids, encoded)
        positions = self.encoder.get_encoded_positions(source_ids)
        return tf.gather(weights, positions, axis=2, batch_dims=1)

    def _create_keras_model(self) -> keras.Model:
        source_ids = keras.Input((None,), dtype="int32", name="source")
        decoder_input_ids = keras.Input((None,), dtype="int32", name="previous")
        hidden = self.decode_sequence(decoder_input_ids, self.encode_source(source_ids))
        logits = self.output_projection(hidden)
        return keras.Model([source_ids, decoder_input_ids], logits, name="seq2seq")


MODEL_CLASS = LSTMSeq2Seq
