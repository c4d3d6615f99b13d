"""The word-problem task, as the registry knows it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from compgen_scl.tasks.task import Dataset
from compgen_scl.tasks.wps.problems import Problem
from compgen_scl.tasks.wps.reading import ReadingTask
from compgen_scl.tasks.wps.settings import WpsSettings

if TYPE_CHECKING:
    from compgen_scl.tasks.wps.clause_reader.task import ClauseReading
    from compgen_scl.tasks.wps.story_reader.task import StoryReading


class WordProblems(ReadingTask):
    """It makes the task of the reader that `--perception` names."""

    @classmethod
    def create(cls, settings: WpsSettings, dataset: Dataset[Problem]) -> ReadingTask:
        return _reader(settings).create(settings, dataset)

    @classmethod
    def restore(cls, settings: WpsSettings, state: Mapping[str, Any]) -> ReadingTask:
        return _reader(settings).restore(settings, state)


def _reader(settings: WpsSettings) -> type[ClauseReading | StoryReading]:
    """Only the one that is used is imported."""
    if settings.perception == "story":
        from compgen_scl.tasks.wps.story_reader.task import StoryReading

        return StoryReading
    from compgen_scl.tasks.wps.clause_reader.task import ClauseReading

    return ClauseReading
