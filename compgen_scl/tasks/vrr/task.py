"""Pictures as a task of the training loop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from torch import nn

from compgen_scl._shipped import program_path
from compgen_scl.errors import InputError
from compgen_scl.tasks.task import Dataset, Loss, Prediction, Stage, Task
from compgen_scl.tasks.vrr.concepts import score_concepts
from compgen_scl.tasks.vrr.contact_sheet import choose_rows, draw_sheet
from compgen_scl.tasks.vrr.detector import Detector, Thumbnail
from compgen_scl.tasks.vrr.folder import read_folder
from compgen_scl.tasks.vrr.generator import RECIPES, generate
from compgen_scl.tasks.vrr.loss import LabelLoss
from compgen_scl.tasks.vrr.model import CroppedPicture, RuleModel, Verdict
from compgen_scl.tasks.vrr.scene import Picture, Scene
from compgen_scl.tasks.vrr.settings import GENERATED, VrrSettings

PUBLISHED = {"similar": 0.957, "cps": 0.893, "total": 0.764}
DETECTOR_BATCH_SIZE = 16
DETECTOR_LEARNING_RATE = 1e-2


def _load(name: str, need_boxes: bool) -> Dataset[Scene]:
    if name == GENERATED:
        return Dataset("the generated pictures", {split: generate(split) for split in RECIPES}, PUBLISHED)
    return Dataset(name, read_folder(Path(name), need_boxes=need_boxes))


class PictureTask(Task[Scene]):
    Settings = VrrSettings
    settings: VrrSettings
    size_name = "objects in a test picture"
    # A picture can have a crop for each pair of its objects.
    prediction_batch_size = 32

    def __init__(self, settings: VrrSettings) -> None:
        super().__init__(settings)
        reasoner = settings.load_program(program_path(f"triangle_{settings.rule}.scl"))
        self.rule = RuleModel(reasoner, judges_touch=settings.rule == "touches", augment=settings.augment)
        self.detector = Detector(settings.augment) if settings.boxes == "detected" else None
        self.model = nn.ModuleDict({"rule": self.rule})
        if self.detector is not None:
            self.model["detector"] = self.detector

    @classmethod
    def load_data(cls, settings: VrrSettings) -> Dataset[Scene]:
        """Splits of one name are joined, and an id then starts with the data that it came from."""
        parts = {name: _load(name, need_boxes=settings.boxes == "given") for name in settings.data_names}
        if len(parts) == 1:
            return parts[settings.data_names[0]]
        splits: dict[str, list[Scene]] = {}
        for name, part in parts.items():
            for split, scenes in part.splits.items():
                splits.setdefault(split, []).extend(replace(each, id=Path(name, each.id).as_posix()) for each in scenes)
        return Dataset(" + ".join(part.name for part in parts.values()), splits)

    @classmethod
    def create(cls, settings: VrrSettings, dataset: Dataset[Scene]) -> PictureTask:
        if any(scene.boxes is None for scene in dataset.splits["train"]):
            raise InputError(
                f'the train split of {dataset.name} has no boxes for the detector to learn; add "annotations"'
            )
        return cls(settings)

    def stages(self, train: Sequence[Scene]) -> Sequence[Stage[Any]]:
        rule = self._rule_stage(train)
        return [rule] if self.detector is None else [self._detector_stage(self.detector, train), rule]

    def judge(self, pictures: Sequence[Picture]) -> list[Verdict]:
        """With a detector, any boxes that come with the pictures are ignored."""
        return self.rule.judge(self._views(pictures))

    def predict(self, batch: Sequence[Scene]) -> list[Prediction]:
        return [
            Prediction(
                id=scene.id,
                expected=scene.label,
                predicted=verdict.positive,
                correct=verdict.positive == scene.label,
                probability=verdict.certainty,
                details={key: value for key, value in asdict(verdict).items() if key != "probability"},
                concepts=score_concepts(scene, verdict, detected=self.detector is not None),
                distribution={True: verdict.probability, False: 1 - verdict.probability},
                answered=not verdict.doubts,
            )
            for scene, verdict in zip(batch, self.judge(batch), strict=True)
        ]

    def by_size(self, tests: Sequence[Scene]) -> dict[int, list[Scene]]:
        groups: dict[int, list[Scene]] = {}
        for scene in tests:
            if scene.boxes is not None:
                groups.setdefault(len(scene.boxes), []).append(scene)
        return groups

    def illustrate(self, dataset: Dataset[Scene], predictions: Mapping[str, Sequence[Prediction]]) -> dict[str, bytes]:
        rows = choose_rows(dataset.splits, predictions)
        judged = {title: list(zip(scenes, self.judge(scenes), strict=True)) for title, scenes in rows.items()}
        return {"contact_sheet.png": draw_sheet(judged)}

    def _detector_stage(self, detector: Detector, train: Sequence[Scene]) -> Stage[Thumbnail]:
        return Stage(
            name="detector",
            network=detector,
            examples=[Thumbnail.of(scene) for scene in train],
            loss=lambda batch: Loss(detector.loss(batch)),
            epochs=self.settings.detector_epochs,
            batch_size=DETECTOR_BATCH_SIZE,
            learning_rate=DETECTOR_LEARNING_RATE,
        )

    def _rule_stage(self, train: Sequence[Scene]) -> Stage[int]:
        return Stage(
            name="concepts",
            network=self.rule,
            examples=range(len(train)),
            loss=LabelLoss(self.rule, train, self._views, self.settings.provenance),
            epochs=self.settings.epochs,
            batch_size=self.settings.batch_size,
            learning_rate=self.settings.learning_rate,
        )

    def _views(self, pictures: Sequence[Picture]) -> list[CroppedPicture]:
        if self.detector is not None:
            found = zip(pictures, self.detector.detect(pictures), strict=True)
            pictures = [Picture(image=picture.image, boxes=boxes) for picture, boxes in found]
        return [self.rule.view(picture) for picture in pictures]
