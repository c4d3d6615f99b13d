"""Strongly connected components, for the strata of a program and the cycles of a circuit."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)

_FINISHED = 1 << 62


def components(roots: Iterable[Node], needs: Callable[[Node], Iterable[Node]]) -> Iterator[list[Node]]:
    """Yield each component that the roots reach, after all that it needs. Tarjan's method, without recursion."""
    lowest: dict[Node, int] = {}
    open_nodes: list[Node] = []
    for root in roots:
        if root in lowest:
            continue
        lowest[root] = 0
        open_nodes.append(root)
        path = [(root, 0, iter(needs(root)))]
        while path:
            node, position, remaining = path[-1]
            for needed in remaining:
                reached = lowest.get(needed)
                if reached is None:
                    lowest[needed] = len(open_nodes)
                    path.append((needed, len(open_nodes), iter(needs(needed))))
                    open_nodes.append(needed)
                    break
                if reached < lowest[node]:
                    lowest[node] = reached
            else:
                path.pop()
                if lowest[node] == position:
                    component = open_nodes[position:]
                    del open_nodes[position:]
                    for member in component:
                        lowest[member] = _FINISHED
                    yield component
                else:
                    parent = path[-1][0]
                    lowest[parent] = min(lowest[parent], lowest[node])
