"""Infer the type of every column and expression, by unifying sets of candidate types.

Each column and each term starts as a `TypeVariable` that could be any scalar type. A use that needs two of them to be
the same merges them, which leaves only the candidates that they share; if there are none, that is the type error. An
operator such as `-` may mean numbers, dates or tensors, so it waits until only one meaning fits, and is taken to mean
numbers if several still do at the end. A variable that is left with several candidates gets the first in `Scalar`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from compgen_scl.engine.analysis.declarations import Declarations, typed_literal
from compgen_scl.engine.analysis.program import TERM, Aggregation, Clause, FixedTag, row_values
from compgen_scl.engine.analysis.tags import ToReal
from compgen_scl.engine.builtins.aggregators import KEYS
from compgen_scl.engine.builtins.interface import (
    ForeignFunction,
    ForeignPredicate,
    GenericTypeParameter,
    Type,
    candidates_of,
)
from compgen_scl.engine.builtins.standard import OVERLOADS
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values import types as scalars
from compgen_scl.engine.values.arrays import as_python_scalar, is_tensor
from compgen_scl.engine.values.errors import Span, new_error, unknown
from compgen_scl.engine.values.types import ANY, BOUNDS, FLOAT, INTEGER, NUMBER, ORDERED, SIGNED, TIME, Family, Scalar

_BOOL = frozenset({Scalar.bool})
_WRITTEN_AS_STRINGS = TIME | {Scalar.String, Scalar.char, Scalar.Entity}
_COMPARISONS = {"==", "!=", "<", "<=", ">", ">="}
_OPERAND_TYPES = {
    ("+", 2): NUMBER | {Scalar.String},
    ("-", 1): SIGNED | FLOAT,
    **{(operator, 2): ANY if operator in ("==", "!=") else ORDERED for operator in _COMPARISONS},
    **dict.fromkeys([("&&", 2), ("||", 2), ("^", 2), ("!", 1)], _BOOL),
}


class TypeVariable:
    """A type that is still being narrowed down: a union-find node."""

    def __init__(self, candidates: Family | Scalar = ANY) -> None:
        self.candidates = frozenset({candidates}) if isinstance(candidates, Scalar) else candidates
        self.parent = self

    def root(self) -> TypeVariable:
        root = self
        while root.parent is not root:
            root.parent = root.parent.parent
            root = root.parent
        return root

    def unify(self, found: TypeVariable, span: Span, place: str = "") -> TypeVariable:
        expected, found = self.root(), found.root()
        common = expected.candidates & found.candidates
        if not common:
            problem = (
                f"{place}expected {_describe_types(expected.candidates)}, found {_describe_types(found.candidates)}"
            )
            raise new_error(problem, "Convert one of them with `as`, or change a declared type.", span)
        expected.candidates, found.parent = common, expected
        return expected

    def could_be(self, type: Type) -> bool:
        return not self.root().candidates.isdisjoint(candidates_of(type))

    def resolve(self) -> Scalar:
        root = self.root()
        if len(root.candidates) > 1:
            root.candidates = frozenset({next(scalar for scalar in Scalar if scalar in root.candidates)})
        return next(iter(root.candidates))


def _describe_types(family: Family) -> str:
    if len(family) == 1:
        return str(*family)
    if family <= FLOAT:
        return "a float"
    if family == ORDERED:
        return "a value that is not a tensor"
    return "a number" if family >= NUMBER else " or ".join(str(scalar) for scalar in Scalar if scalar in family)


def _literal_type(literal: ast.Literal) -> TypeVariable:
    value = literal.value
    if literal.family != NUMBER or 0 <= value <= BOUNDS[Scalar.i8][1]:
        return TypeVariable(literal.family)
    return TypeVariable(FLOAT | {scalar for scalar in INTEGER if BOUNDS[scalar][0] <= value <= BOUNDS[scalar][1]})


def _types_for(value: object) -> Family:
    """The types that a value from Python could have. A tensor of one element may also stand for its number."""
    families = {int: NUMBER, float: FLOAT, bool: _BOOL, str: _WRITTEN_AS_STRINGS}
    family = families.get(type(as_python_scalar(value)))
    return (family or frozenset()) | {Scalar.Tensor} if is_tensor(value) else family or ANY


@dataclass(frozen=True, eq=False)
class _PendingOperation:
    """An operator whose operands and result have one type, unless it turns out to be overloaded."""

    term: ast.Operation
    operands: list[tuple[TypeVariable, Span]]
    result: TypeVariable

    def settle(self) -> bool:
        """Constrain the types if only one meaning of the operator is left, and give whether that was so."""
        types = [*(type for type, _ in self.operands), self.result]
        overloads = OVERLOADS.get(self.term.operator, ())
        signatures = [
            (*function.parameters, function.result)
            for function in overloads
            if len(function.parameters) == len(types) - 1
        ]
        fitting = [signature for signature in signatures if all(map(TypeVariable.could_be, types, signature))]
        if not fitting:
            self.settle_as_numbers()
            return True
        if len(fitting) > 1 or any(all(type.could_be(scalar) for type in types) for scalar in self._plain_types()):
            return False
        for type, scalar in zip(types, _instantiate(fitting[0]), strict=True):
            type.unify(scalar, self.term.span)
        for operand, (type, span) in zip(self.term.operands, self.operands, strict=True):
            if isinstance(operand, ast.Literal) and type.could_be(Scalar.f64):
                type.unify(TypeVariable(Scalar.f64), span)  # As an f32, 0.1 would spoil a tensor of doubles.
        return True

    def settle_as_numbers(self) -> None:
        common = TypeVariable(self._plain_types())
        for operand, span in self.operands:
            common.unify(operand, span, f"for `{self.term.operator}`, ")
        self.result.unify(common, self.term.span)

    def _plain_types(self) -> Family:
        return _OPERAND_TYPES.get((self.term.operator, len(self.operands)), NUMBER)


class TypeInference:
    """Add every statement, call `settle_arithmetic`, and only then ask for the types."""

    def __init__(
        self,
        declarations: Declarations,
        functions: Mapping[str, ForeignFunction],
        predicates: Mapping[str, ForeignPredicate],
    ) -> None:
        self._declarations, self._functions, self._predicates = declarations, functions, predicates
        self._terms: dict[Clause, dict[ast.Term, TypeVariable]] = {}
        self._columns: dict[str, list[TypeVariable]] = {}
        self._places = {name: relation.name.span for name, relation in declarations.relations.items()}
        """Where each relation is declared, or else first used."""
        self._unsettled: list[_PendingOperation] = []
        for name, relation in declarations.relations.items():
            self._columns[name] = [TypeVariable(declarations.scalar(column.type)) for column in relation.columns]
        for name, constructor in declarations.constructors.items():
            fields = map(declarations.scalar, constructor.fields)
            self._columns[TERM + name] = [TypeVariable(Scalar.Entity), *map(TypeVariable, fields)]

    def add_facts(self, facts: ast.FactSet) -> None:
        for _, row in facts.elements:
            found = [(_literal_type(term), term.span) for term in row if isinstance(term, ast.Literal)]
            self._match(facts.name.text, found, row[0].span if row else facts.name.span)

    def add_example(self, relation: str, row: Sequence[object], span: Span) -> None:
        """Let a row given in Python settle what the program leaves open."""
        values = row_values(row, len(self._columns.get(relation, row)))
        self._match(relation, [(TypeVariable(_types_for(value)), span) for value in values], span)

    def add_clause(self, clause: Clause) -> None:
        terms = self._terms[clause] = {}
        variables: dict[str, TypeVariable] = defaultdict(TypeVariable)

        def infer(term: ast.Term) -> TypeVariable:
            found = [(infer(operand), operand.span) for operand in term.operands]
            type = variables[term.name] if isinstance(term, ast.Variable) else self._type_of(term, found)
            if term.type:
                TypeVariable(term.type).unify(type, term.span)
            return terms.setdefault(term, type).unify(type, term.span)

        for condition in (*sorted(clause.body, key=lambda term: not isinstance(term, ast.Atom)), clause.head):
            TypeVariable(_BOOL).unify(infer(condition), condition.span, "as a condition, ")
        if clause.tag:
            TypeVariable(NUMBER).unify(infer(clause.tag), clause.tag.span, "as a tag, ")

    def add_aggregation(self, aggregation: Aggregation) -> None:
        span, aggregator, elements = aggregation.span, aggregation.aggregator, self._columns[aggregation.elements]
        shared, rest = elements[: aggregation.shared], elements[aggregation.shared :]
        keys, bindings = rest[: aggregation.keys], rest[aggregation.keys :]
        columns = list(self._columns[aggregation.groups] if aggregation.groups else shared)
        for group, element in zip(columns, shared, strict=False):
            group.unify(element, span)
        if aggregator.family:
            TypeVariable(aggregator.family).unify(bindings[0], span, f"in `{aggregation.name}`, ")
        for binding in bindings if aggregator.compares_values else ():
            TypeVariable(ORDERED).unify(binding, span, f"in `{aggregation.name}`, ")
        for column in aggregator.columns:
            columns += [TypeVariable(column)] if isinstance(column, Scalar) else keys if column == KEYS else bindings
        self._match(aggregation.result, [(column, span) for column in columns], span)

    def _type_of(self, term: ast.Term, operands: list[tuple[TypeVariable, Span]]) -> TypeVariable:
        match term:
            case ast.Literal():
                return _literal_type(term)
            case ast.Atom() if term.relation in self._predicates:
                self._invoke(term, operands)
            case ast.Atom():
                if term.type_arguments:
                    raise new_error(f"`{term.relation}` takes no type arguments", "Remove the `<...>`.", term.span)
                self._match(term.relation, operands, term.span)
            case ast.New():
                self._match(TERM + term.constructor, [(TypeVariable(), term.span), *operands], term.span)
                return TypeVariable(Scalar.Entity)
            case ast.Call():
                return self._call(term, operands)
            case ast.Operation(operator="if"):
                TypeVariable(_BOOL).unify(*operands[0])
                return operands[1][0].unify(*operands[2])
            case ast.Operation():
                arithmetic = _PendingOperation(term, operands, TypeVariable())
                if not arithmetic.settle():
                    self._unsettled.append(arithmetic)
                return TypeVariable(_BOOL) if term.operator in _COMPARISONS else arithmetic.result
            case ToReal():
                TypeVariable(NUMBER).unify(*operands[0], "in a tag, ")
                return TypeVariable()
            case ast.Cast() | ast.Wildcard() | FixedTag():
                return TypeVariable()
        return TypeVariable(_BOOL)

    def _match(self, relation: str, found: Sequence[tuple[TypeVariable, Span]], span: Span) -> None:
        columns = self._columns.setdefault(relation, [type for type, _ in found])
        self._places.setdefault(relation, span)
        if len(columns) != len(found):
            first = self._places[relation].location
            problem = f"`{relation}` has {len(columns)} columns at {first}, but {len(found)} here"
            hint = "Give one argument for each column, with `_` for any value in a body; or rename one of the two."
            raise new_error(problem, hint, span)
        for column, (type, place) in zip(columns, found, strict=True):
            column.unify(type, place, "" if "#" in relation else f"in `{relation}`, ")

    def _call(self, call: ast.Call, operands: list[tuple[TypeVariable, Span]]) -> TypeVariable:
        name = call.function
        if name not in self._functions:
            raise unknown("function", name, self._functions, call.span, "Register it with `register_foreign_function`.")
        function = self._functions[name]
        types = [*function.parameters, *function.optional]
        types += [function.variadic] * (len(operands) - len(types)) if function.variadic else []
        if not len(function.parameters) <= len(operands) <= len(types):
            problem = f"`${name}` cannot take {len(operands)} arguments"
            raise new_error(problem, f"Give it {len(function.parameters)}.", call.span)
        result, *parameters = _instantiate([function.result, *types])
        for parameter, (operand, span) in zip(parameters, operands, strict=False):
            parameter.unify(operand, span, f"for `${name}`, ")
        return result

    def _invoke(self, atom: ast.Atom, operands: list[tuple[TypeVariable, Span]]) -> None:
        predicate = self._predicates[atom.relation]
        types = (*predicate.parameters, *predicate.outputs)
        if len(types) != len(operands) or len(atom.type_arguments) > len(predicate.type_parameters):
            hint = f"Give it {len(types)} arguments and at most {len(predicate.type_parameters)} types."
            raise new_error(f"this does not fit the predicate `{atom.relation}`", hint, atom.span)
        given = [(TypeVariable(self._declarations.scalar(name)), name.span) for name in atom.type_arguments]
        columns = _instantiate([*types, *predicate.type_parameters])
        for column, (operand, span) in zip(columns, operands + given, strict=False):
            column.unify(operand, span, f"for `{atom.relation.partition('#')[0]}`, ")

    def settle_arithmetic(self) -> None:
        while len(left := [pending for pending in self._unsettled if not pending.settle()]) < len(self._unsettled):
            self._unsettled = left
        for arithmetic in left:
            if not arithmetic.settle():
                arithmetic.settle_as_numbers()
        self._unsettled = []

    def relation_types(self) -> dict[str, tuple[Scalar, ...]]:
        return {name: tuple(column.resolve() for column in columns) for name, columns in self._columns.items()}

    def prefer_float(self, clause: Clause, term: ast.Term) -> None:
        """Make a term an f64, if the program leaves its type open."""
        if (type := self._terms[clause][term]).could_be(Scalar.i32) and type.could_be(Scalar.f64):
            type.unify(TypeVariable(Scalar.f64), term.span)

    def type_of(self, clause: Clause, term: ast.Term) -> Scalar:
        return self._terms[clause][term].resolve()

    def typed(self, clause: Clause) -> Clause:
        types = self._terms[clause]

        def annotate(term: ast.Term) -> ast.Term:
            type = types[term].resolve()
            if isinstance(term, ast.Literal):
                return typed_literal(term, type)
            term = replace(term, type=type, operands=tuple(map(annotate, term.operands)))
            if isinstance(term, ast.Cast) and not scalars.can_cast(source := types_of(term)[0], type):
                raise new_error(f"{source} cannot be cast to {type}", "Use `if ... then ... else`.", term.span)
            return term

        head = replace(clause.head, operands=tuple(map(annotate, clause.head.operands)))
        return replace(
            clause, head=head, body=tuple(map(annotate, clause.body)), tag=clause.tag and annotate(clause.tag)
        )


def types_of(term: ast.Term) -> list[Scalar]:
    """The types of a typed term's operands."""
    return [operand.type for operand in term.operands if operand.type]


def _instantiate(types: Iterable[Type]) -> list[TypeVariable]:
    generics: dict[GenericTypeParameter, TypeVariable] = {}
    return [
        generics.setdefault(type, TypeVariable(type.family))
        if isinstance(type, GenericTypeParameter)
        else TypeVariable(type)
        for type in types
    ]
