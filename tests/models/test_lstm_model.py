"""The LSTM encoder-decoder against the NumPy model."""

import numpy as np
import numpy_model
import pytest
import tensorflow as tf
from helpers import (
    LSTM_VARIANTS,
    build_tiny_model,
    get_numpy_options,
    pad_ids,
    read_weight_arrays,
)

from seq2seq.models.architectures.lstm.dropout_add_norm import DropoutAddNorm
from seq2seq.models.architectures.lstm.placement import place_layers
from seq2seq.models.network import build_model, load_model
from seq2seq.models.text.special_tokens import EOS
from seq2seq.models.training import cross_entropy
from seq2seq.models.training.gradients import Objective, compute_summed_gradients
from seq2seq.models.weights import get_named_weights
from seq2seq.pipeline.config import load_config

SOURCES = [[3, 4, 4, 1], [4], [1, 3]]
TARGETS = [[3], [4, 3, 3, 1], [1, 4]]


@pytest.fixture(scope="module", params=LSTM_VARIANTS)
def model(request):
    return build_tiny_model(5, cells=4, settings=LSTM_VARIANTS[request.param])


def compute_gradients(model, label_smoothing=0.0):
    """Returns the loss, and the dense gradients by name."""
    weights = get_named_weights(model.keras_model)
    variables = [variable for [variable] in weights.values()]

    @tf.function
    def compute(*batch):
        return compute_summed_gradients(
            model, variables, *batch, Objective(label_smoothing)
        )

    loss, gradients = compute(pad_ids(SOURCES), pad_ids(TARGETS))
    return loss, dict(zip(weights, map(tf.convert_to_tensor, gradients), strict=True))


def compute_flat_gradients(model):
    loss, gradients = compute_gradients(model)
    return np.concatenate([[loss], *map(np.ravel, gradients.values())])


def test_the_gradients_of_a_padded_batch_match_numpy(model):
    _, actual = compute_gradients(model, label_smoothing=0.1)
    pairs = list(zip(SOURCES, TARGETS, strict=True))
    expected = numpy_model.compute_gradients(
        read_weight_arrays(model), pairs, 0.1, **get_numpy_options(model)
    )
    for name, gradient in actual.items():
        np.testing.assert_allclose(gradient, expected[name], atol=2e-4, err_msg=name)


def test_the_saved_keras_model_matches_numpy(model, tmp_path):
    model.keras_model.save(tmp_path / "model.keras")
    loaded = load_model(tmp_path / "model.keras")
    decoder_input_ids = np.array([[EOS, *TARGETS[1]]], np.int32)
    logits = loaded.keras_model([pad_ids(SOURCES[:1]), decoder_input_ids])
    expected = numpy_model.compute_distributions(
        read_weight_arrays(model), SOURCES[0], TARGETS[1], **get_numpy_options(model)
    )
    assert loaded.settings == model.settings
    np.testing.assert_allclose(tf.nn.log_softmax(logits)[0], expected, atol=1e-4)


def test_the_paper_preset_has_384_million_parameters():
    config = load_config("paper", {})
    sizes = config.vocabulary.source_size, config.vocabulary.target_size
    assert build_model(config.model, sizes).keras_model.count_params() == 384_112_000


def test_source_reversal_equals_encoding_a_reversed_source():
    reversing = build_tiny_model()
    plain = build_tiny_model(settings={"reverse_source": False})
    np.testing.assert_allclose(
        plain.encode_source(pad_ids([source[::-1] for source in SOURCES])).final_states,
        reversing.encode_source(pad_ids(SOURCES)).final_states,
    )


def test_chunking_does_not_change_the_loss_or_gradients(monkeypatch):
    model = build_tiny_model()
    expected = compute_flat_gradients(model)
    monkeypatch.setattr(cross_entropy, "MAX_LOGITS", 9 * 4)
    np.testing.assert_allclose(compute_flat_gradients(model), expected, atol=1e-5)


def test_bfloat16_gradients_are_close_to_float32():
    expected = compute_flat_gradients(build_tiny_model())
    actual = compute_flat_gradients(build_tiny_model(precision="bfloat16"))
    assert actual[0] == pytest.approx(expected[0], rel=0.01)
    error = np.linalg.norm(actual[1:] - expected[1:])
    assert error < 0.02 * np.linalg.norm(expected[1:])


def test_every_weight_starts_uniform_within_the_initial_range():
    model = build_tiny_model(vocabulary_size=300, cells=100, initial_range=0.08)
    for array in read_weight_arrays(model).values():
        assert 0.075 < np.abs(array).max() <= 0.08
        assert array.std() == pytest.approx(0.08 / np.sqrt(3), rel=0.1)


def test_dropout_masks_are_independent_and_keep_the_mean():
    layer, ones = DropoutAddNorm(7, 0.3, layer_norm=False), tf.ones([99, 101, 7])
    first, second = (layer([ones], training=True).numpy() for _ in range(2))
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.09, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    np.testing.assert_array_equal(layer([ones]), ones)


@pytest.mark.parametrize(
    ("device_count", "lstm_devices", "output_devices"),
    [(1, "0000", "0"), (2, "0000", "1"), (3, "0011", "2"), (8, "0123", "4567")],
)
def test_layer_placement_uses_every_device(device_count, lstm_devices, output_devices):
    placement = place_layers([str(index) for index in range(device_count)], 4)
    assert placement[:2] == (list(lstm_devices), list(output_devices))
