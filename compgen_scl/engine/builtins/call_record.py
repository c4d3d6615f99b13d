"""Find out whether a user's function or predicate runs a network, and so must not be cached from step to step.

Annotations do not tell. Upstream's plugins declare `float` tags and yield tensors, and much code calls `.item()`. So
code counts as neural once it has returned a tensor, or has called torch at all in one of its first few calls.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from compgen_scl.engine.values.arrays import is_tensor

_WATCHED_CALLS = 32
"""Watching takes some microseconds a call, which would slow down the code that is called a million times."""
_FINISHED = object()


@dataclass
class CallRecord:
    is_neural: bool = False
    calls_to_watch: int = _WATCHED_CALLS

    def note_results(self, values: Iterable[Any]) -> None:
        self.is_neural = self.is_neural or any(map(is_tensor, values))

    def watch_call(self, function: Callable[..., Any], arguments: Iterable[Any]) -> Any:
        self.calls_to_watch = max(self.calls_to_watch - 1, 0)
        return self._watched(function, *arguments)

    def watch_generator(self, function: Callable[..., Iterable[Any]], arguments: Iterable[Any]) -> Iterator[Any]:
        """The watch is lifted at each `yield`, since what the engine does meanwhile must not count."""
        results = iter(self.watch_call(function, arguments))
        while (result := self._watched(next, results, _FINISHED)) is not _FINISHED:
            yield result

    def _watched(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.is_neural or sys.modules.get("torch") is None:
            return function(*arguments)
        with _torch_watcher()(self):
            return function(*arguments)


@cache
def _torch_watcher() -> Any:
    """The class is made late, since its base comes from torch."""
    torch_function_mode: Any = sys.modules["torch"].overrides.TorchFunctionMode

    class TorchWatcher(torch_function_mode):
        def __init__(self, record: CallRecord) -> None:
            super().__init__()
            self._record = record

        def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
            self._record.is_neural = True
            return function(*arguments, **options or {})

    return TorchWatcher
