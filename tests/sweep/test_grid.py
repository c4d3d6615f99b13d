import pytest

from compgen_scl.sweep.grid import Failure, Grid, RunResult, SweepRun, Variant

EXACT = Variant("exact", None)
GRID = Grid((EXACT,), (0.001, 0.004, 0.016), (0, 1))


def scored(dev, test):
    if dev is None:
        return Failure("broke")
    measures = dict.fromkeys(["calibration_error", "exact_distance", "reasoning_ms", "training_seconds"], 0)
    return RunResult(
        release="1", accuracy={"train": test, "cps_dev": dev, "cps": test}, accuracy_by_size={}, **measures
    )


@pytest.mark.parametrize(
    ("dev", "chosen"),
    [
        ((0.9, 0.5, 0.6), 0.001),
        ((0.5, 0.5, 0.6), 0.016),
        ((0.7, 0.7, 0.7), 0.004),
        ((None, None, 0.0), 0.016),
        ((None, None, None), 0.004),
    ],
)
def test_the_learning_rate_is_chosen_on_dev_alone_and_a_tie_goes_to_the_middle(dev, chosen):
    outcomes = {trial: scored(d, test=1 - (d or 0)) for trial, d in zip(GRID.trials(EXACT), dev, strict=True)}
    assert GRID.finals(EXACT, outcomes) == [SweepRun(EXACT, chosen, 0), SweepRun(EXACT, chosen, 1)]
    assert len(list(GRID.runs(outcomes))) == len(GRID) == 4


def test_later_seeds_wait_for_every_trial():
    trials = GRID.trials(EXACT)
    assert list(GRID.runs({trial: scored(1, 1) for trial in trials[:2]})) == trials


def test_semirings_of_one_class_name_get_different_plain_folders():
    first, second = (SweepRun(Variant(name, None), 0.1, 0).name for name in ("../a.py:Own", "b.py:Own"))
    assert first != second
    assert first.startswith("Own-")
