import numpy as np
import numpy_model
import pyarrow as pa
import pytest
import tensorflow as tf
from helpers import MODERN, build_tiny_model, get_numpy_options, read_weight_arrays

from seq2seq.components.vocabulary.counting import TokenCounts
from seq2seq.components.vocabulary.subwords import learn_subwords
from seq2seq.models.decoding.shortlist import Shortlist
from seq2seq.models.inference import sub_batching
from seq2seq.models.inference.translation_module import TranslationModule
from seq2seq.models.network import convert_to_bfloat16
from seq2seq.models.settings import SearchSettings
from seq2seq.models.text.limits import MAX_TEXT_BYTES, MAX_TOKENS
from seq2seq.models.text.special_tokens import EOS, RESERVED_TOKENS
from seq2seq.models.text.tokenizers import SubwordTokenizer, WordTokenizer

TEXTS = ["a b c d e f a b", "c", "é a", "f e d", "b b"]


@pytest.fixture(scope="module", params=["paper", "modern"])
def translator(request):
    modern = float(request.param == "modern")
    words = WordTokenizer([*RESERVED_TOKENS, *"abcdefé"])
    model = build_tiny_model(
        vocabulary_size=10, initial_range=1.5, settings=MODERN if modern else {}
    )
    search = SearchSettings(
        beam_size=3, length_penalty=modern, coverage_penalty=modern / 5
    )
    # UNK's printed form reads back as other tokens, so it must not be chosen.
    model.output_projection.weights[1].value[1].assign(-30)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sub_batching, "MAX_SUB_BATCH_COST", 100)
        yield TranslationModule([model], words, words, search)


def call_signature(function, *inputs):
    outputs = function(*map(tf.constant, inputs))
    return {key: value.numpy().tolist() for key, value in outputs.items()}


def test_a_sentence_translates_the_same_alone_and_in_a_batch(translator):
    batched = call_signature(translator.translate, TEXTS)
    for row, text in enumerate(TEXTS):
        single = call_signature(translator.translate, [text])
        assert single["translation"] == [batched["translation"][row]] != [b""]
        assert single["log_probability"][0] == pytest.approx(
            batched["log_probability"][row], abs=1e-4
        )


def test_a_translations_score_is_what_teacher_forcing_gives(translator):
    actual = call_signature(translator.translate, TEXTS)
    forced = call_signature(translator.score, TEXTS, actual["translation"])
    assert forced["log_probability"] == pytest.approx(
        actual["log_probability"], abs=1e-4
    )
    assert forced["token_count"] == [len(t.split()) + 1 for t in actual["translation"]]


def test_each_row_has_its_own_beam(translator):
    beam_sizes = [4, 1, 0, 3, 10**9]
    actual = call_signature(translator.n_best, TEXTS, beam_sizes)
    assert actual["count"] == [4, 1, 0, 3, 0]
    assert [bool(error) for error in actual["error"]] == [
        False,
        False,
        True,
        False,
        True,
    ]
    assert np.isfinite(actual["scores"]).all()
    assert actual["translations"][1][1:] == [b""] * 3
    for row in (0, 1, 3):
        single = call_signature(translator.n_best, [TEXTS[row]], [beam_sizes[row]])
        assert (
            actual["translations"][row][: beam_sizes[row]] == single["translations"][0]
        )


def test_blank_and_invalid_rows_do_not_affect_other_rows(translator):
    blank = ["", " \t", "\xa0\u200b"]
    bad = [b"a \xff", "a" * (MAX_TEXT_BYTES + 1), "a " * (MAX_TOKENS + 1)]
    actual = call_signature(translator.translate, [*blank, *bad, " e\u0301\n a "])
    expected = call_signature(translator.translate, ["é a"])["translation"]
    assert actual["translation"] == [b""] * 6 + expected
    assert [error.split()[-1:] for error in actual["error"]] == [
        *([], [], [], [b"UTF-8"], [b"bytes"], [b"tokens"], [])
    ]
    assert (
        b"the translation"
        in call_signature(translator.score, ["a"], bad[:1])["error"][0]
    )


def test_the_sentence_vector_holds_every_layers_states(translator):
    states = call_signature(translator.encode, ["a b", b"\xff", "b a", "a b"])["state"]
    assert np.shape(states) == (4, 2 * 2 * 6)
    assert states[0] == pytest.approx(states[3], abs=1e-5)
    assert states[0] != pytest.approx(states[2], abs=1e-2)


