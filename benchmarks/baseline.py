"""A peer toolkit's model, trained for a given time on the splits of `seq2seq run`."""

import abc
import functools
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import pyarrow.parquet as pq
import sentencepiece
from common import SEQ2SEQ, WORK_DIRECTORY, Measurement, measure_command, read_stages


@dataclass
class Baseline(abc.ABC):
    """The command lines and logs of OpenNMT-py and Eole are alike."""

    name: ClassVar[str]
    directory: Path
    report_steps: int = 100
    """The interval of the training log, and the number of steps that are timed."""

    @classmethod
    def prepare(
        cls, corpus_name: str, corpus: Sequence, minutes: int, vocabulary_size: int
    ) -> Self:
        """Returns a cached baseline, whose minutes are converted to steps by timing."""
        baseline = cls(WORK_DIRECTORY / f"{corpus_name}-{cls.name}")
        if not (baseline.directory / "minutes").exists():
            baseline.prepare_data(corpus, vocabulary_size)
            log = baseline.run_training(2 * baseline.report_steps).output
            start, end = map(int, re.findall(r"(\d+) sec;", log))
            steps = round(60 * minutes * baseline.report_steps / (end - start))
            elapsed_minutes = baseline.run_training(steps).seconds / 60
            (baseline.directory / "minutes").write_text(str(elapsed_minutes))
        return baseline

    @property
    def minutes(self) -> float:
        return float((self.directory / "minutes").read_text())

    def prepare_data(self, corpus: Sequence, vocabulary_size: int) -> None:
        """Writes the tokenized `source` and `target`, and their joint `vocabulary`."""
        run = self.directory / "splits"
        measure_command(SEQ2SEQ, "run", *corpus, "--until", "ingest", "--output", run)
        pairs = pq.read_table(
            Path(read_stages(run)["ingest"]["path"], "train")
        ).to_pydict()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(pairs["source"] + pairs["target"]),
            model_prefix=self.directory / "pieces",
            model_type="bpe",
            vocab_size=vocabulary_size,
            character_coverage=1.0,
            normalization_rule_name="identity",
            minloglevel=2,
        )
        counts = Counter()
        for side in ("source", "target"):
            self._write_tokenized(side, pairs[side])
            counts.update((self.directory / side).read_text("utf-8").split())
        lines = (f"{token}\t{count}\n" for token, count in counts.most_common())
        (self.directory / "vocabulary").write_text("".join(lines), "utf-8")

    @abc.abstractmethod
    def run_training(self, steps: int) -> Measurement: ...

    def translate(
        self, sources: list[str], *options: object
    ) -> tuple[list[str], float]:
        """Returns tokenized output at beam size 5, and seconds excluding loading."""
        log = self._run_translation(sources, "-beam_size", 5, "-report_time", *options)
        [seconds] = re.findall(r"(?:Total \w+ time|including all) \(s\): (\S+)", log)
        lines = (self.directory / "output").read_text("utf-8").splitlines()
        return lines, float(seconds)

    def decode(self, line: str) -> str:
        return self._tokenizer.decode(line.split())

    @abc.abstractmethod
    def _run_translator(self, *options: object) -> Measurement: ...

    @functools.cached_property
    def _tokenizer(self) -> sentencepiece.SentencePieceProcessor:
        return sentencepiece.SentencePieceProcessor(
            str(self.directory / "pieces.model")
        )

    def _run_translation(self, sources: list[str], *options: object) -> str:
        self._write_tokenized("input", sources)
        source, output = self.directory / "input", self.directory / "output"
        return self._run_translator("-src", source, "-output", output, *options).output

    def _write_tokenized(self, name: str, texts: list[str]) -> None:
        lines = map(" ".join, self._tokenizer.encode(texts, out_type=str))
        (self.directory / name).write_text("\n".join(lines) + "\n", "utf-8")

    def _write_config(self, config: dict) -> Path:
        """Adds the data and logging options, and returns the file's path."""
        directory = self.directory
        corpus = {"path_src": f"{directory}/source", "path_tgt": f"{directory}/target"}
        shared = {
            "data": {"corpus_1": corpus},
            "src_vocab": f"{directory}/vocabulary",
            "share_vocab": True,
            "seed": 1,
            "report_every": self.report_steps,
        }
        (path := directory / "config.yml").write_text(json.dumps(shared | config))
        return path
