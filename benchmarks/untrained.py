"""Exports a model with random weights, whose translations all have one length."""

from pathlib import Path
from unittest import mock

import tensorflow as tf

from seq2seq.components.export.members import EnsembleMembers
from seq2seq.components.export.saved_model import write_saved_model
from seq2seq.components.export.settings import ExportSettings
from seq2seq.models.inference import text_search
from seq2seq.models.network import build_model
from seq2seq.models.settings import ModelSettings
from seq2seq.models.text.special_tokens import EOS
from seq2seq.models.text.tokenizers import load_tokenizers
from seq2seq.pipeline.selection import select_model

OUTPUT_LENGTH = 28


def export_untrained(
    directory: Path, model_settings: ModelSettings, export_settings: ExportSettings
) -> Path:
    """Takes the vocabulary and records of the run `directory / "run"`."""
    run = select_model(directory / "run")
    files = run.get_artifact("vocabulary").read_files()
    sizes = tuple(tokenizer.vocabulary_size for tokenizer in load_tokenizers(files))
    model = build_model(model_settings, sizes)
    model.initialize_weights(0.08, seed=0)
    # EOS is never chosen, so every output reaches the length limit.
    model.output_projection.shards[0].bias[EOS].assign(-1000)
    members = EnsembleMembers(files, [model], [])
    records = run.get_artifact("transform") if export_settings.shortlist else None
    with mock.patch.object(
        text_search,
        "compute_max_output_length",
        lambda n: tf.fill(tf.shape(n), OUTPUT_LENGTH),
    ):
        write_saved_model(members, export_settings, records, None, directory / "model")
    return directory / "model"
