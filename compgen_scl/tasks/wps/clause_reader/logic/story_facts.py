"""The last stage of reasoning: `word_problem.scl`, from roles, transfers and relevance to answers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain, compress, pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from compgen_scl.engine import Fact, FactBatch, Sample
from compgen_scl.tasks.wps.clause_reader.logic.beam import within_beam
from compgen_scl.tasks.wps.clause_reader.logic.people import ResolvedStory
from compgen_scl.tasks.wps.clause_reader.logic.relations import Question, Role

_ROLES = len(Role)


class Judgements(NamedTuple):
    """The probabilities of the facts of a batch of stories."""

    roles: Tensor
    """(quantities, 3): holds, increase and decrease."""
    relevance: Tensor
    """(quantities, 2): relevant, and not."""
    questions: Tensor
    """(stories, 4), over `Question`."""
    transfers: Tensor
    """(clauses, 2): a transfer, and none. The question's follows those of its story's quantities."""


def story_facts(stories: Sequence[ResolvedStory], judgements: Judgements, out_of_turn: float, beam: int) -> FactBatch:
    """Give what `word_problem.scl` takes. `out_of_turn` of each holds goes to a start or an end told out of turn."""
    holds, changes = judgements.roles.tensor_split([Role.INCREASE], 1)
    roles = torch.cat([holds * (1 - 2 * out_of_turn), changes, holds.expand(-1, 2) * out_of_turn], 1)
    sizes = torch.tensor([len(resolved.story.clauses) for resolved in stories], device=roles.device)
    is_question = torch.zeros(len(judgements.transfers), dtype=torch.bool, device=roles.device)
    is_question[sizes.cumsum(0) - 1] = True

    # One row for each clause: its role or what it asks, its relevance, and its transfer.
    table = roles.new_zeros(len(is_question), _ROLES + 2)
    table[~is_question] = torch.cat([roles, judgements.relevance], 1)
    table[is_question] = functional.pad(judgements.questions, (0, _ROLES + 2 - len(Question)))
    table = torch.cat([table, judgements.transfers], 1)

    samples, masks = [], []
    for resolved, beliefs in zip(stories, table.detach().split(sizes.tolist()), strict=True):
        possible = _possible(len(beliefs), resolved.others, out_of_turn > 0).to(table.device)
        kept = torch.cat([within_beam(beliefs[:-1], possible[:-1], beam), possible[-1:]])
        samples.append(_sample(resolved.story.amounts, resolved.others, tuple(map(tuple, kept.tolist()))))
        masks.append(kept)
    return FactBatch(samples, table[torch.cat(masks)])


def whole_sample(resolved: ResolvedStory) -> Sample:
    """The facts that training gives a story that is within the beam."""
    possible = _possible(len(resolved.story.clauses), resolved.others, False)
    return _sample(resolved.story.amounts, resolved.others, tuple(map(tuple, possible.tolist())))


@lru_cache(maxsize=1024)
def _possible(clauses: int, others: frozenset[int], out_of_turn: bool) -> Tensor:
    told = [role <= Role.DECREASE or out_of_turn for role in Role] + [True, True]
    asked = [i < len(Question) for i in range(len(told))]
    return torch.tensor([(told if c < clauses - 1 else asked) + [c in others] * 2 for c in range(clauses)])


@lru_cache(maxsize=16_384)
def _sample(amounts: tuple[int, ...], others: frozenset[int], kept: tuple[tuple[bool, ...], ...]) -> Sample:
    groups: list[list[Fact]] = []
    for c, mask in enumerate(kept):
        roles: list[Fact] = [("role", (c, role.value)) for role in Role]
        asks: list[Fact] = [("asks", (question.value,)) for question in Question]
        relevance: list[Fact] = [("relevant", (c, True)), ("relevant", (c, False))]
        transfer: list[Fact] = [("transfer", (c, True)), ("transfer", (c, False))]
        choices = (roles if c < len(amounts) else asks, mask), (relevance, mask[_ROLES:]), (transfer, mask[-2:])
        groups += filter(None, (list(compress(facts, chosen)) for facts, chosen in choices))
    return Sample(
        certain=(
            ("steps", (len(amounts),)),
            *(("quantity", row) for row in enumerate(amounts)),
            *(("holder_acts", (c,)) for c in range(len(kept)) if c not in others),
        ),
        uncertain=tuple(chain.from_iterable(groups)),
        groups=tuple(tuple(range(*ends)) for ends in pairwise(accumulate(map(len, groups), initial=0))),
    )
