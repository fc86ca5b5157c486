"""Multi-head attention (section 3.2)."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from seq2seq.models.architectures.transformer.positions import Sinusoids
from seq2seq.models.architectures.transformer.settings import TransformerSettings
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.layers.attention import compute_context
from seq2seq.models.layers.dense import Dense


class KeysAndValues(NamedTuple):
    """Both are `[rows, heads, length, head_size]`."""

    keys: tf.Tensor
    values: tf.Tensor


class MultiHeadAttention(keras.layers.Layer):
    """Unlike Keras's layer, it projects keys and values apart from attending, so that
    beam search can cache them."""

    def __init__(self, settings: TransformerSettings, name: str, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        size, self.head_count = settings.hidden_size, settings.heads
        self.head_size = size // self.head_count
        options = {"use_bias": settings.biases, "dtype": self.dtype_policy}
        self.query_dense = Dense(size, size, f"{name}_query", **options)
        self.key_dense = Dense(size, size, f"{name}_key", **options)
        self.value_dense = Dense(size, size, f"{name}_value", **options)
        self.output_dense = Dense(size, size, f"{name}_output", **options)

    def project_memory(
        self, inputs: tf.Tensor, rotation: Sinusoids | None = None
    ) -> KeysAndValues:
        """`inputs` is `[rows, length, hidden_size]`."""
        keys, values = self.key_dense(inputs), self.value_dense(inputs)
        return KeysAndValues(
            self._split_heads(keys, rotation), self._split_heads(values)
        )

    def attend_to_memory(
        self,
        inputs: tf.Tensor,
        memory: KeysAndValues,
        bias: tf.Tensor | float,
        layout: BeamLayout | None = None,
        rotation: Sinusoids | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns outputs shaped as `inputs`, and `[rows, length, keys]` weights, which
        are the mean over the heads.

        Args:
            inputs: `[rows, length, hidden_size]`.
            bias: Added to the `[rows, heads, length, keys]` scores.
            layout: If given, `inputs` has one position for each hypothesis, and
                `memory` a row for each sentence, which its hypotheses share.
        """
        queries = self.query_dense(inputs)
        if layout:
            queries = layout.unpack_rows(queries[:, 0])
        queries = self._split_heads(queries, rotation)
        scores = tf.matmul(queries, memory.keys, transpose_b=True)
        contexts, weights = compute_context(
            scores * self.head_size**-0.5, bias, memory.values
        )
        contexts, weights = self._merge_heads(contexts), tf.reduce_mean(weights, axis=1)
        if layout:
            contexts, weights = (
                layout.pack_rows(x)[:, None] for x in (contexts, weights)
            )
        return self.output_dense(contexts), weights

    def _split_heads(
        self, inputs: tf.Tensor, rotation: Sinusoids | None = None
    ) -> tf.Tensor:
        shape = [*tf.unstack(tf.shape(inputs)[:2]), self.head_count, self.head_size]
        heads = tf.transpose(tf.reshape(inputs, shape), [0, 2, 1, 3])
        return rotation.rotate(heads) if rotation else heads

    def _merge_heads(self, inputs: tf.Tensor) -> tf.Tensor:
        inputs = tf.transpose(inputs, [0, 2, 1, 3])
        shape = [*tf.unstack(tf.shape(inputs)[:2]), self.head_count * self.head_size]
        return tf.reshape(inputs, shape)
