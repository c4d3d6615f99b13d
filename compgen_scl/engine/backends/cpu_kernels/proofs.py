"""Top-k on the CPU: searching for proofs, and counting them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from compgen_scl.engine.backends.base import Pass
from compgen_scl.engine.backends.batch import PackedCircuits, wiring_of
from compgen_scl.engine.backends.kernels import counting, proof_rows
from compgen_scl.engine.backends.kernels.proof_rows import Proofs
from compgen_scl.engine.backends.kernels.proofs import search_run
from compgen_scl.engine.backends.slots import SlotPlan, search_of
from compgen_scl.engine.jit import as_int64, lean_kernel
from compgen_scl.engine.jit.primitives import aligned, expect_short_loops, pointer_to
from compgen_scl.engine.values.arrays import Array


@lean_kernel
def search_proofs(
    circuits: PackedCircuits, first_sample: int, end_sample: int, plan: SlotPlan, tags: Array, log_space: bool,
    seed: int, found: Proofs, room: tuple[Array, Array],
) -> None:  # fmt: skip
    expect_short_loops()
    pointers = aligned(pointer_to(room[0])), pointer_to(room[1])
    for sample in range(first_sample, end_sample):
        search = search_of(circuits, sample, plan, seed, pointers, 0, 1)
        wiring, notes, any_full = search.wiring, search.notes, False
        proof_rows.enter_constants(search)
        for fact in range(wiring.input_count):
            proof_rows.enter_input(search, fact, tags[sample, fact], log_space)
        run = first = 0
        while first < wiring.gate_count:
            end, sweep, again = as_int64(notes.run_ends[run]), 0, True
            while again:
                changed, full = search_run(search, notes.order[first:], end - first, sweep)
                again, any_full, sweep = changed and wiring.depths[notes.order[first]] > 0, any_full | full, sweep + 1
            run, first = run + 1, end
        found.filled[sample] = any_full
        proof_rows.export_proofs(search, found, sample, 0, 1)


@cache
def counter(count_output: counting.CountOutput) -> Callable[..., None]:
    @lean_kernel
    def count(
        circuits: PackedCircuits, first_sample: int, end_sample: int, found: Proofs, log_space: bool, siblings: Array,
        step: Pass, room: tuple[Array, Array],
    ) -> None:  # fmt: skip
        expect_short_loops()
        pointers = pointer_to(room[0]), pointer_to(room[1])
        for sample in range(first_sample, end_sample):
            wiring = wiring_of(circuits, sample)
            own = counting.counter_of(found, sample, log_space, siblings, wiring.input_count, pointers, 0)
            counting.mark_exclusive(own, wiring)
            for fact in range(wiring.input_count):
                counting.enter_literals(own, fact, step.tags[sample, fact], step.is_backward)
                own.shares[2 * fact] = own.shares[2 * fact + 1] = 0
            counting.count_outputs(count_output, own, found, sample, step, 0, 1)
            for fact in range(step.results.shape[1] if step.is_backward else 0):
                is_padding = fact >= wiring.input_count
                step.results[sample, fact] = 0.0 if is_padding else counting.input_gradient(own, own.shares, fact)

    return count
