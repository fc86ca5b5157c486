"""Tiny corpora and models, and the command line as a user calls it."""

import contextlib
import functools
import json
import random
import shutil
import socket
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import tensorflow as tf
from shared_data import skip_unless_required

from seq2seq.components import storage
from seq2seq.components.artifacts import StageOutput
from seq2seq.components.corpus.locate import locate_corpus
from seq2seq.components.corpus.settings import CorpusSettings, CorpusSpec
from seq2seq.models.decoding.beam_search import BeamSearch
from seq2seq.models.network import build_model
from seq2seq.models.registry import parse_model_settings
from seq2seq.models.text.special_tokens import EOS
from seq2seq.models.weights import get_named_weights, read_weight
from seq2seq.pipeline.manifests import Manifest

PROGRAM = str(Path(sys.executable).with_name("seq2seq"))
NUMBERS = {"one": "un", "two": "deux", "three": "trois", "four": "quatre"}
NUMBERS |= {"five": "cinq", "zero": "zéro"}


def make_set_flags(**values):
    """`train__seed=1` becomes `--set=train.seed=1`."""
    return [f"--set={key.replace('__', '.')}={value}" for key, value in values.items()]


TINY_SETTINGS = [
    "--train=corpus.en,corpus.fr",
    *make_set_flags(
        model__layers=2, model__cells=32, train__max_steps=200, train__batch_size=256
    ),
    *make_set_flags(
        train__max_minutes="null", train__max_epochs=16, train__dropout=0.02
    ),
    *make_set_flags(train__learning_rate=0.02, train__warmup_steps=10),
    *make_set_flags(train__precision="float32", train__validation_steps=100),
]
TINY = [*TINY_SETTINGS, "--output=run"]


def run_seq2seq(*arguments, fails=False, **options):
    result = subprocess.run(
        [PROGRAM, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        timeout=400,
        **options,
    )
    assert (result.returncode != 0) == fails, result.stderr
    assert "Traceback" not in result.stderr
    return result


@contextlib.contextmanager
def start_server(model, *options):
    """A real server's `process`, and its `grpc` and `rest` addresses."""
    command = [PROGRAM, "serve", model, "--port=0", "--rest-port=0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (
                line.split()[-1] for line in process.stderr if "Serving" in line
            )
            yield types.SimpleNamespace(
                process=process, grpc=next(addresses), rest=next(addresses)
            )
        finally:
            process.terminate()
        assert process.wait(40) == 0


def find_program(name):
    """Returns the program's path. Without it a test skips, but fails in CI."""
    if not (path := shutil.which(name)):
        skip_unless_required(f"needs {name} on the PATH")
    return path


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def read_stages(run):
    return json.loads(run_seq2seq("status", run, "--json").stdout)["stages"]


def generate_number_pairs(count, seed=0):
    generator, pairs = random.Random(seed), {}
    while len(pairs) < count:
        words = generator.choices(list(NUMBERS), k=generator.randint(1, 4))
        pairs[" ".join(words) + "."] = " ".join(map(NUMBERS.get, words)) + "."
    return list(pairs.items())


def write_corpus(directory, pairs=None, name="corpus"):
    directory.mkdir(parents=True, exist_ok=True)
    sides = zip(*(pairs or generate_number_pairs(600)), strict=True)
    for language, lines in zip(("en", "fr"), sides, strict=True):
        (directory / f"{name}.{language}").write_bytes(
            ("\n".join(lines) + "\n").encode()
        )
    spec = CorpusSpec(path=name, folder=directory)
    return locate_corpus(spec, CorpusSettings(languages="en-fr"))


def run_stage(stage, directory, *arguments, beam_options=()):
    """Calls a stage in this process; returns its artifact and metrics."""
    output = StageOutput(str(directory), f"{directory}.scratch", tuple(beam_options))
    metrics = stage.run(*arguments, output)
    storage.remove_directory(output.temporary_directory)
    manifest = Manifest.commit(output.directory, {}, 0, metrics)
    return manifest.create_artifact(output.directory), metrics


MODERN = {"attention": "dot", "heads": 2, "bidirectional": True, "residual": True}
MODERN |= {"layer_norm": True, "tied_embeddings": True, "reverse_source": False}
LSTM_VARIANTS = {
    "paper": {},
    "small": MODERN | {"encoder_layers": 1},
    "additive": {"attention": "additive", "heads": 2, "layers": 1, "encoder_layers": 2},
    "no attention": MODERN | {"attention": None, "heads": 1},
}
TRANSFORMER = {"architecture": "transformer", "heads": 2, "encoder_layers": 1}
GRU = {"architecture": "gru", "embedding_size": 3}
KERAS_VARIANTS = {
    "pre-norm": TRANSFORMER
    | {"tied_embeddings": True, "position_encoding": "rotary", "heads": 1},
    "post-norm": TRANSFORMER | {"pre_norm": False, "biases": True, "layers": 1},
    "convs2s": {"architecture": "convs2s", "kernel_size": 5},
    "cho": GRU | {"layers": 1},
    "bahdanau": GRU | {"attention": "additive", "bidirectional": True},
}


def get_numpy_options(model):
    return model.settings.model_dump(include={"reverse_source", "residual", "heads"})


def build_tiny_model(
    vocabulary_size=9,
    layers=2,
    cells=6,
    seed=0,
    initial_range=0.8,
    settings=(),
    **options,
):
    settings = parse_model_settings({"layers": layers, "cells": cells} | dict(settings))
    model = build_model(settings, (vocabulary_size, vocabulary_size), **options)
    model.initialize_weights(initial_range, seed)
    return model


@functools.cache
def get_mirrored_strategy(*devices):
    """Two strategies in one process would share keys for collective ops."""
    return tf.distribute.MirroredStrategy(devices)


def list_device_names():
    devices = tf.config.list_logical_devices
    return [device.name for device in devices("GPU") or devices("CPU")]


def trace_search(create_decoder, settings, beam_size, n_best):
    """Returns a graph function of source ids and maximum lengths."""

    def search(source_ids, max_lengths):
        run = BeamSearch(create_decoder(), settings, beam_size, n_best)
        return run(source_ids, max_lengths)

    shapes = [None, None], [None]
    return tf.function(search, [tf.TensorSpec(shape, tf.int32) for shape in shapes])


def read_weight_arrays(model):
    return {
        name: read_weight(shards)
        for name, shards in get_named_weights(model.keras_model).items()
    }


def pad_ids(sentences):
    """Returns a matrix of the ids, each row followed by EOS and padding."""
    ids = np.zeros((len(sentences), max(map(len, sentences)) + 1), np.int32)
    for row, sentence in zip(ids, sentences, strict=True):
        row[: len(sentence) + 1] = [*sentence, EOS]
    return ids
