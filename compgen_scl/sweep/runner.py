"""A whole sweep: train each run that the folder lacks, then report on all of them."""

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
from compgen_scl.sweep.folder import SweepFolder, claim
from compgen_scl.sweep.grid import RATE_FACTORS, Failure, Grid, Request, RunResult, SweepRun, Variant
from compgen_scl.sweep.job import Work, Workers
from compgen_scl.sweep.local import local_workers
from compgen_scl.sweep.plots import plots
from compgen_scl.sweep.report import coverage_warnings, report
from compgen_scl.sweep.results import REPORT, Comparison, records, spreadsheet, summarise
from compgen_scl.tasks.registry import blamed, short_name, task_class
from compgen_scl.tasks.settings import Settings
from compgen_scl.tasks.task import Dataset, held_out, is_dev
from compgen_scl.training.preparation import check_device, check_reasoning, check_train_split, create_task, load_data
from compgen_scl.training.seeding import seeded

RESULTS = "results.csv"
TRIALS = "learning_rates.csv"


def run_sweep(request: Request, out: Path) -> Comparison:
    settings = request.settings.portable()
    if settings.wmc_with_disjunctions is None:
        settings = settings.replace(wmc_with_disjunctions=SweepFolder(out).wmc_with_disjunctions())
    dataset, grid = _plan(request, settings)
    work = Work.of(request.task, settings, dataset)
    with claim(out) as folder:
        folder.begin(work, settings, grid)
        sweep = _Sweep(request.task, settings, dataset.name, grid, folder)
        try:
            if sweep.due():
                with _workers(request, work, settings, folder) as workers:
                    sweep.train(workers)
            return sweep.write_up()
        except KeyboardInterrupt:
            raise KeyboardInterrupt(f"{out} keeps what has been trained, and the same command resumes") from None


def _plan(request: Request, settings: Settings) -> tuple[Dataset[Any], Grid]:
    """Refuse bad input here, before any run."""
    if request.cluster is None:
        check_device(settings.device)
    else:
        check_cluster(request.cluster)
    for provenance in request.provenances:
        check_reasoning(settings.replace(provenance=provenance))
    variants = tuple(
        Variant(provenance, k)
        for provenance in request.provenances
        for k in (request.ks if depends_on_k(provenance) else [None])
    )
    with blamed(request.task), seeded(settings.seed):
        dataset = load_data(request.task, settings)
        divided = dataset.divided(settings.seed)
        check_train_split(divided)
        if request.cluster is None:  # What the task refuses, such as an unknown encoder, would fail every run.
            create_task(request.task, settings, divided)
    splits = [split for split, examples in divided.splits.items() if examples]
    return dataset, Grid(variants, _learning_rates(request, splits), request.seeds)


def _learning_rates(request: Request, splits: Sequence[str]) -> tuple[float, ...]:
    given, usual = request.learning_rates, request.settings.learning_rate
    if any(map(is_dev, splits)):
        return given or tuple(float(f"{usual * factor:.3g}") for factor in RATE_FACTORS)
    if len(given) > 1:
        raise InputError("a learning rate is chosen on dev, and the data has no such split; add one, or give one rate")
    if not given:
        log(f"warning: the data has no dev split on which to choose learning rates, so every run gets {usual:g}")
    return given or (usual,)


def _workers(request: Request, work: Work, settings: Settings, folder: SweepFolder) -> AbstractContextManager[Workers]:
    if request.cluster is None:
        return local_workers(work, folder, request.jobs)
    return cluster_workers(work, settings, folder, request.provenances, request.cluster)


class _Sweep:
    def __init__(self, task: str, settings: Settings, data: str, grid: Grid, folder: SweepFolder) -> None:
        self._task, self._settings, self._data, self._grid, self._folder = task, settings, data, grid, folder
        self._outcomes: dict[SweepRun, RunResult | Failure] = {}

    def due(self) -> list[SweepRun]:
        """Give the runs that are still needed, after taking up those that the folder has already."""
        while True:
            needed = [run for run in self._grid.runs(self._outcomes) if run not in self._outcomes]
            kept = {run: result for run in needed if (result := self._folder.result(run))}
            if not kept:
                return needed
            self._outcomes |= kept

    def train(self, workers: Workers) -> None:
        kept = f", done already: {len(self._outcomes)}" if self._outcomes else ""
        log(f"Comparing on {self._data}. Runs: {len(self._grid)}{kept}")
        submitted: set[SweepRun] = set()
        while due := self.due():
            for run in due:
                if run not in submitted:
                    submitted.add(run)
                    workers.submit(run)
            run, outcome = workers.collect()
            if isinstance(outcome, RunResult):
                self._folder.keep(run, outcome)
            self._outcomes[run] = outcome
            self._write_spreadsheets()
            log(f"[{len(self._outcomes)}/{len(self._grid)}] {run}: {_describe(outcome)}")

    def write_up(self) -> Comparison:
        outcomes = {run: self._outcomes[run] for run in self._grid.runs(self._outcomes)}
        if others := {each.release for each in outcomes.values() if isinstance(each, RunResult)} - {__version__}:
            log(f"warning: some of these runs were trained by another release ({', '.join(sorted(others))})")
        summaries = summarise(self._grid, outcomes)
        finals = self._write_spreadsheets()
        self._folder.write(REPORT, report(self._task, self._settings, self._data, self._grid, outcomes, summaries))
        if summaries:
            for name, png in plots(summaries, task_class(self._task).size_name).items():
                self._folder.write(name, png)
        for warning in coverage_warnings(summaries):
            log(f"warning: {warning}")
        failures = [record for record in records(outcomes, outcomes) if record["status"] == "failed"]
        return Comparison(short_name(self._task), self._data, self._folder.path, finals, summaries, failures)

    def _write_spreadsheets(self) -> list[dict[str, Any]]:
        grid, outcomes = self._grid, self._outcomes
        finals = records((run for variant in grid.variants for run in grid.finals(variant, outcomes)), outcomes)
        self._folder.write(RESULTS, spreadsheet(finals))
        if len(grid.learning_rates) > 1:
            trials = (run for variant in grid.variants for run in grid.trials(variant))
            self._folder.write(TRIALS, spreadsheet(records(trials, outcomes)))
        return finals


def _describe(outcome: RunResult | Failure) -> str:
    if isinstance(outcome, Failure):
        return f"failed: {outcome.reason}"
    test = fmean(outcome.accuracy[split] for split in held_out(outcome.accuracy))
    dev = "" if outcome.dev_accuracy is None else f"dev {outcome.dev_accuracy:.1%}, "
    return f"{dev}tests {test:.1%} ({outcome.training_seconds:.0f} s)"
