"""Print the path of each Scallop program that ships with the package."""

from __future__ import annotations

from collections.abc import Sequence

from compgen_scl._shipped import program_path, shipped_programs
from compgen_scl.cli.command import command, new_parser, print_json

_FORMAT = 1


@command
def main(argv: Sequence[str]) -> None:
    parser = new_parser("programs", __doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as accumulator.scl (default: all of them)")
    parser.add_argument("--json", action="store_true", help="print the paths as JSON, by name")
    arguments = parser.parse_args(argv)

    paths = [program_path(name) for name in arguments.names or shipped_programs()]
    if arguments.json:
        print_json({"format": _FORMAT, "programs": {path.name: str(path) for path in paths}})
    else:
        print(*paths, sep="\n")
