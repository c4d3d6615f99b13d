"""Run Python with `import scallopy` meaning this engine, there and in every process that it starts."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Sequence

from compgen_scl.cli.command import command, new_parser


@command
def main(argv: Sequence[str]) -> int:
    parser = new_parser("python", __doc__)
    parser.add_argument(
        "words", nargs="*", metavar="WORD", help="what Python is given: SCRIPT.py, -m MODULE, and so on"
    )
    if argv[:1] and argv[0] in ("-h", "--help"):
        parser.parse_args(argv[:1])

    from compgen_scl.engine.alias import ALIAS_FOLDER

    path = os.pathsep.join(filter(None, [str(ALIAS_FOLDER), os.environ.get("PYTHONPATH")]))
    words, environment = [sys.executable, *argv], os.environ | {"PYTHONPATH": path}
    if os.name == "posix":  # Python takes this process's place, and so gets its signals.
        os.execve(sys.executable, words, environment)
    return subprocess.run(words, env=environment).returncode
