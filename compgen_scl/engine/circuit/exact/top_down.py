"""Build a diagram top-down, by frontier-based search, as Knuth's *simpath* does for paths in a graph.

Learn the inputs one level at a time, and ask what must be remembered of those above. Of a term's two factors, call the
one that is settled first its *condition*. If the condition fails the term is gone, and if it holds the term becomes an
implication from the other factor to the gate. So all that matters of the past is which nodes hold, and which imply
which others, among the nodes that later levels still touch. Those nodes are the *frontier*.

A *state* is the transitive closure of those implications, as a matrix of bits: each node of the frontier has a slot,
and the word for slot x has a bit for each slot that x implies. What ONE implies, holds. Each state has two successors,
for the next input failing and holding, and equal states are merged. A last pass, from the bottom, turns the states
into nodes, which merges those that have the same future.

Cycles need no iteration, and no diagram is built but the output's. On a grid, a state says which cells of the current
diagonal are joined. The method takes one output at a time, a frontier of one word, and only linear recursion.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder, with_outputs
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, NOT, ONE, ZERO, Circuit
from compgen_scl.engine.circuit.exact.budget import STEPS_FOR_A_TERM_IN_PYTHON, Attempt, Budget
from compgen_scl.engine.circuit.exact.diagram import FIRST_DECISION, Diagram, decision, new_diagram
from compgen_scl.engine.circuit.exact.order import Order, settling_times
from compgen_scl.engine.jit import as_int64, lean_kernel, mixed, subroutine
from compgen_scl.engine.values.arrays import Array

_SLOTS = 64
_TRUE, _GOAL = 0, 1
"""The slots of ONE and of the output."""
_TOSS, _LINK, _NEGATE = range(3)
_PASSES_TO_PLAN = 3
_OPERATIONS_IN_A_STEP = 100


class _Event(NamedTuple):
    """Adds an implication from the source to the target, if a test passes.

    The test of `_TOSS` is that the level's input holds, that of `_LINK` that the condition holds, and that of `_NEGATE`
    that the condition fails.
    """

    time: tuple[int, int]
    kind: int
    condition: int
    source: int
    target: int


class _LevelPlan(NamedTuple):
    """What one level does to a state."""

    level: int
    events: Array
    """(events, 4): the kind, and the slots of the condition, the source and the target."""
    active: Array
    """The slots that are in use during it."""
    rows: Array
    """The slots that a later level may still derive. A state has a word for each."""
    columns: int
    """A bit for each slot that a later level will read."""
    can_start: bool
    """Whether later levels can derive anything from a state in which nothing holds."""


Sweep = list[tuple[int, Array]]
"""Each level, and (states, 2) of their successors: ZERO, ONE, or 2 more than a state's number at the next level."""


def top_down(order: Order, budget: Budget) -> Attempt:
    outputs, spent = order.circuit.wiring.outputs.tolist(), 0.0
    planning = _PASSES_TO_PLAN * STEPS_FOR_A_TERM_IN_PYTHON * (order.circuit.term_count + order.circuit.inputs)
    if 4 * planning * len(outputs) > budget.steps:
        return None
    yield planning * len(outputs)

    coins, sweeps = _over_coins(order), []
    for done, output in enumerate(coins.wiring.outputs.tolist(), 1):
        budget.spend(planning)
        goal, is_negated = _goal_of(coins, output)
        if (layers := _plan(goal)) is None:
            return None
        sweep: Sweep = []
        for steps, still_needed in _sweep(layers, sweep):
            budget.spend(steps)
            spent += steps
            forecast = (spent + still_needed) * len(outputs) / done
            if forecast - spent > budget.steps or not budget.has_room_for(2 * len(sweep[-1][1])):
                return None
            yield forecast
        sweeps.append((sweep, is_negated))

    states = sum(len(successors) for sweep, _ in sweeps for _, successors in sweep)
    diagram = new_diagram(order.levels, states)
    return diagram, np.array([_reduced(diagram, *sweep) for sweep in sweeps], np.int32)


