"""The kernel that runs a tape. Its arrays are tables of records, with the fields that are named here."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from compgen_scl.engine.circuit.circuit import ONE, ZERO
from compgen_scl.engine.grounding import hashing, machine
from compgen_scl.engine.jit import as_int64, lean_kernel, subroutine
from compgen_scl.engine.jit.pointers import array_at
from compgen_scl.engine.values.arrays import Array

MOST_ROWS = 2048
"""In a chunk. A rule with more is worth Python's time."""
SCAN, JOIN, ANTI_JOIN, COMPUTE, MULTIPLY, PROJECT = range(6)
ALL, NEW, OLD = range(3)
INTERMEDIATE = 0
"""The table that stands for every intermediate one, since only one is in use at a time. MULTIPLY uses it too."""
CERTAIN = -1
"""The kind of gate of a projection that makes none."""
BITS_IN_A_SIZE_CLASS = 5
_NO_ROWS, _BY_SAMPLE = -1, -2

# A step. Its OPTION is a join's `first_match_only`, or a projection's kind of gate. Its four arrays are the pieces of
# `constants` between the last five fields. A computation has its instructions at KEY, and its registers at KEPT.
OPERATION, TABLE, INDEX, AGE, WIDTH, OPTION, LEFT, RIGHT, KEY, TABLE_KEY, KEPT, TAKEN, END = range(13)
# A table, or an index with its links for rows. ROWS and SLOTS are addresses.
ROWS, COLUMNS, ROOM, SLOTS, SLOT_COUNT, SIZE, DELTA_START, DELTA_END = range(8)
# The counters.
ROUNDS_LEFT, STEPS_LEFT, GATES, TERMS, RULES_RUN = range(5)


class Tape(NamedTuple):
    rules: Array
    """(rules + 1, 2): where each one's atoms and plans start."""
    atoms: Array
    """(atoms, 3): the table, whether it is the delta, and whether it varies."""
    plans: Array
    """(plans, 3): the size classes, packed into one number, and the first and the end of its steps."""
    steps: Array
    constants: Array
    reals: Array
    """`constants`, viewed as floats."""
    cheap_plan_rows: int


class RoundState(NamedTuple):
    tables: Array
    """Those of the recursion follow INTERMEDIATE."""
    recursive_tables: int
    indexes: Array
    sample_count: int
    chunks: Array
    """(at least 2, MOST_ROWS * the largest width). Each step reads one, and a scan or a join writes the other."""
    counters: Array
    first_gate: int
    kinds: Array
    terms: Array
    """These two receive the new gates."""


@subroutine
def _size_classes(tape: Tape, rule: int, tables: Array, sample_count: int) -> int:
    """What `rules.py` would plan for, which is 0 for the written order."""
    first, end = tape.rules[rule, 0], tape.rules[rule + 1, 0]
    product, classes = 1.0, 0
    for atom in range(first, end):
        table = tape.atoms[atom, 0]
        size = tables[table, DELTA_END] - tables[table, DELTA_START] * tape.atoms[atom, 1]
        if not size:
            return _NO_ROWS
        size += tape.atoms[atom, 2] if sample_count == 1 else 1
        product, classes = product * size, classes << BITS_IN_A_SIZE_CLASS
        while size > 1:
            size, classes = size >> 2, classes + 1
    if end - first <= 2 or product <= tape.cheap_plan_rows:
        return 0
    return classes if sample_count == 1 else _BY_SAMPLE


@subroutine
def _keep_unmatched(rows: Array, found: Array, table: Array, factor: int) -> int:
    """The second half of an `AntiJoinStage`. Move the rows that stay to the front, and give their number."""
    count = 0
    for row in range(len(rows)):
        node = ONE if found[row] == hashing.ABSENT else table[found[row], -1] if factor >= 0 else ZERO
        if factor >= 0:
            rows[row, factor] = node
        for column in range(rows.shape[1]):
            rows[count, column] = rows[row, column]
        count += node != ZERO
    return count


@subroutine
def _take_products(rows: Array, column: int, pairs: Array, terms: Array) -> int:
    """The second half of a product of two nodes. Give each row its pair's gate, and each gate just one term."""
    for row in range(len(rows)):
        rows[row, column] = terms[row, 0]
    for pair in range(len(pairs)):
        terms[pair, 0], terms[pair, 1], terms[pair, 2] = pairs[pair, 2], pairs[pair, 0], pairs[pair, 1]
    return len(pairs)


