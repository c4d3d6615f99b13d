"""The provenance `difftopkproofsdebug`, under which each fact is given a number, and proofs come back as numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.debugging.proofs import Proof
from compgen_scl.engine.values.arrays import is_tensor
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.facts import Fact, Row, tagged_row

Numbered = list[tuple[Fact, int]]
Literals = list[tuple[bool, int | Fact]]
"""Whether each fact must hold, and its number. One that has none, such as the program's own, stands for itself."""

_HINT = "Under `difftopkproofsdebug`, give a list of `((probability, id), row)`."


def split_numbers(relation: str, elements: Iterable[Any]) -> tuple[list[tuple[Any, Row]], Numbered]:
    """Give the facts with plain tags, and their numbers."""
    facts, numbered = [], []
    for tag, row in (tagged_row(relation, element) for element in elements):
        match tag:
            case (probability, int() as number):
                facts.append((probability, row))
                numbered.append(((relation, row), number))
            case None:
                facts.append((None, row))
            case _:
                raise new_error(f"a fact of `{relation}` has the tag {tag!r:.60}, which has no id", _HINT)
    return facts, numbered


def split_inputs(inputs: Mapping[str, Any], certain: Iterable[str]) -> tuple[dict[str, Any], dict[int, Numbered]]:
    """Give a module's inputs with plain tags, and each sample's numbers."""
    plain = dict(inputs)
    numbered: dict[int, Numbered] = {}
    for relation in inputs.keys() - certain:
        batch, plain[relation] = inputs[relation], []
        if not isinstance(batch, list | tuple) or any(map(is_tensor, batch)):
            raise new_error(f"the facts of `{relation}` have no ids", _HINT)
        for sample, elements in enumerate(batch):
            facts, own = split_numbers(relation, elements)
            plain[relation].append(facts)
            numbered.setdefault(sample, []).extend(own)
    return plain, numbered


def in_numbers(
    proofs: Mapping[Row, Sequence[Proof]], numbered: Iterable[tuple[Fact, int]], program: Program
) -> dict[Row, list[Literals]]:
    numbers: dict[Fact, int] = {}
    for (relation, row), number in numbered:
        if numbers.setdefault((relation, program.row(relation, row)), number) != number:
            raise new_error(
                f"the row {row} of `{relation}` has two ids", "Add a column that tells the two facts apart."
            )

    def literals(proof: Proof) -> Literals:
        signed = [*((True, fact) for fact in proof.facts), *((False, fact) for fact in proof.negated)]
        signed.sort(key=lambda literal: numbers.get(literal[1], 0))
        return [(holds, numbers.get(fact, fact)) for holds, fact in signed]

    return {row: list(map(literals, own)) for row, own in proofs.items()}
