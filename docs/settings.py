"""Prints settings.md from the settings' types: python docs/settings.py"""

import json
import typing

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from seq2seq.models.registry import list_architectures
from seq2seq.models.settings import ModelSettings
from seq2seq.pipeline import auto_config
from seq2seq.pipeline.config import load_config
from seq2seq.pipeline.settings import Config

INTRODUCTION = """\
# Settings

<!-- Made by `python docs/settings.py > docs/settings.md`. -->

A run's settings are a preset, then your YAML file, then each `--set KEY=VALUE`.
A later value overrides an earlier one. An unknown key, an invalid value or a setting
that would have no effect is refused before any work.

```yaml
preset: small
corpus:
  train: corpus.en,corpus.fr # Paths start at this file's directory.
train:
  max_minutes: 10
```

```sh
seq2seq run mine.yaml --set train.seed=2 --set train.patience=null
```

The presets are commented files in [`configs/`](../configs). The values below are those
of `small`, the default; `null` means unset, and `auto` that `fit` chooses it
if omitted."""
HEADER = "| Setting | Value | Meaning |", "|---|---|---|"


def list_automatic_keys(config: Config) -> set[str]:
    lengths = {"mean": 10}
    corpus = {"train_pairs": 1000, "source_words": lengths, "target_words": lengths}
    choosers = auto_config.choose_hyperparameters, auto_config.choose_run_settings
    return {
        f"{group}.{name}"
        for choose in choosers
        for group, values in choose(config, corpus).items()
        for name in values
        if name != "architecture"  # `fit` only records it.
    }


def format_table(
    settings: BaseModel, prefix: str, automatic_keys: set[str]
) -> list[str]:
    lines = [*HEADER]
    sections = []
    is_model = isinstance(settings, ModelSettings)
    if is_model:
        sections = [
            line for name in list_architectures() for line in format_architecture(name)
        ]
    for name, field in (
        ModelSettings if is_model else type(settings)
    ).model_fields.items():
        key, value = prefix + name, getattr(settings, name)
        if isinstance(value, BaseModel):
            sections += [
                "",
                f"## {name}",
                "",
                *format_table(value, f"{key}.", automatic_keys),
            ]
            continue
        lines.append(format_row(key, field, value, automatic_keys))
    return lines + sections


def format_row(
    key: str, field: FieldInfo, value: object, automatic_keys: set[str]
) -> str:
    description = " ".join(field.description.split())
    if typing.get_origin(field.annotation) is typing.Literal:
        choices = "`, `".join(typing.get_args(field.annotation))
        description += f" One of `{choices}`."
    text = "auto" if key in automatic_keys else json.dumps(value).strip('"')
    return f"| `{key}` | `{text}` | {description} |"


def format_architecture(name: str) -> list[str]:
    """Returns a section on the settings that the architecture adds to `model`."""
    config = load_config("small", {"model": {"architecture": name}})
    rows = [
        format_row(
            f"model.{key}",
            field,
            getattr(config.model, key),
            list_automatic_keys(config),
        )
        for key, field in type(config.model).model_fields.items()
        if key not in ModelSettings.model_fields
    ]
    return ["", f"### {name}", "", *HEADER, *rows]


if __name__ == "__main__":
    config = load_config("small", {})
    table = format_table(config, "", list_automatic_keys(config))
    print(INTRODUCTION, "", *table, sep="\n")
