"""Loading a run for use. Torch is imported only then."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from compgen_scl.errors import InputError
from compgen_scl.tasks.registry import BUILT_IN, blamed, built_in_of, reference, short_name
from compgen_scl.tasks.task import Task

if TYPE_CHECKING:
    from PIL.Image import Image

    from compgen_scl.tasks.vrr.results import Judgement
    from compgen_scl.tasks.wps.answering.solution import Solution


class Run:
    """The folder that `train` wrote, loaded once to answer any number of times.

    `engine`, `provenance`, `k` and `device` default to the run's own. A task of your own must be given again.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        engine: str | None = None,
        provenance: str | None = None,
        k: int | None = None,
        device: str | None = None,
        task: str | type[Task[Any]] | None = None,
    ) -> None:
        from compgen_scl.training.run_folder import RunFolder

        self._folder = RunFolder(Path(folder))
        given = {"engine": engine, "provenance": provenance, "k": k, "device": device}
        overrides = {key: value for key, value in given.items() if value is not None}
        self._name, settings = self._folder.read_settings(None if task is None else reference(task), **overrides)
        self._built_in = built_in_of(settings)

        import torch

        from compgen_scl.training.evaluator import load

        self._task: Any
        # Building the networks draws random numbers, which must not disturb the caller's.
        with torch.random.fork_rng(devices=[]), blamed(self._name):
            self._task = load(self._folder, self._name, settings)
        if self._built_in == "wps":
            self._task.warm_up()

    @property
    def task(self) -> Task[Any]:
        """The task, with the run's weights in its `model`."""
        return self._task

    def solve(self, text: str) -> Solution:
        """Answer a word problem, or decline to. A text with no quantity or no question raises `InputError`."""
        self._expect("wps")
        return self._task.solve(text)

    def judge(self, image: str | PathLike[str] | Image, boxes: Sequence[Sequence[float]] | None = None) -> Judgement:
        """Judge a picture. Each box is (left, top, right, bottom), in pixels.

        Without `boxes`, they come from the run's detector or, if it has none, from the image's `annotations.json`.
        """
        self._expect("vrr")
        from compgen_scl.tasks.vrr.judgement import judge

        return judge(self._task, image, boxes)

    def _expect(self, needed: str) -> None:
        if self._built_in != needed:
            own = BUILT_IN[self._name].summary if self._name in BUILT_IN else short_name(self._name)
            raise InputError(
                f"{self._folder.path} was trained on {own}; "
                f"for {BUILT_IN[needed].summary}, use a run of train --task {needed}"
            )
