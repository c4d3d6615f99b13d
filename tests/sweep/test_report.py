from io import BytesIO

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from compgen_scl.sweep.grid import Grid
from compgen_scl.sweep.plots import plots
from compgen_scl.sweep.report import report
from compgen_scl.sweep.results import coverage_warnings, summarise
from compgen_scl.sweep.runs import RunResult, Variant
from compgen_scl.tasks.vrr.settings import VrrSettings

AWKWARD = r"a|b <i>c</i> [d](e) $\f$ *g* _h_ `i` 漢"
MEASURES = {"calibration_error": 0, "exact_distance": None, "reasoning_ms": 1, "training_seconds": 1}


@pytest.mark.slow
def test_a_users_names_stay_text_in_the_report_and_the_plots():
    grid = Grid((Variant(f"_{AWKWARD}.py:Own", None),), (0.1,), (0,), {"rule": AWKWARD})
    scores = {"accuracy": {"train": 1, AWKWARD: 0.5}, "concept_accuracy": {AWKWARD: {AWKWARD: 0.25}}}
    result = RunResult(release="1", accuracy_by_size={}, **scores, **MEASURES)
    outcomes = dict.fromkeys(grid.jobs({}), result)
    summaries = summarise(grid, outcomes)

    markdown = report("vrr", VrrSettings(), AWKWARD, [grid], outcomes, summaries).decode()
    lines = [token.children for token in MarkdownIt().enable("table").parse(markdown) if token.children]
    assert [(piece.type, piece.content) for piece in lines[6]] == [("text", AWKWARD)]
    assert {piece.type for line in lines for piece in line} == {"text", "image", "code_inline"}
    assert [Image.open(BytesIO(png)).format for png in plots(summaries, "objects").values()] == ["PNG"] * 5


@pytest.mark.parametrize(
    ("untrained", "trained", "when"), [(0.001, 0.6, "untrained"), (0.5, 0, "trained"), (0.03, 1, "")]
)
def test_proofs_that_cover_almost_nothing_get_a_warning(untrained, trained, when):
    grid = Grid((Variant("difftopkproofs", 3),), (0.1,), (0,))
    shares = {"untrained_coverage": untrained, "coverage": trained}
    result = RunResult(release="1", accuracy={"train": 1}, accuracy_by_size={}, **MEASURES, **shares)
    warnings = coverage_warnings(summarise(grid, dict.fromkeys(grid.jobs({}), result)))
    assert [f"with {when} networks" in each for each in warnings] == ([True] if when else [])
