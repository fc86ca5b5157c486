"""Layer normalization (Ba et al. 2016), computed in float32."""

import keras
import tensorflow as tf

_EPSILON = 1e-5


def apply_layer_norm(inputs: tf.Tensor, gain: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    """`gain` is gamma - 1, so that it is initialized as a bias is."""
    values = tf.cast(inputs, tf.float32)
    centered = values - tf.reduce_mean(values, -1, keepdims=True)
    variance = tf.reduce_mean(centered * centered, -1, keepdims=True)
    normalized = centered * tf.math.rsqrt(variance + _EPSILON)
    return tf.cast(normalized * (1 + gain) + bias, inputs.dtype)


def add_layer_norm_weights(
    layer: keras.layers.Layer, size: int
) -> list[keras.Variable]:
    return [
        layer.add_weight(
            shape=(size,),
            initializer="zeros",
            dtype="float32",
            autocast=False,
            name=name,
        )
        for name in ("gain", "bias")
    ]


class LayerNorm(keras.layers.Layer):
    def __init__(self, size: int, name: str) -> None:
        super().__init__(name=name, autocast=False)
        self.gain, self.bias = add_layer_norm_weights(self, size)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return apply_layer_norm(inputs, self.gain, self.bias)
