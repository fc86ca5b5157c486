"""A peer of `gpu.py`: transformers' Marian model at the base size, in bfloat16.

Usage: python benchmarks/pytorch_transformer.py train BATCHES.npz WARMUP_STEPS
       python benchmarks/pytorch_transformer.py translate SOURCES.npy OUTPUT_LENGTH

It prints JSON: the hardware, and tokens/s or sentences/s for each configuration.
"""

import json
import sys
import time

import numpy as np
import torch
import transformers

DEVICE = "cuda"
PAD, EOS, IGNORED_LABEL = 0, 2, -100
BEAM_SIZE = 4
TRANSLATION_BATCH_SIZES = 128, 512
CONFIG = transformers.MarianConfig(
    vocab_size=37_000,
    d_model=512,
    encoder_layers=6,
    decoder_layers=6,
    encoder_attention_heads=8,
    decoder_attention_heads=8,
    encoder_ffn_dim=2048,
    decoder_ffn_dim=2048,
    activation_function="relu",
    scale_embedding=True,
    pad_token_id=PAD,
    eos_token_id=EOS,
    decoder_start_token_id=EOS,
    forced_eos_token_id=None,
)


def measure_training(path: str, warmup_steps: int) -> dict[str, float]:
    """The file has each update's source and target, `[micro_batches, rows, length]`."""
    arrays = [torch.tensor(ids, device=DEVICE).long() for ids in np.load(path).values()]
    updates = list(zip(arrays[::2], arrays[1::2], strict=True))
    model = transformers.MarianMTModel(CONFIG).to(DEVICE).train()
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    for index, update in enumerate(updates):
        if index == warmup_steps:
            start_time = read_clock()
        for source, target in zip(*update, strict=True):
            labels = target.masked_fill(target == PAD, IGNORED_LABEL)
            with torch.autocast(DEVICE, torch.bfloat16):
                outputs = model(source, source != PAD, labels=labels, use_cache=False)
            outputs.loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
        optimizer.step()
        optimizer.zero_grad()
    seconds = read_clock() - start_time
    timed_arrays = arrays[2 * warmup_steps :]
    token_count = sum(int(((ids != PAD) & (ids != EOS)).sum()) for ids in timed_arrays)
    return {"bfloat16": token_count / seconds}


def measure_translation(path: str, output_length: int) -> dict[str, float]:
    """The file has padded source ids, sorted by length."""
    sources = torch.tensor(np.load(path), device=DEVICE).long()
    model = transformers.MarianMTModel(CONFIG).to(DEVICE, torch.bfloat16).eval()
    lengths = {"min_new_tokens": output_length, "max_new_tokens": output_length + 1}
    speeds = {}
    # The first pass at each batch size is a warm-up, which the second overwrites.
    for batch_size in 2 * TRANSLATION_BATCH_SIZES:
        start_time = read_clock()
        for batch in sources.split(batch_size):
            batch = batch[:, (batch != PAD).any(0)]
            model.generate(
                batch, attention_mask=batch != PAD, num_beams=BEAM_SIZE, **lengths
            )
        speeds[f"batches of {batch_size}"] = len(sources) / (read_clock() - start_time)
    return speeds


def read_clock() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


if __name__ == "__main__":
    measure = {"train": measure_training, "translate": measure_translation}[sys.argv[1]]
    speeds = measure(sys.argv[2], int(sys.argv[3]))
    hardware = (
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
        f"transformers {transformers.__version__}"
    )
    print(json.dumps([hardware, speeds]))
