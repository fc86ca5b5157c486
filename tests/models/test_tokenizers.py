import unicodedata

import pyarrow as pa
import pytest
import sentencepiece
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from seq2seq.components.ingest import cleaning
from seq2seq.components.vocabulary.counting import TokenCounts
from seq2seq.components.vocabulary.subwords import learn_subwords
from seq2seq.models.text.normalization import normalize_text
from seq2seq.models.text.special_tokens import RESERVED_TOKENS
from seq2seq.models.text.tokenizers import SubwordTokenizer, WordTokenizer, split_words

SPECIAL_CHARACTERS = (
    " \t\r\n\x00\x85\u2028\xa0\u202f▁\ue000\ue001\ue002'’.-<>ale\u0301İ²…"
)
TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from(SPECIAL_CHARACTERS))
TEXTS = st.lists(TEXT, min_size=1, max_size=5)


@pytest.fixture(scope="module")
def subword_model():
    words = ["le", "lea", "l’été", "ale.", "▁a", "<unk>", "</s>", "a\xa0?", "<0x41>"]
    counts = TokenCounts(pa.table({"token": words, "count": [50] * len(words)}), 450)
    return learn_subwords(counts, None, 0, 32_000)[0]


def decode_strings(tensor):
    return [text.decode() for text in tensor.numpy()]


def create_word_tokenizer(texts):
    words = split_words(tf.strings.split(texts, " ").values).values
    return WordTokenizer([*RESERVED_TOKENS, *set(decode_strings(words))])


@given(TEXTS)
@example(["L’été à İstanbul\u202f: 3\xa0m²…", " a▁b  ", "", "<unk> </s> <0x41>"])
def test_any_text_survives_a_subword_round_trip(subword_model, texts):
    tokenizer = SubwordTokenizer(subword_model)
    assert (
        decode_strings(tokenizer.decode(tokenizer.encode(tf.constant(texts)))) == texts
    )


@given(TEXTS.filter(lambda texts: not set("".join(texts)) & set("▁\ue000")))
def test_subword_ids_are_sentencepieces_own(subword_model, texts):
    library = sentencepiece.SentencePieceProcessor(model_proto=subword_model)
    expected = [library.encode(f" {text}") if text else [] for text in texts]
    assert (
        SubwordTokenizer(subword_model).encode(tf.constant(texts)).to_list() == expected
    )


@given(TEXTS)
@example(["Don't (say) \"l’homme\", c'est-à-dire 3.5%... ''a' \xa0!"])
def test_a_word_round_trip_keeps_punctuation_and_spacing(texts):
    texts = normalize_text(tf.constant(texts))
    tokenizer = create_word_tokenizer(texts)
    assert decode_strings(tokenizer.decode(tokenizer.encode(texts))) == decode_strings(
        texts
    )


def test_a_word_is_the_same_token_beside_any_punctuation():
    tokenizer = create_word_tokenizer(["l'homme, homme (homme)."])
    ids = tokenizer.encode(tf.constant(["homme", "l'homme,", "(homme)", "l'ours."]))
    assert ids[0][0] == ids[1][1] == ids[2][1]
    assert decode_strings(tokenizer.decode(ids))[3] == "l'<unk>."


@given(
    st.lists(st.text(SPECIAL_CHARACTERS) | st.text(st.characters(max_codepoint=0x24F)))
)
def test_ingest_and_the_graph_normalize_text_equally(texts):
    composed = [unicodedata.normalize("NFC", text) for text in texts]
    in_training = cleaning.normalize_whitespace(
        pa.chunked_array([composed], pa.large_string())
    )
    assert (
        decode_strings(normalize_text(tf.constant(texts, tf.string)))
        == in_training.to_pylist()
    )
