"""Gated convolutions, with attention in every decoder layer (section 3)."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from seq2seq.models.architectures.convs2s.settings import ConvS2SSettings
from seq2seq.models.base import StepOutput
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.keras_base import KerasSeq2Seq, average_over_tokens
from seq2seq.models.layers.attention import compute_context, create_padding_bias
from seq2seq.models.layers.dense import Dense
from seq2seq.models.layers.embedding import Embedding
from seq2seq.models.tensors import Tensors
from seq2seq.models.text.special_tokens import PAD

# Halves the variance of a sum of two terms (section 3.4).
_RESIDUAL_SCALE = 0.5**0.5
# Later tokens share the last position's embedding.
_POSITION_COUNT = 256


class ConvS2SEncoderOutput(NamedTuple):
    keys: tf.Tensor
    """`[batch, source_length, hidden_size]`, as `values`."""
    values: tf.Tensor
    padding_bias: tf.Tensor
    sentence_vectors: tf.Tensor


class GatedConvolution(Dense):
    """A convolution and a gated linear unit (section 3.2), as one matmul."""

    def __init__(self, settings: ConvS2SSettings, name: str, **kwargs: Any) -> None:
        size = settings.hidden_size
        super().__init__(settings.kernel_size * size, 2 * size, name, **kwargs)
        self.kernel_size = settings.kernel_size

    def convolve(self, padded: tf.Tensor) -> tf.Tensor:
        """Maps `[rows, length + kernel_size - 1, size]` to `[rows, length, size]`."""
        length = tf.shape(padded)[1] - self.kernel_size + 1
        windows = [padded[:, i : i + length] for i in range(self.kernel_size)]
        values, gates = tf.split(self(tf.concat(windows, axis=2)), 2, axis=2)
        return values * tf.sigmoid(gates)


@keras.saving.register_keras_serializable("seq2seq")
class ConvS2S(KerasSeq2Seq):
    """The decoder's state is each layer's last `kernel_size - 1` inputs."""

    settings: ConvS2SSettings

    def create_layers(self) -> None:
        settings, policy = self.settings, self.dtype_policy
        size = settings.hidden_size
        self.positions = {
            side: Embedding(
                _POSITION_COUNT, size, name=f"{side}_positions", dtype=policy
            )
            for side in ("encoder", "decoder")
        }
        self.encoder_layers = [
            GatedConvolution(settings, f"encoder_{depth}", dtype=policy)
            for depth in range(settings.encoder_depth)
        ]
        names = [f"decoder_{depth}" for depth in range(settings.decoder_depth)]
        self.decoder_layers = [
            GatedConvolution(settings, n, dtype=policy) for n in names
        ]
        self.query_layers = [
            Dense(size, size, f"{n}_query", dtype=policy) for n in names
        ]
        self.context_layers = [
            Dense(size, size, f"{n}_context", dtype=policy) for n in names
        ]

    def encode_source(
        self, source_ids: tf.Tensor, *, training: bool = False
    ) -> ConvS2SEncoderOutput:
        hidden = embedded = self._embed_sequence("encoder", source_ids, 0, training)
        is_token = tf.cast(source_ids != PAD, hidden.dtype)[..., None]
        margin = self.settings.kernel_size // 2
        for layer in self.encoder_layers:
            inputs = self.dropout(hidden, training=training) * is_token
            outputs = layer.convolve(tf.pad(inputs, [[0, 0], [margin, margin], [0, 0]]))
            hidden = (hidden + outputs) * _RESIDUAL_SCALE
        bias = create_padding_bias(source_ids)
        values = (hidden + embedded) * _RESIDUAL_SCALE  # Equation 2.
        return ConvS2SEncoderOutput(
            hidden, values, bias, average_over_tokens(values, bias)
        )

    def create_decoder_state(self, encoded: ConvS2SEncoderOutput) -> Tensors:
        settings = self.settings
        shape = (
            tf.shape(encoded.keys)[0],
            settings.kernel_size - 1,
            settings.hidden_size,
        )
        return [tf.zeros(shape, self.compute_dtype)] * settings.decoder_depth

    def run_decoder(
        self,
        input_ids: tf.Tensor,
        encoded: ConvS2SEncoderOutput,
        training: bool = False,
        start: tf.Tensor | int = 0,
        state: Tensors | None = None,
        layout: BeamLayout | None = None,
    ) -> StepOutput:
        hidden = embedded = self._embed_sequence("decoder", input_ids, start, training)
        next_state, layer_weights = [], []
        for depth, cached_inputs in enumerate(
            state or self.create_decoder_state(encoded)
        ):
            inputs = tf.concat(
                [cached_inputs, self.dropout(hidden, training=training)], axis=1
            )
            outputs = self.decoder_layers[depth].convolve(inputs)
            queries = (self.query_layers[depth](outputs) + embedded) * _RESIDUAL_SCALE
            contexts, weights = _compute_attention(queries, encoded, layout)
            outputs = (outputs + self.context_layers[depth](contexts)) * _RESIDUAL_SCALE
            hidden = (hidden + outputs) * _RESIDUAL_SCALE
            next_cache = inputs[:, 1 - self.settings.kernel_size :]
            next_state.append(
                tf.ensure_shape(next_cache, [None, *cached_inputs.shape[1:]])
            )
            layer_weights.append(weights)
        hidden = self.dropout(hidden, training=training)
        return StepOutput(hidden, next_state, tf.reduce_mean(layer_weights, axis=0))

    def _embed_sequence(
        self, side: str, ids: tf.Tensor, start: tf.Tensor | int, training: bool
    ) -> tf.Tensor:
        """Adds learned position embeddings (section 3.1)."""
        indices = tf.minimum(start + tf.range(tf.shape(ids)[1]), _POSITION_COUNT - 1)
        positions = tf.gather(self.positions[side].table.value, indices)
        vectors = self.embed_tokens(side, ids) + tf.cast(positions, self.compute_dtype)
        return self.dropout(
            vectors * self.settings.hidden_size**0.25, training=training
        )


def _compute_attention(
    queries: tf.Tensor, encoded: ConvS2SEncoderOutput, layout: BeamLayout | None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns contexts shaped as `queries`, and `[rows, length, keys]` weights."""
    if layout:
        queries = layout.unpack_rows(queries[:, 0])
    scores = tf.matmul(queries, encoded.keys, transpose_b=True)
    contexts, weights = compute_context(scores, encoded.padding_bias, encoded.values)
    # The sum of m values is scaled by m * sqrt(1 / m) (section 3.4).
    lengths = tf.reduce_sum(tf.exp(encoded.padding_bias), axis=2, keepdims=True)
    contexts *= tf.cast(tf.sqrt(lengths), contexts.dtype)
    if layout:
        return layout.pack_rows(contexts)[:, None], layout.pack_rows(weights)[:, None]
    return contexts, weights


MODEL_CLASS = ConvS2S
