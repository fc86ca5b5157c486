"""Files from earlier releases are readable, and files from later ones are refused.

Each earlier release's own code, from the git history, writes the files and gives the
expected values.
"""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    TINY,
    make_set_flags,
    read_stages,
    run_seq2seq,
    start_server,
    write_corpus,
)
from shared_data import skip_unless_required
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from seq2seq.components.errors import UserError
from seq2seq.components.train.checkpoints import Checkpoints
from seq2seq.pipeline.settings import Config
from seq2seq.serving.client import connect, load

RELEASES = "051f391", "032727b"
SLOW_FOR_OLDER_RELEASES = pytest.mark.parametrize(
    "release",
    [*(pytest.param(r, marks=pytest.mark.slow) for r in RELEASES[:-1]), RELEASES[-1]],
    indirect=True,
)
PACKAGES = "components", "configs", "models", "pipeline", "serving"
# This script runs on the earlier releases, so it uses their names. Between them, its
# models have every stored layer and weight.
SAVE_MODELS = """
import json, pathlib
import numpy as np
from seq2seq.components.train.checkpoints import Checkpoints, Header
from seq2seq.components.train.state import State
from seq2seq.models.network import Network
from seq2seq.models.settings import ModelSettings
from seq2seq.models.weights import initialise, named_weights
from seq2seq.pipeline.settings import Config

modern = dict(heads=2, bidirectional=True, residual=True, layer_norm=True)
variants = {
    "paper": {},
    "dot": modern | dict(attention="dot", tied_embeddings=True, encoder_layers=1),
    "additive": modern | dict(attention="additive", encoder_layers=3),
}
inputs = np.array([[[3, 4, 5, 2], [6, 2, 0, 0]], [[2, 7, 8, 0], [2, 3, 4, 5]]], "int32")
for name, options in variants.items():
    settings = ModelSettings(cells=6, **options)
    network = Network.build(settings, 9, 9, dropout=0.1)
    initialise(weights := named_weights(network.model), 0.8, 0)
    network.model.save(f"{name}.keras")
    header = Header(model=settings, words=(9, 9), state=State(step=1))
    Checkpoints(pathlib.Path(name)).save(header, weights)
    np.savez(f"{name}.npz", inputs=inputs, logits=network.model(list(inputs)))
pathlib.Path("defaults.json").write_text(Config().model_dump_json())
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """A `directory` with that release's run, and an `environment` with its code."""
    code, directory = map(tmp_path_factory.mktemp, ("code", "stored"))
    command = ["git", "archive", "--format=zip", "--prefix=seq2seq/"]
    command += [f"--output={code}/code.zip", request.param, *PACKAGES]
    if subprocess.run(command, cwd=Path(__file__).parents[2]).returncode:
        skip_unless_required("needs the repository's history")
    shutil.unpack_archive(code / "code.zip", code)
    # The first release used a package that has since joined the standard library.
    (code / "backports.py").write_text("from compression import zstd")
    environment = os.environ | {"PYTHONPATH": str(code)}
    write_corpus(directory)
    run_seq2seq("run", *TINY, cwd=directory, env=environment)
    assert not (
        directory / "run/pushes.json"
    ).exists()  # Only the current code writes it.
    return SimpleNamespace(directory=directory, environment=environment)


@pytest.fixture
def working_directory(release, tmp_path, monkeypatch):
    directory = shutil.copytree(release.directory, tmp_path / "copy")
    monkeypatch.chdir(directory)
    return directory


def read_evaluated_texts(run):
    evaluation = Path(read_stages(run)["evaluate"]["path"])
    names = "sources.txt", "translations.txt"
    return [(evaluation / name).read_text("utf-8").splitlines() for name in names]


