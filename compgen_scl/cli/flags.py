"""Command-line flags, made from the fields of the settings classes."""

from __future__ import annotations

from argparse import (
    SUPPRESS,
    Action,
    ArgumentError,
    ArgumentParser,
    BooleanOptionalAction,
    Namespace,
    _ActionsContainer,
)
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from types import UnionType
from typing import Any, get_args

from pydantic.fields import FieldInfo

from compgen_scl.errors import InputError
from compgen_scl.tasks.blame import definition
from compgen_scl.tasks.registry import BUILT_IN, blamed, reference, settings_class, short_name
from compgen_scl.tasks.settings import Settings, flag, types_in

# The commands' own flags.
_RESERVED = {"help", "task", "out", "overwrite", "resume", "json", "seeds", "jobs", "ray"}


class _Repeated(Action):
    """Keep one value as it is, and gather several in a tuple."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest, ())
        values = (*earlier, value) if isinstance(earlier, tuple) else (earlier, value)
        setattr(namespace, self.dest, values if len(values) > 1 else value)


def add_override_flags(parser: ArgumentParser, names: Collection[str]) -> None:
    """Add flags for the settings of a saved run that a command lets its user change."""
    parser.add_argument("--task", type=reference, help="the task of your own that the run was trained with")
    built_in = {name: field for task in BUILT_IN for name, field in settings_class(task).model_fields.items()}
    for name, field in (built_in | Settings.model_fields).items():
        if name in names:
            _add_flag(parser, name, field, f"{field.description} (default: the run's)")


def add_own_flags(parser: ArgumentParser, argv: Sequence[str], besides: Collection[str]) -> list[str]:
    """Add a flag for each setting that a user's task in `argv` adds to the common ones, and give their names."""
    task = _task_in(argv)
    if task is None or task in BUILT_IN:
        return []
    group = parser.add_argument_group("the task's own flags, for those that change only its data")
    fields = {name: field for name, by_task in _fields(task).items() for field in by_task.values()}
    names = [name for name in fields if name not in Settings.model_fields and name not in besides]
    for name in names:
        _add_flag(group, name, fields[name], f"{fields[name].description or ''} (default: the run's)")
    return names


def overrides_from_flags(arguments: Namespace, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if name in arguments}


def add_task_flags(
    parser: ArgumentParser,
    argv: Sequence[str],
    required: bool = True,
    takes_several: Callable[[str, FieldInfo], bool] = lambda name, field: False,
) -> None:
    """Add `--task`, and the settings of the user's task that `argv` names, or else those of every built-in one.

    A flag for which `takes_several` holds gives a list of values, unless it is a switch.
    """
    built_in = "; ".join(f"{name}: {entry.summary}" for name, entry in BUILT_IN.items())
    own = "or your own, as file.py:Class or by its entry point's name; with that, --help lists its flags"
    parser.add_argument("--task", type=reference, required=required, help=f"{built_in}; {own}")
    groups = {}
    for name, by_task in _fields(_task_in(argv)).items():
        title = "settings of " + " and ".join(by_task)
        if title not in groups:
            groups[title] = parser.add_argument_group(title.replace("%", "%%"))
        widest = max(by_task.values(), key=lambda field: len(types_in(field.annotation)))
        _add_flag(groups[title], name, widest, _describe(by_task), takes_several(name, widest))


def given_settings(arguments: Namespace, task: str) -> dict[str, Any]:
    """Give the values of the flags that `add_task_flags` added and the user gave."""
    given = {}
    for name, by_task in _fields(task).items():
        if name not in arguments:
            continue
        given[name] = getattr(arguments, name)
        if short_name(task) not in by_task:
            written = flag(f"no_{name}" if given[name] is False else name)
            raise InputError(f"{written} belongs to --task {next(iter(by_task))}; leave it out for --task {task}")
    return given


def settings_from_flags(arguments: Namespace) -> Settings:
    given = given_settings(arguments, arguments.task)
    with blamed(arguments.task):
        return settings_class(arguments.task)(**given)


def _task_in(argv: Sequence[str]) -> str | None:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--task", type=reference)
    with suppress(ArgumentError):  # The command's own parser will report it.
        return parser.parse_known_args(argv)[0].task
    return None


def _fields(task: str | None) -> dict[str, dict[str, FieldInfo]]:
    """Give the settings of a user's task, or else of every built-in one, by their names and then by the task's."""
    fields: dict[str, dict[str, FieldInfo]] = defaultdict(dict)
    for owner in BUILT_IN if task is None or task in BUILT_IN else [task]:
        settings = settings_class(owner)
        for name, field in settings.model_fields.items():
            if name in _RESERVED:
                raise InputError(f"{definition(settings)}: the commands have a flag {flag(name)}; rename that setting")
            if _kind(field) not in (bool, int, float, str, Path):
                raise InputError(
                    f"{definition(settings)}: no flag can be made for {name}; "
                    "make it a bool, int, float, str, Path or Literal, or a tuple of one of those"
                )
            fields[name][short_name(owner)] = field
    return fields


def _add_flag(container: _ActionsContainer, name: str, field: FieldInfo, help: str, several: bool = False) -> None:
    """Add a flag that is absent from the parsed arguments unless it is given. `Settings` checks its value."""
    kind, types = _kind(field), types_in(field.annotation)
    form: dict[str, Any] = {"action": BooleanOptionalAction} if kind is bool else {"type": kind}
    if tuple in types or list in types:
        if isinstance(field.annotation, UnionType) and kind in get_args(field.annotation):
            form["action"], help = _Repeated, f"{help}; may be given more than once"
        else:
            form = {"type": kind, "nargs": "+"}
    elif several and kind is not bool:
        form["nargs"] = "+"
    if choices := get_args(types[0]):
        form["metavar"] = "{" + ",".join(map(str, choices)) + "}"
    container.add_argument(flag(name), default=SUPPRESS, help=help.replace("%", "%%"), **form)


def _kind(field: FieldInfo) -> Any:
    first, *_ = types_in(field.annotation) or [None]
    return type(get_args(first)[0]) if get_args(first) else first


def _describe(by_task: dict[str, FieldInfo]) -> str:
    helps = {task: field.description or "" for task, field in by_task.items()}
    defaults = {task: _show_default(field) for task, field in by_task.items()}
    return f"{_merge(helps, '; ')} (default: {_merge(defaults, ', ')})"


def _show_default(field: FieldInfo) -> str:
    if field.is_required():
        return "none; it must be given"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value in (None, "") else str(value)


def _merge(texts: dict[str, str], separator: str) -> str:
    distinct = set(texts.values())
    return distinct.pop() if len(distinct) == 1 else separator.join(f"[{task}] {text}" for task, text in texts.items())
