"""Learns a lexical shortlist from token co-occurrence in the training data."""

import itertools

import numpy as np

from seq2seq.components.artifacts import Artifact
from seq2seq.components.transform.cooccurrence import (
    create_occurrence_matrix,
    generate_dice_coefficients,
)
from seq2seq.components.transform.records import read_first_pairs
from seq2seq.models.text.special_tokens import PAD, RESERVED_TOKENS

_FREQUENT_TOKEN_COUNT = 1000
_CANDIDATE_COUNT = 50
# No further shard is read once this many pairs have been.
_MAX_PAIRS = 500_000


def learn_shortlist(
    records: Artifact, vocabulary_sizes: tuple[int, int], is_joint: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Ranks target tokens by their Dice coefficient with each source token.

    Returns:
        The ids of the most frequent target tokens, and the best other target ids for
        each source id, `[source_vocabulary_size, candidates]`, padded with PAD.
    """
    source_size, _ = vocabulary_sizes
    sides = read_first_pairs(records, _MAX_PAIRS)
    sources, targets = map(
        create_occurrence_matrix, sides, vocabulary_sizes, strict=True
    )
    target_counts = targets.sum(axis=0)
    target_counts[: len(RESERVED_TOKENS)] = np.inf
    ranked_ids = np.argsort(-target_counts, kind="stable")
    frequent_ids, rare_ids = np.split(ranked_ids, [_FREQUENT_TOKEN_COUNT])

    candidates = np.full((source_size, _CANDIDATE_COUNT), PAD, np.int32)
    rows = (
        (rare_ids[block.indices[start:end]], block.data[start:end])
        for block in generate_dice_coefficients(sources, targets[:, rare_ids])
        for start, end in itertools.pairwise(block.indptr)
    )
    for source_id, (target_ids, scores) in enumerate(rows):
        best_ids = target_ids[np.lexsort((target_ids, -scores))[:_CANDIDATE_COUNT]]
        candidates[source_id, : len(best_ids)] = best_ids
    if is_joint:  # Each token is its own candidate, so that it can be copied.
        candidates[:, -1] = np.arange(source_size)
    # Padding must add no candidates, or a shortlist would depend on the batch.
    candidates[PAD] = PAD
    return frequent_ids, candidates
