import re
from dataclasses import replace

import keras
import numpy as np
import numpy_model
import pytest
import tensorflow as tf
from fake_cudnn import run_fake_cudnn
from helpers import (
    KERAS_VARIANTS,
    MODERN,
    TRANSFORMER,
    build_tiny_model,
    get_mirrored_strategy,
    list_device_names,
    pad_ids,
    read_weight_arrays,
)

from seq2seq.components.train.batches import Batch
from seq2seq.components.train.devices import Devices
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import DataPosition
from seq2seq.components.train.step import TrainStep
from seq2seq.models.architectures.lstm import lstm_layer
from seq2seq.models.architectures.lstm.kernels import cpu
from seq2seq.models.training import cross_entropy
from seq2seq.models.training.sampled_softmax import sample_candidates
from seq2seq.models.weights import get_named_weights

# Token 3 repeats on both sides, within a sentence and across them.
PAIRS = [([3, 3, 4], [5, 3, 3]), ([3], [3, 4]), ([5, 3], [4])]
ONE_DEVICE = Devices(tf.distribute.get_strategy(), "float32", "")
SGD_SETTINGS = TrainSettings(optimizer="sgd", clip_norm=0.5)
SAMPLED = {"sampled_softmax_size": 16}


def create_batch(pairs, replica_count=1, accumulate=1, size=8):
    def split_batch(sentences):
        ids = np.pad(pad_ids(sentences), [(0, size - len(pairs)), (0, 0)])
        return ids.reshape(replica_count, accumulate, -1, ids.shape[1])

    sources, targets = zip(*pairs, strict=True)
    token_count = sum(len(target) + 1 for target in targets)
    return Batch(
        split_batch(sources),
        split_batch(targets),
        len(pairs),
        token_count,
        0,
        DataPosition(),
    )


def generate_random_batches(**batch_options):
    """The last batch has one pair, so some replicas get only padding."""
    rng = np.random.default_rng(0)
    for count in (8, 8, 5, 1):
        lengths = rng.integers(1, 12, (count, 2))
        pairs = [
            [rng.integers(3, 23, length).tolist() for length in pair_lengths]
            for pair_lengths in lengths
        ]
        yield create_batch(pairs, **batch_options)


@pytest.fixture(params=["native", "simulated_gpu"])
def kernels(request, monkeypatch):
    """The native kernels, then the GPU code path with a fake cuDNN."""
    if request.param == "simulated_gpu":
        monkeypatch.setattr(tf.raw_ops, "CudnnRNNV3", run_fake_cudnn)
        for module in (lstm_layer, cross_entropy):
            monkeypatch.setattr(module, "is_on_gpu", lambda _: True)


def compute_clipped_gradients(weights, count, clip_norm, smoothing=0):
    sums = numpy_model.compute_gradients(weights, PAIRS, smoothing)
    norm = np.sqrt(sum((gradient**2).sum() for gradient in sums.values())) / count
    assert norm > clip_norm
    clipped = {name: total / count * clip_norm / norm for name, total in sums.items()}
    return clipped, norm


@pytest.mark.devices
@pytest.mark.usefixtures("kernels")
def test_an_sgd_update_matches_numpy():
    model = build_tiny_model(vocabulary_size=6, cells=3)
    before = read_weight_arrays(model)
    gradients, norm = compute_clipped_gradients(
        before, len(PAIRS), SGD_SETTINGS.clip_norm
    )
    loss = -sum(numpy_model.compute_log_prob(before, *pair) for pair in PAIRS)

    actual = TrainStep(model, SGD_SETTINGS, ONE_DEVICE)(create_batch(PAIRS), 0.7, 1)

    assert actual.numpy() == pytest.approx((loss, norm), rel=1e-5)
    for name, after in read_weight_arrays(model).items():
        np.testing.assert_allclose(
            after, before[name] - 0.7 * gradients[name], atol=1e-6
        )


