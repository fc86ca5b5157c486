"""Converts pydantic's errors to one message that names the setting."""

import difflib
import re
import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from seq2seq.components.errors import UserError
from seq2seq.models.registry import get_settings_class, list_architectures
from seq2seq.models.settings import ModelSettings


def validate_settings[T: BaseModel](settings_class: type[T], values: Any) -> T:
    try:
        return settings_class.model_validate(values)
    except ValidationError as error:
        raise UserError(_format_error(error.errors()[0], settings_class)) from None


def find_closest_match(text: str, choices: list[str]) -> str:
    return difflib.get_close_matches(text.lower(), choices, n=1, cutoff=0)[0]


def _format_error(error: Any, settings_class: type[BaseModel]) -> str:
    key = ".".join(part for part in error["loc"] if isinstance(part, str))
    value = error["input"]
    match error["type"]:
        case "extra_forbidden":
            while isinstance(value, dict) and value:
                name, value = next(iter(value.items()))
                key += f".{name}"
            suggestion = _suggest_key(key, settings_class)
            if suggestion == key:
                names = " or ".join(_list_architectures_with(key.partition(".")[2]))
                return f"The setting {key} needs model.architecture={names}."
            if suggestion:
                return f"There is no setting {key}; did you mean {suggestion}?"
            return f"There is no setting {key}; docs/settings.md lists them all."
        case "value_error":
            location = f" in {key}" if key else ""
            return f"Invalid setting{location}: {error['ctx']['error']}."
        case "model_type":
            return f"{key} is a group of settings, and cannot be {value!r}."
        case "missing":
            return f"The setting {key} is missing."
    message = f"{key} cannot be {value!r}: it {error['msg'].partition(' ')[2]}"
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        if matches := difflib.get_close_matches(str(value).lower(), choices, n=1):
            return f"{message}; did you mean {matches[0]}?"
    return f"{message}."


def _list_architectures_with(field_name: str) -> list[str]:
    names = list_architectures()
    return [n for n in names if field_name in get_settings_class(n).model_fields]


def _suggest_key(unknown_key: str, settings_class: type[BaseModel]) -> str | None:
    """Prefers the same name in another group, then the standard term with which a
    description starts, then an abbreviation such as `lr`, then a similar spelling."""
    descriptions = dict(_list_descriptions(settings_class))
    name = unknown_key.rpartition(".")[2].lower()
    term = re.compile(re.escape(name).replace("_", "[ -]") + r"\b", re.IGNORECASE)
    names = {key: key.rpartition(".")[2] for key in descriptions}
    candidates = (
        [key for key in names if names[key] == name]
        or [key for key in names if term.match(descriptions[key])]
        or [key for key in names if _get_initials(names[key]) == name]
    )
    if not candidates:
        similar_names = difflib.get_close_matches(name, names.values(), cutoff=0.75)
        candidates = [key for key in names if names[key] in similar_names]
    return find_closest_match(unknown_key, candidates) if candidates else None


def _get_initials(name: str) -> str:
    return "".join(word[0] for word in name.split("_"))


def _list_descriptions(annotation: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields the dotted key and the description of every setting."""
    if annotation is ModelSettings:
        classes = [get_settings_class(name) for name in list_architectures()]
    else:
        is_group = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        classes = [annotation] if is_group else []
    for settings_class in classes:
        for name, field in settings_class.model_fields.items():
            yield prefix + name, field.description or ""
            yield from _list_descriptions(field.annotation, f"{prefix}{name}.")
    for argument in typing.get_args(annotation):
        yield from _list_descriptions(argument, prefix)
