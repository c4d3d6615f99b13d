"""Read the proofs behind a result back as facts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions
from compgen_scl.engine.provenance.topk import TopK
from compgen_scl.engine.runtime.prepared import PreparedBatch
from compgen_scl.engine.runtime.requests import Inputs, SharedRows
from compgen_scl.engine.runtime.session import Session
from compgen_scl.engine.values.facts import Fact, Row


@dataclass(frozen=True)
class Proof:
    """A set of facts that is enough to derive a row."""

    probability: float
    """The product of p for each of `facts` and 1 - p for each of `negated`. Under `tropical`, exp(-total cost)."""
    facts: tuple[Fact, ...]
    """The uncertain facts that must hold, each as `(relation, row)`."""
    negated: tuple[Fact, ...] = ()
    """The facts that must not hold."""


def explain(
    session: Session, inputs: Inputs, relation: str, rows: Sequence[Row] | None, k: int
) -> list[dict[Row, list[Proof]]]:
    """For each sample, the k best proofs of each row that has one, best first."""
    from compgen_scl.engine.backends.evaluators.top_k import ProofEvaluator
    from compgen_scl.engine.backends.listing import listed

    rows = rows and [session.program.wanted_row(relation, row) or row for row in rows]
    batch, groundings = session.ground(inputs, {relation: None if rows is None else SharedRows(tuple(rows))})
    if not groundings:
        return []
    prepared = PreparedBatch(
        session.lay_out(batch, groundings), None, None, session.provenance.semantics, session.log_space
    )
    costs, tags = prepared.semantics.costs, prepared.plain_inputs(batch)
    tags, log_space = -tags if costs else tags, costs or session.log_space
    options = EvaluationOptions(CpuBackend, session.program.limits, log_space)
    circuits = [grounding.circuit for grounding in groundings]
    with session.reporting_limits_for([relation]):
        proofs = ProofEvaluator(TopK(k), CircuitBatch(circuits), options).search(tags)

    explanations, probabilities = [], (np.exp(tags) if log_space else tags).tolist()
    for sample, (grounding, chances) in enumerate(zip(groundings, probabilities, strict=True)):
        given = batch.encoder.uncertain_facts(batch.samples[sample])
        facts = [*given, *(leaf.fact for leaf in grounding.leaves)]
        places = [source if source >= 0 else len(given) - 1 - source for source in grounding.input_sources.tolist()]
        sample_rows = grounding.rows[0].decoded if grounding.rows[0] else rows or ()
        explanations.append(
            {
                row: [
                    Proof(
                        math.prod([*(chances[i] for i in held), *(1 - chances[i] for i in failed)], start=1.0),
                        *(tuple(facts[place] for place in sorted(places[i] for i in side)) for side in (held, failed)),
                    )
                    for held, failed in found
                ]
                for row, found in zip(sample_rows, listed(proofs, sample), strict=False)
                if found
            }
        )
    return explanations
