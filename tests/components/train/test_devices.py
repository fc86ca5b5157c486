import json
import os
import subprocess
import sys

import pytest
import tensorflow as tf
from helpers import find_free_port

from seq2seq.components.errors import UserError
from seq2seq.components.train import devices
from seq2seq.components.train.settings import TrainSettings

# TensorFlow gives a CPU worker one device, so the worker patches in a second.
WORKER_SCRIPT = """
import sys
import tensorflow as tf
from tensorflow.python.distribute.collective_all_reduce_strategy import (
    CollectiveAllReduceExtended,
)
from seq2seq.components.train.devices import configure_devices
from seq2seq.components.train.settings import TrainSettings

CollectiveAllReduceExtended._initialize_local_devices = lambda _, __, worker: (
    (f"{worker}/device:CPU:0", f"{worker}/device:CPU:1"), "CPU"
)
devices = configure_devices(TrainSettings(strategy="multi_worker", devices=2))
sums = devices.all_reduce_sum(1, float(sys.argv[1]))
with devices.strategy.scope():
    variable = tf.Variable(0.0)
variable.assign(float(sys.argv[1]))
devices.copy_from_chief({"weight": [variable]})
print([devices.strategy.num_replicas_in_sync, sums, list(map(float, variable.values))])
"""


def test_sums_and_copies_span_two_workers_with_two_devices_each():
    cluster = {"worker": [f"127.0.0.1:{find_free_port()}" for _ in range(2)]}
    workers = []
    for index, value in enumerate(["3", "40"]):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        environment = {"TF_CONFIG": json.dumps(config), "CUDA_VISIBLE_DEVICES": "-1"}
        workers.append(
            subprocess.Popen(
                [sys.executable, "-c", WORKER_SCRIPT, value],
                env=os.environ | environment,
                stdout=subprocess.PIPE,
            )
        )
    try:
        outputs = [worker.communicate(timeout=120)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert list(map(json.loads, outputs)) == [[4, [2, 43], [3, 3]]] * 2


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [([(9, 0)], True), ([(8, 0), (8, 6)], True), ([(8, 0), (7, 5)], False)],
)
def test_bfloat16_needs_compute_capability_8_on_every_gpu(
    monkeypatch, capabilities, expected
):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: capabilities)
    monkeypatch.setattr(
        tf.config.experimental,
        "get_device_details",
        lambda capability: {"compute_capability": capability},
    )
    assert devices._gpus_have_bfloat16() == expected


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_tf32_is_allowed_only_in_mixed_precision(monkeypatch, precision):
    calls = []
    monkeypatch.setattr(devices, "_select_devices", lambda _: ("GPU", 1))
    monkeypatch.setattr(
        tf.config.experimental, "enable_tensor_float_32_execution", calls.append
    )
    devices.configure_devices(TrainSettings(precision=precision))
    assert calls == [precision == "bfloat16"]


def test_only_gpu_memory_errors_name_the_batch_size():
    def raise_error(message):
        with devices.explain_gpu_memory_errors():
            raise tf.errors.ResourceExhaustedError(None, None, message)

    for message in (
        "OOM when allocating tensor with shape[9] on /device:GPU:0",
        "Failed to call DoRnnForward with model config: ",
    ):
        with pytest.raises(UserError, match=r"GPU memory.*train\.batch_size"):
            raise_error(message)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        raise_error("OOM when allocating tensor with shape[9] on /device:CPU:0")


@pytest.mark.devices
def test_a_failed_gpu_allocation_is_recognized():
    if not tf.config.list_logical_devices("GPU"):
        pytest.skip("needs a GPU")
    with (
        pytest.raises(UserError, match="GPU memory"),
        devices.explain_gpu_memory_errors(),
    ):
        tf.ones([2**20, 2**20])
