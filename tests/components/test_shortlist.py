import random

import tensorflow as tf

from seq2seq.components.export import shortlist
from seq2seq.components.transform import cooccurrence
from seq2seq.components.transform.records import serialize_examples, serialize_tfrecord
from seq2seq.pipeline.manifests import Manifest


def test_candidates_have_the_highest_dice_coefficient(tmp_path, monkeypatch):
    monkeypatch.setattr(shortlist, "_FREQUENT_TOKEN_COUNT", 5)
    monkeypatch.setattr(shortlist, "_CANDIDATE_COUNT", 4)
    monkeypatch.setattr(cooccurrence, "_SOURCE_TOKEN_BATCH_SIZE", 7)
    rng = random.Random(0)
    pairs = [[rng.choices(range(3, size), k=6) for size in (20, 30)] for _ in range(80)]
    for shard, shard_pairs in enumerate((pairs[:30], pairs[30:])):
        examples = serialize_examples(
            *map(tf.ragged.constant, zip(*shard_pairs, strict=True))
        )
        (tmp_path / f"records/{shard}").mkdir(parents=True)
        (tmp_path / f"records/{shard}/a.tfrecord").write_bytes(
            serialize_tfrecord(examples.numpy())
        )
    directory = str(tmp_path / "records")
    records = Manifest.commit(directory, {}, 0, {}).create_artifact(directory)

    frequent, candidates = shortlist.learn_shortlist(records, (21, 30), is_joint=False)

    def find_pairs(token_id, side):
        return {index for index, pair in enumerate(pairs) if token_id in pair[side]}

    def compute_dice(source_id, target_id):
        first, second = find_pairs(source_id, 0), find_pairs(target_id, 1)
        return 2 * len(first & second) / (len(first) + len(second))

    ranked = sorted(range(3, 30), key=lambda target_id: -len(find_pairs(target_id, 1)))
    assert frequent.tolist() == [0, 1, 2, *ranked[:2]]
    for source_id in range(3, 20):
        dice = {
            target_id: compute_dice(source_id, target_id)
            for target_id in sorted(ranked[2:])
        }
        expected = sorted(dice, key=dice.get, reverse=True)[:4]
        assert candidates[source_id].tolist() == expected
    assert not candidates[[0, 20]].any()
