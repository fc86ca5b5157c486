"""Shared by the benchmarks: paths, baseline environments, timing and CPU details."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
WORK_DIRECTORY = Path(
    os.environ.get("SEQ2SEQ_BENCHMARKS", REPOSITORY_ROOT / "runs" / "benchmarks")
)
DATA_DIRECTORY = Path(
    os.environ.get("SEQ2SEQ_DATA", REPOSITORY_ROOT.parent / "shared" / "data")
)
SEQ2SEQ = Path(sys.executable).with_name("seq2seq")
BASELINE_PYTHON = "python3.11"  # The newest that both OpenNMT baselines support.
MULTI30K = [
    *("--languages", "en-fr", "--train", DATA_DIRECTORY / "multi30k/train"),
    *(
        "--dev",
        DATA_DIRECTORY / "multi30k/val",
        "--test",
        DATA_DIRECTORY / "multi30k/test_2016_flickr",
    ),
]
EUROPARL = "--train", DATA_DIRECTORY / "europarl/europarl", "--languages", "en-fr"


@dataclass
class Measurement:
    seconds: float
    peak_gb: float
    """The combined peak resident memory of the command and its child processes."""
    output: str


def run_benchmarks(*benchmarks: Callable[[Path], None]) -> None:
    """Runs the cases named on the command line, or all, each in an empty directory."""
    sys.stdout.reconfigure(line_buffering=True)
    print(describe_cpu())
    cases = {benchmark.__name__: benchmark for benchmark in benchmarks}
    for name in sys.argv[1:] or cases:
        directory = WORK_DIRECTORY / name
        shutil.rmtree(directory, ignore_errors=True)
        directory.mkdir(parents=True)
        cases[name](directory)


def sample_zipf(
    random: np.random.Generator, vocabulary_size: int, shape: object
) -> np.ndarray:
    weights = 1 / np.arange(1, vocabulary_size + 1)
    return random.choice(vocabulary_size, shape, p=weights / weights.sum())


def measure_command(*command: object, **environment: str) -> Measurement:
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    log_path = WORK_DIRECTORY / "last.log"
    start_time = time.perf_counter()
    peak_gb = 0.0
    with log_path.open("w") as file:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=file,
            stderr=file,
            env=os.environ | environment,
        )
        while process.poll() is None:
            peak_gb = max(peak_gb, read_peak_memory_gb(process.pid))
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"{command} failed:\n{log_path.read_text()[-3000:]}")
    return Measurement(time.perf_counter() - start_time, peak_gb, log_path.read_text())


def read_peak_memory_gb(pid: int) -> float:
    """Returns the summed peak RSS (VmHWM) of a process and its running descendants."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:
        return 0
    peak_kilobytes = sum(map(int, re.findall(r"VmHWM:\s+(\d+)", status)))
    return peak_kilobytes * 1024 / 1e9 + sum(
        read_peak_memory_gb(int(child)) for child in children
    )


def read_stages(run: Path) -> dict:
    status = subprocess.check_output([SEQ2SEQ, "status", run, "--json"])
    return json.loads(status)["stages"]


def make_set_flags(**values: object) -> list[str]:
    """`train__seed=1` becomes `--set train.seed=1`."""
    return [f"--set={key.replace('__', '.')}={value}" for key, value in values.items()]


def prepare_multi30k_run() -> Path:
    """Returns a cached run of `small` on Multi30k, trained for four minutes."""
    run = WORK_DIRECTORY / "multi30k-4-minutes"
    # If a code change causes retraining, the new model must replace the pushed one.
    flags = make_set_flags(train__max_minutes=4, push__allow_worse="true")
    measure_command(SEQ2SEQ, "run", *MULTI30K, *flags, "--output", run)
    return run


def read_test_sentences(run: Path, name: str) -> list[str]:
    """Returns a run's test `sources`, `references` or `translations`."""
    directory = Path(read_stages(run)["evaluate"]["path"])
    return (directory / f"{name}.txt").read_text("utf-8").splitlines()


@contextlib.contextmanager
def start_server(model: Path, *options: str) -> Iterator[tuple[int, str]]:
    """Yields the server's process ID and gRPC address."""
    command = [SEQ2SEQ, "serve", model, "--port=0", "--rest-port=0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = next(line for line in server.stderr if line.startswith("Serving"))
            yield server.pid, line.split()[-1]
        finally:
            server.terminate()


def time_call(function: Callable, *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def prepare_environment(name: str, *pip_arguments: str) -> Path:
    """Returns the `bin` directory of a cached virtual environment for a baseline."""
    directory = WORK_DIRECTORY / name
    if not (directory / "installed").exists():
        subprocess.check_call([BASELINE_PYTHON, "-m", "venv", directory])
        for arguments in pip_arguments:
            subprocess.check_call(
                [directory / "bin/pip", "install", "-q", *arguments.split()]
            )
        (directory / "installed").touch()
    return directory / "bin"


def has_bfloat16() -> bool:
    return "_bf16" in Path("/proc/cpuinfo").read_text()


def list_precisions() -> list[str]:
    return ["float32", "bfloat16"] if has_bfloat16() else ["float32"]


def describe_cpu() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text()
    name, family = (
        re.findall(rf"{key}\s*: (.*)", cpu_info)[0]
        for key in ("model name", "cpu family")
    )
    bfloat16 = "with" if has_bfloat16() else "without"
    return f"{os.cpu_count()} cores of {name} (family {family}), {bfloat16} bfloat16"
