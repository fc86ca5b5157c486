"""Chooses hyperparameters for a corpus and a time budget: the `fit` setting.

`corpus` is always the metrics of the `ingest` stage.
"""

import math
from typing import Any, NamedTuple

from seq2seq.components.artifacts import Metrics
from seq2seq.pipeline.config_validation import validate_settings
from seq2seq.pipeline.record import Choices
from seq2seq.pipeline.settings import Config

# The throughput of two cores at a hidden size of 256, for estimating epochs.
_WORDS_PER_SECOND = 20_000
_DEFAULT_MINUTES = 30
_MAX_EPOCHS = 60.0
_MIN_WORDS_FOR_DEEP_MODEL = 30e6
_MIN_SAMPLED_SOFTMAX_SIZE = 1024
_MIN_USEFUL_PAIRS = 1500
_MIN_PAIRS_FOR_LARGE_PRESET = 1_000_000
# Sizes chosen for one budget still suit another within this factor.
_BUDGET_TOLERANCE = 4
# Wider, since stored runs may have batches that are about a quarter smaller.
_BATCH_BUDGET_TOLERANCE = 7
_COMPARED_SETTINGS = {
    "cells",
    "layers",
    "feed_forward_size",
    "learning_rate",
    "dropout",
    "batch_size",
}
_SGD_LEARNING_RATE = 1.0
_FINE_TUNING_RATE_FACTOR = 0.2


class _ScalingRule(NamedTuple):
    """How one architecture scales, tuned on dev sets."""

    size_factor: float
    """The hidden size is this times the fourth root of the words trained on."""
    min_hidden_size: int
    learning_rate_factor: float
    """The learning rate is this over the hidden size."""
    shallow_depths: dict[str, int]
    deep_depths: dict[str, int]


def _create_depths(encoder_depth: int, decoder_depth: int) -> dict[str, int]:
    return {"encoder_layers": encoder_depth, "layers": decoder_depth}


_SCALING_RULES = {
    "lstm": _ScalingRule(4.4, 192, 1, {"layers": 1}, {"layers": 2}),
    "transformer": _ScalingRule(
        3, 128, 0.64, _create_depths(3, 1), _create_depths(4, 2)
    ),
    "convs2s": _ScalingRule(3, 128, 0.5, _create_depths(3, 2), _create_depths(5, 3)),
    "gru": _ScalingRule(3, 128, 0.5, {"layers": 1}, {"layers": 1}),
}


def choose_hyperparameters(
    config: Config, corpus: Metrics, budget_factor: float = 1
) -> Choices:
    """Returns the settings that stay fixed while a training continues."""
    epochs = _estimate_epochs(config, corpus) * budget_factor
    # Sizes grow with the words to be trained on, and dropout with the epochs.
    word_count = _count_words(corpus) * epochs
    model = _choose_model(config, word_count)
    largest_size = _round_and_clamp(5 * word_count**0.5, 2000, 32_000, 500)
    min_size = _round_and_clamp(9 * _count_words(corpus) ** 0.5, 0, 32_000, 500)
    batch_size = _round_and_clamp(0.65 * word_count**0.5, 512, 4096, 256)
    dropout_percent = _round_and_clamp(8 * math.log(max(epochs, 1)) - 4, 0, 30, 5)
    return {
        "vocabulary": {
            "min_size": min(min_size, largest_size),
            "largest_size": largest_size,
        },
        "model": model,
        "train": {
            "optimizer": "soap",
            "learning_rate": _choose_learning_rate(config, model["cells"]),
            "embedding_initialization": "cooccurrence",
            "dropout": dropout_percent / 100,
            "batch_size": batch_size,
            "sampled_softmax_size": max(batch_size, _MIN_SAMPLED_SOFTMAX_SIZE),
            "renaming": 0.3,
        },
    }


def choose_run_settings(config: Config, corpus: Metrics) -> Choices:
    """Returns the settings that are chosen again for each command.

    The default budget is in epochs, since a time limit would make runs irreproducible.
    """
    train = config.train
    epochs = _MAX_EPOCHS if train.max_minutes else _estimate_epochs(config, corpus)
    return {
        "train": {"max_epochs": None if train.max_steps else epochs},
        "export": {"coverage_penalty": 0.2},
    }