@pytest.mark.devices
def test_adamw_with_label_smoothing_matches_keras_adamw():
    model = build_tiny_model(vocabulary_size=6, cells=2, layers=1)
    settings = TrainSettings(
        clip_norm=0.05, weight_decay=0.1, label_smoothing=0.2, batch_unit="tokens"
    )
    step = TrainStep(model, settings, ONE_DEVICE)
    batch = create_batch(PAIRS)
    keras_weights = {
        name: keras.Variable(array) for name, array in read_weight_arrays(model).items()
    }
    keras_optimizer = keras.optimizers.AdamW(
        0.05, weight_decay=0.1, beta_2=0.98, epsilon=1e-9
    )
    keras_optimizer.exclude_from_weight_decay(
        [variable for variable in keras_weights.values() if variable.ndim == 1]
    )
    for step_number in (1, 2, 3):
        step(batch, 0.05, step_number)
        weights = {name: variable.numpy() for name, variable in keras_weights.items()}
        gradients, _ = compute_clipped_gradients(
            weights, batch.target_token_count, 0.05, 0.2
        )
        keras_optimizer.apply(
            [gradient.astype("float32") for gradient in gradients.values()],
            [*keras_weights.values()],
        )
    for name, after in read_weight_arrays(model).items():
        np.testing.assert_allclose(after, keras_weights[name].numpy(), atol=1e-4)


@pytest.mark.devices
@pytest.mark.parametrize("model_settings", [{}, MODERN])
@pytest.mark.usefixtures("kernels")
def test_mixed_precision_updates_are_close_to_float32(model_settings):
    updates = []
    for precision in ("float32", "bfloat16"):
        model = build_tiny_model(
            23, 3, 16, initial_range=0.3, settings=model_settings, precision=precision
        )
        before = read_weight_arrays(model)
        step = TrainStep(model, SGD_SETTINGS, ONE_DEVICE)
        step(next(generate_random_batches()), 1, 1)
        after = read_weight_arrays(model)
        updates.append({name: after[name] - before[name] for name in before})
    for name, expected in updates[0].items():
        error = np.linalg.norm(updates[1][name] - expected)
        assert error < 0.05 * np.linalg.norm(expected), name


def test_new_sentence_lengths_cause_no_retracing():
    step = TrainStep(build_tiny_model(vocabulary_size=23), SGD_SETTINGS, ONE_DEVICE)
    counts = set()
    for step_number, batch in enumerate(generate_random_batches(), 1):
        step(batch, 0.1, step_number)
        functions = step.function, cpu._fused_forward, cpu._fused_backward
        counts.add(
            tuple(function.experimental_get_tracing_count() for function in functions)
        )
    assert len(counts) == 1


def make_devices(strategy_name, count):
    if len(names := list_device_names()[:count]) < count:
        pytest.skip(f"needs {count} devices")
    if strategy_name == "mirrored":  # One replica count per process in TensorFlow.
        return Devices(get_mirrored_strategy(*names), "float32", "")
    return Devices(ONE_DEVICE.strategy, "float32", "", names)


def train_model(devices, settings, layers, model_settings):
    with devices.strategy.scope():
        model = build_tiny_model(
            23,
            layers,
            initial_range=0.5,
            settings=model_settings,
            layer_devices=devices.layer_devices,
        )
    step = TrainStep(model, settings, devices)
    replica_count = devices.strategy.num_replicas_in_sync
    batches = generate_random_batches(
        replica_count=replica_count, accumulate=settings.accumulate
    )
    if size := settings.sampled_softmax_size:
        batches = [
            replace(b, candidates=sample_candidates(b.target, np.ones(23), size, [0]))
            for b in batches
        ]
    losses = [
        step(batch, 0.05, step_number) for step_number, batch in enumerate(batches, 1)
    ]
    return model, losses


