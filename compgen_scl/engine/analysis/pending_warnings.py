"""Warnings that have to wait until it is known which relations Python passes.

A module's inputs need no declaration. So when its program is compiled, a relation that nothing fills may be a
misspelling, or may be an input of the first call.
"""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable
from typing import NamedTuple

from compgen_scl.engine.values.errors import ScallopWarning


class Suspicion(NamedTuple):
    warning: ScallopWarning
    unless_passed: frozenset[str]
    """The warning is false if Python passes any of these relations."""


class PendingWarnings:
    def __init__(self, suspicions: Iterable[Suspicion] = ()) -> None:
        self._suspicions = list(suspicions)

    def issue(self, passed: Collection[str] = ()) -> None:
        """Give the warnings that the passed relations do not refute. Only the first call that returns gives any."""
        for warning, unless_passed in self._suspicions:
            if unless_passed.isdisjoint(passed):
                warnings.warn(warning, stacklevel=1)
        self._suspicions = []
