"""Keep the garbage collector from walking torch's objects again and again, while many lasting objects are made."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_SELDOM, _RARELY = 100_000, 1_000_000
"""New objects between collections. Python's own figure is a few hundred or thousand."""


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


@contextmanager
def importing() -> Iterator[None]:
    """What a block of imports makes is there to stay, so it goes straight to the collector's oldest generation."""
    with rare_collections():
        yield
        if not gc.get_freeze_count():  # Unfreezing would undo the host's own freeze.
            gc.freeze()
            gc.unfreeze()


def take_over_collector() -> None:
    """For a process that is ours alone: collect seldom, and not on the way out, which takes half a second."""
    gc.set_threshold(_SELDOM)
    atexit.register(gc.freeze)
