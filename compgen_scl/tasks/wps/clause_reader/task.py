"""The word-problem task with the clause reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from random import Random
from typing import Any

from pydantic import PositiveInt, TypeAdapter, ValidationError

from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset, Stage
from compgen_scl.tasks.wps.answering.ranking import ranked_by_story
from compgen_scl.tasks.wps.clause_reader.distractors import Distractors
from compgen_scl.tasks.wps.clause_reader.evidence import clause_evidence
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
from compgen_scl.tasks.wps.confidence.calibration import Examined
from compgen_scl.tasks.wps.confidence.scope import is_beyond
from compgen_scl.tasks.wps.datasets import shipped_problems
from compgen_scl.tasks.wps.problems import Problem, fixed_point
from compgen_scl.tasks.wps.reading import ReadingTask, warn_of_long_stories
from compgen_scl.tasks.wps.settings import WpsSettings

_DISTRACTED_COPIES = 4
_MOST_TEXTS_KEPT = 16_384


class ClauseReading(ReadingTask):
    model: WordProblemModel
    least_confidence = 0.7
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
        self._encoded: dict[str, EncodedStory] = {}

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
        task = cls(settings, Vocabulary(counts), NameEndings(pronouns), giving, encoder)
        task.restore_confidence(state)
        return task

    def stages(self, train: Sequence[Problem]) -> list[Stage[ClauseExample]]:
        settings = self.settings
        stories = [resolved.story for resolved in self._resolve([read_story(problem.text) for problem in train])]
        if self.model.encoder is not None:
            self.model.encoder.standardise(
                list(dict.fromkeys(template for story in stories for template in templates(story)))
            )
        distractors = Distractors(stories, Random(settings.seed))
        copies = _DISTRACTED_COPIES if settings.distractors else 0
        distracted = iter(self._encode([distractors.add_to(story) for story in stories for _ in range(copies)]))
        examples = [
            ClauseExample(story, tuple(islice(distracted, copies)), fixed_point(problem.answer))
            for problem, story in zip(train, self._encode_texts([problem.text for problem in train]), strict=True)
        ]
        loss = ClauseLoss(self.model, settings, examples)
        return [
            Stage("readers", self.model, examples, loss, settings.epochs, settings.batch_size, settings.learning_rate)
        ]

    def examine(self, batch: Sequence[Problem]) -> list[Examined]:
        stories = self._encode_texts([problem.text for problem in batch])
        inference, reading = self.model(stories)
        read = stories, reading, ranked_by_story(inference)
        return list(map(Examined, predictions(batch, *read), clause_evidence(*read, self.settings.ignore_weight)))

    def harder_dev_problems(self) -> list[Problem]:
        """This reader never trains on the bundled problems of other operations, so their sums serve as dev too."""
        unseen = shipped_problems("bundled_operations.jsonl")["train"]
        sums = [problem for problem in unseen if is_beyond(problem, operations=False) is False]
        return [*chain(*shipped_problems("harder_dev.jsonl").values()), *sums]

    def attempt(self, text: str) -> ClauseAttempt:
        return ClauseAttempt(self.model, text, *self._encode_texts([text]))

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = super().state() | {
            "vocabulary": self.vocabulary.counts,
            "pronouns": self._endings.known,
            "verbs_of_giving": list(self._giving),
        }
        return state if self.model.encoder is None else state | {"encoder": self.model.encoder.pretrained.state()}

    def _resolve(self, stories: Sequence[Story]) -> list[ResolvedStory]:
        if not self.settings.people:
            return [self._people.with_transfers(story, {}) for story in stories]
        self._people.prefetch(stories, self._suggest)
        return [self._people.resolve(story, self._suggest) for story in stories]

    def _encode(self, stories: Sequence[Story]) -> list[EncodedStory]:
        resolved = self._resolve(stories)
        if not self.settings.clauses:
            resolved = [replace(each, story=without_clauses(each.story)) for each in resolved]
        return list(map(self.vocabulary.encode, resolved))

    def _encode_texts(self, texts: Sequence[str]) -> list[EncodedStory]:
        """The same texts come back, as the dev problems do after each epoch, so their encodings are kept."""
        if len(self._encoded) > _MOST_TEXTS_KEPT:
            self._encoded.clear()
        new = [text for text in dict.fromkeys(texts) if text not in self._encoded]
        self._encoded.update(zip(new, self._encode(list(map(read_story, new))), strict=True))
        return [self._encoded[text] for text in texts]