@subroutine
def _run_plan(tape: Tape, first_step: int, end_step: int, state: RoundState) -> bool:
    """Give whether it could. If not, nothing that lasts has changed."""
    constants, counters = tape.constants, state.counters
    steps_left, gates, terms = counters[STEPS_LEFT], counters[GATES], counters[TERMS]
    side = count = width = 0
    for number in range(first_step, end_step):
        step, chunks = tape.steps[number], state.chunks
        operation, table, index = step[OPERATION], state.tables[step[TABLE]], state.indexes[step[INDEX]]
        if operation >= MULTIPLY and step[TABLE] == INTERMEDIATE:
            table[COLUMNS], table[SIZE], table[SLOT_COUNT] = step[WIDTH], 0, 4
            while table[SLOT_COUNT] < 3 * count:
                table[SLOT_COUNT] *= 2
        hashed = table if operation >= MULTIPLY else index
        buffer = array_at(table[ROWS], (table[ROOM], table[COLUMNS]), np.int64)
        slots = array_at(hashed[SLOTS], (hashed[SLOT_COUNT],), np.int32)
        rows = array_at(chunks[side], (count, width), np.int64)
        results = array_at(chunks[1 - side], (MOST_ROWS, step[WIDTH]), np.int64)
        fields = machine.INSTRUCTION_FIELDS if operation == COMPUTE else hashing.KEY_FIELDS
        key = array_at(constants[step[KEY] :], ((step[TABLE_KEY] - step[KEY]) // fields, fields), np.int64)
        table_key = array_at(constants[step[TABLE_KEY] :], ((step[KEPT] - step[TABLE_KEY]) // 3, 3), np.int64)
        kept, taken = constants[step[KEPT] : step[TAKEN]], constants[step[TAKEN] : step[END]]
        end = table[DELTA_START if step[AGE] == OLD else DELTA_END]

        if operation == SCAN:
            start = table[DELTA_START] if step[AGE] == NEW else 0
            if end - start > MOST_ROWS:
                return False
            count = hashing.select(buffer, start, end, key, table_key, taken, results)
        elif operation == JOIN:
            links = array_at(index[ROWS], (index[ROOM], index[COLUMNS]), np.int32)
            hashing.index_rows(buffer, index[SIZE], table[DELTA_END], table_key, slots, links)
            index[SIZE] = table[DELTA_END]
            count, joined, _ = hashing.join(
                rows, as_int64(0), as_int64(hashing.ABSENT), key, kept, buffer, end, table_key, slots, links, taken,
                step[OPTION] != 0, results,
            )  # fmt: skip
            if joined < len(rows):
                return False
        elif operation == ANTI_JOIN:
            hashing.find(rows, key, buffer, table_key, slots, chunks[1 - side])
            count = _keep_unmatched(rows, chunks[1 - side], buffer, step[LEFT])
        elif operation == COMPUTE:
            count, overflows = machine.execute(key, kept, tape.reals[step[KEPT] : step[TAKEN]], rows, results)
            if overflows:
                return False
        else:
            size, new_terms = table[SIZE], 0 if step[OPTION] == CERTAIN else count
            if size + count > table[ROOM] or terms + new_terms > len(state.terms):
                return False
            for slot in range(len(slots) if step[TABLE] == INTERMEDIATE else 0):
                slots[slot] = 0
            table[SIZE] = hashing.intern(
                rows, key, step[LEFT], step[RIGHT], buffer, size, slots, state.first_gate + gates,
                state.terms[terms : terms + new_terms],
            )  # fmt: skip
            for _ in range(table[SIZE] - size if new_terms else 0):
                state.kinds[gates], gates = step[OPTION], gates + 1
            if operation == MULTIPLY:
                new_terms = _take_products(rows, step[RIGHT], buffer[: table[SIZE]], state.terms[terms:])
            terms += new_terms
            if step[TABLE] == INTERMEDIATE:
                table[DELTA_END] = table[SIZE]

        if operation <= JOIN:
            side, width, steps_left = 1 - side, step[WIDTH], steps_left - count
            if steps_left < 0:
                return False
        if not count:
            break
    counters[STEPS_LEFT], counters[GATES], counters[TERMS] = steps_left, gates, terms
    return True


@lean_kernel
def run_rounds(tape: Tape, state: RoundState) -> int:
    """Give the first rule that has not run in the current round. The caller runs the rest, and ends that round."""
    tables, rules = state.tables, len(tape.rules) - 1
    while True:
        for rule in range(rules):
            classes = _size_classes(tape, rule, tables, state.sample_count)
            if classes == _NO_ROWS:
                continue
            plan, end = tape.rules[rule, 1], tape.rules[rule + 1, 1]
            while plan < end and tape.plans[plan, 0] != classes:
                plan += 1
            if plan == end or not _run_plan(tape, tape.plans[plan, 1], tape.plans[plan, 2], state):
                return rule
            state.counters[RULES_RUN] += 1
        has_grown = False
        for table in range(1, 1 + state.recursive_tables):
            has_grown |= tables[table, SIZE] > tables[table, DELTA_END]
        if not has_grown or state.counters[ROUNDS_LEFT] <= 0:
            return rules
        state.counters[ROUNDS_LEFT] -= 1
        for table in range(1, 1 + state.recursive_tables):
            tables[table, DELTA_START], tables[table, DELTA_END] = tables[table, DELTA_END], tables[table, SIZE]
