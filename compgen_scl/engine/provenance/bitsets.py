"""Proofs as bit sets, with their words along the first axis of an array.

A proof has up to three planes of one bit for each input: the facts that it needs, those whose negation it needs,
and those that its facts rule out by sharing an exclusive group.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from compgen_scl.engine.circuit.circuit import Indices

Bits = NDArray[np.unsignedinteger[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_BITS_OF_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.float64)


class BitFormat:
    def __init__(self, inputs: int, negation: bool, exclusion: bool) -> None:
        word_bytes = next((size for size in (1, 2, 4) if inputs <= 8 * size), 8)
        self.dtype = np.dtype(f"<u{word_bytes}")
        self.words = -(-inputs // (8 * word_bytes))
        """In one plane."""
        self.signs = 1 + negation
        self.planes = self.signs + exclusion
        self.literal_words = self.signs * self.words
        self.plane_bits = self.words * word_bytes * 8
        self.literals = self.signs * self.plane_bits
        self.bytes = self.literals // 8

    def singletons(self, inputs: int) -> Bits:
        """(words, inputs): each input's own bit."""
        word, bit = np.divmod(np.arange(inputs), 8 * self.dtype.itemsize)
        bits = np.zeros((self.words, inputs), self.dtype)
        bits[word, np.arange(inputs)] = np.uint64(1) << bit.astype(np.uint64)
        return bits

    def _bytes(self, bits: Bits) -> NDArray[np.uint8]:
        """(words, ...) -> (words, bytes in a word, proofs)"""
        literal_words = np.ascontiguousarray(bits[: self.literal_words])
        return literal_words.view(np.uint8).reshape(self.literal_words, -1, self.dtype.itemsize).transpose(0, 2, 1)

    def unpack(self, bits: Bits) -> Mask:
        """(words, ...) -> (literals, ...)"""
        unpacked = np.unpackbits(self._bytes(bits), axis=1, bitorder="little")
        return unpacked.view(np.bool_).reshape(self.literals, *bits.shape[1:])

    def impossible(self, bits: Bits, exclusive: bool) -> Mask | None:
        """(words, ...) -> (...): whether a proof needs a fact that it also rules out. None where none can."""
        planes = self.planes if exclusive else self.signs
        if planes == 1:
            return None
        needed, ruled_out, *more = bits[: planes * self.words].reshape(planes, self.words, *bits.shape[1:])
        clashes = needed & (ruled_out | more[0] if more else ruled_out)
        return np.asarray(clashes.any(axis=0) if self.words > 1 else clashes[0] != 0)

    def literal_values(self, probabilities: Floats) -> Floats:
        """(parts, inputs, samples) -> (parts, samples, literals). Unused bits get 1."""
        parts, inputs, samples = probabilities.shape
        values = np.ones((parts, samples, self.signs, self.plane_bits))
        values[:, :, 0, :inputs] = probabilities.transpose(0, 2, 1)
        if self.signs == 2:
            values[:, :, 1, :inputs] -= values[:, :, 0, :inputs]
        return values.reshape(parts, samples, self.literals)

    def addresses(self, bits: Bits, owners: Indices) -> Indices:
        """(words, ...) -> (bytes, ...): where `byte_sums` has each byte. `owners` is part * samples + sample."""
        addresses = self._bytes(bits).astype(np.int64, order="C").reshape(self.bytes, *bits.shape[1:])
        addresses += owners * (256 * self.bytes)
        addresses += np.arange(0, 256 * self.bytes, 256).reshape(-1, *[1] * (bits.ndim - 1))
        return addresses


def _product(left: Floats, right: Floats) -> Floats:
    """NumPy's own would wake a second pool of threads, which then spins against torch's."""
    return torch.from_numpy(left).mm(torch.from_numpy(right)).numpy()


def byte_sums(values: Floats) -> Floats:
    """Tabulate the sum of the literals' values for every byte, so that a sum over a proof is a few look-ups."""
    return _product(values.reshape(-1, 8), _BITS_OF_BYTE.T).ravel()


def spread(weights: Floats, addresses: Indices, shape: tuple[int, ...]) -> Floats:
    """The transpose of such a sum: give each literal the total weight of the proofs that hold it."""
    by_byte = np.bincount(addresses.ravel(), np.concatenate([weights.ravel()] * len(addresses)), 32 * math.prod(shape))
    return _product(by_byte.reshape(-1, 256).astype(np.float64, copy=False), _BITS_OF_BYTE).reshape(shape)
