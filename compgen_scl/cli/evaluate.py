"""Score a saved run on every split of its own data, or of other data."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from compgen_scl.cli.command import command, new_parser, print_json
from compgen_scl.cli.flags import add_override_flags, add_own_flags, overrides_from_flags
from compgen_scl.training.run_folder import RunFolder

_OVERRIDES = ("data", "text_field", "question_field", "answer_field", "engine", "provenance", "k", "worlds", "device")


@command
def main(argv: Sequence[str]) -> None:
    parser = new_parser("evaluate", __doc__)
    parser.add_argument("RUN", type=Path, help="the folder that train wrote")
    add_override_flags(parser, _OVERRIDES)
    own_flags = add_own_flags(parser, argv, besides=_OVERRIDES)
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")
    arguments, unknown = parser.parse_known_args(argv)
    if unknown:
        hint = "" if arguments.task else "; the flags of your own task need its --task"
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    folder = RunFolder(arguments.RUN)  # In capitals, so that a task may have a setting called `run`.
    task, settings = folder.read_settings(arguments.task, **overrides_from_flags(arguments, _OVERRIDES))

    from compgen_scl.cli.scores import print_scores
    from compgen_scl.training.data_flags import evaluate_with_flags

    with redirect_stdout(sys.stderr):
        flags = overrides_from_flags(arguments, own_flags)
        result = evaluate_with_flags(folder, task, settings, flags, own_data="data" not in arguments)
    if arguments.json:
        print_json(result)
    else:
        print_scores(result)
