"""Our own layers against Keras's, in training and in search, at `small`'s sizes.

Usage: python benchmarks/layers.py
"""

import os
import statistics
from collections.abc import Callable
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"

import keras
import tensorflow as tf
from common import run_benchmarks, time_call

from seq2seq.models.architectures.gru.gru_layer import GRU
from seq2seq.models.architectures.transformer.attention import MultiHeadAttention
from seq2seq.models.architectures.transformer.settings import TransformerSettings
from seq2seq.models.layers.dropout import Dropout
from seq2seq.models.layers.layer_norm import LayerNorm

SHAPE = ROWS, LENGTH, SIZE = 64, 24, 192
HEADS = 4
ROUND_COUNT = 30


def layers(directory: Path) -> None:
    gru, dropout = GRU(SIZE, SIZE, "gru"), Dropout(0.1, "dropout")
    attention = MultiHeadAttention(TransformerSettings(cells=SIZE, heads=HEADS), "self")
    stock_attention = keras.layers.MultiHeadAttention(
        HEADS, SIZE // HEADS, use_bias=False
    )
    stock_dropout = keras.layers.Dropout(0.1)
    cases = {
        "GRU": (
            lambda x: gru.run_sequence(tf.transpose(x, [1, 0, 2])),
            keras.layers.GRU(SIZE, reset_after=False, return_sequences=True),
        ),
        "attention": (
            lambda x: attention.attend_to_memory(x, attention.project_memory(x), 0)[0],
            lambda x: stock_attention(x, x),
        ),
        "layer norm": (LayerNorm(SIZE, "norm"), keras.layers.LayerNormalization()),
        "dropout": (
            lambda x: dropout(x, training=True),
            lambda x: stock_dropout(x, training=True),
        ),
    }
    batch, search_step = tf.random.normal(SHAPE), tf.random.normal([5, 1, SIZE])
    for name, pair in cases.items():
        print(
            f"{name}: training {compare_speed(pair, batch, is_training=True):.2f}x, "
            f"search {compare_speed(pair, search_step, is_training=False):.2f}x"
        )


def compare_speed(pair: tuple, inputs: tf.Tensor, is_training: bool) -> float:
    """Returns the second layer's median time over the first one's."""
    steps = [trace_step(layer, inputs, is_training) for layer in pair]
    rounds = [[time_call(step, inputs) for step in steps] for _ in range(ROUND_COUNT)]
    ours, stock = map(statistics.median, zip(*rounds, strict=True))
    return stock / ours


def trace_step(layer: Callable, example: tf.Tensor, is_training: bool) -> Callable:
    layer(example)

    def compute_gradients(inputs: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs)
        return tape.gradient(outputs, [inputs, *tape.watched_variables()], outputs)

    def run_in_loop(inputs: tf.Tensor) -> tf.Tensor:
        """A call's overhead would hide the time of one step."""
        return tf.map_fn(layer, tf.stack(LENGTH * [inputs]), parallel_iterations=1)

    function = compute_gradients if is_training else run_in_loop
    return tf.function(function, [tf.TensorSpec([None, None, SIZE])])


if __name__ == "__main__":
    run_benchmarks(layers)
