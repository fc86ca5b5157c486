"""Stacks the Transformer's layers, for teacher forcing and for beam search."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq.models.architectures.transformer.attention import KeysAndValues
from seq2seq.models.architectures.transformer.layers import (
    DecoderLayer,
    DropoutFunction,
    EncoderLayer,
)
from seq2seq.models.architectures.transformer.positions import (
    Sinusoids,
    compute_sinusoids,
)
from seq2seq.models.architectures.transformer.settings import TransformerSettings
from seq2seq.models.base import StepOutput
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.keras_base import KerasSeq2Seq, average_over_tokens
from seq2seq.models.layers.attention import ATTENTION_MASK_VALUE, create_padding_bias
from seq2seq.models.layers.layer_norm import LayerNorm

type Cache = list[KeysAndValues]
"""Each decoder layer's self-attention keys and values at the earlier positions."""


class TransformerEncoderOutput(NamedTuple):
    memories: list[KeysAndValues]
    """For each decoder layer's cross-attention."""
    padding_bias: tf.Tensor
    sentence_vectors: tf.Tensor


@keras.saving.register_keras_serializable("seq2seq")
class Transformer(KerasSeq2Seq):
    settings: TransformerSettings

    def create_layers(self) -> None:
        settings, policy = self.settings, self.dtype_policy
        self.encoder_layers = [
            EncoderLayer(settings, f"encoder_{depth}", dtype=policy)
            for depth in range(settings.encoder_depth)
        ]
        self.decoder_layers = [
            DecoderLayer(settings, f"decoder_{depth}", dtype=policy)
            for depth in range(settings.decoder_depth)
        ]
        if settings.pre_norm:
            self.encoder_norm = LayerNorm(settings.hidden_size, "encoder_norm")
            self.decoder_norm = LayerNorm(settings.hidden_size, "decoder_norm")

    def encode_source(
        self, source_ids: tf.Tensor, *, training: bool = False
    ) -> TransformerEncoderOutput:
        dropout = self._get_dropout(training)
        bias = create_padding_bias(source_ids)
        hidden, rotation = self._embed_sequence("encoder", source_ids, 0, training)
        for layer in self.encoder_layers:
            hidden, _ = layer.apply_self_attention(
                hidden, bias[:, None], rotation, dropout
            )
            hidden = layer.apply_feed_forward(hidden, dropout)
        if self.settings.pre_norm:
            hidden = self.encoder_norm(hidden)
        memories = [
            layer.cross_attention.project_memory(hidden)
            for layer in self.decoder_layers
        ]
        return TransformerEncoderOutput(
            memories, bias, average_over_tokens(hidden, bias)
        )

    def create_decoder_state(self, encoded: TransformerEncoderOutput) -> Cache:
        return tf.nest.map_structure(lambda x: x[:, :, :0], encoded.memories)

    def get_state_shape_invariants(self, state: Cache) -> Cache:
        return tf.nest.map_structure(
            lambda x: tf.TensorShape([None, x.shape[1], None, x.shape[3]]), state
        )

    def run_decoder(
        self,
        input_ids: tf.Tensor,
        encoded: TransformerEncoderOutput,
        training: bool = False,
        start: tf.Tensor | int = 0,
        state: Cache | None = None,
        layout: BeamLayout | None = None,
    ) -> StepOutput:
        dropout = self._get_dropout(training)
        causal_bias = 0.0 if state else _create_causal_bias(tf.shape(input_ids)[1])
        hidden, rotation = self._embed_sequence("decoder", input_ids, start, training)
        next_state, layer_weights = [], []
        for depth, layer in enumerate(self.decoder_layers):
            hidden, cache = layer.apply_self_attention(
                hidden, causal_bias, rotation, dropout, state[depth] if state else None
            )
            hidden, weights = layer.apply_cross_attention(
                hidden,
                encoded.memories[depth],
                encoded.padding_bias[:, None],
                dropout,
                layout,
            )
            hidden = layer.apply_feed_forward(hidden, dropout)
            next_state.append(cache)
            layer_weights.append(weights)
        if self.settings.pre_norm:
            hidden = self.decoder_norm(hidden)
        return StepOutput(hidden, next_state, tf.reduce_mean(layer_weights, axis=0))

    def _get_dropout(self, training: bool) -> DropoutFunction:
        return lambda inputs: self.dropout(inputs, training=training)

    def _embed_sequence(
        self, side: str, ids: tf.Tensor, start: tf.Tensor | int, training: bool
    ) -> tuple[tf.Tensor, Sinusoids | None]:
        """Also returns self-attention's rotation, if the positions are rotary."""
        size, rotation = self.settings.hidden_size, None
        positions = start + tf.range(tf.shape(ids)[1])
        vectors = self.embed_tokens(side, ids) * size**0.5
        if self.settings.position_encoding == "rotary":
            head_size = size // self.settings.heads
            rotation = compute_sinusoids(positions, head_size, vectors.dtype)
        else:
            vectors = compute_sinusoids(positions, size, vectors.dtype).add_to(vectors)
        return self.dropout(vectors, training=training), rotation


def _create_causal_bias(length: tf.Tensor) -> tf.Tensor:
    positions = tf.range(length)
    return tf.where(positions > positions[:, None], ATTENTION_MASK_VALUE, 0.0)


MODEL_CLASS = Transformer
