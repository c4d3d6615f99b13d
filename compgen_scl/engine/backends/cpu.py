"""The CPU back end: it makes room for each thread, and shares the samples among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import typeof

from compgen_scl.engine.backends import effort
from compgen_scl.engine.backends.base import Backend, Pass
from compgen_scl.engine.backends.cpu_kernels import semirings
from compgen_scl.engine.backends.kernels.arithmetic import SUM_PRODUCT
from compgen_scl.engine.jit.primitives import LANES, SLACK
from compgen_scl.engine.jit.threads import in_parallel
from compgen_scl.engine.values.arrays import Array

if TYPE_CHECKING:
    from compgen_scl.engine.backends.kernels.proof_rows import Proofs
    from compgen_scl.engine.backends.kernels.worlds import Worlds
    from compgen_scl.engine.backends.slots import SlotPlan

_MOST_LANES = 64
_MOST_WORDS = 64
_WORDS_OF_NODES = 2**20
"""A large circuit takes fewer words of worlds at a time, so that its rows stay in the processor's cache."""
_compiled: dict[tuple[object, np.dtype], Callable[..., None]] = {}


class CpuBackend(Backend):
    def calculate(self, algebra: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch, dtype = self.batch, tags.dtype
        results = np.empty((len(tags), batch.outputs if output_gradients is None else batch.inputs), dtype)
        step, sharing = Pass.of(tags, output_gradients, results), len(tags) - len(batch.circuits) + 1
        if algebra == SUM_PRODUCT:
            kernel, lanes = semirings.sum_products, LANES if sharing >= semirings.FEWEST_LANES else 1
        else:
            kernel, lanes = semirings.calculator(algebra), min(_MOST_LANES, sharing)

        def work(first: int, end: int) -> None:
            space = np.empty((3, batch.nodes * lanes + SLACK), dtype)
            _call(kernel, dtype, batch.packed, batch.by_circuit[first:end], lanes, step, space)

        in_parallel(work, len(tags), effort.to_calculate(batch, step.is_backward), min(lanes, LANES))
        return results

    def search(self, plan: SlotPlan, tags: Array, log_space: bool, seed: int) -> Proofs:
        from compgen_scl.engine.backends.cpu_kernels.proofs import search_proofs
        from compgen_scl.engine.backends.kernels.proof_rows import Proofs
        from compgen_scl.engine.backends.slots import room_to_search

        batch, shape = self.batch, (len(tags), self.batch.outputs)
        bits, counts = np.empty((*shape, plan.widest, plan.format.words), np.int64), np.empty(shape, np.int32)
        found = Proofs(plan.format, bits, counts, plan.widest, np.empty(len(tags), np.bool_))
        integers, floats = room_to_search(plan, batch.nodes, 1)

        def work(first: int, end: int) -> None:
            room = np.empty(integers + SLACK, np.int64), np.empty(floats)
            _call(
                search_proofs,
                tags.dtype,
                batch.packed,
                first,
                end,
                plan,
                tags,
                log_space,
                seed,
                found,
                room,
            )

        in_parallel(work, len(tags), effort.to_search(batch, plan))
        return found

    def count(
        self, proofs: Proofs, tags: Array, log_space: bool, siblings: Array, output_gradients: Array | None
    ) -> Array:
        from compgen_scl.engine.backends.cpu_kernels.proofs import counter
        from compgen_scl.engine.backends.kernels import counting

        batch = self.batch
        results = np.empty((len(tags), batch.outputs if output_gradients is None else batch.inputs))
        step, floats = Pass.of(tags, output_gradients, results), counting.room_to_count(batch.inputs, proofs.most, 1)
        kernel = counter(counting.count_few if counting.are_few(proofs, log_space, siblings) else counting.count_any)

        def work(first: int, end: int) -> None:
            room = np.empty(proofs.format.words, np.int64), np.empty(floats)
            _call(kernel, tags.dtype, batch.packed, first, end, proofs, log_space, siblings, step, room)

        in_parallel(work, len(tags), effort.to_count(proofs))
        return results

    def weigh_worlds(self, words: int, seed: int, tags: Array, output_gradients: Array | None = None) -> Array:
        from compgen_scl.engine.backends.cpu_kernels.worlds import weigh_worlds

        batch = self.batch
        results = np.zeros((len(batch), *((2, batch.outputs + 1) if output_gradients is None else (1, batch.inputs))))
        step = Pass.of(tags, output_gradients, results)
        words_at_once = min(words, _MOST_WORDS, max(4, 1 << (_WORDS_OF_NODES // batch.nodes).bit_length()))

        def work(first: int, end: int) -> None:
            weigh_worlds(batch.packed, first, end, words, step, self._room_for_worlds(words_at_once, seed))

        in_parallel(work, len(batch), effort.to_weigh_worlds(batch, words))
        return results

    def drawn_worlds(self, words: int, seed: int, tags: Array, sample: int) -> tuple[Array, Array]:
        """The worlds that `weigh_worlds` draws for a sample: its `nodes`, and (worlds,) of floored weights."""
        from compgen_scl.engine.backends.cpu_kernels.worlds import weigh_worlds

        batch, room = self.batch, self._room_for_worlds(words, seed)
        step = Pass.of(tags, np.ones((len(batch), batch.outputs + 1)), np.zeros((len(batch), 1, batch.inputs)))
        weigh_worlds(batch.packed, sample, sample + 1, words, step, room)
        return room.nodes, room.weights.ravel()

    def _room_for_worlds(self, words: int, seed: int) -> Worlds:
        from compgen_scl.engine.backends.kernels import worlds

        nodes, inputs = self.batch.nodes, self.batch.inputs
        weights, rewards = np.zeros((2, words, worlds.WORLDS_IN_A_WORD))
        rows, spare = (np.empty((count, words), np.int64) for count in (nodes + inputs, worlds.SPARE_ROWS))
        picks = np.empty((2 * inputs, worlds.VARIABLE_FIELDS), np.int64)
        return worlds.Worlds(seed, 0, rows, spare, weights, rewards, np.empty(2 * inputs), picks)


def _call(kernel: Any, dtype: np.dtype, *arguments: object) -> None:
    """Call a kernel whose arguments' types all follow from the dtype of the tags.

    Numba would work them out again at each call, which for named tuples takes longer than a small circuit does.
    """
    if (compiled := _compiled.get((kernel, dtype))) is None:
        compiled = _compiled[kernel, dtype] = kernel.compile(tuple(map(typeof, arguments)))
    compiled(*arguments)