def test_an_empty_request_has_empty_outputs(translator):
    outputs = translator.translate(tf.constant([], tf.string))
    assert [tuple(output.shape) for output in outputs.values()] == [(0,)] * 4


def test_a_paragraph_is_its_sentences_joined(translator):
    sentences = ["a b?", "c d e!", "f"]
    each = call_signature(translator.translate, sentences)
    whole = call_signature(
        translator.translate, ["b", " ".join(sentences), "a b? " * 300]
    )
    assert whole["translation"][1] == b" ".join(each["translation"])
    assert whole["log_probability"][1] == pytest.approx(
        sum(each["log_probability"]), 1e-4
    )
    assert whole["translation"][2] == b" ".join(each["translation"][:1] * 300)


def test_rows_that_share_a_source_score_as_they_do_alone(translator):
    sources = [*TEXTS[:2] * 6, b"\xff", TEXTS[2]]
    targets = [b"\xff", *(" ".join("abcdef"[: n % 7]) for n in range(13))]
    batched = call_signature(translator.score, sources, targets)["log_probability"]
    assert batched == [
        pytest.approx(
            call_signature(translator.score, [s], [t])["log_probability"][0], abs=1e-4
        )
        for s, t in zip(sources, targets, strict=True)
    ]


WORDS = [*RESERVED_TOKENS, *"abcdefé"]


def create_translator(models, words=WORDS, **options):
    tokenizer = WordTokenizer(words)
    return TranslationModule(models, tokenizer, tokenizer, SearchSettings(), **options)


def encode_words(text):
    return list(map(WORDS.index, text.split()))


def test_a_blank_translation_is_an_error():
    model = build_tiny_model(vocabulary_size=5)
    model.output_projection.weights[1].value[4].assign(30)
    translator = create_translator([model], [*RESERVED_TOKENS, "a", "\xa0"])
    outputs = call_signature(translator.translate, ["a a", ""])
    assert outputs["translation"] == [b"", b""]
    assert outputs["error"] == [b"the model's translation is blank", b""]


def test_a_translation_has_a_warning_if_it_reaches_the_length_limit():
    model = build_tiny_model(vocabulary_size=10)
    bias = model.output_projection.weights[1].value
    translator = create_translator([model])
    bias[3].assign(30)
    looping = call_signature(translator.translate, ["b", ""])
    assert looping["translation"] == [b" ".join([b"a"] * (3 * 1 + 10)), b""]
    assert [b"truncated" in text for text in looping["warning"]] == [True, False]
    bias[EOS].assign(40)
    ending = call_signature(translator.translate, ["b"])
    assert (ending["translation"], ending["warning"]) == ([b"a"], [b""])


def test_an_n_best_list_holds_each_text_once():
    # Two ids spell "a", and one spells a blank.
    words = [*RESERVED_TOKENS, "a", "a\t", "\xa0", "b"]
    model = build_tiny_model(vocabulary_size=len(words), initial_range=0.1)
    model.output_projection.weights[1].value.assign([0, -30, 2, 1, 1, 0, 0])
    translator = create_translator([model], words)
    outputs = call_signature(translator.n_best, ["a b"], [12])
    [count], [texts], [scores] = (
        outputs[k] for k in ("count", "translations", "scores")
    )
    assert texts[0] == b"a"
    assert 3 < count == len(set(texts[:count]) - {b""}) < 12
    assert scores == sorted(scores, reverse=True)


def test_naming_the_default_beam_size_changes_nothing():
    tokenizer = WordTokenizer(WORDS)
    search = SearchSettings(beam_size=5, beam_margin=0.2, length_penalty=1)
    model = build_tiny_model(vocabulary_size=10, initial_range=1.5, settings=MODERN)
    translator = TranslationModule([model], tokenizer, tokenizer, search)
    expected = call_signature(translator.translate, TEXTS)
    assert call_signature(translator.translate_with_beam, TEXTS, [5] * 5) == expected
    wider = call_signature(translator.n_best, TEXTS, [5] * 5)["translations"]
    assert [texts[0] for texts in wider] != expected["translation"]


@pytest.mark.parametrize("seed", range(5))
def test_a_sub_batch_has_one_beam_size_whatever_the_costs(seed):
    random = np.random.default_rng(seed)
    costs, beam_sizes = random.integers(1, [[7000], [4]], (2, 40), np.int32)

    def get_first_beam_size(rows):
        return [tf.fill(tf.shape(rows), beam_sizes[rows[0]])]

    results = [tf.zeros(40, tf.int32)]
    inputs = map(tf.constant, (costs > 0, costs, beam_sizes))
    [actual] = sub_batching.map_sub_batches(get_first_beam_size, results, *inputs)
    np.testing.assert_array_equal(actual, beam_sizes)


