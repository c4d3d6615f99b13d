"""The default provenance: the true probability where that is affordable, and otherwise an estimate of it.

For each row of each sample, `auto` takes the first of these that applies:

1. Top-k, if an exclusive group's tags add up to well over 1, as `disjunct`'s do. They are then not probabilities.
2. The exact probability, if the compiler reaches the row within its budget.
3. The share of some sampled worlds in which the row holds, if it holds in enough of them.
4. A lower bound from its best proofs, so that a rare row still has a gradient.

The budget is in counted steps and depends only on the sample's own circuit, never on a clock, the batch or a cache.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.exact.budget import Budget
from compgen_scl.engine.circuit.exact.compiler import Compilation, compile_within
from compgen_scl.engine.plan.semantics import Semantics
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS, POSSIBLE_WORLDS
from compgen_scl.engine.values.limits import Limits

FEWEST_HITS = 8
"""An estimate from fewer worlds than this has a relative error of over a third."""

_STEPS_FOR_FIXED_FACTS = 30_000_000
"""About three seconds of compiling. Where the facts never change, that is spent only once."""
_MOST_TERMS = 1_000_000
"""A larger circuit would make each step of training much slower than sampling does."""
_LEAST_QUICK_STEPS = 5_000


@dataclass(frozen=True)
class Auto(Provenance):
    k: int = 3
    worlds: int = DEFAULT_WORLDS

    @property
    def semantics(self) -> Semantics:
        return POSSIBLE_WORLDS

    @property
    def needs_worlds(self) -> bool:
        return False

    def compile(self, circuit: Circuit, limits: Limits, facts_vary: bool) -> Compilation:
        """Compile the rows that are affordable.

        If the facts vary, each sample may bring a new circuit, so it gets only the compiler's quick pass.
        """
        return self._compile(circuit, limits, facts_vary, steps_if_varying=0)

    def _compile(self, circuit: Circuit, limits: Limits, facts_vary: bool, steps_if_varying: int) -> Compilation:
        # The quick pass may cost about half as much as sampling the circuit would, forward and backward.
        # Sampling sweeps a cycle several times.
        sweeps = 8 if circuit.is_cyclic else 1
        steps = (30 * (circuit.inputs + circuit.outputs) + sweeps * circuit.term_count) * self.worlds // DEFAULT_WORLDS
        quick_steps = max(_LEAST_QUICK_STEPS, steps)
        terms = min(_MOST_TERMS, limits.circuit)
        if facts_vary:
            return compile_within(circuit, Budget(min(steps_if_varying, limits.compilation), terms), quick_steps)
        return _compile_thoroughly(circuit, min(_STEPS_FOR_FIXED_FACTS, limits.compilation), terms, quick_steps)


@lru_cache(maxsize=4)
def _compile_thoroughly(circuit: Circuit, steps: int, terms: int, quick_steps: int) -> Compilation:
    """The last few are kept for the whole process, since a loop may build the same context at each step."""
    return compile_within(circuit, Budget(steps, terms), quick_steps)
