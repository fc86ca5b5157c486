"""Position encodings."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf


class Sinusoids(NamedTuple):
    """Both are `[length, size / 2]` (section 3.5)."""

    sines: tf.Tensor
    cosines: tf.Tensor

    def add_to(self, vectors: tf.Tensor) -> tf.Tensor:
        """Adds all the sines and then all the cosines to `[..., length, size]`."""
        return vectors + tf.concat([self.sines, self.cosines], axis=1)

    def rotate(self, vectors: tf.Tensor) -> tf.Tensor:
        """Applies rotary position embeddings (Su et al. 2021, equation 34)."""
        x, y = tf.split(vectors, 2, axis=-1)
        sines, cosines = self
        return tf.concat([x * cosines - y * sines, x * sines + y * cosines], axis=-1)


def compute_sinusoids(
    positions: tf.Tensor, size: int, dtype: tf.DType | str
) -> Sinusoids:
    frequencies = np.float32(10_000 ** -(np.arange(0, size, 2) / size))
    angles = tf.cast(positions, tf.float32)[:, None] * frequencies
    return Sinusoids(tf.cast(tf.sin(angles), dtype), tf.cast(tf.cos(angles), dtype))
