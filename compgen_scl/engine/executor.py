"""Evaluate a batch: ground each sample, lay the circuits out together, and run the provenance over them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, groupby

import torch
from torch import Tensor

from compgen_scl.engine.batching import Arrangement, arrange
from compgen_scl.engine.cache import Cache
from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.layout import lay_out
from compgen_scl.engine.errors import fault
from compgen_scl.engine.facts import Fact, FactBatch, Inference, Sample
from compgen_scl.engine.grounding.grounder import Grounder, Grounding, Request
from compgen_scl.engine.grounding.recorder import Leaf
from compgen_scl.engine.limits import Outgrown
from compgen_scl.engine.provenance.base import Evaluator, Provenance

_WORDS_IN_A_LAYER = 300
_SECTION_SIZE = 200_000


class Executor:
    def __init__(self, grounder: Grounder, provenance: Provenance) -> None:
        self.grounder, self.provenance = grounder, provenance
        capacity = grounder.program.limits.cache
        self._rewritten: Cache[Circuit] = Cache(capacity, size=lambda circuit: circuit.size + 100)
        self._evaluators: Cache[tuple[Evaluator, int]] = Cache(capacity // 8, size=lambda entry: entry[1])
        self._arrangements: Cache[Arrangement] = Cache(8)

    def run(self, batch: FactBatch, requests: Sequence[Request]) -> list[Inference]:
        """Each sample has a request, and all name the same relations. The result has an entry for each relation."""
        groundings = self.grounder.ground(batch.samples, requests)
        for cache in (self._arrangements, self._evaluators, self._rewritten):
            cache.next_step()
        counts = [len(sample.uncertain) for sample in batch.samples]
        if batch.probabilities.shape != (sum(counts),):
            problem = f"there are {sum(counts)} uncertain facts, but probabilities of shape {batch.probabilities.shape}"
            raise fault(problem, "Give one for each fact, sample after sample.")
        if self.provenance._cuts_cycles and (pruned := _without_zeros_on_cycles(batch, groundings, counts)):
            return self.run(pruned, requests)

        arrangement = self._arrangements.get((*groundings, *counts), lambda: arrange(groundings, counts))
        inputs = _gather(self.tags(batch, arrangement.fixed), arrangement.inputs)
        with self.blaming(dict(requests[0])):
            evaluate, _ = self._evaluators.get(arrangement.parts, lambda: self._lay_out(arrangement.parts))
            values = evaluate(inputs).reshape(-1)
        pairs = zip(arrangement.rows, arrangement.outputs, strict=True)
        return [Inference(rows, _gather(values, positions)) for rows, positions in pairs]

    @contextmanager
    def blaming(self, relations: Collection[str]) -> Iterator[None]:
        """A circuit has no rules left in it, so one that is too large is put down to what was asked for."""
        try:
            yield
        except Outgrown as outgrown:
            program, (limit, problem, advice) = self.grounder.program, outgrown.args
            heads = [clause.head for stratum in program.strata for clause in stratum.clauses]
            span = next((head.span for head in reversed(heads) if head.relation in relations), None)
            names = ", ".join(f"`{relation}`" for relation in relations)
            raise program.limits.exceeded(limit, f"{problem} for {names}", span, advice) from None

    def _lay_out(self, parts: Sequence[Circuit]) -> tuple[Evaluator, int]:
        """Very many different circuits go in several layouts, each small enough for the processor's cache."""
        circuits = [self._rewrite(circuit) for circuit in parts]
        starts = accumulate((circuit.size for circuit in circuits), initial=0)
        sections = groupby(zip(circuits, starts, strict=False), key=lambda entry: entry[1] // _SECTION_SIZE)
        layouts = [lay_out([circuit for circuit, _ in section]) for _, section in sections]
        evaluators = [self.provenance._evaluator(layout, self.grounder.program.limits) for layout in layouts]
        size = sum(4 * layout.size + _WORDS_IN_A_LAYER * (len(layout.layers) + 4) for layout in layouts)
        size += sum(part.size for part in parts)
        if len(evaluators) == 1:
            return evaluators[0], size
        return partial(_in_sections, evaluators, [layout.groups.shape for layout in layouts]), size

    def _rewrite(self, circuit: Circuit) -> Circuit:
        limits = self.grounder.program.limits
        return self._rewritten.get(circuit, lambda: self.provenance._rewrite(circuit, limits), circuit.size)

    def tags(self, batch: FactBatch, fixed: Sequence[Leaf]) -> Tensor:
        """The batch's probabilities, the tags of `fixed`, and a 0, all checked."""
        given = batch.probabilities
        if any(isinstance(leaf.tag, Tensor) for leaf in fixed):
            own = [torch.as_tensor(leaf.tag, dtype=given.dtype, device=given.device).reshape(1) for leaf in fixed]
            tags = torch.cat([given, *own, given.new_zeros(1)])
        else:
            tags = torch.cat([given, given.new_tensor([*(leaf.tag for leaf in fixed), 0.0])])

        semantics = self.provenance._semantics
        low, high = tags.detach().aminmax()
        if not (low.item() >= 0 and high.item() <= semantics.largest_tag):
            position = int((~((tags >= 0) & (tags <= semantics.largest_tag))).nonzero()[0])
            raise semantics.bad_tag(_fact_at(position, batch.samples, fixed), tags[position].item())
        return tags


def _without_zeros_on_cycles(batch: FactBatch, groundings: Sequence[Grounding], counts: list[int]) -> FactBatch | None:
    """A fact of probability 0 must not pass for a shortest derivation. None if there is no such fact."""
    cyclic = [grounding.circuit.is_cyclic for grounding in groundings]
    if not any(cyclic) or batch.probabilities.all():
        return None
    kept = batch.probabilities.cpu().ne(0) | ~torch.tensor(cyclic).repeat_interleave(torch.tensor(counts))
    if kept.all():
        return None
    samples = [sample.keeping(own.tolist()) for sample, own in zip(batch.samples, kept.split(counts), strict=True)]
    return FactBatch(samples, batch.probabilities[kept])


def _in_sections(evaluators: Sequence[Evaluator], shapes: Sequence[tuple[int, ...]], inputs: Tensor) -> Tensor:
    pieces = inputs.split([parts for parts, _ in shapes])
    results = [
        evaluate(piece[:, :facts]) for evaluate, piece, (_, facts) in zip(evaluators, pieces, shapes, strict=True)
    ]
    outputs = torch.arange(max(result.shape[1] for result in results), device=inputs.device)
    # Each section's last output is its padding.
    return torch.cat([result.index_select(1, outputs.clamp(max=result.shape[1] - 1)) for result in results])


def _gather(values: Tensor, positions: Tensor) -> Tensor:
    return values.take(positions.to(values.device))


def _fact_at(position: int, samples: Sequence[Sample], fixed: Sequence[Leaf]) -> Fact:
    starts = [0, *accumulate(len(sample.uncertain) for sample in samples)]
    if position >= starts[-1]:
        return fixed[position - starts[-1]].fact
    sample = bisect_right(starts, position) - 1
    return samples[sample].uncertain[position - starts[sample]]
