"""Each architecture's outputs against stock Keras layers and the papers' equations."""

import h5py
import keras
import numpy as np
import pytest
from helpers import KERAS_VARIANTS, build_tiny_model, read_weight_arrays
from scipy.special import expit, softmax

from seq2seq.components.artifacts import compute_digest

SIZE = 6
SOURCE, DECODER_INPUT = np.array([[3, 8, 4, 4, 2]]), np.array([[2, 5, 7, 5]])


def apply_keras_layer(layer, weights, *inputs, **options):
    layer(*inputs, **options)
    pairs = zip(weights, layer.weights, strict=True)
    layer.set_weights([array.reshape(weight.shape) for array, weight in pairs])
    return layer(*inputs, **options).numpy()


def apply_dense(weights, name, inputs):
    return inputs @ weights[f"{name}/kernel"] + weights.get(f"{name}/bias", 0)


def embed_ids(weights, side, ids):
    return weights.get(f"{side}_embedding/table", weights["softmax/kernel"])[ids]


def compute_angles(length, size):
    return np.arange(length)[:, None] / 10_000 ** (np.arange(0, size, 2) / size)


class RotaryAttention(keras.layers.MultiHeadAttention):
    """Multiplies queries and keys, as complex numbers, by their positions' phases."""

    def _compute_attention(self, query, key, *arguments, **options):
        def rotate(heads):
            real, imaginary = np.split(heads.numpy(), 2, axis=3)
            phases = np.exp(1j * compute_angles(heads.shape[1], heads.shape[3]))
            rotated = (real + 1j * imaginary) * phases[:, None]
            return np.concatenate([rotated.real, rotated.imag], 3, dtype=np.float32)

        return super()._compute_attention(
            rotate(query), rotate(key), *arguments, **options
        )


def run_transformer(weights, settings):
    def normalize(name, inputs):
        arrays = 1 + weights[f"{name}_norm/gain"], weights[f"{name}_norm/bias"]
        layer = keras.layers.LayerNormalization(epsilon=1e-5)
        return apply_keras_layer(layer, arrays, inputs)

    def attend(name, inputs, memory=None, **options):
        arrays = [
            weights[f"{name}_{projection}/{kind}"]
            for projection in ("query", "key", "value", "output")
            for kind in ("kernel", "bias")[: 1 + settings.biases]
        ]
        is_rotary = settings.position_encoding == "rotary" and memory is None
        layer_class = RotaryAttention if is_rotary else keras.layers.MultiHeadAttention
        layer = layer_class(
            settings.heads, SIZE // settings.heads, use_bias=settings.biases
        )
        memory = inputs if memory is None else memory
        return apply_keras_layer(layer, arrays, inputs, memory, **options)

    def feed_forward(name, inputs):
        name = name.removesuffix("_feed_forward")
        inner = np.maximum(apply_dense(weights, f"{name}_inner", inputs), 0)
        return apply_dense(weights, f"{name}_outer", inner)

    def add_sublayer(function, name, hidden, **options):
        if settings.pre_norm:
            return hidden + function(name, normalize(name, hidden), **options)
        return normalize(name, hidden + function(name, hidden, **options))

    def run_stack(side, ids, depth, memory=None):
        hidden = embed_ids(weights, side, ids) * SIZE**0.5
        if settings.position_encoding == "sinusoidal":
            angles = compute_angles(ids.size, SIZE)
            hidden += np.hstack([np.sin(angles), np.cos(angles)])
        for name in (f"{side}_{index}" for index in range(depth)):
            is_decoder = side == "decoder"
            hidden = add_sublayer(
                attend, f"{name}_self", hidden, use_causal_mask=is_decoder
            )
            if is_decoder:
                hidden = add_sublayer(attend, f"{name}_cross", hidden, memory=memory)
            hidden = add_sublayer(feed_forward, f"{name}_feed_forward", hidden)
        return normalize(side, hidden) if settings.pre_norm else hidden

    memory = run_stack("encoder", SOURCE, settings.encoder_depth)
    return run_stack("decoder", DECODER_INPUT, settings.decoder_depth, memory)


