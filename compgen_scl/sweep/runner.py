"""A whole sweep: do each job that the folder lacks, then report on all of them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import fmean
from typing import Any

from compgen_scl import __version__
from compgen_scl._console import log
from compgen_scl.engine.provenance.registry import depends_on_k
from compgen_scl.errors import InputError
from compgen_scl.sweep.cluster import check_cluster, cluster_workers
from compgen_scl.sweep.folder import PlannedGrid, SweepFolder, claim
from compgen_scl.sweep.grid import RATE_FACTORS, Grid
from compgen_scl.sweep.job import Work, Workers
from compgen_scl.sweep.local import local_workers
from compgen_scl.sweep.records import failure_records, final_records, spreadsheet, trial_records
from compgen_scl.sweep.report import report
from compgen_scl.sweep.request import Condition, Request
from compgen_scl.sweep.results import REPORT, Comparison, coverage_warnings, summarise
from compgen_scl.sweep.runs import Failure, Job, JobOutcome, TrialResult, Variant, describe_flags, group_name
from compgen_scl.tasks.registry import blamed, short_name, task_class
from compgen_scl.tasks.task import held_out, is_dev
from compgen_scl.training.preparation import check_device, check_reasoning, check_train_split, create_task, load_data
from compgen_scl.training.seeding import seeded

RESULTS = "results.csv"
TRIALS = "learning_rates.csv"


def run_sweep(request: Request, out: Path) -> Comparison:
    _check_machinery(request)
    plans = [_plan(request, condition, SweepFolder(out)) for condition in request.conditions]
    with claim(out) as folder:
        plans = folder.begin(request.task, plans)
        sweep = _Sweep(request.task, plans, folder)
        try:
            if sweep.due():
                with _workers(request, plans, folder) as workers:
                    sweep.train(workers)
            return sweep.write_up()
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"{out} keeps what has been trained, and the same command resumes") from None


def _check_machinery(request: Request) -> None:
    """Refuse a device, a cluster or a provenance that would fail every run."""
    settings = request.conditions[0].settings
    if request.cluster is None:
        check_device(settings.device)
    else:
        check_cluster(request.cluster)
    for provenance in request.provenances:
        check_reasoning(settings.replace(provenance=provenance))


def _plan(request: Request, condition: Condition, folder: SweepFolder) -> PlannedGrid:
    """Load a condition's data and lay out its grid. Bad input is refused here, before anything is written."""
    settings = condition.settings.portable()
    if settings.wmc_with_disjunctions is None:
        settings = settings.replace(wmc_with_disjunctions=folder.wmc_with_disjunctions())
    with blamed(request.task), seeded(settings.seed):
        dataset = load_data(request.task, settings)
        divided = dataset.divided(settings.seed)
        check_train_split(divided)
        if request.cluster is None:  # What the task refuses, such as an unknown encoder, would fail every run.
            create_task(request.task, settings, divided)
    variants = tuple(
        Variant(provenance, k)
        for provenance in request.provenances
        for k in (request.ks if depends_on_k(provenance) else [None])
    )
    has_dev = any(is_dev(split) for split, examples in divided.splits.items() if examples)
    rates = _learning_rates(request.learning_rates, settings.learning_rate, has_dev)
    grid = Grid(variants, rates, request.seeds, condition.flags, group_name(condition.flags))
    return PlannedGrid(grid, settings, Work.of(request.task, settings, dataset), dataset.name)


def _learning_rates(given: tuple[float, ...], usual: float, has_dev: bool) -> tuple[float, ...]:
    if has_dev:
        return given or tuple(dict.fromkeys(float(f"{usual * factor:.3g}") for factor in RATE_FACTORS))
    if len(given) > 1:
        raise InputError("a learning rate is chosen on dev, and the data has no such split; add one, or give one rate")
    if not given:
        log(f"warning: the data has no dev split on which to choose learning rates, so every run gets {usual:g}")
    return given or (usual,)


