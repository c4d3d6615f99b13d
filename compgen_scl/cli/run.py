"""Run a Scallop program and print its queried relations, or all of them if it has no query."""

from __future__ import annotations

import math
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any, NamedTuple

from compgen_scl._console import printable, tell
from compgen_scl.cli.command import command, new_parser, print_json

if TYPE_CHECKING:
    from compgen_scl.engine import Absence, Context, Derivation, Profile, Proof
    from compgen_scl.engine.facts import Row

_NOT_ALL_EXACT = "Probabilities are exact, except where a row says otherwise."


class _Result(NamedTuple):
    row: Row
    tag: float | None
    proofs: Sequence[Proof] | None
    method: str | None = None
    standard_error: float | None = None
    """These two are as in `Precision`, and are None where that says nothing."""


class _Report(NamedTuple):
    provenance: str
    relations: dict[str, list[_Result]]
    why: list[Derivation]
    why_not: list[Absence]
    profile: Profile | None


def _parser() -> ArgumentParser:
    parser = new_parser("run", __doc__)
    parser.add_argument("file", metavar="FILE.scl")
    usual = "auto if the program states a probability, and otherwise unit"
    parser.add_argument("--provenance", help=f"a name, or file.py:Class (default: {usual})")
    parser.add_argument("--k", type=int, help="proofs kept or shown for each row (default: 3); alone, it means top-k")
    parser.add_argument("--worlds", type=int, default=4096, help="how many are drawn, if any are (default: 4096)")
    parser.add_argument("--seed", type=int, default=0, help="of the samplers, and of sampledworlds (default: 0)")
    parser.add_argument("--query", action="append", metavar="RELATION", help="print this relation; may be repeated")
    parser.add_argument("--explain", action="store_true", help="show the best proofs of each row")
    parser.add_argument("--json", action="store_true", help="write only JSON to standard output")
    parser.add_argument("--limit", action="append", type=_limit, default=[], metavar="NAME=N", help="raise a limit")
    debugging = parser.add_argument_group("debugging", "These replace the relations. A ROW is an atom: 'path(0, _)'.")
    debugging.add_argument("--why", action="append", default=[], metavar="ROW", help="show how it is derived")
    debugging.add_argument("--why-not", action="append", default=[], metavar="ROW", help="show where each rule fails")
    debugging.add_argument("--profile", action="store_true", help="show the time, groundings and rows of each rule")
    debugging.add_argument("--show-plan", action="store_true", help="show the joins that each rule ran")
    return parser


def _limit(text: str) -> tuple[str, int]:
    from compgen_scl.engine import Limits

    names = [limit.name for limit in fields(Limits)]
    name, _, number = text.partition("=")
    if name not in names or not number.isdecimal():
        raise ArgumentTypeError(f"write NAME=N, with a whole number and one of: {', '.join(names)}")
    return name, int(number)


@command
def main(argv: Sequence[str]) -> None:
    arguments = _parser().parse_args(argv)

    from compgen_scl.engine import ScallopWarning

    with warnings.catch_warnings():
        warnings.simplefilter("default", ScallopWarning)
        warnings.showwarning = lambda message, *_: tell(f"warning: {message}")  # type: ignore[assignment]
        report = _report(arguments)
    if arguments.json:
        print_json({"format": 1, "provenance": report.provenance, **_as_json(report)})
    else:
        for text in _as_text(report, arguments):
            print(printable(text))


def _report(arguments: Namespace) -> _Report:
    import torch

    torch.manual_seed(arguments.seed % 2**63)
    context = _context(arguments)
    profiles = arguments.profile or arguments.show_plan
    relations = [] if profiles or arguments.why or arguments.why_not else context._run(arguments.query)
    return _Report(
        str(context.provenance),
        {relation: _results(context, relation, arguments.explain) for relation in relations},
        list(map(context.why, arguments.why)),
        list(map(context.why_not, arguments.why_not)),
        context.profile(arguments.query) if profiles else None,
    )


def _context(arguments: Namespace) -> Context:
    from compgen_scl.engine import Context, Limits

    k, limits = 3 if arguments.k is None else arguments.k, Limits(**dict(arguments.limit))
    context = Context(arguments.provenance or "unit", k=k, worlds=arguments.worlds, limits=limits)
    context.import_file(arguments.file)
    if arguments.provenance or not context.states_probabilities():
        return context
    return context.clone("auto" if arguments.k is None or arguments.explain else "topkproofs")


