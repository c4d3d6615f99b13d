"""Write docs/api.md from the docstrings of the public names. Run it as `python -m tools.api_reference`."""

from __future__ import annotations

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from compgen_scl.engine.builtins.decorators import TagType
from compgen_scl.engine.values.types import Scalar

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
MODULES = [
    "compgen_scl",
    "compgen_scl.engine",
    "compgen_scl.tasks",
    "compgen_scl.sweep",
    "compgen_scl.tasks.wps.files",
    "compgen_scl.tasks.wps.stories",
]
PACKAGES = ("compgen_scl",)
"""Only the classes of these packages have their members listed."""
INTERNAL = {
    "Context": {"current_run", "definition"},
    "InputMapping": {"batch_size", "filters", "flattened", "group_numbers", "retained", "retaining", "without_axes"},
    "Limits": {"exceeded", "rows_with"},
    "Measurement": {"count_coverage", "count_rows"},
    "Precision": {"of"},
    "Settings": {"reasoning", "substitute", "with_reasoning"},
}
"""Members that only the package's other modules use. They are not promised."""
_OPENING = """# API reference

These are the public names. `python -m tools.api_reference` writes this page from their docstrings, so edit those."""


class Entry(NamedTuple):
    """A public name, or a member of a public class."""

    name: str
    signature: str
    text: str
    is_field: bool = False
    members: Sequence[Entry] = ()


def _statements(body: Sequence[ast.stmt]) -> Iterator[Entry]:
    """Yield the functions and assigned names of a module or class. A string after an assignment documents it."""
    for statement, following in pairwise([*body, None]):
        match statement:
            case ast.FunctionDef():
                yield _function(statement)
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
                text = inspect.cleandoc(following.value.value) if is_text else ""
                source = re.sub(r"= (Field|field|auto)\(.*", "", ast.unparse(statement))
                yield Entry(name, source.strip(), text or _description(statement), is_field=True)


def _description(statement: ast.stmt) -> str:
    """The help of a setting, which pydantic takes as an argument."""
    found = [node.value for node in ast.walk(statement) if isinstance(node, ast.keyword) and node.arg == "description"]
    return found[0].value if found and isinstance(found[0], ast.Constant) else ""


def _function(node: ast.FunctionDef) -> Entry:
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))
    arguments = re.sub(r"(?<=\S)=(?=\S)", " = ", arguments)
    is_property = any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
    result = "" if node.name == "__init__" or not node.returns else ast.unparse(node.returns)
    signature = (
        f"{node.name}: {result}" if is_property else f"{node.name}({arguments})" + f" -> {result}" * bool(result)
    )
    return Entry(node.name, signature, ast.get_docstring(node) or "")


def _definition(value: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]


def _class(value: type) -> Entry:
    """Its members include those that it inherits from our own classes."""
    members: dict[str, Entry] = {}
    for base in (base for base in value.__mro__ if base.__module__.startswith(PACKAGES)):
        for member in _statements(_definition(base).body):
            if member.name not in members:
                members[member.name] = member
    text, signature = ast.get_docstring(_definition(value)) or "", ""
    if constructor := members.get("__init__"):
        signature = constructor.signature.replace("__init__", value.__name__, 1)
        text = text and f"{text}\n\n{constructor.text}".strip()
    hidden = INTERNAL.get(value.__name__, set()) | {"model_config"}
    public = [member for name, member in members.items() if not name.startswith("_") and name not in hidden]
    return Entry(value.__name__, signature, text, members=sorted(public, key=lambda member: not member.is_field))


@cache
def _constants() -> dict[str, Entry]:
    """A constant or a type alias does not know where it was defined, so we look for it by name."""
    bodies = (ast.parse(path.read_bytes()).body for path in sorted((ROOT / "compgen_scl").rglob("*.py")))
    return {entry.name: entry for body in bodies for entry in _statements(body) if entry.is_field and entry.text}


def entries(module_name: str) -> list[Entry]:
    module, found, types, tag_types, aliases = import_module(module_name), [], [], [], []
    first_names: dict[int, str] = {}
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, Scalar | frozenset):
            types.append(f"`{name}`")
        elif isinstance(value, TagType):
            tag_types.append(f"`{name}`")
        elif first_names.setdefault(id(value), name) != name:
            aliases.append(f"`{name}` is `{first_names[id(value)]}`")
        elif inspect.ismodule(value):
            found.append(Entry(name, "", f"{value.__doc__} It has `{'`, `'.join(value.__all__)}`."))
        elif inspect.isclass(value) and value.__module__.startswith(PACKAGES):
            found.append(_class(value))
        elif inspect.isfunction(value):
            found.append(_function(_definition(value)))
        else:
            found.append(_constants().get(name, Entry(name, "", ""))._replace(is_field=False))
    if types:
        purpose = "Column types, and families of them, for `add_relation` and the annotations of foreign code"
        found.append(Entry("Types", "", f"{purpose}: {', '.join(types)}."))
    if tag_types:
        found.append(Entry("Tag types", "", f"{', '.join(tag_types)}. {TagType.__doc__}"))
    if aliases:
        found.append(Entry("Aliases", "", f"As in scallopy, {', '.join(aliases)}."))
    return found


def undocumented() -> list[str]:
    """The public names and methods that have no docstring. A field may go without one."""
    tops = [(module, entry) for module in MODULES for entry in entries(module)]
    members = [(f"{module}.{entry.name}", member) for module, entry in tops for member in entry.members]
    return [f"{owner}.{entry.name}" for owner, entry in tops + members if not entry.text and not entry.is_field]


def _markdown(entry: Entry) -> Iterator[str]:
    yield f"### {entry.name}"
    if entry.signature:
        # A line may break only before an argument.
        unbroken = re.sub(r"(?<!,) |(?<=,) (?!\*|\w+:)", "\0", entry.signature)
        lines = textwrap.fill(unbroken, 100, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)
        yield "```python\n{}\n```".format(lines.replace("\0", " "))
    yield entry.text
    items = [f"`{member.signature}`\\\n{member.text}".rstrip("\\\n") for member in entry.members]
    if items:
        yield "\n".join("- " + textwrap.indent(item, "  ").lstrip() for item in items)


def page() -> str:
    contents, sections = ["| Module | Names |", "|---|---|"], []
    for module in MODULES:
        found = entries(module)
        contents.append(f"| `{module}` | {', '.join(f'`{entry.name}`' for entry in found)} |")
        sections += [f"## {module}", *(block for entry in found for block in _markdown(entry))]
    return "\n\n".join([_OPENING, "\n".join(contents), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
