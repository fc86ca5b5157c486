"""The gated recurrent unit (Cho et al. 2014, equations 5 to 8), time-major."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from seq2seq.models.layers.dense import Dense


class GRU(keras.layers.Layer):
    """Computes what `keras.layers.GRU(reset_after=False)` does. That layer projects its
    inputs and slices its recurrent kernel in every step, which is slower."""

    def __init__(
        self, input_size: int, hidden_size: int, name: str, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.hidden_size, policy = hidden_size, self.dtype_policy
        self.input_dense = Dense(input_size, 3 * hidden_size, name, dtype=policy)
        self.gate_dense = Dense(
            hidden_size, 2 * hidden_size, f"{name}_gates", use_bias=False, dtype=policy
        )
        self.candidate_dense = Dense(
            hidden_size, hidden_size, f"{name}_candidate", use_bias=False, dtype=policy
        )

    def run_step(self, hidden: tf.Tensor, projected_inputs: tf.Tensor) -> tf.Tensor:
        """Returns the next `[rows, hidden_size]` state from `input_dense`'s output."""
        sizes = [2 * self.hidden_size, self.hidden_size]
        gate_inputs, candidate_inputs = tf.split(projected_inputs, sizes, axis=1)
        update, reset = tf.split(
            tf.sigmoid(gate_inputs + self.gate_dense(hidden)), 2, axis=1
        )
        candidate = tf.tanh(candidate_inputs + self.candidate_dense(reset * hidden))
        return candidate + update * (hidden - candidate)

    def run_sequence(
        self, inputs: tf.Tensor, hidden: tf.Tensor | None = None
    ) -> tf.Tensor:
        """Maps `[length, rows, input_size]` to the states that follow `hidden`."""
        if hidden is None:
            hidden = tf.zeros([tf.shape(inputs)[1], self.hidden_size], inputs.dtype)
        return scan_steps(self.run_step, self.input_dense(inputs), hidden)


def scan_steps[State](
    run_step: Callable[[State, tf.Tensor], State], inputs: tf.Tensor, state: State
) -> State:
    """As `tf.scan`, but it builds no loop if `inputs` is statically one step long."""
    if inputs.shape[0] == 1:
        return tf.nest.map_structure(lambda x: x[None], run_step(state, inputs[0]))
    return tf.scan(run_step, inputs, state)
