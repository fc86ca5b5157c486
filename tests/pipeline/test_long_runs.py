"""Real processes that are killed, resumed, fine-tuned and distributed."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    PROGRAM,
    TINY,
    TINY_SETTINGS,
    find_free_port,
    generate_number_pairs,
    make_set_flags,
    read_stages,
    read_weight_arrays,
    write_corpus,
)

from seq2seq.components.export.members import load_members
from seq2seq.models.network import load_model
from seq2seq.serving.client import load
from seq2seq.serving.contract import ModelCard

TRAIN_ARGUMENTS = ["run", *TINY, "--until=train"]


def start_training(*options, **environment):
    return subprocess.Popen(
        [PROGRAM, *TRAIN_ARGUMENTS, *options],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
    )


def get_newest_step():
    files = Path().glob("run/training/*/member-0/checkpoints/step-*.npz")
    return max((int(file.stem.removeprefix("step-")) for file in files), default=0)


def has_passed_step(process, step):
    assert process.poll() is None, process.stderr.read()
    return get_newest_step() > step


def read_flat_weights(run, member=0):
    path = Path(read_stages(run)["train"]["path"], f"member-{member}", "model.keras")
    arrays = read_weight_arrays(load_model(path)).values()
    return np.concatenate([array.ravel() for array in arrays])


def test_resumed_training_matches_uninterrupted_training(
    call_cli, working_directory, finished_run, wait_until
):
    shutil.rmtree("run/training")
    shutil.rmtree("run/artifacts/train")
    with start_training(*make_set_flags(train__checkpoint_steps=1)) as process:
        wait_until(lambda: has_passed_step(process, 30))
        process.kill()
        process.communicate(timeout=200)  # Returns when the child has exited too.
    killed_step = get_newest_step()
    with start_training(*make_set_flags(train__checkpoint_steps=50)) as process:
        wait_until(lambda: has_passed_step(process, killed_step))
        process.send_signal(signal.SIGTERM)
        message = process.communicate(timeout=200)[1]
    stopped_step = get_newest_step()
    assert f"saved at step {stopped_step};" in message

    call_cli(*TRAIN_ARGUMENTS)

    metrics = read_stages("run")["train"]["figures"]
    assert 30 < killed_step < stopped_step == metrics["resumed_from_step"] < 200
    np.testing.assert_array_equal(
        read_flat_weights("run"), read_flat_weights(finished_run / "run")
    )


def test_raised_limit_resumes_and_training_in_progress_is_exported(
    call_cli, working_directory, wait_until
):
    no_limit_flags = make_set_flags(
        train__max_steps=10**6, train__max_epochs=10**6, train__patience="null"
    )
    checkpoint_flags = make_set_flags(train__checkpoint_steps=20)
    with start_training(*no_limit_flags, *checkpoint_flags) as process:
        try:
            wait_until(lambda: has_passed_step(process, 200))
            result = call_cli("export", "run", "--output=model")
        finally:
            process.send_signal(signal.SIGINT)
        message = process.communicate(timeout=200)[1]
    assert "resuming from step 200" in message
    assert "the same command continues" in message
    assert "Exporting the training in progress in run" in result.stderr
    assert "Using the checkpoint" in result.stderr
    # The checkpoint's step depends on timing, so no exact translation is expected.
    translator = load("model")
    pushed_card = ModelCard.read(Path("run/serving/1"))
    assert translator.card.lineage["members"] != pushed_card.lineage["members"]
    [score] = translator.score(["one two."], ["un deux."])
    assert score.log_probability > -10  # An untrained model gives about -24.


@pytest.mark.slow
def test_ensemble_members_share_data_and_differ_in_seed(
    call_cli, working_directory, finished_run
):
    result = call_cli("run", *TINY, "--set=ensemble.size=2", "--until=train")
    stages = read_stages("run")
    assert result.stderr.count("up to date") == 3
    members = stages["train"]["figures"]["members"]
    assert [member["resumed_from_step"] for member in members] == [200, 0]
    np.testing.assert_array_equal(
        read_flat_weights("run"), read_flat_weights(finished_run / "run")
    )
    assert np.abs(read_flat_weights("run", 1) - read_flat_weights("run")).mean() > 0.01
    assert len(load_members([Path(stages["train"]["path"])]).models) == 2


@pytest.mark.slow
def test_fine_tuning_starts_from_base_weights_and_vocabulary(
    call_cli, working_directory
):
    write_corpus(
        working_directory, [(f"one {n}.", f"premier {n}.") for n in range(60)], "new"
    )
    command = "run", "--train=new", "--output=tuned", "--set=fine_tune=run"
    result = call_cli(*command, "--set=model.cells=8", fails=True)
    assert "model.cells cannot be changed" in result.stderr

    flags = make_set_flags(
        train__max_steps=2, train__learning_rate=1e-4, train__warmup_steps=0
    )
    result = call_cli(*command, *flags)
    assert "before fine-tuning: dev perplexity" in result.stderr
    assert "the base model may have been trained on" in result.stdout
    assert "never trained on" not in result.stdout

    base, tuned = (
        Path(read_stages(run)["vocabulary"]["path"]) for run in ("run", "tuned")
    )
    assert (base / "target.model").read_bytes() == (tuned / "target.model").read_bytes()
    assert (
        0 < np.abs(read_flat_weights("tuned") - read_flat_weights("run")).max() < 1e-3
    )


def test_fine_tuning_refuses_swapped_sides(call_cli, working_directory):
    write_corpus(
        working_directory, [pair[::-1] for pair in generate_number_pairs(60)], "swapped"
    )
    command = "run", "--train=swapped", "--output=tuned", "--set=fine_tune=run"
    assert "sides swapped" in call_cli(*command, fails=True).stderr


@pytest.mark.slow
def test_two_workers_match_one_device(call_cli, working_directory):
    # Seven steps pass the short batch that ends the first epoch.
    flags = make_set_flags(
        train__dropout=0, train__optimizer="sgd", train__learning_rate=1
    )
    flags += make_set_flags(
        train__batch_unit="sentences", train__batch_size=101, train__keep="last"
    )
    flags += make_set_flags(
        train__average=1, train__max_steps=7, train__validation_steps=3
    )
    cluster = {"worker": [f"127.0.0.1:{find_free_port()}" for _ in range(2)]}
    workers = [
        start_training(
            *flags,
            *make_set_flags(train__strategy="multi_worker"),
            TF_CONFIG=json.dumps(
                {"cluster": cluster, "task": {"type": "worker", "index": n}}
            ),
        )
        for n in range(2)
    ]
    try:
        chief, other = (worker.communicate(timeout=200)[1] for worker in workers)
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], chief + other
    assert "2 replicas" in chief
    assert "dev perplexity" in chief
    assert "dev perplexity" not in other

    options = "--until=train", "--output=alone", "--store=run/artifacts"
    call_cli("run", *TINY_SETTINGS, *flags, *options)
    np.testing.assert_allclose(
        read_flat_weights("run"), read_flat_weights("alone"), atol=1e-5
    )


@pytest.mark.parametrize(
    ("strategy", "description"),
    [("auto", "mirrored"), ("layer_placement", "model parallel")],
)
@pytest.mark.slow
def test_finished_run_resumes_on_more_devices(
    call_cli, working_directory, strategy, description
):
    flags = make_set_flags(
        train__max_steps=203, train__strategy=strategy, train__devices=3
    )
    result = call_cli(*TRAIN_ARGUMENTS, *flags)
    assert f"3 CPU devices, {description}, resuming from step 200" in result.stderr
    assert read_stages("run")["train"]["figures"]["dev_bleu"] > 80
