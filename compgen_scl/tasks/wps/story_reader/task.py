"""The word-problem task with the story reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from torch import Tensor

from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset, Prediction, Stage
from compgen_scl.tasks.wps.answering.doubt import RELATING_WORDS
from compgen_scl.tasks.wps.answering.ranking import Answer, prediction, ranked_answers
from compgen_scl.tasks.wps.problems import SCALE, Problem, fixed_point
from compgen_scl.tasks.wps.reading import ReadingTask, warn_of_long_stories
from compgen_scl.tasks.wps.settings import STORY_ENCODER, WpsSettings
from compgen_scl.tasks.wps.story_reader.encoder import StoryEncoder
from compgen_scl.tasks.wps.story_reader.explanation import StoryAttempt
from compgen_scl.tasks.wps.story_reader.logic import ROLES, Part, most_numbers
from compgen_scl.tasks.wps.story_reader.model import StoryModel
from compgen_scl.tasks.wps.story_reader.objective import StoryExample, StoryLoss
from compgen_scl.tasks.wps.story_reader.passage import lower, read_passage

_LEXICON_EPOCHS, _LEXICON_BATCH_SIZE, _LEXICON_LEARNING_RATE = 10, 32, 0.15


class _State(BaseModel):
    """What a run keeps beside its adapters."""

    encoder: str
    revision: str | None
    """The encoder's commit on the hub. A folder has none."""
    fingerprint: str
    known_words: list[str]


class StoryReading(ReadingTask):
    model: StoryModel

    def __init__(self, settings: WpsSettings, encoder: StoryEncoder, known_words: Sequence[str]) -> None:
        super().__init__(settings)
        self.model = StoryModel(settings, encoder)
        self._known_words = known_words

    @classmethod
    def create(cls, settings: WpsSettings, dataset: Dataset[Problem]) -> StoryReading:
        passages = [read_passage(problem.text) for problem in dataset.splits["train"]]
        warn_of_long_stories((len(passage.numbers) for passage in passages), most_numbers(settings.beam))
        words = {lower(token) for passage in passages for sentence in passage.sentences for token in sentence}
        return cls(settings, StoryEncoder(settings.encoder or STORY_ENCODER), sorted(words & RELATING_WORDS))

    @classmethod
    def restore(cls, settings: WpsSettings, state: Mapping[str, Any]) -> StoryReading:
        try:
            saved = _State.model_validate(state)
        except ValidationError:
            raise InputError("the run's weights do not say which encoder they adapt; train it again") from None
        encoder = StoryEncoder(settings.encoder or STORY_ENCODER, saved.revision)
        if encoder.fingerprint != saved.fingerprint:
            raise InputError(
                f"the encoder {encoder.name!r} has other weights than the run was trained with; "
                "put those back, or train again"
            )
        return cls(settings, encoder, saved.known_words)

    def state(self) -> dict[str, Any]:
        each, words = self.model.encoder, list(self._known_words)
        state = _State(encoder=each.name, revision=each.revision, fingerprint=each.fingerprint, known_words=words)
        return state.model_dump()

    def saved_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}

    def stages(self, train: Sequence[Problem]) -> list[Stage[StoryExample]]:
        each, model = self.settings, self.model
        examples = [StoryExample(read_passage(problem.text), fixed_point(problem.answer)) for problem in train]
        objective = StoryLoss(model, examples, each.distractors)
        lexicon = _LEXICON_EPOCHS, _LEXICON_BATCH_SIZE, _LEXICON_LEARNING_RATE
        encoder = each.epochs, each.batch_size, each.learning_rate
        return [
            Stage("lexicon", model.lexicon, examples, objective.of_lexicon, *lexicon),
            Stage("encoder", model.encoder, examples, objective.of_encoder, *encoder, warm_up=0.1, clip=1.0),
        ]

    def predict(self, batch: Sequence[Problem]) -> list[Prediction]:
        facts, beliefs = self.model([read_passage(problem.text) for problem in batch])
        inference = self.model.reasoner.infer(facts, "result")
        ranked = map(ranked_answers, inference.rows, inference.probabilities.tolist())
        return list(map(_prediction, batch, ranked, beliefs))

    def attempt(self, text: str) -> StoryAttempt:
        return StoryAttempt(self.model, text, self._known_words)


def _prediction(problem: Problem, ranked: Sequence[Answer], beliefs: Tensor) -> Prediction:
    """`beliefs` is (numbers + 1, parts). The details are the encoder's own, before the logic has had its say."""
    *parts, sought = map(Part, beliefs[:, : Part.UNRELATED].argmax(1).tolist())
    relevance = (beliefs[:-1, Part.UNRELATED] < 0.5).tolist()
    told = zip(read_passage(problem.text).amounts, parts, relevance, strict=True)
    details = {
        "unknown": "change" if ROLES[sought] != "holds" else sought.name.lower(),
        "quantities": [{"value": x / SCALE, "role": ROLES[part], "relevant": counts} for x, part, counts in told],
        "question": {"role": ROLES[sought]},
    }
    concepts = {}
    if problem.labels is not None and len(labels := problem.labels.quantities) == len(parts):
        concepts = {
            # The reader gives a role only for the amount asked about, and a distractor's label is for another.
            "role": [ROLES[part] == label.role for part, label in zip(parts, labels, strict=True) if label.relevant],
            "question": [ROLES[sought] == problem.labels.question.role],
            "relevance": [counts == label.relevant for counts, label in zip(relevance, labels, strict=True)],
        }
    return prediction(problem, ranked, details, concepts)