def _over_coins(order: Order) -> Circuit:
    """Rewrite the circuit over independent inputs, or *coins*, one for each level.

    A member of an exclusive group holds if its coin is the first of the group's to come up.
    """
    circuit, builder = order.circuit, CircuitBuilder()
    builder.inputs(circuit.inputs)
    nodes = np.arange(circuit.wiring.first_gate + circuit.gate_count)
    none_yet = {-1: ONE}
    for level, (node, previous) in enumerate(zip(order.levels.inputs, order.levels.previous.tolist(), strict=True)):
        nodes[node] = builder.both(none_yet[previous], FIRST_INPUT + level)
        none_yet[level] = builder.both(none_yet[previous], builder.negate(FIRST_INPUT + level))
    return builder.finish(builder.copy_gates(circuit, nodes[: circuit.wiring.first_gate])[circuit.wiring.outputs])


def _goal_of(coins: Circuit, output: int) -> tuple[Circuit, bool]:
    """The circuit of one output. A `not` on top is left for the end, so that a state can stop once the rest holds."""
    wiring, gate = coins.wiring, output - coins.wiring.first_gate
    is_negated = bool(gate >= 0 and wiring.kinds[gate] == NOT)
    return with_outputs(coins, [wiring.factors[2 * wiring.starts[gate]] if is_negated else output]), is_negated


def _events(goal: Circuit) -> list[_Event] | None:
    """In the order of their times, or None if the recursion is not linear."""
    coins = np.arange(FIRST_INPUT, goal.wiring.first_gate)
    settled, events, unconditional = settling_times(goal, coins), [], []
    for node, gate in goal.gates():
        for term in gate.terms:
            condition, source = sorted(term, key=settled.__getitem__)
            if gate.kind == NOT:
                events.append(_Event(settled[source], _NEGATE, source, ONE, node))
            elif condition == ONE:
                unconditional.append((source, node))
            elif settled[condition] == settled[node]:
                return None
            else:
                events.append(_Event(settled[condition], _LINK, condition, source, node))

    # An implication that always holds is added when its source joins the frontier, so that it takes no slot before.
    joins = {node: event.time[0] for event in sorted(events, reverse=True) for node in event[2:]}
    for source, node in unconditional:
        level = min(joins.get(source, goal.inputs), settled[source][0])
        events.append(_Event((level, -2), _LINK, ONE, source, node))
    used = {node for event in events for node in event[2:]} | {int(goal.wiring.outputs[0])}
    events += [_Event((coin - FIRST_INPUT, -1), _TOSS, ONE, ONE, coin) for coin in coins.tolist() if coin in used]
    return sorted(events)


def _plan(goal: Circuit) -> list[_LevelPlan] | None:
    """Give slots to the frontier, level by level. Give None if the method does not suit the circuit."""
    output = int(goal.wiring.outputs[0])
    if output <= ONE or (events := _events(goal)) is None:
        return None
    sources = {event.source for event in events} | {output}
    by_level, last_written, last_read, last_start = defaultdict(list), {}, {}, -1
    for event in events:
        level = max(event.time[0], 0)
        by_level[level].append(event)
        last_written[event.target] = last_read[event.condition] = last_read[event.source] = level
        if event.kind == _NEGATE or (event.kind == _TOSS and event.target in sources):
            last_start = level
    last_written[ONE] = last_read[output] = goal.inputs

    slots, free, layers = {ONE: _TRUE, output: _GOAL}, list(range(_SLOTS - 1, _GOAL, -1)), []
    for level, level_events in by_level.items():
        for node in (node for event in level_events for node in event[2:] if node not in slots):
            if not free:
                return None
            slots[node] = free.pop()
        coded = np.array([(event.kind, *(slots[node] for node in event[2:])) for event in level_events], np.int64)
        rows = np.array([slot for node, slot in slots.items() if last_written[node] > level], np.int64)
        columns = np.uint64(sum(1 << slot for node, slot in slots.items() if last_read.get(node, -1) > level))
        active = np.array(list(slots.values()), np.int64)
        layers.append(_LevelPlan(level, coded, active, rows, int(columns.astype(np.int64)), level < last_start))
        free += [slots.pop(node) for node in list(slots) if max(last_written[node], last_read.get(node, -1)) <= level]
    return layers


