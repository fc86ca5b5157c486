"""Trains a SentencePiece BPE model on word counts."""

import io
import math
from collections.abc import Iterator

import sentencepiece

from seq2seq.components.errors import UserError
from seq2seq.components.vocabulary.counting import TokenCounts
from seq2seq.models.text.patterns import SUBWORD_ESCAPES
from seq2seq.models.text.special_tokens import EOS, PAD, RESERVED_TOKENS, UNK

MAX_BPE_TRAINING_WORDS = 500_000
"""BPE is learned from this many of the most frequent space-separated words."""

# One token for each byte value, for byte fallback, and the special tokens.
_FIXED_TOKEN_COUNT = 256 + len(RESERVED_TOKENS)
_MIN_MERGE_COUNT = 500
_CHARACTER_COVERAGE = 0.9999


def learn_subwords(
    counts: TokenCounts, size: int | None, min_auto_size: int, max_auto_size: int
) -> tuple[bytes, int]:
    """Returns a serialized SentencePiece model and its vocabulary size.

    Args:
        size: The vocabulary size, which a small corpus may not reach. If it is None,
            it is chosen from the corpus size, within the two bounds.
    """
    words = counts.table["token"].to_pylist()
    for character, escape in SUBWORD_ESCAPES:
        words = [word.replace(character, escape) for word in words]
    # The alphabet, and the space that starts a word.
    min_size = _FIXED_TOKEN_COUNT + len(set("".join(words))) + 1
    auto_size = max(
        min(max(_compute_auto_size(counts.total), min_auto_size), max_auto_size),
        min_size + _MIN_MERGE_COUNT,
    )
    lines = (
        f" {word}\t{count}"
        for word, count in zip(words, counts.table["count"].to_pylist(), strict=True)
    )
    try:
        model = _train_sentencepiece(lines, size or auto_size)
    except RuntimeError as error:
        if size and size < min_size:
            raise UserError(
                "vocabulary.source_size and target_size must be at least "
                f"{min_size} to hold this corpus's alphabet; got {size}."
            ) from error
        raise
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    return model, processor.get_piece_size()


def _compute_auto_size(word_count: int) -> int:
    """Grows like the number of word types (Heaps' law), so subwords stay frequent."""
    return int(round(6 * math.sqrt(word_count), -2))


def _train_sentencepiece(lines: Iterator[str], size: int) -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=lines,
        input_format="tsv",
        model_writer=model,
        model_type="bpe",
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=_CHARACTER_COVERAGE,
        split_digits=True,  # So that an unseen number can be copied.
        pad_id=PAD,
        unk_id=UNK,
        eos_id=EOS,
        bos_id=-1,
        # These four options make tokenization lossless.
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        add_dummy_prefix=False,
        max_sentence_length=2**16,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()
