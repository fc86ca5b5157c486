"""Layers a preset, a YAML file and `--set` overrides into a validated `Config`."""

from importlib import resources
from pathlib import Path

from seq2seq.components.errors import UserError
from seq2seq.models.registry import get_settings_class, list_architectures
from seq2seq.pipeline.config_validation import find_closest_match, validate_settings
from seq2seq.pipeline.overrides import ConfigDict, get_nested, merge_configs, parse_yaml
from seq2seq.pipeline.selection import select_model
from seq2seq.pipeline.settings import Config

_PRESETS = resources.files("seq2seq.configs")


def list_presets() -> list[str]:
    names = (file.name for file in _PRESETS.iterdir())
    return sorted(
        name.removesuffix(".yaml") for name in names if name.endswith(".yaml")
    )


def load_config(
    source: str, overrides: ConfigDict, stored_settings: ConfigDict | None = None
) -> Config:
    """Returns the validated settings of a run.

    Args:
        source: A preset's name, or the path of a YAML file.
        overrides: Settings that take precedence over `source`.
        stored_settings: Those of the run's latest training, if it has one.
    """
    is_file = source.lower().endswith((".yaml", ".yml"))
    user_values = _read_file(Path(source)) if is_file else {"preset": source}
    user_values = merge_configs(user_values, overrides)
    preset_values = _read_preset(str(user_values.get("preset", "small")))
    config = validate_settings(Config, _merge_over_preset(preset_values, user_values))
    if config.fine_tune:
        config = _inherit_settings(config.fine_tune, preset_values, user_values)
    _reject_ignored_settings(config, user_values, stored_settings or {})
    return config


def _merge_over_preset(preset_values: ConfigDict, values: ConfigDict) -> ConfigDict:
    """Omits the preset's model settings that the architecture in `values` lacks. If the
    preset lists it under `architectures`, that entry replaces all but the sizes."""
    preset_values = dict(preset_values)
    alternatives = preset_values.pop("architectures", {})
    if (name := get_nested(values, "model.architecture")) in list_architectures():
        fields = get_settings_class(name).model_fields
        keys = {"cells", "layers"} if name in alternatives else {*fields}
        kept = {k: v for k, v in preset_values["model"].items() if k in keys}
        preset_values["model"] = kept | alternatives.get(name, {})
    return merge_configs(preset_values, values)


def _inherit_settings(
    base_path: Path, preset_values: ConfigDict, user_values: ConfigDict
) -> Config:
    """Fine-tuning keeps the base model's architecture, vocabulary and languages."""
    base = select_model(base_path)
    if "train" not in base.record.stages:
        raise UserError(f"There is no finished training for {base.description}.")
    inherited = {
        group: base.record.settings[group] for group in ("model", "vocabulary")
    }
    if base.record.languages:
        inherited["corpus"] = {"languages": "-".join(base.record.languages)}
    architecture = inherited["model"].get("architecture", "lstm")
    if get_nested(user_values, "model.architecture") not in (None, architecture):
        raise _create_fixed_setting_error("model.architecture", base_path, architecture)
    values = _merge_over_preset(preset_values, merge_configs(inherited, user_values))
    config = validate_settings(Config, values)
    required = validate_settings(Config, merge_configs(values, inherited))
    for group in inherited:
        for name, value in getattr(required, group):
            if value != getattr(getattr(config, group), name):
                raise _create_fixed_setting_error(f"{group}.{name}", base_path, value)
    return config


def _create_fixed_setting_error(key: str, base_path: Path, value: object) -> UserError:
    return UserError(
        f"{key} cannot be changed in fine-tuning; {base_path} has {value}."
    )


def _reject_ignored_settings(
    config: Config, user_values: ConfigDict, stored_settings: ConfigDict
) -> None:
    vocabulary, train = config.vocabulary, config.train
    is_sgd = train.optimizer == "sgd"
    has_subwords = vocabulary.kind == "subword"
    # The key, whether its value is ignored, and why.
    rules = [
        ("train.weight_decay", is_sgd and train.weight_decay, "train.optimizer=sgd"),
        ("train.initial_range", config.fine_tune and train.initial_range, "fine_tune"),
        (
            "train.embedding_initialization",
            config.fine_tune and train.embedding_initialization != "random",
            "fine_tune",
        ),
        ("vocabulary.min_count", has_subwords and vocabulary.min_count > 1, "subwords"),
        (
            "vocabulary.min_size",
            not has_subwords and vocabulary.min_size,
            "vocabulary.kind=word",
        ),
        ("vocabulary.largest_size", not has_subwords, "vocabulary.kind=word"),
    ]
    values = config.model_dump(mode="json", exclude={"corpus"})
    for key, is_ignored, cause in rules:
        is_set = get_nested(user_values, key) is not None
        # The value is in the cache key of a training that has begun with it.
        is_stored = get_nested(stored_settings, key) == get_nested(values, key)
        if is_ignored and is_set and not is_stored:
            raise UserError(f"{key} has no effect with {cause}; remove it.")


def _read_preset(name: str) -> ConfigDict:
    if name not in (names := list_presets()):
        if Path(name).is_file():
            raise UserError(
                f"{name} is not a .yaml file or a preset; a corpus's two files are "
                "joined by a comma, as in --train a.en,b.fr."
            )
        raise UserError(
            f"{name} is not a .yaml file or a preset ({', '.join(names)}); "
            f"did you mean {find_closest_match(name, names)}?"
        )
    values = parse_yaml((_PRESETS / f"{name}.yaml").read_bytes(), name)
    if "preset" in values:
        return merge_configs(_read_preset(values["preset"]), values)
    return values


def _read_file(path: Path) -> ConfigDict:
    values = parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold settings as `key: value` lines.")
    # A group whose lines are all commented out is parsed as null.
    for group in Config.model_fields:
        if values.get(group) is None:
            values.pop(group, None)
    _resolve_paths(values, path.parent)
    return values


def _resolve_paths(values: ConfigDict, directory: Path) -> None:
    """Makes the paths in a file's `values` relative to its `directory`."""
    corpus = validate_settings(Config, {"corpus": values.get("corpus", {})}).corpus
    if corpus.train:
        values["corpus"]["train"] = [
            spec.relative_to(directory) for spec in corpus.train
        ]
    for split, spec in {"dev": corpus.dev, "test": corpus.test}.items():
        if spec:
            values["corpus"][split] = spec.relative_to(directory)
    for group, key in ((values, "fine_tune"), (values.get("push"), "to")):
        if isinstance(group, dict) and isinstance(group.get(key), str):
            group[key] = directory / Path(group[key]).expanduser()
