"""Run a Scallop program and print its queried relations, or all of them if it has no query."""

from __future__ import annotations

import decimal
import json
import math
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from compgen_scl._collector import rare_collections
from compgen_scl._console import log, printable
from compgen_scl.cli.command import command, new_parser
from compgen_scl.cli.listing import EncodedListing, RowListing, json_of, json_value, text_of

if TYPE_CHECKING:
    from compgen_scl.engine import Absence, Context, Derivation, Profile, World

_NOT_ALL_EXACT = "Probabilities are exact, except where a row says otherwise."


class _Report(NamedTuple):
    provenance: str
    relations: Mapping[str, RowListing | EncodedListing]
    why: list[Derivation]
    why_not: list[Absence]
    profile: Profile | None
    evidence: str | None = None
    world: World | None = None
    """If the relations are those of the likeliest world."""


def _parser() -> ArgumentParser:
    parser = new_parser("run", __doc__)
    parser.add_argument("file", metavar="FILE.scl")
    usual = "auto if the program states a probability, and otherwise unit"
    parser.add_argument("--provenance", help=f"a name, or file.py:Class (default: {usual})")
    parser.add_argument("--k", type=int, help="proofs kept or shown for each row (default: 3); alone, it means top-k")
    parser.add_argument("--worlds", type=int, default=4096, help="how many are drawn, if any are (default: 4096)")
    parser.add_argument("--seed", type=int, default=0, help="of whatever is sampled (default: 0)")
    parser.add_argument("--query", action="append", metavar="RELATION", help="print this relation; may be repeated")
    parser.add_argument("--explain", action="store_true", help="show the best proofs of each row")
    parser.add_argument("--json", action="store_true", help="write only JSON to standard output")
    parser.add_argument("--limit", action="append", type=_limit, default=[], metavar="NAME=N", help="raise a limit")
    evidence = "condition on a row, as 'wet()' or 'not rain()'; may be repeated"
    parser.add_argument("--given", action="append", default=[], metavar="ROW", help=evidence)
    parser.add_argument("--likeliest-world", action="store_true", help="print the rows of the likeliest world")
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
@rare_collections()
def main(argv: Sequence[str]) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    explains = arguments.explain or arguments.why or arguments.why_not or arguments.profile or arguments.show_plan
    if explains and (arguments.given or arguments.likeliest_world):
        parser.error("--given and --likeliest-world do not go with --explain or the debugging flags")

    from compgen_scl.engine import ScallopWarning

    with warnings.catch_warnings():
        warnings.simplefilter("default", ScallopWarning)
        warnings.showwarning = lambda message, *_: log(f"warning: {message}")  # type: ignore[assignment]
        report = _report(arguments)
    if arguments.json:
        for text in _as_json(report):
            print(text, end="")
    else:
        for text in _as_text(report, arguments):
            print(printable(text))


def _report(arguments: Namespace) -> _Report:
    context, evidence = _context(arguments), " and ".join(arguments.given) or None
    if arguments.likeliest_world or evidence:
        return _report_given(context, evidence, arguments)
    profiles = arguments.profile or arguments.show_plan
    return _Report(
        str(context.provenance),
        {} if profiles or arguments.why or arguments.why_not else _listings(context, arguments),
        list(map(context.why, arguments.why)),
        list(map(context.why_not, arguments.why_not)),
        context.profile(arguments.query) if profiles else None,
    )


def _report_given(context: Context, evidence: str | None, arguments: Namespace) -> _Report:
    relations, world = context.outputs(arguments.query), None
    if arguments.likeliest_world:
        world = context.likeliest_world(evidence)
        listings = {relation: RowListing(world[relation]) for relation in relations}
    else:
        context.current_run().given(evidence).compute(relations)
        listings = {relation: _tagged_listing(context, relation, False, evidence) for relation in relations}
    return _Report(str(context.provenance), listings, [], [], None, evidence, world)


