"""Which samples may be grounded together.

A rule's plan depends on which relations vary and which are uncertain, and a circuit depends on the plans. So those two
sets, a sample's *signature*, follow from its own facts alone, and only samples with one signature share a database.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.analysis.program import Program
from compgen_scl.engine.grounding.encoding import CERTAIN, GROUP, RELATION, Encoder
from compgen_scl.engine.plan.schedule import needed_strata


class Signature(NamedTuple):
    given: tuple[str, ...]
    """The relations that may get facts from the sample."""
    doubted: tuple[str, ...]
    """Those whose facts may be uncertain."""


class Signatures:
    """An input that a sample leaves empty is treated as it would be if it had facts, so that few batches are split."""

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
        owners, uncertain = np.arange(len(samples)).repeat(lengths), (facts[:, GROUP] != CERTAIN) & self._tagged
        flags = np.zeros((len(samples), 2, len(self._needed)), bool)
        flags[owners, uncertain.view(np.uint8), facts[:, RELATION]] = True
        flags &= self._needed
        given, doubted = flags[:, 0], flags[:, 1]
        given |= doubted
        doubted |= self._uncertain_inputs & ~given & doubted.any(1, keepdims=True)
        given |= self._inputs & given.any(1, keepdims=True)

        positions: dict[bytes, list[int]] = defaultdict(list)
        for position, own in enumerate(flags):
            positions[own.tobytes()].append(position)
        names = self._encoder.relations
        return {
            Signature(*(tuple([names[number] for number in row.nonzero()[0].tolist()]) for row in flags[own[0]])): own
            for own in positions.values()
        }