def is_suitable(choices: Choices, config: Config, corpus: Metrics) -> bool:
    """Whether `choices`, made for an earlier command, suit `config` as well.

    It ignores the choices that releases make differently, so that a training that has
    begun keeps its hyperparameters.
    """
    model: dict[str, Any] = {"architecture": "lstm", **choices["model"]}
    low = choose_hyperparameters(config, corpus, 1 / _BUDGET_TOLERANCE)
    high = choose_hyperparameters(config, corpus, _BUDGET_TOLERANCE)
    if (
        model.keys() != low["model"].keys()
        or model["architecture"] != config.model.architecture
    ):
        return False
    lowest = choose_hyperparameters(config, corpus, 1 / _BATCH_BUDGET_TOLERANCE)
    low["train"]["batch_size"] = lowest["train"]["batch_size"]
    learning_rate = _choose_learning_rate(config, model["cells"])
    low["train"]["learning_rate"] = high["train"]["learning_rate"] = learning_rate
    return all(
        low[group][name] <= value <= high[group][name]
        for group, values in choices.items()
        for name, value in _filter_unset(config, group, values).items()
        if name in _COMPARED_SETTINGS
    )


def apply_choices(config: Config, choices: Choices) -> tuple[Config, list[str]]:
    """Returns `config` with its unset settings filled, and those as `key=value`."""
    assignments = []
    for group, values in choices.items():
        unset = _filter_unset(config, group, values)
        settings = getattr(config, group).model_copy(update=unset)
        config = config.model_copy(update={group: settings})
        assignments += [f"{group}.{name}={value}" for name, value in unset.items()]
    # The user's `heads`, for example, may not divide the chosen hidden size.
    validate_settings(type(config.model), config.model.model_dump())
    return config, assignments


def get_corpus_advice(config: Config, corpus: Metrics) -> str | None:
    pair_count = corpus["train_pairs"]
    if pair_count < _MIN_USEFUL_PAIRS and not config.fine_tune:
        return (
            f"{pair_count:,} pairs are too few to learn a language from; add corpora, "
            "or start from a larger run with --set fine_tune=RUN."
        )
    if pair_count >= _MIN_PAIRS_FOR_LARGE_PRESET:
        return (
            f"With {pair_count:,} pairs and GPUs, the preset `large` would do better."
        )
    return None


def _get_scaling_rule(config: Config) -> _ScalingRule:
    return _SCALING_RULES.get(config.model.architecture, _SCALING_RULES["gru"])


def _choose_model(config: Config, word_count: float) -> dict[str, Any]:
    rule, architecture = _get_scaling_rule(config), config.model.architecture
    size = _round_and_clamp(
        rule.size_factor * word_count**0.25, rule.min_hidden_size, 512, 64
    )
    model = {"architecture": architecture, "cells": size}
    if config.model.has_attention:
        model |= (
            rule.deep_depths
            if word_count > _MIN_WORDS_FOR_DEEP_MODEL
            else rule.shallow_depths
        )
    if architecture == "transformer":
        model["feed_forward_size"] = 2 * _get_hidden_size(config, size)
    return model


def _get_hidden_size(config: Config, chosen_size: int) -> int:
    return apply_choices(config, {"model": {"cells": chosen_size}})[0].model.hidden_size


def _choose_learning_rate(config: Config, chosen_hidden_size: int) -> float:
    hidden_size = _get_hidden_size(config, chosen_hidden_size)
    rate = _get_scaling_rule(config).learning_rate_factor / max(hidden_size, 100)
    if config.train.optimizer == "sgd":
        rate = _SGD_LEARNING_RATE
    return round(rate * (_FINE_TUNING_RATE_FACTOR if config.fine_tune else 1), 5)


def _filter_unset(config: Config, group: str, values: dict[str, Any]) -> dict[str, Any]:
    excluded = getattr(config, group).model_fields_set | _list_inapplicable(config)
    return {name: value for name, value in values.items() if name not in excluded}


def _list_inapplicable(config: Config) -> set[str]:
    """Returns the settings that `fit` must not choose for `config`."""
    names = set()
    if not config.model.has_attention:
        names |= {"renaming", "coverage_penalty"}
    if config.vocabulary.kind == "word":
        names |= {"renaming", "min_size"}
    if config.train.initial_range:
        names |= {"embedding_initialization"}
    if config.fine_tune:
        names |= {"embedding_initialization", "optimizer", "sampled_softmax_size"}
    return names


def _count_words(corpus: Metrics) -> float:
    mean_length = corpus["source_words"]["mean"] + corpus["target_words"]["mean"]
    return corpus["train_pairs"] * mean_length


def _estimate_epochs(config: Config, corpus: Metrics) -> float:
    train = config.train
    max_epochs = train.max_epochs if "max_epochs" in train.model_fields_set else None
    minutes = train.max_minutes or (math.inf if max_epochs else _DEFAULT_MINUTES)
    epochs_in_budget = 60 * minutes * _WORDS_PER_SECOND / _count_words(corpus)
    return min(float(f"{epochs_in_budget:.2g}"), max_epochs or _MAX_EPOCHS)


def _round_and_clamp(value: float, minimum: int, maximum: int, multiple: int) -> int:
    return min(max(round(value / multiple) * multiple, minimum), maximum)
