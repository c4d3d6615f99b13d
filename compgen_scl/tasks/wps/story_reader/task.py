"""The word-problem task with the story reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from torch import Tensor

from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset, Prediction, Stage
from compgen_scl.tasks.wps.answering.ranking import Answer, prediction
from compgen_scl.tasks.wps.confidence.calibration import Examined
from compgen_scl.tasks.wps.problems import SCALE, Problem, fixed_point
from compgen_scl.tasks.wps.reading import ReadingTask, warn_of_long_stories
from compgen_scl.tasks.wps.settings import STORY_ENCODER, WpsSettings
from compgen_scl.tasks.wps.story_reader.balance import most_numbers
from compgen_scl.tasks.wps.story_reader.beliefs import ROLES, Part
from compgen_scl.tasks.wps.story_reader.encoder import StoryEncoder
from compgen_scl.tasks.wps.story_reader.evidence import story_evidence
from compgen_scl.tasks.wps.story_reader.explanation import StoryAttempt
from compgen_scl.tasks.wps.story_reader.model import StoryModel
from compgen_scl.tasks.wps.story_reader.objective import StoryExample, StoryLoss
from compgen_scl.tasks.wps.story_reader.operations import OperationOutcome
from compgen_scl.tasks.wps.story_reader.passage import Passage, read_passage

_LEXICON_EPOCHS, _LEXICON_BATCH_SIZE, _LEXICON_LEARNING_RATE = 10, 32, 0.15


class _AdaptedEncoder(BaseModel):
    """What a run keeps beside its adapters."""

    encoder: str
    revision: str | None
    """The encoder's commit on the hub. A folder has none."""
    fingerprint: str


class StoryReading(ReadingTask):
    model: StoryModel
    least_confidence = 0.85

    def __init__(self, settings: WpsSettings, encoder: StoryEncoder) -> None:
        super().__init__(settings)
        self.model = StoryModel(settings, encoder)

    @classmethod
    def create(cls, settings: WpsSettings, dataset: Dataset[Problem]) -> StoryReading:
        passages = [read_passage(problem.text) for problem in dataset.splits["train"]]
        warn_of_long_stories((len(passage.numbers) for passage in passages), most_numbers(settings.beam))
        return cls(settings, StoryEncoder(settings.encoder or STORY_ENCODER, settings.operations))

    @classmethod
    def restore(cls, settings: WpsSettings, state: Mapping[str, Any]) -> StoryReading:
        try:
            saved = _AdaptedEncoder.model_validate(state)
        except ValidationError:
            raise InputError("the run's weights do not say which encoder they adapt; train it again") from None
        encoder = StoryEncoder(settings.encoder or STORY_ENCODER, settings.operations, saved.revision)
        if encoder.fingerprint != saved.fingerprint:
            raise InputError(
                f"the encoder {encoder.name!r} has other weights than the run was trained with; "
                "put those back, or train again"
            )
        task = cls(settings, encoder)
        task.restore_confidence(state)
        return task

    def state(self) -> dict[str, Any]:
        encoder = self.model.encoder
        adapted = _AdaptedEncoder(encoder=encoder.name, revision=encoder.revision, fingerprint=encoder.fingerprint)
        return super().state() | adapted.model_dump()

    def saved_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}

    def stages(self, train: Sequence[Problem]) -> list[Stage[StoryExample]]:
        each, model = self.settings, self.model
        examples = [StoryExample(model.passage(problem.text), fixed_point(problem.answer)) for problem in train]
        objective = StoryLoss(model, examples, each.distractors)
        lexicon = _LEXICON_EPOCHS, _LEXICON_BATCH_SIZE, _LEXICON_LEARNING_RATE
        encoder = each.epochs, each.batch_size, each.learning_rate
        return [
            Stage("lexicon", model.lexicon, examples, objective.of_lexicon, *lexicon),
            Stage("encoder", model.encoder, examples, objective.of_encoder, *encoder, warm_up=0.1, clip=1.0),
        ]

    def examine(self, batch: Sequence[Problem]) -> list[Examined]:
        passages = [self.model.passage(problem.text) for problem in batch]
        tables, logic = self.model(passages), self.model.logic
        stories = zip(batch, passages, tables, logic.answers(passages, tables), strict=True)
        return [
            Examined(
                _prediction(problem, passage, table, ranked),
                story_evidence(passage, table, ranked, logic.ignore_weight(table)),
            )
            for problem, passage, table, ranked in stories
        ]

    def attempt(self, text: str) -> StoryAttempt:
        return StoryAttempt(self.model, text)


def _prediction(problem: Problem, passage: Passage, table: Tensor, ranked: Sequence[Answer]) -> Prediction:
    """The details of the numbers and the question are the encoder's own, before the logic has had its say."""
    *parts, sought = map(Part, table[:, : Part.UNRELATED].argmax(1).tolist())
    relevance = (table[:-1, Part.UNRELATED] < 0.5).tolist()
    told = zip(passage.amounts, parts, relevance, strict=True)
    details: dict[str, Any] = {
        "unknown": "change" if ROLES[sought] != "holds" else sought.name.lower(),
        "quantities": [{"value": x / SCALE, "role": ROLES[part], "relevant": counts} for x, part, counts in told],
        "question": {"role": ROLES[sought]},
    }
    if ranked and isinstance(kind := ranked[0].rows[0][0], OperationOutcome):
        details["operation"] = kind.operation
    concepts = {}
    if problem.labels is not None and len(labels := problem.labels.quantities) == len(parts):
        concepts = {
            # The reader gives a role only for the amount asked about, and a distractor's label is for another.
            "role": [ROLES[part] == label.role for part, label in zip(parts, labels, strict=True) if label.relevant],
            "question": [ROLES[sought] == problem.labels.question.role],
            "relevance": [counts == label.relevant for counts, label in zip(relevance, labels, strict=True)],
        }
    return prediction(problem, ranked, details, concepts)