def test_a_shortlist_is_the_softmax_over_a_sentences_own_words():
    model = build_tiny_model(vocabulary_size=10, initial_range=1.5, settings=MODERN)
    model.output_projection.weights[1].value[1].assign(-30)
    # "a" is frequent. A source word brings the word after it, twice over, and "a".
    candidates = np.array([[0] * 3] * 4 + [[n, 3, n] for n in (5, 6, 7, 8, 9, 4)])
    shortlist = Shortlist(np.arange(4), candidates)
    texts = [*TEXTS, "a"]
    translator = create_translator([model], shortlist=shortlist)
    actual = call_signature(translator.n_best, texts, [4] * 6)
    for text, outputs, scores in zip(
        texts, actual["translations"], actual["scores"], strict=True
    ):
        allowed = sorted({0, 1, 2, 3, *candidates[encode_words(text)].ravel()})
        assert len(set(outputs)) == 4
        for output, score in zip(outputs, scores, strict=True):
            target = encode_words(output.decode())
            log_probs = numpy_model.compute_distributions(
                read_weight_arrays(model),
                encode_words(text),
                target,
                **get_numpy_options(model),
            )
            log_probs -= np.log(
                np.exp(log_probs[:, allowed]).sum(axis=1, keepdims=True)
            )
            assert set(target) <= set(allowed)
            assert log_probs[
                range(len(log_probs)), [*target, 2]
            ].sum() == pytest.approx(score, abs=1e-3)


def test_attention_maps_are_in_reading_order():
    model = build_tiny_model(
        vocabulary_size=10, settings=MODERN | {"reverse_source": True}
    )
    sources, targets = ["a b c", "d e f a b", "a " * 65], ["f é", "c", "a"]
    translator = create_translator([model])
    actual = call_signature(translator.align, sources, targets)
    _, expected = numpy_model.run_forward(
        read_weight_arrays(model),
        encode_words("a b c"),
        encode_words("f é"),
        **get_numpy_options(model),
    )
    weights = np.array(actual["weights"])[0, :2, :3]
    np.testing.assert_allclose(weights, expected[:2, 2::-1], atol=1e-5)
    assert actual["target"][0][:3] == [b"f", "é".encode(), b""]
    assert actual["source_count"] == [3, 5, 0]
    assert actual["error"][2].endswith(b"64 tokens")


def test_bfloat16_scores_nearly_as_float32_does():
    model = build_tiny_model(vocabulary_size=10, settings=MODERN)
    exact, rounded = (
        call_signature(each.score, TEXTS, TEXTS[::-1])["log_probability"]
        for each in (
            create_translator([model]),
            create_translator([convert_to_bfloat16(model)]),
        )
    )
    assert exact != rounded == pytest.approx(exact, rel=0.05)


def test_an_incomplete_utf8_sequence_is_removed():
    counts = pa.table({"token": ["ab", "ba"], "count": [9, 9]})
    model, size = learn_subwords(TokenCounts(counts, 18), None, 0, 300)
    subwords = SubwordTokenizer(model)
    lead_byte = subwords.encode(tf.constant(["é"])).values[-2]
    assert subwords.decode(tf.ragged.constant([[int(lead_byte)]])) == "\ufffd"
    model = build_tiny_model(vocabulary_size=size)
    model.output_projection.weights[1].value[lead_byte].assign(30)
    translator = TranslationModule([model], subwords, subwords, SearchSettings())
    outputs = call_signature(translator.translate, ["ab ba"])
    assert (outputs["translation"], outputs["error"][0][-5:]) == ([b""], b"blank")


def test_an_ensemble_scores_by_the_mean_of_its_members_probabilities():
    models = [build_tiny_model(10, seed=1), build_tiny_model(10, seed=2, layers=1)]
    translator = create_translator(models)
    [actual] = call_signature(translator.score, ["a b"], ["c"])["log_probability"]
    source, target = encode_words("a b"), encode_words("c")
    distributions = [
        numpy_model.compute_distributions(read_weight_arrays(model), source, target)
        for model in models
    ]
    log_probs = np.log(np.exp(distributions).mean(axis=0))
    assert actual == pytest.approx(log_probs[[0, 1], [*target, EOS]].sum(), abs=1e-4)
