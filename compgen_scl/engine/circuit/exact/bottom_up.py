"""Build a diagram bottom-up: give each gate in turn the diagram of its formula, from those of its factors.

This is Bryant's *apply*, with three operands so that a term is added to a gate's total, `total or (left and right)`,
in one pass and the product itself is never built. A cache remembers recent results. The gates of a cycle start as ZERO
and are swept until none changes, which equal roots show at once.

It suits circuits with many outputs, or with many copies of one recursion, since they share their nodes. Its weakness
is that a gate's diagram can be far larger than any output's.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import NOT, ONE, ZERO, Circuit, Wiring, block_end, factors_of
from compgen_scl.engine.circuit.exact.budget import Attempt, Budget
from compgen_scl.engine.circuit.exact.diagram import LEVEL, Diagram, cofactor, collected, decision, is_full, new_diagram
from compgen_scl.engine.circuit.exact.elimination import without_linear_cycles
from compgen_scl.engine.circuit.exact.order import Levels, Order
from compgen_scl.engine.jit import as_int64, lean_kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

UNKNOWN = -1
"""In place of a node, where the room or the steps ran out."""

_STEPS_FOR_AN_EASY_TERM = 8
_FIRST_ROOM = 2**14
_STEPS_FOR_A_NODE = 4
"""A turn that takes more steps than this for each node of room is losing too many results from its cache."""
_FORECAST_ERROR = 12
"""Forecasts have been up to this many times too high, so an attempt gives up only when further over budget."""

_TOTAL, _LEFT, _RIGHT, _RESULT, _LEVEL, _SLOT = range(6)
_STEPS_LEFT, _GATE, _TERM, _CHANGED = range(4)


class _Workspace(NamedTuple):
    formulas: Array
    """(circuit's nodes,) of int32: the root of each one's diagram so far."""
    cache: Array
    """(slots, 4) of int32: three operands and their result. A new entry replaces whatever was in its slot."""
    stack: Array
    """(levels + 1, 6): the operands that wait for their cofactors' results. `_RESULT` has the low one, once known."""
    progress: Array
    """The steps left, the first gate of the current block, the next term, and whether this sweep changed a gate."""


def easy_outputs(order: Order, steps: int, most_nodes: int) -> tuple[Diagram, Array]:
    """One quick pass that skips any gate which turns out costly. Each output that needs such a gate is UNKNOWN.

    A gate may take a few steps for each of its terms, and half of what is left of `steps`, which all gates share.
    """
    circuit = order.circuit
    room = circuit.inputs + min(steps + _STEPS_FOR_AN_EASY_TERM * circuit.term_count, most_nodes)
    diagram, work = new_diagram(order.levels, room), _new_work(circuit, room, steps)
    _enter_inputs(order.levels, diagram, work.formulas)
    _apply_gates(circuit.wiring, diagram, work, True)
    return diagram, work.formulas[circuit.wiring.outputs]


def bottom_up(order: Order, budget: Budget) -> Attempt:
    """Work in turns, each until the diagram is full. Then copy what is still needed into one that is twice as large."""
    circuit = without_linear_cycles(order, budget) if order.circuit.is_cyclic else order.circuit
    levels, last_uses = order.levels, _last_uses(circuit)
    # A member of a spread group also takes a node for each member in the group's earlier runs.
    room = _FIRST_ROOM + int((np.bincount(circuit.variables) ** (2 if order.spreads_groups else 1)).sum())
    if not budget.has_room_for(room - _FIRST_ROOM):
        return None
    diagram, work = new_diagram(levels, room), _new_work(circuit, room, 0)
    _enter_inputs(levels, diagram, work.formulas)
    spent = done = 0
    while True:
        work.progress[_STEPS_LEFT] = turn = min(_STEPS_FOR_A_NODE * room, budget.steps)
        if _apply_gates(circuit.wiring, diagram, work, False):
            return diagram, work.formulas[circuit.wiring.outputs]
        steps = turn - int(work.progress[_STEPS_LEFT]) + room // 4  # The last is for collecting garbage.
        budget.spend(steps)

        spent, before, done = spent + steps, done, int(work.progress[_TERM])
        still_needed = steps * (circuit.term_count - done) / (abs(done - before) + 1)
        if still_needed > _FORECAST_ERROR * budget.steps:
            return None
        yield spent + still_needed

        room = max(room, min(2 * room, 2 * budget.terms))
        work.formulas[last_uses < work.progress[_GATE]] = ZERO
        diagram = collected(diagram, work.formulas, levels, room)
        work = work._replace(cache=_new_cache(room))
        if not budget.has_room_for(diagram.used[0] * 2 / 3):
            return None


def _new_work(circuit: Circuit, room: int, steps: int) -> _Workspace:
    formulas = np.zeros(circuit.wiring.first_gate + circuit.gate_count, np.int32)
    stack = np.empty((circuit.inputs + 1, 6), np.int64)
    return _Workspace(formulas, _new_cache(room), stack, np.array([steps, 0, 0, False], np.int64))


def _new_cache(room: int) -> Array:
    return np.zeros((1 << max(0, room.bit_length() - 1), 4), np.int32)


def _last_uses(circuit: Circuit) -> Array:
    """For each node, the last gate that needs its diagram. Outputs are needed to the end."""
    wiring, gates = circuit.wiring, np.arange(circuit.gate_count)
    last_uses = np.concatenate([np.zeros(wiring.first_gate, np.int64), gates])
    np.maximum.at(last_uses, wiring.factors, gates.repeat(2 * np.diff(wiring.starts)))
    last_uses[wiring.outputs] = last_uses[ONE] = circuit.gate_count
    return last_uses


@lean_kernel
def _enter_inputs(levels: Levels, diagram: Diagram, formulas: Array) -> None:
    """An input holds if its run picks it, and no earlier run of its group picked anything."""
    formulas[ONE] = ONE
    for level in range(len(levels.inputs)):
        root = decision(diagram, level, as_int64(ZERO), as_int64(ONE))
        earlier = levels.previous[levels.run_starts[level]]
        while earlier >= 0:
            root, earlier = decision(diagram, as_int64(earlier), root, as_int64(ZERO)), levels.previous[earlier]
        formulas[levels.inputs[level]] = root


@subroutine
def _simplified(total: int, left: int, right: int, negates: bool) -> tuple[int, int, int, int]:
    """Give the operands in the canonical form that the cache uses, and the result if it is trivial, or UNKNOWN."""
    if negates:
        return total, as_int64(ZERO), as_int64(ZERO), ONE - total if total <= ONE else UNKNOWN
    left, right = (as_int64(ONE), right) if left == right else (min(left, right), max(left, right))
    if total == ONE or left == ZERO or total == left or total == right:  # noqa: SIM109
        return total, left, right, total
    if left == ONE and (total == ZERO or right == ONE):
        return total, left, right, right
    return (right, left, total, UNKNOWN) if left == ONE and total > right else (total, left, right, UNKNOWN)


@subroutine
def _apply(diagram: Diagram, work: _Workspace, total: int, left: int, right: int, negates: bool) -> int:
    """`total or (left and right)`, or else `not total`. The recursion, low side first, is kept on `work.stack`."""
    nodes, cache, stack, height = diagram.nodes, work.cache, work.stack, 0
    while True:
        total, left, right, result = _simplified(total, left, right, negates)
        slot = as_int64(mixed(mixed(mixed(1, total), left), right)) & (len(cache) - 1)
        if result == UNKNOWN and (cache[slot, _TOTAL], cache[slot, _LEFT], cache[slot, _RIGHT]) == (total, left, right):
            result = as_int64(cache[slot, _RESULT])

        if result == UNKNOWN:
            frame, height = stack[height], height + 1
            frame[_TOTAL], frame[_LEFT], frame[_RIGHT], frame[_RESULT], frame[_SLOT] = total, left, right, UNKNOWN, slot
            frame[_LEVEL] = min(nodes[total, LEVEL], nodes[left, LEVEL], nodes[right, LEVEL])
        else:
            while height and stack[height - 1, _RESULT] != UNKNOWN:
                frame, height = stack[height - 1], height - 1
                work.progress[_STEPS_LEFT] -= 1
                if is_full(diagram) or work.progress[_STEPS_LEFT] < 0:
                    return UNKNOWN
                result, entry = decision(diagram, frame[_LEVEL], frame[_RESULT], result), cache[frame[_SLOT]]
                entry[_TOTAL], entry[_LEFT], entry[_RIGHT] = frame[_TOTAL], frame[_LEFT], frame[_RIGHT]
                entry[_RESULT] = result
            if not height:
                return result
            frame = stack[height - 1]
            frame[_RESULT] = result

        level, holds = frame[_LEVEL], frame[_RESULT] != UNKNOWN
        total = cofactor(diagram, frame[_TOTAL], level, holds)
        left, right = cofactor(diagram, frame[_LEFT], level, holds), cofactor(diagram, frame[_RIGHT], level, holds)


@subroutine
def _apply_block(wiring: Wiring, diagram: Diagram, work: _Workspace, first: int, end: int) -> bool:
    """Apply the remaining terms of one gate, or of a cycle's gates. Give False if the room or the steps run out."""
    formulas, progress = work.formulas, work.progress
    while True:
        for gate in range(first, end):
            node, negates = wiring.first_gate + gate, wiring.kinds[gate] == NOT
            while progress[_TERM] < wiring.starts[gate + 1]:
                left, right = factors_of(wiring, progress[_TERM])
                left, right, total = as_int64(formulas[left]), as_int64(formulas[right]), as_int64(formulas[node])
                progress[_STEPS_LEFT] -= 1
                if left == UNKNOWN or right == UNKNOWN or progress[_STEPS_LEFT] < 0:
                    return False
                result = _apply(diagram, work, left if negates else total, left, right, negates)
                if result == UNKNOWN:
                    return False
                formulas[node], progress[_TERM] = result, progress[_TERM] + 1
                progress[_CHANGED] |= result != total
        again, progress[_CHANGED] = progress[_CHANGED] and wiring.depths[first] > 0, False
        if not again:
            return True
        progress[_TERM] = wiring.starts[first]


@lean_kernel
def _apply_gates(wiring: Wiring, diagram: Diagram, work: _Workspace, skips_costly: bool) -> bool:
    """Resume from `work.progress`, and give whether all gates are done."""
    progress = work.progress
    while progress[_GATE] < len(wiring.kinds):
        first, shared = progress[_GATE], progress[_STEPS_LEFT]
        end = block_end(wiring, first)
        if skips_costly:
            terms = as_int64(wiring.starts[end]) - as_int64(wiring.starts[first])
            progress[_STEPS_LEFT] = shared // 2 + _STEPS_FOR_AN_EASY_TERM * terms
        if not _apply_block(wiring, diagram, work, first, end):
            if not skips_costly:
                return False
            for gate in range(first, end):
                work.formulas[wiring.first_gate + gate] = UNKNOWN
        if skips_costly:
            progress[_STEPS_LEFT] = min(shared, shared - shared // 2 + max(progress[_STEPS_LEFT], 0))
        progress[_GATE], progress[_TERM], progress[_CHANGED] = end, wiring.starts[end], False
    return True
