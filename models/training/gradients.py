"""The gradient of the training objective (Sutskever et al. 2014, section 3.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from seq2seq.models.base import Seq2SeqModel
from seq2seq.models.training.cross_entropy import compute_cross_entropy
from seq2seq.models.training.sampled_softmax import Candidates
from seq2seq.models.training.scheduled_sampling import ScheduledSampling
from seq2seq.models.training.teacher_forcing import decode_tokens, shift_right

type Gradient = tf.Tensor | tf.IndexedSlices


class Objective(NamedTuple):
    """The optional changes to the log likelihood under teacher forcing."""

    label_smoothing: float = 0.0
    candidates: Candidates | None = None
    scheduled_sampling: ScheduledSampling | None = None


def compute_summed_gradients(
    model: Seq2SeqModel,
    variables: Sequence[tf.Variable],
    source_ids: tf.Tensor,
    target_ids: tf.Tensor,
    objective: Objective,
) -> tuple[tf.Tensor, list[Gradient]]:
    """Returns the negative log likelihood, summed over tokens, and its gradients."""
    with tf.GradientTape() as tape:
        encoded = model.encode_source(source_ids, training=True)
        input_ids = shift_right(target_ids)
        if sampling := objective.scheduled_sampling:
            with tape.stop_recording():
                input_ids = sampling.mix_predictions(model, input_ids, encoded)
        hidden, indices = decode_tokens(model, input_ids, encoded, training=True)
    projection, labels = model.output_projection, tf.gather_nd(target_ids, indices)
    loss = compute_cross_entropy(
        projection, hidden, labels, objective.label_smoothing, objective.candidates
    )
    gradients = tape.gradient(hidden, variables, output_gradients=loss.d_features)
    variable_indices = {id(variable): index for index, variable in enumerate(variables)}
    for weight, gradient in zip(projection.weights, loss.d_weights, strict=True):
        index = variable_indices[id(weight.value)]
        with tf.device(weight.value.device):
            # With tied embeddings, the tape has a gradient for the kernel too.
            if not isinstance(gradient, tf.IndexedSlices):
                gradient = tf.cast(gradient, tf.float32)
            gradients[index] = add_gradients(gradient, gradients[index])
    return loss.negative_log_probability, gradients


def add_gradients(total: Gradient, term: Gradient | None) -> Gradient:
    """Returns their sum, which is sparse only if both are."""
    if not isinstance(term, tf.IndexedSlices):
        return total if term is None else total + term
    if not isinstance(total, tf.IndexedSlices):
        return tf.tensor_scatter_nd_add(total, term.indices[:, None], term.values)
    values = tf.concat([total.values, term.values], axis=0)
    indices = tf.concat([total.indices, term.indices], axis=0)
    return deduplicate_rows(tf.IndexedSlices(values, indices, total.dense_shape))


def deduplicate_rows(gradient: Gradient) -> Gradient:
    """Sums the rows of a sparse gradient that have the same index."""
    if not isinstance(gradient, tf.IndexedSlices):
        return gradient
    indices, segment_ids = tf.unique(gradient.indices)
    values = tf.math.unsorted_segment_sum(
        gradient.values, segment_ids, tf.size(indices)
    )
    return tf.IndexedSlices(values, indices, gradient.dense_shape)
