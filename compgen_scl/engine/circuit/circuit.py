"""A circuit is one sample's reasoning with the symbols gone: a Boolean formula over its uncertain facts.

**The problem.** Training asks the same logical question again and again, with new probabilities. Joining relations each
time would be slow, so we need a record of the derivations that takes only numbers to evaluate. In database terms that
is the *lineage*, or *provenance circuit*, of the output rows. Grounding makes it, and every provenance evaluates it.

Its *nodes* are numbered: ZERO and ONE, then an *input* for each uncertain fact, then the *gates*. A gate is the `or` of
its *terms*, each the `and` of two nodes called its *factors*. Or else it is the `not` of one node. For

    rel wet() = rain() or sprinkler() and not broken()

the circuit prints as

    inputs 2..5 in groups [0, 0, 0]        2 is rain, 3 sprinkler and 4 broken; none is in an exclusive group
    5 = not 4
    6 = 2 or 3 and 5
    outputs [6]

A recursion may make a *cycle* of gates, which stands for its least fixed point. No `not` is ever on a cycle.

**Layout.** A circuit is one array of uint32, its *code*, so that it can be hashed, shared and handed to a kernel as it
is. A header counts the inputs, gates, terms and outputs, and the arrays that `Wiring` names follow it. Each gate comes
after the gates that it reads, except on a cycle. The code of the circuit above is

    header    groups  starts  kinds   stages  depths  factors        outputs
    3 2 3 1   0 0 0   0 1 3   NOT OR  1 2     0 0     4 1  2 1  3 5  6
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import ClassVar, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from compgen_scl.engine.jit import as_int64, subroutine
from compgen_scl.engine.values.arrays import Array

Term = tuple[int, int]

ZERO, ONE, FIRST_INPUT = 0, 1, 2
UNGROUPED = 0
HEADER = 4

OR, PARTIAL, NOT = 0, 1, 2
"""The kinds of gate. OR is the gate of a row. PARTIAL is an `or` that stands for a part of a rule's body.

