"""The picture task's `Module`, on DeepProbLog."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain, combinations

from problog.logic import Term, Var, list2term
from torch import Tensor

from compgen_scl.engine import Fact, FactBatch, Inference, Row
from compgen_scl.tasks.vrr.scene import SHAPES
from eval.peer.program import Probability, Program, beliefs_of, inference_of, number_of, output

Pair = tuple[int, int]


class Pictures:
    """Boxes are compared in Python. In the query they would give every picture a circuit of its own."""

    def __init__(self, *, judges_touch: bool) -> None:
        self.program = Program(["pictures.pl"], ["shape_network", "touch_network"])
        self._judges_touch = judges_touch
        self._overlaps = cache(_overlaps)

    def derive(self, facts: tuple[Fact, ...], relation: str) -> Sequence[Row]:
        assert relation == "overlap"
        return self._overlaps(facts)

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        found = [
            self._solve(relation, [(a, b) for a, b, *_ in self._overlaps(sample.certain)], beliefs)
            for sample, beliefs in zip(batch.samples, beliefs_of(batch), strict=True)
        ]
        return inference_of(found, wanted, batch.probabilities)

    def _solve(self, relation: str, pairs: Sequence[Pair], beliefs: Mapping[Fact, Tensor]) -> dict[Row, Probability]:
        if not pairs:
            return {}
        # Objects are numbered as they come, so that pictures whose boxes meet in the same way share a circuit.
        objects = list(dict.fromkeys(chain.from_iterable(pairs)))
        query = _query(relation, tuple((objects.index(a), objects.index(b)) for a, b in pairs), self._judges_touch)
        outputs = [[beliefs["shape", (each, shape)] for shape in SHAPES] for each in objects]
        if self._judges_touch:
            outputs += [[beliefs["touches", pair]] for pair in pairs]
        solved = self.program.solve(query, outputs)
        return {tuple(objects[number_of(each)] for each in term.args[1:]): p for term, p in solved.items()}


@cache
def _query(relation: str, pairs: tuple[Pair, ...], judges_touch: bool) -> Term:
    picture = [
        Term("overlap", output(a), output(b), output(crop)) if judges_touch else Term("boxes", output(a), output(b))
        for crop, (a, b) in enumerate(pairs, start=1 + max(map(max, pairs)))
    ]
    unknowns = {"positive": (), "deciding_pair": (Var("Triangle"), Var("Other"))}[relation]
    return Term(relation, list2term(picture), *unknowns)


def _overlaps(facts: tuple[Fact, ...]) -> list[Row]:
    found = []
    for (a, *first), (b, *second) in combinations(sorted(row for _, row in facts), 2):
        left, top = map(max, first[:2], second[:2])
        right, bottom = map(min, first[2:], second[2:])
        if left < right and top < bottom:
            found.append((a, b, left, top, right, bottom))
    return found
