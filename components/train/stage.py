"""Trains each ensemble member, and saves its final weights for `keras_export`."""

import gc
import threading
from dataclasses import dataclass
from pathlib import Path

from seq2seq.components import progress
from seq2seq.components.artifacts import Artifact, Metrics, StageOutput
from seq2seq.components.signals import handle_stop_signals
from seq2seq.components.train.devices import (
    Devices,
    configure_devices,
    explain_gpu_memory_errors,
)
from seq2seq.components.train.embedding_initialization import initialize_embeddings
from seq2seq.components.train.fine_tuning import load_base_model
from seq2seq.components.train.settings import EnsembleSettings, TrainSettings
from seq2seq.components.train.trainer import Trainer
from seq2seq.components.train.validation import Validator
from seq2seq.models.base import Seq2SeqModel
from seq2seq.models.network import build_model
from seq2seq.models.settings import ModelSettings
from seq2seq.models.text.tokenizers import Tokenizer, load_tokenizers
from seq2seq.models.weights import copy_weights, seed_dropout


@explain_gpu_memory_errors()
def run(
    model_settings: ModelSettings,
    settings: TrainSettings,
    ensemble_settings: EnsembleSettings,
    records: Artifact,
    vocabulary: Artifact,
    dev_pairs: Artifact,
    base_training: Artifact | None,
    languages: list[str] | None,
    training_directory: Path,
    output: StageOutput,
) -> Metrics:
    """Returns the first member's metrics, and for an ensemble every member's too.

    Args:
        records: The `transform` artifact.
        base_training: The `train` artifact to fine-tune, if any.
        training_directory: For checkpoints and TensorBoard summaries.
    """
    devices = configure_devices(settings)
    if devices.is_chief:
        for directory in (training_directory, output.directory):
            vocabulary.copy_to(Path(directory, "vocabulary"))
    job = _TrainingJob(
        model_settings=model_settings,
        settings=settings,
        ensemble_size=ensemble_settings.size,
        devices=devices,
        tokenizers=load_tokenizers(vocabulary.read_files()),
        records=records,
        dev_pairs=dev_pairs,
        base_training=base_training,
        languages=languages,
        training_directory=training_directory,
        final_weights_directory=Path(output.temporary_directory),
    )
    member_metrics = []
    for member_index in range(ensemble_settings.size):
        member_metrics.append(job.train_member(member_index))
        gc.collect()
    if ensemble_settings.size == 1:
        return member_metrics[0]
    return member_metrics[0] | {"members": member_metrics}


@dataclass(frozen=True)
class _TrainingJob:
    """The inputs that all ensemble members share."""

    model_settings: ModelSettings
    settings: TrainSettings
    ensemble_size: int
    devices: Devices
    tokenizers: list[Tokenizer]
    records: Artifact
    dev_pairs: Artifact
    base_training: Artifact | None
    languages: list[str] | None
    training_directory: Path
    final_weights_directory: Path

    def train_member(self, member_index: int) -> Metrics:
        name = f"member-{member_index}"
        seed = self.settings.seed + member_index
        model = self._build_model(seed)
        trainer = Trainer(
            model,
            self.settings.model_copy(update={"seed": seed}),
            self.devices,
            self.records,
            Validator(model, self.tokenizers, self.dev_pairs, self.languages).validate,
            self.training_directory / name,
            self.tokenizers,
        )
        state = trainer.state
        initial_step = state.step
        parameter_count = model.keras_model.count_params()
        self._log_start(member_index, parameter_count, initial_step)
        if initial_step == 0:
            self._initialize_weights(model, member_index, seed)
            if self.settings.embedding_initialization == "cooccurrence":
                with trainer.count_towards_time_limit():  # It learns from the corpus.
                    initialize_embeddings(model, self.records, seed)

        stop_requested = threading.Event()
        with handle_stop_signals(lambda *_: stop_requested.set()):
            limit_name = trainer.train(stop_requested)
        progress.log_message(f"  stopped at step {state.step:,} by train.{limit_name}")
        if not self.devices.is_chief:
            return {}
        validation = trainer.save_final_weights(self.final_weights_directory / name)
        return {
            "parameters": parameter_count,
            "steps": state.step,
            "resumed_from_step": initial_step,
            "loss": state.loss,
            "words_per_second": state.words_per_second,
            "dev_bleu": validation.bleu,
            "dev_perplexity": validation.perplexity,
            "precision": self.devices.precision,
            "stopped_by": limit_name,
        }

    def _build_model(self, seed: int) -> Seq2SeqModel:
        source_tokenizer, target_tokenizer = self.tokenizers
        with self.devices.strategy.scope():
            model = build_model(
                self.model_settings,
                (source_tokenizer.vocabulary_size, target_tokenizer.vocabulary_size),
                self.settings.dropout,
                self.devices.precision,
                self.devices.layer_devices,
            )
        seed_dropout(model.keras_model, seed)
        return model

    def _initialize_weights(
        self, model: Seq2SeqModel, member_index: int, seed: int
    ) -> None:
        if self.base_training:
            base_model = load_base_model(
                self.base_training, member_index, self.tokenizers, self.dev_pairs
            )
            copy_weights(base_model.keras_model, model.keras_model)
        else:
            model.initialize_weights(self.settings.initial_range, seed)

    def _log_start(self, member_index: int, parameter_count: int, step: int) -> None:
        message = (
            f"{parameter_count:,} parameters in {self.devices.precision} "
            f"on {self.devices.description}"
        )
        if self.ensemble_size > 1:
            message = f"member {member_index + 1} of {self.ensemble_size}: {message}"
        if step > 0:
            message += f", resuming from step {step:,}"
        progress.log_message(f"  {message}")
