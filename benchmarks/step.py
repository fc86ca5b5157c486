"""One training step: its fraction of peak matmul throughput, and its op profile.

Usage: python benchmarks/step.py [ceiling] [ceiling_sampled] [reduction]
"""

import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

# As `seq2seq run` sets it.
os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import numpy as np
import tensorflow as tf
from common import run_benchmarks, sample_zipf
from tensorflow.tsl.profiler.protobuf.xplane_pb2 import XSpace

from seq2seq.components.train.batches import Batch
from seq2seq.components.train.devices import Devices, configure_devices
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import DataPosition
from seq2seq.components.train.step import TrainStep
from seq2seq.models.architectures.lstm.settings import LSTMSettings
from seq2seq.models.network import build_model
from seq2seq.models.training.gradients import deduplicate_rows
from seq2seq.models.training.sampled_softmax import sample_candidates

BATCH_SIZE, SOURCE_LENGTH, TARGET_LENGTH = 128, 26, 29
SETTINGS = TrainSettings(optimizer="sgd", devices=2)
MIRRORED_DEVICES = configure_devices(SETTINGS)


def ceiling(directory: Path) -> None:
    _profile_paper_step(directory, sampled_softmax_size=None)


def ceiling_sampled(directory: Path) -> None:
    _profile_paper_step(directory, sampled_softmax_size=4096)


def _profile_paper_step(directory: Path, sampled_softmax_size: int | None) -> None:
    precision = MIRRORED_DEVICES.precision
    model_settings = LSTMSettings(layers=4, cells=1000)
    model = build_model(model_settings, (160_000, 80_000), precision=precision)
    model.initialize_weights(0.08, seed=0)
    settings = SETTINGS.model_copy(
        update={"sampled_softmax_size": sampled_softmax_size}
    )
    step = TrainStep(
        model, settings, Devices(tf.distribute.get_strategy(), precision, "")
    )
    ids = _sample_ids(160_000, SOURCE_LENGTH), _sample_ids(80_000, TARGET_LENGTH)
    batch = Batch(*(side[None, None] for side in ids), BATCH_SIZE, 1, 1, DataPosition())
    if size := sampled_softmax_size:
        candidates = sample_candidates(batch.target, np.ones(80_000), size, [0])
        batch = replace(batch, candidates=candidates)
    matrix = tf.cast(tf.random.normal([4096, 4096]), precision)
    matmul_seconds, step_seconds = _time_functions(
        lambda: matrix @ matrix, lambda: step(batch, 0.1, 1)
    )
    # An LSTM layer has 8e6 weights, and the output projection 1,000 for each word. Each
    # weight costs 6 FLOPs per token: 2 forward and 4 backward.
    weight_uses = (SOURCE_LENGTH + TARGET_LENGTH) * 4 * 8e6
    weight_uses += TARGET_LENGTH * 1000 * (sampled_softmax_size or 80_000)
    peak_gflops = 2 * 4096**3 / matmul_seconds / 1e9
    step_gflops = 6 * BATCH_SIZE * weight_uses / step_seconds / 1e9
    print(
        f"{precision}: {step_gflops:.0f} of {peak_gflops:.0f} GFLOP/s, "
        f"{step_gflops / peak_gflops:.0%}"
    )

    with tf.profiler.experimental.Profile(str(directory)):
        step(batch, 0.1, 1)
    durations = _read_op_times(next(directory.rglob("*.xplane.pb")))
    print(
        *(f"{op} {t / durations.total():.1%}" for op, t in durations.most_common(8)),
        sep="; ",
    )


def reduction(directory: Path) -> None:
    """Sparse and dense all-reduce of an embedding gradient over two replicas."""
    for vocabulary_size, hidden_size in ((8000, 256), (160_000, 1000)):
        ids = _sample_ids(vocabulary_size, SOURCE_LENGTH)[: BATCH_SIZE // 2].ravel()
        shape = tf.constant([vocabulary_size, hidden_size])
        gradient = tf.IndexedSlices(
            tf.ones([len(ids), hidden_size]), tf.constant(ids), shape
        )
        durations = _time_functions(
            _make_all_reduce(deduplicate_rows, gradient),
            _make_all_reduce(tf.convert_to_tensor, gradient),
        )
        print(
            f"{vocabulary_size:,} x {hidden_size}: "
            f"sparse {durations[0]:.4f} s, dense {durations[1]:.4f} s"
        )


def _make_all_reduce(prepare: Callable, gradient: tf.IndexedSlices) -> Callable:
    def reduce_on_replica(gradient: tf.IndexedSlices) -> object:
        return tf.distribute.get_replica_context().all_reduce("SUM", prepare(gradient))

    function = tf.function(
        lambda gradient: MIRRORED_DEVICES.strategy.run(reduce_on_replica, (gradient,))
    )
    return lambda: function(gradient)


def _sample_ids(vocabulary_size: int, length: int) -> np.ndarray:
    ids = 1 + sample_zipf(
        np.random.default_rng(0), vocabulary_size - 1, (BATCH_SIZE, length)
    )
    return ids.astype("int32")


def _time_functions(*functions: Callable) -> np.ndarray:
    """Returns medians of five calls after a warmup, interleaved to share any noise."""
    durations = np.zeros((6, len(functions)))
    for row in durations:
        for index, function in enumerate(functions):
            start_time = time.perf_counter()
            function()
            row[index] = time.perf_counter() - start_time
    return np.median(durations[1:], axis=0)


def _read_op_times(profile: Path) -> Counter:
    durations = Counter()
    for plane in XSpace.FromString(profile.read_bytes()).planes:
        for event in (event for line in plane.lines for event in line.events):
            name = plane.event_metadata[event.metadata_id].name
            if name == "CpuExecutable::ExecuteAsyncOnStream":
                durations["gates"] += event.duration_ps
            elif name.count(":") == 1 and " " not in name:
                durations[name.partition(":")[2].removeprefix("_Mkl")] += (
                    event.duration_ps
                )
    return durations


if __name__ == "__main__":
    run_benchmarks(ceiling, ceiling_sampled, reduction)