def _context(arguments: Namespace) -> Context:
    from compgen_scl.engine import Context, Limits

    k, limits = 3 if arguments.k is None else arguments.k, Limits(**dict(arguments.limit))
    context = Context(arguments.provenance or "unit", k=k, worlds=arguments.worlds, limits=limits, seed=arguments.seed)
    context.import_file(arguments.file)
    if arguments.provenance or not (arguments.given or arguments.likeliest_world or context.states_probabilities()):
        return context
    return context.clone("auto" if arguments.k is None or arguments.explain else "topkproofs")


def _listings(context: Context, arguments: Namespace) -> Mapping[str, RowListing | EncodedListing]:
    context.run(arguments.query)
    return {relation: _listing(context, relation, arguments.explain) for relation in context.computed_relations()}


def _listing(context: Context, relation: str, explain: bool) -> RowListing | EncodedListing:
    if context.provenance == "proofs":
        found = context.relation(relation)
        return RowListing([row for _, row in found], proofs=[proofs for proofs, _ in found])
    if context.provenance == "unit" and not explain and (rows := context.current_run().result(relation).rows[0]):
        return EncodedListing(rows)
    return _tagged_listing(context, relation, explain)


def _tagged_listing(context: Context, relation: str, explain: bool, evidence: str | None = None) -> RowListing:
    proofs, tags = (
        context.proofs(relation) if explain else None,
        context.current_run().given(evidence).numbers(relation),
    )
    listing = RowListing(
        list(tags), list(tags.values()), () if proofs is None else [proofs.get(row, []) for row in tags]
    )
    if (precision := context.precision(relation, given=evidence)) is None:
        return listing
    errors = [None if math.isnan(error) else error for error in precision.standard_errors.tolist()]
    return replace(listing, methods=precision.methods.tolist(), standard_errors=errors)


def _as_text(report: _Report, arguments: Namespace) -> Iterator[str]:
    if report.evidence:
        yield f"// Given {' '.join(report.evidence.split())}."
    if report.world:
        digits = decimal.Context(prec=6)  # A float would underflow for a world of a few thousand facts.
        probability = digits.exp(decimal.Decimal(report.world.log_probability)).normalize()
        yield f"// The likeliest world, whose probability is {probability:g}."
    elif report.provenance == "auto":
        blocks = (block for listing in report.relations.values() for block in listing.blocks())
        if methods := {method for block in blocks for method in block.methods or [""]}:
            yield "// " + ("Exact probabilities." if methods == {"exact"} else _NOT_ALL_EXACT)
    for relation, listing in report.relations.items():
        yield from text_of(relation, listing, report.provenance)
    yield from map(str, [*report.why, *report.why_not])
    if arguments.profile:
        yield str(report.profile)
    for rule in report.profile.rules if report.profile and arguments.show_plan else ():
        yield "\n  ".join([f"{rule.location}: {rule.rule}", *rule.plan.splitlines()])


def _as_json(report: _Report) -> Iterator[str]:
    world = report.world
    extras = {
        "given": report.evidence,
        "likeliest_world": world and {"probability": world.probability, "log_probability": world.log_probability},
        "why": [list(_json_steps(derivation)) for derivation in report.why],
        "why_not": [{"text": each.text, "attempts": list(map(asdict, each.attempts))} for each in report.why_not],
        "profile": report.profile and list(map(asdict, report.profile.rules)),
    }
    yield f'{{\n  "format": 1,\n  "provenance": {json.dumps(report.provenance)},\n  "relations": '
    yield from json_of(report.relations)
    for key, value in extras.items():
        if value:
            yield f',\n  "{key}": ' + json.dumps(value, indent=2, allow_nan=False).replace("\n", "\n  ")
    yield "\n}\n"


def _json_steps(derivation: Derivation) -> Iterator[dict[str, Any]]:
    """A flat list, because a derivation may be deeper than a reader of JSON allows."""
    for depth, step, is_repeat in derivation.walk():
        place = {"depth": depth, "repeat": is_repeat, "kind": step.kind, "location": step.location, "rule": step.rule}
        yield {"text": step.text, "tag": json_value(step.tag), **place}
