"""Every setting of a run."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from seq2seq.components.corpus.settings import CorpusSettings
from seq2seq.components.export.settings import ExportSettings
from seq2seq.components.ingest.settings import IngestSettings
from seq2seq.components.push.settings import PushSettings
from seq2seq.components.train.settings import EnsembleSettings, TrainSettings
from seq2seq.components.vocabulary.settings import VocabularySettings
from seq2seq.models.registry import AnyModelSettings, parse_model_settings
from seq2seq.models.settings import Settings


class Config(Settings):
    preset: str = "small"
    """Base preset, which a YAML file overrides."""
    fit: bool = False
    """Automatic hyperparameters: choose each unset `auto` setting for the corpus and
    the time limit."""
    fine_tune: Path | None = None
    """Fine-tuning: the run to start from. Its vocabulary, architecture and languages
    are kept."""
    corpus: CorpusSettings = CorpusSettings()
    ingest: IngestSettings = IngestSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    model: AnyModelSettings = parse_model_settings({})
    train: TrainSettings = TrainSettings()
    ensemble: EnsembleSettings = EnsembleSettings()
    export: ExportSettings = ExportSettings()
    push: PushSettings = PushSettings()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.model.tied_embeddings and not self.vocabulary.joint:
            raise ValueError("model.tied_embeddings needs vocabulary.joint")
        if self.train.renaming and self.vocabulary.kind == "word":
            raise ValueError("train.renaming needs vocabulary.kind=subword")
        if self.export.coverage_penalty and not self.model.has_attention:
            raise ValueError("export.coverage_penalty needs model.attention")
        architecture = self.model.architecture
        if self.train.strategy == "layer_placement" and architecture != "lstm":
            raise ValueError(
                "train.strategy=layer_placement needs model.architecture=lstm; "
                f"got {architecture}"
            )
        return self
