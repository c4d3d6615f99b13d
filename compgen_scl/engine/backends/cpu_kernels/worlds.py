"""Sampled worlds on the CPU."""

from __future__ import annotations

from compgen_scl.engine.backends.base import Pass
from compgen_scl.engine.backends.batch import PackedCircuits, wiring_of
from compgen_scl.engine.backends.kernels import proof_rows, worlds
from compgen_scl.engine.jit import lean_kernel


@lean_kernel
def weigh_worlds(
    circuits: PackedCircuits, first_sample: int, end_sample: int, words: int, step: Pass, room: worlds.Worlds
) -> None:
    backward, tags, output_gradients, results = step
    for sample in range(first_sample, end_sample):
        wiring = wiring_of(circuits, sample)
        for word in range(0, words, len(room.weights)):
            share = worlds.Worlds(proof_rows.sample_seed(room.seed, sample), word, *room[2:])
            worlds.weigh_worlds(share, wiring, backward, tags[sample], output_gradients[sample], results[sample])