def _sweep(layers: list[_LevelPlan], sweep: Sweep) -> Generator[tuple[int, float]]:
    """Fill `sweep`. After each level, yield the steps that it took and a forecast of those still needed."""
    states, rows = np.zeros((1, 1), np.int64), np.array([_TRUE], np.int64)
    for done, layer in enumerate(layers, 1):
        count = len(states)
        successors, new_states = np.empty((count, 2), np.int32), np.empty((2 * count, len(layer.rows)), np.int64)
        table, matrix = np.zeros(4 << count.bit_length(), np.int32), np.zeros(_SLOTS, np.int64)
        states, rows = new_states[: _advance(states, rows, layer, matrix, table, new_states, successors)], layer.rows
        sweep.append((layer.level, successors))
        operations = 2 * (len(layer.events) + 4) * len(layer.active)
        steps = 100 + count * (3 + operations // _OPERATIONS_IN_A_STEP)
        # The frontier shrinks again towards the end, so a quarter of the levels at this width is a cautious guess.
        yield steps, steps * (len(layers) - done) / 4


@subroutine
def _has(word: int, slot: int) -> bool:
    return word >> slot & 1 != 0


@subroutine
def _play_events(matrix: Array, layer: _LevelPlan, coin: bool) -> None:
    for event in range(len(layer.events)):
        kind, condition = layer.events[event, 0], layer.events[event, 1]
        source, target = layer.events[event, 2], layer.events[event, 3]
        holds = coin if kind == _TOSS else condition == _TRUE or _has(matrix[_TRUE], condition)
        if holds != (kind == _NEGATE):
            implied = matrix[target] | 1 << target
            for slot in layer.active:
                matrix[slot] |= implied if slot == source or _has(matrix[slot], source) else 0


@subroutine
def _write_state(matrix: Array, layer: _LevelPlan, state: Array) -> None:
    """Leave out what cannot matter, so that more states are equal."""
    for place in range(len(layer.rows)):
        slot = layer.rows[place]
        implied = matrix[slot] & layer.columns
        if slot == _GOAL:
            implied = 0
        elif slot != _TRUE:  # Not itself, nor what holds anyway. Once it implies the goal, nothing else counts.
            implied = 1 << _GOAL if _has(implied, _GOAL) else implied & ~matrix[_TRUE] & ~(1 << slot)
        state[place] = implied


@subroutine
def _first_equal(states: Array, new: int, table: Array) -> int:
    """The number of the first state that equals the state `new`. The hash table holds each number plus 1."""
    digest, width = np.uint64(1), states.shape[1]
    for place in range(width):
        digest = mixed(digest, states[new, place])
    slot = as_int64(digest) & (len(table) - 1)
    while table[slot]:
        other, alike = as_int64(table[slot]) - 1, 0
        while alike < width and states[other, alike] == states[new, alike]:
            alike += 1
        if alike == width:
            return other
        slot = (slot + 1) & (len(table) - 1)
    table[slot] = new + 1
    return new


@lean_kernel
def _advance(
    states: Array, rows: Array, layer: _LevelPlan, matrix: Array, table: Array, new_states: Array, successors: Array
) -> int:
    """Fill in each state's successors, and give how many distinct ones there are."""
    count = 0
    for state in range(len(states)):
        for coin in range(2):
            for slot in layer.active:
                matrix[slot] = 0
            for place in range(len(rows)):
                matrix[rows[place]] = states[state, place]
            _play_events(matrix, layer, coin == 1)
            if _has(matrix[_TRUE], _GOAL):
                successors[state, coin] = ONE
            elif not layer.can_start and not matrix[_TRUE] & layer.columns:
                successors[state, coin] = ZERO
            else:
                _write_state(matrix, layer, new_states[count])
                number = _first_equal(new_states, count, table)
                successors[state, coin], count = FIRST_DECISION + number, count + (number == count)
    return count


def _reduced(diagram: Diagram, sweep: Sweep, is_negated: bool) -> int:
    """Add a sweep's states to the diagram, from the bottom up, and give the root."""
    ends = np.array([ONE, ZERO] if is_negated else [ZERO, ONE], np.int32)
    below = np.append(ends, ends[0])  # A state that outlasts the levels has not derived the goal.
    for level, successors in reversed(sweep):
        nodes = np.empty(len(successors), np.int32)
        _decisions(diagram, level, below[successors], nodes)
        below = np.concatenate([ends, nodes])
    return int(below[FIRST_DECISION])


@lean_kernel
def _decisions(diagram: Diagram, level: int, children: Array, nodes: Array) -> None:
    for state in range(len(nodes)):
        nodes[state] = decision(diagram, level, as_int64(children[state, 0]), as_int64(children[state, 1]))
