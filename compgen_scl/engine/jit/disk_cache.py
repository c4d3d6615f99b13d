"""Keep a damaged, shared or full cache of compiled kernels from stopping the engine.

Numba stores each kernel as an index file and a data file for each signature, and trusts both. A file that is cut short
raises an error at every later start, and damaged machine code crashes the process. So each entry is stored with its key
and a checksum, and one that cannot be read back whole counts as absent: Numba compiles it again and overwrites it.
"""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


def enable_checked_caching(dispatcher: Any) -> None:
    dispatcher.enable_caching()
    cache = dispatcher._cache  # Numba has no public way to change how entries are stored.
    cache._cache_file = _CheckedFiles(cache._cache_file)
    if isinstance(dispatcher, CPUDispatcher):
        cache.load_overload = partial(_load, cache)


def _load(cache: Any, signature: Any, context: Any) -> Any:
    """Numba would first import all that it can compile, SciPy too. Finished code needs only its memory allocator."""
    rtsys.initialize(context)
    return cache._load_overload(signature, context)


class _CheckedFiles:
    """It stands in for Numba's `IndexDataCacheFile`."""

    def __init__(self, files: Any) -> None:
        self._files = files

    def save(self, key: object, kernel: object) -> None:
        content = dumps((key, kernel))
        with suppress(Exception):  # The disk is full, or the index is another user's and may be damaged.
            self._files.save(key, (hashlib.sha256(content).digest(), content))

    def load(self, key: object) -> object:
        try:
            checksum, content = self._files.load(key) or (None, b"")
        except Exception:  # Unpickling damaged bytes can raise anything.
            self.flush()
            return None
        if checksum != hashlib.sha256(content).digest():
            return None
        stored_key, kernel = pickle.loads(content)
        # Two processes that add to one index at once can leave one signature's code under the other's key.
        return kernel if stored_key == key else None

    def flush(self) -> None:
        with suppress(OSError):
            self._files.flush()


@contextmanager
def taking_turns(lock: Path) -> Iterator[None]:
    """Let one process compile a kernel while the others wait for it. That only saves work, so the lock is optional."""
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(FileLock(lock, mode=0o666))
        yield
