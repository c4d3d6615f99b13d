"""The `Module` that answers word problems, on DeepProbLog."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from problog.logic import Constant, Term, Var, list2term
from torch import Tensor

from compgen_scl.engine import Fact, FactBatch, Inference, Row, Sample
from compgen_scl.tasks.wps.clause_reader.logic.relations import Question, Role, UnknownKind
from eval.peer.choices import Choices, Option
from eval.peer.program import Probability, Program, beliefs_of, inference_of


class Answers:
    def __init__(self) -> None:
        self.program = Program(["choice.pl", "word_problem.pl"], ["choice_network"])

    def prefetch(self, samples: Sequence[Sample], relation: str, wanted: Sequence[Sequence[Row]]) -> None:
        """DeepProbLog compiles one query at a time, so nothing is gained."""

    def infer(self, batch: FactBatch, relation: str, wanted: Sequence[Sequence[Row]] | None = None) -> Inference:
        assert relation == "answer"
        found = [
            self._solve(_Story(sample, beliefs), _amount(wanted[index] if wanted else ()))
            for index, (sample, beliefs) in enumerate(zip(batch.samples, beliefs_of(batch), strict=True))
        ]
        return inference_of(found, wanted, batch.probabilities)

    def _solve(self, story: _Story, amount: Term) -> dict[Row, Probability]:
        query = Term("answer", story.quantities, story.question, Var("Unknown"), amount)
        return {
            (UnknownKind[term.args[-2].functor.upper()].value, int(term.args[-1])): probability * story.weight
            for term, probability in self.program.solve(query, story.choices.outputs).items()
        }


def _amount(wanted: Sequence[Row]) -> Term:
    """Training wants one amount as any kind of unknown, which takes one small circuit."""
    amounts = {amount for _, amount in wanted}
    return Constant(amounts.pop()) if len(amounts) == 1 else Var("Amount")


class _Story:
    """A sample's facts as the terms of a query."""

    def __init__(self, sample: Sample, beliefs: Mapping[Fact, Tensor]) -> None:
        self.choices = Choices()
        self.weight: Probability = 1.0
        self._beliefs = beliefs
        amounts = sorted(row for relation, row in sample.certain if relation == "quantity")
        self.quantities = list2term([self._quantity(clause, amount) for clause, amount in amounts][::-1])
        asks = self.choices.add(self._options({each.name: ("asks", (each,)) for each in Question}))
        self.question = Term("question", asks, self._transfer(len(amounts)))

    def _quantity(self, clause: int, amount: int) -> Term:
        role = self.choices.add(self._options({each.name: ("role", (clause, each)) for each in Role}))
        # The task puts a weight on setting a quantity aside. Every answer takes one side, so the sum factors out.
        relevant, total = self.choices.add_in_proportion(self._yes_or_no("relevant", clause))
        self.weight = self.weight * total
        return Term("quantity", Constant(amount), role, relevant, self._transfer(clause))

    def _transfer(self, clause: int) -> Term:
        options = self._yes_or_no("transfer", clause)
        return self.choices.add(options) if options else Term("just", Term("no"))

    def _yes_or_no(self, relation: str, clause: int) -> list[Option]:
        return self._options({"yes": (relation, (clause, True)), "no": (relation, (clause, False))})

    def _options(self, facts: Mapping[str, Fact]) -> list[Option]:
        return [(Term(name.lower()), self._beliefs[fact]) for name, fact in facts.items() if fact in self._beliefs]