@pytest.mark.devices
@pytest.mark.parametrize(
    ("strategy_name", "count", "layers", "overrides"),
    [
        ("mirrored", 2, 1, {}),
        ("mirrored", 2, 1, {"optimizer": "adamw", "accumulate": 2}),
        ("mirrored", 2, 1, {"model": MODERN}),
        ("mirrored", 2, 1, {"model": TRANSFORMER, "accumulate": 2} | SAMPLED),
        pytest.param(
            "mirrored",
            2,
            1,
            {"model": KERAS_VARIANTS["bahdanau"]},
            marks=pytest.mark.slow,
        ),
        ("layer_placement", 4, 2, {"model": MODERN}),
        ("layer_placement", 8, 4, {}),
        ("layer_placement", 2, 2, {"accumulate": 2}),
        (
            "layer_placement",
            3,
            1,
            {"optimizer": "adamw", "label_smoothing": 0.1} | SAMPLED,
        ),
    ],
)
def test_each_strategy_matches_a_single_device(strategy_name, count, layers, overrides):
    settings = SGD_SETTINGS.model_copy(update=overrides)
    model_options = layers, overrides.get("model", {})
    model, losses = train_model(
        make_devices(strategy_name, count), settings, *model_options
    )
    reference_settings = settings.model_copy(update={"accumulate": 1})
    reference_model, expected = train_model(
        ONE_DEVICE, reference_settings, *model_options
    )

    np.testing.assert_allclose(losses, expected, rtol=1e-4)
    for name, array in read_weight_arrays(model).items():
        np.testing.assert_allclose(
            array, read_weight_arrays(reference_model)[name], atol=2e-4
        )
    for [variable, *_] in get_named_weights(model.keras_model).values():
        for replica in getattr(variable, "values", ()):
            np.testing.assert_array_equal(replica, variable)


def record_step_graph(devices, layers):
    """Returns the nodes of the optimized graph that ran, with their devices."""
    from tensorflow.python.eager import context

    with devices.strategy.scope():
        model = build_tiny_model(23, layers, layer_devices=devices.layer_devices)
    batch = next(
        generate_random_batches(replica_count=devices.strategy.num_replicas_in_sync)
    )
    step = TrainStep(model, SGD_SETTINGS, devices)
    context.enable_run_metadata()
    try:
        step(batch, 0.1, 1)
        functions = context.export_run_metadata().function_graphs
    finally:
        context.disable_run_metadata()
    graph = max(functions, key=lambda graph: graph.ByteSize()).post_optimization_graph
    return graph.node


def find_matmul_devices(nodes, name_pattern):
    device_type = list_device_names()[0].split(":")[-2]
    return {
        int(node.device.split(":")[-1])
        for node in nodes
        if ("MatMul" in node.op or "Cudnn" in node.op)
        and re.search(name_pattern, node.name)
        if device_type in node.device
    }


@pytest.mark.devices
def test_every_replica_runs_the_lstm():
    nodes = record_step_graph(make_devices("mirrored", 2), layers=1)
    assert find_matmul_devices(nodes, "lstm") == {0, 1}


@pytest.mark.devices
def test_layer_placement_pipelines_one_layer_per_device():
    nodes = record_step_graph(make_devices("layer_placement", 8), layers=4)
    for depth in range(4):
        assert find_matmul_devices(nodes, f"lstm_{depth}") == {depth}
    # Outside the encoder and decoder, the only matmuls are the output projection's.
    assert find_matmul_devices(nodes, "^(?!.*coder)") >= {4, 5, 6, 7}

    inputs = {
        node.name: [name.lstrip("^").split(":")[0] for name in node.input]
        for node in nodes
    }
    loops = {node.name for node in nodes if node.op in ("LoopCond", "CudnnRNNV3")}

    def find_upstream_loops(name):
        seen, frontier = set(), {name}
        while frontier:
            seen |= frontier
            frontier = {parent for child in frontier for parent in inputs[child]} - seen
        return seen & loops

    top_layer_dependencies = [
        find_upstream_loops(name) for name in loops if "encoder_lstm_3" in name
    ]
    # Each of the top layer's four time slices needs one more slice of layer 0.
    dependency_counts = sorted(
        sum("encoder_lstm_0" in name for name in before)
        for before in top_layer_dependencies
    )
    assert dependency_counts == [1, 2, 3, 4]
