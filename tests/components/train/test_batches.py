import itertools
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seq2seq.components.artifacts import Artifact
from seq2seq.components.train.batches import _round_row_count, generate_batches
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import DataPosition
from seq2seq.models.text.special_tokens import EOS, PAD

SETTINGS = st.builds(
    TrainSettings,
    batch_size=st.integers(4, 200),
    batch_unit=st.sampled_from(["sentences", "tokens"]),
    accumulate=st.integers(1, 3),
    seed=st.integers(0, 9),
)


def test_candidates_cover_their_batch_and_repeat_on_resuming(records):
    settings = TrainSettings(batch_size=4, sampled_softmax_size=16)
    tokenizers = [SimpleNamespace(vocabulary_size=100)] * 2
    stream = generate_batches(records, settings, 1, DataPosition(), tokenizers)
    first, second = itertools.islice(stream, 2)
    resumed = next(
        generate_batches(records, settings, 2, first.next_position, tokenizers)
    )
    assert {*second.target.ravel()} < {*second.candidates.ids}
    assert first.candidates.ids.tolist() != second.candidates.ids.tolist()
    assert resumed.candidates.ids.tolist() == second.candidates.ids.tolist()


def extract_pairs(batch):
    sides = (
        ids.reshape(-1, ids.shape[-1]).tolist() for ids in (batch.source, batch.target)
    )
    pairs = [pair for pair in zip(*sides, strict=True) if any(pair[0])]
    return sorted(tuple(ids[: ids.index(EOS)] for ids in pair) for pair in pairs)


def extract_batch_contents(batches):
    return list(map(extract_pairs, batches))


def read_epoch(records, train_settings, replica_count=1, epoch=0):
    start = DataPosition(epoch=epoch)
    batches = []
    for batch in generate_batches(records, train_settings, replica_count, start):
        batches.append(batch)
        if batch.next_position.epoch > epoch:
            break
    return batches


@settings(max_examples=15)
@given(SETTINGS, st.integers(1, 5))
def test_an_epoch_has_every_pair_once_for_any_replica_count(
    records, id_pairs, train_settings, replica_count
):
    batches = read_epoch(records, train_settings, replica_count)
    contents = extract_batch_contents(batches)
    assert sorted(itertools.chain(*contents)) == sorted(id_pairs)
    token_count = sum(len(source + target) for source, target in id_pairs)
    assert sum(batch.token_count for batch in batches) == token_count
    single_replica_batches = read_epoch(records, train_settings)
    assert contents == extract_batch_contents(single_replica_batches)
    if train_settings.batch_unit == "tokens":
        max_size = max(batch.target[0, 0].size for batch in single_replica_batches)
        assert max_size <= max(train_settings.batch_size, 10)


def test_batches_have_little_padding_and_depend_on_seed_and_epoch(records):
    epochs = [
        read_epoch(records, TrainSettings(batch_size=5, seed=seed), epoch=epoch)
        for seed, epoch in [(1, 0), (1, 1), (2, 0)]
    ]
    assert len({str(extract_batch_contents(batches)) for batches in epochs}) == 3
    padding_count = sum((batch.target == PAD).sum() for batch in epochs[0])
    assert padding_count < 0.1 * 150 * 6


@pytest.mark.parametrize(
    ("row_count", "expected"),
    [(0, 1), (3, 2), (15, 8), (31, 16), (63, 48), (127, 112), (159, 128), (383, 320)],
)
def test_row_counts_are_rounded_down_to_few_values(row_count, expected):
    assert _round_row_count(row_count) == expected


def test_resuming_reads_one_shard_and_yields_the_same_batches(records, monkeypatch):
    def start_batches(position):
        return generate_batches(records, TrainSettings(batch_size=20), 1, position)

    def record_read(artifact, name):
        read_names.append(name)
        return original_read(artifact, name)

    batches = list(itertools.islice(start_batches(DataPosition()), 24))
    read_names = []
    original_read = Artifact.read
    monkeypatch.setattr(Artifact, "read", record_read)
    for index in range(12):
        read_names.clear()
        expected = batches[index + 1 :]
        resumed = start_batches(batches[index].next_position)
        actual = [next(resumed)]
        assert len(read_names) == 1
        actual += itertools.islice(resumed, len(expected) - 1)
        assert extract_batch_contents(actual) == extract_batch_contents(expected)
