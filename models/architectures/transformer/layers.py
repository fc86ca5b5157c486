"""The encoder and decoder layers (section 3.1)."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from seq2seq.models.architectures.transformer.attention import (
    KeysAndValues,
    MultiHeadAttention,
)
from seq2seq.models.architectures.transformer.positions import Sinusoids
from seq2seq.models.architectures.transformer.settings import TransformerSettings
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.layers.dense import Dense
from seq2seq.models.layers.layer_norm import LayerNorm

type DropoutFunction = Callable[[tf.Tensor], tf.Tensor]


class Residual(LayerNorm):
    """A sublayer's residual connection, with its normalization before or after."""

    def __init__(self, settings: TransformerSettings, name: str) -> None:
        super().__init__(settings.hidden_size, f"{name}_norm")
        self.pre_norm = settings.pre_norm

    def get_sublayer_inputs(self, hidden: tf.Tensor) -> tf.Tensor:
        return self(hidden) if self.pre_norm else hidden

    def add_sublayer_outputs(self, hidden: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
        return hidden + outputs if self.pre_norm else self(hidden + outputs)


class EncoderLayer(keras.layers.Layer):
    """`hidden` is always `[rows, length, hidden_size]`."""

    def __init__(self, settings: TransformerSettings, name: str, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        size, policy = settings.hidden_size, self.dtype_policy
        inner_size = settings.feed_forward_size or 4 * size
        options = {"use_bias": settings.biases, "dtype": policy}
        self.self_attention = MultiHeadAttention(settings, f"{name}_self", dtype=policy)
        self.self_residual = Residual(settings, f"{name}_self")
        self.inner_dense = Dense(
            size, inner_size, f"{name}_inner", activation="relu", **options
        )
        self.outer_dense = Dense(inner_size, size, f"{name}_outer", **options)
        self.feed_forward_residual = Residual(settings, f"{name}_feed_forward")

    def apply_self_attention(
        self,
        hidden: tf.Tensor,
        bias: tf.Tensor | float,
        rotation: Sinusoids | None,
        dropout: DropoutFunction,
        cache: KeysAndValues | None = None,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """Also returns the keys and values, after those of the earlier positions."""
        inputs = self.self_residual.get_sublayer_inputs(hidden)
        memory = self.self_attention.project_memory(inputs, rotation)
        if cache:
            memory = tf.nest.map_structure(lambda *x: tf.concat(x, 2), cache, memory)
        outputs, _ = self.self_attention.attend_to_memory(
            inputs, memory, bias, rotation=rotation
        )
        return self.self_residual.add_sublayer_outputs(hidden, dropout(outputs)), memory

    def apply_feed_forward(
        self, hidden: tf.Tensor, dropout: DropoutFunction
    ) -> tf.Tensor:
        inputs = self.feed_forward_residual.get_sublayer_inputs(hidden)
        outputs = dropout(self.outer_dense(self.inner_dense(inputs)))
        return self.feed_forward_residual.add_sublayer_outputs(hidden, outputs)


class DecoderLayer(EncoderLayer):
    def __init__(self, settings: TransformerSettings, name: str, **kwargs: Any) -> None:
        super().__init__(settings, name, **kwargs)
        self.cross_attention = MultiHeadAttention(
            settings, f"{name}_cross", dtype=self.dtype_policy
        )
        self.cross_residual = Residual(settings, f"{name}_cross")

    def apply_cross_attention(
        self,
        hidden: tf.Tensor,
        memory: KeysAndValues,
        bias: tf.Tensor,
        dropout: DropoutFunction,
        layout: BeamLayout | None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Also returns the attention weights."""
        inputs = self.cross_residual.get_sublayer_inputs(hidden)
        outputs, weights = self.cross_attention.attend_to_memory(
            inputs, memory, bias, layout
        )
        return self.cross_residual.add_sublayer_outputs(
            hidden, dropout(outputs)
        ), weights
