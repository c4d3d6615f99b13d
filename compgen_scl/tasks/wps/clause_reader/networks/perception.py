"""The network that reads a clause: its role, its container and its entity."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from compgen_scl.tasks.wps.clause_reader.logic.relations import Aspect, Question, Sign
from compgen_scl.tasks.wps.clause_reader.networks.encoder import Probe
from compgen_scl.tasks.wps.clause_reader.networks.features import (
    FARTHEST,
    UNKNOWN,
    Features,
    Vocabulary,
    WordShape,
)
from compgen_scl.tasks.wps.clause_reader.networks.recurrence import bilstm_states
from compgen_scl.tasks.wps.settings import WpsSettings

EMBEDDING_SIZE = 256
_HIDDEN_SIZE = 48
_HEAD_SIZE = 64
_DROPOUT = 0.3
_LEAST_MASKING = 0.1
_DELETION = 0.15
_ELISION = 0.3
_VOTE_SCALE = 5.0
_NAMED_IN_QUESTION_BONUS = 4.0
_TRANSFER_PRIOR = 2.0
_SIGN_SCALE = 10.0
_SIGN_PRIOR = 6.0
_JUDGEMENTS = len(Question) + 1
"""The logits of a role, and that of a transfer."""


class Beliefs(NamedTuple):
    roles: Tensor
    """(clauses, 4), over `Question`. One head reads both "he has 5" and "how many does he have", so each teaches
    the other. For a quantity, the start and the end are both holds."""
    names: Tensor
    """(clauses, aspects, 1 + words): which word names the container or the entity. The first stands for none."""
    transfers: Tensor
    """(clauses, 2): whether or not the amount passes between whoever acts and the one asked about."""


class ClauseNetwork(nn.Module):
    def __init__(self, vocabulary: Vocabulary, settings: WpsSettings, encoder_size: int = 0) -> None:
        super().__init__()
        self.settings = settings
        entries, state = len(vocabulary.counts) + 1, 2 * _HIDDEN_SIZE
        self.words = _embedding(entries, EMBEDDING_SIZE, 0.2)
        self.shapes = _embedding(len(WordShape), EMBEDDING_SIZE, 0.3)
        self.offsets = _embedding(2 * FARTHEST + 1, EMBEDDING_SIZE, 0.15)
        self.forwards = nn.LSTM(EMBEDDING_SIZE, _HIDDEN_SIZE, batch_first=True)
        self.backwards = nn.LSTM(EMBEDDING_SIZE, _HIDDEN_SIZE, batch_first=True)

        if encoder_size:
            self.probe = Probe(encoder_size, _JUDGEMENTS)
        else:
            self.role_head = _head(state, _JUDGEMENTS, _DROPOUT)
            self.votes = _embedding(entries, _JUDGEMENTS, 0.0)
        # How far to trust what `transfers.scl` suggests is learned too.
        signs = torch.zeros(1 + len(Sign), _JUDGEMENTS)
        signs[1 + Sign.GAIN, Question.GAINED] = signs[1 + Sign.LOSS, Question.LOST] = _SIGN_PRIOR / _SIGN_SCALE
        self.dealings = nn.Embedding.from_pretrained(signs, freeze=False, padding_idx=0)
        self.word_head = _head(state, len(Aspect), 0.0)
        self.unnamed_head = nn.Linear(state, len(Aspect))
        self.asks_about_name = _embedding(2, state, 0.3)

        # Rare words are masked most, so that UNKNOWN comes to stand for the words that training never shows.
        counts = torch.tensor([1, *vocabulary.counts.values()])
        self.masking: Tensor
        self.register_buffer("masking", _LEAST_MASKING + (1 - _LEAST_MASKING) / (1 + counts), persistent=False)
        # Answers cannot tell the two aspects apart. This does: the entity is what follows the number.
        offset_prior = torch.zeros(2 * FARTHEST + 1, len(Aspect))
        offset_prior[:, Aspect.ENTITY] = -2
        offset_prior[FARTHEST + 1 : FARTHEST + 4, Aspect.ENTITY] = 1
        offset_prior[FARTHEST + 1 : FARTHEST + 3, Aspect.CONTAINER] = -2
        self.offset_prior: Tensor
        self.register_buffer("offset_prior", offset_prior, persistent=False)

    def forward(self, clauses: Features, states: Tensor, views: Tensor | None = None) -> Beliefs:
        """`states` is the BiLSTM's (clauses, words, state).

        With `views`, a pretrained encoder's (clauses, size), the BiLSTM is left only the names to find.
        """
        at_quantity = states[(clauses.offset == 0) & clauses.present.bool()]
        scores = self._judge(clauses, at_quantity) if views is None else self.probe(views)
        scores = scores + _SIGN_SCALE * self.dealings(clauses.sign[:, 0])
        roles, transfer = scores.split(len(Question), 1)
        # "Ann gave Bo 3" fits a gain that is no transfer as well as a loss that is one. Only the second carries over.
        transfers = functional.pad(transfer + _TRANSFER_PRIOR, (0, 1))
        names = self._point(clauses, states, at_quantity)
        # A long story multiplies dozens of these probabilities.
        precise = torch.float32 if roles.device.type == "mps" else torch.float64
        roles, names, transfers = (logits.to(precise).softmax(-1) for logits in (roles, names, transfers))
        return Beliefs(roles, names, transfers)

    def with_noise(self, clauses: Features) -> Features:
        """Mask and delete words. The answer stays, so a role cannot come to hang on a "now" or a "more"."""
        if not (self.training and self.settings.word_noise):
            return clauses
        masked, deleted = torch.rand(2, *clauses.word.shape, device=clauses.word.device)
        elided = (torch.rand_like(masked[:, :1]) < _ELISION) & clauses.elidable.bool()
        kept = ((deleted > _DELETION) | (clauses.offset == 0) | (clauses.thing > 0)) & ~elided
        return clauses._replace(
            present=clauses.present * kept,
            word=clauses.word.where(kept & (masked > self.masking[clauses.word]), UNKNOWN),
            stem=clauses.stem.where(kept & (masked > self.masking[clauses.stem]), UNKNOWN),
            thing=clauses.thing * kept,
        )

    def embed(self, clauses: Features) -> Tensor:
        """Give (present words, size), for the BiLSTM."""
        clause, at = clauses.present.nonzero().unbind(1)
        channels = self.words.weight.new_ones(len(clauses.word), EMBEDDING_SIZE)
        entries = torch.stack([clauses.word[clause, at], clauses.stem[clause, at]])
        inputs = self.words(entries).sum(0) + self.shapes(clauses.shape[clause, at])
        inputs = inputs + self.offsets(clauses.offset[clause, at] + FARTHEST)
        return inputs * functional.dropout(channels, _DROPOUT, self.training).index_select(0, clause)

    def _judge(self, clauses: Features, at_quantity: Tensor) -> Tensor:
        """Give (clauses, judgements), from (clauses, state)."""
        scores = self.role_head(at_quantity)
        if not self.settings.lexicon:
            return scores
        # A linear model of the words carries a verb into sentences of any form.
        entries = torch.cat([clauses.word, clauses.stem], 1)
        return scores + _VOTE_SCALE * (self.votes(entries) * (entries != UNKNOWN)[..., None]).sum(1)

    def _point(self, clauses: Features, states: Tensor, at_quantity: Tensor) -> Tensor:
        """Give the logits of `Beliefs.names`, from (clauses, words, state) and (clauses, state)."""
        context = self.asks_about_name(clauses.asks_about_name[:, 0] * self.settings.hints)
        words = self.word_head(states + context[:, None]) + self.offset_prior[clauses.offset + FARTHEST]
        words = words.masked_fill((clauses.thing == 0)[..., None], -torch.inf)
        logits = torch.cat([self.unnamed_head(at_quantity + context)[:, None], words], 1).mT
        if not self.settings.hints:
            return logits
        # A clause that holds the very word that the question names is more likely to mean that word than another.
        to_question = clauses.clauses_to_question[:, 0]
        question = torch.arange(len(logits), device=logits.device) + to_question
        is_same = (clauses.thing[question, :, None] == clauses.thing[:, None]) & (to_question > 0)[:, None, None]
        asked = logits.detach().softmax(-1)[question, :, 1:] @ is_same.to(logits.dtype)
        return logits + _NAMED_IN_QUESTION_BONUS * functional.pad(asked, (1, 0))


def read_together(readers: Sequence[ClauseNetwork], clauses: Features, views: Tensor | None) -> Beliefs:
    """Give the beliefs of each reader, one after another along the first axis."""
    shown = [reader.with_noise(clauses) for reader in readers]
    states = bilstm_states(
        [(reader.forwards, reader.backwards) for reader in readers],
        [reader.embed(seen) for reader, seen in zip(readers, shown, strict=True)],
        torch.stack([seen.present.bool() for seen in shown]),
    )
    beliefs = (reader(seen, read, views) for reader, seen, read in zip(readers, shown, states, strict=True))
    return Beliefs(*map(torch.cat, zip(*beliefs, strict=True)))


def _embedding(entries: int, size: int, deviation: float) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.randn(entries, size) * deviation, freeze=False)


def _head(inputs: int, outputs: int, dropout: float) -> nn.Module:
    return nn.Sequential(nn.Dropout(dropout), nn.Linear(inputs, _HEAD_SIZE), nn.ReLU(), nn.Linear(_HEAD_SIZE, outputs))
