"""A logistic model on nearby words, which settles what the answers leave open.

Swapping every side of a balance gives the same answer. So does swapping a rate with its count, or taking a comparison
for a loss. From answers alone an encoder is free to decide these anew in each problem, and then nothing composes.
This model is too small to do that, and the encoder is trained to agree with it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from zlib import crc32

import torch
from torch import Tensor, nn

from compgen_scl.tasks.wps.language.tokens import CURRENCIES
from compgen_scl.tasks.wps.story_reader.beliefs import IS_RATE, IS_SOURCE, IS_STATE, PART_LOGITS, Trait, log_weights
from compgen_scl.tasks.wps.story_reader.cues import Cue, cues_of
from compgen_scl.tasks.wps.story_reader.passage import Number, Passage, lower

_WORDS_BEFORE, _WORDS_AFTER = 4, 3
_BUCKETS = 2**15
_SURELY_A_STATE = 1.5
_FIRST_VOTES = {
    (Cue.DISTRIBUTES.name, IS_RATE): 2.0,
    (f"?{Cue.DISTRIBUTES.name}", IS_RATE): 2.0,
    (Cue.COUNTS_UNITS.name, IS_RATE): -2.0,
    (f"?{Cue.COUNTS_UNITS.name}", IS_RATE): -2.0,
}
"""A rate and its count can always change places. Training starts from the number with "each" being the rate."""


class Lexicon(nn.Module):
    def __init__(self, operations: bool) -> None:
        super().__init__()
        self._operations = operations
        votes = torch.zeros(_BUCKETS, PART_LOGITS + (len(Trait) if operations else 0))
        for (feature, logit), vote in _FIRST_VOTES.items() if operations else ():
            votes[_bucket(feature), logit] = vote
        self.votes = nn.EmbeddingBag.from_pretrained(votes[:, IS_SOURCE:].contiguous(), freeze=False, mode="sum")

    def forward(self, passages: Sequence[Passage]) -> list[Tensor]:
        """Give each passage's table of `log_weights`, with its numbers in the order of the text."""
        return _in_text_order(passages, log_weights(self._logits(passages)))

    def logits(self, passages: Sequence[Passage]) -> list[Tensor]:
        """Give each passage's (numbers + 1, logits), with its numbers in the order of the text."""
        return _in_text_order(passages, self._logits(passages))

    def updates(self, passage: Passage) -> set[Number]:
        """Guess which numbers tell of a change."""
        is_state = self._logits([passage])[:-1, IS_STATE].tolist()
        found = {number for number, logit in zip(passage.numbers, is_state, strict=True) if logit < _SURELY_A_STATE}
        return found - cues_of(passage).comparisons.keys() if self._operations else found

    def rates(self, passage: Passage) -> set[Number]:
        is_rate = self._logits([passage])[:-1, IS_RATE].tolist()
        return {number for number, logit in zip(passage.numbers, is_rate, strict=True) if logit > 0}

    def _logits(self, passages: Sequence[Passage]) -> Tensor:
        """Give (numbers and questions, logits). The first is 0: the lexicon has no view on which numbers count."""
        votes = self._votes([bag for passage in passages for bag in _hashed(_nearby_words, passage)])
        if self._operations:
            # Trait.BOTH comes last, and goes by the question's words alone. The cues would give away that no training
            # story with a comparison asks for both.
            by_cues = self._votes([bag for passage in passages for bag in _hashed(_cue_features, passage)])
            votes = votes + nn.functional.pad(by_cues[:, :-1], (0, 1))
        return nn.functional.pad(votes, (1, 0))

    def _votes(self, bags: Sequence[list[int]]) -> Tensor:
        device = self.votes.weight.device
        words = torch.tensor([word for bag in bags for word in bag], dtype=torch.long, device=device)
        return self.votes(words, torch.tensor([0, *accumulate(map(len, bags[:-1]))], device=device))


def _in_text_order(passages: Sequence[Passage], rows: Tensor) -> list[Tensor]:
    tables = rows.split([len(passage.numbers) + 1 for passage in passages])
    orders = ([*map(passage.numbers.index, passage.as_written), -1] for passage in passages)
    return [table[order] for table, order in zip(tables, orders, strict=True)]


@lru_cache(maxsize=16_384)
def _hashed(features: Callable[[Passage], Iterator[list[str]]], passage: Passage) -> list[list[int]]:
    return [list(map(_bucket, bag)) for bag in features(passage)]


def _bucket(feature: str) -> int:
    return crc32(feature.encode()) % _BUCKETS


def _nearby_words(passage: Passage) -> Iterator[list[str]]:
    """Give the features of each of the passage's numbers, and then those of its question."""
    for sentence in passage.sentences:
        words = list(map(lower, sentence))
        for i, token in enumerate(sentence):
            if isinstance(token, Number):
                before, after = (list(takewhile("#".__ne__, side)) for side in (words[:i][::-1], words[i + 1 :]))
                near = [f"<{word}" for word in before[:_WORDS_BEFORE]] + [f">{word}" for word in after[:_WORDS_AFTER]]
                yield ["number", *dict.fromkeys(near)]
    yield ["question", *dict.fromkeys(f"?{lower(token)}" for token in passage.question)]


def _cue_features(passage: Passage) -> Iterator[list[str]]:
    """Give the cues of each number and then of the question. The word before a number, often its verb, counts most."""
    *told, asked = cues_of(passage).of_anchors
    for anchor, cues in zip(passage.anchors, told, strict=False):
        before = [lower(token) for token in passage.tokens[max(0, anchor - 2) : anchor] if token not in CURRENCIES]
        yield [*(cue.name for cue in cues), *[f"just after {word}" for word in before[-1:]] * 2]
    yield [f"?{cue.name}" for cue in asked]
