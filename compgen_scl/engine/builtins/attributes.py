"""Attributes written in Python, which turn a declaration into a foreign function or predicate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from compgen_scl.engine.builtins.interface import Foreign
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.errors import new_error
from compgen_scl.engine.values.types import FLOAT, INTEGER, SCALARS, Scalar


class AstNode:
    """A part of the statement that a foreign attribute stands before. Upstream's plugins annotate with this name."""


class DeclaredType(str, AstNode):
    """A type's name as it was written. It answers `is_i32()`, `is_string()` and so on."""

    def __getattr__(self, question: str) -> Callable[[], bool]:
        if not question.startswith("is_"):
            raise AttributeError(question)
        return lambda: question == f"is_{self.lower()}"

    def name(self) -> str:
        """Give the name as a plain string."""
        return str(self)

    def to_python_type(self) -> type:
        """Give the Python type of its values: `int`, `float`, `bool`, or else `str`."""
        scalar = SCALARS.get(self)
        return int if scalar in INTEGER else float if scalar in FLOAT else bool if scalar is Scalar.bool else str

    def parse_value(self, text: str) -> Any:
        """Read a value of this type from text."""
        type = self.to_python_type()
        if type is bool:
            return str(text).lower() == "true"
        return int(float(text)) if type is int and "." in str(text) else type(text)


@dataclass(frozen=True)
class _Identifier(AstNode):
    name: str


@dataclass(frozen=True)
class _Adornment(AstNode):
    word: str

    def is_bound(self) -> bool:
        return self.word == "bound"

    def is_free(self) -> bool:
        return self.word == "free"


@dataclass(frozen=True)
class _Binding(AstNode):
    name: _Identifier | None
    ty: DeclaredType
    adornment: _Adornment | None


@dataclass(frozen=True)
class _Relation(AstNode):
    name: _Identifier
    arg_bindings: list[_Binding]


def _binding(column: ast.Column) -> _Binding:
    name = _Identifier(column.name) if column.name else None
    return _Binding(name, DeclaredType(column.type.text), _Adornment(column.adornment) if column.adornment else None)


class Declaration(AstNode):
    """What a foreign attribute is told of the statement that it stands before, in scallopy's words."""

    def __init__(self, items: Sequence[ast.Item]) -> None:
        self._items = items

    def is_relation_decl(self) -> bool:
        return isinstance(self._items[0], ast.RelationType)

    def relation_decls(self) -> list[_Relation]:
        relations = (item for item in self._items if isinstance(item, ast.RelationType))
        return [_Relation(_Identifier(item.name.text), list(map(_binding, item.columns))) for item in relations]

    def relation_decl(self, position: int) -> _Relation:
        return self.relation_decls()[position]

    def is_function_decl(self) -> bool:
        return isinstance(self._items[0], ast.FunctionType)

    def function_decl_name(self) -> str:
        return self._function().name.text

    def function_decl_arg_types(self) -> list[DeclaredType]:
        return [DeclaredType(column.type.text) for column in self._function().columns]

    def function_decl_ret_type(self) -> DeclaredType:
        return DeclaredType(self._function().result.text)

    def _function(self) -> ast.FunctionType:
        if not isinstance(item := self._items[0], ast.FunctionType):
            raise TypeError("this is not the type of a function")
        return item


@dataclass(frozen=True)
class ForeignAttributeProcessor:
    """What `@foreign_attribute` makes of a function. Pass it to `Context.register_foreign_attribute`."""

    name: str
    processor: Callable[..., Any]

    def apply(self, attribute: ast.Attribute, items: Sequence[ast.Item]) -> list[Foreign]:
        """The functions and predicates that take the statement's place. With none, the statement stays."""
        span = attribute.name.span
        try:
            given = self.processor(Declaration(items), *attribute.arguments, **attribute.options)
        except Exception as error:
            problem = f"`@{self.name}` refuses this: {str(error) or type(error).__name__}"
            raise new_error(problem, "Check the attribute's arguments, and the declaration after it.", span) from error
        made = [code for code in (given if isinstance(given, list) else [given]) if code is not None]
        if not all(isinstance(code, Foreign) for code in made):
            hint = "Return a foreign function, a foreign predicate, a list of them, or None."
            raise new_error(f"`@{self.name}` returned {given!r:.60}", hint, span)
        return made


def foreign_attribute(function: Callable[..., Any]) -> ForeignAttributeProcessor:
    """Make `function(declaration, *arguments, **options)` the meaning of `@function(arguments, options)`."""
    return ForeignAttributeProcessor(function.__name__, function)
