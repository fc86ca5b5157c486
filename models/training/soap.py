"""One-sided SOAP (Vyas et al. 2024): Adam in the eigenbasis of a matrix's gradients."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from seq2seq.models.training.gradients import Gradient
from seq2seq.models.training.optimizers import AdamW
from seq2seq.models.weights import ShardedWeights, is_embedding

_COVARIANCE_DECAY = 0.95
# In steps. Both are also updated at each power of two, so more often at the start.
_COVARIANCE_INTERVAL = 4
_BASIS_INTERVAL = 32
# Keeps the eigendecomposition of a singular covariance stable.
_RIDGE = 1e-9


class _Preconditioner(NamedTuple):
    """Both variables are square, with the size of the matrix's shorter `axis`."""

    axis: int
    covariance: tf.Variable
    basis: tf.Variable


class SOAP(AdamW):
    """Vectors and embeddings get AdamW, since rotating a row for every token in the
    vocabulary costs more time than it saves."""

    def __init__(
        self, weights: ShardedWeights, clip_norm: float, weight_decay: float
    ) -> None:
        super().__init__(weights, clip_norm, weight_decay)
        self._preconditioners = {}
        for name, [variable, *_] in weights.items():
            if variable.shape.rank == 2 and not is_embedding(name):
                size = min(variable.shape)
                with tf.device(variable.device):
                    covariance = tf.Variable(tf.zeros([size, size]), trainable=False)
                    basis = tf.Variable(tf.eye(size), trainable=False)
                self.slots |= {
                    f"{name}/covariance": [covariance],
                    f"{name}/basis": [basis],
                }
                axis = list(variable.shape).index(size)
                self._preconditioners[id(variable)] = _Preconditioner(
                    axis, covariance, basis
                )

    def needs_synchronization(self, step: int) -> bool:
        # Different processors can compute different eigenvectors.
        return step % _BASIS_INTERVAL == 0

    def _update_variable(
        self,
        index: int,
        gradient: Gradient,
        scale: tf.Tensor,
        learning_rate: tf.Tensor,
        step: tf.Tensor,
    ) -> None:
        variable = self.variables[index]
        if not (preconditioner := self._preconditioners.get(id(variable))):
            super()._update_variable(index, gradient, scale, learning_rate, step)
            return
        moments = self._first_moments[index], self._second_moments[index]
        _run_periodically(
            lambda: _update_covariance(preconditioner, gradient * scale),
            step,
            _COVARIANCE_INTERVAL,
        )
        _run_periodically(
            lambda: _update_basis(preconditioner, *moments), step, _BASIS_INTERVAL
        )
        axis, _, basis = preconditioner
        direction, *new_moments = _compute_adam_direction(
            _rotate(gradient, basis, axis), *map(tf.identity, moments), scale, step
        )
        for moment, value in zip(moments, new_moments, strict=True):
            _assign(moment, value)
        self._decay_weights(variable, learning_rate)
        tf.raw_ops.ResourceApplyGradientDescent(
            var=variable.handle,
            alpha=learning_rate,
            delta=_rotate(direction, basis, axis, inverse=True),
        )


@tf.function(jit_compile=True, autograph=False)
def _compute_adam_direction(
    gradient: tf.Tensor,
    mean: tf.Tensor,
    square: tf.Tensor,
    scale: tf.Tensor,
    step: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the update for a learning rate of 1, and the new moments."""
    gradient *= scale
    mean += (1 - AdamW.BETA_1) * (gradient - mean)
    square += (1 - AdamW.BETA_2) * (gradient * gradient - square)
    correction = tf.sqrt(1 - AdamW.BETA_2**step) / (1 - AdamW.BETA_1**step)
    return correction * mean / (tf.sqrt(square) + AdamW.EPSILON), mean, square


def _run_periodically(
    function: Callable[[], None], step: tf.Tensor, interval: int
) -> None:
    count = tf.cast(step, tf.int32)
    is_power_of_two = (count & (count - 1)) == 0
    tf.cond(is_power_of_two | (count % interval == 0), function, lambda: None)


def _update_covariance(preconditioner: _Preconditioner, gradient: tf.Tensor) -> None:
    axis, covariance, _ = preconditioner
    product = tf.matmul(
        gradient, gradient, transpose_a=axis == 1, transpose_b=axis == 0
    )
    _assign(covariance, _COVARIANCE_DECAY * covariance + product)


def _update_basis(
    preconditioner: _Preconditioner, mean: tf.Variable, square: tf.Variable
) -> None:
    """Also converts Adam's moments to the new basis."""
    axis, covariance, basis = preconditioner
    normalized = covariance / tf.linalg.trace(covariance)
    # The trainer reports a divergence; the decomposition must not fail first.
    normalized = tf.where(tf.math.is_finite(normalized), normalized, 0.0)
    _, new_basis = tf.linalg.eigh(normalized + _RIDGE * tf.eye(basis.shape[0]))
    basis_change = tf.matmul(basis, new_basis, transpose_a=True)
    _assign(mean, _rotate(mean, basis_change, axis))
    _assign(square, _rotate(square, basis_change * basis_change, axis))
    _assign(basis, new_basis)


def _rotate(
    matrix: tf.Tensor, basis: tf.Tensor, axis: int, inverse: bool = False
) -> tf.Tensor:
    """Returns the coordinates of `matrix` along `axis` in the columns of `basis`."""
    if axis == 0:
        return tf.matmul(basis, matrix, transpose_a=not inverse)
    return tf.matmul(matrix, basis, transpose_b=inverse)


def _assign(variable: tf.Variable, value: tf.Tensor) -> None:
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)
