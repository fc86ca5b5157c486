"""The training loop of one model."""

import contextlib
import functools
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from seq2seq.components import progress
from seq2seq.components.artifacts import Artifact
from seq2seq.components.errors import UserError
from seq2seq.components.train import schedule
from seq2seq.components.train.batches import Batch, count_pairs, generate_batches
from seq2seq.components.train.checkpoints import (
    CheckpointHeader,
    Checkpoints,
    create_divergence_error,
)
from seq2seq.components.train.devices import Devices
from seq2seq.components.train.prefetch import prefetch_items
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.snapshots import Snapshots
from seq2seq.components.train.state import TrainingState, Validation
from seq2seq.components.train.step import TrainStep
from seq2seq.components.train.summaries import SummaryWriter
from seq2seq.components.train.validation import Sample
from seq2seq.models.base import Seq2SeqModel
from seq2seq.models.text.tokenizers import Tokenizer
from seq2seq.models.weights import get_named_weights, get_random_states

_SUMMARY_INTERVAL_STEPS = 20
# The training time is estimated from these steps, after most shapes are compiled.
_ESTIMATE_START_STEP = 40
_ESTIMATE_END_STEP = 100
# Enough to keep a GPU busy while the next shard is parsed.
_PREFETCH_BATCH_COUNT = 128
# Reading a loss drains the GPU's queue, so losses are read together.
_LOSS_READ_INTERVAL_SECONDS = 0.5


class _PendingStep(NamedTuple):
    """An update whose results have not been read from the device."""

    step: int
    learning_rate: float
    target_token_count: int
    loss_and_norm: tf.Tensor


