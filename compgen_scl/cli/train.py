"""Train a task from its answers alone, score it on every split and save the run."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from compgen_scl._console import printable
from compgen_scl.cli.command import command, new_parser, print_json
from compgen_scl.cli.flags import add_task_flags, given_settings, overrides_from_flags, settings_from_flags
from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import short_name
from compgen_scl.tasks.settings import Settings, flag
from compgen_scl.training.run_folder import SETTINGS, RunFolder


@command
def main(argv: Sequence[str]) -> None:
    parser = new_parser("train", __doc__)
    add_task_flags(parser, argv, required=False)
    parser.add_argument(
        "--out", type=Path, metavar="FOLDER", help="the run folder (default: a new one, runs/TASK or runs/TASK-2, ...)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the run in --out once this one has finished")
    parser.add_argument("--resume", type=Path, metavar="RUN", help="go on from the last epoch that a run finished")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    arguments = parser.parse_args(argv)
    if arguments.task is None and arguments.resume is None:
        parser.error("the following arguments are required: --task")
    task, settings = _resumed(arguments) if arguments.resume else (arguments.task, settings_from_flags(arguments))

    from compgen_scl.cli.scores import print_scores
    from compgen_scl.training.trainer import resume, train

    with redirect_stdout(sys.stderr):
        if arguments.resume:
            result = resume(task, settings, RunFolder(arguments.resume))
        else:
            result = train(task, settings, arguments.out, arguments.overwrite)
    if arguments.json:
        print_json(result)
    else:
        print_scores(result)
        _print_summary(result)


def _resumed(arguments: Namespace) -> tuple[str, Settings]:
    """Give the task and settings to resume with. Only the device and the paths of the data and semiring may change."""
    folder = RunFolder(arguments.resume)
    if arguments.overwrite or arguments.out not in (None, folder.path):
        raise InputError("--resume goes on in the run's own folder; leave out --out and --overwrite")
    task, settings = folder.read_settings(arguments.task, **overrides_from_flags(arguments, ("provenance", "engine")))
    given = given_settings(arguments, task)
    saved = type(settings).from_saved(folder.read_json(SETTINGS)["settings"]).saved()
    asked = settings.replace(**given).portable().saved()
    for name in sorted(given.keys() - {"device", "data"}):
        same = (
            short_name(asked[name]) == short_name(saved[name]) if name == "provenance" else asked[name] == saved[name]
        )
        if not same:
            raise InputError(f"{folder.path} has {flag(name)} {saved[name]}, and --resume cannot change that")
    return task, settings.replace(**overrides_from_flags(arguments, ("device", "data")))


def _print_summary(result: Mapping[str, Any]) -> None:
    print()
    stages = result["training"].values()
    for unexplained, examples in dict.fromkeys((stage["unexplained"], stage["examples"]) for stage in stages):
        if unexplained:
            print(f"Training examples that the logic cannot explain: {unexplained} of {examples}.")
    for stage in stages:
        if stage["skipped_steps"]:
            print(f"Steps skipped because the loss or gradient was not finite: {stage['skipped_steps']}.")
    timings = result["timings"]
    print(f"Took {timings['total_seconds']:.0f} s, of which training {timings['training_seconds']:.0f} s.")
    print(printable(f"Saved in {result['run']}"))
