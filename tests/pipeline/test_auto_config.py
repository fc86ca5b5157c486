import pytest
from hypothesis import given
from hypothesis import strategies as st

from seq2seq.components.errors import UserError
from seq2seq.models.registry import list_architectures
from seq2seq.pipeline import auto_config
from seq2seq.pipeline.config import load_config
from seq2seq.pipeline.settings import Config


def make_corpus_metrics(pair_count, mean_length):
    lengths = {"mean": mean_length}
    return {"train_pairs": pair_count, "source_words": lengths, "target_words": lengths}


def fit_config(pair_count, mean_length, **train):
    config = load_config("small", {"train": train})
    metrics = make_corpus_metrics(pair_count, mean_length)
    choices = auto_config.choose_hyperparameters(config, metrics)
    config, _ = auto_config.apply_choices(config, choices)
    return config


def test_dropout_grows_with_epochs_and_size_with_corpus():
    small, large = fit_config(2000, 12), fit_config(300_000, 28)
    assert small.train.dropout > large.train.dropout
    assert small.model.cells < large.model.cells
    assert fit_config(300_000, 28, max_minutes=2).model.cells < large.model.cells
    assert (small.model.layers, large.model.layers) == (1, 2)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (True, True)),
        ({"vocabulary": {"kind": "word"}}, (False, True)),
        ({"model": {"attention": None, "heads": 1, "layers": 1}}, (False, False)),
    ],
)
def test_renaming_and_coverage_are_chosen_only_if_applicable(changes, expected):
    config = load_config("small", changes)
    for choose in (auto_config.choose_hyperparameters, auto_config.choose_run_settings):
        config, _ = auto_config.apply_choices(
            config, choose(config, make_corpus_metrics(2000, 12))
        )
    assert (config.train.renaming > 0, config.export.coverage_penalty > 0) == expected


def test_explicit_setting_is_not_overridden():
    assert fit_config(2000, 12, dropout=0).train.dropout == 0


@pytest.mark.parametrize(
    ("pair_count", "expected"),
    [(300, "too few"), (30_000, None), (2_000_000, "`large`")],
)
def test_corpus_advice_depends_on_pair_count(pair_count, expected):
    advice = auto_config.get_corpus_advice(
        load_config("small", {}), make_corpus_metrics(pair_count, 10)
    )
    assert expected in advice if expected else advice is None


@pytest.mark.parametrize(
    ("train", "epochs"),
    [
        ({}, 2.1),
        ({"max_minutes": 5}, 60),
        ({"max_steps": 9}, None),
        ({"max_epochs": 99}, 99),
    ],
)
def test_default_limit_is_in_epochs(train, epochs):
    config = load_config("small", {"train": train})
    choices = auto_config.choose_run_settings(config, make_corpus_metrics(300_000, 28))
    config, _ = auto_config.apply_choices(config, choices)
    assert config.train.max_epochs == epochs
    assert config.train.max_minutes == train.get("max_minutes")


def test_heads_must_divide_fitted_hidden_size():
    config = load_config("small", {"model": {"heads": 128}})
    with pytest.raises(UserError, match="heads=128; got 192"):
        auto_config.choose_hyperparameters(config, make_corpus_metrics(2000, 12))


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"train": {"max_minutes": 4, "seed": 2}}, True),
        ({"train": {"max_minutes": 10}}, True),
        ({"train": {"max_minutes": 120}}, False),
        ({"train": {"max_minutes": 0.2}}, False),
        ({"train": {"max_minutes": 4, "optimizer": "sgd"}}, False),
        ({"train": {"max_minutes": 4}, "model": {"cells": 512}}, False),
    ],
)
def test_choices_suit_only_similar_budget_and_model(changes, expected):
    metrics = make_corpus_metrics(29_000, 12)
    choices = auto_config.choose_hyperparameters(
        load_config("small", {"train": {"max_minutes": 4}}), metrics
    )
    assert (
        auto_config.is_suitable(choices, load_config("small", changes), metrics)
        == expected
    )


@pytest.mark.parametrize("minutes", [1.5, 4, 15])
def test_a_begun_training_keeps_the_choices_of_an_earlier_release(minutes):
    choices = {
        "vocabulary": {"largest_size": 4000},
        "model": {"cells": 192, "layers": 1},
        "train": {"learning_rate": 0.00521, "dropout": 0.1, "batch_size": 1024},
    }
    config = load_config("small", {"train": {"max_minutes": minutes}})
    assert auto_config.is_suitable(choices, config, make_corpus_metrics(29_000, 12))
    config, _ = auto_config.apply_choices(config, choices)
    assert (config.train.optimizer, config.train.sampled_softmax_size) == (
        "adamw",
        None,
    )


@pytest.mark.parametrize("architecture", list_architectures())
def test_choices_give_a_valid_model_and_suit_only_their_architecture(architecture):
    metrics = make_corpus_metrics(29_000, 12)
    configs = {
        name: load_config("small", {"model": {"architecture": name}})
        for name in list_architectures()
    }
    choices = auto_config.choose_hyperparameters(configs[architecture], metrics)
    config, _ = auto_config.apply_choices(configs[architecture], choices)
    assert Config.model_validate(config.model_dump()).model.has_attention
    assert config.model.tied_embeddings
    assert [
        name
        for name in configs
        if auto_config.is_suitable(choices, configs[name], metrics)
    ] == [architecture]


def test_fine_tuning_does_not_reuse_learning_rate():
    config = load_config("small", {})
    metrics = make_corpus_metrics(29_000, 12)
    tuned = config.model_copy(update={"fine_tune": "base"})
    assert not auto_config.is_suitable(
        auto_config.choose_hyperparameters(config, metrics), tuned, metrics
    )


@given(st.integers(50, 10**7), st.floats(0.01, 1000), st.floats(0.3, 3.5))
def test_choices_suit_nearby_budgets(pair_count, minutes, factor):
    first, second = (
        load_config("small", {"train": {"max_minutes": limit}})
        for limit in (minutes, minutes * factor)
    )
    metrics = make_corpus_metrics(pair_count, 15)
    assert auto_config.is_suitable(
        auto_config.choose_hyperparameters(first, metrics), second, metrics
    )
