"""Initial embeddings from co-occurrence counts, which shorten a brief training.

Target tokens with similar neighbors start with similar vectors, and a source token
starts near its translations. Attention can then translate before it is trained.
"""

import numpy as np
import scipy.sparse
import tensorflow as tf

from seq2seq.components.artifacts import Artifact
from seq2seq.components.transform.cooccurrence import (
    create_occurrence_matrix,
    generate_dice_coefficients,
)
from seq2seq.components.transform.records import read_first_pairs
from seq2seq.models.base import Seq2SeqModel
from seq2seq.models.text.special_tokens import EOS
from seq2seq.models.weights import assign_weights, get_named_weights, read_weight

_MAX_PAIRS = 100_000
# Concentrates a source token's weights on its best translations.
_DICE_EXPONENT = 3
# Keeps source tokens that have the same translation distinct.
_OWN_VECTOR_WEIGHT = 0.3
# Context distribution smoothing (Levy, Goldberg and Dagan 2015).
_CONTEXT_EXPONENT = 0.75
_POWER_ITERATIONS = 3


def initialize_embeddings(model: Seq2SeqModel, records: Artifact, seed: int) -> None:
    """Mixes the counts into the model's random embeddings, which have unit norm."""
    weights = get_named_weights(model.keras_model)
    source_ids, target_ids = _sample_pairs(records, seed)
    source_size, target_size = model.vocabulary_sizes
    sources = create_occurrence_matrix(source_ids, source_size)
    targets = create_occurrence_matrix(target_ids, target_size)

    target_vectors = read_weight(weights["softmax/kernel"])
    contexts = _compute_context_features(target_ids, target_size)
    target_vectors = _normalize(target_vectors + _reduce_rank(contexts, target_vectors))
    blocks = generate_dice_coefficients(sources, targets)
    translations = np.vstack([b.power(_DICE_EXPONENT) @ target_vectors for b in blocks])
    is_tied = model.settings.tied_embeddings
    own_vectors = (
        target_vectors if is_tied else read_weight(weights["encoder_embedding/table"])
    )
    source_vectors = _normalize(
        _normalize(translations) + _OWN_VECTOR_WEIGHT * own_vectors
    )

    arrays = {"softmax/kernel": target_vectors}
    if is_tied:
        # The 1 keeps the random vector of a token that never occurs.
        counts = sources.sum(axis=0)[:, None], targets.sum(axis=0)[:, None] + 1
        arrays["softmax/kernel"] = _normalize(
            counts[0] * source_vectors + counts[1] * target_vectors
        )
    else:
        arrays["encoder_embedding/table"] = source_vectors
        arrays["decoder_embedding/table"] = target_vectors
    assign_weights({name: weights[name] for name in arrays}, arrays)


def _sample_pairs(records: Artifact, seed: int) -> list[tf.RaggedTensor]:
    """A shard is sorted by length, so its first pairs would be a biased sample."""
    sides = read_first_pairs(records, _MAX_PAIRS)
    rows = np.random.default_rng(seed).permutation(sides[0].shape[0])[:_MAX_PAIRS]
    return [tf.gather(ids, rows) for ids in sides]


def _compute_context_features(
    ids: tf.RaggedTensor, vocabulary_size: int
) -> scipy.sparse.csr_array:
    """Returns each token's positive pointwise mutual information with the next token
    and the previous one, as `[vocabulary_size, 2 * vocabulary_size]` unit rows."""
    tokens = np.insert(ids.values.numpy(), ids.row_splits.numpy(), EOS)
    bigram_counts = scipy.sparse.csr_array(
        (np.ones(len(tokens) - 1, np.float32), (tokens[:-1], tokens[1:])),
        shape=(vocabulary_size, vocabulary_size),
    )
    context_matrices = []
    for counts in (bigram_counts.tocoo(copy=True), bigram_counts.T.tocoo(copy=True)):
        context_weights = counts.sum(axis=0) ** _CONTEXT_EXPONENT
        context_probs = context_weights / context_weights.sum()
        expected = counts.sum(axis=1)[counts.row] * context_probs[counts.col]
        counts.data = np.maximum(np.log(counts.data / expected), 0)
        context_matrices.append(counts)
    features = scipy.sparse.hstack(context_matrices, format="csr")
    norms = np.sqrt(features.power(2).sum(axis=1))
    return scipy.sparse.diags_array(1 / np.maximum(norms, 1e-9)) @ features


def _reduce_rank(
    features: scipy.sparse.csr_array, initial_vectors: np.ndarray
) -> np.ndarray:
    """Returns unit rows of the leading left singular vectors, by subspace iteration."""
    vectors = initial_vectors
    for _ in range(_POWER_ITERATIONS):
        vectors = np.linalg.qr(features @ (features.T @ vectors)).Q
    # A vocabulary smaller than the embedding size gives fewer columns.
    vectors = np.pad(
        vectors, [(0, 0), (0, initial_vectors.shape[1] - vectors.shape[1])]
    )
    # Rounding errors would give a direction to a token that never occurs.
    return _normalize(vectors) * (features.sum(axis=1) > 0)[:, None]


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
