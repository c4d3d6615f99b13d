"""Compile a clause into a Python function: nested loops over hash indexes.

For `path(x, z) = path(x, y) and edge(y, z)` over certain facts, it amounts to this:

    edges = tables["edge"].index((0,))
    for x, y in delta:
        for _, z in edges.get(y, ()):
            if (x, z) not in known:
                fresh[x, z] = ONE
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.ordering import Step, order
from compgen_scl.engine.analysis.program import DEMAND, Clause, Program
from compgen_scl.engine.circuit.circuit import ONE
from compgen_scl.engine.errors import fault
from compgen_scl.engine.facts import Row
from compgen_scl.engine.foreign import standard
from compgen_scl.engine.grounding.expressions import NO_VALUE, ExpressionWriter, returned_by
from compgen_scl.engine.grounding.recorder import Recorder
from compgen_scl.engine.grounding.table import Table
from compgen_scl.engine.syntax.tree import Atom, Literal, Not, Term, Variable, Wildcard

Rows = dict[Row, int]
Join = Callable[[Mapping[str, Table], Mapping[str, Rows], Rows, Recorder, int], int]
"""`(tables, last round's rows, this round's rows of the head, recorder, steps left) -> steps left`"""

_LOOPS_IN_A_FUNCTION = 15
"""Python allows twenty nested blocks."""


def compile_join(
    clause: Clause,
    program: Program,
    uncertain: Collection[str],
    negates: bool,
    recursive: Collection[str],
    delta: int | None,
) -> Join:
    """With `delta`, find just the instances in which that atom is the first to match one of last round's rows."""
    writer = _JoinWriter(clause, program, uncertain, negates)
    for step in order(clause.body, program.predicates, first=delta)[0]:
        earlier = delta is not None and step.position < delta
        writer.write_step(step, is_delta=step.position == delta, old_only=recursive if earlier else ())
    return writer.finish()


def _tuple(sources: Iterable[str]) -> str:
    return f"({''.join(source + ', ' for source in sources)})"


