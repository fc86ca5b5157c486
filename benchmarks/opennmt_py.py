"""The LSTM baseline: a small OpenNMT-py attention model."""

import ast
import re

from baseline import Baseline
from common import MULTI30K, Measurement, measure_command, prepare_environment


class OpenNMTPy(Baseline):
    name = "OpenNMT-py"

    def run_training(self, steps: int) -> Measurement:
        """Halves the learning rate five times in the last third of training."""
        config = {
            "encoder_type": "brnn",
            "layers": 1,
            "hidden_size": 256,
            "word_vec_size": 256,
            "optim": "adam",
            "learning_rate": 0.002,
            "start_decay_steps": 2 * steps // 3,
            "decay_steps": steps // 15,
            "batch_size": 64,
            "dropout": [0.2],
            "label_smoothing": 0.1,
            "num_workers": 0,
            "bucket_size": 32768,
            "save_model": f"{self.directory}/model",
            "train_steps": steps,
            "save_checkpoint_steps": steps,
        }
        return _run_onmt("onmt_train", "-config", self._write_config(config))

    def translate_n_best(
        self, sources: list[str], beam_size: int
    ) -> list[list[tuple[str, float]]]:
        """Parses texts and log probabilities from the log; `-with_score` fails."""
        size_flags = "-beam_size", beam_size, "-n_best", beam_size
        log = self._run_translation(
            sources, *size_flags, "-length_penalty", "none", "-verbose"
        )
        return [
            [
                (self._tokenizer.decode(ast.literal_eval(tokens)), float(score))
                for score, tokens in re.findall(r"(?m)^\[(-?\d+\.\d+)\] (.*)$", block)
            ]
            for block in log.split("BEST HYP:")[1:]
        ]

    def _run_translator(self, *options: object) -> Measurement:
        model = max(self.directory.glob("model_*.pt"), key=lambda p: p.stat().st_mtime)
        return _run_onmt("onmt_translate", "-model", model, *options)


def prepare_multi30k_baseline() -> OpenNMTPy:
    return OpenNMTPy.prepare("multi30k", MULTI30K, 12, 5000)


def _run_onmt(program: str, *arguments: object) -> Measurement:
    bin_directory = prepare_environment(
        "opennmt-py",
        "torch configargparse ctranslate2 tensorboard pyonmttok pyyaml sacrebleu "
        "rapidfuzz pyahocorasick fasttext-wheel spacy six",
        # Its requirements pin an older PyTorch than it needs.
        "--no-deps OpenNMT-py==3.5.1",
    )
    return measure_command(
        bin_directory / program, *arguments, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1"
    )
