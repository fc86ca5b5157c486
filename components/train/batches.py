"""Length-bucketed batches, in an order determined by the seed and a `DataPosition`.

One shard is in memory at a time, so resuming reads one shard and replays no batches.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from seq2seq.components.artifacts import Artifact
from seq2seq.components.train.copy_augmentation import augment_shard
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import DataPosition
from seq2seq.components.transform.records import read_shard
from seq2seq.models.text.special_tokens import EOS, PAD
from seq2seq.models.text.tokenizers import Tokenizer
from seq2seq.models.training.sampled_softmax import (
    NO_CANDIDATES,
    Candidates,
    sample_candidates,
)

# The number of float32 values in an AVX-512 register.
_VECTOR_WIDTH = 16


@dataclass(frozen=True)
class Batch:
    """The data of one update."""

    source: np.ndarray
    """`[replicas, micro_batches, rows, length]` ids. Unused rows are all padding."""
    target: np.ndarray
    pair_count: int
    target_token_count: int
    """Including EOS."""
    token_count: int
    """The number of source and target tokens, excluding EOS and padding."""
    next_position: DataPosition
    candidates: Candidates = NO_CANDIDATES
    """For a sampled softmax."""


class _BatchPlan(NamedTuple):
    indices: np.ndarray
    """The batch's pairs, as indices into the shard."""
    micro_batch_size: int
    """The rows of one forward and backward pass, over all replicas."""


class _Sequences:
    """The token ids of one side of a shard."""

    def __init__(self, ids: tf.RaggedTensor) -> None:
        self._values = ids.values.numpy()
        self._starts = ids.row_starts().numpy()
        self.lengths = ids.row_lengths().numpy()

    def count_ids(self, vocabulary_size: int) -> np.ndarray:
        return np.bincount(self._values, minlength=vocabulary_size)

    def gather_padded(self, indices: np.ndarray, row_count: int) -> np.ndarray:
        """Returns `[row_count, max_length + 1]` ids, with EOS and padding."""
        lengths = self.lengths[indices, None]
        positions = np.arange(lengths.max() + 1)
        ids = self._values.take(self._starts[indices, None] + positions, mode="clip")
        suffixes = np.where(positions == lengths, EOS, PAD)
        ids = np.where(positions < lengths, ids, suffixes)
        return np.pad(ids, [(0, row_count - len(indices)), (0, 0)]).astype(np.int32)


def count_pairs(records: Artifact) -> int:
    return int(records.read("pairs.txt"))


def generate_batches(
    records: Artifact,
    settings: TrainSettings,
    replica_count: int,
    start: DataPosition,
    tokenizers: Sequence[Tokenizer] = (),
) -> Iterator[Batch]:
    """Yields batches indefinitely from `start`, with every pair once per epoch.

    Args:
        replica_count: It changes a batch's layout, but not which pairs are in it.
        tokenizers: Source and target, for copy augmentation and a sampled softmax.
    """
    # The cache lets a corpus of one shard be parsed only once.
    read_cached = functools.lru_cache(maxsize=1)(functools.partial(read_shard, records))
    shard_names = records.directories
    shard_start = start
    while True:
        epoch, shard = shard_start.epoch, shard_start.shard
        epoch_rng = np.random.default_rng([settings.seed, epoch])
        shard_ids = read_cached(epoch_rng.permutation(shard_names)[shard])
        rng = np.random.default_rng([settings.seed, epoch, shard + 1])
        with tf.device("CPU:0"):
            if settings.renaming:
                shard_ids = augment_shard(shard_ids, tokenizers, settings.renaming, rng)
            source, target = map(_Sequences, shard_ids)
        plans = _bucket_by_length(source.lengths, target.lengths, settings, rng)
        if settings.sampled_softmax_size:
            target_counts = target.count_ids(tokenizers[1].vocabulary_size)

        next_shard_start = _get_next_shard_start(shard_start, len(shard_names))
        for index in range(shard_start.batch, len(plans)):
            next_position = DataPosition(epoch=epoch, shard=shard, batch=index + 1)
            if index + 1 == len(plans):
                next_position = next_shard_start
            indices, micro_batch_size = plans[index]
            rows_per_replica = math.ceil(micro_batch_size / replica_count)
            shape = replica_count, settings.accumulate, rows_per_replica
            batch = _create_batch(source, target, indices, shape, next_position)
            if size := settings.sampled_softmax_size:
                seed = [settings.seed, epoch, shard + 1, index + 1]
                candidates = sample_candidates(batch.target, target_counts, size, seed)
                batch = replace(batch, candidates=candidates)
            yield batch
        shard_start = next_shard_start


