"""Read the proofs behind a result back as facts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from compgen_scl.engine.circuit.layout import lay_out
from compgen_scl.engine.executor import Executor
from compgen_scl.engine.facts import Fact, FactBatch, Row
from compgen_scl.engine.provenance.counting import listed
from compgen_scl.engine.provenance.topk import TopK, TopKEvaluator


@dataclass(frozen=True)
class Proof:
    """Facts that are together enough to derive a row."""

    probability: float
    """The product over its literals. Under `tropical` it is e to the minus their total cost."""
    facts: tuple[Fact, ...]
    negated: tuple[Fact, ...] = ()
    """Facts that must not hold."""


def explain(
    executor: Executor, batch: FactBatch, relation: str, rows: Sequence[Row] | None, k: int
) -> list[dict[Row, list[Proof]]]:
    """For each sample, the k best proofs of each row that has one, best first."""
    request = ((relation, None if rows is None else tuple(rows)),)
    limits, explanations = executor.grounder.program.limits, []
    pieces = batch.probabilities.detach().split([len(sample.uncertain) for sample in batch.samples])
    for sample, given in zip(batch.samples, pieces, strict=False):
        [grounding] = executor.grounder.ground([sample], [request])
        facts = [leaf.fact for leaf in grounding.leaves]
        tags = executor.tags(FactBatch([sample], given), grounding.fixed).to("cpu", torch.float64).detach()
        sources = [source if source >= 0 else len(given) - 1 - source for source in grounding.sources.tolist()]
        inputs = ((-tags).exp() if executor.provenance._semantics.costs else tags)[sources or [-1]]
        with executor.blaming([relation]):
            proofs, _ = TopKEvaluator(TopK(k), lay_out([grounding.circuit]), limits).search(inputs.view(1, -1, 1))

        chances, found = inputs.tolist(), {}
        for row, output in zip(grounding.rows[0], grounding.outputs[0].tolist(), strict=True):
            found[row] = [
                Proof(
                    math.prod([*(chances[i] for i in held), *(1 - chances[i] for i in failed)], start=1.0),
                    tuple(facts[i] for i in held),
                    tuple(facts[i] for i in failed),
                )
                for held, failed in listed(proofs, output, 0)
            ]
        explanations.append({row: each for row, each in found.items() if each})
    return explanations
