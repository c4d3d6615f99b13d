"""A cache whose bound is on total size, and which drops first what has gone longest unused."""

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
    """What the current step has used always stays, however large: a batch must not push out its own circuits.

    A value that several keys share counts once.
    """

    def __init__(self, capacity: int, size: Callable[[Value], int] = lambda _: 1) -> None:
        self._entries: dict[Hashable, _Entry[Value]] = {}
        self._capacity, self._size = capacity, size
        self._holders: Counter[int] = Counter()
        self._held = self._step = 0

    def next_step(self) -> None:
        if self._held > self._capacity:
            self._shrink()
        self._step += 1

    def find(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry.step = self._step
        return entry.value

    def put(self, key: Hashable, value: Value, key_size: int = 0) -> Value:
        """A key that has a value keeps it."""
        if key not in self._entries:
            self._entries[key] = _Entry(value, key_size, self._step)
            self._holders[id(value)] += 1
            self._held += key_size + (self._size(value) if self._holders[id(value)] == 1 else 0)
        return value

    def get(self, key: Hashable, make: Callable[[], Value], key_size: int = 0) -> Value:
        found = self.find(key)
        return self.put(key, make(), key_size) if found is None else found

    def _shrink(self) -> None:
        """Free a quarter at once, so that a hit need not keep the entries in order."""
        for key, entry in sorted(self._entries.items(), key=lambda item: item[1].step):
            if entry.step == self._step or 4 * self._held <= 3 * self._capacity:
                return
            del self._entries[key]
            self._held -= entry.key_size
            self._holders[id(entry.value)] -= 1
            if not self._holders[id(entry.value)]:
                del self._holders[id(entry.value)]
                self._held -= self._size(entry.value)
