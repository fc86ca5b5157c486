"""Builds and loads models. Importing it registers every layer with Keras."""

from collections.abc import Sequence
from pathlib import Path

import keras

from seq2seq.models import registry
from seq2seq.models.base import Seq2SeqModel
from seq2seq.models.settings import ModelSettings
from seq2seq.models.weights import copy_weights

_MODEL_CLASSES = {
    name: registry.get_model_class(name) for name in registry.list_architectures()
}


def build_model(
    settings: ModelSettings,
    vocabulary_sizes: tuple[int, int],
    dropout: float = 0.0,
    precision: str = "float32",
    layer_devices: Sequence[str] = (),
) -> Seq2SeqModel:
    """Returns a model whose weights must still be initialized or restored."""
    return _MODEL_CLASSES[settings.architecture].create(
        settings,
        vocabulary_sizes,
        dropout=dropout,
        dtype_policy="mixed_bfloat16" if precision == "bfloat16" else "float32",
        layer_devices=layer_devices,
    )


def load_model(path: Path) -> Seq2SeqModel:
    """Loads a `model.keras` file."""
    keras_model = keras.saving.load_model(path, compile=False)
    [stored_settings] = [
        layer.model_settings
        for layer in (keras_model, *keras_model.layers)
        if hasattr(layer, "model_settings")
    ]
    settings = registry.parse_model_settings(dict(stored_settings))
    return _MODEL_CLASSES[settings.architecture].from_keras_model(settings, keras_model)


def convert_to_bfloat16(model: Seq2SeqModel) -> Seq2SeqModel:
    """Returns a copy for inference, with its matrices stored in bfloat16."""
    converted = type(model).create(
        model.settings,
        model.vocabulary_sizes,
        dropout=0,
        dtype_policy="bfloat16",
        layer_devices=(),
    )
    copy_weights(model.keras_model, converted.keras_model)
    return converted