def _results(context: Context, relation: str, explain: bool) -> list[_Result]:
    found = context.relation(relation)
    if context.provenance == "proofs":
        return [_Result(row, None, proofs) for proofs, row in found]
    proofs = context.proofs(relation) if explain else None
    results = [
        _Result(row, tag, None if proofs is None else proofs.get(row, []))
        for row, tag in context._as_numbers(found).items()
    ]
    if (precision := context.precision(relation)) is None:
        return results
    return [
        result._replace(method=method, standard_error=None if math.isnan(error) else error)
        for result, method, error in zip(
            results, precision.methods.tolist(), precision.standard_errors.tolist(), strict=True
        )
    ]


def _as_text(report: _Report, arguments: Namespace) -> Iterator[str]:
    methods = {result.method for results in report.relations.values() for result in results}
    if report.provenance == "auto" and methods:
        yield "// " + ("Exact probabilities." if methods == {"exact"} else _NOT_ALL_EXACT)
    for relation, results in report.relations.items():
        yield (
            "\n".join(line for result in results for line in _lines(relation, result, report.provenance))
            or f"// {relation} is empty"
        )
    yield from map(str, [*report.why, *report.why_not])
    if arguments.profile:
        yield str(report.profile)
    for rule in report.profile.rules if report.profile and arguments.show_plan else ():
        yield "\n  ".join([f"{rule.location}: {rule.rule}", *rule.plan.splitlines()])


def _lines(relation: str, result: _Result, provenance: str) -> Iterator[str]:
    from compgen_scl.engine.syntax.printer import show_fact

    row, tag, proofs, method, error = result
    prefix = "" if tag is None else f"{tag}::" if isinstance(tag, int) else f"{tag:.6g}::"
    is_noted = error or (provenance == "auto" and method != "exact")
    note = f"  // {method}" + (f", standard error {error:.2g}" if error else "") if is_noted else ""
    yield prefix + show_fact(relation.partition("(")[0], row) + note
    for proof in proofs or ():
        literals = [*(show_fact(*fact) for fact in proof.facts), *(f"not {show_fact(*fact)}" for fact in proof.negated)]
        weight = "" if proof.probability == 1 else f"  ({proof.probability:.6g})"
        yield f"    because {' and '.join(literals) or 'it is certain'}{weight}"


def _as_json(report: _Report) -> dict[str, Any]:
    debugging = {
        "why": [list(_json_steps(derivation)) for derivation in report.why],
        "why_not": [{"text": each.text, "attempts": list(map(asdict, each.attempts))} for each in report.why_not],
        "profile": report.profile and list(map(asdict, report.profile.rules)),
    }
    relations = {relation: list(map(_json_result, rows)) for relation, rows in report.relations.items()}
    return {"relations": relations} | {key: value for key, value in debugging.items() if value}


def _json_steps(derivation: Derivation) -> Iterator[dict[str, Any]]:
    """A flat list, because a derivation may be deeper than a reader of JSON allows."""
    for depth, step, is_repeat in derivation.walk():
        place = {"depth": depth, "repeat": is_repeat, "kind": step.kind, "location": step.location, "rule": step.rule}
        yield {"text": step.text, "tag": _json_value(step.tag), **place}


def _json_result(result: _Result) -> dict[str, Any]:
    entry: dict[str, Any] = {"row": _json_row(result.row)}
    if result.tag is not None:
        entry["tag"] = _json_value(result.tag)
    if result.method is not None:
        entry |= {"method": result.method, "standard_error": result.standard_error}
    if result.proofs is not None:
        entry["proofs"] = [
            {
                "probability": proof.probability,
                "facts": [[relation, _json_row(row)] for relation, row in proof.facts],
                "negated": [[relation, _json_row(row)] for relation, row in proof.negated],
            }
            for proof in result.proofs
        ]
    return entry


def _json_row(row: Row) -> list[Any]:
    return list(map(_json_value, row))


def _json_value(value: Any) -> Any:
    """JSON has no infinity, so it is written as a string."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
