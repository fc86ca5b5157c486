import numpy as np
import pytest
import tensorflow as tf
from helpers import get_mirrored_strategy, list_device_names

from seq2seq.models.training.soap import SOAP


def run_numpy_soap(gradients, learning_rate, weight_decay):
    """Returns a matrix of ones after the updates, which rotate its rows."""
    weights, (mean, square) = np.ones_like(gradients[0]), np.zeros_like(gradients[:2])
    covariance, basis = 0, np.eye(len(weights))
    for step, gradient in enumerate(gradients, 1):
        if step in (1, 2) or step % 4 == 0:
            covariance = 0.95 * covariance + gradient @ gradient.T
        if step in (1, 2, 4, 8, 16, 32):
            new_basis = np.linalg.eigh(covariance).eigenvectors
            change, basis = new_basis.T @ basis, new_basis
            mean, square = change @ mean, change**2 @ square
        mean = 0.9 * mean + 0.1 * basis.T @ gradient
        square = 0.98 * square + 0.02 * (basis.T @ gradient) ** 2
        direction = mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.98**step))
        weights -= learning_rate * (weight_decay * weights + basis @ direction)
    return weights


def create_update(shape):
    """Returns a weight of ones, and a function that updates it on two replicas."""
    strategy = get_mirrored_strategy(*list_device_names()[:2])
    with strategy.scope():
        variable = tf.Variable(tf.ones(shape))
        optimizer = SOAP({"layer/kernel": [variable]}, clip_norm=1e6, weight_decay=0.1)

    @tf.function(input_signature=[tf.TensorSpec(shape), tf.TensorSpec([])])
    def update(gradient, step):
        strategy.run(optimizer.apply_gradients, ([gradient], 1.0, 0.01, step))

    return variable, update


@pytest.mark.devices
@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_updates_rotate_the_shorter_axis_as_in_numpy(axes):
    random = np.random.default_rng(0)
    gradients = random.normal(size=(3, 3)) @ random.normal(size=(40, 3, 7))
    variable, update = create_update(gradients[0].transpose(axes).shape)
    for step, gradient in enumerate(gradients, 1):
        update(gradient.transpose(axes), step)
    expected = run_numpy_soap(gradients, 0.01, 0.1).transpose(axes)
    for replica in variable.values:
        np.testing.assert_allclose(replica, expected, atol=1e-4)


def test_the_eigendecomposition_accepts_zero_and_nan_gradients():
    variable, update = create_update((3, 4))
    update(np.zeros((3, 4)), 1)
    np.testing.assert_allclose(variable, 1 - 0.01 * 0.1)
    update(np.full((3, 4), np.nan), 2)
    assert np.isnan(variable).all()
