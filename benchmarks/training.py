"""Training speed through `seq2seq run` against OpenNMT-tf, on the same corpus.

Usage: python benchmarks/training.py [paper] [paper_sampled] [small]
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from common import (
    SEQ2SEQ,
    list_precisions,
    make_set_flags,
    measure_command,
    prepare_environment,
    read_stages,
    run_benchmarks,
    sample_zipf,
)

PAIR_COUNT = 200_000
BASELINE_MODEL = """
import opennmt as o

def model():
    return o.models.SequenceToSequence(
        o.inputters.WordEmbedder({hidden_size}),
        o.inputters.WordEmbedder({hidden_size}),
        o.encoders.RNNEncoder({layers}, {hidden_size}, dropout=0),
        o.decoders.RNNDecoder(
            {layers}, {hidden_size}, bridge_class=o.layers.CopyBridge, dropout=0
        ),
    )
"""


@dataclass
class BenchmarkSize:
    layers: int
    hidden_size: int
    source_vocabulary_size: int
    target_vocabulary_size: int
    steps: int


PAPER = BenchmarkSize(4, 1000, 160_000, 80_000, steps=5)


def paper(directory: Path) -> None:
    compare_training_speed(directory, PAPER)


def paper_sampled(directory: Path) -> None:
    """The peer keeps its full softmax, so the two losses differ."""
    compare_training_speed(directory, PAPER, "--set=train.sampled_softmax_size=4096")


def small(directory: Path) -> None:
    compare_training_speed(directory, BenchmarkSize(2, 256, 8000, 8000, steps=200))


def write_corpus(directory: Path, size: BenchmarkSize) -> None:
    """Zipf-distributed words; the mean lengths are 25 (source) and 28 (target)."""
    random = np.random.default_rng(0)
    source_lengths = random.gamma(4, 6.4, PAIR_COUNT).clip(3, 80).astype(int)
    target_lengths = (
        (source_lengths * random.normal(1.14, 0.12, PAIR_COUNT)).clip(3, 90).astype(int)
    )
    sides = {
        "en": (source_lengths, size.source_vocabulary_size),
        "fr": (target_lengths, size.target_vocabulary_size),
    }
    for language, (lengths, vocabulary_size) in sides.items():
        ids = sample_zipf(random, vocabulary_size, lengths.sum())
        # Every word occurs, so that the vocabulary is full.
        ids[random.choice(len(ids), vocabulary_size, replace=False)] = np.arange(
            vocabulary_size
        )
        words = np.array([f"w{index}" for index in range(vocabulary_size)])
        lines = map(" ".join, np.split(words[ids], np.cumsum(lengths)[:-1]))
        (directory / f"train.{language}").write_text("\n".join(lines) + "\n")
        (directory / f"dev.{language}").write_text("w1 w2\n")
        # OpenNMT-tf adds <unk> itself.
        vocabulary = ["<blank>", "<s>", "</s>", *words[: vocabulary_size - 4]]
        (directory / f"words.{language}").write_text("\n".join(vocabulary) + "\n")


def make_corpus_flags(directory: Path) -> list[object]:
    """Returns the flags of `seq2seq run` for the files of `write_corpus`."""
    return [
        *("--train", directory / "train", "--languages", "en-fr"),
        *("--dev", directory / "dev", "--test", directory / "dev"),
    ]


def prepare_opennmt_tf() -> Path:
    return prepare_environment("opennmt-tf", "OpenNMT-tf[tensorflow]==2.32.0")


def train_baseline(directory: Path, size: BenchmarkSize) -> tuple[float, float]:
    """Returns words per second and peak memory in GB."""
    config = {
        "model_dir": f"{directory}/baseline",
        "data": {
            "train_features_file": f"{directory}/train.en",
            "train_labels_file": f"{directory}/train.fr",
            "source_vocabulary": f"{directory}/words.en",
            "target_vocabulary": f"{directory}/words.fr",
        },
        "params": {
            "optimizer": "SGD",
            "learning_rate": 0.7,
            "optimizer_params": {"global_clipnorm": 5},
        },
        "train": {
            "batch_size": 128,
            "batch_type": "examples",
            "effective_batch_size": None,
            "length_bucket_width": 1,
            "sample_buffer_size": -1,
            "max_step": 2 * size.steps,
            "save_summary_steps": size.steps,
        },
    }
    (directory / "baseline.yml").write_text(json.dumps(config))
    (directory / "baseline_model.py").write_text(BASELINE_MODEL.format(**vars(size)))
    result = measure_command(
        *(
            prepare_opennmt_tf() / "onmt-main",
            "--model",
            directory / "baseline_model.py",
        ),
        *("--config", directory / "baseline.yml", "--seed", 1, "train"),
        TF_ENABLE_ONEDNN_OPTS="1",
    )
    # The second report excludes start-up.
    report = re.findall(r"Step = .*", result.output)[-1]
    speeds = re.findall(r"tokens/s = (\d+)", report)
    return int(speeds[0]), result.peak_gb


def train_seq2seq(
    directory: Path, size: BenchmarkSize, precision: str, *flags: str
) -> tuple[float, float]:
    """Returns words per second and peak memory in GB."""
    result = measure_command(
        *(SEQ2SEQ, "run", "paper", "--output", directory / "run", "--until", "train"),
        *make_corpus_flags(directory),
        *flags,
        *make_set_flags(
            model__layers=size.layers,
            model__cells=size.hidden_size,
            train__precision=precision,
            train__max_steps=size.steps + 1,
        ),
    )
    metrics = read_stages(directory / "run")["train"]["figures"]
    print(f"  {metrics['parameters']:,} parameters")
    return metrics["words_per_second"], result.peak_gb


def compare_training_speed(directory: Path, size: BenchmarkSize, *flags: str) -> None:
    write_corpus(directory, size)
    baseline_speed, peak_gb = train_baseline(directory, size)
    print(f"{directory.name}, OpenNMT-tf: {baseline_speed:,} words/s, {peak_gb:.1f} GB")
    for precision in list_precisions():
        speed, peak_gb = train_seq2seq(directory, size, precision, *flags)
        print(
            f"  {precision}: {speed:,.0f} words/s, {peak_gb:.2f} GB, "
            f"{speed / baseline_speed:.2f}x"
        )


if __name__ == "__main__":
    run_benchmarks(paper, paper_sampled, small)
