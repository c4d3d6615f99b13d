"""Keep the garbage collector from walking torch's objects again and again, while many lasting objects are made."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = 1_000_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """The collector is as it was afterwards. Only the outermost of several blocks, in any thread, changes it."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < _RARELY:
        yield
        return
    gc.set_threshold(_RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def skip_last_collections() -> None:
    """For a process that is ours alone. On its way out, it would walk all of torch for half a second."""
    atexit.register(gc.freeze)
