"""A least-recently-used cache whose bound is on total size, not on the number of entries."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Cache(Generic[Value]):
    def __init__(self, capacity: int, size: Callable[[Value], int] = lambda _: 1) -> None:
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._size = size
        self._room = capacity

    def get(self, key: Hashable, make: Callable[[], Value], key_size: int = 0) -> Value:
        """The newest entry always stays, however large: it is the one that the next step will ask for."""
        entry = self._entries.get(key)
        if entry is not None:
            self._entries.move_to_end(key)
            return entry[0]
        value = make()
        size = self._size(value) + key_size
        self._room -= size
        while self._room < 0 and self._entries:
            self._room += self._entries.popitem(last=False)[1][1]
        self._entries[key] = value, size
        return value
