import json
from pathlib import Path

import filelock
import pytest
from helpers import TINY, TINY_SETTINGS, read_stages

from seq2seq.components.corpus import downloads
from seq2seq.pipeline.graph import STAGE_NAMES


@pytest.fixture
def run_pipeline(call_cli, working_directory):
    """Repeats the command of `finished_run`, on a copy, with further options."""

    def run_pipeline(*options, fails=False):
        return call_cli("run", *TINY, *options, fails=fails)

    return run_pipeline


def get_executed_stages(result):
    lines = result.stderr.splitlines()
    return [line.removesuffix("...") for line in lines if line.endswith("...")]


def read_files(directory):
    paths = Path(directory).rglob("*")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def test_run_learns_and_records_each_stage(finished_run):
    stages = read_stages(finished_run / "run")
    assert list(stages) == STAGE_NAMES
    assert stages["evaluate"]["figures"]["bleu"] > 80
    assert stages["train"]["figures"]["steps"] == 200
    assert stages["push"]["path"] == str(finished_run / "run/serving/1")
    manifest = json.loads(Path(stages["export"]["path"] + ".json").read_text())
    assert set(manifest["lineage"]["arguments"]) >= {"settings", "trained", "languages"}
    stored = finished_run.glob("run/**/*.json")
    assert not any(str(finished_run.parent) in path.read_text() for path in stored)


def test_rerun_of_moved_run_executes_nothing(run_pipeline):
    assert get_executed_stages(run_pipeline()) == []
    assert [path.name for path in Path("run/serving").glob("[0-9]*")] == ["1"]


@pytest.mark.parametrize(
    ("assignment", "stage", "action"),
    [
        ("ingest.max_words=50", "ingest", "would run"),
        ("vocabulary.source_size=400", "vocabulary", "would run"),
        ("train.seed=2", "train", "would start a new model"),
        ("train.max_steps=3", "train", "would start a new model"),
        ("train.max_steps=300", "train", "would continue from its checkpoint"),
        ("model.reverse_source=true", "train", "would start a new model"),
        ("export.beam_size=2", "export", "would run"),
        ("push.min_bleu=1", "push", "would add the model"),
    ],
)
def test_dry_run_starts_at_stage_of_changed_setting(
    run_pipeline, assignment, stage, action
):
    files_before = read_files(".")
    lines = run_pipeline("--set", assignment, "--dry-run").stdout.splitlines()
    first_pending = next(line for line in lines if "up to date" not in line)
    assert first_pending.startswith(f"{stage:<10} {action}")
    assert read_files(".") == files_before


def test_dry_run_disables_downloads_only_while_it_runs(run_fake_pipeline):
    run_fake_pipeline("--dry-run")
    assert downloads.allowed.get()


def test_dry_run_reports_new_training_from_refitting(run_fake_pipeline):
    run_fake_pipeline(train__max_minutes=0.005)
    files_before = read_files(".")
    similar = run_fake_pipeline("--dry-run", train__max_minutes=0.015)
    assert "would continue from its checkpoint" in similar.stdout
    assert "new training" not in similar.stderr
    # With the same vocabulary, the plan reaches the train stage.
    longer = run_fake_pipeline(
        "--dry-run", train__max_minutes=120, vocabulary__largest_size=2000
    )
    assert "would start a new model" in longer.stdout
    assert "a new training starts beside the earlier one" in longer.stderr
    assert read_files(".") == files_before


def test_changed_setting_reruns_only_dependent_stages(run_fake_pipeline):
    run_fake_pipeline()
    result = run_fake_pipeline(export__beam_size=2)
    assert get_executed_stages(result) == ["export", "evaluate"]
    assert Path("run/serving/2").exists()


def test_unchanged_stage_output_reruns_no_later_stage(run_pipeline):
    # No pair is this long.
    assert get_executed_stages(run_pipeline("--set=ingest.max_words=50")) == ["ingest"]
    assert not Path("run/serving/2").exists()


