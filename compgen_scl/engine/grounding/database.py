"""The state of one batch while it is grounded, and the circuits that are cut from it."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from compgen_scl.engine.circuit.builder import CircuitBuilder
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, Circuit
from compgen_scl.engine.grounding.extremes import OPEN
from compgen_scl.engine.grounding.leaves import Leaf, Leaves
from compgen_scl.engine.grounding.symbols import Symbols
from compgen_scl.engine.grounding.table import NO_COLUMN, Table, columns_key
from compgen_scl.engine.plan.operators import SAMPLES
from compgen_scl.engine.plan.schedule import Schedule
from compgen_scl.engine.values.arrays import Array, Tags, new_seed
from compgen_scl.engine.values.facts import Row
from compgen_scl.engine.values.limits import LimitExceeded
from compgen_scl.engine.values.types import Scalar

_WORDS_IN_AN_OBJECT = 24
_CALLS_BEFORE_DRY_RUN = 50_000

Pipeline = Callable[["Database"], None]


@dataclass(frozen=True, eq=False)
class Rows:
    """Sorted rows of one relation."""

    encoded: Array
    types: tuple[Scalar, ...]
    symbols: Symbols

    @cached_property
    def decoded(self) -> tuple[Row, ...]:
        return tuple(self.symbols.decode_rows(self.encoded, self.types))


@dataclass(frozen=True, eq=False)
class Grounding:
    """One sample's circuit. Its outputs are the rows of each requested relation in turn."""

    circuit: Circuit
    sources: Array
    """For each input, its position among the sample's uncertain facts, or -1, -2, ... for those in `fixed`."""
    fixed: Sequence[Leaf]
    counts: tuple[int, ...] = ()
    """How many outputs each relation has."""
    rows: tuple[Rows | None, ...] = ()
    """What they are, for each relation whose rows the request left open."""

    @property
    def size(self) -> int:
        rows = sum(each.encoded.size + 8 * len(each.encoded) for each in self.rows if each)
        return self.circuit.size // 2 + len(self.sources) + _WORDS_IN_AN_OBJECT * (len(self.fixed) + 8) + rows