def _workers(request: Request, plans: Sequence[PlannedGrid], folder: SweepFolder) -> AbstractContextManager[Workers]:
    if request.cluster is None:
        return local_workers(plans, folder, request.jobs)
    return cluster_workers(plans, folder, request.provenances, request.cluster)


class _Sweep:
    def __init__(self, task: str, plans: Sequence[PlannedGrid], folder: SweepFolder) -> None:
        self._task, self._settings, self._folder = task, plans[0].settings, folder
        self._grids = [plan.grid for plan in plans]
        self._data = "; ".join(dict.fromkeys(plan.data_name for plan in plans))
        self._outcomes: dict[Job, JobOutcome] = {}

    def due(self) -> list[Job]:
        """Give the jobs that are still needed, after taking up those that the folder has already."""
        while True:
            needed = [job for grid in self._grids for job in grid.jobs(self._outcomes) if job not in self._outcomes]
            kept = {job: result for job in needed if (result := self._folder.result(job))}
            if not kept:
                return needed
            self._outcomes |= kept

    def train(self, workers: Workers) -> None:
        kept = f", done already: {len(self._outcomes)}" if self._outcomes else ""
        log(f"Comparing on {self._data}. Runs: {self._job_count()}{kept}")
        flags = {grid.group: f"{describe_flags(grid.flags)}, " for grid in self._grids if grid.flags}
        submitted: set[Job] = set()
        while due := self.due():
            for job in due:
                if job not in submitted:
                    submitted.add(job)
                    workers.submit(job)
            job, outcome = workers.collect()
            if not isinstance(outcome, Failure):
                self._folder.keep(job, outcome)
            self._outcomes[job] = outcome
            self._write_spreadsheets()
            log(f"[{len(self._outcomes)}/{self._job_count()}] {flags.get(job.group, '')}{job}: {_describe(outcome)}")

    def write_up(self) -> Comparison:
        from compgen_scl.sweep.plots import plots

        grids, outcomes = self._grids, self._outcomes
        if others := {ended.release for ended in outcomes.values() if not isinstance(ended, Failure)} - {__version__}:
            log(f"warning: some of these runs were trained by another release ({', '.join(sorted(others))})")
        summaries = [summary for grid in grids for summary in summarise(grid, outcomes)]
        finals = self._write_spreadsheets()
        self._folder.write(REPORT, report(self._task, self._settings, self._data, grids, outcomes, summaries))
        if summaries:
            for name, png in plots(summaries, task_class(self._task).size_name).items():
                self._folder.write(name, png)
        for warning in coverage_warnings(summaries):
            log(f"warning: {warning}")
        failures = failure_records(grids, outcomes)
        return Comparison(short_name(self._task), self._data, self._folder.path, finals, summaries, failures)

    def _job_count(self) -> int:
        return sum(max(len(grid), len(list(grid.jobs(self._outcomes)))) for grid in self._grids)

    def _write_spreadsheets(self) -> list[dict[str, Any]]:
        finals = final_records(self._grids, self._outcomes)
        self._folder.write(RESULTS, spreadsheet(finals))
        if trials := trial_records(self._grids, self._outcomes):
            self._folder.write(TRIALS, spreadsheet(trials))
        return finals


def _describe(outcome: JobOutcome) -> str:
    if isinstance(outcome, Failure):
        return f"failed: {outcome.reason}"
    if isinstance(outcome, TrialResult):
        return "dev " + ", ".join(f"{score:.1%} with seed {seed}" for seed, score in outcome.dev_accuracy.items())
    test = fmean(outcome.accuracy[split] for split in held_out(outcome.accuracy))
    dev = "" if outcome.dev_accuracy is None else f"dev {outcome.dev_accuracy:.1%}, "
    return f"{dev}tests {test:.1%} ({outcome.training_seconds:.0f} s)"
