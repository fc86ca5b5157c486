"""The stages and their inputs. A stage's code is imported only when it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from seq2seq.components.artifacts import Artifact
from seq2seq.components.corpus.locate import Corpus
from seq2seq.pipeline.inputs import Inputs
from seq2seq.pipeline.keys import Lineage
from seq2seq.pipeline.manifests import compute_checksum
from seq2seq.pipeline.settings import Config

Artifacts = dict[str, Artifact]
"""The outputs of earlier stages, by stage name."""
Arguments = dict[str, Any]


@dataclass(frozen=True)
class Stage:
    name: str
    """Its code is the function `run` in `components/NAME/stage.py`."""
    version: int
    """Raise it when the same arguments would give another output."""
    get_arguments: Callable[[Config, Inputs, Artifacts], Arguments]
    """Its keys are hashed into the cache keys of stored runs, so they never change."""
    parameter_names: Mapping[str, str] = field(default_factory=dict)
    """The parameter of `run` for each key that has another name there."""
    dependencies: tuple[str, ...] = ()
    in_store: bool = False
    """Whether its artifact goes to `--store`, which runs can share."""
    uses_gpus: bool = False

    def get_lineage(self, arguments: Arguments) -> Lineage:
        """Returns all that decides the output: contents, and never paths."""
        values = {key: _describe_argument(value) for key, value in arguments.items()}
        return {"stage": self.name, "version": self.version, "arguments": values}

    def get_keywords(self, arguments: Arguments) -> dict[str, Any]:
        return {self.parameter_names.get(k, k): value for k, value in arguments.items()}


STAGES = [
    Stage(
        "ingest",
        version=2,
        get_arguments=lambda config, inputs, artifacts: {
            "settings": config.ingest,
            "train": inputs.train,
            "dev": inputs.dev,
            "test": inputs.test,
        },
        in_store=True,
    ),
    Stage(
        "vocabulary",
        version=1,
        get_arguments=lambda config, inputs, artifacts: {
            "settings": config.vocabulary,
            "pairs": artifacts["ingest"].select_directory("train"),
            "base": inputs.base and inputs.base.select_directory("vocabulary"),
        },
        parameter_names={"base": "base_vocabulary"},
        dependencies=("ingest",),
        in_store=True,
    ),
    Stage(
        "transform",
        version=1,
        get_arguments=lambda config, inputs, artifacts: {
            "pairs": artifacts["ingest"].select_directory("train"),
            "vocabulary": artifacts["vocabulary"],
        },
        dependencies=("ingest", "vocabulary"),
        in_store=True,
    ),
    Stage(
        "train",
        version=1,
        get_arguments=lambda config, inputs, artifacts: {
            "model": config.model,
            "settings": config.train,
            "ensemble": config.ensemble,
            "records": artifacts["transform"],
            "vocabulary": artifacts["vocabulary"],
            "dev": artifacts["ingest"].select_directory("dev"),
            "base": inputs.base,
        },
        parameter_names={
            "model": "model_settings",
            "ensemble": "ensemble_settings",
            "dev": "dev_pairs",
            "base": "base_training",
        },
        dependencies=("ingest", "vocabulary", "transform"),
        uses_gpus=True,
    ),
    Stage(
        "export",
        version=3,
        get_arguments=lambda config, inputs, artifacts: {
            "settings": config.export,
            "trained": artifacts["train"],
            "records": artifacts["transform"] if config.export.shortlist else None,
            "languages": inputs.languages,
        },
        parameter_names={"trained": "training"},
        dependencies=("transform", "train"),
    ),
    Stage(
        "evaluate",
        version=2,
        get_arguments=lambda config, inputs, artifacts: {
            "model": artifacts["export"],
            "test": artifacts["ingest"].select_directory("test"),
        },
        parameter_names={"model": "saved_model", "test": "test_pairs"},
        dependencies=("ingest", "export"),
        uses_gpus=True,
    ),
]

# `push` changes a directory that others change too, so it is never cached.
STAGE_NAMES = [*(stage.name for stage in STAGES), "push"]


def _describe_argument(value: Any) -> Any:
    match value:
        case BaseModel():
            # A new setting then changes no stored key, but a default may never change.
            return value.model_dump(mode="json", exclude_defaults=True)
        case Artifact():
            return value.digest
        case Corpus():
            return [
                value.cache_key_text,
                *(compute_checksum(str(file)) for file in value.files),
            ]
        case list():
            return list(map(_describe_argument, value))
    return value
