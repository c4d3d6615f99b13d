"""Choose the k best proofs of every node, for all samples at once.

The choice has no gradient, and its arrays are small, so it runs in NumPy. A proof's cost is the negative logarithm of
its probability as an integer: equal proofs then tie exactly, and the low bits are free to carry a candidate's index
through a plain minimum.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compgen_scl.engine.circuit.circuit import FIRST_INPUT, ONE, ZERO, Indices
from compgen_scl.engine.provenance.bitsets import BitFormat, Bits, Floats, Mask, byte_sums
from compgen_scl.engine.provenance.slots import SlotPlan, Step

_UNITS_IN_A_NAT = 2.0**24
_SMALLEST_PROBABILITY = 1e-300
_NO_PROOF = 1 << 60
_TAKEN = 1 << 62


@dataclass(frozen=True)
class Proofs:
    format: BitFormat
    bits: Bits
    """(words, proofs, outputs, samples), best first."""
    present: Mask
    """(proofs, outputs, samples)"""


class Search:
    def __init__(self, plan: SlotPlan, literals: Floats, seed: int | None = None) -> None:
        """`literals` is (parts, samples, literals). With a seed, proofs are drawn at random, by probability."""
        self._plan, self._format, self._seed = plan, plan.format, seed
        self._beam_filled = False
        parts, self._samples, _ = literals.shape
        self._index_bits = (plan.deepest - 1).bit_length()
        # The extra unit makes a proof cost more than any that it contains, even where a probability is 1.
        self._literal_costs = np.rint(1 - _UNITS_IN_A_NAT * np.log(np.maximum(literals, _SMALLEST_PROBABILITY)))

        leaves = plan.leaves.shape[1]
        by_slot = self._literal_costs.reshape(parts, self._samples, plan.format.signs, -1)[..., : plan.inputs]
        self._costs = np.full((plan.slots, self._samples), _NO_PROOF)
        self._costs[ONE] = 0
        self._costs[FIRST_INPUT:leaves] = by_slot.transpose(2, 0, 3, 1).reshape(-1, self._samples)
        self._costs[FIRST_INPUT:leaves] <<= self._index_bits
        self._bits = np.zeros((len(plan.leaves), plan.slots, self._samples), plan.format.dtype)
        self._bits[:, :leaves] = plan.leaves[..., None]

    def run(self) -> Proofs:
        for cyclic, steps in self._plan.blocks:
            while sum([self._advance(step, cyclic) for step in steps]):
                pass
        outputs = self._plan.outputs
        return Proofs(self._format, self._bits.take(outputs, axis=1), self._costs.take(outputs, axis=0) < _NO_PROOF)

    def filled(self, k: int) -> bool:
        """Whether any gate used all of its k slots, so that a larger k could find more."""
        steps = [step for _, block in self._plan.blocks for step in block if step.width == k]
        last_slots = (self._costs[self._written(step)][-len(step.parts) :] for step in steps)
        return self._beam_filled or any(costs.min() < _NO_PROOF for costs in last_slots)

    def _written(self, step: Step) -> slice:
        return slice(step.first, step.first + step.width * len(step.parts))

    def _advance(self, step: Step, cyclic: bool) -> bool:
        """Fill the step's slots, and say whether its cycle needs another sweep."""
        costs, bits = self._costs.take(step.left, axis=0), self._bits.take(step.left, axis=1)
        if step.negated:
            costs, bits = self._refute(costs < _NO_PROOF, bits, step)
        elif step.right is not None:
            others = self._costs.take(step.right, axis=0), self._bits.take(step.right, axis=1)
            costs, bits = self._conjoin(costs, bits, *others, step.parts if step.entangled else None)
        costs, bits = self._select(costs, bits, step.width, step.parts)

        written, costs = self._written(step), costs.reshape(-1, self._samples)
        changed = cyclic and not np.array_equal(self._costs[written], costs)
        self._costs[written], self._bits[:, written] = costs, bits.reshape(len(bits), -1, self._samples)
        return changed

    def _owners(self, parts: Indices) -> Indices:
        return parts[:, None] * self._samples + np.arange(self._samples)

    @cached_property
    def _byte_costs(self) -> Floats:
        return byte_sums(self._literal_costs)

    def _conjoin(
        self, costs: Indices, bits: Bits, other_costs: Indices, other_bits: Bits, entangled: Indices | None
    ) -> tuple[Indices, Bits]:
        """Costs are (..., gates, samples), and bits (words, ..., gates, samples). `entangled` is each gate's part."""
        costs, union = costs + other_costs, bits | other_bits
        if entangled is None:
            return costs, union
        words = self._format.literal_words
        shared = (bits[:words] & other_bits[:words]).reshape(words, -1)
        twice = np.flatnonzero(shared.any(axis=0) if words > 1 else shared[0] != 0)
        if len(twice):
            owners = self._owners(entangled).ravel()
            addresses = self._format.addresses(shared.take(twice, axis=1), owners.take(twice % len(owners)))
            costs.reshape(-1)[twice] -= (
                self._byte_costs.take(addresses).sum(axis=0).astype(np.int64) << self._index_bits
            )
        if (impossible := self._format.impossible(union, exclusive=True)) is not None:
            np.putmask(costs, impossible, _NO_PROOF)
        return costs, union

    def _select(self, costs: Indices, bits: Bits, k: int, parts: Indices) -> tuple[Indices, Bits]:
        """(candidates, gates, samples) -> (k, ...). Each winner removes every candidate that contains it."""
        if len(costs) == k == 1:
            return np.minimum(costs, _NO_PROOF), bits
        noise = None if self._seed is None else self._noise(bits, parts)
        keys = costs.reshape(len(costs), -1)
        keys += np.arange(len(keys))[:, None]
        if noise is not None:
            keys += noise.reshape(keys.shape)
        columns = np.arange(keys.shape[1])
        bits = bits.reshape(len(bits), *keys.shape)
        literal_bits, flat_bits = bits[: self._format.literal_words], bits.reshape(len(bits), -1)

        best_costs = np.full((k, len(columns)), _NO_PROOF)
        best_bits = np.zeros((len(bits), k, len(columns)), bits.dtype)
        for rank in range(k):
            best = keys.min(axis=0)
            if rank > 2 and best.min() >= _NO_PROOF:
                break
            index = best & ((1 << self._index_bits) - 1)
            winners = index * len(columns) + columns
            np.minimum(best - index - (0 if noise is None else noise.take(winners)), _NO_PROOF, out=best_costs[rank])
            best_bits[:, rank] = winner = flat_bits.take(winners, axis=1)
            if rank + 1 < k:
                needed = winner[: len(literal_bits), None]
                contains = (literal_bits & needed) == needed
                np.putmask(keys, contains.all(axis=0) if len(contains) > 1 else contains[0], _TAKEN)
        return best_costs.reshape(k, *costs.shape[1:]), best_bits.reshape(len(bits), k, *costs.shape[1:])

    def _refute(self, present: Mask, proofs: Bits, step: Step) -> tuple[Indices, Bits]:
        """Find ways to make every proof fail, by flipping a literal of each in turn, with a beam twice as wide as k."""
        format, plan, shape = self._format, self._plan, present.shape[1:]
        # For each bit of a proof, the slot of the opposite literal in part 0.
        sign, fact = np.divmod(np.arange(format.literals), format.plane_bits)
        negations = (plan.leaves.shape[1] - FIRST_INPUT) // 2
        opposites = FIRST_INPUT + (1 - sign) * negations + fact
        samples = np.arange(self._samples)

        costs, bits = np.zeros((1, *shape), np.int64), np.zeros((len(proofs), 1, *shape), proofs.dtype)
        for rank in range(int(present.sum(axis=0).max())):
            # The slots of this proof's literals, flipped, and padded with ZERO. An absent proof needs no refuting.
            holds = format.unpack(proofs[:, rank]) & present[rank]
            literals = np.argsort(~holds, axis=0, kind="stable")[: max(1, int(holds.sum(axis=0).max()))]
            flips = opposites[literals] + plan.inputs * step.parts[:, None]
            flips[~np.take_along_axis(holds, literals, axis=0)] = ZERO
            flips[0, ~present[rank]] = ONE
            choices = self._costs[flips, samples], self._bits[:, flips, samples][:, None]
            costs, bits = self._conjoin(costs[:, None], bits[:, :, None], *choices, step.parts)
            costs, bits = costs.reshape(-1, *shape), bits.reshape(len(bits), -1, *shape)
            costs, bits = self._select(costs, bits, min(2 * step.width, len(costs)), step.parts)
            self._beam_filled |= len(costs) == 2 * step.width and bool(costs[-1].min() < _NO_PROOF)
        return costs, bits

    def _noise(self, bits: Bits, parts: Indices) -> Indices:
        """Gumbel noise that is a function of the proof, so that a cycle still settles."""
        state = self._owners(parts).astype(np.uint64) + np.uint64(self._seed or 0)
        for word in (np.zeros_like(bits[0]), *bits[: self._format.literal_words]):
            state = state ^ word
            for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
                state = (state ^ state >> np.uint64(shift)) * np.uint64(multiplier)
        uniform = ((state >> np.uint64(12)) + 0.5) / 2**52
        return np.asarray(np.log(-np.log(uniform)) * _UNITS_IN_A_NAT, np.int64) << self._index_bits