def _get_next_shard_start(position: DataPosition, shard_count: int) -> DataPosition:
    if position.shard + 1 < shard_count:
        return DataPosition(epoch=position.epoch, shard=position.shard + 1)
    return DataPosition(epoch=position.epoch + 1)


def _bucket_by_length(
    source_lengths: np.ndarray,
    target_lengths: np.ndarray,
    settings: TrainSettings,
    rng: np.random.Generator,
) -> list[_BatchPlan]:
    """Sorts pairs by target and source length, and returns the batches shuffled."""
    # Source order alternates between target lengths, so that a batch that spans two
    # target lengths still has similar source lengths.
    source_sort_key = np.where(target_lengths % 2, source_lengths, -source_lengths)
    tie_breaker = rng.random(len(target_lengths))
    order = np.lexsort((tie_breaker, source_sort_key, target_lengths))
    lengths_with_eos = target_lengths[order] + 1
    plans = []
    start = 0
    while start < len(order):
        micro_batch_size = _compute_micro_batch_size(lengths_with_eos[start:], settings)
        end = start + micro_batch_size * settings.accumulate
        plans.append(_BatchPlan(order[start:end], micro_batch_size))
        start = end
    return [plans[index] for index in rng.permutation(len(plans))]


def _compute_micro_batch_size(lengths: np.ndarray, settings: TrainSettings) -> int:
    """Returns the rows per micro-batch for the first of the ascending `lengths`."""
    if settings.batch_unit == "sentences":
        return settings.batch_size
    max_row_count = _round_row_count(settings.batch_size // lengths[0])
    max_length = lengths[: max_row_count * settings.accumulate][-1]
    return _round_row_count(settings.batch_size // max_length)


def _round_row_count(row_count: int) -> int:
    """Rounds down to 1, 2, 4, 8, 16, 32, 48... 128, 160, 192, 224, 256, 320...

    XLA compiles each row count separately, so there are at most four per doubling.
    """
    row_count = max(int(row_count), 1)
    power_of_two = 1 << (row_count.bit_length() - 1)
    if row_count < _VECTOR_WIDTH:
        return power_of_two
    multiple = max(power_of_two // 4, _VECTOR_WIDTH)
    return row_count - row_count % multiple


def _create_batch(
    source: _Sequences,
    target: _Sequences,
    indices: np.ndarray,
    shape: tuple[int, int, int],
    next_position: DataPosition,
) -> Batch:
    source_token_count = int(source.lengths[indices].sum())
    target_token_count = int(target.lengths[indices].sum())
    return Batch(
        source=_split_batch(source, indices, shape),
        target=_split_batch(target, indices, shape),
        pair_count=len(indices),
        target_token_count=target_token_count + len(indices),
        token_count=source_token_count + target_token_count,
        next_position=next_position,
    )


def _split_batch(
    sequences: _Sequences, indices: np.ndarray, shape: tuple[int, int, int]
) -> np.ndarray:
    """Returns `[*shape, length]` ids, for `shape = (replicas, micro_batches, rows)`.

    Rows are assigned round-robin, so that a partial batch is spread evenly.
    """
    replica_count, micro_batch_count, row_count = shape
    ids = sequences.gather_padded(indices, math.prod(shape))
    ids = ids.reshape(row_count, micro_batch_count, replica_count, -1)
    return np.ascontiguousarray(ids.transpose(2, 1, 0, 3))