def run_convs2s(weights, settings):
    def embed(side, ids):
        positions = weights[f"{side}_positions/table"][: ids.size]
        return (embed_ids(weights, side, ids) + positions) * SIZE**0.25

    def convolve(name, inputs, padding):
        layer = keras.layers.Conv1D(2 * SIZE, settings.kernel_size, padding=padding)
        arrays = weights[f"{name}/kernel"], weights[f"{name}/bias"]
        outputs = apply_keras_layer(layer, arrays, inputs)
        return outputs[..., :SIZE] * expit(outputs[..., SIZE:])

    def add(first, second):
        return (first + second) * 0.5**0.5

    keys = embedded = embed("encoder", SOURCE)
    for depth in range(settings.encoder_depth):
        keys = add(keys, convolve(f"encoder_{depth}", keys, "same"))
    values = add(keys, embedded)
    hidden = embedded = embed("decoder", DECODER_INPUT)
    for name in (f"decoder_{depth}" for depth in range(settings.decoder_depth)):
        outputs = convolve(name, hidden, "causal")
        queries = add(apply_dense(weights, f"{name}_query", outputs), embedded)
        contexts = softmax(queries @ keys.mT, axis=2) @ values * SOURCE.size**0.5
        outputs = add(outputs, apply_dense(weights, f"{name}_context", contexts))
        hidden = add(hidden, outputs)
    return hidden


def run_gru(weights, settings):
    def run_layer(name, inputs, state=None, extra_kernel=()):
        kernel = np.vstack([weights[f"{name}/kernel"], *extra_kernel])
        recurrent = [
            weights[f"{name}_{part}/kernel"] for part in ("gates", "candidate")
        ]
        arrays = kernel, np.hstack(recurrent), weights[f"{name}/bias"]
        layer = keras.layers.GRU(SIZE, reset_after=False, return_sequences=True)
        state = None if state is None else keras.ops.array(state, "float32")
        return apply_keras_layer(layer, arrays, inputs, initial_state=state)

    scale = settings.embedding_size**0.25
    annotations = embed_ids(weights, "encoder", SOURCE) * scale
    for depth in range(settings.encoder_depth):
        directions = [run_layer(f"encoder_{depth}", annotations)]
        if settings.bidirectional:
            directions.append(run_layer(f"backward_{depth}", annotations[:, ::-1]))
        context = np.hstack([states[:, -1] for states in directions])
        annotations = np.dstack([directions[0], *(d[:, ::-1] for d in directions[1:])])
    states = np.hsplit(
        np.tanh(apply_dense(weights, "initial", context)), settings.layers
    )
    outputs = []
    for embedded in embed_ids(weights, "decoder", DECODER_INPUT.T) * scale:
        if settings.attention:
            keys = apply_dense(weights, "key", annotations[0])
            energies = np.tanh(keys + apply_dense(weights, "query", states[0]))
            context = (
                softmax(apply_dense(weights, "energy", energies).T) @ annotations[0]
            )
        hidden = np.hstack([embedded, context])
        for depth, state in enumerate(states):
            extra_kernel = [] if depth else [weights["context/kernel"]]
            hidden = run_layer(f"decoder_{depth}", hidden[None], state, extra_kernel)[0]
            states[depth] = hidden
        features = np.hstack([hidden, embedded, context])
        outputs.append(
            apply_dense(weights, "maxout", features).reshape(2, -1).max(axis=0)
        )
    return np.array([outputs])


@pytest.mark.parametrize("variant", KERAS_VARIANTS)
def test_logits_match_the_reference(variant):
    model = build_tiny_model(cells=SIZE, settings=KERAS_VARIANTS[variant])
    references = {
        "transformer": run_transformer,
        "convs2s": run_convs2s,
        "gru": run_gru,
    }
    weights = read_weight_arrays(model)
    hidden = references[model.settings.architecture](weights, model.settings)
    expected = hidden @ weights["softmax/kernel"].T + weights["softmax/bias"]
    assert sum(array.size for array in weights.values()) == model.count_params()
    np.testing.assert_allclose(model([SOURCE, DECODER_INPUT]), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("pre-norm", "00379f83"),
        ("post-norm", "f4810676"),
        ("convs2s", "64d44b73"),
        ("bahdanau", "61817f2d"),
    ],
)
def test_each_weight_keeps_its_stored_name_and_keras_path(variant, expected, tmp_path):
    """A new digest means that users' checkpoints or `model.keras` no longer open."""
    model = build_tiny_model(settings=KERAS_VARIANTS[variant])
    names = {array.tobytes(): name for name, array in read_weight_arrays(model).items()}
    model.save(tmp_path / "model", zipped=False)
    with h5py.File(tmp_path / "model/model.weights.h5") as file:
        file.visit((paths := []).append)
        datasets = [
            file[path] for path in paths if isinstance(file[path], h5py.Dataset)
        ]
        layout = {dataset.name: names[dataset[()].tobytes()] for dataset in datasets}
    assert len(layout) == len(names)
    assert compute_digest([model.__class__.__name__, layout])[:8] == expected
