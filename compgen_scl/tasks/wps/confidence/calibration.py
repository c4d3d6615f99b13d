"""Learn how often a reader is right, and decide whether to answer."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel, FiniteFloat

from compgen_scl.tasks.task import Prediction
from compgen_scl.tasks.wps.answering.ranking import Answer
from compgen_scl.tasks.wps.confidence.logistic import NamedValues, fit_weights, logit, sigmoid
from compgen_scl.tasks.wps.confidence.scope import logit_of_beyond

_DECAY = 0.5
_SURE = 1e-3
_QUESTION_MARK = re.compile(r"\w[^\w?]*\?")


class Examined(NamedTuple):
    """A reader's prediction for a problem, and the evidence on whether it is right."""

    prediction: Prediction
    evidence: NamedValues


class Decision(NamedTuple):
    confidence: float
    """The estimated chance that the likeliest answer is right."""
    doubt: str | None
    """The reason to give no answer."""


class Confidence(BaseModel):
    """The weights of both models, as a run keeps them."""

    scope: dict[str, FiniteFloat]
    calibration: dict[str, FiniteFloat]

    def decide(self, text: str, evidence: NamedValues, beyond: str, least: float) -> Decision:
        """Allow an answer whose confidence is `least` or more.

        `evidence` is empty if the logic found no answer. `beyond` is what to say of a problem out of scope.
        """
        confidence = sigmoid(logit(self.calibration, _with_scope(self.scope, text, evidence))) if evidence else 0.0
        if len(_QUESTION_MARK.findall(text)) > 1:
            return Decision(confidence, "the text asks more than one question; ask one at a time")
        if (chance := chance_of_beyond(self.scope, text)) >= 0.5:
            return Decision(min(confidence, 1 - chance), beyond)
        if not evidence:
            return Decision(confidence, NO_READING)
        if confidence >= least:
            return Decision(confidence, None)
        share = math.floor(100 * confidence)
        return Decision(confidence, f"the run is not sure; it expects such a reading to be right {share}% of the time")


NO_READING = "the text has no consistent reading; check that no amount falls below zero"


def chance_of_beyond(scope: NamedValues, text: str) -> float:
    return sigmoid(logit_of_beyond(scope, text)) if scope else 0.0


def calibrated(scope: dict[str, float], examined: Iterable[tuple[str, Examined]]) -> Confidence:
    """Fit the second model to dev problems, each given as its text and what the reader made of it."""
    read = [(text, each) for text, each in examined if each.evidence]
    examples = [_with_scope(scope, text, each.evidence) for text, each in read]
    weights = fit_weights(examples, [each.prediction.correct for _, each in read], _DECAY) if read else {}
    return Confidence(scope=scope, calibration=weights)


def answer_evidence(ranked: Sequence[Answer], first_choices: Iterable[float]) -> dict[str, float]:
    """Give the evidence that both readers have.

    `first_choices` are the weights of what the networks find likeliest for each number and for the question. If the
    answer weighs far less than their product, the logic had to overrule the networks.
    """
    best = ranked[0]
    shortfall = sum(math.log(max(weight, sys.float_info.min)) for weight in first_choices) - math.log(best.weight)
    return {"share of the answer": bounded_logit(best.share), "overruled": math.sqrt(max(0.0, shortfall))}


def bounded_logit(probability: float) -> float:
    return math.log((max(0.0, probability) + _SURE) / (max(0.0, 1 - probability) + _SURE))


def _with_scope(scope: NamedValues, text: str, evidence: NamedValues) -> NamedValues:
    return {**evidence, "beyond": bounded_logit(chance_of_beyond(scope, text))}