def test_changed_corpus_byte_reruns_only_dependent_stages(run_pipeline):
    evaluation = Path(read_stages("run")["evaluate"]["path"])
    test_sources = (evaluation / "sources.txt").read_text().splitlines()
    sources = Path("corpus.en").read_text().splitlines()
    is_in_test_set = [source in test_sources for source in sources]

    def change_target(index):
        targets = Path("corpus.fr").read_text().splitlines(keepends=True)
        targets[index] = targets[index].replace(".", "!")
        Path("corpus.fr").write_text("".join(targets))

    change_target(is_in_test_set.index(True))
    assert get_executed_stages(run_pipeline()) == ["ingest", "evaluate"]
    change_target(is_in_test_set.index(False))
    result = run_pipeline("--until=transform")
    assert get_executed_stages(result) == ["ingest", "vocabulary", "transform"]
    assert "train      would start a new model\n" in run_pipeline("--dry-run").stdout


def test_truncated_and_corrupted_artifacts_are_rebuilt(run_pipeline, call_cli):
    records = next(Path().glob("run/artifacts/transform/*/*/*.tfrecord"))
    weights = next(Path().glob("run/artifacts/export/*/variables/*.data-*"))
    expected_records, expected_weights = records.read_bytes(), weights.read_bytes()
    records.write_bytes(expected_records[:-1])
    weights.write_bytes(bytes(len(expected_weights)))
    assert call_cli("status", "run").stdout.count("damaged") == 2
    result = run_pipeline("--until=export")
    assert get_executed_stages(result) == ["transform", "export"]
    assert records.read_bytes() == expected_records
    assert weights.read_bytes() == expected_weights


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"corpus.fr": None}, "No file"),
        ({"corpus.fr": ""}, "600"),
        ({"corpus.fr": "un.\ndeux.\n"}, "600"),
        ({"corpus.en": "", "corpus.fr": ""}, "no sentence"),
    ],
)
def test_invalid_corpus_gives_one_message_and_keeps_run(run_pipeline, contents, cause):
    files_before, stages_before = read_files("run"), read_stages("run")
    del files_before[Path("run/run.json")]  # It lists the directory that ingest began.
    for name, content in contents.items():
        if content is None:
            Path(name).unlink()
        else:
            Path(name).write_text(content)
    stderr = run_pipeline(fails=True).stderr
    [message] = stderr.removeprefix("ingest...\n").splitlines()
    assert "corpus.fr" in message
    assert cause in message
    assert files_before.items() <= read_files("run").items()
    assert read_stages("run") == stages_before


def test_concurrent_run_in_same_directory_is_refused(run_pipeline):
    with filelock.FileLock("run/.lock"):
        assert "Another run" in run_pipeline(fails=True).stderr


def test_runs_share_a_store(call_cli, working_directory):
    options = "--output=other", "--store=run/artifacts", "--until=transform"
    assert call_cli("run", *TINY_SETTINGS, *options).stderr.count("up to date") == 3
    assert read_stages("other")["ingest"] == read_stages("run")["ingest"]


def test_first_corpus_sets_direction_of_others(call_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [("EN", "FR"), *((f"word {index}", f"mot {index}") for index in range(40))]
    Path("a.csv").write_text("".join(f"{en},{fr}\n" for en, fr in rows))
    Path("b.csv").write_text("".join(f"{fr},{en}\n" for en, fr in rows))
    call_cli("run", "--train=a.csv", "--train=b.csv", "--until=ingest")
    metrics = read_stages("runs/small")["ingest"]["figures"]
    assert (metrics["pairs_read"], metrics["pairs_kept"]) == (80, 40)


def test_fitted_settings_are_reused_only_while_suitable(run_fake_pipeline):
    def get_fitted_lines(output, max_minutes):
        result = run_fake_pipeline(
            "--until=ingest", output=output, train__max_minutes=max_minutes
        )
        return [line for line in result.stderr.splitlines() if "fitted" in line]

    [trial] = get_fitted_lines("a", 0.005)
    [fresh] = get_fitted_lines("b", 0.015)
    assert get_fitted_lines("a", 0.015) == [trial] != [fresh]
    notice, refitted = get_fitted_lines("a", 120)
    assert "a new training starts beside the earlier one" in notice
    assert get_fitted_lines("c", 120) == [refitted]
    Path("a/run.json").unlink()
    assert get_fitted_lines("a", 0.015) == [trial]


def test_lowered_limit_starts_new_training_and_keeps_longer_one(run_fake_pipeline):
    run_fake_pipeline(train__max_steps=200)
    [longer] = Path("run/training").iterdir()
    files_before = read_files(longer)
    assert "past train.max_steps" in run_fake_pipeline(train__max_steps=3).stderr
    assert Path(f"{longer}-2/member-0/checkpoints/step-00000003.npz").exists()
    assert read_files(longer) == files_before
