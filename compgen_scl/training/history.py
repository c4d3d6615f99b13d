"""What happened in each epoch of a run, and its summaries."""

from __future__ import annotations

import warnings
from dataclasses import asdict, dataclass, field
from io import BytesIO
from typing import Any

from compgen_scl._console import one_line
from compgen_scl.training.loop import Epoch

_LONGEST_LEGEND = 40


@dataclass
class History:
    """The epochs so far. Only `timings` has their times, so the same seed gives the same `curve` and `summary`."""

    _entries: list[tuple[Epoch, dict[str, float]]] = field(default_factory=list)

    @classmethod
    def from_saved(cls, entries: list[Any]) -> History:
        return cls([(Epoch(**epoch), accuracy) for epoch, accuracy in entries])

    def saved(self) -> list[Any]:
        return [(asdict(epoch), accuracy) for epoch, accuracy in self._entries]

    def epochs_of(self, stage: str) -> int:
        return len(self._stages().get(stage, ()))

    def add(self, epoch: Epoch, dev_accuracy: dict[str, float]) -> None:
        self._entries.append((epoch, dev_accuracy))

    def curve(self) -> list[dict[str, Any]]:
        return [
            {
                "stage": epoch.stage,
                "epoch": epoch.number,
                "loss": epoch.loss,
                "unexplained": epoch.unexplained,
                "skipped_steps": epoch.skipped_steps,
                "accuracy": accuracy,
            }
            for epoch, accuracy in self._entries
        ]

    def summary(self) -> dict[str, dict[str, Any]]:
        return {
            stage: {
                "epochs": len(epochs),
                "examples": epochs[-1].examples,
                "loss": epochs[-1].loss,
                "unexplained": epochs[-1].unexplained,
                "skipped_steps": sum(epoch.skipped_steps for epoch in epochs),
                "precision": epochs[-1].precision,
            }
            for stage, epochs in self._stages().items()
        }

    def timings(self) -> dict[str, Any]:
        stages = {}
        for stage, epochs in self._stages().items():
            seconds = sum(epoch.seconds for epoch in epochs)
            reasoning = sum(epoch.reasoning_seconds for epoch in epochs)
            stages[stage] = {
                "steps": sum(epoch.steps for epoch in epochs),
                "seconds": seconds,
                "reasoning_seconds": reasoning,
                "reasoning_share": reasoning / seconds,
            }
        return {"training_seconds": sum(epoch.seconds for epoch, _ in self._entries), "stages": stages}

    def plot(self) -> bytes:
        """Draw each stage's loss, and the accuracy on the dev samples, as a PNG."""
        from matplotlib.figure import Figure
        from matplotlib.ticker import MaxNLocator, PercentFormatter

        stages = self._stages()
        scored = [(epoch.number, accuracy) for epoch, accuracy in self._entries if accuracy]
        columns = len(stages) + bool(scored)
        figure = Figure(figsize=(4.5 * columns, 3.4), layout="constrained")
        panels = figure.subplots(1, columns, squeeze=False)[0]
        for panel, (stage, epochs) in zip(panels, stages.items(), strict=False):
            panel.plot([epoch.number for epoch in epochs], [epoch.loss for epoch in epochs], marker=".")
            panel.set_title(f"Training loss: {stage}")
        if scored:
            panel, splits = panels[-1], [one_line(split, _LONGEST_LEGEND) for split in scored[0][1]]
            lines = panel.plot([number for number, _ in scored], [list(a.values()) for _, a in scored], marker=".")
            for label in panel.legend(lines, splits, loc="lower right", fontsize="small").get_texts():
                label.set_parse_math(False)
            panel.set(title="Accuracy on dev samples", ylim=(0, 1.02))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        for panel in panels:
            panel.set_xlabel("epoch")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            panel.grid(alpha=0.3)
        png = BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # A split may be named in any script.
            figure.savefig(png, format="png", dpi=120)
        return png.getvalue()

    def _stages(self) -> dict[str, list[Epoch]]:
        stages: dict[str, list[Epoch]] = {}
        for epoch, _ in self._entries:
            stages.setdefault(epoch.stage, []).append(epoch)
        return stages
