"""What the three equation writers share: their input, their loss and their beam search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence

from eval.baselines.equations import FIRST_QUANTITY, Equation, is_complete, shape
from eval.baselines.problems import EquationProblem

HIDDEN = 128
LAYERS = 2
DROPOUT = 0.5
BEAM = 5
MOST_QUANTITIES = 10
MOST_SYMBOLS = 2 * MOST_QUANTITIES - 1


class Memory(NamedTuple):
    """What a decoder knows of a batch of problems."""

    words: Tensor
    """(problems, words, HIDDEN)."""
    is_word: Tensor
    """(problems, words), false for padding."""
    summary: Tensor
    """(problems, HIDDEN)."""
    positions: Tensor
    """(problems, quantities): the word that each quantity is, or -1 for padding."""

    def of(self, rows: Sequence[int]) -> Memory:
        return Memory(*(part[list(rows)] for part in self))


class Solver(nn.Module, ABC):
    """Reads a problem with a bidirectional RNN, and writes its equation one symbol at a time."""

    def __init__(self, cell: type[nn.GRU | nn.LSTM], width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(DROPOUT)
        self.reader = cell(width, HIDDEN, LAYERS, dropout=DROPOUT, bidirectional=True)

    def encode(self, problems: Sequence[EquationProblem], embedded: Sequence[Tensor]) -> Memory:
        """Each of `embedded` is (words, width)."""
        packed = pack_sequence([self.dropout(vectors) for vectors in embedded], enforce_sorted=False)
        states, lengths = pad_packed_sequence(self.reader(packed)[0], batch_first=True)
        forwards, backwards = states.chunk(2, dim=2)
        positions = [torch.tensor(problem.positions[:MOST_QUANTITIES], dtype=torch.long) for problem in problems]
        return Memory(
            words=forwards + backwards,
            is_word=torch.arange(states.shape[1]) < lengths[:, None],
            summary=forwards[torch.arange(len(states)), lengths - 1] + backwards[:, 0],
            positions=pad_sequence(positions, batch_first=True, padding_value=-1),
        )

    @abstractmethod
    def decode(self, memory: Memory, prefixes: Tensor) -> Tensor:
        """Score the symbol at each place of the prefixes, and the one after.

        `prefixes` is (problems, length), all unfinished and of one shape. Gives (problems, length + 1, symbols).
        """

    def loss(self, memory: Memory, equations: Sequence[Equation]) -> Tensor:
        tables = self._log_probabilities(memory, [equation[:-1] for equation in equations])
        chosen = [table[range(len(equation)), equation] for table, equation in zip(tables, equations, strict=True)]
        return -torch.cat(chosen).sum() / len(equations)

    def search(self, memory: Memory, row: int) -> tuple[Equation, float] | None:
        """Give one problem's likeliest equation with its log-probability, unless none ends in MOST_SYMBOLS."""
        beam: list[tuple[Equation, float]] = [((), 0.0)]
        for _ in range(MOST_SYMBOLS):
            growing = [entry for entry in beam if not is_complete(entry[0])]
            beam = [entry for entry in beam if is_complete(entry[0])]
            tables = self._log_probabilities(memory.of([row] * len(growing)), [prefix for prefix, _ in growing])
            for (prefix, score), table in zip(growing, tables, strict=True):
                steps = enumerate(table[-1].tolist())
                beam += [((*prefix, symbol), score + step) for symbol, step in steps if step > -torch.inf]
            beam = sorted(beam, key=lambda entry: -entry[1])[:BEAM]
            if is_complete(beam[0][0]):
                return beam[0]
        return None

    def _log_probabilities(self, memory: Memory, prefixes: Sequence[Equation]) -> list[Tensor]:
        by_shape = defaultdict(list)
        for row, prefix in enumerate(prefixes):
            by_shape[shape(prefix)].append(row)
        tables: dict[int, Tensor] = {}
        for rows in by_shape.values():
            part = memory.of(rows)
            scores = self.decode(part, torch.tensor([prefixes[row] for row in rows], dtype=torch.long))
            absent = nn.functional.pad(part.positions < 0, (FIRST_QUANTITY, 0))
            tables.update(zip(rows, scores.masked_fill(absent[:, None], -torch.inf).log_softmax(dim=2), strict=True))
        return [tables[row] for row in range(len(prefixes))]
