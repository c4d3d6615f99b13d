"""The tables and gates of a batch while it is grounded, and the circuits that are extracted from them."""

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
from compgen_scl.engine.grounding.leaves import Leaf, Leaves
from compgen_scl.engine.grounding.support import UNCONSTRAINED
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
    """The sorted rows of one relation in one sample. They become Python values only when someone asks."""

    encoded: Array
    """(rows, columns) of int64."""
    types: tuple[Scalar, ...]
    symbols: Symbols

    @cached_property
    def decoded(self) -> tuple[Row, ...]:
        return tuple(self.symbols.decode_rows(self.encoded, self.types))


@dataclass(frozen=True, eq=False)
class Grounding:
    """One sample's circuit, and what its inputs and outputs stand for.

    Its outputs are the rows of the first requested relation, then those of the second, and so on.
    """

    circuit: Circuit
    input_sources: Array
    """(inputs,): each input's position among the sample's uncertain facts, or -1 - i if it is `leaves[i]`."""
    leaves: Sequence[Leaf]
    """The inputs whose tags come from the program, and not from the batch."""
    output_counts: tuple[int, ...] = ()
    """How many outputs each requested relation has."""
    rows: tuple[Rows | None, ...] = ()
    """The rows of each requested relation, or None where the request listed them itself."""

    def from_positions(self, origins: Array) -> Grounding:
        """The same circuit, for a sample that has the uncertain fact at position i at `origins[i]` instead."""
        sources = np.append(origins, np.arange(-len(self.leaves), 0)) if self.leaves else origins
        return Grounding(self.circuit, sources.take(self.input_sources), self.leaves, self.output_counts, self.rows)

    @property
    def size(self) -> int:
        """Roughly how many 64-bit words of memory it takes."""
        rows = sum(relation.encoded.size + 8 * len(relation.encoded) for relation in self.rows if relation)
        return self.circuit.size // 2 + len(self.input_sources) + _WORDS_IN_AN_OBJECT * (len(self.leaves) + 8) + rows


