"""Write the generated pictures as PNG files with COCO-style boxes, in the layout that --data reads."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from compgen_scl._command import command, new_parser, tell

__all__: list[str] = []


@command
def main(argv: Sequence[str]) -> None:
    parser = new_parser("export", __doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    folder = parser.parse_args(argv).folder

    from compgen_scl.vrr.generator import RECIPES, generate
    from compgen_scl.vrr.writer import write_folder

    write_folder(folder, ((split, generate(split)) for split in RECIPES))
    tell(f"Wrote {sum(recipe.size for recipe in RECIPES.values())} pictures in {len(RECIPES)} splits to {folder}")


if __name__ == "__main__":
    sys.exit(main())
