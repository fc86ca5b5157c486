"""The loss against float64 NumPy. XLA compiles the GPU's for the CPU too."""

import numpy as np
import pytest
import scipy.special
import tensorflow as tf
from helpers import list_device_names

from seq2seq.models.layers.output_projection import OutputProjection
from seq2seq.models.training import cross_entropy
from seq2seq.models.training.sampled_softmax import Candidates

VOCABULARY_SIZE, HIDDEN_SIZE = 37, 6


def compute_expected(features, labels, kernel, bias, smoothing):
    log_probs = scipy.special.log_softmax(features @ kernel.T + bias, axis=1)
    one_hot = np.eye(len(bias))[labels]
    targets = (1 - smoothing) * one_hot + smoothing / len(bias)
    d_logits = np.exp(log_probs) - targets
    loss = -(one_hot * log_probs).sum()
    return loss, d_logits @ kernel, d_logits.T @ features, d_logits.sum(axis=0)


def create_projection(shard_count, random):
    layer = OutputProjection(
        VOCABULARY_SIZE, HIDDEN_SIZE, list_device_names()[:shard_count]
    )
    kernel = random.normal(size=(VOCABULARY_SIZE, HIDDEN_SIZE))
    bias = random.normal(size=VOCABULARY_SIZE)
    for shard in layer.shards:
        token_ids = slice(shard.first_id, shard.first_id + shard.size)
        shard.kernel.assign(kernel[token_ids])
        shard.bias.assign(bias[token_ids])
    return layer, kernel, bias


@pytest.mark.devices
@pytest.mark.parametrize(("is_gpu", "shard_count"), [(False, 1), (False, 3), (True, 2)])
def test_a_sampled_loss_is_that_of_the_corrected_rows(monkeypatch, is_gpu, shard_count):
    monkeypatch.setattr(cross_entropy, "is_on_gpu", lambda _: is_gpu)
    random = np.random.default_rng(0)
    layer, kernel, bias = create_projection(shard_count, random)
    features, columns = random.normal(size=(4, HIDDEN_SIZE)), [4, 0, 2, 2]
    # No candidate is in the middle one of three shards.
    ids, log_probs = np.int32([1, 5, 30, 31, 36]), -random.random(5, np.float32)

    @tf.function(
        input_signature=[tf.TensorSpec([None], tf.int32), tf.TensorSpec([None])]
    )
    def compute_loss(*candidates):
        inputs = tf.constant(features, tf.float32), tf.constant(ids[columns])
        return cross_entropy.compute_cross_entropy(
            layer, *inputs, 0.1, Candidates(*candidates)
        )

    loss, d_features, d_weights = compute_loss(ids, log_probs)
    dense = list(map(tf.convert_to_tensor, d_weights))
    d_kernel, d_bias = (np.concatenate(dense[index::2]) for index in (0, 1))
    for actual, expected in zip(
        (loss, d_features, d_kernel[ids], d_bias[ids]),
        compute_expected(features, columns, kernel[ids], bias[ids] - log_probs, 0.1),
        strict=True,
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert not np.delete(d_kernel, ids, axis=0).any()


@pytest.mark.devices
@pytest.mark.parametrize(
    ("dtype", "tolerance", "shard_count", "smoothing", "chunk_size"),
    [
        ("float32", 1e-5, 1, 0.0, 1000),
        ("float32", 1e-5, 2, 0.1, 280),
        ("bfloat16", 2e-2, 1, 0.1, 280),
    ],
)
def test_loss_and_gradients_match_numpy(
    monkeypatch, dtype, tolerance, shard_count, smoothing, chunk_size
):
    monkeypatch.setattr(cross_entropy, "is_on_gpu", lambda _: True)
    monkeypatch.setattr(cross_entropy, "MAX_LOGITS", chunk_size * VOCABULARY_SIZE)
    random = np.random.default_rng(0)
    layer, kernel, bias = create_projection(shard_count, random)
    compute_loss = tf.function(
        lambda features, labels: cross_entropy.compute_cross_entropy(
            layer, features, labels, smoothing
        ),
        [tf.TensorSpec([None, HIDDEN_SIZE], dtype), tf.TensorSpec([None], tf.int32)],
    )

    for row_count in (1, 256, 600):
        features = random.normal(size=(row_count, HIDDEN_SIZE))
        labels = random.integers(VOCABULARY_SIZE, size=row_count, dtype=np.int32)
        loss, d_features, d_weights = compute_loss(tf.cast(features, dtype), labels)
        d_kernel, d_bias = (np.concatenate(d_weights[index::2]) for index in (0, 1))
        for actual, expected in zip(
            (loss, d_features, d_kernel, d_bias),
            compute_expected(features, labels, kernel, bias, smoothing),
            strict=True,
        ):
            error = np.linalg.norm(np.asarray(actual).astype(float) - expected)
            assert error < tolerance * np.linalg.norm(expected)
