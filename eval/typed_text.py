"""Retype the training and dev problems as people do, and give the share that is still read as the same story."""

from __future__ import annotations

import re
import sys
import textwrap
from argparse import ArgumentParser
from collections.abc import Callable, Sequence

from rich.console import Console

from compgen_scl._console import printable
from compgen_scl.cli.command import command, print_json
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import read_story
from compgen_scl.tasks.wps.datasets import load_dataset
from eval.report import FORMAT, table

_ACCENTS_AND_QUOTES = str.maketrans({"e": "é", "o": "ö", "'": "\u2019"})


def _without_stops(text: str) -> str:
    return re.sub(r"[.?!](?!\d)", "", text)


def _without_punctuation(text: str) -> str:
    return re.sub(r"[,;](?!\d)", "", _without_stops(text))


def _question_first(text: str) -> str:
    """A question that has a quantity in it, or that does not start with "How", stays where it is."""
    return re.sub(r"(.*) (How [^.?\d]*\?)$", r"\2 \1", text)


VARIATIONS: dict[str, Callable[[str], str]] = {
    "lower case": str.lower,
    "ALL CAPS": str.upper,
    "Title Case": lambda text: re.sub(r"(?<!')\b[a-z]", lambda letter: letter[0].upper(), text),
    "accents and curly quotes": lambda text: f"\u201c{text.translate(_ACCENTS_AND_QUOTES)}\u201d",
    "line breaks": lambda text: textwrap.fill(text, 20, break_on_hyphens=False),
    "question first": _question_first,
    "no stops or question marks": _without_stops,
    "no punctuation": _without_punctuation,
    "question first, no stops": lambda text: _without_stops(_question_first(text)),
    "lower case, no punctuation": lambda text: _without_punctuation(text).lower(),
}


def unchanged(texts: Sequence[str], vary: Callable[[str], str]) -> float:
    return sum(read_story(vary(text)) == read_story(text) for text in texts) / len(texts)


@command
def main(argv: Sequence[str]) -> None:
    parser = ArgumentParser(prog="python -m eval.typed_text", description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", default="bundled", help="a data set or a file (default: bundled)")
    parser.add_argument("--splits", nargs="+", default=["train", "dev"], help="(default: train dev)")
    parser.add_argument("--json", action="store_true", help="write the results as JSON")
    args = parser.parse_args(argv)

    splits = load_dataset(args.data).splits
    if missing := [split for split in args.splits if split not in splits]:
        parser.error(printable(f"{args.data} has no split called {missing[0]}; it has {', '.join(splits)}"))
    texts = [problem.text for split in args.splits for problem in splits[split]]
    shares = {name: unchanged(texts, vary) for name, vary in VARIATIONS.items()}
    if args.json:
        print_json({"format": FORMAT, "data": args.data, "problems": len(texts), "unchanged": shares})
        return
    rows = [(name, f"{100 * share:.1f}") for name, share in shares.items()]
    Console(markup=False).print(table(f"Of {len(texts)} problems", ("Typed with", "Unchanged, %"), rows))


if __name__ == "__main__":
    sys.exit(main())