class Database:
    """A table's first column is the sample, which is 0 in a relation that does not vary."""

    def __init__(self, schedule: Schedule, symbols: Symbols, offsets: Sequence[int], extremes: Sequence[bytes]) -> None:
        """Sample s has the uncertain facts from `offsets[s]` to the next offset. They are the first inputs."""
        self.schedule, self.symbols, self._offsets, self._extremes = schedule, symbols, offsets, extremes
        self.samples = len(offsets) - 1
        self.circuit = CircuitBuilder()
        self.leaves = Leaves(self.circuit, schedule.semantics)
        self.tables: dict[str, Table] = {SAMPLES: Table((Scalar.i64,))}
        self.tables[SAMPLES].add(np.arange(self.samples, dtype=np.int64).reshape(-1, 1))
        self.tables[SAMPLES].advance()
        self.steps = 0
        """Rows that the current stratum's joins have visited."""
        self.chosen: Array | None = None
        """(samples,), of bool: those that the current plan is for. None for all."""
        self.products: dict[int, Table] = {}
        """For each column of nodes that the current pipeline multiplies, the pairs so far, with their gates."""
        self._strings: Table | None = None
        self._text = 0
        """The distinct strings that the current stratum has computed, and their bytes."""
        self.instances = 0
        """Rows that have been projected, into a head or in mid-rule."""
        self.draw_seed: Callable[[], int] = new_seed
        self.evaluate: Callable[[Sequence[Grounding]], Tags] | None = None
        """For a program that reads tags: (samples, most outputs), from a grounding for each sample."""
        self.memo: dict[object, tuple[Table, Array]] = {}
        """For each step that calls Python, the arguments that it has seen and its results."""
        self.dry_run_to: object = None
        """In a dry run, the step that drops all rows. Those before it drop the ones that would need Python."""
        self._running: tuple[Pipeline, int]
        """The current pipeline, and the steps that came before it."""
        self._calls = 0
        self._absences: dict[tuple[str, tuple[int, ...]], Table] = {}
        self._simplified: set[str] = set()

    def new_table(self, relation: str) -> Table:
        table = self.tables[relation] = Table((Scalar.i64, *self.schedule.program.types[relation]))
        return table

    def begin_stratum(self) -> None:
        self.steps, self._strings, self._text = 0, None, 0

    def count_text(self, rows: Array, types: Sequence[Scalar]) -> None:
        """Count the strings among some values that have been computed. The symbols keep every one of them."""
        for column in (place for place, type in enumerate(types) if type is Scalar.String):
            strings = self._strings = self._strings or Table((Scalar.i64,))
            known = strings.size
            strings.add(np.ascontiguousarray(rows[:, column : column + 1]))
            self._text += sum(map(sys.getsizeof, self.symbols.decode(strings.rows[known:, 0], Scalar.String)))
            if self._text > self.schedule.program.limits.text:
                raise LimitExceeded("text", "computes too much text")

    def visit(self, rows: int) -> None:
        self.steps += rows
        if self.steps > self.schedule.program.limits.steps:
            raise LimitExceeded("steps", "visits too many rows")

    def run(self, pipeline: Pipeline) -> None:
        self._running, self._calls = (pipeline, self.steps), 0
        self.products.clear()
        pipeline(self)

    def count_calls(self, step: object, calls: int) -> None:
        """Python takes a minute to reach the limit on steps, so look ahead for a step that keeps calling it.

        The dry run visits only rows that the pipeline itself will, so it refuses nothing that would have finished.
        """
        self._calls += calls
        if self._calls - calls < _CALLS_BEFORE_DRY_RUN <= self._calls:
            dry = copy(self)
            dry.dry_run_to, (pipeline, dry.steps) = step, self._running
            pipeline(dry)

    def simplify(self, relation: str) -> Table:
        """Give a complete relation the node ONE wherever a row follows from certain facts alone."""
        table = self.tables[relation]
        if relation in self.schedule.uncertain and relation not in self._simplified:
            table.nodes[:] = self.circuit.simplified(table.nodes)
            self._simplified.add(relation)
        return table

    def absences(self, relation: str, columns: tuple[int, ...]) -> Table:
        """For the values that a simplified relation has in some columns, the node that says that no such row holds."""
        if (relation, columns) not in self._absences:
            source = self.tables[relation]
            table = self._absences[relation, columns] = Table(tuple(source.types[column] for column in columns))
            key = columns_key(source.types, columns)
            table.derive(source.rows, key, len(source.types), NO_COLUMN, self.circuit)
            table.nodes[table.find(source.rows[source.nodes == ONE], key)] = ONE
            table.nodes[:] = self.circuit.negations(table.nodes)
        return self._absences[relation, columns]

    def in_every_sample(self, rows: Array) -> Array:
        copies = np.tile(rows, (self.samples, 1))
        copies[:, 0] = np.arange(self.samples).repeat(len(rows))
        return copies

    def rows(self, relation: str) -> Array:
        """Each sample's rows, sorted, as the sample, the values and the node."""
        table = self.tables[relation]
        rows = table.rows[self.symbols.order(table.rows, table.types)]
        return rows if relation in self.schedule.varying else self.in_every_sample(rows)

    def by_sample(self, rows: Array) -> list[Array]:
        bounds = rows[:, 0].searchsorted(np.arange(self.samples + 1)).tolist()
        return [rows[start:end] for start, end in pairwise(bounds)]

    def tags(self, rows: Array) -> Tags:
        """(rows,): the present tags of some of what `rows` gave, with their gradients."""
        assert self.evaluate, "only a stratum that reads tags may ask for them"
        cut, pieces = self.cutter(), self.by_sample(rows)
        values = self.evaluate([Grounding(*cut(sample, piece[:, -1].copy())) for sample, piece in enumerate(pieces)])
        return values[np.nonzero(np.arange(values.shape[1]) < np.array(list(map(len, pieces)))[:, None])]

    def extremes_of(self, inputs: Array) -> list[int]:
        """The extreme of each of some inputs, which belong to one sample or to the program."""

        def extreme(node: int) -> int:
            if (position := node - FIRST_INPUT) >= self._offsets[-1]:
                return self.leaves.extreme(node)
            sample = bisect_right(self._offsets, position) - 1
            known = self._extremes[sample]
            return memoryview(known).cast("q")[position - self._offsets[sample]] if known else OPEN

        return list(map(extreme, inputs.tolist()))

    def cutter(self) -> Callable[[int, Array], tuple[Circuit, Array, list[Leaf]]]:
        """A function from a sample and some of its nodes to the start of their `Grounding`."""
        prune, leaves, offsets = self.circuit.pruner(), self.leaves.by_node, self._offsets

        def cut(sample: int, nodes: Array) -> tuple[Circuit, Array, list[Leaf]]:
            circuit, inputs = prune(nodes)
            sources, fixed = inputs - (FIRST_INPUT + offsets[sample]), []
            if leaves:
                is_fixed = inputs >= FIRST_INPUT + offsets[-1]
                in_order = np.sort(inputs[is_fixed])
                fixed = [leaves[node] for node in in_order.tolist()]
                sources[is_fixed] = -1 - in_order.searchsorted(inputs[is_fixed])
            return circuit, sources, fixed

        return cut
