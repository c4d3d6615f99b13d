from itertools import product

import pytest

from compgen_scl.sweep.grid import TRIAL_SHARE, Grid
from compgen_scl.sweep.runs import Failure, RunResult, SweepRun, Trial, TrialResult, Variant, group_name
from compgen_scl.sweep.tables import late_failure_table

EXACT = Variant("exact", None)
LOW, MIDDLE, HIGH = RATES = (0.001, 0.004, 0.016)
GRID = Grid((EXACT,), RATES, (0, 1, 2))
STEADY = dict.fromkeys(RATES, (0.9, 0.9, 0.9))


def scored(dev):
    """The tests would rank the rates the other way round."""
    measures = dict.fromkeys(["calibration_error", "exact_distance", "reasoning_ms", "training_seconds"], 0)
    return RunResult(release="1", accuracy={"cps_dev": dev, "cps": 1 - dev}, accuracy_by_size={}, **measures)


def race(early, final=STEADY, grid=GRID):
    """Take each rate's dev accuracies by seed, or None for a failure. Give the chosen rate and the jobs' outcomes."""
    outcomes = {}
    while job := next((job for job in grid.jobs(outcomes) if job not in outcomes), None):
        scores = (early if isinstance(job, Trial) else final)[job.learning_rate]
        if scores is None:
            outcomes[job] = Failure("broke")
        elif isinstance(job, Trial):
            starts = (dict(enumerate(scores[:count])) for count in (1, 2, 3))
            outcomes[job] = TrialResult(release="1", dev_accuracy=next(filter(job.is_over, starts)))
        else:
            outcomes[job] = scored(scores[job.seed])
    [chosen] = {run.learning_rate for run in grid.finals(EXACT, outcomes)}
    return chosen, outcomes


def cost_in_runs(outcomes):
    return sum(
        TRIAL_SHARE * len(ended.dev_accuracy) if isinstance(job, Trial) else 1 for job, ended in outcomes.items()
    )


@pytest.mark.parametrize(
    ("low", "middle", "high", "chosen"),
    [
        ((0.5, 0.5, 0.5), (0.7, 0.7, 0.7), (0.9, 0.9, 0.6), MIDDLE),
        ((0.5, 0.5, 0.5), (0.7, 0.7, 0.7), (0.8, 0.8, 0.8), HIGH),
        ((0.7, 0.7, 0.7), (0.9, 0.5, 0.9), (0.9, 0.6, 0.9), LOW),
        ((0.72, 0.72, 0.72), (0.7, 0.7, 0.7), (0.71, 0.71, 0.71), MIDDLE),
        (None, None, (0, 0, 0), HIGH),
        (None, None, None, MIDDLE),
    ],
)
def test_the_rate_with_the_best_worst_seed_on_dev_wins_unless_the_middle_is_close(low, middle, high, chosen):
    assert race({LOW: low, MIDDLE: middle, HIGH: high})[0] == chosen


def test_a_poor_rate_is_dropped_at_its_first_bad_seed():
    _, outcomes = race({LOW: (0.5, 0.9, 0.9), MIDDLE: (0.7, 0.7, 0.7), HIGH: (0.9, 0.6, 0.9)})
    assert [list(outcomes[trial].dev_accuracy) for trial in GRID.trials(EXACT, outcomes)] == [[0], [0, 1, 2], [0, 1]]


def test_no_race_costs_more_than_a_whole_run_of_each_rate_on_one_seed():
    for scores in product([(0.5, 0.5, 0.5), (0.9, 0.9, 0.5), (0.9, 0.9, 0.9)], repeat=3):
        _, outcomes = race(dict(zip(RATES, scores, strict=True)))
        assert len(outcomes) == len(GRID)
        assert cost_in_runs(outcomes) <= len(RATES) + len(GRID.seeds) - 1


@pytest.mark.parametrize(
    ("others", "chosen", "runs"),
    [((0.88, 0.9, 0.9), MIDDLE, 6), ((0.9, 0.5, 0.9), HIGH, 4), ((0.3, 0.9, 0.9), HIGH, 6), (None, HIGH, 4)],
)
def test_a_rate_that_fails_late_on_one_seed_gives_way_to_one_that_holds(others, chosen, runs):
    final = {LOW: others, MIDDLE: others, HIGH: (0.95, 0.5, 0.95)}
    found, outcomes = race({LOW: (0.3,) * 3, MIDDLE: (0.4,) * 3, HIGH: (0.6,) * 3}, final)
    assert (found, sum(isinstance(job, SweepRun) for job in outcomes)) == (chosen, runs)
    assert late_failure_table([GRID], outcomes).rows[-1] == ["exact", "0.016", "95.0", "50.0", "95.0"]


@pytest.mark.parametrize(
    ("first_seed", "chosen"), [((0.9, 0.5, 0.6), LOW), ((0.5, 0.5, 0.51), HIGH), ((0.7, 0.7, 0.7), MIDDLE)]
)
def test_a_sweep_of_the_first_format_goes_on_choosing_by_its_first_seed(first_seed, chosen):
    grid = Grid((EXACT,), RATES, (0, 1), first_seed_chooses=True)
    found, outcomes = race({}, {rate: (dev, 0) for rate, dev in zip(RATES, first_seed, strict=True)}, grid)
    assert (found, len(outcomes), len(grid)) == (chosen, 4, 4)


def test_semirings_of_one_class_name_get_different_plain_folders():
    first, second = (SweepRun(Variant(name, None), 0.1, 0).folder for name in ("../a.py:Own", "b.py:Own"))
    assert first != second
    assert first.startswith("runs/Own-")


def test_each_value_of_a_flag_gets_a_plain_folder_of_its_own():
    assert group_name({"digits": 15, "noise": 0.5}) == "digits=15,noise=0.5"
    names = {group_name({"x": value}).lower() for value in ("a", "A", "../a", "a.", "", None, "none")}
    assert len(names) == 7
    assert all(name[2:].isalnum() for name in names)
