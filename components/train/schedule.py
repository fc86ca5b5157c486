"""Progress toward the training limits; the learning rate and validation schedules."""

import math

from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import TrainingState

# Sutskever et al. (2014), section 3.4: train for 15 half-epochs, and halve the learning
# rate at the start of each one after the first 10.
_HALVING_PERIOD_COUNT = 15
_CONSTANT_PERIOD_COUNT = 10
# Keeps a period boundary from being rounded into the previous period.
_EPSILON = 1e-9
# By default each epoch ends with a validation, within these bounds.
_MIN_VALIDATION_INTERVAL_STEPS = 200
_MAX_VALIDATION_INTERVAL_STEPS = 5000
_MIN_VALIDATION_INTERVAL_SECONDS = 120


def compute_progress_fractions(
    settings: TrainSettings, state: TrainingState, pair_count: int
) -> dict[str, float]:
    """Returns the fraction used of each limit that is set, by its setting's name.

    Args:
        pair_count: The number of sentence pairs in an epoch.
    """
    usage = {
        "max_epochs": state.pairs_seen / pair_count,
        "max_minutes": state.elapsed_seconds / 60,
        "max_steps": state.step,
    }
    limits = settings.model_dump(include=set(usage), exclude_none=True)
    return {name: usage[name] / limit for name, limit in limits.items()}


def compute_schedule_progress(
    settings: TrainSettings, state: TrainingState, pair_count: int
) -> float:
    """Returns the fraction of the schedule that has passed, at most 1."""
    fractions = compute_progress_fractions(settings, state, pair_count)
    # `max_steps` truncates the schedule, so that a short run is a prefix of a full one.
    if len(fractions) > 1:
        fractions.pop("max_steps", None)
    return min(max(fractions.values()), 1)


def compute_learning_rate(settings: TrainSettings, step: int, progress: float) -> float:
    """Returns the learning rate of update number `step`, counted from 1."""
    decay_factor = _compute_decay_factor(settings, step, progress)
    warmup_factor = min(step / (settings.warmup_steps or 1), 1)
    return settings.learning_rate * decay_factor * warmup_factor


def _compute_decay_factor(settings: TrainSettings, step: int, fraction: float) -> float:
    match settings.schedule:
        case "constant":
            return 1
        case "cooldown":
            return min(2 * (1 - fraction), 1)
        case "inverse_sqrt":  # Vaswani et al. (2017), equation 3.
            return min((settings.warmup_steps or 1) / step, 1) ** 0.5
        case "halving":
            period = math.floor(_HALVING_PERIOD_COUNT * fraction + _EPSILON) + 1
            halving_count = max(period - _CONSTANT_PERIOD_COUNT, 0)
            return 0.5**halving_count


def is_validation_due(
    settings: TrainSettings,
    state: TrainingState,
    pair_count: int,
    seconds_since_validation: float,
) -> bool:
    step_count = state.step - state.last_validation_step
    if settings.validation_steps:
        return step_count >= settings.validation_steps
    # Validation takes time from training only if time is the nearest limit.
    fractions = compute_progress_fractions(settings, state, pair_count)
    is_time_limited = fractions.get("max_minutes") == max(fractions.values())
    if is_time_limited and seconds_since_validation < _MIN_VALIDATION_INTERVAL_SECONDS:
        return False
    if state.position.is_epoch_start:
        return step_count >= _MIN_VALIDATION_INTERVAL_STEPS
    return step_count >= _MAX_VALIDATION_INTERVAL_STEPS


def estimate_remaining_minutes(
    settings: TrainSettings,
    earlier: TrainingState,
    current: TrainingState,
    pair_count: int,
) -> float:
    """Extrapolates the progress from `earlier` to `current` to the nearest limit."""
    before = compute_progress_fractions(settings, earlier, pair_count)
    after = compute_progress_fractions(settings, current, pair_count)
    remaining_intervals = min(
        (1 - after[name]) / (after[name] - before[name]) for name in after
    )
    interval_seconds = current.elapsed_seconds - earlier.elapsed_seconds
    return remaining_intervals * interval_seconds / 60
