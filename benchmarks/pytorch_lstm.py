"""A peer of `gpu.py`: the paper's model on `torch.nn.LSTM`, in words/s as JSON.

Usage: python benchmarks/pytorch_lstm.py BATCHES.npz WARMUP_STEPS

Batches are on the GPU before timing starts, and no loss is read until it ends.
"""

import itertools
import json
import sys
import time
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

LAYERS, HIDDEN_SIZE, SOURCE_VOCABULARY, TARGET_VOCABULARY = 4, 1000, 160_000, 80_000
LEARNING_RATE, CLIP_NORM = 0.7, 5
PAD, EOS = 0, 2
DEVICE = "cuda"


class Batch(NamedTuple):
    source: torch.Tensor
    source_lengths: torch.Tensor
    decoder_input: torch.Tensor
    label_indices: torch.Tensor
    labels: torch.Tensor
    word_count: int


class Model(nn.Module):
    def __init__(self, sparse: bool) -> None:
        super().__init__()
        self.source = nn.Embedding(SOURCE_VOCABULARY, HIDDEN_SIZE, sparse=sparse)
        self.target = nn.Embedding(TARGET_VOCABULARY, HIDDEN_SIZE, sparse=sparse)
        self.encoder = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, LAYERS)
        self.decoder = nn.LSTM(HIDDEN_SIZE, HIDDEN_SIZE, LAYERS)
        self.output = nn.Linear(HIDDEN_SIZE, TARGET_VOCABULARY)
        for parameter in self.parameters():
            nn.init.uniform_(parameter, -0.08, 0.08)

    def forward(self, batch: Batch) -> torch.Tensor:
        """The summed loss. Padding is left out of the encoder and the softmax."""
        packed = nn.utils.rnn.pack_padded_sequence(
            self.source(batch.source), batch.source_lengths
        )
        _, state = self.encoder(packed)
        outputs, _ = self.decoder(self.target(batch.decoder_input), state)
        logits = self.output(outputs.flatten(0, 1).index_select(0, batch.label_indices))
        return nn.functional.cross_entropy(logits, batch.labels, reduction="sum")


def prepare_batch(source: np.ndarray, target: np.ndarray) -> Batch:
    """From `[rows, steps]` ids to time-major tensors, longest source first."""
    lengths = (source != PAD).sum(axis=1)
    rows = np.argsort(-lengths)[: np.count_nonzero(lengths)]
    source, target = source[rows].T, target[rows].T
    decoder_input = np.pad(target[:-1], [(1, 0), (0, 0)], constant_values=EOS)
    indices = np.flatnonzero(target != PAD)
    source_ids, *decoder_tensors = (
        torch.tensor(np.ascontiguousarray(array), dtype=torch.long, device=DEVICE)
        for array in (source, decoder_input, indices, target.ravel()[indices])
    )
    word_count = int(lengths.sum()) + len(indices) - 2 * len(rows)
    return Batch(source_ids, torch.tensor(lengths[rows]), *decoder_tensors, word_count)


@torch.no_grad()
def apply_clipped_sgd(model: Model, row_count: int) -> None:
    parameters = list(model.parameters())
    gradients = [p.grad.coalesce() if p.grad.is_sparse else p.grad for p in parameters]
    values = [g.values() if g.is_sparse else g for g in gradients]
    norm = nn.utils.get_total_norm(values) / row_count
    scale = -LEARNING_RATE * CLIP_NORM / norm.clamp(min=CLIP_NORM) / row_count
    for parameter, gradient in zip(parameters, gradients, strict=True):
        if gradient.is_sparse:
            parameter.index_add_(0, gradient.indices()[0], gradient.values() * scale)
        else:
            parameter.addcmul_(gradient, scale)
    model.zero_grad()


def measure_speed(
    batches: list[Batch], warmup_steps: int, dtype: torch.dtype, sparse: bool
) -> float:
    with torch.device(DEVICE):
        model = Model(sparse).to(DEVICE)
    for index, batch in enumerate(batches):
        if index == warmup_steps:
            torch.cuda.synchronize()
            start_time = time.perf_counter()
        with torch.autocast(DEVICE, dtype, enabled=dtype != torch.float32):
            loss = model(batch)
        loss.backward()
        apply_clipped_sgd(model, len(batch.source_lengths))
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start_time
    print(dtype, sparse, "last loss", loss.item() / len(batch.labels), file=sys.stderr)
    return sum(batch.word_count for batch in batches[warmup_steps:]) / seconds


def main() -> None:
    torch.set_float32_matmul_precision("high")
    arrays = [ids for [ids] in np.load(sys.argv[1]).values()]
    batches = [prepare_batch(*pair) for pair in zip(*[iter(arrays)] * 2, strict=True)]
    dtypes = {"TF32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.half}
    speeds = {
        f"{name}, {'sparse' if sparse else 'dense'} embedding gradients": measure_speed(
            batches, int(sys.argv[2]), dtypes[name], sparse
        )
        for name, sparse in itertools.product(dtypes, (False, True))
    }
    hardware = f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}"
    print(json.dumps([hardware, speeds]))


if __name__ == "__main__":
    main()
