"""Command-line flags, made from the fields of the settings classes."""

from __future__ import annotations

from argparse import SUPPRESS, Action, ArgumentParser, BooleanOptionalAction, Namespace, _ActionsContainer
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from compgen_scl.errors import InputError
from compgen_scl.training.catalogue import TASKS, settings_class
from compgen_scl.training.settings import Option, Settings


class _Repeated(Action):
    """Keep one value as it is, and gather several in a tuple."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, ())
        values = (*earlier, value) if isinstance(earlier, tuple) else (earlier, value)
        setattr(namespace, self.dest, values if len(values) > 1 else value)


def add_flag(container: _ActionsContainer, option: Option, help: str) -> None:
    """Add a flag that is absent from the parsed arguments unless it is given. `Settings` checks its value."""
    form: dict[str, Any] = {"action": BooleanOptionalAction} if option.kind is bool else {"type": option.kind}
    if option.repeatable:
        form["action"], help = _Repeated, f"{help}; may be given more than once"
    if option.choices:
        form["metavar"] = "{" + ",".join(map(str, option.choices)) + "}"
    container.add_argument(option.flag, default=SUPPRESS, help=help.replace("%", "%%"), **form)


def add_override_flags(parser: ArgumentParser, names: Collection[str]) -> None:
    """Add flags for the settings of a saved run that a command lets its user change."""
    for option in Settings.options():
        if option.name in names:
            add_flag(parser, option, f"{option.help} (default: the run's)")


def overrides_from_flags(arguments: Namespace, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if name in arguments}


def add_task_flags(parser: ArgumentParser) -> None:
    """Add `--task` and the settings of every task, grouped by the tasks that have them."""
    parser.add_argument(
        "--task", choices=TASKS, required=True, help="wps: word problems; vrr: visual relations between shapes"
    )
    groups = {}
    for by_task in _options().values():
        title = "settings of " + " and ".join(by_task)
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        add_flag(groups[title], max(by_task.values(), key=lambda option: option.repeatable), _describe(by_task))


def settings_from_flags(arguments: Namespace) -> Settings:
    given = {}
    for name, by_task in _options().items():
        if name not in arguments:
            continue
        given[name] = getattr(arguments, name)
        if arguments.task not in by_task:
            owner, option = next(iter(by_task.items()))
            flag = option.flag.replace("--", "--no-") if given[name] is False else option.flag
            raise InputError(f"{flag} belongs to --task {owner}; leave it out for --task {arguments.task}")
    return settings_class(arguments.task)(**given)


def _options() -> dict[str, dict[str, Option]]:
    options: dict[str, dict[str, Option]] = defaultdict(dict)
    for task in TASKS:
        for option in settings_class(task).options():
            options[option.name][task] = option
    return options


def _describe(by_task: dict[str, Option]) -> str:
    helps = {task: option.help for task, option in by_task.items()}
    defaults = {task: _show_default(option.default) for task, option in by_task.items()}
    return f"{_merge(helps, '; ')} (default: {_merge(defaults, ', ')})"


def _show_default(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value is None else str(value)


def _merge(texts: dict[str, str], separator: str) -> str:
    distinct = set(texts.values())
    return distinct.pop() if len(distinct) == 1 else separator.join(f"[{task}] {text}" for task, text in texts.items())
