"""The probability of a row over just those worlds in which some evidence holds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from compgen_scl.engine.circuit.builder import with_outputs
from compgen_scl.engine.circuit.circuit import ZERO, Circuit
from compgen_scl.engine.circuit.exact.compiler import Compilation, to_sum_product
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import Exact, SampledWorlds
from compgen_scl.engine.values.errors import unsupported
from compgen_scl.engine.values.limits import Limits

_STEPS_FOR_VARYING_FACTS = 3_000_000
"""Sampling wastes the worlds that fail the evidence, so compiling is worth more than it is without any."""


@dataclass(frozen=True)
class Conditional(Auto):
    """It evaluates the circuits of `circuit/conditioning.py`, exactly or by sampling as the user's provenance would."""

    compiles: bool = True
    samples: bool = True

    @classmethod
    def of(cls, provenance: Provenance) -> Conditional:
        if isinstance(provenance, Exact):
            return cls(samples=False)
        if isinstance(provenance, Auto | SampledWorlds):
            return cls(worlds=provenance.worlds, compiles=isinstance(provenance, Auto))
        raise unsupported("evidence under this provenance", "Use `auto`, `exact` or `sampledworlds`.")

    def compile(self, circuit: Circuit, limits: Limits, facts_vary: bool) -> Compilation:
        if not self.samples:
            return Compilation(to_sum_product(circuit, limits), np.ones(circuit.outputs, bool))
        if not self.compiles:
            return Compilation(with_outputs(circuit, [ZERO] * circuit.outputs), np.zeros(circuit.outputs, bool))
        return self._compile(circuit, limits, facts_vary, _STEPS_FOR_VARYING_FACTS)
