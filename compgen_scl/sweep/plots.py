"""A sweep's plots. A provenance keeps its colour throughout, and a value of k its marker."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from PIL import Image

from compgen_scl._console import one_line
from compgen_scl.sweep.results import Spread, Summary, held_out_splits, keys_of
from compgen_scl.sweep.runs import describe_flags
from compgen_scl.tasks.settings import flag

Column = Sequence[Spread | None]
"""One measure, for each of the summaries that are drawn."""

_STYLE: Any = {
    "text.parse_math": False,  # Users name splits and semirings.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "errorbar.capsize": 2,
}
_MARKERS = "^sDvPX<>"
_LINE_STYLES = ("-", "--", ":", "-.")
_LONGEST_LABEL = 40
_LONGEST_TITLE = 24
_PANELS_ACROSS = 5
_MOST_PANELS = 20
_PERCENT = 100
_TEST_ACCURACY = "Mean accuracy on the tests, %"
_COVERAGE = "Coverage when untrained, %"
_REASONING = "Reasoning in a training step, ms"


def plots(summaries: Sequence[Summary], size_name: str) -> dict[str, bytes]:
    """Give each PNG by its file's name. Bars are one standard deviation over the seeds.

    There are four plots with a part for each condition, and one more for each flag that was given several values.
    """
    painter = _Painter(summaries)
    conditions: dict[str, list[Summary]] = {}
    for summary in summaries:
        conditions.setdefault(describe_flags(summary.flags), []).append(summary)
    kinds: dict[str, Callable[[Sequence[Summary]], Figure]] = {"accuracy": painter.accuracy, "time": painter.time}
    kinds |= {"k": painter.k, "size": partial(painter.size, size_name=size_name)}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figures = {name: {title: draw(own) for title, own in conditions.items()} for name, draw in kinds.items()}
        figures |= {f"by_{name}": {"": painter.against_flag(summaries, name)} for name in summaries[0].flags}
        return {f"{name}.png": _png(parts) for name, parts in figures.items()}


class _Painter:
    def __init__(self, summaries: Sequence[Summary]) -> None:
        self._provenances = list(dict.fromkeys(summary.provenance for summary in summaries))
        self._ks = sorted({summary.k for summary in summaries if summary.k is not None})

    def accuracy(self, summaries: Sequence[Summary]) -> Figure:
        """All panels have one scale, so that a concept that lags behind the answers stands out."""
        columns = _accuracies(summaries)
        down, across = _arrangement(len(columns))
        figure = _figure(2.2 + max(1.7 * across, 3.5), down * (1 + 0.28 * len(summaries)))
        panels = _panels(figure, len(columns), sharex=True, sharey=True)
        for panel, (title, column) in zip(panels, columns, strict=True):
            for row, (summary, spread) in enumerate(zip(summaries, column, strict=True)):
                if spread:
                    mean, deviation = _scaled(spread, _PERCENT)
                    panel.errorbar(mean, row, xerr=deviation, **self._look(summary))
            panel.set_title(title)
        panels[0].set_xlim(_within_percent(panels[0].get_xlim()))
        panels[0].set_yticks(range(len(summaries)), [_label(summary.label) for summary in summaries])
        panels[0].set_ylim(len(summaries) - 0.5, -0.5)
        figure.supxlabel("Accuracy, %", fontsize="medium")
        return figure

    def time(self, summaries: Sequence[Summary]) -> Figure:
        figure = _figure(9.5, 3.4)
        whole, step = figure.subplots(1, 2, sharey=True)
        for summary in summaries:
            accuracy, spread = _scaled(summary.test_accuracy, _PERCENT)
            for panel, cost in ((whole, summary.training_seconds), (step, summary.reasoning_ms)):
                if cost:
                    panel.errorbar(cost.mean, accuracy, spread, cost.deviation, **self._look(summary))
        whole.set(xlabel="Training, s", ylabel=_TEST_ACCURACY, ylim=_within_percent(whole.get_ylim()))
        step.set(xlabel=_REASONING)
        for panel in (whole, step):
            panel.set_xlim(0, 1.05 * panel.get_xlim()[1])
        _legend(figure, whole.containers, [summary.label for summary in summaries])
        return figure

    def k(self, summaries: Sequence[Summary]) -> Figure:
        if all(summary.k is None for summary in summaries):
            return _notice("No provenance in these results depends on k.")
        columns: dict[str, Column] = {
            _TEST_ACCURACY: [summary.test_accuracy for summary in summaries],
            "Distance from exact, %": [summary.exact_distance for summary in summaries],
            _COVERAGE: [summary.untrained_coverage for summary in summaries],
            _REASONING: [summary.reasoning_ms for summary in summaries],
        }
        figure = _figure(12.5, 3.1)
        lines: dict[str, Any] = {}
        for panel, (title, column) in zip(figure.subplots(1, len(columns)), columns.items(), strict=True):
            scale = 1 if title == _REASONING else _PERCENT
            known = [(summary, spread) for summary, spread in zip(summaries, column, strict=True) if spread]
            for provenance in self._provenances:
                colour = self._colour(provenance)
                found = {summary.k: spread for summary, spread in known if summary.provenance == provenance}
                if by_k := {k: spread for k, spread in found.items() if k is not None}:
                    lines[provenance] = _curve(panel, by_k, scale, color=colour, marker="o")
                elif provenance == "exact" and found:
                    lines[provenance] = panel.axhline(scale * found[None].mean, color=colour, linestyle="--")
            _log_axis(panel, self._ks)
            panel.set(title=title, xlabel="k")
            if title != _TEST_ACCURACY:
                panel.set_ylim(-0.03 * panel.get_ylim()[1], 1.05 * panel.get_ylim()[1])
        _legend(figure, list(lines.values()), list(lines))
        return figure

    def size(self, summaries: Sequence[Summary], size_name: str) -> Figure:
        sized = [summary for summary in summaries if summary.accuracy_by_size]
        if not sized:
            return _notice(f"The data does not record the {size_name}.")
        figure = _figure(7.5, 3.6)
        panel = figure.subplots()
        sizes = sorted(keys_of(summary.accuracy_by_size for summary in sized))
        step = min(0.008 * max(sizes[-1] - sizes[0], 1), 0.7 / len(sized))  # Equal curves would hide each other.
        shifts = [step * (place - (len(sized) - 1) / 2) for place in range(len(sized))]
        lines = [
            _curve(panel, summary.accuracy_by_size, _PERCENT, shift, **self._look(summary))
            for shift, summary in zip(shifts, sized, strict=True)
        ]
        panel.set(xlabel=size_name.capitalize(), ylabel="Accuracy, %", ylim=_within_percent(panel.get_ylim()))
        if len(sizes) <= 12:
            panel.set_xticks(sizes)
        _legend(figure, lines, [summary.label for summary in sized])
        return figure

    def against_flag(self, summaries: Sequence[Summary], name: str) -> Figure:
        """Draw a line for each variant, and for each combination of any other flags that vary."""
        values = list(dict.fromkeys(summary.flags[name] for summary in summaries))
        is_numeric = all(type(value) in (int, float) for value in values)
        places = {value: value if is_numeric else place for place, value in enumerate(values)}
        others = [describe_flags({key: value for key, value in s.flags.items() if key != name}) for s in summaries]
        styles = {other: _LINE_STYLES[n % len(_LINE_STYLES)] for n, other in enumerate(dict.fromkeys(others))}
        columns = [(f"{title}, %", column) for title, column in _accuracies(summaries)]
        columns += [(_COVERAGE, [summary.untrained_coverage for summary in summaries])]
        columns += [(_REASONING, [summary.reasoning_ms for summary in summaries])]
        columns = [(title, column) for title, column in columns if any(column)]

        down, across = _arrangement(len(columns))
        figure = _figure(2.4 + 2.6 * across, 3 * down)
        lines: dict[str, Any] = {}
        for panel, (title, column) in zip(_panels(figure, len(columns)), columns, strict=True):
            curves: dict[str, tuple[dict[str, Any], dict[float, Spread]]] = {}
            for summary, other, spread in zip(summaries, others, column, strict=True):
                if spread:
                    label = ", ".join(filter(None, [summary.label, other]))
                    _, points = curves.setdefault(label, (self._look(summary) | {"linestyle": styles[other]}, {}))
                    points[places[summary.flags[name]]] = spread
            for label, (look, points) in curves.items():
                lines[label] = _curve(panel, points, 1 if title == _REASONING else _PERCENT, **look)
            panel.set(title=title, xlabel=flag(name))
            panel.set_ylim(
                (0, 1.05 * panel.get_ylim()[1]) if title == _REASONING else _within_percent(panel.get_ylim())
            )
            if is_numeric and 0 < 20 * min(values) <= max(values):
                _log_axis(panel, sorted(values))
            elif len(values) <= 12 or not is_numeric:
                panel.set_xticks(list(places.values()), [_label(str(value), 16) for value in values])
        _legend(figure, list(lines.values()), list(lines))
        return figure

    def _colour(self, provenance: str) -> str:
        return f"C{self._provenances.index(provenance)}"

    def _look(self, summary: Summary) -> dict[str, Any]:
        marker = "o" if summary.k is None else _MARKERS[self._ks.index(summary.k) % len(_MARKERS)]
        return {"color": self._colour(summary.provenance), "marker": marker, "markersize": 5, "linewidth": 1.1}


def _accuracies(summaries: Sequence[Summary]) -> list[tuple[str, Column]]:
    """Give the title and the values of a panel for each test split, and then for each concept."""
    concepts = keys_of(summary.test_concept_accuracy for summary in summaries)
    columns: list[tuple[str, Column]] = [
        (split, [summary.accuracy.get(split) for summary in summaries])
        for split in held_out_splits(summaries)[:_MOST_PANELS]
    ]
    columns += [
        (f"Concept: {concept}", [summary.test_concept_accuracy.get(concept) for summary in summaries])
        for concept in concepts[:_MOST_PANELS]
    ]
    return [(one_line(title, _LONGEST_TITLE), column) for title, column in columns]


def _arrangement(panels: int) -> tuple[int, int]:
    """Give the numbers of rows and of columns."""
    rows = math.ceil(panels / _PANELS_ACROSS)
    return rows, math.ceil(panels / rows)


def _panels(figure: Figure, count: int, **sharing: Any) -> list[Axes]:
    panels = figure.subplots(*_arrangement(count), squeeze=False, **sharing).flatten()
    for panel in panels:
        panel.tick_params(labelbottom=True)
    for unused in panels[count:]:
        unused.set_axis_off()
    return list(panels[:count])


def _curve(panel: Axes, points: Mapping[Any, Spread], scale: float, shift: float = 0, **look: Any) -> Any:
    places = sorted(points)
    means, deviations = zip(*(_scaled(points[place], scale) for place in places), strict=True)
    return panel.errorbar([place + shift for place in places], means, deviations, **look)


def _scaled(spread: Spread, scale: float) -> tuple[float, float]:
    return scale * spread.mean, scale * (spread.deviation or 0)


def _within_percent(limits: tuple[float, float]) -> tuple[float, float]:
    """Stop just past 0 and 100, which leaves room for a marker."""
    low, high = limits
    margin = 0.03 * (high - low)
    return max(low, -margin), min(high, _PERCENT + margin)


def _log_axis(panel: Axes, ticks: Sequence[float]) -> None:
    panel.set(xscale="log", xlim=(ticks[0] / 1.3, ticks[-1] * 1.3))
    panel.set_xticks(ticks, map(str, ticks))
    panel.xaxis.set_minor_locator(NullLocator())


def _legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    figure.legend(handles, list(map(_label, labels)), loc="outside right center")


def _label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """Shorten a name from the front, since a path is told apart by its end."""
    line = one_line(name)
    return line if len(line) <= longest else f"...{line[3 - longest :]}"


def _notice(text: str) -> Figure:
    figure = _figure(5, 0.8)
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _png(figures: Mapping[str, Figure]) -> bytes:
    """Give one picture of the figures, each under its title and below the one before."""
    parts = []
    for title, figure in figures.items():
        if title:
            figure.suptitle(_label(title, 100), fontweight="bold")
        figure.savefig(part := BytesIO(), format="png", dpi=110)
        parts.append(Image.open(part))
    picture = Image.new("RGB", (max(part.width for part in parts), sum(part.height for part in parts)), "white")
    top = 0
    for image in parts:
        picture.paste(image, (0, top))
        top += image.height
    picture.save(png := BytesIO(), format="png")
    return png.getvalue()
