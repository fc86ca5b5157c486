import pytest

from seq2seq.components.train.schedule import (
    compute_learning_rate,
    compute_schedule_progress,
    is_validation_due,
)
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import TrainingState
from seq2seq.pipeline.config import load_config


def compute_next_rate(settings, state, pair_count):
    progress = compute_schedule_progress(settings, state, pair_count)
    return compute_learning_rate(settings, state.step + 1, progress)


@pytest.mark.parametrize("step", [1, 3999, 4000, 100_000])
def test_the_transformer_preset_follows_equation_3_of_vaswani_et_al(step):
    expected = 512**-0.5 * min(step**-0.5, step * 4000**-1.5)
    actual = compute_learning_rate(load_config("transformer", {}).train, step, 0.9)
    assert actual == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("epoch", "halving_count"),
    [(0, 0), (4.999, 0), (5, 1), (5.499, 1), (5.5, 2), (7.499, 5)],
)
def test_the_paper_preset_halves_every_half_epoch_after_epoch_5(epoch, halving_count):
    settings = load_config("paper", {"train": {"max_steps": 10}}).train
    state = TrainingState(step=9, pairs_seen=round(epoch * 1000))
    assert compute_next_rate(settings, state, 1000) == 0.7 / 2**halving_count


@pytest.mark.parametrize(
    ("limits", "state", "expected"),
    [
        ({}, TrainingState(step=24), 0.25),
        (
            {"max_minutes": 2},
            TrainingState(step=500, pairs_seen=100, elapsed_seconds=90),
            0.5,
        ),
        (
            {"max_minutes": 200},
            TrainingState(step=500, pairs_seen=400, elapsed_seconds=90),
            1,
        ),
        (
            {"max_minutes": 200},
            TrainingState(step=500, pairs_seen=700, elapsed_seconds=90),
            0.6,
        ),
        ({"max_epochs": None, "max_steps": 1000}, TrainingState(step=900), 0.2),
    ],
)
def test_the_learning_rate_warms_up_and_decays_toward_the_nearest_limit(
    limits, state, expected
):
    settings = TrainSettings(learning_rate=1, **limits)
    assert compute_next_rate(settings, state, 100) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("overrides", "seconds", "expected"),
    [
        ({}, 30, True),
        ({"max_minutes": 100}, 30, True),
        ({"max_minutes": 4}, 30, False),
        ({"max_minutes": 4}, 120, True),
        ({"max_minutes": 4, "validation_steps": 300}, 30, True),
    ],
)
def test_a_near_time_limit_spaces_out_validations(overrides, seconds, expected):
    state = TrainingState(step=300, pairs_seen=100, elapsed_seconds=seconds)
    settings = TrainSettings(max_epochs=10, **overrides)
    assert is_validation_due(settings, state, 100, seconds) == expected
