"""GTS: Xie and Sun, "A Goal-Driven Tree-Structured Neural Model for Math Word Problems" (2019).

A goal is met by a quantity, or by an operator and two further goals. The right one knows how the left was met.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from eval.baselines.equations import FIRST_QUANTITY
from eval.baselines.solver import DROPOUT, HIDDEN, Memory, Solver


class GTS(Solver):
    def __init__(self, width: int, cell: type[nn.GRU | nn.LSTM] = nn.GRU) -> None:
        super().__init__(cell, width)
        self.operators = nn.Parameter(torch.randn(FIRST_QUANTITY, HIDDEN))
        self.attention = _Scorer(queries=1)
        self.choice = _Scorer(queries=2)
        self.left_state, self.left_goal = _Gate(3), _Gate(1)
        self.right_state, self.right_goal = _Gate(3), _Gate(2)
        self.merge = _Gate(3)

    def decode(self, memory: Memory, prefixes: Tensor) -> Tensor:
        rows = torch.arange(len(prefixes))
        quantities = memory.words[rows[:, None], memory.positions]
        candidates = torch.cat([self.operators.expand(len(rows), -1, -1), quantities], dim=1)
        written = iter(prefixes.T)
        scores = []

        def meet(goal: Tensor) -> Tensor | None:
            """Give the embedding of the goal's subtree, or None where the prefixes end inside it."""
            weights = self.attention(memory.words, goal).masked_fill(~memory.is_word, -torch.inf).softmax(dim=1)
            context = (weights[:, None] @ memory.words)[:, 0]
            scores.append(self.choice(self.dropout(candidates), goal, context))
            if (symbols := next(written, None)) is None:
                return None
            chosen = candidates[rows, symbols]
            if symbols[0] >= FIRST_QUANTITY:
                return chosen
            if (left := meet(self.left_goal(self.left_state(goal, context, chosen)))) is None:
                return None
            if (right := meet(self.right_goal(self.right_state(goal, context, chosen), left))) is None:
                return None
            return self.merge(left, right, chosen)

        meet(memory.summary)
        return torch.stack(scores, dim=1)


class _Scorer(nn.Module):
    """Additive attention: map (problems, items, HIDDEN) and queries of (problems, HIDDEN) to (problems, items)."""

    def __init__(self, queries: int) -> None:
        super().__init__()
        self.items = nn.Linear(HIDDEN, HIDDEN)
        self.queries = nn.Linear(queries * HIDDEN, HIDDEN, bias=False)
        self.score = nn.Linear(HIDDEN, 1, bias=False)

    def forward(self, items: Tensor, *queries: Tensor) -> Tensor:
        return self.score((self.items(items) + self.queries(torch.cat(queries, dim=1))[:, None]).tanh())[..., 0]


class _Gate(nn.Module):
    """Combine vectors of (problems, HIDDEN) into one."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.layer = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(inputs * HIDDEN, 2 * HIDDEN))

    def forward(self, *inputs: Tensor) -> Tensor:
        gate, content = self.layer(torch.cat(inputs, dim=1)).chunk(2, dim=1)
        return gate.sigmoid() * content.tanh()
