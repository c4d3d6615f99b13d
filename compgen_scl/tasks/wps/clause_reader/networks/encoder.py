"""Judge roles with a pretrained model: its views of a clause's template, and a linear probe that learns from them."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen_scl.tasks.wps.clause_reader.grammar.clauses import StoryClause
from compgen_scl.tasks.wps.clause_reader.logic.relations import Pronoun, Question
from compgen_scl.tasks.wps.clause_reader.networks.pretrained import GAP, Pretrained

# It follows each clause. What the model would put in the gaps tells which way a verb goes, even one that
# training never shows: "Tom lent 7, reducing the total to 20, a loss of 7."
_PROMPT = (",", GAP, "the", "total", "to", "20", ",", "a", GAP, "of", "7", ".")
_POLES = (("increasing", "reducing"), ("gain", "loss"))
_GAPS = [i - len(_PROMPT) for i, word in enumerate(_PROMPT) if word == GAP]

_AFTER_THE_NUMBER = 0.25
_FUNCTION_WORD = 0.3
_VIEW_SCALES = (0.14, 0.02, 0.02)
_FIRST_TRUST_IN_LEANING = 0.8
_DROPOUT = 0.2
_CLEAR_LEANING = 0.04
_BATCH_SIZE = 32
_CACHED_CLAUSES = 16_384


class ClauseEncoder(nn.Module):
    def __init__(self, pretrained: Pretrained) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.size = len(_VIEW_SCALES) * pretrained.size + len(_POLES)
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.zeros(self.size))
        self.register_buffer("deviation", torch.ones(self.size))
        self._cache: OrderedDict[StoryClause, Tensor] = OrderedDict()
        self.suggest = lru_cache(maxsize=4096)(self._suggest)

    def forward(self, clauses: Sequence[StoryClause]) -> Tensor:
        """Give (clauses, size): the mean of the words, the state of each gap, and how each gap leans."""
        # Clauses of one length go together, so that little of the work is spent on padding.
        new = sorted(dict.fromkeys(c for c in clauses if c not in self._cache), key=lambda clause: len(clause.words))
        for start in range(0, len(new), _BATCH_SIZE):
            batch = new[start : start + _BATCH_SIZE]
            states = self.pretrained([[*(word.text for word in clause.words), *_PROMPT] for clause in batch])
            self._cache.update(zip(batch, map(self._views, batch, states), strict=True))
        views = torch.stack([self._cache[clause] for clause in clauses])
        for clause in clauses:
            self._cache.move_to_end(clause)
        while len(self._cache) > _CACHED_CLAUSES:
            self._cache.popitem(last=False)
        return (views.to(self.mean.device) - self.mean) / self.deviation

    def standardise(self, clauses: Sequence[StoryClause]) -> None:
        """Make each dimension's mean 0 and its deviation 1, over these clauses."""
        views = self(clauses)
        self.mean += self.deviation * views.mean(0)
        self.deviation *= views.std(0, correction=0) + 1e-2

    def _views(self, clause: StoryClause, states: Tensor) -> Tensor:
        """`states` is (layers, words of the clause and the prompt, size)."""
        # The lowest layers keep each word's own meaning. The highest know what belongs in a gap.
        third, normal = max(1, len(states) // 3), functional.layer_norm(states, states.shape[-1:])
        weights = functional.normalize(states.new_tensor(_word_weights(clause)), p=1, dim=0)
        words = weights @ normal[:third, : len(weights)].mean(0)
        gaps = normal[-third - 1 :, _GAPS].mean(0)
        axes = torch.stack([self.pretrained.embed(up) - self.pretrained.embed(down) for up, down in _POLES])
        # A model whose embeddings are narrower than its states, as ALBERT's are, has no leaning to read.
        leanings = (states[-1, _GAPS] * axes).sum(1) if axes.shape == gaps.shape else axes.new_zeros(len(axes))
        return torch.cat([words, *gaps, leanings])

    def _suggest(self, name: str) -> Pronoun | None:
        """Tell whether a name's embedding leans clearly toward that of "he" or of "she"."""
        named, he, she = map(self.pretrained.embed, (name, "he", "she"))
        leaning = float(functional.cosine_similarity(named, he - she, dim=0))
        return None if abs(leaning) < _CLEAR_LEANING else Pronoun.HE if leaning > 0 else Pronoun.SHE


class Probe(nn.Module):
    """A linear model of an `ClauseEncoder`'s views. With so few problems, anything larger learns their templates."""

    def __init__(self, size: int, outputs: int) -> None:
        super().__init__()
        width = (size - len(_POLES)) // len(_VIEW_SCALES)
        self.scales: Tensor
        self.register_buffer("scales", torch.tensor(_VIEW_SCALES).repeat_interleave(width), persistent=False)
        self.linear = nn.Linear(size, outputs)
        with torch.no_grad():
            self.linear.weight.zero_()
            self.linear.bias.zero_()
            self.linear.weight[Question.GAINED, -len(_POLES) :] = _FIRST_TRUST_IN_LEANING
            self.linear.weight[Question.LOST, -len(_POLES) :] = -_FIRST_TRUST_IN_LEANING

    def forward(self, views: Tensor) -> Tensor:
        """Give (clauses, outputs), from (clauses, size)."""
        states, leanings = views.tensor_split([len(self.scales)], 1)
        return self.linear(torch.cat([functional.dropout(states, _DROPOUT, self.training) * self.scales, leanings], 1))


def _word_weights(clause: StoryClause) -> list[float]:
    """A verb is most often the content word before the number."""
    is_question = clause.words[clause.anchor].amount is None
    return [
        (0 if word.is_name else 1 if word.is_content else _FUNCTION_WORD)
        * (1 if i <= clause.anchor or is_question else _AFTER_THE_NUMBER)
        for i, word in enumerate(clause.words)
    ]
