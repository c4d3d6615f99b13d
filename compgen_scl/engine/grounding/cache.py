"""A cache that is bounded by the total size of its values, and evicts the least recently used first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass(slots=True)
class _Entry(Generic[Value]):
    value: Value
    key_size: int
    step: int


class Cache(Generic[Value]):
    """Time is counted in steps, one for each batch. An entry that the last step used is never evicted.

    So a batch cannot evict its own circuits, however large they are. A value that several keys share counts once.
    """

    def __init__(self, capacity: int, size: Callable[[Value], int] = lambda _: 1) -> None:
        self._entries: dict[Hashable, _Entry[Value]] = {}
        self._capacity, self._size = capacity, size
        self._key_counts: Counter[int] = Counter()
        self._total_size = self._step = 0

    def next_step(self) -> None:
        if self._total_size > self._capacity:
            self._shrink()
        self._step += 1

    def find(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.step = self._step
        return entry.value

    def put(self, key: Hashable, value: Value, key_size: int = 0) -> Value:
        """Store a value, unless the key already has one."""
        if key not in self._entries:
            self._entries[key] = _Entry(value, key_size, self._step)
            self._key_counts[id(value)] += 1
            self._total_size += key_size + (self._size(value) if self._key_counts[id(value)] == 1 else 0)
        return value

    def get(self, key: Hashable, make: Callable[[], Value], key_size: int = 0) -> Value:
        found = self.find(key)
        return self.put(key, make(), key_size) if found is None else found

    def _shrink(self) -> None:
        """Evict down to three quarters of the capacity. Sorting only here means that a hit reorders nothing."""
        for key, entry in sorted(self._entries.items(), key=lambda item: item[1].step):
            if entry.step == self._step or 4 * self._total_size <= 3 * self._capacity:
                return
            del self._entries[key]
            self._total_size -= entry.key_size
            self._key_counts[id(entry.value)] -= 1
            if not self._key_counts[id(entry.value)]:
                del self._key_counts[id(entry.value)]
                self._total_size -= self._size(entry.value)