class Database:
    """All that changes while some samples are grounded together.

    The first column of every table is the sample's number. A relation that is the same in all samples is stored once,
    as sample 0.
    """

    def __init__(self, schedule: Schedule, symbols: Symbols, offsets: Sequence[int], support: Sequence[bytes]) -> None:
        """The uncertain facts are the circuit's first inputs. Sample s has those from `offsets[s]` to the next."""
        self.schedule, self.symbols, self._offsets, self._support = schedule, symbols, offsets, support
        self.sample_count = len(offsets) - 1
        self.circuit = CircuitBuilder()
        self.leaves = Leaves(self.circuit, schedule.semantics)
        self.tables: dict[str, Table] = {SAMPLES: Table((Scalar.i64,))}
        self.tables[SAMPLES].add(np.arange(self.sample_count, dtype=np.int64).reshape(-1, 1))
        self.tables[SAMPLES].end_round()
        self.steps = 0
        """How many rows the current stratum's joins have visited. The limit `steps` bounds it."""
        self.active_samples: Array | None = None
        """(samples,) of bool: the samples that the running plan applies to. None if it applies to all."""
        self.product_gates: dict[int, Table] = {}
        """For each column of nodes that the running pipeline multiplies, the gate of each pair seen so far."""
        self._strings: Table | None = None
        self._text_bytes = 0
        """The distinct strings that the current stratum has computed, and their total size."""
        self.instances = 0
        """How many rows have been projected into a head or an intermediate table. Profiles report it."""
        self.pipelines_run = 0
        self.draw_seed: Callable[[], int] = new_seed
        self.evaluate: Callable[[Sequence[Grounding]], Tags] | None = None
        """Evaluates one grounding for each sample, giving (samples, most outputs). `tags` uses it."""
        self.memo: dict[object, tuple[Table, Array]] = {}
        """For each step that calls Python, the arguments that it has seen and its results."""
        self.dry_run_to: object = None
        """During a dry run (see `count_calls`), the step at which all rows stop. Otherwise None."""
        self._running: tuple[Pipeline, int]
        """The running pipeline, and the value that `steps` had when it started."""
        self._calls = 0
        self._negation_tables: dict[tuple[str, tuple[int, ...]], Table] = {}
        self._simplified: set[str] = set()

    def new_table(self, relation: str) -> Table:
        table = self.tables[relation] = Table((Scalar.i64, *self.schedule.program.types[relation]))
        return table

    def begin_stratum(self) -> None:
        self.steps, self._strings, self._text_bytes = 0, None, 0

    def count_text(self, rows: Array, types: Sequence[Scalar]) -> None:
        """Count the new strings in some computed rows against the limit `text`, since none is ever freed."""
        for column in (place for place, type in enumerate(types) if type is Scalar.String):
            strings = self._strings = self._strings or Table((Scalar.i64,))
            known = strings.size
            strings.add(np.ascontiguousarray(rows[:, column : column + 1]))
            self._text_bytes += sum(map(sys.getsizeof, self.symbols.decode(strings.rows[known:, 0], Scalar.String)))
            if self._text_bytes > self.schedule.program.limits.text:
                raise LimitExceeded("text", "computes too much text")

    def visit(self, rows: int) -> None:
        """Count visited rows against the limit `steps`."""
        self.steps += rows
        if self.steps > self.schedule.program.limits.steps:
            raise LimitExceeded("steps", "visits too many rows")

    def run(self, pipeline: Pipeline) -> None:
        self._running, self._calls = (pipeline, self.steps), 0
        self.pipelines_run += 1
        self.product_gates.clear()
        pipeline(self)

    def count_calls(self, step: object, calls: int) -> None:
        """Count a step's calls of Python. After many, check by a dry run that the pipeline is within its limits.

        A runaway rule that calls Python for each row would take a minute to reach the limit `steps`. The dry run gets
        there quickly: it runs the pipeline up to this step, and drops the rows that would need a new call. It visits
        only rows that the real run will, so it refuses nothing that would have finished.
        """
        self._calls += calls
        if self._calls - calls < _CALLS_BEFORE_DRY_RUN <= self._calls:
            dry_run = copy(self)
            dry_run.dry_run_to, (pipeline, dry_run.steps) = step, self._running
            pipeline(dry_run)

    def simplify(self, relation: str) -> Table:
        """In a finished relation, set the node to ONE in each row that follows from certain facts alone."""
        table = self.tables[relation]
        if relation in self.schedule.uncertain and relation not in self._simplified:
            table.nodes[:] = self.circuit.simplified(table.nodes)
            self._simplified.add(relation)
        return table

    def negation_table(self, relation: str, columns: tuple[int, ...]) -> Table:
        """Project a simplified relation onto some columns, and negate the node of each resulting row.

        So each row's node says that no row of the relation with those values holds.
        """
        if (relation, columns) not in self._negation_tables:
            source = self.tables[relation]
            table = self._negation_tables[relation, columns] = Table(tuple(source.types[column] for column in columns))
            key = columns_key(source.types, columns)
            table.derive(source.rows, key, len(source.types), NO_COLUMN, self.circuit)
            table.nodes[table.find(source.rows[source.nodes == ONE], key)] = ONE
            table.nodes[:] = self.circuit.negations(table.nodes)
            table.end_round()
        return self._negation_tables[relation, columns]

    def in_every_sample(self, rows: Array) -> Array:
        """Repeat some rows once for each sample."""
        copies = np.tile(rows, (self.sample_count, 1))
        copies[:, 0] = np.arange(self.sample_count).repeat(len(rows))
        return copies

    def rows(self, relation: str) -> Array:
        """(rows, 1 + columns + 1): the sample, the values and the node of every sample's rows, sorted."""
        table = self.tables[relation]
        rows = table.rows[self.symbols.order(table.rows, table.types)]
        return rows if relation in self.schedule.varying else self.in_every_sample(rows)

    def by_sample(self, rows: Array) -> list[Array]:
        """Split rows that are sorted by sample into one array for each sample."""
        bounds = rows[:, 0].searchsorted(np.arange(self.sample_count + 1)).tolist()
        return [rows[start:end] for start, end in pairwise(bounds)]

    def tags(self, rows: Array) -> Tags:
        """(rows,): evaluate the current tags, with their gradients, of some rows taken from `rows`."""
        assert self.evaluate, "only a stratum that reads tags may ask for them"
        extract, pieces = self.circuit_extractor(), self.by_sample(rows)
        values = self.evaluate(
            [Grounding(*extract(sample, piece[:, -1].copy())) for sample, piece in enumerate(pieces)]
        )
        return values[np.nonzero(np.arange(values.shape[1]) < np.array(list(map(len, pieces)))[:, None])]

    def support_codes(self, inputs: Array) -> list[int]:
        """The support code of each of some input nodes, which belong to one sample or to the program."""

        def code(node: int) -> int:
            if (position := node - FIRST_INPUT) >= self._offsets[-1]:
                return self.leaves.support_code(node)
            sample = bisect_right(self._offsets, position) - 1
            known = self._support[sample]
            return memoryview(known).cast("q")[position - self._offsets[sample]] if known else UNCONSTRAINED

        return list(map(code, inputs.tolist()))

    def circuit_extractor(self) -> Callable[[int, Array], tuple[Circuit, Array, list[Leaf]]]:
        """Give a function from a sample and some of its nodes to their circuit, its input sources and its leaves."""
        prune, leaf_of_node, offsets = self.circuit.pruner(), self.leaves.by_node, self._offsets

        def extract(sample: int, nodes: Array) -> tuple[Circuit, Array, list[Leaf]]:
            circuit, inputs = prune(nodes)
            input_sources, leaves = inputs - (FIRST_INPUT + offsets[sample]), []
            if leaf_of_node:
                is_leaf = inputs >= FIRST_INPUT + offsets[-1]
                in_order = np.sort(inputs[is_leaf])
                leaves = [leaf_of_node[node] for node in in_order.tolist()]
                input_sources[is_leaf] = -1 - in_order.searchsorted(inputs[is_leaf])
            return circuit, input_sources, leaves

        return extract
