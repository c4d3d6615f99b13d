"""Decide which samples may be grounded together.

A rule's plan depends on which relations differ between samples and which are uncertain, and a circuit depends on the
plans. Those two sets of relations are a sample's *signature*. We compute it from the sample's own facts, and let only
samples with the same signature share a database. So no sample can change the circuit of another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, Encoder
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.values.arrays import Array

_MOST_KNOWN = 1024


class Signature(NamedTuple):
    given: tuple[str, ...]
    """The relations that may get facts from the sample."""
    uncertain: tuple[str, ...]
    """The relations that may get uncertain facts from it."""


class SignatureFinder:
    """An input relation that a sample leaves empty counts as if it had facts, so that few batches are split."""

    def __init__(self, program: Program, outputs: Collection[str], encoder: Encoder, tagged: bool) -> None:
        self._encoder, self._tagged = encoder, tagged
        strata = needed_strata(program, outputs)
        self._needed = {relation for stratum in strata for relation in stratum.relations}
        underived = (stratum.relations[0] for stratum in strata if not stratum.clauses and not stratum.aggregation)
        self._inputs = {relation for relation in underived if "#" not in relation and not program.facts.get(relation)}
        self._known: dict[bytes, Signature] = {}

    def __call__(self, samples: Sequence[bytes]) -> dict[Signature, list[int]]:
        """For each signature, the positions of the samples that have it."""
        facts, lengths = self._encoder.joined(samples)
        is_uncertain = (facts[:, GROUP] != CERTAIN) & self._tagged
        has_facts = np.zeros((len(samples), 2, len(self._encoder.relations)), bool)
        has_facts[np.arange(len(samples)).repeat(lengths), is_uncertain.view(np.uint8), facts[:, RELATION]] = True
        if len(self._known) > _MOST_KNOWN:
            self._known.clear()
        positions: dict[Signature, list[int]] = defaultdict(list)
        for position, own in enumerate(has_facts):
            key = own.tobytes()
            positions[self._known.get(key) or self._known.setdefault(key, self._signature(own))].append(position)
        return positions

    def _signature(self, has_facts: Array) -> Signature:
        """`has_facts` is (2, relations): whether a sample has certain facts of each, and whether uncertain ones."""
        relations = self._encoder.relations
        certain, uncertain = (self._needed.intersection(compress(relations, flags)) for flags in has_facts)
        if uncertain:
            uncertain |= self._inputs - certain - self._encoder.program.certain
        given = certain | uncertain | self._inputs if certain or uncertain else set()
        return Signature(*(tuple(name for name in relations if name in chosen) for chosen in (given, uncertain)))
