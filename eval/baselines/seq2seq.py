"""An LSTM encoder and decoder, with the "general" attention of Luong et al. (2015)."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from eval.baselines.equations import FIRST_QUANTITY
from eval.baselines.solver import HIDDEN, MOST_QUANTITIES, Memory, Solver

SYMBOLS = FIRST_QUANTITY + MOST_QUANTITIES
START = SYMBOLS


class Seq2Seq(Solver):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LSTM, width)
        self.symbols = nn.Embedding(SYMBOLS + 1, HIDDEN)
        self.writer = nn.LSTM(HIDDEN, HIDDEN, batch_first=True)
        self.query = nn.Linear(HIDDEN, HIDDEN, bias=False)
        self.output = nn.Sequential(nn.Linear(2 * HIDDEN, HIDDEN), nn.Tanh(), self.dropout, nn.Linear(HIDDEN, SYMBOLS))

    def decode(self, memory: Memory, prefixes: Tensor) -> Tensor:
        previous = self.symbols(nn.functional.pad(prefixes, (1, 0), value=START))
        states, _ = self.writer(self.dropout(previous), (memory.summary[None], memory.summary[None]))
        affinities = (self.query(states) @ memory.words.mT).masked_fill(~memory.is_word[:, None], -torch.inf)
        contexts = affinities.softmax(dim=2) @ memory.words
        return self.output(torch.cat([states, contexts], dim=2))[..., : FIRST_QUANTITY + memory.positions.shape[1]]
