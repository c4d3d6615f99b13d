"""Which pronoun a name suggests, judged from the names that end alike in the training stories."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping

from compgen_scl.tasks.wps.clause_reader.logic.relations import Pronoun

_LEAST_NAMES = 3
_LEAST_AGREEMENT = 0.8


class NameEndings:
    def __init__(self, known: Mapping[str, Pronoun]) -> None:
        self.known = dict(sorted(known.items()))
        self._counts: dict[str, Counter[Pronoun]] = defaultdict(Counter)
        for name, pronoun in known.items():
            for ending in _endings(name):
                self._counts[ending][pronoun] += 1

    def suggest(self, name: str) -> Pronoun | None:
        if name in self.known:
            return self.known[name]
        for ending in _endings(name):
            counts = self._counts.get(ending, Counter())
            if counts.total() >= _LEAST_NAMES:
                [(pronoun, count)] = counts.most_common(1)
                return pronoun if count >= _LEAST_AGREEMENT * counts.total() else None
        return None


def _endings(name: str) -> list[str]:
    return [name[-length:] for length in (3, 2, 1) if length < len(name)]
