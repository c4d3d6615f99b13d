"""A circuit is one sample's reasoning with the symbols gone: a Boolean formula over its uncertain facts.

Grounding makes it, and every provenance evaluates it. In database terms it is the *lineage* of the output rows. Its
*nodes* are numbered: ZERO and ONE, then an *input* for each uncertain fact, then the *gates*. A gate is the `or` of its
*terms*, each the `and` of two nodes, or it is the `not` of one node. For

    rel wet() = rain() or sprinkler() and not broken()

the circuit prints as

    inputs 2..5 in groups [0, 0, 0]        2 is rain, 3 sprinkler and 4 broken
    5 = not 4
    6 = 2 or 3 and 5
    outputs [6]

A recursion may make a *cycle* of gates, which stands for its least fixed point. No `not` is ever on one.

**Layout.** A circuit is one array of 32-bit numbers, its *code*, so that it can be hashed, shared and handed to a
kernel as it is. `Wiring` names the parts of that array. Gates stand in an order of evaluation.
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
"""Kinds of gate. A partial gate is an `or` inside a rule's body, so it is no row's tag, and is never clamped."""


class Wiring(NamedTuple):
    """A circuit as kernels read it. Nodes are ZERO, ONE, the inputs and the gates, numbered in that order."""

    first_gate: int
    groups: Array
    """(inputs,): the first node of each one's exclusive group, or UNGROUPED."""
    starts: Array
    """(gates + 1,): each one's first term. A gate is the `or` of its terms, or the `not` of its one term."""
    kinds: Array
    stages: Array
    """A gate reads only earlier stages, and the gates on a cycle with it."""
    depths: Array
    """0 off a cycle. On one, the steps in a gate's shortest derivation. A cycle's gates adjoin, shallowest first."""
    factors: Array
    """(2 * terms,): a term is the `and` of two nodes. A lone factor is paired with ONE."""
    outputs: Array


@subroutine
def wiring_at(code: Array, at: int) -> Wiring:
    """Unpack the circuit that starts there: the numbers of inputs, gates, terms and outputs, then the arrays."""
    inputs, gates = as_int64(code[at]), as_int64(code[at + 1])
    starts = at + HEADER + inputs
    kinds = starts + gates + 1
    factors = kinds + 3 * gates
    outputs = factors + 2 * as_int64(code[at + 2])
    return Wiring(
        FIRST_INPUT + inputs,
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
    """One past the last gate of the cycle that starts here, or past the gate itself if it is on none."""
    end = gate + 1
    if wiring.depths[gate]:
        while end < len(wiring.kinds) and wiring.depths[end] and wiring.stages[end] == wiring.stages[gate]:
            end += 1
    return end


class Gate(NamedTuple):
    """A gate as Python reads it."""

    terms: Sequence[Term]
    kind: int
    stage: int
    depth: int


class Circuit:
    """Equal circuits are one object."""

    _living: ClassVar[WeakValueDictionary[bytes, Circuit]] = WeakValueDictionary()

    @classmethod
    def of(cls, code: Array) -> Circuit:
        encoding = code.tobytes()
        return cls._living.get(encoding) or cls._living.setdefault(encoding, cls(encoding))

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
        """(inputs,): the position of the first member of each input's exclusive group, or its own if it has none."""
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
        own_terms = (terms[start:end] for start, end in pairwise(wiring.starts.tolist()))
        gates = map(Gate, own_terms, wiring.kinds.tolist(), wiring.stages.tolist(), wiring.depths.tolist())
        return enumerate(gates, FIRST_INPUT + self.inputs)

    def blocks(self) -> Iterator[tuple[bool, list[tuple[int, Gate]]]]:
        """Yield the gates in an order of evaluation, in blocks, each with whether it is a cycle."""
        for stage, block in groupby(self.gates(), key=lambda entry: entry[1].stage if entry[1].depth else None):
            yield stage is not None, list(block)
