"""The output projection, optionally sharded by vocabulary over devices."""

import itertools
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from seq2seq.models.layers.embedding import embed_tokens, get_embedding_spec
from seq2seq.models.layers.stored_layer import StoredLayer


class Shard(NamedTuple):
    """The weights of consecutive token ids, starting at `first_id`."""

    first_id: int
    kernel: tf.Tensor | tf.Variable
    """`[shard_size, hidden_size]`."""
    bias: tf.Tensor | tf.Variable
    device: str = ""
    """Empty for a single shard, since an exported graph must name no device."""

    @property
    def size(self) -> int | tf.Tensor:
        return self.bias.shape[0] or tf.size(self.bias)

    def get_augmented_kernel(self, dtype: tf.DType | str) -> tf.Tensor:
        """Returns the kernel with the bias as a last column.

        It multiplies the result of `append_bias_column`. A separate bias addition would
        triple the logits' memory or, when oneDNN fuses it, halve the matmul's speed.
        """
        with tf.device(self.device):
            kernel, bias = tf.cast(self.kernel, dtype), tf.cast(self.bias, dtype)
            return tf.concat([kernel, bias[:, None]], axis=1)


class OutputProjection(StoredLayer, stored_name="Softmax"):
    """Maps `[..., hidden_size]` to float32 logits, `[..., vocabulary_size]`.

    Called on int32 ids, it acts as `Embedding`. That is how a Keras functional graph,
    and so `model.keras`, represents tied embeddings.
    """

    stored_keys: ClassVar = {"vocabulary_size": "words", "hidden_size": "width"}

    def __init__(
        self,
        vocabulary_size: int,
        hidden_size: int,
        devices: Sequence[str] = ("",),
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.vocabulary_size, self.hidden_size = vocabulary_size, hidden_size
        boundaries = np.linspace(0, vocabulary_size, len(devices) + 1).astype(int)
        self._first_ids = boundaries[:-1].tolist()
        for device, size in zip(devices, np.diff(boundaries).tolist(), strict=True):
            shapes = {"kernel": (size, hidden_size), "bias": (size,)}
            with tf.device(device):
                for name, shape in shapes.items():
                    self.add_weight(
                        shape=shape, initializer="zeros", autocast=False, name=name
                    )

    @property
    def shards(self) -> list[Shard]:
        pairs = itertools.batched((w.value for w in self.weights), 2, strict=True)
        is_sharded = len(self._first_ids) > 1
        return [
            Shard(first_id, kernel, bias, kernel.device if is_sharded else "")
            for first_id, (kernel, bias) in zip(self._first_ids, pairs, strict=True)
        ]

    def compute_output_spec(self, inputs: Any) -> Any:
        if inputs.dtype == "int32":
            return get_embedding_spec(self.hidden_size, self.compute_dtype)
        return keras.KerasTensor((*inputs.shape[:-1], self.vocabulary_size), "float32")

    def call(self, inputs: tf.Tensor) -> Any:
        if inputs.dtype == tf.int32:
            table = tf.concat([shard.kernel for shard in self.shards], axis=0)
            return embed_tokens(table, inputs, self.compute_dtype)
        return self._compute_logits(inputs)

    def _compute_logits(self, hidden: tf.Tensor) -> tf.Tensor:
        rows = tf.reshape(hidden, [-1, self.hidden_size])
        shard_logits = []
        for shard in self.shards:
            with tf.device(shard.device):
                kernel = tf.cast(shard.kernel, rows.dtype)
                bias = tf.cast(shard.bias, rows.dtype)
                shard_logits.append(tf.matmul(rows, kernel, transpose_b=True) + bias)
        logits = tf.cast(tf.concat(shard_logits, axis=1), tf.float32)
        batch_shape = tf.unstack(tf.shape(hidden)[:-1])
        return tf.reshape(logits, [*batch_shape, self.vocabulary_size])


def append_bias_column(hidden: tf.Tensor) -> tf.Tensor:
    """Maps `[rows, hidden_size]` to `[rows, hidden_size + 1]`, by appending ones."""
    return tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
