"""The flags of `train --task vrr`."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from compgen_scl.tasks.settings import Settings

GENERATED = "generated"


class VrrSettings(Settings):
    DATASETS: ClassVar[tuple[str, ...]] = (GENERATED,)

    data: str | tuple[str, ...] = Field(
        GENERATED, description="generated, or a folder of pictures laid out as the export command writes it"
    )
    rule: Literal["boxes", "touches"] = Field(
        "touches",
        description="touches: a network judges whether two shapes meet; boxes: as in the paper, their boxes must meet",
    )
    boxes: Literal["given", "detected"] = Field(
        "given", description="take each picture's boxes from the data, or train a detector to find them"
    )
    augment: bool = Field(True, description="flip the training pictures and permute their colour channels")
    detector_epochs: int = Field(10, description="the detector's passes over the training pictures", ge=1)
    provenance: str = "difftopkproofs"
    epochs: int = 30
    batch_size: int = 48
    learning_rate: float = 2e-3

    def data_files(self, path: Path) -> list[Path]:
        """The images count too, since the scenes hold their paths."""
        from compgen_scl.tasks.vrr.layouts import find_splits

        if not path.is_dir():
            return super().data_files(path)
        return sorted(file.path for file in find_splits(path).values())

    @property
    def logic(self) -> dict[str, tuple[str, ...]]:
        # The touch network looks at each row of overlap.
        overlap = ("overlap",) if self.rule == "touches" else ()
        return {f"triangle_{self.rule}.scl": ("positive", "deciding_pair", *overlap)}
