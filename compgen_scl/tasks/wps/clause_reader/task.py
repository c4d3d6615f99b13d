"""The word-problem task with the clause reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from random import Random
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset, Prediction, Stage
from compgen_scl.tasks.wps.clause_reader.distractors import Distractors
from compgen_scl.tasks.wps.clause_reader.explanation import ClauseAttempt
from compgen_scl.tasks.wps.clause_reader.grammar.clauses import Story, read_story, without_clauses
from compgen_scl.tasks.wps.clause_reader.logic.beam import most_quantities
from compgen_scl.tasks.wps.clause_reader.logic.name_endings import NameEndings
from compgen_scl.tasks.wps.clause_reader.logic.people import People, ResolvedStory
from compgen_scl.tasks.wps.clause_reader.logic.relations import Pronoun
from compgen_scl.tasks.wps.clause_reader.logic.transfers import verbs_of_giving
from compgen_scl.tasks.wps.clause_reader.model import WordProblemModel
from compgen_scl.tasks.wps.clause_reader.networks.encoder import ClauseEncoder
from compgen_scl.tasks.wps.clause_reader.networks.features import EncodedStory, Vocabulary
from compgen_scl.tasks.wps.clause_reader.networks.pretrained import Pretrained
from compgen_scl.tasks.wps.clause_reader.networks.templates import templates
from compgen_scl.tasks.wps.clause_reader.objective import ClauseExample, ClauseLoss
from compgen_scl.tasks.wps.clause_reader.predictions import predictions
from compgen_scl.tasks.wps.problems import Problem, fixed_point
from compgen_scl.tasks.wps.reading import ReadingTask, warn_of_long_stories
from compgen_scl.tasks.wps.settings import WpsSettings

_DISTRACTED_COPIES = 4


class ClauseReading(ReadingTask):
    model: WordProblemModel
    threads = 1  # The tensors are so small that more threads only slow training down.

    def __init__(
        self,
        settings: WpsSettings,
        vocabulary: Vocabulary,
        endings: NameEndings,
        giving: Sequence[str],
        encoder: ClauseEncoder | None,
    ) -> None:
        super().__init__(settings)
        self.vocabulary = vocabulary
        self.model = WordProblemModel(vocabulary, settings, encoder)
        self._endings, self._giving = endings, giving
        self._suggest = endings.suggest if encoder is None else encoder.suggest
        self._people = People(settings, giving)
        self.encode_text = lru_cache(maxsize=16_384)(lambda text: self._encode(read_story(text)))

    @classmethod
    def create(cls, settings: WpsSettings, dataset: Dataset[Problem]) -> ClauseReading:
        stories = [read_story(problem.text) for problem in dataset.splits["train"]]
        warn_of_long_stories((len(story.quantities) for story in stories), most_quantities(settings.beam))
        encoder = None if settings.encoder is None else ClauseEncoder(Pretrained.load(settings.encoder))
        endings = NameEndings(People(settings).pronouns(stories))
        return cls(settings, Vocabulary.of(stories), endings, verbs_of_giving(stories), encoder)

    @classmethod
    def restore(cls, settings: WpsSettings, state: Mapping[str, Any]) -> ClauseReading:
        try:
            counts = TypeAdapter(dict[str, PositiveInt]).validate_python(state.get("vocabulary"))
            pronouns = TypeAdapter(dict[str, Pronoun]).validate_python(state.get("pronouns"))
            giving = TypeAdapter(list[str]).validate_python(state.get("verbs_of_giving", []))
        except ValidationError:
            raise InputError("the run's weights hold no vocabulary; train it again") from None
        encoder = None if settings.encoder is None else ClauseEncoder(Pretrained.restore(state.get("encoder", {})))
        return cls(settings, Vocabulary(counts), NameEndings(pronouns), giving, encoder)

    def stages(self, train: Sequence[Problem]) -> list[Stage[ClauseExample]]:
        settings = self.settings
        stories = [self._resolve(read_story(problem.text)).story for problem in train]
        if self.model.encoder is not None:
            self.model.encoder.standardise(
                list(dict.fromkeys(template for story in stories for template in templates(story)))
            )
        distractors = Distractors(stories, Random(settings.seed))
        copies = range(_DISTRACTED_COPIES if settings.distractors else 0)
        examples = [
            ClauseExample(
                self.encode_text(problem.text),
                tuple(self._encode(distractors.add_to(story)) for _ in copies),
                fixed_point(problem.answer),
            )
            for problem, story in zip(train, stories, strict=True)
        ]
        loss = ClauseLoss(self.model, settings, examples)
        return [
            Stage("readers", self.model, examples, loss, settings.epochs, settings.batch_size, settings.learning_rate)
        ]

    def predict(self, batch: Sequence[Problem]) -> list[Prediction]:
        stories = [self.encode_text(problem.text) for problem in batch]
        return list(predictions(batch, stories, *self.model(stories)))

    def attempt(self, text: str) -> ClauseAttempt:
        return ClauseAttempt(self.model, text, self.encode_text(text), self.vocabulary.counts)

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {
            "vocabulary": self.vocabulary.counts,
            "pronouns": self._endings.known,
            "verbs_of_giving": list(self._giving),
        }
        return state if self.model.encoder is None else state | {"encoder": self.model.encoder.pretrained.state()}

    def _resolve(self, story: Story) -> ResolvedStory:
        people = self._people
        return people.resolve(story, self._suggest) if self.settings.people else people.with_transfers(story, {})

    def _encode(self, story: Story) -> EncodedStory:
        resolved = self._resolve(story)
        return self.vocabulary.encode(
            resolved if self.settings.clauses else replace(resolved, story=without_clauses(resolved.story))
        )
