"""What every `Seq2SeqModel` must satisfy. Add new ones to `KERAS_VARIANTS`."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    KERAS_VARIANTS,
    LSTM_VARIANTS,
    build_tiny_model,
    pad_ids,
    trace_search,
)

from seq2seq.models.decoding.step_decoders import SingleModelDecoder
from seq2seq.models.network import convert_to_bfloat16, load_model
from seq2seq.models.settings import SearchSettings
from seq2seq.models.text.special_tokens import EOS
from seq2seq.models.training.teacher_forcing import compute_token_log_probs, shift_right

SOURCES = [[3, 4, 4, 1], [4], [1, 3]]
TARGETS = [[3], [4, 3, 3, 1], [1, 4]]


@pytest.fixture(scope="module", params=LSTM_VARIANTS | KERAS_VARIANTS)
def model(request):
    settings = (LSTM_VARIANTS | KERAS_VARIANTS)[request.param]
    return build_tiny_model(vocabulary_size=5, cells=4, settings=settings)


def score_pairs(model, sources, targets):
    """Returns the log probabilities by teacher forcing."""
    encoded = model.encode_source(tf.constant(pad_ids(sources)))
    return np.sum(compute_token_log_probs(model, pad_ids(targets), encoded), axis=1)


def test_padding_and_batching_do_not_change_a_score(model):
    pairs = zip(SOURCES, TARGETS, strict=True)
    expected = [score_pairs(model, [source], [target])[0] for source, target in pairs]
    np.testing.assert_allclose(
        score_pairs(model, SOURCES, TARGETS), expected, atol=1e-5
    )


def test_a_saved_model_loads_with_the_same_settings_and_logits(model, tmp_path):
    model.keras_model.save(tmp_path / "model.keras")
    loaded = load_model(tmp_path / "model.keras")
    source_ids, input_ids = pad_ids(SOURCES), shift_right(pad_ids(TARGETS)).numpy()
    hidden = model.decode_sequence(input_ids, model.encode_source(source_ids))
    logits = loaded.keras_model({"source": source_ids, "previous": input_ids})
    assert loaded.settings == model.settings
    np.testing.assert_allclose(logits, model.output_projection(hidden), atol=1e-6)


def test_bfloat16_scores_are_close_to_float32(model):
    actual = score_pairs(convert_to_bfloat16(model), SOURCES, TARGETS)
    np.testing.assert_allclose(actual, score_pairs(model, SOURCES, TARGETS), rtol=0.05)


def test_a_wide_beam_equals_exhaustive_search_by_teacher_forcing(model):
    beta = 0.4 if model.settings.has_attention else 0
    settings = SearchSettings(length_penalty=2, coverage_penalty=beta)
    search = trace_search(lambda: SingleModelDecoder(model), settings, 64, 3)
    actual = search(pad_ids(SOURCES), np.array([3, 3, 3], np.int32))

    targets = [ids for n in (1, 2, 3) for ids in itertools.product([1, 3, 4], repeat=n)]
    target_ids = pad_ids(targets)
    lengths = np.count_nonzero(target_ids, axis=1)
    for row, source in enumerate(SOURCES):
        sources = [source] * len(targets)
        log_probs = score_pairs(model, sources, targets)
        scores = log_probs / ((5 + lengths) / 6) ** 2
        if beta:
            weights = model.compute_alignment(pad_ids(sources), shift_right(target_ids))
            coverage = np.sum(weights.numpy() * (target_ids != 0)[..., None], axis=1)
            scores += beta * np.log(np.clip(coverage, 1e-6, 1)).sum(axis=1)
        best = np.argsort(-scores)[:3]
        np.testing.assert_allclose(actual.scores[row], scores[best], atol=1e-4)
        np.testing.assert_allclose(actual.log_probs[row], log_probs[best], atol=1e-4)
        hypotheses = actual.ids[row].numpy().tolist()
        assert [tuple(ids[: ids.index(EOS)]) for ids in hypotheses] == [
            targets[index] for index in best
        ]