class Trainer:
    """Trains a model, resuming from the newest checkpoint in `directory`.

    Under `directory`, `checkpoints/` holds all that is needed to resume, `snapshots/`
    the weights that may be selected or averaged at the end, and `logs/` the summaries.

    Args:
        validate: Evaluates the model's current weights, given the step.
        tokenizers: Source and target, for copy augmentation and a sampled softmax.
    """

    def __init__(
        self,
        model: Seq2SeqModel,
        settings: TrainSettings,
        devices: Devices,
        records: Artifact,
        validate: Callable[[int], tuple[Validation, list[Sample]]],
        directory: Path,
        tokenizers: Sequence[Tokenizer] = (),
    ) -> None:
        self._model = model
        self._settings = settings
        self._devices = devices
        self._records = records
        self._validate = validate
        self._directory = directory
        self._tokenizers = tokenizers
        self._pair_count = count_pairs(records)
        self._train_step = TrainStep(model, settings, devices)
        self._weights = get_named_weights(model.keras_model)
        self._checkpoint_variables = (
            self._weights
            | self._train_step.optimizer.slots
            | get_random_states(model.keras_model)
        )
        self._checkpoints = Checkpoints(directory / "checkpoints")
        self._snapshots = Snapshots(directory / "snapshots", self._weights, settings)
        restored_state = self._checkpoints.restore(self._checkpoint_variables)
        self.state = restored_state or TrainingState()
        self._initial_step = self.state.step
        self._saved_state = self.state.model_copy(deep=True)
        self._pending_steps: list[_PendingStep] = []
        self._next_read_time = 0.0
        self._last_validation_seconds = self.state.elapsed_seconds

    @functools.cached_property
    def _summary_writer(self) -> SummaryWriter:
        """Created lazily, so that only the chief opens an event file."""
        return SummaryWriter(self._directory / "logs")

    @contextlib.contextmanager
    def count_towards_time_limit(self) -> Iterator[None]:
        start_time = time.monotonic()
        yield
        self.state.elapsed_seconds += time.monotonic() - start_time

    def train(self, stop_requested: threading.Event) -> str:
        """Trains until a limit is reached, and returns the name of its setting.

        Raises:
            UserError: If `stop_requested` is set first, after saving a checkpoint.
        """
        limit_name = self._run_steps(stop_requested)
        self._read_losses()
        if self._devices.is_chief:
            if self.state.step > self._saved_state.step:
                self._save_checkpoint()
            self._summary_writer.flush()
        if not limit_name:
            raise UserError(
                f"Training stopped and saved at step {self.state.step:,}; "
                "the same command continues it."
            )
        return limit_name

    def save_final_weights(self, directory: Path) -> Validation:
        """Saves the best, last or averaged weights, and returns their validation."""
        state = self.state
        if not state.validations or state.last_validation_step < state.step:
            self._run_validation()
        validation = self._snapshots.load_final_weights(
            state, lambda: self._validate(state.step)[0]
        )
        Checkpoints(directory).save(self._create_header(), self._weights)
        return validation

    def _run_steps(self, stop_requested: threading.Event) -> str | None:
        """Returns the name of the limit that was reached, or None if interrupted."""
        state = self.state
        replica_count = self._devices.strategy.num_replicas_in_sync
        batches = generate_batches(
            self._records,
            self._settings,
            replica_count,
            state.position,
            self._tokenizers,
        )
        batches = prefetch_items(batches, _PREFETCH_BATCH_COUNT)
        start_time = time.monotonic() - state.elapsed_seconds
        with (
            contextlib.closing(batches),
            progress.show_progress_bar("training", 1, self._compute_progress()) as bar,
        ):
            while True:
                step_start_time = time.monotonic()
                limit_name, is_interrupted = self._synchronize_workers(stop_requested)
                if limit_name or is_interrupted:
                    return limit_name
                batch = next(batches)
                self._apply_update(batch)
                self._record_throughput(batch, time.monotonic() - step_start_time)
                if self._devices.is_chief:
                    if self._is_validation_due():
                        self._run_validation()
                    state.elapsed_seconds = time.monotonic() - start_time
                    if self._is_checkpoint_due():
                        self._save_checkpoint()
                    self._log_time_estimate_if_due()
                bar.update(self._compute_progress(), self._format_status())

    def _synchronize_workers(
        self, stop_requested: threading.Event
    ) -> tuple[str | None, bool]:
        """Gives every worker the chief's clock, so that all compute the same learning
        rate and stop at the same step.

        Returns:
            The name of the limit reached, if any, and whether a worker was interrupted.
        """
        state = self.state
        chief_values = state.elapsed_seconds, state.step, self._should_stop_early()
        # The other workers add zeros, which turns the sum into a broadcast.
        addends = chief_values if self._devices.is_chief else (0, 0, 0)
        state.elapsed_seconds, chief_step, should_stop_early, interrupt_count = (
            self._devices.all_reduce_sum(*addends, stop_requested.is_set())
        )
        if round(chief_step) != state.step:
            raise UserError(
                f"The workers restored different checkpoints from {self._directory}: "
                f"step {round(chief_step):,} on the chief, {state.step:,} on this one."
            )
        limit_name = "patience" if should_stop_early else self._find_reached_limit()
        return limit_name, interrupt_count > 0

    def _apply_update(self, batch: Batch) -> None:
        state = self.state
        settings = self._settings
        fraction = schedule.compute_schedule_progress(settings, state, self._pair_count)
        state.step += 1
        learning_rate = schedule.compute_learning_rate(settings, state.step, fraction)
        loss_and_norm = self._train_step(batch, learning_rate, state.step, fraction)
        state.pairs_seen += batch.pair_count
        state.position = batch.next_position
        self._pending_steps.append(
            _PendingStep(
                state.step, learning_rate, batch.target_token_count, loss_and_norm
            )
        )
        optimizer = self._train_step.optimizer
        if optimizer.needs_synchronization(state.step):
            self._devices.copy_from_chief(self._weights | optimizer.slots)
        # Workers must all detect a divergence at the same step.
        if self._devices.is_multi_worker or time.monotonic() >= self._next_read_time:
            self._read_losses()

    def _record_throughput(self, batch: Batch, step_seconds: float) -> None:
        # The first step also traces the graph.
        if self.state.step > self._initial_step + 1:
            self.state.timed_token_count += batch.token_count
            self.state.timed_seconds += step_seconds

    def _read_losses(self) -> None:
        """Records the pending steps' losses, and raises if one is not finite."""
        state = self.state
        for pending in self._pending_steps:
            loss_sum, gradient_norm = pending.loss_and_norm.numpy().tolist()
            if not math.isfinite(loss_sum + gradient_norm):
                raise create_divergence_error("the loss or its gradient", pending.step)
            state.record_loss(loss_sum, pending.target_token_count)
            if self._devices.is_chief and pending.step % _SUMMARY_INTERVAL_STEPS == 0:
                self._summary_writer.write_scalars(
                    "train",
                    pending.step,
                    loss=state.loss,
                    learning_rate=pending.learning_rate,
                    gradient_norm=gradient_norm,
                    words_per_second=state.words_per_second,
                )
        self._pending_steps.clear()
        self._next_read_time = time.monotonic() + _LOSS_READ_INTERVAL_SECONDS

    def _is_validation_due(self) -> bool:
        seconds = self.state.elapsed_seconds - self._last_validation_seconds
        return schedule.is_validation_due(
            self._settings, self.state, self._pair_count, seconds
        )

    def _run_validation(self) -> None:
        self._read_losses()
        state = self.state
        validation, samples = self._validate(state.step)
        validation.training_loss = state.loss
        if not math.isfinite(validation.loss):
            raise create_divergence_error("the dev loss", state.step)
        self._log_validation(validation, samples)
        state.validations.append(validation)
        self._last_validation_seconds = state.elapsed_seconds
        self._snapshots.save_if_selected(self._create_header())

    def _log_validation(self, validation: Validation, samples: list[Sample]) -> None:
        step, bleu, perplexity = validation.step, validation.bleu, validation.perplexity
        self._summary_writer.write_scalars(
            "dev", step, bleu=bleu, perplexity=perplexity
        )
        self._summary_writer.write_samples(step, samples)
        epoch = self.state.pairs_seen / self._pair_count
        progress.log_message(
            f"  step {step:,}, epoch {epoch:.1f}: "
            f"dev perplexity {perplexity:.2f}, BLEU {bleu:.1f}"
        )

    def _is_checkpoint_due(self) -> bool:
        unsaved_seconds = self.state.elapsed_seconds - self._saved_state.elapsed_seconds
        return (
            self.state.step % self._settings.checkpoint_steps == 0
            or unsaved_seconds / 60 >= self._settings.checkpoint_minutes
        )

    def _save_checkpoint(self) -> None:
        self._read_losses()
        self._checkpoints.save(self._create_header(), self._checkpoint_variables)
        # The previous checkpoint and its snapshots are the fallback for this one.
        previous, current = self._saved_state, self.state
        self._checkpoints.delete_all_except([previous.step, current.step])
        self._snapshots.delete_unselected(previous, current)
        self._saved_state = current.model_copy(deep=True)

    def _create_header(self) -> CheckpointHeader:
        return CheckpointHeader(
            model_settings=self._model.settings,
            vocabulary_sizes=self._model.vocabulary_sizes,
            state=self.state,
        )

    def _should_stop_early(self) -> bool:
        patience = self._settings.patience
        if patience is None:
            return False
        return self.state.count_validations_without_improvement() >= patience

    def _compute_progress_fractions(self) -> dict[str, float]:
        return schedule.compute_progress_fractions(
            self._settings, self.state, self._pair_count
        )

    def _compute_progress(self) -> float:
        return max(self._compute_progress_fractions().values())

    def _find_reached_limit(self) -> str | None:
        # Initialization alone may exceed a very short time limit.
        fractions = self._compute_progress_fractions() if self.state.step else {}
        return next((name for name in fractions if fractions[name] >= 1), None)

    def _log_time_estimate_if_due(self) -> None:
        step_count = self.state.step - self._initial_step
        if step_count == _ESTIMATE_START_STEP:
            self._estimate_start_state = self.state.model_copy()
        elif step_count == _ESTIMATE_END_STEP and not self._find_reached_limit():
            minutes = schedule.estimate_remaining_minutes(
                self._settings, self._estimate_start_state, self.state, self._pair_count
            )
            progress.log_message(
                f"  estimated time remaining: {math.ceil(minutes):,} min"
            )

    def _format_status(self) -> str:
        state = self.state
        return (
            f"step {state.step:,}  loss {state.loss:.2f}  "
            f"{state.words_per_second:,.0f} words/s"
        )
