"""The `Module` that judges which quantities of a word problem count, on DeepProbLog."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from problog.logic import Constant, Term
from torch import Tensor

from compgen_scl.engine import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.tasks.wps.clause_reader.logic.relations import UNNAMED, Aspect
from eval.peer.choices import Choices, Option
from eval.peer.program import Probability, Program, beliefs_of, inference_of

Words = Mapping[str, Tensor]
"""How likely each word is to name one aspect of one clause."""


class Relevance:
    def __init__(self) -> None:
        self.program = Program(["choice.pl", "relevance.pl"], ["choice_network"])

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]]) -> None:
        """DeepProbLog compiles one query at a time, so nothing is gained."""

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        assert relation == "relevant"
        return inference_of([self._story(beliefs) for beliefs in beliefs_of(batch)], wanted, batch.probabilities)

    def _story(self, beliefs: Mapping[Fact, Tensor]) -> dict[Row, Probability]:
        clauses: dict[int | None, dict[int, dict[str, Tensor]]] = defaultdict(lambda: defaultdict(dict))
        for (relation, row), belief in beliefs.items():
            aspect, word = row[-2:]
            clauses[row[0] if relation == "mentions" else None][aspect][word] = belief
        asked = clauses.pop(None)
        found: dict[Row, Probability] = {}
        for quantity, told in clauses.items():
            relevant = self._quantity(told, asked)
            found |= {(quantity, True): relevant, (quantity, False): 1 - relevant}
        return found

    def _quantity(self, told: Mapping[int, Words], asked: Mapping[int, Words]) -> Probability:
        """Words are numbered, so that a few circuits serve every story."""
        choices = Choices()
        aspects = []
        for aspect in Aspect:
            shared = [word for word in told[aspect] if word in asked[aspect] and word != UNNAMED]
            chosen = [choices.add_in_proportion(_options(clause[aspect], shared))[0] for clause in (told, asked)]
            aspects.append(Term("aspect", *chosen))
        [relevant] = self.program.solve(Term("relevant", *aspects), choices.outputs).values()
        return relevant


def _options(words: Words, shared: Sequence[str]) -> list[Option]:
    options = [(Term("none"), words[UNNAMED])]
    options += [(Term("word", Constant(number)), words[word]) for number, word in enumerate(shared)]
    if others := [belief for word, belief in words.items() if word != UNNAMED and word not in shared]:
        options.append((Term("other"), torch.stack(others).sum()))
    return options
