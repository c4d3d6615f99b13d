"""What a session remembers from one call to the next. No cache changes a result, only how soon it comes.

A session has one program, which cannot change, so no entry ever becomes wrong. Entries leave in two ways. Each cache
drops those that have gone longest unused once it is over its share of the limit `cache`. And all of them are dropped
together when the table of strings and entities outgrows that limit, since they speak of such values by number.
A neural program is the exception: it gets a new session for each step (`grounding/step.py`).

| Cache                   | From                                       | To                                     |
|-------------------------|--------------------------------------------|----------------------------------------|
| `encodings`             | A tuple of facts or rows, by identity      | Its bytes                              |
| The grounder's strata   | Which relations vary, and which are wanted | Plans, and the tables that never vary  |
| The grounder's circuits | A sample's bytes, and its wanted rows      | Its circuit                            |
| `conditioned`           | A grounding and some evidence              | Its circuit, given that evidence       |
| `searches`              | The same                                   | The diagram for its likeliest world    |
| `rewritten`             | A circuit and a provenance                 | The circuit that is evaluated for it   |
| `compilations`          | A circuit                                  | What `auto` could compile of it        |
| `evaluators`            | A batch's circuits, provenance and device  | An evaluator, with its packed arrays   |
| `layouts`               | A batch's groundings                       | Where its tags go                      |
| `last_call`             | The same samples and outputs as last time  | All of the above, with no look-up      |

A module with only whole tensors for inputs goes past even those (`api/repeated_call.py`).

Three things outlive a session. A program is compiled once for each source (`analysis/compiler.py`). `auto` keeps its
last few long compilations for the process. Kernels are kept on disk, and go stale when their source changes (`jit/`).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from compgen_scl.engine.circuit.circuit import Circuit
from compgen_scl.engine.circuit.exact.compiler import Compilation
from compgen_scl.engine.grounding.cache import Cache
from compgen_scl.engine.grounding.database import Grounding, Rows
from compgen_scl.engine.runtime.layout import BatchLayout
from compgen_scl.engine.runtime.prepared import PreparedBatch

if TYPE_CHECKING:
    from compgen_scl.engine.circuit.exact.likeliest import LikeliestSearch


class GroundedCall(NamedTuple):
    key: tuple[Any, ...]
    """All that it depends on: the outputs, the provenance, the device, how facts may vary, and the samples."""
    rows: Sequence[Sequence[Rows | None]]
    """By relation, and then by sample."""
    prepared: PreparedBatch
    cuts_cycles: bool
    """Whether it holds only while no tag is 0."""


class SessionCaches:
    def __init__(self, words: int) -> None:
        self.encodings: Cache[tuple[object, bytes]] = Cache(words // 4, size=lambda entry: len(entry[1]) // 2 + 32)
        self.conditioned: Cache[Grounding] = Cache(words // 4, size=lambda grounding: 2 * grounding.size)
        self.searches: Cache[LikeliestSearch] = Cache(words // 4, size=lambda search: search.size + 200)
        self.rewritten: Cache[Circuit] = Cache(words, size=lambda circuit: circuit.size + 100)
        self.compilations: Cache[Compilation] = Cache(words, size=lambda compiled: compiled.circuit.size + 150)
        self.evaluators: Cache[tuple[Any, int]] = Cache(words // 8, size=lambda entry: entry[1])
        self.layouts: Cache[BatchLayout] = Cache(4)
        self.last_call: GroundedCall | None = None

    def share_circuits_of(self, other: SessionCaches) -> None:
        """These caches go by circuits alone, which hold no value and no tag."""
        self.rewritten, self.compilations, self.evaluators = other.rewritten, other.compilations, other.evaluators

    def next_step(self) -> None:
        for cache in vars(self).values():
            if isinstance(cache, Cache):
                cache.next_step()
