"""SGD and AdamW, with gradient clipping by global norm.

Keras's optimizers clip before replicas are summed, and square a sparse gradient without
merging its duplicate rows, so a repeated token gives them a wrong norm. Updates use the
variable's handle, which inside a replica is that replica's copy.
"""

import abc
from collections.abc import Sequence

import tensorflow as tf

from seq2seq.models.training.gradients import Gradient, deduplicate_rows
from seq2seq.models.weights import ShardedWeights


class Optimizer(abc.ABC):
    def __init__(self, weights: ShardedWeights, clip_norm: float) -> None:
        self.variables = [shard for shards in weights.values() for shard in shards]
        self.clip_norm = clip_norm
        self.slots: ShardedWeights = {}

    def apply_gradients(
        self,
        summed_gradients: Sequence[Gradient],
        divisor: tf.Tensor,
        learning_rate: tf.Tensor,
        step: tf.Tensor,
    ) -> tf.Tensor:
        """Applies `summed_gradients / divisor` as update number `step`, counted from 1.

        Returns:
            The gradient's global norm before clipping.
        """
        gradients, squared_norms = [], []
        for variable, gradient in zip(self.variables, summed_gradients, strict=True):
            with tf.device(variable.device):
                gradient = deduplicate_rows(gradient)
                gradients.append(gradient)
                is_sparse = isinstance(gradient, tf.IndexedSlices)
                values = gradient.values if is_sparse else gradient
                squared_norms.append(2 * tf.nn.l2_loss(values))
        norm = tf.sqrt(tf.add_n(squared_norms)) / divisor
        scale = self.clip_norm / tf.maximum(norm, self.clip_norm) / divisor
        for index, gradient in enumerate(gradients):
            with tf.device(self.variables[index].device):
                self._update_variable(index, gradient, scale, learning_rate, step)
        return norm

    def needs_synchronization(self, step: int) -> bool:
        """Whether workers may hold different values after update number `step`."""
        return False

    @abc.abstractmethod
    def _update_variable(
        self,
        index: int,
        gradient: Gradient,
        scale: tf.Tensor,
        learning_rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        """Applies `gradient * scale` to `self.variables[index]`."""


class SGD(Optimizer):
    """No momentum. A sparse gradient updates only its own rows."""

    def _update_variable(
        self,
        index: int,
        gradient: Gradient,
        scale: tf.Tensor,
        learning_rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        handle, step_size = self.variables[index].handle, learning_rate * scale
        if isinstance(gradient, tf.IndexedSlices):
            tf.raw_ops.ResourceScatterSub(
                resource=handle,
                indices=gradient.indices,
                updates=gradient.values * step_size,
            )
        else:
            tf.raw_ops.ResourceApplyGradientDescent(
                var=handle, alpha=step_size, delta=gradient
            )


class AdamW(Optimizer):
    """Adam with decoupled weight decay on matrices (Loshchilov and Hutter 2019)."""

    BETA_1, BETA_2, EPSILON = 0.9, 0.98, 1e-9

    def __init__(
        self, weights: ShardedWeights, clip_norm: float, weight_decay: float
    ) -> None:
        super().__init__(weights, clip_norm)
        self.weight_decay = weight_decay
        # The suffixes are checkpoint keys.
        self._first_moments = self._add_slots(weights, "mean")
        self._second_moments = self._add_slots(weights, "square")

    def _add_slots(self, weights: ShardedWeights, suffix: str) -> list[tf.Variable]:
        slots = {
            f"{name}/{suffix}": list(map(_create_slot, shards))
            for name, shards in weights.items()
        }
        self.slots |= slots
        return [slot for shards in slots.values() for slot in shards]

    def _update_variable(
        self,
        index: int,
        gradient: Gradient,
        scale: tf.Tensor,
        learning_rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        variable = self.variables[index]
        self._decay_weights(variable, learning_rate)
        if isinstance(gradient, tf.IndexedSlices):
            indices, values = gradient.indices[:, None], gradient.values * scale
            gradient = tf.scatter_nd(indices, values, variable.shape)
        else:
            gradient *= scale
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._first_moments[index].handle,
            v=self._second_moments[index].handle,
            beta1_power=self.BETA_1**step,
            beta2_power=self.BETA_2**step,
            lr=learning_rate,
            beta1=self.BETA_1,
            beta2=self.BETA_2,
            epsilon=self.EPSILON,
            grad=gradient,
        )

    def _decay_weights(self, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        if self.weight_decay and variable.shape.rank > 1:
            tf.raw_ops.ResourceApplyGradientDescent(
                var=variable.handle,
                alpha=learning_rate * self.weight_decay,
                delta=variable,
            )


def _create_slot(variable: tf.Variable) -> tf.Variable:
    with tf.device(variable.device):
        return tf.Variable(tf.zeros(variable.shape), trainable=False)
