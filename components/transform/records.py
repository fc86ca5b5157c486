"""TFRecords of `tf.train.Example`, with int64 `source` and `target` ids and no EOS."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf

from seq2seq.components.artifacts import Artifact
from seq2seq.components.tables import SIDES

_FEATURES = {side: tf.io.RaggedFeature(tf.int64) for side in SIDES}


def serialize_examples(
    source_ids: tf.RaggedTensor, target_ids: tf.RaggedTensor
) -> tf.Tensor:
    """Maps `[pairs, (length)]` ids to `[pairs]` serialized examples.

    `encode_proto` on whole columns is many times faster than the protobuf API.
    """
    entries = []
    for side, ids in zip(SIDES, (source_ids, target_ids), strict=True):
        values = _encode_messages("Int64List", value=tf.cast(ids, tf.int64))
        feature = _encode_messages("Feature", int64_list=values)
        key = tf.fill(tf.shape(feature), side)
        entry = _encode_messages("Features.FeatureEntry", key=key, value=feature)
        entries.append(entry)
    features = _encode_messages("Features", feature=tf.concat(entries, axis=1))
    return _encode_messages("Example", features=features)[:, 0]


def _encode_messages(
    message_type: str, **fields: tf.Tensor | tf.RaggedTensor
) -> tf.Tensor:
    """Maps each field's `[rows, repeats]` values to `[rows, 1]` serialized messages."""
    repeat_counts, values = [], []
    for field in fields.values():
        if isinstance(field, tf.RaggedTensor):
            repeat_counts.append(tf.cast(field.row_lengths(), tf.int32))
            values.append(field.to_tensor())
        else:
            row_count, repeat_count = tf.unstack(tf.shape(field))
            repeat_counts.append(tf.fill([row_count], repeat_count))
            values.append(field)
    sizes = tf.stack(repeat_counts, axis=1)
    messages = tf.io.encode_proto(
        sizes, values, list(fields), f"tensorflow.{message_type}"
    )
    return messages[:, None]


def serialize_tfrecord(examples: Iterable[bytes]) -> bytes:
    """Returns the content of a TFRecord file of `examples`."""
    # TFRecordWriter needs a path, and supports fewer file systems than Beam.
    with tempfile.NamedTemporaryFile() as file:
        with tf.io.TFRecordWriter(file.name) as writer:
            for example in examples:
                writer.write(example)
        return Path(file.name).read_bytes()


def parse_tfrecords(contents: Iterable[bytes]) -> list[tf.RaggedTensor]:
    """Returns the source and target ids, `[pairs, (length)]`, of TFRecord contents."""
    with tempfile.NamedTemporaryFile() as file, tf.device("CPU:0"):
        file.writelines(contents)
        file.flush()
        records = tf.data.TFRecordDataset(file.name, buffer_size=2**20).batch(2**14)
        batches = [tf.io.parse_example(batch, _FEATURES) for batch in records]
        return [tf.concat([batch[side] for batch in batches], axis=0) for side in SIDES]


def read_shard(records: Artifact, name: str) -> list[tf.RaggedTensor]:
    """Returns the int32 source and target ids of a shard of a `transform` artifact."""
    shard = records.select_directory(name)
    sides = parse_tfrecords(map(shard.read, shard.names))
    with tf.device("CPU:0"):
        return [tf.cast(ids, tf.int32) for ids in sides]


def read_first_pairs(records: Artifact, min_pair_count: int) -> list[tf.RaggedTensor]:
    """Returns the source and target ids of as many shards as hold `min_pair_count`."""
    shards, pair_count = [], 0
    for name in records.directories:
        shards.append(read_shard(records, name))
        pair_count += shards[-1][0].shape[0]
        if pair_count >= min_pair_count:
            break
    return [tf.concat(side, axis=0) for side in zip(*shards, strict=True)]
