"""Translation speed through the exported SavedModel, against each baseline.

Usage: python benchmarks/translation.py [paper] [small]
"""

import gc
import os
import shutil
import statistics
from collections import defaultdict
from pathlib import Path

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "1"  # As our commands set it.

import sacrebleu
from common import (
    SEQ2SEQ,
    list_precisions,
    measure_command,
    prepare_multi30k_run,
    read_test_sentences,
    run_benchmarks,
    time_call,
)
from opennmt_py import prepare_multi30k_baseline
from training import (
    BASELINE_MODEL,
    PAPER,
    make_corpus_flags,
    prepare_opennmt_tf,
    write_corpus,
)
from untrained import OUTPUT_LENGTH, export_untrained

from seq2seq.components.export.settings import ExportSettings
from seq2seq.models.architectures.lstm.settings import LSTMSettings
from seq2seq.serving.client import load

SENTENCE_COUNT = 64
LATENCY_SAMPLE_COUNT = 5
ROUND_COUNT = 3
BASELINE_BATCH_SIZES = 30, 128


def paper(directory: Path) -> None:
    """Untrained weights, beam size 12, and `OUTPUT_LENGTH` tokens per output."""
    write_corpus(directory, PAPER)
    measure_command(
        *(SEQ2SEQ, "run", "paper", *make_corpus_flags(directory)),
        *("--until", "transform", "--output", directory / "run"),
    )
    texts = (directory / "train.en").read_text().splitlines()[:SENTENCE_COUNT]
    baseline_seconds, baseline_latency = _time_opennmt_tf(texts, directory)
    print(
        f"OpenNMT-tf: {SENTENCE_COUNT / baseline_seconds:.2f} sentences/s; "
        f"one in {baseline_latency:.3f} s"
    )

    model_settings = LSTMSettings(layers=PAPER.layers, cells=PAPER.hidden_size)
    for precision in list_precisions():
        for shortlist in (False, True):
            export_settings = ExportSettings(
                beam_size=12, precision=precision, shortlist=shortlist
            )
            model = load(export_untrained(directory, model_settings, export_settings))
            assert len(model.translate(texts[:1])[0].split()) == OUTPUT_LENGTH
            seconds = time_call(model.translate, texts)
            latency = statistics.median(
                time_call(model.translate, [t]) for t in texts[:LATENCY_SAMPLE_COUNT]
            )
            print(
                f"  {precision}, {'shortlist' if shortlist else 'full softmax'}: "
                f"{SENTENCE_COUNT / seconds:.2f} sentences/s, "
                f"{baseline_seconds / seconds:.2f}x; "
                f"one in {latency:.3f} s, {baseline_latency / latency:.2f}x"
            )
            del model
            gc.collect()
            shutil.rmtree(directory / "model")


def _time_opennmt_tf(texts: list[str], directory: Path) -> list[float]:
    """Returns the seconds for all `texts` in batches, and the latency of one."""
    for name, lines in {"input": texts, "sorted": sorted(texts, key=len)}.items():
        (directory / f"{name}.en").write_text("\n".join(lines) + "\n")
    (directory / "baseline_model.py").write_text(BASELINE_MODEL.format(**vars(PAPER)))
    script = Path(__file__).with_name("opennmt_tf_search.py")
    output = measure_command(
        prepare_opennmt_tf() / "python",
        script,
        directory,
        OUTPUT_LENGTH,
        LATENCY_SAMPLE_COUNT,
    ).output
    return [float(seconds) for seconds in output.splitlines()[-1].split()]


def small(directory: Path) -> None:
    """Multi30k's 1,000 test sentences at beam 5, with the models loaded."""
    run = prepare_multi30k_run()
    baseline = prepare_multi30k_baseline()
    sources, references = (
        read_test_sentences(run, n) for n in ("sources", "references")
    )
    models = {"as exported": load(run)}
    for override in ("beam_margin=null", "shortlist=true"):
        path = directory / override
        measure_command(
            SEQ2SEQ, "export", run, "--output", path, f"--set=export.{override}"
        )
        models[override] = load(path)
    first_call_seconds = {
        name: time_call(m.translate, sources) for name, m in models.items()
    }
    durations = defaultdict(list)
    for _ in range(ROUND_COUNT):
        for batch_size in BASELINE_BATCH_SIZES:
            durations[batch_size].append(
                baseline.translate(sources, "-batch_size", batch_size)[1]
            )
        for name, model in models.items():
            durations[name].append(time_call(model.translate, sources))
    baseline_seconds = min(
        statistics.median(durations[batch_size]) for batch_size in BASELINE_BATCH_SIZES
    )
    print(f"OpenNMT-py: {baseline_seconds:.2f} s")
    for name, model in models.items():
        bleu = sacrebleu.corpus_bleu(model.translate(sources), [references]).score
        seconds = statistics.median(durations[name])
        print(
            f"  {name}: {seconds:.2f} s, {baseline_seconds / seconds:.2f}x, "
            f"BLEU {bleu:.2f}; "
            f"the first call {first_call_seconds[name]:.2f} s"
        )


if __name__ == "__main__":
    run_benchmarks(paper, small)
