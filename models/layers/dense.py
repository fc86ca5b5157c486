"""Keras's dense layer, built at once so that its weights can be initialized by name."""

from typing import Any

import keras


class Dense(keras.layers.Dense):
    def __init__(
        self, input_size: int, output_size: int, name: str, **kwargs: Any
    ) -> None:
        super().__init__(output_size, kernel_initializer="zeros", name=name, **kwargs)
        self.build((None, input_size))
