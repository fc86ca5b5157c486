"""The Transformer baseline: Eole, the successor of OpenNMT-py."""

import shutil
from dataclasses import dataclass

from baseline import Baseline
from common import Measurement, measure_command, prepare_environment


@dataclass
class Eole(Baseline):
    name = "Eole"
    report_steps: int = 50
    layers: int = 3
    hidden_size: int = 256
    batch_tokens: int = 2048
    # Its time allows less than one epoch, where dropout would only slow it down.
    dropout: float = 0.0

    def run_training(self, steps: int) -> Measurement:
        shutil.rmtree(self.directory / "model", ignore_errors=True)
        model = {
            "architecture": "transformer",
            "layers": self.layers,
            "hidden_size": self.hidden_size,
            "heads": self.hidden_size // 64,
            "transformer_ff": 4 * self.hidden_size,
            "embeddings": {"word_vec_size": self.hidden_size},
            "share_embeddings": True,
            "share_decoder_embeddings": True,
        }
        training = {
            "optim": "adamw",
            "adam_beta2": 0.98,
            "learning_rate": 0.002,
            "decay_method": "cosine",
            "warmup_steps": steps // 10,
            "param_init_method": "xavier_uniform",
            "batch_size": self.batch_tokens,
            "batch_type": "tokens",
            "normalization": "tokens",
            "dropout": [self.dropout],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
            "num_workers": 0,
            "bucket_size": 32768,
            "model_path": f"{self.directory}/model",
            "train_steps": steps,
            "save_checkpoint_steps": steps,
        }
        config_path = self._write_config({"model": model, "training": training})
        return _run_eole("train", "-config", config_path)

    def _run_translator(self, *options: object) -> Measurement:
        return _run_eole("predict", "-model_path", self.directory / "model", *options)


def _run_eole(*arguments: object) -> Measurement:
    bin_directory = prepare_environment("eole", "eole==0.6.4 aiohttp")
    return measure_command(bin_directory / "eole", *arguments)
