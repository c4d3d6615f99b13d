"""Read evidence as users write it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from compgen_scl.engine.analysis.program import DEMAND
from compgen_scl.engine.api.definition import Definition
from compgen_scl.engine.debugging.questions import read_pattern
from compgen_scl.engine.runtime.evidence import BatchEvidence, Observation, Observations
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.syntax.parser import parse_expression
from compgen_scl.engine.syntax.printer import show
from compgen_scl.engine.values.errors import Source, new_error, unsupported

Evidence = str | Mapping[Any, Any]
"""`"wet() and not rain(_)"`, or `{("wet", ()): True, "rain(_)": False}`."""

_HOW = 'Write it as "wet() and not rain()", or as {("wet", ()): True, ("rain", ()): False}.'


def shared_evidence(evidence: Evidence, definition: Definition) -> BatchEvidence:
    return BatchEvidence([_observations(definition, evidence)], is_shared=True)


def batch_evidence(evidence: Evidence | Sequence[Evidence], definition: Definition) -> BatchEvidence:
    """A list has the evidence of each sample."""
    if not isinstance(evidence, list):
        return shared_evidence(evidence, definition)  # type: ignore[arg-type]
    read = partial(_observations, definition)
    read_text = cache(read)
    return BatchEvidence([read_text(own) if isinstance(own, str) else read(own) for own in evidence], is_shared=False)


def _observations(definition: Definition, evidence: Evidence) -> Observations:
    if isinstance(evidence, str):
        formula = parse_expression(Source("<evidence>", f"({evidence})"), definition.source.limits)
        return tuple(_observation(definition, atom, holds) for atom, holds in _literals(formula))
    if not isinstance(evidence, Mapping):
        raise new_error(f"{evidence!r:.100} is not evidence", _HOW)
    return tuple(_observation(definition, row, holds) for row, holds in evidence.items())


def _literals(formula: ast.Term) -> Iterator[tuple[str, bool]]:
    inner = formula.operands[0] if isinstance(formula, ast.Not) else formula
    if isinstance(inner, ast.Atom):
        yield show(inner), inner is formula
    elif isinstance(formula, ast.And):
        for operand in formula.operands:
            yield from _literals(operand)
    else:
        hint = "For anything else, add a rule and give its head as the evidence."
        raise new_error("evidence is rows joined by `and`, each with or without `not`", hint, formula.span)


def _observation(definition: Definition, row: Any, holds: Any) -> Observation:
    is_pair = isinstance(row, tuple) and len(row) == 2 and isinstance(row[0], str) and row[1] is not None
    if not (is_pair or isinstance(row, str)) or np.ndim(holds) or holds not in (True, False):
        raise new_error(f"{{{row!r:.100}: {holds!r:.40}}} is not evidence", _HOW)
    program = definition.program
    name, values = row if is_pair else (row, None)
    relation, pattern = read_pattern(name, values, definition.source, program)
    if DEMAND + relation in program.types:
        hint = "Add a rule that asks for the row, and give its head as the evidence."
        raise unsupported(f"evidence about `{relation}`, which is computed only on demand,", hint)
    return Observation(relation, pattern, bool(holds))
