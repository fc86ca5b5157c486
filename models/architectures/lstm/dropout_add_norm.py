"""Dropout, a residual connection and layer normalization after a layer."""

from typing import Any, ClassVar

import keras
import tensorflow as tf

from seq2seq.models.layers.dropout import apply_dropout
from seq2seq.models.layers.layer_norm import add_layer_norm_weights, apply_layer_norm
from seq2seq.models.layers.stored_layer import StoredLayer


class DropoutAddNorm(StoredLayer, stored_name="Connection"):
    """Maps `[x]` or `[x, residual]` to `layer_norm(dropout(x) + residual)`."""

    stored_keys: ClassVar = {
        "hidden_size": "width",
        "dropout": "dropout",
        "layer_norm": "normalise",
    }

    def __init__(
        self, hidden_size: int, dropout: float, layer_norm: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.hidden_size = hidden_size
        self.dropout, self.layer_norm = dropout, layer_norm
        if dropout:
            self.seed_generator = keras.random.SeedGenerator(0)
        if layer_norm:
            self.gain, self.bias = add_layer_norm_weights(self, hidden_size)

    def compute_output_spec(self, inputs: list[Any], training: bool = False) -> Any:
        return keras.KerasTensor((None, None, self.hidden_size), self.compute_dtype)

    def call(self, inputs: list[tf.Tensor], training: bool = False) -> tf.Tensor:
        outputs, *residual = inputs
        if training and self.dropout:
            outputs = apply_dropout(outputs, self.dropout, self.seed_generator)
        outputs = tf.add_n([outputs, *residual])
        if not self.layer_norm:
            return outputs
        return apply_layer_norm(outputs, self.gain, self.bias)