They differ only under a semiring that clamps each row's tag to 1, as `addmultprob` does. PARTIAL is never clamped.
"""


class Wiring(NamedTuple):
    """A circuit as kernels read it. Nodes are ZERO, ONE, the inputs and the gates, numbered in that order."""

    first_gate: int
    input_count: int
    gate_count: int
    output_count: int
    groups: Array
    """(inputs,): for each input, the first node of its exclusive group, or UNGROUPED."""
    starts: Array
    """(gates + 1,): gate g, which is node `first_gate + g`, has the terms from `starts[g]` to `starts[g + 1]`."""
    kinds: Array
    """(gates,): OR, PARTIAL or NOT. A NOT gate has one term, whose first factor it negates."""
    stages: Array
    """(gates,): a gate reads only gates of lower stages, and those on its own cycle."""
    depths: Array
    """(gates,): 0 for a gate on no cycle. Otherwise, how many of the cycle's gates deep its shortest derivation is.

    The gates of a cycle stand together, in order of depth.
    """
    factors: Array
    """(2 * terms,): a term is the `and` of two nodes. A lone factor is paired with ONE."""
    outputs: Array
    """(outputs,): the node of each output."""


@subroutine
def wiring_at(code: Array, at: int) -> Wiring:
    """Give views of the parts of the circuit whose code starts at position `at`."""
    inputs, gates = as_int64(code[at]), as_int64(code[at + 1])
    starts = at + HEADER + inputs
    kinds = starts + gates + 1
    factors = kinds + 3 * gates
    outputs = factors + 2 * as_int64(code[at + 2])
    return Wiring(
        FIRST_INPUT + inputs,
        inputs,
        gates,
        as_int64(code[at + 3]),
        code[at + HEADER : starts],
        code[starts:kinds],
        code[kinds : kinds + gates],
        code[kinds + gates : kinds + 2 * gates],
        code[kinds + 2 * gates : factors],
        code[factors:outputs],
        code[outputs : outputs + as_int64(code[at + 3])],
    )


@subroutine
def terms_of(wiring: Wiring, gate: int) -> range:
    return range(as_int64(wiring.starts[gate]), as_int64(wiring.starts[gate + 1]))


@subroutine
def factors_of(wiring: Wiring, term: int) -> Term:
    return as_int64(wiring.factors[2 * term]), as_int64(wiring.factors[2 * term + 1])


@subroutine
def block_end(wiring: Wiring, gate: int) -> int:
    """Give the end of the *block* that starts at this gate. A block is a whole cycle, or one gate that is on none."""
    end = gate + 1
    if wiring.depths[gate]:
        while end < wiring.gate_count and wiring.depths[end] and wiring.stages[end] == wiring.stages[gate]:
            end += 1
    return end


class Gate(NamedTuple):
    """A gate as Python reads it."""

    terms: Sequence[Term]
    kind: int
    stage: int
    depth: int


class Circuit:
    """An immutable circuit. `of` gives the same object for equal circuits, so caches can compare them by identity."""

    _interned: ClassVar[WeakValueDictionary[bytes, Circuit]] = WeakValueDictionary()

    @classmethod
    def of(cls, code: Array) -> Circuit:
        encoding = code.tobytes()
        return cls._interned.get(encoding) or cls._interned.setdefault(encoding, cls(encoding))

    def __init__(self, encoding: bytes) -> None:
        self.encoding, self.size = encoding, len(encoding) // 4
        self.inputs, self.gate_count, self.term_count, self.outputs = memoryview(encoding).cast("I")[:HEADER]

    @cached_property
    def wiring(self) -> Wiring:
        return wiring_at(np.frombuffer(self.encoding, np.uint32), 0)

    @cached_property
    def is_cyclic(self) -> bool:
        return bool(self.wiring.depths.any())

    @cached_property
    def variables(self) -> Array:
        """(inputs,): the random variable of each input, named by the position of its group's first member.

        An input that is in no exclusive group is a variable of its own.
        """
        groups = self.wiring.groups.astype(np.int64)
        return np.where(groups == UNGROUPED, np.arange(self.inputs), groups - FIRST_INPUT)

    @cached_property
    def siblings(self) -> Array:
        """(inputs,): the position of the next member of each input's group. After the last comes the first."""
        order, siblings = self.variables.argsort(kind="stable"), self.variables.copy()
        has_next = self.variables[order[:-1]] == self.variables[order[1:]]
        siblings[order[:-1][has_next]] = order[1:][has_next]
        return siblings

    def __repr__(self) -> str:
        lines = [f"inputs {FIRST_INPUT}..{self.wiring.first_gate} in groups {self.wiring.groups.tolist()}"]
        for node, gate in self.gates():
            formula = " or ".join(f"{left}" if right == ONE else f"{left} and {right}" for left, right in gate.terms)
            lines.append(f"{node} = {'not ' * (gate.kind == NOT)}{formula}")
        return "\n".join([*lines, f"outputs {self.wiring.outputs.tolist()}"])

    def gates(self) -> Iterator[tuple[int, Gate]]:
        wiring = self.wiring
        terms = list(zip(wiring.factors[::2].tolist(), wiring.factors[1::2].tolist(), strict=True))
        terms_by_gate = (terms[start:end] for start, end in pairwise(wiring.starts.tolist()))
        gates = map(Gate, terms_by_gate, wiring.kinds.tolist(), wiring.stages.tolist(), wiring.depths.tolist())
        return enumerate(gates, FIRST_INPUT + self.inputs)

    def blocks(self) -> Iterator[tuple[bool, list[tuple[int, Gate]]]]:
        """Yield `(is_cycle, gates)` in an order of evaluation. Consecutive gates that are on no cycle come together."""
        for stage, block in groupby(self.gates(), key=lambda entry: entry[1].stage if entry[1].depth else None):
            yield stage is not None, list(block)
