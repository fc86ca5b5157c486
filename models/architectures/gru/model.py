"""The GRU encoder and decoder, time-major inside. They follow Bahdanau et al. (2015),
appendix A; without attention, the context is the encoder's final state."""

from typing import NamedTuple

import keras
import tensorflow as tf

from seq2seq.models.architectures.gru.gru_layer import GRU, scan_steps
from seq2seq.models.architectures.gru.settings import GRUSettings
from seq2seq.models.base import StepOutput
from seq2seq.models.decoding.beam_layout import BeamLayout
from seq2seq.models.keras_base import KerasSeq2Seq
from seq2seq.models.layers.attention import compute_context, create_padding_bias
from seq2seq.models.layers.dense import Dense
from seq2seq.models.tensors import Tensors, count_tokens


class GRUEncoderOutput(NamedTuple):
    sentence_vectors: tf.Tensor
    """The final state of each direction."""
    memory: Tensors
    """Attention keys, annotations and the padding bias; empty without attention."""


@keras.saving.register_keras_serializable("seq2seq")
class GRUSeq2Seq(KerasSeq2Seq):
    settings: GRUSettings

    def create_layers(self) -> None:
        settings, policy = self.settings, self.dtype_policy
        size, token_size = settings.hidden_size, settings.token_vector_size
        context_size = self.sentence_vector_size

        def create_stack(name: str, depth: int, inner_size: int) -> list[GRU]:
            return [
                GRU(inner_size if i else token_size, size, f"{name}_{i}", dtype=policy)
                for i in range(depth)
            ]

        def create_dense(
            name: str, input_size: int, output_size: int, use_bias: bool = True
        ) -> Dense:
            return Dense(input_size, output_size, name, use_bias=use_bias, dtype=policy)

        self.encoder_layers = create_stack(
            "encoder", settings.encoder_depth, context_size
        )
        if settings.bidirectional:
            self.backward_layers = create_stack(
                "backward", settings.encoder_depth, context_size
            )
        self.decoder_layers = create_stack("decoder", settings.decoder_depth, size)
        self.initial_dense = create_dense(
            "initial", context_size, settings.decoder_depth * size
        )
        self.context_dense = create_dense(
            "context", context_size, 3 * size, use_bias=False
        )
        self.maxout_dense = create_dense(
            "maxout", size + token_size + context_size, 2 * token_size
        )
        if settings.has_attention:
            self.key_dense = create_dense("key", context_size, size)
            self.query_dense = create_dense("query", size, size, use_bias=False)
            self.energy_dense = create_dense("energy", size, 1, use_bias=False)

    @property
    def sentence_vector_size(self) -> int:
        return self.settings.hidden_size * (2 if self.settings.bidirectional else 1)

    def encode_source(
        self, source_ids: tf.Tensor, *, training: bool = False
    ) -> GRUEncoderOutput:
        lengths = count_tokens(source_ids)
        last_indices = tf.stack(
            [tf.maximum(lengths - 1, 0), tf.range(tf.size(lengths))], 1
        )
        outputs = self._embed_sequence("encoder", source_ids, training)
        for depth, layer in enumerate(self.encoder_layers):
            directions = [layer.run_sequence(outputs)]
            final_states = [tf.gather_nd(directions[0], last_indices)]
            if self.settings.bidirectional:
                inputs = tf.reverse_sequence(outputs, lengths, 0, 1)
                states = self.backward_layers[depth].run_sequence(inputs)
                directions.append(tf.reverse_sequence(states, lengths, 0, 1))
                final_states.append(directions[1][0])
            outputs = self.dropout(tf.concat(directions, axis=2), training=training)
        memory = []
        if self.settings.has_attention:
            annotations = tf.transpose(outputs, [1, 0, 2])
            memory = [
                self.key_dense(annotations),
                annotations,
                create_padding_bias(source_ids),
            ]
        return GRUEncoderOutput(tf.concat(final_states, axis=1), memory)

    def create_decoder_state(self, encoded: GRUEncoderOutput) -> Tensors:
        states = tf.tanh(self.initial_dense(encoded.sentence_vectors))
        return tf.split(states, self.settings.decoder_depth, axis=1)

    def run_decoder(
        self,
        input_ids: tf.Tensor,
        encoded: GRUEncoderOutput,
        training: bool = False,
        start: tf.Tensor | int = 0,
        state: Tensors | None = None,
        layout: BeamLayout | None = None,
    ) -> StepOutput:
        first_state, *upper_states = state or self.create_decoder_state(encoded)
        embedded = self._embed_sequence("decoder", input_ids, training)
        outputs, contexts, *weights = self._run_first_layer(
            embedded, first_state, encoded, layout
        )
        next_state = [outputs[-1]]
        for layer, hidden in zip(self.decoder_layers[1:], upper_states, strict=True):
            outputs = layer.run_sequence(
                self.dropout(outputs, training=training), hidden
            )
            next_state.append(outputs[-1])
        features = tf.concat([outputs, embedded, contexts], axis=2)
        hidden = tf.maximum(*tf.split(self.maxout_dense(features), 2, axis=2))
        hidden = tf.transpose(self.dropout(hidden, training=training), [1, 0, 2])
        attention = tf.transpose(weights[0], [1, 0, 2]) if weights else None
        return StepOutput(hidden, next_state, attention)

    def _embed_sequence(self, side: str, ids: tf.Tensor, training: bool) -> tf.Tensor:
        vectors = self.embed_tokens(side, tf.transpose(ids))
        return self.dropout(vectors * vectors.shape[-1] ** 0.25, training=training)

    def _run_first_layer(
        self,
        embedded: tf.Tensor,
        hidden: tf.Tensor,
        encoded: GRUEncoderOutput,
        layout: BeamLayout | None,
    ) -> Tensors:
        """Returns the states, the contexts and any attention weights, for each step."""
        layer, context = self.decoder_layers[0], encoded.sentence_vectors
        if layout:
            context = tf.gather(context, layout.sentence_indices)
        inputs = layer.input_dense(embedded)
        if not encoded.memory:
            states = scan_steps(
                layer.run_step, inputs + self.context_dense(context), hidden
            )
            return [states, tf.tile(context[None], [tf.shape(states)[0], 1, 1])]

        def run_step(previous: Tensors, step_inputs: tf.Tensor) -> Tensors:
            context, weights = self._compute_attention(
                previous[0], encoded.memory, layout
            )
            step_inputs += self.context_dense(context)
            return [layer.run_step(previous[0], step_inputs), context, weights]

        # Of the last two, `tf.scan` needs only the shapes.
        return scan_steps(run_step, inputs, [hidden, context, encoded.memory[2][:, 0]])

    def _compute_attention(
        self, hidden: tf.Tensor, memory: Tensors, layout: BeamLayout | None
    ) -> Tensors:
        """Returns the `[rows, ...]` context and weights (section A.1.2)."""
        keys, annotations, padding_bias = memory
        queries = self.query_dense(hidden)
        queries = layout.unpack_rows(queries) if layout else queries[:, None]
        scores = self.energy_dense(tf.tanh(queries[:, :, None] + keys[:, None]))[..., 0]
        results = compute_context(scores, padding_bias, annotations)
        return [layout.pack_rows(x) if layout else tf.squeeze(x, 1) for x in results]


MODEL_CLASS = GRUSeq2Seq