def test_old_keras_files_checkpoints_and_defaults_are_compatible(release, tmp_path):
    command = [sys.executable, "-c", SAVE_MODELS]
    subprocess.run(command, cwd=tmp_path, env=release.environment, check=True)
    for name in ("paper", "dot", "additive"):
        stored = np.load(tmp_path / f"{name}.npz")
        inputs = dict(zip(("source", "previous"), stored["inputs"], strict=True))
        restored, _ = Checkpoints(tmp_path / name).restore_newest_model()
        for model in (
            keras.saving.load_model(tmp_path / f"{name}.keras"),
            restored.keras_model,
        ):
            np.testing.assert_allclose(model(inputs), stored["logits"], atol=1e-5)
    # Cache keys leave out default values.
    defaults = Config().model_dump(mode="json")
    for group, stored in json.loads((tmp_path / "defaults.json").read_text()).items():
        if isinstance(stored, dict):
            assert stored.items() <= defaults[group].items()


def test_old_run_is_served_and_cached(call_cli, working_directory):
    sources, expected = read_evaluated_texts("run")
    with start_server("run") as server:
        assert connect(server.grpc).translate(sources) == expected
        assert connect(server.grpc).translate(["one two."], beam_size=2) == ["un deux."]
    stderr = call_cli("run", *TINY, "--until=train").stderr
    assert stderr.count("up to date") == 3  # All but `ingest`, whose version is new.


def resume_training(directory, environment=None):
    """Returns the learning rate, the state and one weight after 20 more steps."""
    limits = make_set_flags(train__max_steps=220, train__max_epochs=20)
    run_seq2seq("run", *TINY, *limits, "--until=train", cwd=directory, env=environment)
    [member] = directory.glob("run/training/*/member-0")
    events = EventAccumulator(str(member / "logs")).Reload()
    event = events.Tensors("train/learning_rate")[-1]
    with np.load(member / "checkpoints/step-00000220.npz") as arrays:
        state = json.loads(arrays["header"])["state"]
        return tf.make_ndarray(event.tensor_proto), state, arrays["softmax/kernel"]


@SLOW_FOR_OLDER_RELEASES
def test_old_run_resumes_as_in_its_release(release, working_directory, tmp_path):
    reference = shutil.copytree(working_directory, tmp_path / "reference")
    expected_rate, expected_state, expected_kernel = resume_training(
        reference, release.environment
    )
    learning_rate, state, kernel = resume_training(working_directory)

    assert read_stages("run")["train"]["figures"]["resumed_from_step"] == 200
    # A restarted schedule would be at its peak of 0.02.
    assert 0 < learning_rate == expected_rate < 0.015
    assert state.keys() >= expected_state.keys()
    for key in ("step", "pairs", "position"):
        assert state[key] == expected_state[key]
    np.testing.assert_allclose(kernel, expected_kernel, atol=1e-3)


@SLOW_FOR_OLDER_RELEASES
def test_old_run_exports_and_fine_tunes_its_pushed_model(
    release, call_cli, working_directory
):
    sources, expected = read_evaluated_texts("run")
    trial = make_set_flags(train__max_steps=2, train__seed=2, model__cells=16)
    run_seq2seq("run", *TINY, *trial, "--until=train", env=release.environment)
    assert call_cli("clean", "run", "--delete").stdout == ""

    call_cli("export", "run", "--output=model")
    assert load("model").translate(sources) == expected
    assert call_cli("push", "model", "--to=run/serving").stdout == "run/serving/2\n"

    options = "--train=corpus", "--output=tuned", "--until=train", "--set=fine_tune=run"
    call_cli("run", *options, "--set=train.max_steps=1")
    assert read_stages("tuned")["train"]["figures"]["dev_bleu"] > 80


@pytest.mark.parametrize("command", ["status", "translate", "rollback", "clean"])
def test_newer_run_is_refused(call_cli, tmp_path, command):
    (tmp_path / "run.json").write_text('{"format_version": 2}')
    assert "newer seq2seq" in call_cli(command, tmp_path, fails=True).stderr


def test_newer_checkpoint_is_refused(tmp_path):
    with zipfile.ZipFile(Checkpoints(tmp_path).path(1), "w") as archive:
        archive.writestr("header", '{"format_version": 2}')
    with pytest.raises(UserError, match="newer seq2seq"):
        Checkpoints(tmp_path).restore_newest_model()
