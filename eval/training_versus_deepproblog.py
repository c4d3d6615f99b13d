"""Time whole training runs under DeepProbLog, our `exact` and our top-k, and score each on every split.

The three share their networks, data, seeds and trainer, which scores no dev sample between epochs and does not learn
when to decline. Other flags are those of `train`, and apply to all three; --provenance and --k choose the third. Word
problems start from --data paper --readers 1, as in the paper.
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from rich.table import Table

from compgen_scl._console import log, printable
from compgen_scl.cli.command import command
from compgen_scl.cli.flags import add_task_flags, settings_from_flags
from compgen_scl.errors import InputError
from compgen_scl.tasks.settings import Settings
from compgen_scl.training.preparation import check_device, check_reasoning
from compgen_scl.training.trainer import train
from eval import report
from eval.processes import in_fresh_process
from eval.report import figure
from eval.seeds import summarise

PEER = "DeepProbLog"
PAPER_SETTINGS: dict[str, dict[str, Any]] = {"vrr": {"rule": "boxes"}, "wps": {"data": "paper", "readers": 1}}
REFUSED = {
    "seed": "use --seeds",
    "engine": "python -m eval.versus_scallopy times upstream",
    "program": "only the shipped programs have a ProbLog counterpart",
}
PARTS = {
    "whole": "Whole run",
    "training": "  Training",
    "networks": "    Networks",
    "reasoning": "    Reasoning",
    "rest": "  Preparing, scoring and saving",
}


def compare(task: str, settings: Settings, seeds: Sequence[int]) -> dict[str, Any]:
    runs = []
    for seed in seeds:
        for contender in dict.fromkeys([PEER, "exact", settings.provenance]):
            log(f"training {task} with seed {seed} under {contender}")
            run = in_fresh_process(train_under, contender, task, settings.replace(seed=seed))
            runs.append({"contender": contender, "seed": seed, **run})
    shared = {name: value for name, value in settings.saved().items() if name not in ("seed", "provenance")}
    return {"task": task, "settings": shared, "seeds": list(seeds), "contenders": summary(runs), "runs": runs}


def train_under(contender: str, task: str, settings: Settings) -> dict[str, Any]:
    """Give a run's seconds and accuracy. The time of the networks takes in their inputs, the loss and the optimiser."""
    # Adam imports this at its first use, which takes seconds and is no part of anybody's run.
    import_module("torch._dynamo")
    if contender == PEER:
        from eval.peer.reasoning import on_deepproblog

        settings = on_deepproblog(settings)
    else:
        settings = settings.replace(provenance=contender)
    with TemporaryDirectory() as folder:
        result = train(task, settings, Path(folder), uses_dev=False)
    whole, training = result["timings"]["total_seconds"], result["timings"]["training_seconds"]
    reasoning = sum(stage["reasoning_seconds"] for stage in result["timings"]["stages"].values())
    parts = {"training": training, "networks": training - reasoning, "reasoning": reasoning, "rest": whole - training}
    return {"seconds": {"whole": whole, **parts}, "accuracy": result["accuracy"]}


def summary(runs: Sequence[Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Give each contender's means over seeds, and how they compare with DeepProbLog's."""
    contenders = {}
    for name in dict.fromkeys(run["contender"] for run in runs):
        own = [run for run in runs if run["contender"] == name]
        contenders[name] = {
            "seconds": {part: mean(run["seconds"][part] for run in own) for part in PARTS},
            "accuracy": summarise([run["accuracy"] for run in own]),
        }
    peer = contenders[PEER]
    for contender in contenders.values():
        seconds, accuracy = contender["seconds"], contender["accuracy"]
        contender["speedup"] = {
            part: peer["seconds"][part] / seconds[part] for part in ("whole", "training", "reasoning")
        }
        contender["training_speedup_cap"] = peer["seconds"]["training"] / seconds["networks"]
        contender["worst_accuracy_gap"] = min(accuracy[s]["mean"] - peer["accuracy"][s]["mean"] for s in accuracy)
    return contenders


def tables(result: Mapping[str, Any]) -> Iterator[Table]:
    headings = ["", *map(printable, result["contenders"])]
    contenders = list(result["contenders"].values())
    ours = contenders[1:]
    seeds = f"mean of seeds {', '.join(map(str, result['seeds']))}"

    times = [[title, *(figure(each["seconds"][part]) for each in contenders)] for part, title in PARTS.items()]
    shares = [f"{each['seconds']['reasoning'] / each['seconds']['training']:.0%}" for each in contenders]
    yield report.table(f"{result['task']}: seconds, {seeds}", headings, [*times, ["Reasoning in training", *shares]])

    speedups = [[PARTS[part].strip(), *(figure(each["speedup"][part]) for each in ours)] for part in ours[0]["speedup"]]
    speedups.append(["Training, were reasoning free", *(figure(each["training_speedup_cap"]) for each in ours)])
    yield report.table(f"Times faster than {PEER}", ["", *headings[2:]], speedups)

    scores = [
        [printable(split), *(_percent(each["accuracy"][split], len(result["seeds"])) for each in contenders)]
        for split in contenders[0]["accuracy"]
    ]
    scores.append([f"Worst gap to {PEER}", "", *(f"{100 * each['worst_accuracy_gap']:+.1f}" for each in ours)])
    yield report.table(f"Accuracy in %, {seeds}", headings, scores)


def _percent(accuracy: Mapping[str, float], seeds: int) -> str:
    return f"{100 * accuracy['mean']:.1f}" + (f" ± {100 * accuracy['deviation']:.1f}" if seeds > 1 else "")


def _settings(task: str, flags: Sequence[str], prog: str) -> Settings:
    parser = ArgumentParser(prog=prog, usage="%(prog)s [--task TASK] [FLAGS OF train]", allow_abbrev=False)
    add_task_flags(parser, ["--task", task])
    arguments = parser.parse_args(["--task", task, *flags])
    for name, hint in REFUSED.items():
        if name in arguments:
            raise InputError(f"--{name} does not apply here; {hint}")
    settings = settings_from_flags(Namespace(**PAPER_SETTINGS[task] | vars(arguments)))
    check_device(settings.device)
    check_reasoning(settings)
    return settings


@command
def main(argv: Sequence[str]) -> None:
    parser = report.new_parser("training_versus_deepproblog", __doc__, clocks=False)
    parser.add_argument("--task", choices=PAPER_SETTINGS, help="(default: both)")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3), help="(default: 0 1 2)")
    args, flags = parser.parse_known_args(argv)
    settings = {task: _settings(task, flags, parser.prog) for task in ([args.task] if args.task else PAPER_SETTINGS)}
    seeds = list(dict.fromkeys(args.seeds))
    for seed in seeds:
        Settings(seed=seed)  # Refuse a bad one before any training.
    import_module("eval.peer")

    results = [compare(task, each, seeds) for task, each in settings.items()]
    report.show(args, results, [table for result in results for table in tables(result)])


if __name__ == "__main__":
    sys.exit(main())
