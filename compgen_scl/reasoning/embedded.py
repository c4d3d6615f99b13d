"""The `Reasoner` of the embedded engine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import torch

from compgen_scl.engine import Context
from compgen_scl.engine.explanation import Proof, explain
from compgen_scl.engine.facts import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.errors import InputError
from compgen_scl.reasoning.bundle import Bundle

_PREFETCHED_AT_ONCE = 256


class EmbeddedReasoner:
    def __init__(
        self,
        program: Path | Bundle,
        provenance: str,
        k: int,
        worlds: int = DEFAULT_WORLDS,
        exclusive: bool | None = None,
    ) -> None:
        context = Context(provenance, k=k, wmc_with_disjunctions=exclusive, worlds=worlds)
        if not context._semantics.negates:
            raise InputError(
                f"the provenance `{provenance}` gives no probabilities. Choose one such as difftopkproofs."
            )
        if isinstance(program, Bundle):
            context._add(program.items)
        else:
            context.import_file(program)
        self._session = context._session()

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        return self._session.infer(batch, {relation: wanted})[0]

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]]) -> None:
        for start in range(0, len(samples), _PREFETCHED_AT_ONCE):
            part = slice(start, start + _PREFETCHED_AT_ONCE)
            tags = torch.ones(sum(len(sample.uncertain) for sample in samples[part]), device="cpu")
            self._session.ground(FactBatch(samples[part], tags), {relation: wanted[part]})

    def derive(self, facts: tuple[Fact, ...], relation: str) -> Sequence[Row]:
        return self._session.derive(Sample(facts), [relation])[0]

    def proofs(self, batch: FactBatch, relation: str, rows: Sequence[Row], k: int) -> list[dict[Row, list[Proof]]]:
        return explain(self._session, batch, relation, rows, k)
