"""The benchmarks run, and their checks can fail. No test here depends on how long anything takes."""

import json
from importlib.util import find_spec

import pytest

from compgen_scl import engine
from eval import contenders, report, scaling, timing, versus_deepproblog, versus_scallopy
from eval.timing import TOLERANCE, Stopwatch, difference
from eval.workloads import WORKLOADS, accumulator

needs_scallopy = pytest.mark.skipif(find_spec("scallopy") is None, reason="needs upstream's scallopy package")
needs_deepproblog = pytest.mark.skipif(find_spec("deepproblog") is None, reason="needs the deepproblog extra")
BRIEF = Stopwatch(budget=0)


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr(report, "stopwatch", lambda args: BRIEF)
    monkeypatch.setattr(versus_deepproblog, "EXAMPLES", 2)
    monkeypatch.setattr(versus_scallopy, "EXAMPLES", 2)
    monkeypatch.setattr(timing.gc, "collect", lambda: 0)


def results(capsys, benchmark, *argv):
    assert benchmark.main([*argv, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["results"]


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_workload_is_the_same_through_the_module_and_the_reasoner(name):
    workload = WORKLOADS[name](3)
    step = next(workload.steps(3))
    _, module = BRIEF.step(contenders.through_module(engine, workload, "difftopkproofs"), step)
    _, reasoner = BRIEF.step(contenders.through_reasoner(workload, "difftopkproofs", [workload.output_rows] * 3), step)
    assert module.gradients.abs().sum() > 0
    assert difference([module], [reasoner]) <= TOLERANCE


def test_every_label_can_be_derived():
    workload = accumulator(5, 8)
    wanted = [[(label,)] for label in versus_deepproblog.labels_of(workload)]
    _, outcome = BRIEF.step(contenders.through_reasoner(workload, "exact", wanted), next(workload.steps(8)))
    assert (outcome.values > 0).all()


@needs_deepproblog
@pytest.mark.parametrize("flags", [[], ["--every-answer"]])
def test_exact_inference_agrees_with_deepproblog(capsys, flags):
    [result] = results(capsys, versus_deepproblog, "--quantities", "3", *flags)
    assert result["agrees"]
    assert 0 < result["top_3_share"] <= 1 + TOLERANCE


@needs_deepproblog
def test_a_disagreement_is_shown_and_fails_the_command(capsys, monkeypatch):
    def wrong(workload, provenance, wanted):
        return contenders.through_reasoner(workload, "diffminmaxprob", wanted)

    monkeypatch.setattr(versus_deepproblog, "through_reasoner", wrong)
    with pytest.raises(SystemExit, match="1 of 1 results disagree"):
        versus_deepproblog.main(["--quantities", "2"])
    assert "NO" in capsys.readouterr().out


@needs_scallopy
def test_the_engines_agree_on_every_workload(capsys, monkeypatch):
    monkeypatch.setattr(versus_scallopy, "UPSTREAM_SETTINGS", [{"dispatch": "serial"}])
    assert [result["agrees"] for result in results(capsys, versus_scallopy)] == [True] * 3 * len(WORKLOADS)


@needs_scallopy
def test_the_table_ends_with_the_geometric_mean(capsys):
    assert versus_scallopy.main(["--workloads", "sum-2", "--provenances", "diffminmaxprob"]) == 0
    assert "geometric" in capsys.readouterr().out


def test_each_scaling_case_gives_the_right_result(capsys):
    found = results(capsys, scaling, "--sizes", "8")
    assert [result["case"] for result in found] == [
        "sum-3, batch of 8",
        "accumulator-5, batch of 8",
        "chain of 8",
        "closure of 28 tuples",
        "256 new samples",
    ]
    assert all(result["agrees"] for result in found)


@pytest.mark.parametrize(("value", "text"), [(0, "0"), (0.012345, "0.0123"), (12.34, "12.3"), (12345.6, "12,300")])
def test_figures_have_three_significant_digits(value, text):
    assert report.figure(value) == text