class _JoinWriter:
    def __init__(self, clause: Clause, program: Program, uncertain: Collection[str], negates: bool) -> None:
        self._clause, self._program, self._negates = clause, program, negates
        self._records = clause.head.relation in uncertain and not clause.head.relation.startswith(DEMAND)
        self._uncertain = {name for name in uncertain if self._records and not name.startswith(DEMAND)}
        self._names = ExpressionWriter(program)
        self._bound: set[str] = set()
        self._factors: dict[int, str] = {}
        self._setup: list[str] = []
        self._body = ["for _ in (None,):"]
        self._closing: list[str] = []
        self._depth = self._loops = 1

    def _line(self, text: str) -> None:
        self._body.append(" " * self._depth + text)

    def _hoist(self, source: str) -> str:
        name = self._names.temporary()
        self._setup.append(f"{name} = {source}")
        return name

    def _table(self, relation: str) -> str:
        return f"tables[{self._names.constant(relation)}]"

    def _assign(self, target: str, source: str) -> None:
        self._line(f"try: {target} = {source}")
        self._line(f"except {self._names.constant(NO_VALUE)}: continue")

    def _loop(self, target: str, source: str) -> None:
        self._loops += 1
        if self._loops % _LOOPS_IN_A_FUNCTION == 0:
            self._line("def inner():")
            self._closing.insert(0, " " * self._depth + "inner()")
            self._depth += 1
            self._line("nonlocal steps")
        self._line(f"for {target} in {source}:")
        self._depth += 1

    def _refuse_if(self, condition: str, limit: str, problem: str) -> None:
        limits, head = self._program.limits, self._clause.head
        name = "" if "#" in head.relation else f" for `{head.relation}`"

        def refusal() -> Exception:
            return limits.exceeded(limit, f"this rule{name} {problem}", head.span, "If it never stops, bound it")

        self._line(f"if {condition}: raise {self._names.constant(refusal)}()")

    def _spend(self, steps: str) -> None:
        self._refuse_if(f"(steps := steps - {steps}) < 0", "steps", "visits too many rows")

    def _is_known(self, term: Term) -> bool:
        return isinstance(term, Literal) or (isinstance(term, Variable) and term.name in self._bound)

    def _matches(self, atom: Atom) -> tuple[str, list[int]]:
        """Source for the rows that agree with what is bound so far, and the columns that this settles."""
        columns = [column for column, term in enumerate(atom.operands) if self._is_known(term)]
        key = [self._names.write(atom.operands[column]) for column in columns]
        if not columns:
            return self._hoist(f"{self._table(atom.relation)}.rows"), columns
        lookup = self._hoist(f"{self._table(atom.relation)}.index({tuple(columns)}).get")
        return f"{lookup}({key[0] if len(key) == 1 else _tuple(key)}, ())", columns

    def _unpack(self, row: str, terms: Iterable[Term], settled: Collection[int] = ()) -> None:
        targets, checks = [], []
        for column, term in enumerate(terms):
            if column in settled or isinstance(term, Wildcard):
                targets.append("_")
            elif isinstance(term, Variable) and not self._is_known(term):
                targets.append(self._names.variable(term.name))
                self._bound.add(term.name)
            else:
                targets.append(self._names.temporary())
                checks.append(f"{targets[-1]} != {self._names.write(term)}")
        self._line(f"{_tuple(targets)} = {row}")
        if checks:
            self._line(f"if {' or '.join(checks)}: continue")

    def write_step(self, step: Step, is_delta: bool, old_only: Collection[str]) -> None:
        term = step.term
        if step.binds:
            self._assign(self._names.variable(step.binds), self._names.write(term))
            self._bound.add(step.binds)
        elif isinstance(term, Not):
            assert isinstance(term.operands[0], Atom)
            self._negation(term.operands[0], step.position)
        elif not isinstance(term, Atom):
            self._assign("holds", self._names.write(term))
            self._line("if not holds: continue")
        elif term.relation in self._program.predicates:
            self._predicate(term, step.position)
        else:
            self._atom(term, step.position, is_delta, term.relation in old_only)

    def _atom(self, atom: Atom, position: int, is_delta: bool, old_only: bool) -> None:
        row, rows = self._names.temporary(), self._hoist(f"{self._table(atom.relation)}.rows")
        recent = self._hoist(f"deltas[{self._names.constant(atom.relation)}]") if is_delta or old_only else ""
        if not is_delta and all(map(self._is_known, atom.operands)):
            self._line(f"if ({row} := {_tuple(map(self._names.write, atom.operands))}) not in {rows}: continue")
        else:
            source, settled = (recent, []) if is_delta else self._matches(atom)
            matches = self._names.temporary()
            self._line(f"{matches} = {source}")
            self._spend(f"len({matches})")
            self._loop(row, matches)
            self._unpack(row, atom.operands, settled)
        if old_only:
            self._line(f"if {row} in {recent}: continue")
        if atom.relation in self._uncertain:
            self._factors[position] = f"{rows}[{row}]"

    def _negation(self, atom: Atom, position: int) -> None:
        rows = self._hoist(f"{self._table(atom.relation)}.rows")
        if all(map(self._is_known, atom.operands)):
            matches = f"([row] if (row := {_tuple(map(self._names.write, atom.operands))}) in {rows} else ())"
        else:
            matches, _ = self._matches(atom)
        if self._negates and atom.relation in self._uncertain:
            node = self._factors[position] = self._names.temporary()
            self._line(f"if not ({node} := recorder.none_of({rows}, {matches})): continue")
        else:
            self._line(f"if {matches}: continue")

    def _predicate(self, atom: Atom, position: int) -> None:
        predicate, names = self._program.predicates[atom.relation], self._names
        split = len(predicate.parameters)
        if predicate.holds and all(map(self._is_known, atom.operands)):
            self._line(f"if not {names.constant(predicate.holds)}{_tuple(map(names.write, atom.operands))}: continue")
            return
        checks = [returned_by(predicate, type, atom.span) for type in types_of(atom)[split:]]

        def checked(outputs: Row) -> Row:
            if len(outputs) != len(checks):
                problem = f"`{predicate.name}` yielded {len(outputs)} outputs, not {len(checks)}"
                raise fault(problem, "Correct what it yields, or its annotation.", atom.span)
            return tuple([check(value) for check, value in zip(checks, outputs, strict=True)])

        inputs, tag, row = _tuple(map(names.write, atom.operands[:split])), names.temporary(), names.temporary()
        self._loop(f"{tag}, {row}", names.constant(predicate.implementation) + inputs)
        self._spend("1")
        if predicate is not standard.PREDICATES.get(atom.relation):
            self._assign(row, f"{names.constant(checked)}({row})")
        self._unpack(row, atom.operands[split:])
        if predicate.tagged and self._records:
            fact = f"({names.constant(predicate.name)}, {inputs} + {row})"
            self._factors[position] = f"recorder.foreign_fact({fact}, {tag}, {names.constant(atom.span)})"

    def finish(self) -> Join:
        head, tag, names, limits = self._clause.head, self._clause.tag, self._names, self._program.limits
        known = self._hoist(f"{self._table(head.relation)}.rows")
        self._assign("row", _tuple(map(names.write, head.operands)))
        if self._records:
            factors = [source for _, source in sorted(self._factors.items())]
            if tag:
                self._assign("tag", names.write(tag))
                instance = f"({names.constant(f'rule at {head.span.location}')}, row)"
                factors.append(f"recorder.fixed_fact({instance}, tag, {names.constant(tag.span)})")
            circuit = self._hoist("recorder.circuit")
            self._line(f"gate = {known}.get(row) or fresh.get(row)")
            self._line(f"if gate is None: gate = fresh[row] = {circuit}.gate()")
            self._line(f"{circuit}.add(gate, {', '.join(factors)})")
            self._refuse_if(f"{circuit}.size > {limits.circuit}", "circuit", "has too many instances")
        else:
            self._line(f"if row in {known}: continue")
            self._line(f"fresh[row] = {ONE}")
        self._refuse_if(
            f"len(fresh) > {self._hoist(f'{limits.tuples} - len({known})')}", "tuples", "derives too many rows"
        )

        lines = [*self._setup, *self._body, *self._closing, "return steps"]
        source = "\n ".join(["def join(tables, deltas, fresh, recorder, steps):", *lines])
        namespace: dict[str, Any] = names.namespace
        try:
            exec(source, namespace)
        except (SyntaxError, RecursionError, MemoryError):
            raise fault("this rule is nested too deeply for Python", "Split it.", head.span) from None
        join: Join = namespace["join"]
        return join
