"""Sort rows by several keys."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from compgen_scl.engine.values.arrays import Array

_FEWEST_TO_PACK = 2_000


def sorted_order(keys: Sequence[Array]) -> Array:
    """Give the stable order of the rows, by the first key, then by the second, and so on. Each key is (rows,).

    `lexsort` sorts once for each key. For a long table it is quicker to pack as many integer keys as fit into one.
    """
    if len(keys[0]) < _FEWEST_TO_PACK:
        return np.lexsort(keys[::-1])
    rows, room = len(keys[0]), 2**63 // len(keys[0])
    packed, rest = np.zeros(rows, np.int64), list(keys)
    while rest and rest[0].dtype == np.int64 and (size := int(rest[0].max()) - int(rest[0].min()) + 1) <= room:
        key = rest.pop(0)
        packed, room = packed * size + (key - key.min()), room // size
    if rest:
        return np.lexsort([*rest[::-1], packed])
    # With each row's number as its last digit, sorting the values gives the order, and is far quicker than `argsort`.
    return np.sort(packed * rows + np.arange(rows)) % rows
