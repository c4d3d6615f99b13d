"""Decide which samples may be grounded together.

A rule's plan depends on which relations differ between samples and which are uncertain, and a circuit depends on the
plans. Those two sets of relations are a sample's *signature*. We compute it from the sample's own facts, and let only
samples with the same signature share a database. So no sample can change the circuit of another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, Encoder
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.values.arrays import Array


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
        needed = {relation for stratum in strata for relation in stratum.relations}
        underived = (stratum.relations[0] for stratum in strata if not stratum.clauses and not stratum.aggregation)
        inputs = {relation for relation in underived if "#" not in relation and not program.facts.get(relation)}
        self._needed, self._inputs, self._uncertain_inputs = (
            np.array([relation in chosen for relation in encoder.relations], bool)
            for chosen in (needed, inputs, inputs - program.certain)
        )

    def __call__(self, samples: Sequence[bytes]) -> dict[Signature, list[int]]:
        """For each signature, the positions of the samples that have it."""
        facts, lengths = self._encoder.joined(samples)
        sample_of_fact = np.arange(len(samples)).repeat(lengths)
        is_uncertain = (facts[:, GROUP] != CERTAIN) & self._tagged
        flags = np.zeros((len(samples), 2, len(self._needed)), bool)
        flags[sample_of_fact, is_uncertain.view(np.uint8), facts[:, RELATION]] = True
        flags &= self._needed
        given, uncertain = flags[:, 0], flags[:, 1]
        given |= uncertain
        uncertain |= self._uncertain_inputs & ~given & uncertain.any(1, keepdims=True)
        given |= self._inputs & given.any(1, keepdims=True)

        positions: dict[bytes, list[int]] = defaultdict(list)
        for position, sample_flags in enumerate(flags):
            positions[sample_flags.tobytes()].append(position)
        return {Signature(*map(self._flagged, flags[members[0]])): members for members in positions.values()}

    def _flagged(self, flags: Array) -> tuple[str, ...]:
        return tuple([self._encoder.relations[number] for number in flags.nonzero()[0].tolist()])
