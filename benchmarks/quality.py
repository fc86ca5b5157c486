"""BLEU of `small` with only `train.max_minutes` set, and of single changes to it.

Usage: python benchmarks/quality.py [CASE...]
"""

import re
from pathlib import Path

import sacrebleu
from baseline import Baseline
from common import (
    DATA_DIRECTORY,
    EUROPARL,
    MULTI30K,
    SEQ2SEQ,
    make_set_flags,
    measure_command,
    read_stages,
    read_test_sentences,
    run_benchmarks,
)
from eole_transformer import Eole
from opennmt_py import OpenNMTPy, prepare_multi30k_baseline
from sacremoses import MosesPunctNormalizer, MosesTokenizer

TATOEBA = "--train", DATA_DIRECTORY / "tatoeba/fra.txt.gz", "--languages", "en-fr"
SALESFORCE = [
    *("--train", DATA_DIRECTORY / "salesforce/train", "--languages", "en-fr"),
    *("--test", DATA_DIRECTORY / "salesforce/dev"),
]
NAME_PATTERN = r"(?<=\w )[A-Z]\w\w+"
NUMBER_PATTERN = r"\d+"


def multi30k(directory: Path) -> None:
    run = _train_model(directory, 2, *MULTI30K)
    _compare_with_baseline(run, prepare_multi30k_baseline())


def multi30k_long(directory: Path) -> None:
    """Also scores against the lowercased, tokenized reference that papers use."""
    run = _train_model(directory, 30, *MULTI30K)
    normalizer = MosesPunctNormalizer("fr")
    tokenizer = MosesTokenizer("fr")
    outputs = [
        tokenizer.tokenize(normalizer.normalize(text.lower()), return_str=True)
        for text in read_test_sentences(run, "translations")
    ]
    references = (
        DATA_DIRECTORY / "multi30k/test_2016_flickr.lc.norm.tok.fr"
    ).read_text("utf-8")
    bleu = sacrebleu.corpus_bleu(
        outputs, [references.splitlines()], tokenize="none", force=True
    )
    print(f"{_format_summary(run)}; lowercased and tokenized {bleu.score:.1f}")


def tatoeba(directory: Path) -> None:
    baseline = OpenNMTPy.prepare("tatoeba", TATOEBA, 20, 8000)
    _compare_with_baseline(_train_model(directory, 5, *TATOEBA), baseline)


def europarl(directory: Path) -> None:
    baseline = OpenNMTPy.prepare("europarl", EUROPARL, 40, 8000)
    _compare_with_baseline(_train_model(directory, 10, *EUROPARL), baseline)


def europarl_transformer(directory: Path) -> None:
    baseline = Eole.prepare("europarl", EUROPARL, 40, 8000)
    flags = make_set_flags(model__architecture="transformer")
    _compare_with_baseline(_train_model(directory, 20, *EUROPARL, *flags), baseline)


def salesforce(directory: Path) -> None:
    for minutes in (10, 60):
        run = _train_model(directory / str(minutes), minutes, *SALESFORCE)
        print(f"{minutes} minutes, {_format_summary(run)}")


def architectures(directory: Path) -> None:
    names = "lstm", "transformer", "convs2s", "gru"
    _compare_values(directory, 4, "model.architecture", *names)


def training_methods(directory: Path) -> None:
    """`small` as it is, with the full softmax, and with scheduled sampling."""
    _compare_values(directory, 2, "train.sampled_softmax_size", 1024, "null")
    _compare_values(directory, 2, "train.scheduled_sampling_rate", 0.25)


def french_to_english(directory: Path) -> None:
    print(
        _format_summary(
            _train_model(directory, 1, "--languages", "fr-en", *MULTI30K[2:])
        )
    )


def hindi(directory: Path) -> None:
    corpus = "--train", DATA_DIRECTORY / "formats/tatoeba-3col.en-hi.tsv"
    print(_format_summary(_train_model(directory, 1, *corpus)))


def _train_model(directory: Path, minutes: int, *corpus: object) -> Path:
    flags = make_set_flags(train__max_minutes=minutes)
    run = directory / "run"
    measure_command(SEQ2SEQ, "run", *corpus, *flags, "--output", run)
    return run


def _compare_values(directory: Path, minutes: int, key: str, *values: object) -> None:
    for value in values:
        flag = f"--set={key}={value}"
        run = _train_model(directory / str(value), minutes, *MULTI30K, flag)
        print(f"{key}={value}, {_format_summary(run)}")


def _format_summary(run: Path) -> str:
    metrics = read_stages(run)["train"]["figures"]
    return (
        f"seq2seq: {_format_quality(run, read_test_sentences(run, 'translations'))}; "
        f"{metrics['words_per_second']:,.0f} words/s, "
        f"{metrics['parameters']:,} parameters"
    )


def _compare_with_baseline(run: Path, baseline: Baseline) -> None:
    print(_format_summary(run))
    lines, _ = baseline.translate(read_test_sentences(run, "sources"))
    quality = _format_quality(run, [*map(baseline.decode, lines)])
    print(f"  {baseline.name}: {quality}; {baseline.minutes:.1f} minutes")


def _format_quality(run: Path, outputs: list[str]) -> str:
    """Formats BLEU, name and number recall, and repetitive and short output counts."""
    sources, references = (
        read_test_sentences(run, n) for n in ("sources", "references")
    )
    rows = list(zip(sources, references, outputs, strict=True))

    def format_recall(pattern: str) -> str:
        is_recalled = [
            word in output
            for source, reference, output in rows
            for word in {*re.findall(pattern, source)}
            & {*re.findall(pattern, reference)}
        ]
        return f"{sum(is_recalled)} of {len(is_recalled)}"

    repetitive_count = sum(
        _count_repeated_trigrams(output) > _count_repeated_trigrams(reference) + 1
        for _, reference, output in rows
    )
    short_count = sum(
        len(output) < 0.6 * len(reference) for _, reference, output in rows
    )
    return (
        f"BLEU {sacrebleu.corpus_bleu(outputs, [references]).score:.1f}, "
        f"names {format_recall(NAME_PATTERN)}, "
        f"numbers {format_recall(NUMBER_PATTERN)}, "
        f"{repetitive_count} repetitive, {short_count} short"
    )


def _count_repeated_trigrams(text: str) -> int:
    words = text.split()
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return len(trigrams) - len(set(trigrams))


if __name__ == "__main__":
    run_benchmarks(
        multi30k,
        multi30k_long,
        tatoeba,
        europarl,
        europarl_transformer,
        salesforce,
        architectures,
        training_methods,
        french_to_english,
        hindi,
    )
