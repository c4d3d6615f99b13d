"""The CUDA back end: it moves a pass's arrays to the GPU and back, and sizes its launch.

Circuits, schedules and plans are uploaded once, and proofs stay on the GPU from the search to the counts.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from numba import cuda

from compgen_scl.engine.backends import cuda_kernels
from compgen_scl.engine.backends.base import Backend, Pass
from compgen_scl.engine.backends.batch import CircuitBatch, PackedCircuits
from compgen_scl.engine.backends.cuda_workspace import DeviceArray, Shape, workspace_of
from compgen_scl.engine.backends.kernels import counting, worlds
from compgen_scl.engine.backends.kernels.proof_rows import Proofs
from compgen_scl.engine.backends.schedule import LayerSchedule, schedule
from compgen_scl.engine.backends.slots import SlotPlan, room_to_search
from compgen_scl.engine.values.arrays import Array

THREADS = 64
SCRATCH_WORDS = 2**26
"""The most that one launch uses, unless a single thread needs more."""


class CudaBackend(Backend):
    _plans: tuple[SlotPlan, SlotPlan] | None = None
    _siblings: tuple[Array, DeviceArray] | None = None
    """The last of each that was given, and its copy on the GPU."""

    def __init__(self, batch: CircuitBatch, gpu: int = 0) -> None:
        super().__init__(batch)
        self._workspace = workspace_of(gpu)

    def calculate(self, algebra: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch, workspace = self.batch, self._workspace
        blocks, threads = self._grid(3 * batch.nodes, 0)
        with workspace.in_use():
            step = self._pass(tags, output_gradients, (batch.outputs if output_gradients is None else batch.inputs,))
            [space] = workspace.arrays("scratch", tags.dtype, (blocks, 3, batch.nodes, 1))
            workspace.launch(
                cuda_kernels.calculate, blocks, threads, self._circuits, self._schedule, algebra, step, space
            )
            return _fetched(step.results)

    def search(self, plan: SlotPlan, tags: Array, log_space: bool, seed: int) -> Proofs:
        batch, workspace, shape = self.batch, self._workspace, (len(tags), self.batch.outputs)
        shared, with_one = (sum(room_to_search(plan, batch.nodes, workers)) for workers in (0, 1))
        blocks, threads = self._grid(shared, with_one - shared)
        with workspace.in_use():
            if self._plans is None or self._plans[0] is not plan:
                self._plans = plan, plan._replace(notes=_uploaded(plan.notes), offsets=_uploaded(plan.offsets))
            # These are not the workspace's, since other searches may come before the backward pass.
            bits = cuda.device_array((*shape, plan.widest, plan.format.words), np.int64)
            found = Proofs(plan.format, bits, cuda.device_array(shape, np.int32), plan.widest, self._flags())
            given = self._plans[1], workspace.copy_of("tags", tags), log_space, seed
            room = self._room(blocks, *room_to_search(plan, batch.nodes, threads))
            workspace.launch(
                cuda_kernels.search_proofs, blocks, threads, self._circuits, self._schedule, *given, found, *room
            )
            return found._replace(filled=_fetched(found.filled))

    def on_host(self, proofs: Proofs) -> Proofs:
        with self._workspace.in_use():
            return proofs._replace(bits=_fetched(proofs.bits), counts=_fetched(proofs.counts))

    def count(
        self, proofs: Proofs, tags: Array, log_space: bool, siblings: Array, output_gradients: Array | None
    ) -> Array:
        batch, workspace, words = self.batch, self._workspace, proofs.format.words
        shared, with_one = (words + counting.room_to_count(batch.inputs, proofs.most, workers) for workers in (0, 1))
        blocks, threads = self._grid(shared, with_one - shared, most_threads=batch.outputs)
        with workspace.in_use():
            if self._siblings is None or self._siblings[0] is not siblings:
                self._siblings = siblings, _uploaded(siblings)
            step = self._pass(tags, output_gradients, (batch.outputs if output_gradients is None else batch.inputs,))
            found, are_few = proofs._replace(filled=self._flags()), counting.are_few(proofs, log_space, siblings)
            given = found, are_few, log_space, self._siblings[1], step
            room = self._room(blocks, words, counting.room_to_count(batch.inputs, proofs.most, threads))
            workspace.launch(cuda_kernels.count, blocks, threads, self._circuits, *given, *room)
            return _fetched(step.results)

    def weigh_worlds(self, words: int, seed: int, tags: Array, output_gradients: Array | None = None) -> Array:
        batch, workspace = self.batch, self._workspace
        results = (2, batch.outputs + 1) if output_gradients is None else (1, batch.inputs)
        integers = (batch.nodes + batch.inputs + worlds.SPARE_ROWS, 1), (2 * batch.inputs, worlds.VARIABLE_FIELDS)
        floats = (2, 1, worlds.WORLDS_IN_A_WORD), (2 * batch.inputs,), results
        blocks, threads = self._grid(0, sum(map(math.prod, (*integers, *floats))), most_threads=words)
        with workspace.in_use():
            step = self._pass(tags, output_gradients, results)
            room = [
                *workspace.arrays("scratch", np.int64, *((blocks, threads, *shape) for shape in integers)),
                *workspace.arrays("scratch", np.float64, *((blocks, threads, *shape) for shape in floats)),
            ]
            workspace.launch(cuda_kernels.weigh_worlds, blocks, threads, self._circuits, words, seed, step, *room)
            return _fetched(step.results)

    @cached_property
    def _circuits(self) -> PackedCircuits:
        return PackedCircuits(*map(_uploaded, self.batch.packed))

    @cached_property
    def _schedule(self) -> LayerSchedule:
        return LayerSchedule(*map(_uploaded, schedule(self.batch)))

    def _grid(self, for_a_block: int, for_a_thread: int, most_threads: int | None = None) -> tuple[int, int]:
        """From the scratch that each needs to the blocks and threads that fit."""
        threads = min(THREADS, most_threads or THREADS, (SCRATCH_WORDS - for_a_block) // max(for_a_thread, 1))
        threads = max(threads, 1) if for_a_thread else THREADS
        return max(1, min(len(self.batch), SCRATCH_WORDS // (for_a_block + threads * for_a_thread))), threads

    def _pass(self, tags: Array, output_gradients: Array | None, results: Shape) -> Pass:
        """`results` is the shape of one sample's."""
        workspace = self._workspace
        gradients = None if output_gradients is None else workspace.copy_of("gradients", output_gradients)
        return Pass.of(
            workspace.copy_of("tags", tags), gradients, *workspace.arrays("results", tags.dtype, (len(tags), *results))
        )

    def _flags(self) -> DeviceArray:
        return self._workspace.arrays("results", np.bool_, (len(self.batch),))[0]

    def _room(self, blocks: int, integers: int, floats: int) -> list[DeviceArray]:
        arrays = self._workspace.arrays
        return [*arrays("scratch", np.int64, (blocks, integers)), *arrays("scratch", np.float64, (blocks, floats))]


def _uploaded(array: Array) -> DeviceArray:
    return cuda.to_device(array) if array.size else cuda.device_array(array.shape, array.dtype)


def _fetched(array: DeviceArray) -> Array:
    """It waits for the launch, and raises any error of it."""
    fetched: Array = array.copy_to_host()
    return fetched
