"""Writes SIDE.model (SentencePiece) or SIDE.json (words by id) for each side."""

import json

import pyarrow.compute as pc

from seq2seq.components import progress, storage
from seq2seq.components.artifacts import Artifact, Metrics, StageOutput
from seq2seq.components.tables import SIDES
from seq2seq.components.vocabulary.counting import TokenCounts, count_tokens
from seq2seq.components.vocabulary.settings import VocabularySettings
from seq2seq.components.vocabulary.subwords import (
    MAX_BPE_TRAINING_WORDS,
    learn_subwords,
)
from seq2seq.models.text.special_tokens import RESERVED_TOKENS

_DEFAULT_WORD_VOCABULARY_SIZE = 1_000_000


def run(
    settings: VocabularySettings,
    pairs: Artifact,
    base_vocabulary: Artifact | None,
    output: StageOutput,
) -> Metrics:
    """Learns the vocabularies, or copies those of the model to fine-tune."""
    if base_vocabulary:
        base_vocabulary.copy_to(output.directory)
        progress.log_message("  copied from the base model")
        return {}
    sides_by_vocabulary: dict[str, tuple[str, ...]] = (
        {"source": SIDES} if settings.joint else {side: (side,) for side in SIDES}
    )
    sizes = {"source": settings.source_size, "target": settings.target_size}
    is_word_level = settings.kind == "word"
    if is_word_level:
        build_vocabulary, suffix = _build_word_vocabulary, "json"
        max_types = max(
            size or _DEFAULT_WORD_VOCABULARY_SIZE for size in sizes.values()
        )
    else:
        build_vocabulary, suffix = _build_bpe_vocabulary, "model"
        max_types = MAX_BPE_TRAINING_WORDS
    counts = count_tokens(pairs, sides_by_vocabulary, is_word_level, max_types, output)

    metrics: Metrics = {}
    for name, sides in sides_by_vocabulary.items():
        content, statistics = build_vocabulary(counts[name], sizes[name], settings)
        for side in sides:
            storage.write_bytes(f"{output.directory}/{side}.{suffix}", content)
            metrics |= {f"{side}_{key}": value for key, value in statistics.items()}
    return metrics


def _build_bpe_vocabulary(
    counts: TokenCounts, size: int | None, settings: VocabularySettings
) -> tuple[bytes, Metrics]:
    bounds = settings.min_size, settings.largest_size
    content, actual_size = learn_subwords(counts, size, *bounds)
    return content, {"size": actual_size}


def _build_word_vocabulary(
    counts: TokenCounts, size: int | None, settings: VocabularySettings
) -> tuple[bytes, Metrics]:
    max_words = (size or _DEFAULT_WORD_VOCABULARY_SIZE) - len(RESERVED_TOKENS)
    kept = counts.table.filter(pc.field("count") >= settings.min_count)[:max_words]
    tokens = [*RESERVED_TOKENS, *kept["token"].to_pylist()]
    unk_rate = 1 - pc.sum(kept["count"], min_count=0).as_py() / counts.total
    content = json.dumps(tokens, ensure_ascii=False, indent=0).encode()
    return content, {"size": len(tokens), "unk_rate": unk_rate}
