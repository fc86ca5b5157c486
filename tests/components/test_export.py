import json

import pytest
from helpers import KERAS_VARIANTS, MODERN, build_tiny_model

from seq2seq.components.errors import UserError
from seq2seq.components.export.members import EnsembleMembers, load_members
from seq2seq.components.export.saved_model import verify_saved_model, write_saved_model
from seq2seq.components.export.settings import ExportSettings
from seq2seq.models.text.special_tokens import RESERVED_TOKENS
from seq2seq.serving.client import load

VOCABULARY = json.dumps([*RESERVED_TOKENS, *"abcdef"]).encode()
VOCABULARY_FILES = {"source.json": VOCABULARY, "target.json": VOCABULARY}


def test_a_heterogeneous_word_level_ensemble_exports_in_bfloat16(tmp_path):
    models = [
        build_tiny_model(),
        build_tiny_model(settings=MODERN | {"attention": "additive"}),
    ]
    members = EnsembleMembers(VOCABULARY_FILES, models, [[], []])
    settings = ExportSettings(precision="bfloat16", coverage_penalty=0.1)
    expected = write_saved_model(members, settings, None, ["en", "fr"], tmp_path)
    verify_saved_model(tmp_path, expected)
    assert members.models == models
    expected["translation"][1] = b"other"
    with pytest.raises(RuntimeError, match=r"verification failed .* expected b'other'"):
        verify_saved_model(tmp_path, expected)

    translator = load(tmp_path)
    [[best, *_]] = translator.n_best(["a b"], 5)
    assert translator.translate(["a b"]) == [best.text]
    assert translator.score(["a b"], ["c d"])[0].tokens == 3
    assert translator.encode(["a b"])[0].shape == (2 * 2 * 2 * 6,)
    assert translator.align(["a b"], ["c"])[0].weights.shape == (1, 2)
    assert len(translator.card.lineage["members"]) == 2


def test_an_ensemble_of_other_architectures_exports_in_allowed_ops(tmp_path):
    names = "pre-norm", "convs2s", "bahdanau"
    models = [build_tiny_model(settings=KERAS_VARIANTS[name]) for name in names]
    members = EnsembleMembers(VOCABULARY_FILES, models, [[]] * 3)
    expected = write_saved_model(members, ExportSettings(), None, None, tmp_path)
    verify_saved_model(tmp_path, expected)

    translator = load(tmp_path)
    texts = ["a b", "c d e f a"]
    for text, [best, *_] in zip(texts, translator.n_best(texts, 3), strict=True):
        [score] = translator.score([text], [best.text])
        assert best.score == pytest.approx(score.log_probability, abs=1e-3)
    assert translator.encode(["a b"])[0].shape == (6 + 6 + 2 * 6,)


def test_a_coverage_penalty_without_attention_is_rejected(tmp_path):
    members = EnsembleMembers(VOCABULARY_FILES, [build_tiny_model()], [[]])
    settings = ExportSettings(coverage_penalty=0.1)
    with pytest.raises(UserError, match=r"without attention; got 0\.1"):
        write_saved_model(members, settings, None, None, tmp_path)


def test_members_with_different_vocabularies_are_rejected(tmp_path):
    for name in "ab":
        (tmp_path / name / "vocabulary").mkdir(parents=True)
        (tmp_path / name / "vocabulary/source.json").write_text(name)
    with pytest.raises(UserError, match="different vocabularies"):
        load_members([tmp_path / "a", tmp_path / "b"])
