"""The order in which a decision diagram asks about a circuit's inputs."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, ZERO, Circuit
from compgen_scl.engine.jit import as_int64, lean_kernel
from compgen_scl.engine.values.arrays import Array

_BITS = 63


class Levels(NamedTuple):
    """An order as kernels read it. Each array is (inputs,) of int32, and goes by level. Level 0 is asked first.

    A *run* is a stretch of levels that all belong to one exclusive group. An independent input is a run of one.
    """

    inputs: Array
    """The node of the input at this level."""
    run_starts: Array
    run_ends: Array
    previous: Array
    """The nearest earlier level of the same group, or -1."""


class SpreadGroups(NamedTuple):
    """The groups whose members stand in several runs. Each gets a bit, which is reused after its last run."""

    bits: Array
    """(inputs,) of int64: the bit of each level's group, or 0 if that group is not spread."""
    latest_members: Array
    """(inputs, bits in use) of int32: at each level, the latest level so far whose group has each bit."""


class Order:
    def __init__(self, circuit: Circuit, inputs: Array) -> None:
        """`inputs` lists all the circuit's input nodes, from the diagram's root downwards."""
        self.circuit = circuit
        self.levels = Levels(inputs.astype(np.int32), *np.empty((3, len(inputs)), np.int32))
        _find_runs(self.levels, circuit.variables, np.full(len(inputs), -1, np.int32))

    @classmethod
    def as_read(cls, circuit: Circuit) -> Order:
        """The inputs that the gates read last stand at the root, and each group stays together.

        A gate that combines an old result with a new input then puts one node on top of the old diagram, and
        rebuilds nothing. That suits sums, counts and other recursions that take one input after another.
        """
        inputs, room = np.empty(circuit.inputs, np.int32), np.empty((3, circuit.inputs), np.int32)
        _last_read_first(circuit.wiring.factors, circuit.variables, inputs, *room)
        return cls(circuit, inputs)

    def reversed(self) -> Order:
        return Order(self.circuit, self.levels.inputs[::-1])

    @property
    def spreads_groups(self) -> bool:
        return bool((self.levels.previous[self.levels.run_starts] >= 0).any())

    @property
    def is_supported(self) -> bool:
        """Whether few enough groups are spread across any one level that each can have a bit of one word."""
        return self.spread.latest_members.shape[1] < _BITS

    @cached_property
    def spread(self) -> SpreadGroups:
        count = self.circuit.inputs
        if not self.spreads_groups:
            return SpreadGroups(np.zeros(count, np.int64), np.zeros((count, 0), np.int32))
        variables = self.circuit.variables[self.levels.inputs - FIRST_INPUT].tolist()
        last_levels = {variable: level for level, variable in enumerate(variables)}
        numbers, taken = np.full(count, -1), dict[int, int]()
        for level, (variable, run_end) in enumerate(zip(variables, self.levels.run_ends.tolist(), strict=True)):
            if variable not in taken and last_levels[variable] >= run_end:
                taken[variable] = min(set(range(_BITS)) - set(taken.values()), default=_BITS - 1)
            numbers[level] = taken.pop(variable, -1) if level == last_levels[variable] else taken.get(variable, -1)
        members = np.where(numbers[:, None] == np.arange(numbers.max() + 1), np.arange(count)[:, None], 0)
        return SpreadGroups((numbers >= 0) << numbers.clip(0), np.maximum.accumulate(members).astype(np.int32))

    @cached_property
    def settling_times(self) -> dict[int, tuple[int, int]]:
        """When each node's value is known, under this order."""
        return settling_times(self.circuit, self.levels.inputs)


def settling_times(circuit: Circuit, inputs: Array) -> dict[int, tuple[int, int]]:
    """When each node's value is known, if the inputs are learned in that order.

    A time is the last level that the node depends on, and then its place in an order of evaluation. Two gates have
    the same time exactly when they are evaluated in one cycle.
    """
    times = {ZERO: (-1, 0), ONE: (-1, 0)} | {node: (level, 0) for level, node in enumerate(inputs.tolist())}
    for is_cycle, block in circuit.blocks():
        for gates in [block] if is_cycle else [[gate] for gate in block]:
            factors = (factor for _, gate in gates for term in gate.terms for factor in term)
            time = max(times[factor][0] for factor in factors if factor in times), gates[0][0]
            times |= {node: time for node, _ in gates}
    return times


@lean_kernel
def _find_runs(levels: Levels, variables: Array, latest: Array) -> None:
    """Fill in all that follows from the levels' inputs. `latest` holds -1 for each variable."""
    (inputs, run_starts, run_ends, previous), count = levels, len(variables)
    for level in range(count):
        variable = variables[inputs[level] - FIRST_INPUT]
        previous[level], latest[variable] = latest[variable], level
        run_starts[level] = run_starts[level - 1] if level and previous[level] == level - 1 else level
    for level in range(count - 1, -1, -1):
        goes_on = level + 1 < count and run_starts[level + 1] <= level
        run_ends[level] = run_ends[level + 1] if goes_on else level + 1


@lean_kernel
def _last_read_first(factors: Array, variables: Array, inputs: Array, heads: Array, links: Array, met: Array) -> None:
    """Write the order into `inputs`. The other three arrays of that length are scratch space."""
    count, variables_met = len(variables), 0
    # Until it is placed, a variable holds a linked list of its members, with the one that was read last in front.
    for fact in range(count):
        heads[fact], links[fact] = -1, -2
    for place in range(len(factors) + count):
        fact = as_int64(factors[place]) - FIRST_INPUT if place < len(factors) else place - len(factors)
        if 0 <= fact < count and links[fact] == -2:
            variable = variables[fact]
            if heads[variable] < 0:
                met[variables_met], variables_met = variable, variables_met + 1
            links[fact], heads[variable] = heads[variable], fact
    level = 0
    for place in range(variables_met - 1, -1, -1):
        member = heads[met[place]]
        while member >= 0:
            inputs[level], level, member = FIRST_INPUT + member, level + 1, links[member]
