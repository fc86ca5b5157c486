"""Multi-head attention from the decoder to the encoder's outputs."""

from typing import Any, ClassVar

import keras
import tensorflow as tf

from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.layers.attention import ATTENTION_MASK_VALUE, compute_context
from seq2seq.models.layers.stored_layer import StoredLayer
from seq2seq.models.tensors import Tensors


class _MultiHeadLayer(StoredLayer):
    stored_keys: ClassVar = {"hidden_size": "width", "head_count": "heads"}

    def __init__(self, hidden_size: int, head_count: int, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size, self.head_count = hidden_size, head_count
        self.head_size = hidden_size // head_count

    def _add_kernel(self, name: str, output_size: int) -> keras.Variable:
        shape = self.hidden_size, output_size
        return self.add_weight(shape=shape, initializer="zeros", name=name)

    def _project(self, inputs: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        """Returns `[rows, output_size]`, with all leading axes flattened."""
        return tf.reshape(inputs, [-1, self.hidden_size]) @ kernel

    def _split_heads(self, inputs: tf.Tensor, batch_size: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, head_count, length, head_size]`."""
        shape = [batch_size, -1, self.head_count, self.head_size]
        return tf.transpose(tf.reshape(inputs, shape), [0, 2, 1, 3])


class KeyValueProjection(_MultiHeadLayer, stored_name="Memory"):
    """Maps `[encoder outputs, lengths]` to the attention memory.

    That is keys and values, each `[batch, head_count, source_length, head_size]`, and a
    `[batch, source_length]` padding mask of ones.
    """

    def __init__(self, hidden_size: int, head_count: int, **kwargs: Any) -> None:
        super().__init__(hidden_size, head_count, **kwargs)
        self.key_kernel = self._add_kernel("key", hidden_size)
        self.value_kernel = self._add_kernel("value", hidden_size)

    def compute_output_spec(self, inputs: list[Any]) -> Any:
        shape = (None, self.head_count, None, self.head_size)
        keys, values = (keras.KerasTensor(shape, self.compute_dtype) for _ in range(2))
        return keys, values, keras.KerasTensor((None, None), "float32")

    def call(self, inputs: Tensors) -> tuple[tf.Tensor, ...]:
        outputs, lengths = inputs
        outputs = tf.transpose(outputs, [1, 0, 2])
        batch_size, length = tf.unstack(tf.shape(outputs)[:2])
        keys = self._split_heads(self._project(outputs, self.key_kernel), batch_size)
        values = self._split_heads(
            self._project(outputs, self.value_kernel), batch_size
        )
        return keys, values, 1 - tf.sequence_mask(lengths, length, tf.float32)


class Attention(_MultiHeadLayer, stored_name="Attention"):
    """Maps `[queries, *memory]` to context vectors and attention weights.

    Queries and contexts are `[target_length, batch, hidden_size]`. The weights are the
    mean over the heads, `[batch, target_length, source_length]`.
    """

    stored_keys: ClassVar = _MultiHeadLayer.stored_keys | {"additive": "additive"}

    def __init__(
        self, hidden_size: int, head_count: int, additive: bool, **kwargs: Any
    ) -> None:
        super().__init__(hidden_size, head_count, **kwargs)
        self.additive = additive
        self.query_kernel = self._add_kernel("query", hidden_size)
        self.output_kernel = self._add_kernel("out", hidden_size)
        if additive:
            self.energy_kernel = self._add_kernel("energy", 1)

    def compute_output_spec(self, inputs: list[Any]) -> Any:
        return (
            keras.KerasTensor((None, None, self.hidden_size), self.compute_dtype),
            keras.KerasTensor((None, None, None), "float32"),
        )

    def call(self, inputs: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        queries, *memory = inputs
        length, batch_size = tf.unstack(tf.shape(queries)[:2])
        queries = self._project(tf.transpose(queries, [1, 0, 2]), self.query_kernel)
        contexts, weights = self._attend(queries, *memory)
        contexts = self._project(contexts, self.output_kernel)
        contexts = tf.reshape(contexts, [batch_size, length, self.hidden_size])
        return tf.transpose(contexts, [1, 0, 2]), weights

    def attend_step(
        self, queries: tf.Tensor, memory: Tensors, layout: BeamLayout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Attends for one step of beam search, without tiling the memory.

        Args:
            queries: `[1, hypotheses, hidden_size]`.

        Returns:
            Contexts of that shape, and `[hypotheses, source_length]` weights.
        """
        queries = layout.unpack_rows(self._project(queries, self.query_kernel))
        contexts, weights = map(layout.pack_rows, self._attend(queries, *memory))
        return self._project(contexts, self.output_kernel)[None], weights

    def _attend(
        self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, padding: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[batch, queries, head_count, head_size]` contexts, and weights."""
        scores = self._compute_scores(
            self._split_heads(queries, tf.shape(keys)[0]), keys
        )
        bias = ATTENTION_MASK_VALUE * padding[:, None, None]
        contexts, weights = compute_context(scores, bias, values)
        return tf.transpose(contexts, [0, 2, 1, 3]), tf.reduce_mean(weights, axis=1)

    def _compute_scores(self, queries: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
        if self.additive:  # Bahdanau et al. (2015), appendix A.1.2.
            hidden = tf.tanh(queries[:, :, :, None] + keys[:, :, None])
            energy = tf.reshape(self.energy_kernel, [self.head_count, 1, -1, 1])
            return tf.cast((hidden @ energy)[..., 0], tf.float32)
        # Vaswani et al. (2017), equation 1.
        dot_products = tf.matmul(queries, keys, transpose_b=True)
        return tf.cast(dot_products, tf.float32) * self.head_size**-0.5
