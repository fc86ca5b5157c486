"""Which source and target tokens occur in the same sentence pairs."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse
import tensorflow as tf

_SOURCE_TOKEN_BATCH_SIZE = 256


def create_occurrence_matrix(
    ids: tf.RaggedTensor, vocabulary_size: int
) -> scipy.sparse.csr_array:
    """Returns a binary `[sentences, vocabulary_size]` matrix."""
    matrix = scipy.sparse.csr_array(
        (np.ones(len(ids.values)), ids.values.numpy(), ids.row_splits.numpy()),
        shape=(ids.shape[0], vocabulary_size),
        dtype=np.float32,
        copy=True,
    )
    matrix.sum_duplicates()
    return matrix.sign()


def generate_dice_coefficients(
    sources: scipy.sparse.csr_array, targets: scipy.sparse.csr_array
) -> Iterator[scipy.sparse.csr_array]:
    """Yields consecutive rows of the `[source tokens, target tokens]` coefficients of
    two occurrence matrices."""
    source_counts, target_counts = sources.sum(axis=0), targets.sum(axis=0)
    sources = sources.T.tocsr()
    for start in range(0, len(source_counts), _SOURCE_TOKEN_BATCH_SIZE):
        batch = slice(start, start + _SOURCE_TOKEN_BATCH_SIZE)
        counts = sources[batch] @ targets
        row_counts = np.repeat(source_counts[batch], np.diff(counts.indptr))
        counts.data *= 2
        counts.data /= row_counts + target_counts[counts.indices]
        yield counts
