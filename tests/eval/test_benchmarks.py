"""The benchmarks run, and their checks can fail. No test here depends on how long anything takes."""

import json
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from compgen_scl import engine
from eval import cases, report, scaling, timing, versus_deepproblog, versus_klay, versus_problog, versus_scallopy
from eval.stories import Stories, through_reasoner
from eval.timing import TOLERANCE, Outcome, Stopwatch, forward_and_backward
from eval.workloads import WORKLOADS

needs_scallopy = pytest.mark.skipif(find_spec("scallopy") is None, reason="needs upstream's scallopy package")
needs_deepproblog = pytest.mark.skipif(find_spec("deepproblog") is None, reason="needs the deepproblog extra")
BRIEF = Stopwatch(budget=0)

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(report, "stopwatch", lambda args: BRIEF)
    monkeypatch.setattr(versus_deepproblog, "EXAMPLES", 2)
    monkeypatch.setattr(timing.gc, "collect", lambda: 0)


def results(capsys, benchmark, *argv):
    assert benchmark.main([*argv, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["results"]


@pytest.mark.parametrize("name", {name.rpartition("_")[0]: name for name in reversed(WORKLOADS)}.values())
def test_the_smallest_workload_of_each_kind_has_a_gradient(name):
    workload = WORKLOADS[name]()
    inputs = workload.inputs(2, 0)
    assert len(cases.step_of(workload.module(engine))(inputs).values) == 2
    leaves = [inputs["told"][0][0][0]._base] if "told" in inputs else filter(torch.is_tensor, inputs.values())
    assert sum(leaf.grad.abs().sum() for leaf in leaves) > 0


def test_every_label_can_be_derived():
    stories = Stories.drawn(5, 8)
    wanted = [[(label,)] for label in versus_deepproblog.labels_of(stories)]
    outcome = forward_and_backward(through_reasoner(stories, "exact", wanted))(next(stories.steps(8)))
    assert (outcome.values > 0).all()


@needs_deepproblog
@pytest.mark.parametrize("flags", [[], ["--every-answer"]])
def test_exact_inference_agrees_with_deepproblog(capsys, flags):
    [result] = results(capsys, versus_deepproblog, "--quantities", "3", *flags)
    assert result["agrees"]
    assert 0 < result["top_3_share"] <= 1 + TOLERANCE


@needs_deepproblog
def test_a_subtotal_is_read_alike_by_deepproblog():
    theirs, exact, _ = versus_deepproblog.time_all(Stories([[1, 1, 2, 1]]), True, BRIEF)
    assert timing.difference(exact.outcomes, theirs.outcomes) <= TOLERANCE


@needs_deepproblog
def test_a_disagreement_is_shown_and_fails_the_command(capsys, monkeypatch):
    def wrong(workload, provenance, wanted):
        return through_reasoner(workload, "diffminmaxprob", wanted)

    monkeypatch.setattr(versus_deepproblog, "through_reasoner", wrong)
    with pytest.raises(SystemExit, match="1 of 1 results disagree"):
        versus_deepproblog.main(["--quantities", "2"])
    assert "NO" in capsys.readouterr().out


@needs_deepproblog
def test_exact_inference_agrees_with_problog_on_a_grid():
    assert versus_problog.by_our_engine(3, 8) == pytest.approx(versus_problog.by_problog("sdd", 3, 8))


@needs_scallopy
def test_the_engines_agree_and_the_table_ends_with_the_geometric_mean(capsys):
    assert versus_scallopy.main(["--workloads", "sum_5", "addition_4", "--batch", "2"]) == 0
    assert "geometric" in capsys.readouterr().out


def measured(value, gradient=1.0):
    outcome = Outcome(np.array([[value]]), [np.array([[gradient]])])
    return {"first_ms": 1, "warm_ms": 1, "megabytes": 1, "outcomes": [outcome]}


@pytest.mark.parametrize(
    ("workload", "ours", "theirs", "verdict"),
    [
        ("sum_5", measured(1), measured(1), "yes"),
        ("sum_5", measured(1), measured(2), "NO"),
        ("sum_5", measured(1), measured(1, gradient=2), "NO"),
        ("sum_5", measured(1), {"error": "died"}, "unchecked"),
        ("pacman_5", measured(1), measured(2), "unchecked"),
        ("pacman_5", measured(np.nan), measured(2), "NO"),
    ],
)
def test_upstream_is_a_reference_only_where_it_finishes_with_the_same_proofs(
    monkeypatch, capsys, workload, ours, theirs, verdict
):
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setattr(versus_scallopy, "import_scallopy", lambda: None)
    monkeypatch.setattr(
        versus_scallopy, "attempt", lambda _, case, timeout: dict(theirs if case.engine == "scallopy" else ours)
    )
    with pytest.raises(SystemExit, match="1 of 1 results disagree") if verdict == "NO" else nullcontext():
        versus_scallopy.main(["--workloads", workload])
    [row] = [line.split() for line in capsys.readouterr().out.splitlines() if workload in line]
    assert row[-1] == verdict


@pytest.mark.skipif(find_spec("klay") is None, reason="needs the klay extra")
def test_exact_circuits_agree_with_klay(capsys):
    found = results(capsys, versus_klay, "--workloads", "sum_5", "corners_4", "--batches", "2")
    assert [result["agrees"] for result in found] == [True, True]


@pytest.fixture
def scale(monkeypatch, capsys):
    """Run the scaling benchmark in this process, and give each case's verdict."""
    monkeypatch.setattr(scaling, "attempt", lambda function, *arguments, timeout: function(*arguments))
    monkeypatch.setattr(report, "publish", report.show)
    monkeypatch.setattr(torch, "set_num_threads", lambda threads: None)
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")

    def scale(*flags):
        found = results(capsys, scaling, "--batches", "2", "--threads", "1", "--closures", "--long-runs", *flags)
        return [result["agrees"] for result in found]

    return scale


def test_scaling_checks_what_has_a_formula_and_calls_the_rest_unchecked(scale):
    assert scale("--workloads", "sum_5", "chain_10", "--provenances", "difftopkproofs", "exact") == [True] * 4
    assert scale("--workloads", "kinship_3", "--closures", "8", "--long-runs", "4") == [None, True, None]


def test_scaling_fails_an_engine_that_is_always_wrong_in_the_same_way(scale, monkeypatch):
    measure = cases.measure
    monkeypatch.setattr(cases, "measure", lambda case: measure(replace(case, options={"k": 2})))
    assert scale("--workloads", "sum_5", "--threads", "1", "2") == [False, False]


def test_scaling_fails_a_result_that_changes_with_the_threads(scale, monkeypatch):
    monkeypatch.setattr(cases, "measure", lambda case: measured(case.threads))
    assert scale("--workloads", "kinship_3", "--threads", "1", "2") == [None, False]


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (0.012345, "0.0123"), (12.34, "12.3"), (12345.6, "12,300")])
def test_figures_have_three_significant_digits(value, text):
    assert report.figure(value) == text
