import itertools
import resource
import shutil
import threading
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from helpers import (
    KERAS_VARIANTS,
    build_tiny_model,
    get_mirrored_strategy,
    list_device_names,
    read_weight_arrays,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from seq2seq.components.errors import UserError
from seq2seq.components.train import trainer
from seq2seq.components.train.devices import Devices
from seq2seq.components.train.settings import TrainSettings
from seq2seq.components.train.state import Validation
from seq2seq.components.train.trainer import Trainer
from seq2seq.models.weights import seed_dropout

SLOW = pytest.mark.slow
ONE_DEVICE = Devices(tf.distribute.get_strategy(), "float32", "")
SETTINGS = {"batch_size": 16, "warmup_steps": 3, "learning_rate": 0.02}
SETTINGS |= {"checkpoint_steps": 4, "validation_steps": 2, "patience": None}


class ScriptedTraining:
    """A tiny model's training, whose dev BLEU at each validation is scripted."""

    def __init__(
        self,
        records,
        directory,
        devices=ONE_DEVICE,
        bleu=(),
        model_settings=(),
        **overrides,
    ):
        settings = TrainSettings(**SETTINGS | overrides)
        with devices.strategy.scope():
            self.model = build_tiny_model(
                layers=1,
                initial_range=0.3,
                settings=model_settings,
                dropout=settings.dropout,
                layer_devices=devices.layer_devices,
            )
        seed_dropout(self.model.keras_model, 0)
        self.weights_by_step = {}
        self.bleu_by_step = dict(bleu)
        self.trainer = Trainer(
            self.model, settings, devices, records, self.validate, directory
        )
        self.initial_step = self.trainer.state.step

    def validate(self, step):
        is_average = step in self.weights_by_step
        self.weights_by_step.setdefault(step, read_weight_arrays(self.model))
        bleu = self.bleu_by_step.get("average" if is_average else step, 0)
        return Validation(step=step, bleu=bleu, loss=1), [("<b>a", "b", "c")]

    def run(self):
        self.limit_name = self.trainer.train(threading.Event())
        return self


def assert_weights_equal(actual, expected, tolerance=0):
    for name, array in actual.items():
        np.testing.assert_allclose(array, expected[name], atol=tolerance, rtol=0)


@pytest.fixture(scope="module")
def ten_step_directory(records, tmp_path_factory):
    directory = tmp_path_factory.mktemp("ten")
    ScriptedTraining(records, directory, max_steps=10).run()
    return directory


@pytest.fixture
def directory(ten_step_directory, tmp_path):
    return shutil.copytree(ten_step_directory, tmp_path / "copy")


def read_checkpoints(directory):
    return {
        path.name: path.read_bytes() for path in sorted(directory.glob("checkpoints/*"))
    }


@pytest.mark.parametrize(
    "overrides",
    [
        {"optimizer": "soap"},
        {
            "model_settings": KERAS_VARIANTS["pre-norm"],
            "scheduled_sampling_rate": 0.5,
        },
        pytest.param({"model_settings": KERAS_VARIANTS["convs2s"]}, marks=SLOW),
        pytest.param({"model_settings": KERAS_VARIANTS["bahdanau"]}, marks=SLOW),
    ],
)
def test_a_resumed_training_matches_an_uninterrupted_one(records, tmp_path, overrides):
    settings = {"dropout": 0.3, "max_epochs": 2} | overrides
    uninterrupted = ScriptedTraining(records, tmp_path / "a", **settings).run()
    ScriptedTraining(records, tmp_path / "b", max_steps=15, **settings).run()
    newest = tmp_path / "b/checkpoints/step-00000015.npz"
    damaged = bytearray(newest.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    newest.write_bytes(damaged)

    resumed = ScriptedTraining(records, tmp_path / "b", **settings).run()

    assert (resumed.initial_step, resumed.limit_name) == (12, "max_epochs")
    assert_weights_equal(
        read_weight_arrays(resumed.model), read_weight_arrays(uninterrupted.model)
    )
    timing = {"elapsed_seconds", "timed_seconds", "timed_token_count"}
    assert resumed.trainer.state.model_dump(exclude=timing) == (
        uninterrupted.trainer.state.model_dump(exclude=timing)
    )


@pytest.mark.devices
def test_a_checkpoint_resumes_under_any_strategy(records, directory, tmp_path):
    names = list_device_names()[:3]
    mirrored = Devices(get_mirrored_strategy(*names[:2]), "float32", "")
    model_parallel = Devices(ONE_DEVICE.strategy, "float32", "", names)
    for devices, steps in [(mirrored, 12), (model_parallel, 14), (ONE_DEVICE, 16)]:
        resumed = ScriptedTraining(records, directory, devices, max_steps=steps).run()
        assert resumed.initial_step == steps - 2
    reference = ScriptedTraining(records, tmp_path / "reference", max_steps=16).run()
    assert_weights_equal(
        read_weight_arrays(resumed.model), read_weight_arrays(reference.model), 1e-5
    )


def test_a_partial_restore_is_an_error(records, directory):
    for path in directory.glob("checkpoints/*"):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name in members.keys() - {"softmax/bias/mean.npy"}:
                archive.writestr(name, members[name])
    with pytest.raises(UserError, match="Cannot restore any checkpoint"):
        ScriptedTraining(records, directory)


def test_a_non_finite_loss_leaves_the_checkpoints_intact(records, directory):
    before = read_checkpoints(directory)
    training = ScriptedTraining(records, directory, max_steps=20)
    training.model.output_projection.weights[1].value[3].assign(np.nan)
    with pytest.raises(UserError, match=r"step 11 .* not finite"):
        training.run()
    assert read_checkpoints(directory) == before


def test_deferred_loss_reads_change_no_result(records, tmp_path, monkeypatch):
    states = []
    for interval_seconds in (0, 1000):
        monkeypatch.setattr(trainer, "_LOSS_READ_INTERVAL_SECONDS", interval_seconds)
        directory = tmp_path / str(interval_seconds)
        training = ScriptedTraining(
            records, directory, max_steps=11, validation_steps=5
        ).run()
        timing = {"elapsed_seconds", "timed_seconds"}
        states.append(training.trainer.state.model_dump(exclude=timing))
    assert states[0]["recent_loss"] > 0
    assert states[0] == states[1]


def test_a_deferred_non_finite_loss_names_its_step_and_is_not_saved(
    records, tmp_path, monkeypatch
):
    monkeypatch.setattr(trainer, "_LOSS_READ_INTERVAL_SECONDS", 1000)
    # The update of step 2 makes the weights NaN, so step 3 has a NaN loss.
    monkeypatch.setattr(
        trainer.schedule,
        "compute_learning_rate",
        lambda _, step, __: np.nan if step == 2 else 0.01,
    )
    training = ScriptedTraining(
        records, tmp_path, checkpoint_steps=6, validation_steps=100
    )
    with pytest.raises(UserError, match=r"step 3 .* loss .* not finite"):
        training.run()
    assert training.trainer.state.step == 6
    assert not read_checkpoints(tmp_path)


def test_a_full_disk_leaves_the_checkpoints_intact(records, directory):
    before = read_checkpoints(directory)
    training = ScriptedTraining(records, directory, max_steps=11)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (9000, limits[1]))
    try:
        with pytest.raises(UserError, match="disk is full"):
            training.run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_checkpoints(directory) == before


def test_elapsed_time_triggers_checkpoints_and_ends_training(
    records, tmp_path, monkeypatch
):
    # A fake clock that advances by one second at each reading.
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr(trainer, "time", clock)
    limits = {"max_minutes": 1, "max_epochs": None, "validation_steps": 10**6}
    training = ScriptedTraining(
        records, tmp_path, checkpoint_steps=10**6, checkpoint_minutes=0.3, **limits
    ).run()
    assert training.limit_name == "max_minutes"
    assert 60 <= training.trainer.state.elapsed_seconds < 70
    assert len(read_checkpoints(tmp_path)) == 2


def test_early_stopping_spans_a_restart_and_keeps_the_best_weights(records, tmp_path):
    settings = {"bleu": {2: 5, 4: 9, 6: 7}, "patience": 3}
    first = ScriptedTraining(records, tmp_path, max_steps=8, **settings).run()
    second = ScriptedTraining(records, tmp_path, **settings).run()
    assert (second.limit_name, second.trainer.state.step) == ("patience", 10)
    assert second.trainer.save_final_weights(tmp_path / "final").bleu == 9
    assert_weights_equal(read_weight_arrays(second.model), first.weights_by_step[4])


@pytest.mark.parametrize(
    ("keep", "average_bleu", "steps"),
    [("best", 10, [2, 6]), ("best", 1, [2]), ("last", 1, [6, 7])],
)
def test_weights_are_averaged_unless_the_average_is_worse_than_the_best(
    records, tmp_path, keep, average_bleu, steps
):
    bleu = {2: 9, 4: 3, 6: 7, "average": average_bleu}
    training = ScriptedTraining(
        records, tmp_path, bleu=bleu, keep=keep, average=2, max_steps=7
    )
    training.run().trainer.save_final_weights(tmp_path / "final")
    mean = {
        name: np.mean([training.weights_by_step[step][name] for step in steps], axis=0)
        for name in training.weights_by_step[2]
    }
    assert_weights_equal(read_weight_arrays(training.model), mean, 1e-7)


def test_tensorboard_summaries_have_scalars_and_samples(records, tmp_path):
    ScriptedTraining(records, tmp_path, max_steps=20, bleu={20: 42}).run()
    events = EventAccumulator(str(tmp_path / "logs")).Reload()
    last = {
        tag: tf.make_ndarray(events.Tensors(tag)[-1].tensor_proto).item()
        for tag in events.Tags()["tensors"]
    }
    assert last["dev/bleu"] == 42
    assert 0 < last["train/loss"] < np.log(9) + 0.2
    assert last["dev/samples"].startswith(b"    source:      <b>a\n")
