"""Selects the devices, distribution strategy and precision, once per process."""

import contextlib
import os
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from seq2seq.components.errors import UserError
from seq2seq.components.train.cluster import is_chief
from seq2seq.components.train.settings import TrainSettings
from seq2seq.models.weights import ShardedWeights
from seq2seq.serving.gpus import configure_gpus, is_out_of_gpu_memory


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    precision: str
    description: str
    layer_devices: Sequence[str] = ()
    """The devices for model parallelism, if any."""
    is_chief: bool = True
    is_multi_worker: bool = False

    def all_reduce_sum(self, *values: float) -> list[float]:
        """Sums each value over all workers, every one of which must call this."""
        if not self.is_multi_worker:
            return list(values)
        return self._sum_over_workers(tf.constant(values, tf.float64)).numpy().tolist()

    def copy_from_chief(self, weights: ShardedWeights) -> None:
        """Gives every worker, all of which must call this, the chief's values."""
        if not self.is_multi_worker:
            return
        for [variable] in weights.values():
            variable.assign(self._sum_over_workers(variable * float(self.is_chief)))

    def _sum_over_workers(self, tensor: tf.Tensor) -> tf.Tensor:
        strategy = self.strategy
        addends = tensor / len(strategy.extended.worker_devices)
        # `reduce` counts a tensor that all local replicas return once, so copy it.
        per_replica = strategy.run(lambda: tf.identity(addends))
        return strategy.reduce("SUM", per_replica, None)


def configure_devices(settings: TrainSettings) -> Devices:
    device_type, device_count = _select_devices(settings.devices)
    precision = _resolve_precision(settings.precision, device_type)
    # In mixed precision, TF32 is what puts cuDNN's float32 LSTM on tensor cores.
    configure_gpus(allow_tf32=precision == "bfloat16")
    noun = "device" if device_count == 1 else "devices"
    description = f"{device_count} {device_type} {noun}"
    if settings.strategy == "multi_worker":
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        return Devices(
            strategy,
            precision,
            f"{strategy.num_replicas_in_sync} replicas, {description} on this worker",
            is_chief=is_chief(settings),
            is_multi_worker=True,
        )
    names = [device.name for device in tf.config.list_logical_devices(device_type)]
    if settings.strategy == "layer_placement":
        strategy = tf.distribute.get_strategy()
        return Devices(strategy, precision, f"{description}, model parallel", names)
    if device_count > 1 or settings.strategy == "mirrored":
        strategy = tf.distribute.MirroredStrategy(names)
        return Devices(strategy, precision, f"{description}, mirrored")
    return Devices(tf.distribute.get_strategy(), precision, description)


@contextlib.contextmanager
def explain_gpu_memory_errors() -> Iterator[None]:
    """Replaces a failed GPU allocation by an error that names what to change."""
    try:
        yield
    except tf.errors.OpError as error:
        if is_out_of_gpu_memory(error):
            cause = "Training ran out of GPU memory"
        elif "Failed to call DoRnn" in error.message:
            # TensorFlow gives this message for every cuDNN error; the log has more.
            traceback.print_exc()
            cause = "cuDNN failed, possibly out of GPU memory (see logs/train.log)"
        else:
            raise
        raise UserError(
            f"{cause}. Halve train.batch_size and double train.accumulate, which keeps "
            "the effective batch size; or lower model.cells, or select a free GPU with "
            "CUDA_VISIBLE_DEVICES."
        ) from error


def _select_devices(requested_count: int | None) -> tuple[str, int]:
    """Makes GPUs visible, or else logical CPUs, and returns their type and count."""
    if gpus := tf.config.list_physical_devices("GPU"):
        if requested_count and requested_count > len(gpus):
            raise UserError(
                f"train.devices must be at most the number of GPUs, {len(gpus)}; "
                f"got {requested_count}."
            )
        tf.config.set_visible_devices(gpus[:requested_count], "GPU")
        return "GPU", requested_count or len(gpus)
    logical_devices = [tf.config.LogicalDeviceConfiguration()] * (requested_count or 1)
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, logical_devices)
    return "CPU", len(logical_devices)


def _resolve_precision(precision: str, device_type: str) -> str:
    if precision != "auto":
        return precision
    has_bfloat16 = _gpus_have_bfloat16 if device_type == "GPU" else _cpu_has_bfloat16
    return "bfloat16" if has_bfloat16() else "float32"


def _gpus_have_bfloat16() -> bool:
    """Tensor cores have bfloat16 from compute capability 8.0 (Ampere) on."""
    gpus = tf.config.get_visible_devices("GPU")
    details = map(tf.config.experimental.get_device_details, gpus)
    return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)


def _cpu_has_bfloat16() -> bool:
    """Without oneDNN and these instructions, bfloat16 is many times slower."""
    cpu_info = Path("/proc/cpuinfo")
    flags = set(cpu_info.read_text().split()) if cpu_info.exists() else set()
    has_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "1").lower() in ("1", "true")
    return has_onednn and bool(flags & {"avx512_bf16", "amx_bf16"})
