"""Rows that are known to hold or not to, and the nodes of a sample's circuit that they speak of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from compgen_scl.engine.backends.evaluators.base import UnmetEvidence
from compgen_scl.engine.circuit.circuit import ZERO
from compgen_scl.engine.circuit.conditioning import Condition, conditioned
from compgen_scl.engine.grounding.database import Grounding
from compgen_scl.engine.syntax.printer import show_value
from compgen_scl.engine.values.errors import ScallopError, new_error
from compgen_scl.engine.values.facts import Row


class Observation(NamedTuple):
    relation: str
    pattern: Row
    """None stands for any value."""
    holds: bool

    def __str__(self) -> str:
        values = ", ".join("_" if value is None else show_value(value) for value in self.pattern)
        return f"{'' if self.holds else 'not '}{self.relation}({values})"

    def matches(self, row: Row) -> bool:
        return all(wanted is None or wanted == value for wanted, value in zip(self.pattern, row, strict=True))


Observations = tuple[Observation, ...]


class BatchEvidence(NamedTuple):
    observations: Sequence[Observations]
    """Each sample's. If they are shared there is one entry."""
    is_shared: bool

    @property
    def relations(self) -> list[str]:
        return sorted({observation.relation for own in self.observations for observation in own})

    def by_sample(self, samples: int) -> Sequence[Observations]:
        if not self.is_shared and len(self.observations) != samples:
            problem = f"there are {samples} samples, but evidence for {len(self.observations)}"
            raise new_error(problem, "Give a list with the evidence of each sample, or one string or dict for all.")
        return list(self.observations) * (samples if self.is_shared else 1)

    def refusal(self, unmet: UnmetEvidence, samples: int) -> ScallopError:
        text = " and ".join(map(str, self.by_sample(samples)[unmet.sample]))
        evidence = f"the evidence `{text:.300}`" + f" of sample {unmet.sample}" * (samples > 1)
        if unmet.worlds is None:
            return new_error(f"{evidence} is impossible", "Ask `why_not` about its rows, or leave some of them out.")
        problem = f"{evidence} is impossible or too rare to sample: it held in almost none of {unmet.worlds:,} worlds"
        return new_error(problem, "Raise `worlds`, use `exact`, or leave some of it out.")


def conditions(grounding: Grounding, relations: Sequence[str], observations: Observations) -> list[Condition]:
    """The grounding's last relations are these, with all of their rows."""
    nodes, first = grounding.circuit.wiring.outputs.tolist(), len(grounding.output_counts) - len(relations)
    starts = list(accumulate(grounding.output_counts, initial=0))[first:]
    tables = {
        relation: dict(zip(rows.decoded if rows else (), nodes[start:], strict=False))
        for relation, rows, start in zip(relations, grounding.rows[first:], starts, strict=False)
    }

    def matching(observation: Observation) -> list[int]:
        table = tables[observation.relation]
        if None not in observation.pattern:
            return [table.get(observation.pattern, ZERO)]
        return [node for row, node in table.items() if observation.matches(row)]

    return [(matching(observation), observation.holds) for observation in observations]


def given(grounding: Grounding, relations: Sequence[str], observations: Observations) -> Grounding:
    """The grounding of the relations before those, with the circuit that `ConditionalEvaluator` takes."""
    kept = len(grounding.output_counts) - len(relations)
    rows = grounding.circuit.wiring.outputs[: sum(grounding.output_counts[:kept])].tolist() + [ZERO] * (kept != 1)
    circuit = conditioned(grounding.circuit, conditions(grounding, relations, observations), rows)
    return replace(grounding, circuit=circuit, output_counts=grounding.output_counts[:kept], rows=grounding.rows[:kept])
