"""The likeliest whole world in which some evidence holds."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions, UnmetEvidence
from compgen_scl.engine.backends.evaluators.groups import ExclusiveGroups
from compgen_scl.engine.backends.evaluators.semirings import SemiringEvaluator
from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.conditioning import with_evidence
from compgen_scl.engine.circuit.exact.likeliest import LikeliestSearch
from compgen_scl.engine.grounding.database import Grounding
from compgen_scl.engine.provenance.numbers import MinMax
from compgen_scl.engine.runtime.evidence import BatchEvidence, Observations, conditions
from compgen_scl.engine.runtime.prepared import PreparedBatch
from compgen_scl.engine.runtime.requests import Inputs
from compgen_scl.engine.runtime.session import Session
from compgen_scl.engine.values.arrays import Array
from compgen_scl.engine.values.errors import unknown
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.tensors import without_handles


@dataclass(frozen=True)
class World:
    """One way that all the uncertain facts could be. `world["digit"]` gives the sorted rows of a relation in it."""

    rows: Mapping[str, list[Row]]
    log_probability: float
    """Of this very world, and not given the evidence."""

    @property
    def probability(self) -> float:
        """It is 0 for a world of so many facts that only `log_probability` can tell it."""
        return math.exp(self.log_probability)

    def __getitem__(self, relation: str) -> list[Row]:
        if relation not in self.rows:
            raise unknown("relation", relation, self.rows)
        return self.rows[relation]


def likeliest_worlds(session: Session, inputs: Inputs, evidence: BatchEvidence) -> list[World]:
    """One for each sample. The session's provenance must weigh worlds."""
    program, limits = session.program, session.program.limits
    # The hidden relations count too, since their facts are part of a whole world.
    relations = [name for name in sorted(program.types) if "#" not in name or name in program.queries]
    batch, groundings = session.ground(inputs, dict.fromkeys(relations))
    if not groundings:
        return []
    circuits, layout = CircuitBatch([each.circuit for each in groundings]), session.lay_out(batch, groundings)
    tags = PreparedBatch(layout, None, None, session.provenance.semantics, session.log_space).plain_inputs(batch)
    groups = ExclusiveGroups(circuits, session.log_space)
    groups.refuse_overfull(tags)
    exhaustive = groups.exhaustive(tags.astype(np.float32) if batch.tags.itemsize < 8 else tags)

    def search_for(grounding: Grounding, observations: Observations) -> LikeliestSearch:
        with session.reporting_limits_for(evidence.relations):
            formula = with_evidence(grounding.circuit, conditions(grounding, relations, observations))
            return LikeliestSearch(formula, limits)

    holds, log_probabilities = np.zeros(tags.shape), []
    for sample, (grounding, own) in enumerate(zip(groundings, evidence.by_sample(len(groundings)), strict=True)):
        circuit = grounding.circuit
        members, nones = _log_weights(circuit, tags[sample], exhaustive[sample], session.log_space)
        if (world := session.search((grounding, own), partial(search_for, grounding, own))(members, nones)) is None:
            raise evidence.refusal(UnmetEvidence(sample), len(groundings))
        holds[sample, : circuit.inputs] = world
        empty = np.setdiff1d(circuit.variables, circuit.variables[world])
        log_probabilities.append(float(members[world].sum() + nones[empty].sum()))

    # On tags that are all 0 or 1, min and max are `and` and `or`.
    truths = SemiringEvaluator(MinMax(), circuits, EvaluationOptions(CpuBackend, limits))(holds).values
    return [
        World(_true_rows(grounding, relations, own), weight)
        for grounding, own, weight in zip(groundings, truths, log_probabilities, strict=True)
    ]


def _log_weights(circuit: Circuit, tags: Array, exhaustive: Array, log_space: bool) -> tuple[Array, Array]:
    """The two arguments of a `LikeliestSearch`."""
    tags, exhaustive = tags[: circuit.inputs], exhaustive[: circuit.inputs]
    with np.errstate(divide="ignore"):
        members, totals = tags if log_space else np.log(tags), np.full(circuit.inputs, -np.inf)
        np.logaddexp.at(totals, circuit.variables, members)
        return members, np.log(-np.expm1(totals.clip(max=0)) * ~exhaustive)


def _true_rows(grounding: Grounding, relations: Sequence[str], truths: Array) -> dict[str, list[Row]]:
    values = iter(truths.tolist())
    return {
        relation: list(compress(without_handles(rows.decoded) if rows else (), list(islice(values, count))))
        for relation, rows, count in zip(relations, grounding.rows, grounding.output_counts, strict=True)
    }
