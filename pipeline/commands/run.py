import itertools
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from seq2seq.components.errors import NotDownloadedError
from seq2seq.components.progress import print_result
from seq2seq.pipeline.api import create_runner
from seq2seq.pipeline.commands.options import CORPUS_HELP, Assignments, Languages
from seq2seq.pipeline.config import list_presets
from seq2seq.pipeline.overrides import add_corpus_options, parse_assignments
from seq2seq.pipeline.publishing import read_evaluation
from seq2seq.pipeline.record import RunRecord
from seq2seq.pipeline.settings import Config
from seq2seq.serving.resolution import resolve_model

_EXAMPLE_COUNT = 3
_HeldOutCorpus = Annotated[
    str | None, Option(metavar="CORPUS", help="By default, held out from --train.")
]


def main(
    context: Context,
    preset: Annotated[
        str | None,
        Argument(help=f"{', '.join(list_presets())}, or a YAML file."),
    ] = None,
    train: Annotated[list[str], Option(metavar="CORPUS", help=CORPUS_HELP)] = [],
    dev: _HeldOutCorpus = None,
    test: _HeldOutCorpus = None,
    languages: Languages = None,
    output: Annotated[
        Path | None, Option(metavar="RUN", help="By default, runs/PRESET.")
    ] = None,
    store: Annotated[
        str | None,
        Option(help="A directory or URL for the data stages; by default in RUN."),
    ] = None,
    assignments: Assignments = [],
    until: Annotated[
        str, Option(metavar="STAGE", help="The last stage to run.")
    ] = "push",
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only print what would run.")
    ] = False,
) -> None:
    overrides = add_corpus_options(
        parse_assignments(assignments),
        train=train,
        dev=dev,
        test=test,
        languages=languages,
    )
    try:
        with create_runner(
            preset, overrides, output, store, context.obj, allow_downloads=not dry_run
        ) as runner:
            if dry_run:
                for stage_name, action in runner.plan(until).items():
                    print(f"{stage_name:<10} {action}")
                return
            record = runner.run(until)
    except NotDownloadedError as error:
        [url] = error.args
        print_result(f"Every stage would run, after downloads that start with {url}")
        return
    if until == "push" and record.stages:
        _print_examples(record, runner.directory, runner.config)
        _print_next_commands(record, runner.directory, runner.config)


def _print_examples(record: RunRecord, run: Path, config: Config) -> None:
    evaluation = read_evaluation(run, record)
    assert evaluation
    test_sentences = "sentences never trained on"
    if config.fine_tune:
        test_sentences = (
            "sentences held out from fine-tuning, which the base model may have been "
            "trained on"
        )
    print_result(f"\nBLEU {evaluation.scores['bleu']:.1f} on {test_sentences}:")
    examples = zip(evaluation.test_set.sources, evaluation.translations, strict=True)
    for source, translation in itertools.islice(examples, _EXAMPLE_COUNT):
        print_result(f"\n  {source}\n  {translation}")


def _print_next_commands(record: RunRecord, run: Path, config: Config) -> None:
    version = run / record.stages["push"].path
    # After a rollback, the run means another model than the one just shown.
    model = run if resolve_model(run).path.samefile(version) else version
    program = _get_program_name()
    quoted_model = shlex.quote(str(model))
    print_result(f"\nReport:     {run / record.stages['evaluate'].path}/report.html")
    print_result(f"Translate:  {program} translate {quoted_model}")
    print_result(f"Serve:      {program} serve {quoted_model}")
    if config.preset == "demo":
        print_result(f"Your own:   {program} run --train corpus.en,corpus.fr")


def _get_program_name() -> str:
    """Returns the path by which this program was called, if it is not on the PATH."""
    path = Path(sys.argv[0])
    if shutil.which("seq2seq") == str(path) or path.name != "seq2seq":
        return "seq2seq"
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return shlex.quote(str(path))
