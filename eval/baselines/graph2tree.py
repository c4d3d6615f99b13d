"""Graph2Tree: Zhang et al., "Graph-to-Tree Learning for Solving Math Word Problems" (2020).

It is GTS with a graph transformer after the RNN. One graph joins each quantity to the words of its cell, and the
other points from each quantity to the smaller ones. The root goal stays the RNN's summary, as in GTS.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from eval.baselines.gts import GTS
from eval.baselines.problems import EquationProblem
from eval.baselines.solver import DROPOUT, HIDDEN, Memory

HEADS_PER_GRAPH = 2
CELL_REACH = 3


class Graph2Tree(GTS):
    def __init__(self, width: int) -> None:
        super().__init__(width, nn.LSTM)
        heads = 2 * HEADS_PER_GRAPH
        self.heads = nn.ModuleList(_GraphConvolutions(HIDDEN // heads) for _ in range(heads))
        self.feed_forward = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), self.dropout, nn.Linear(HIDDEN, HIDDEN))
        self.after_heads, self.after_feed_forward = nn.LayerNorm(HIDDEN), nn.LayerNorm(HIDDEN)
        # At full strength the untrained graph layers drown the RNN's states, and training stalls for epochs.
        nn.init.zeros_(self.after_heads.weight)
        nn.init.zeros_(self.after_feed_forward.weight)

    def encode(self, problems: Sequence[EquationProblem], embedded: Sequence[Tensor]) -> Memory:
        memory = super().encode(problems, embedded)
        edges = torch.stack([graphs(problem, memory.words.shape[1]) for problem in problems], dim=1)
        # The edges are not normalised by degree, since a quantity's degree is what tells that it is the larger.
        edges = edges.repeat(HEADS_PER_GRAPH, 1, 1, 1)
        heard = [head(memory.words, graph) for head, graph in zip(self.heads, edges, strict=True)]
        nodes = memory.words + self.after_heads(torch.cat(heard, dim=2))
        return memory._replace(words=nodes + self.after_feed_forward(self.feed_forward(nodes)))


def cell_words(problem: EquationProblem) -> set[int]:
    """Give the authors' `group_nums`: each quantity, its neighbours, and the last three words.

    It is computed and not read from their files, so that problems with a distractor have it too.
    """
    words = range(len(problem.words))
    near = {position + step for position in problem.positions for step in (-1, 0, 1)}
    return near.intersection(words).union(words[-3:])


def graphs(problem: EquationProblem, size: int) -> Tensor:
    """Give (2, size, size): the cell graph and the comparison graph, each with a loop at every word."""
    edges = torch.eye(size).repeat(2, 1, 1)
    attributes = cell_words(problem) - set(problem.positions)
    amounts = dict(zip(problem.positions, problem.amounts, strict=True))
    for quantity, amount in amounts.items():
        cell = [word for word in attributes if abs(word - quantity) <= CELL_REACH]
        edges[0, quantity, cell] = edges[0, cell, quantity] = 1
        edges[1, quantity, [other for other in amounts if amounts[other] < amount]] = 1
    return edges


class _GraphConvolutions(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(HIDDEN, HIDDEN)
        self.second = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(HIDDEN, outputs))

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        """Map (problems, words, HIDDEN) and (problems, words, words) to (problems, words, outputs)."""
        return (edges @ self.second((edges @ self.first(nodes)).relu())).relu()
