"""The benchmarks run, and their checks can fail. No test here depends on how long anything takes."""

import json
from importlib.util import find_spec

import pytest
import torch

from compgen_scl import engine
from eval import report, scaling, steps, timing, versus_deepproblog, versus_klay, versus_problog, versus_scallopy
from eval.stories import Stories, through_reasoner
from eval.timing import TOLERANCE, Stopwatch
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
    assert len(steps.step(workload.module(engine), inputs)) == 2
    leaves = [inputs["told"][0][0][0]._base] if "told" in inputs else filter(torch.is_tensor, inputs.values())
    assert sum(leaf.grad.abs().sum() for leaf in leaves) > 0


def test_every_label_can_be_derived():
    stories = Stories.drawn(5, 8)
    wanted = [[(label,)] for label in versus_deepproblog.labels_of(stories)]
    _, outcome = BRIEF.step(through_reasoner(stories, "exact", wanted), next(stories.steps(8)))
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
    assert versus_problog.by_our_engine(3) == pytest.approx(versus_problog.by_problog("sdd", 3))


@needs_scallopy
def test_the_engines_agree_and_the_table_ends_with_the_geometric_mean(capsys):
    assert versus_scallopy.main(["--workloads", "sum_5", "addition_4", "--batch", "2"]) == 0
    assert "geometric" in capsys.readouterr().out


def test_a_wrong_total_shows_only_where_upstream_keeps_the_same_proofs(monkeypatch):
    def apart(_, case, timeout):
        return {"first_ms": 1, "warm_ms": 1 + case.sparse_jacobian, "totals": [1 + (case.engine == "scallopy")]}

    monkeypatch.setattr(steps, "apart", apart)
    compared = [versus_scallopy.compare(steps.Case(name), 1) for name in ("sum_5", "pacman_5")]
    assert [(each["agrees"], each["difference"], each["speedup"]) for each in compared] == [
        (False, 0.5, 1),
        (True, 0.5, 1),
    ]


@pytest.mark.skipif(find_spec("klay") is None, reason="needs the klay extra")
def test_exact_circuits_agree_with_klay(capsys):
    found = results(capsys, versus_klay, "--workloads", "sum_5", "addition_4", "--batches", "2")
    assert [result["agrees"] for result in found] == [True, True]


def test_each_scaling_case_gives_the_right_result(capsys):
    flags = "--workloads", "chain_10", "--batches", "2", "--closures", "8", "--long-runs", "8"
    found = results(capsys, scaling, *flags)
    assert [result["case"] for result in found] == ["chain_10", "chain_10", "closure of 28 rows", "256 new stories"]
    assert all(result["agrees"] for result in found)


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (0.012345, "0.0123"), (12.34, "12.3"), (12345.6, "12,300")])
def test_figures_have_three_significant_digits(value, text):
    assert report.figure(value) == text
