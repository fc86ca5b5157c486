"""Training and translation on a GPU beside PyTorch, and the input pipeline.

Usage: python benchmarks/gpu.py [CASE...]

All cases but `input_pipeline` need a GPU. SEQ2SEQ_TORCH_PYTHON names an interpreter
with PyTorch and transformers; by default they get an environment of their own.
"""

import itertools
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tensorflow as tf
from common import (
    MULTI30K,
    SEQ2SEQ,
    make_set_flags,
    measure_command,
    prepare_environment,
    read_stages,
    run_benchmarks,
)
from training import PAPER, BenchmarkSize, make_corpus_flags, write_corpus
from untrained import OUTPUT_LENGTH, export_untrained

from seq2seq.components.train.batches import Batch, generate_batches
from seq2seq.components.train.checkpoints import CheckpointHeader
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import DataPosition
from seq2seq.models.tensors import gather_padded_ids
from seq2seq.models.text.tokenizers import Tokenizer, load_tokenizers
from seq2seq.pipeline.config import load_config
from seq2seq.pipeline.selection import select_model

TRANSFORMER = BenchmarkSize(6, 512, 37_000, 37_000, steps=30)
TRANSLATED_SENTENCE_COUNT = 2048
_CASES = {"paper": replace(PAPER, steps=300), "transformer": TRANSFORMER}
_TIME_TRANSLATION = """
import sys, timeit
from seq2seq.serving.client import load
model = load(sys.argv[1])
print(min(timeit.repeat(lambda: model.translate(sys.argv[2:]), number=1, repeat=2)))
"""


def paper(directory: Path) -> None:
    compare_training_speed(directory, "paper", "pytorch_lstm.py")


def transformer(directory: Path) -> None:
    compare_training_speed(directory, "transformer", "pytorch_transformer.py", "train")


def transformer_translation(directory: Path) -> None:
    """Untrained weights, beam size 4, and `OUTPUT_LENGTH` tokens per output."""
    measure_command(*prepare_command(directory, "transformer"), "--until=transform")
    texts = (directory / "train.en").read_text().splitlines()
    texts = sorted(texts[:TRANSLATED_SENTENCE_COUNT], key=len)
    ids = read_tokenizers(directory / "run")[0].encode(tf.constant(texts))
    np.save(path := directory / "ids.npy", gather_padded_ids(ids, tf.range(len(texts))))
    peer_speed = run_peer("pytorch_transformer.py", "translate", path, OUTPUT_LENGTH)
    config = load_config("transformer", {})
    for precision in ("float32", "bfloat16"):
        settings = config.export.model_copy(update={"precision": precision})
        model = export_untrained(directory, config.model, settings)
        command = sys.executable, "-c", _TIME_TRANSLATION, model, *texts
        speed = len(texts) / float(measure_command(*command).output.split()[-1])
        print(f"Ours, {precision}: {speed:,.0f} sentences/s, {speed / peer_speed:.2f}x")
        shutil.rmtree(model)


def compare_training_speed(directory: Path, preset: str, *peer: str) -> None:
    """Each system takes twice the case's steps, and is timed over the second half."""
    timed_steps = _CASES[preset].steps
    limits = make_set_flags(
        train__max_steps=2 * timed_steps, train__checkpoint_steps=timed_steps
    )
    measure_command(*prepare_command(directory, preset), *limits, "--until=train")
    run = directory / "run"
    headers = []
    for path in sorted(run.glob("training/*/member-0/checkpoints/step-*.npz")):
        with np.load(path) as arrays:
            headers.append(CheckpointHeader.model_validate_json(arrays["header"]))
    first, last = (header.state for header in headers)
    token_count = last.timed_token_count - first.timed_token_count
    speed = token_count / (last.timed_seconds - first.timed_seconds)

    batches = read_batches(run, load_config(preset, {}).train)
    arrays = [
        ids[0]
        for batch in itertools.islice(batches, last.step)
        for ids in (batch.source, batch.target)
    ]
    np.savez(path := directory / "batches.npz", *arrays)
    peer_speed = run_peer(*peer, path, timed_steps)
    precision = read_stages(run)["train"]["figures"]["precision"]
    print(
        f"Ours, {precision}: {speed:,.0f} tokens/s, {speed / peer_speed:.2f}x; "
        f"{last.words_per_second:,.0f} from step 2 on, with compilation"
    )


def run_peer(script_name: str, *arguments: object) -> float:
    """Prints the speed of each of the peer's configurations, and returns the best."""
    python = os.environ.get("SEQ2SEQ_TORCH_PYTHON") or (
        prepare_environment("pytorch", "torch numpy transformers") / "python"
    )
    script = Path(__file__).with_name(script_name)
    output = measure_command(python, script, *arguments).output
    hardware, speeds = json.loads(output.splitlines()[-1])
    print(hardware)
    for name, speed in speeds.items():
        print(f"PyTorch, {name}: {speed:,.0f} a second")
    return max(speeds.values())


def input_pipeline(directory: Path) -> None:
    """Source plus target tokens over two epochs, with no model."""
    measure_command(*prepare_command(directory, "paper"), "--until=transform")
    small_run = directory / "small"
    measure_command(
        SEQ2SEQ, "run", *MULTI30K, "--output", small_run, "--until=transform"
    )
    small = TrainSettings(batch_size=1024, batch_unit="tokens")
    cases = {
        "paper": (directory / "run", TrainSettings()),
        "Multi30k": (small_run, small),
        "Multi30k, renaming 0.3": (
            small_run,
            small.model_copy(update={"renaming": 0.3}),
        ),
    }
    for name, (run, train_settings) in cases.items():
        stream = read_batches(run, train_settings)
        start_time = time.perf_counter()
        epochs = itertools.takewhile(lambda b: b.next_position.epoch < 2, stream)
        speed = sum(b.token_count for b in epochs) / (time.perf_counter() - start_time)
        print(f"{name}: {speed:,.0f} tokens/s")


def prepare_command(directory: Path, preset: str) -> list[object]:
    write_corpus(directory, _CASES[preset])
    return [
        *(SEQ2SEQ, "run", preset, "--output", directory / "run"),
        *(*make_corpus_flags(directory), "--set=vocabulary.kind=word"),
    ]


def read_tokenizers(run: Path) -> list[Tokenizer]:
    return load_tokenizers(select_model(run).get_artifact("vocabulary").read_files())


def read_batches(run: Path, train_settings: TrainSettings) -> Iterator[Batch]:
    records = select_model(run).get_artifact("transform")
    return generate_batches(
        records, train_settings, 1, DataPosition(), read_tokenizers(run)
    )


if __name__ == "__main__":
    # Only the processes that are measured may use the GPU.
    tf.config.set_visible_devices([], "GPU")
    run_benchmarks(paper, transformer, transformer_translation, input_pipeline)
