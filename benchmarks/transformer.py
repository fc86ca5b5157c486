"""Transformer training speed through `seq2seq run` against Eole, on Europarl.

Usage: python benchmarks/transformer.py [transformer_small] [transformer_base]
"""

import os
import re
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import tensorflow as tf
from common import (
    EUROPARL,
    SEQ2SEQ,
    WORK_DIRECTORY,
    make_set_flags,
    measure_command,
    read_stages,
    run_benchmarks,
    time_call,
)
from eole_transformer import Eole

VOCABULARY_SIZE = 8000


def transformer_small(directory: Path) -> None:
    compare_speed(Eole(directory, report_steps=20, dropout=0.1))


def transformer_base(directory: Path) -> None:
    compare_speed(
        Eole(directory, report_steps=6, layers=6, hidden_size=512, dropout=0.1)
    )


def compare_speed(peer: Eole) -> None:
    peer.prepare_data(EUROPARL, VOCABULARY_SIZE)
    log = peer.run_training(2 * peer.report_steps).output
    # The second report excludes start-up.
    peer_speed = sum(map(int, re.findall(r"(\d+)/ *(\d+) tok/s", log)[-1]))
    stages = train_same_model(peer)
    speed = stages["train"]["figures"]["words_per_second"]
    gflops = speed * count_flops_per_token(peer, stages["transform"]["figures"]) / 1e9
    peak_gflops = measure_peak_gflops()
    print(
        f"{peer.directory.name}: {speed:,.0f} tokens/s against Eole's {peer_speed:,}, "
        f"{speed / peer_speed:.2f}x; {gflops:.0f} of {peak_gflops:.0f} GFLOP/s, "
        f"{gflops / peak_gflops:.0%}"
    )


def train_same_model(peer: Eole) -> dict:
    """Returns the run's stages. Eole's layers are pre-norm and have no biases."""
    run, dev = peer.directory / "run", peer.directory / "dev.tsv"
    dev.write_text("Thank you.\tMerci.\n")
    flags = make_set_flags(
        vocabulary__source_size=VOCABULARY_SIZE,
        model__layers=peer.layers,
        model__cells=peer.hidden_size,
        model__heads=peer.hidden_size // 64,
        model__feed_forward_size=4 * peer.hidden_size,
        model__pre_norm="true",
        model__biases="false",
        train__dropout=peer.dropout,
        train__batch_size=peer.batch_tokens,
        train__accumulate=1,
        train__max_steps=2 * peer.report_steps,
        train__precision="float32",
    )
    measure_command(
        *(SEQ2SEQ, "run", "transformer", *EUROPARL, "--dev", dev, *flags),
        *("--output", run, "--store", WORK_DIRECTORY / "store", "--until", "train"),
    )
    return read_stages(run)


def count_flops_per_token(peer: Eole, counts: dict[str, int]) -> float:
    """Counts 6 FLOPs for each use of a weight, and none for attention scores."""
    square = peer.layers * peer.hidden_size**2
    # The decoder's cross-attention keys and values are computed for source tokens.
    source_uses = 14 * square * (counts["source_tokens"] + counts["pairs"])
    target_weights = 14 * square + VOCABULARY_SIZE * peer.hidden_size
    target_uses = target_weights * (counts["target_tokens"] + counts["pairs"])
    token_count = counts["source_tokens"] + counts["target_tokens"]
    return 6 * (source_uses + target_uses) / token_count


def measure_peak_gflops() -> float:
    matrix = tf.random.normal([4096, 4096])
    seconds = min(time_call(tf.matmul, matrix, matrix) for _ in range(5))
    return 2 * 4096**3 / seconds / 1e9


if __name__ == "__main__":
    run_benchmarks(transformer_small, transformer_base)
