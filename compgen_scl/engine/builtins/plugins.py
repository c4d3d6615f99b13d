"""Plugins, which register foreign code in a context, and the two that scallopy ships."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import entry_points
from typing import Any

from compgen_scl.engine.builtins.attributes import Declaration, foreign_attribute
from compgen_scl.engine.builtins.decorators import foreign_function, foreign_predicate
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.facts import Row


class Plugin:
    """Override the steps that you need. A registry calls them in the order below."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name or type(self).__name__

    def setup_argparse(self, parser: ArgumentParser) -> None:
        """Add the plugin's own flags."""

    def configure(self, args: Mapping[str, Any], unknown_args: Sequence[str]) -> None:
        """Take the parsed flags, and the words that the parser did not know."""

    def load_into_ctx(self, ctx: Any) -> None:
        """Register foreign code in a context."""
        self.load_into_context(ctx)

    def load_into_context(self, ctx: Any) -> None:
        """The name under which some of upstream's plugins override `load_into_ctx`."""


class CmdArgPlugin(Plugin):
    """`@cmd_arg("-n", long="--number", default=3) type number(i32)` reads a relation from the command line."""

    _words: Sequence[str] = ()

    def configure(self, args: Mapping[str, Any], unknown_args: Sequence[str]) -> None:
        self._words = list(unknown_args)

    def load_into_ctx(self, ctx: Any) -> None:
        def cmd_arg(item: Declaration, short: str, *, long: str | None = None, default: Any = None) -> Any:
            if [len(relation.arg_bindings) for relation in item.relation_decls()] != [1]:
                raise TypeError("it needs the type of one relation, with one column")
            relation = item.relation_decl(0)
            type = relation.arg_bindings[0].ty
            parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
            parser.add_argument(*filter(None, [short, long]), dest="value", default=default, type=type.parse_value)
            value = parser.parse_known_args(self._words)[0].value

            def rows() -> Iterator[Row]:
                yield from () if value is None else [(value,)]

            return foreign_predicate(rows, name=relation.name.name, output_arg_types=[type])

        ctx.register_foreign_attribute(foreign_attribute(cmd_arg))


class PyEvalPlugin(Plugin):
    """`@py_eval type $f(String) -> i32` runs its argument as Python, so load it only for programs that you trust."""

    def load_into_ctx(self, ctx: Any) -> None:
        def py_eval(item: Declaration, *, suppress_warning: bool = True) -> Any:
            if not item.is_function_decl() or item.function_decl_arg_types() != ["String"]:
                raise TypeError("it needs the type of a function of one String")

            def evaluate(text: str) -> Any:
                return eval(text, {})

            name, result = item.function_decl_name(), item.function_decl_ret_type()
            return foreign_function(evaluate, name=name, ret_type=result, suppress_warning=suppress_warning)

        ctx.register_foreign_attribute(foreign_attribute(py_eval))


class PluginRegistry:
    """Loads plugins, and has each register its foreign code. `load_stdlib` adds `@cmd_arg` and `@py_eval`."""

    def __init__(
        self,
        load_stdlib: bool = False,
        load_from_entry_points: bool = False,
        read_cmd_args: bool = True,
        filter: Callable[[str], bool] | None = None,
    ) -> None:
        """`filter` chooses entry points by name. `read_cmd_args` has no effect, here or upstream."""
        self._plugins: dict[str, Plugin] = {}
        self._filter = filter
        if load_stdlib:
            self.load_stdlib()
        if load_from_entry_points:
            self.load_plugins_from_entry_points()

    def load_plugin(self, plugin: Plugin, overwrite: bool = False) -> None:
        """Add a plugin. Its name must be new, unless `overwrite` is set."""
        if plugin.name in self._plugins and not overwrite:
            raise new_error(f"the plugin `{plugin.name}` is loaded already", "Rename one, or pass `overwrite=True`.")
        self._plugins[plugin.name] = plugin

    def load_stdlib(self) -> None:
        """Add the plugins for `@cmd_arg` and `@py_eval`. The second lets a program run any Python."""
        self.load_plugin(CmdArgPlugin())
        self.load_plugin(PyEvalPlugin())

    def load_plugins_from_entry_points(self) -> None:
        """Add the installed plugins of the entry point group `scallop.plugin` that pass the filter."""
        for entry_point in entry_points(group="scallop.plugin"):
            if self._filter is None or self._filter(entry_point.name):
                self.load_plugin(entry_point.load()())

    def remove_all_plugins(self) -> None:
        """Forget every plugin."""
        self._plugins.clear()

    def loaded_plugins(self) -> list[str]:
        """Give the names of the plugins, in the order that they were added."""
        return list(self._plugins)

    def dump_loaded_plugins(self) -> None:
        """Print the names of the plugins."""
        print(f"Loaded plugins: {', '.join(self._plugins)}")

    def setup_argument_parser(self, parser: ArgumentParser) -> None:
        """Let each plugin add its flags to a parser."""
        for plugin in self._plugins.values():
            plugin.setup_argparse(parser)

    def configure(self, args: Namespace | Mapping[str, Any] | None = None, unknown_args: Sequence[str] = ()) -> None:
        """Hand each plugin the parsed flags, and the words that the parser did not know."""
        for plugin in self._plugins.values():
            plugin.configure(vars(args) if isinstance(args, Namespace) else args or {}, list(unknown_args))

    def load_into_ctx(self, ctx: Any) -> None:
        """Let each plugin register its foreign code in a context."""
        for plugin in self._plugins.values():
            plugin.load_into_ctx(ctx)
