"""Dropout that draws one random byte for each element.

That is several times faster than Keras's float. The rate is a multiple of 1/256.
"""

import keras
import tensorflow as tf


def apply_dropout(
    inputs: tf.Tensor, rate: float, seed_generator: keras.random.SeedGenerator
) -> tf.Tensor:
    size = tf.size(inputs)
    threshold = min(max(round(rate * 256), 1), 255)
    random_integers = tf.random.stateless_uniform(
        [size // 4 + 1], seed_generator.next(), None, None, tf.int32
    )
    random_bytes = tf.reshape(tf.bitcast(random_integers, tf.uint8), [-1])[:size]
    is_kept = tf.reshape(random_bytes, tf.shape(inputs)) >= threshold
    return inputs * (tf.cast(is_kept, inputs.dtype) * (256 / (256 - threshold)))


class Dropout(keras.layers.Layer):
    def __init__(self, rate: float, name: str) -> None:
        super().__init__(name=name, autocast=False)
        self.rate = rate
        if rate:
            self.seed_generator = keras.random.SeedGenerator(0)

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not (training and self.rate):
            return inputs
        return apply_dropout(inputs, self.rate, self.seed_generator)
