import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seq2seq.components.errors import UserError
from seq2seq.models import architectures
from seq2seq.pipeline.config import list_presets, load_config
from seq2seq.pipeline.overrides import get_nested, nest_keys, parse_assignments
from seq2seq.pipeline.record import RunRecord


def load_with_assignments(source, *assignments):
    return load_config(str(source), parse_assignments(assignments))


@pytest.mark.parametrize("name", list_presets())
def test_preset_loads(name):
    assert load_with_assignments(name).preset == name


def test_set_overrides_file_and_file_overrides_preset(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text(
        "preset: paper-small\nmodel: {cells: 8, layers: 3}\n"
        "train:\n  learning_rate: 1e-3\n"
        "export:\ncorpus: {train: data.tsv}\npush: {to: models}"
    )
    config = load_with_assignments(
        file, "model.cells=9", "model.reverse_source=no", "train.max_steps=5"
    )
    assert config.model.model_dump(include={"layers", "cells", "reverse_source"}) == {
        "layers": 3,
        "cells": 9,
        "reverse_source": False,
    }
    assert (config.train.learning_rate, config.train.optimizer) == (0.001, "sgd")
    assert config.corpus.train[0].folder == config.push.to.parent == tmp_path
    assert (
        load_with_assignments("small", "train.max_minutes=null").train.max_minutes
        is None
    )


@pytest.mark.parametrize(
    ("assignment", "parts"),
    [
        ("train.max_stepz=1", ["train.max_stepz", "did you mean train.max_steps?"]),
        ("trian.seed=1", ["trian.seed", "did you mean train.seed?"]),
        ("model.dropout=0.1", ["did you mean train.dropout?"]),
        ("train.strategy=mirored", ["train.strategy", "did you mean mirrored?"]),
        ("model.layers=0", ["model.layers", "greater than or equal to 1"]),
        ("train.learning_rate=nan", ["train.learning_rate", "finite"]),
        ("train.max_steps=many", ["train.max_steps", "'many'", "integer"]),
        ("train.max_epochs=null", ["train", "max_steps"]),
        ("train=3", ["train is a group"]),
        ("train.seed", ["KEY=VALUE"]),
        ("corpus.languages=english", ["corpus.languages", "en-fr"]),
    ],
)
def test_invalid_setting_error_names_key(assignment, parts):
    with pytest.raises(UserError) as error:
        load_with_assignments("paper", assignment)
    assert all(part in str(error.value) for part in parts), error.value


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("train: {seed: 1}\ntrain: {seed: 2}", "line 2: train is given twice"),
        ("train:\n\tseed: 1", "line 2"),
        ("- a", "key: value"),
        ("preset: papr", "did you mean paper"),
        ("corpus: {train: [{path: a, colums: 1}]}", "corpus.train.columns"),
    ],
)
def test_invalid_file_error_names_cause(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(UserError, match=cause):
        load_with_assignments(tmp_path / "bad.yaml")


@pytest.mark.parametrize(
    ("unknown_key", "expected"),
    [
        ("model.hidden_size", "model.cells"),
        ("train.lr", "train.learning_rate"),
        ("train.early_stopping", "train.patience"),
    ],
)
def test_standard_term_suggests_setting_key(unknown_key, expected):
    with pytest.raises(UserError, match=rf"did you mean {expected}\?"):
        load_with_assignments("small", f"{unknown_key}=1")


def test_unknown_key_with_no_similar_setting_gets_no_suggestion():
    with pytest.raises(UserError, match=r"train\.momentum; docs/settings\.md"):
        load_with_assignments("small", "train.momentum=0.9")


def test_new_architecture_package_is_usable_with_the_default_preset(
    tmp_path, monkeypatch
):
    package = tmp_path / "plain"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "settings.py").write_text(
        "from seq2seq.models.settings import ModelSettings as SETTINGS_CLASS"
    )
    paths = [*architectures.__path__, str(tmp_path)]
    monkeypatch.setattr(architectures, "__path__", paths)

    model = load_with_assignments("small", "model.architecture=plain").model
    assert (model.architecture, model.tied_embeddings) == ("plain", True)
    with pytest.raises(
        UserError, match=r"bidirectional needs model\.architecture=gru or lstm"
    ):
        load_with_assignments(
            "small", "model.architecture=plain", "model.bidirectional=true"
        )


