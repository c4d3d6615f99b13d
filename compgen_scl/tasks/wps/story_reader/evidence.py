"""What shows whether the story reader has read a story rightly. Calibration learns how much each sign is worth."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor

from compgen_scl.tasks.wps.answering.ranking import Answer
from compgen_scl.tasks.wps.confidence.calibration import answer_evidence, bounded_logit
from compgen_scl.tasks.wps.problems import SCALE
from compgen_scl.tasks.wps.story_reader.beliefs import SOURCES, Part, Trait, yes
from compgen_scl.tasks.wps.story_reader.cues import cues_of
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome
from compgen_scl.tasks.wps.story_reader.passage import Passage


def story_evidence(passage: Passage, table: Tensor, ranked: Sequence[Answer], ignore_weight: float) -> dict[str, float]:
    """`table` is the story's (numbers + 1, choices) probabilities. The evidence is empty if there is no answer."""
    if not ranked or not passage.numbers:
        return {}
    aside = table[:-1, Part.UNRELATED]
    counts = aside < 0.5
    is_source = table[:-1, SOURCES].sum(1) / table[:-1, : Part.UNRELATED].sum(1).clamp(min=1e-300)
    side = is_source.maximum(1 - is_source)
    first_choices = ((1 - aside) * side).where(counts, aside * ignore_weight)
    kind, amount = ranked[0].rows[0]
    evidence = answer_evidence(ranked, first_choices.tolist()) | {
        "least sure relevance": bounded_logit(float(aside.maximum(1 - aside).min())),
        "set aside": min(2.0, float(aside.sum())),
        "fewer than two count": float(counts.sum() < 2),
        "a fraction of whole numbers": float(amount % SCALE != 0 and not any(x % SCALE for x in passage.amounts)),
    }
    if isinstance(kind, OperationOutcome):
        return evidence | {
            "a difference" if "difference" in kind.operation else "a quotient" if kind.divides else "a product": 1.0,
            "several terms": float(kind.terms > 2),
            "extra terms": float(kind.extras > 0),
            "two rates": float(table[:-1, yes(Trait.RATE)].sum() > 1.5),
            "a rate of nested units set aside": float(
                cues_of(passage).nests_units and (table[:-1, yes(Trait.RATE)] * aside).sum() > 0.5
            ),
        }
    return evidence | {
        "a simple balance": float(kind is True),
        "least sure side": bounded_logit(float(side.where(counts, 1).min())),
        "a comparison": float(cues_of(passage).asks_comparatively or bool(cues_of(passage).comparisons)),
    }