@pytest.mark.parametrize(
    ("assignments", "key"),
    [
        (["train.optimizer=sgd", "train.weight_decay=0.1"], "train.weight_decay"),
        (["vocabulary.min_count=2"], "vocabulary.min_count"),
        (
            ["vocabulary.kind=word", "vocabulary.largest_size=3000"],
            "vocabulary.largest_size",
        ),
    ],
)
def test_ignored_setting_is_refused_unless_stored(assignments, key):
    overrides = parse_assignments(assignments)
    with pytest.raises(UserError, match=f"{key} has no effect"):
        load_config("small", overrides)
    with pytest.raises(UserError, match=f"{key} has no effect"):
        load_config("small", overrides, nest_keys([(key, 7)]))
    value = json.loads(get_nested(overrides, key))
    config = load_config("small", overrides, nest_keys([(key, value)]))
    assert get_nested(config.model_dump(), key) == value


def test_fine_tuning_refuses_another_architecture(run_fake_pipeline):
    run_fake_pipeline("--until=train", output="base")
    result = run_fake_pipeline(fine_tune="base", model__architecture="gru", fails=True)
    assert "model.architecture cannot be changed in fine-tuning" in result.stderr


def test_another_architecture_keeps_the_sizes_of_the_preset():
    model = load_with_assignments("demo", "model.architecture=gru").model
    assert (model.cells, model.encoder_depth, model.attention) == (64, 2, "additive")


def test_layer_placement_is_refused_for_other_architectures():
    with pytest.raises(UserError, match=r"model\.architecture=lstm; got transformer"):
        load_with_assignments("transformer", "train.strategy=layer_placement")


def test_initial_range_is_refused_in_fine_tuning(run_fake_pipeline):
    run_fake_pipeline("--until=train", output="base")
    result = run_fake_pipeline(fine_tune="base", train__initial_range=0.1, fails=True)
    assert "train.initial_range has no effect with fine_tune" in result.stderr


def test_run_accepts_ignored_setting_from_its_record(run_fake_pipeline):
    run_fake_pipeline("--until=train")
    record = RunRecord.read(Path("run"))
    record.settings["vocabulary"]["min_count"] = 2
    record.write(Path("run"))
    stderr = run_fake_pipeline(vocabulary__min_count=3, fails=True).stderr
    assert "vocabulary.min_count has no effect" in stderr
    assert "version 1" in run_fake_pipeline(vocabulary__min_count=2).stderr


@pytest.mark.parametrize(
    ("assignments", "key"),
    [
        (["fine_tune=a", "fine_tune=b"], "fine_tune"),
        (["corpus={train: a}", "corpus.train=b"], "corpus.train"),
        (["corpus.dev=a", "corpus={dev: b}"], "corpus.dev"),
        (["corpus={test: a}", "corpus={test: {path: b}}"], "corpus.test"),
    ],
)
def test_repeated_input_assignment_is_refused(assignments, key):
    with pytest.raises(UserError, match=f"--set {key} is given twice"):
        parse_assignments(assignments)


def test_other_repeated_assignments_are_merged():
    assignments = ["corpus={train: a}", "corpus.test.path=b", "corpus.test.format=tsv"]
    assignments += ["train.seed=1", "train.seed=2"]
    assert parse_assignments(assignments) == {
        "corpus": {"train": "a", "test": {"path": "b", "format": "tsv"}},
        "train": {"seed": "2"},
    }


@given(
    st.sampled_from(
        ["train", "train.seed", "corpus.train", "corpus.dev", "preset", "."]
    ),
    st.text("[]{}:,ab1 -!&*"),
)
def test_arbitrary_assignment_is_applied_or_refused_in_one_line(key, value):
    try:
        config = load_with_assignments("small", f"{key}={value}")
    except UserError as error:
        [message] = str(error).splitlines()
        assert key.partition(".")[0] in message
    else:
        # Only a value that equals the default may leave the settings unchanged.
        is_default = value.replace(" ", "") in ("1", "{}", "[]")
        assert is_default or config != load_with_assignments("small")
