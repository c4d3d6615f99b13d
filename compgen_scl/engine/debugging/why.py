"""The best derivation of a row, as a tree of rules down to facts.

A circuit no longer knows its rules, so we find them again. New rules, run on the snapshot, list every ground instance
that could take part in deriving the row. They work backwards from it, as the magic sets transformation does: a relation
`wanted#p` holds the rows of `p` that need explaining. A shortest-path search then picks one instance for each row.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from compgen_scl.engine.analysis.demand import guard
from compgen_scl.engine.analysis.inference import types_of
from compgen_scl.engine.analysis.program import DEMAND, TERM, Aggregation, Clause, FixedTag, Program, atom_of
from compgen_scl.engine.builtins.interface import ExclusiveTag
from compgen_scl.engine.builtins.tag_aggregators import WEIGHING, Ranking, Sampler
from compgen_scl.engine.debugging.snapshot import Snapshot, line_of, new_atom, sources_of, variables_of
from compgen_scl.engine.plan.schedule import needed_strata
from compgen_scl.engine.syntax import tree as ast
from compgen_scl.engine.values.errors import Span, new_error
from compgen_scl.engine.values.facts import Fact, Row

_WANTED = "wanted#"
_SHOWN_ELEMENTS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Derivation:
    """A row and the reason that it holds. `print` shows the whole tree of reasons."""

    kind: Literal["rule", "fact", "aggregate", "negation", "predicate"]
    """What the reason is: "rule", "fact", "aggregate", "negation" or "predicate"."""
    relation: str
    """The row's relation."""
    row: Row
    """The row's values. In a negation, None stands for any value."""
    text: str
    """The row, written as source."""
    tag: float | None
    """The row's tag, over all of its derivations and not just this one. For a fact, the tag that it was given."""
    location: str | None = None
    """The file and line of its rule, fact or aggregate. A fact from Python has none."""
    rule: str | None = None
    """The source of the rule, or a summary of the aggregate."""
    premises: tuple[Derivation, ...] = ()
    """The derivations of the conditions that this step used."""

    def walk(self) -> Iterator[tuple[int, Derivation, bool]]:
        """Yield `(depth, step, is_repeat)` from the top down. A repeated step's premises are not listed again."""
        seen, pending = set(), [(0, self)]
        while pending:
            depth, step = pending.pop()
            yield depth, step, step in seen
            if step.premises and step not in seen:
                seen.add(step)
                pending += [(depth + 1, premise) for premise in reversed(step.premises)]

    def __repr__(self) -> str:
        return f"<Derivation of {self.text}>"

    def __str__(self) -> str:
        lines = []
        for depth, step, is_repeat in self.walk():
            tag = "" if step.tag is None else f"{step.tag:.6g}::"
            lines.append(f"{'  ' * depth}{tag}{step.text}  // {'as above' if is_repeat else _reason(step)}")
        return "\n".join(lines)


def _reason(step: Derivation) -> str:
    if step.kind == "fact":
        return f"{step.location}: a fact" if step.location else "an input fact"
    if step.kind in ("negation", "predicate"):
        return "a negation" if step.kind == "negation" else "a foreign predicate"
    return f"{step.location}: {step.rule}"


class _Instance(NamedTuple):
    """One way to derive a row: a ground rule, a fact or an aggregate."""

    head: Fact
    step: Derivation
    """Its step of a derivation, with the premises still missing."""
    premises: tuple[Fact | Derivation, ...] = ()
    """Each is a row that needs a derivation of its own, or a finished step such as a negation."""
    probability: float = 1.0
    """The product of the tags that it adds itself, which leaves out the rows among its premises."""


def only_with(program: Program, proof: Collection[Fact]) -> Program:
    """Remove from a program the tagged facts that a proof does not use. Keep all that an aggregate or `not` reads."""
    read = [name for stratum in program.strata if stratum.aggregation for name in stratum.needs]
    terms = (term for stratum in program.strata for clause in stratum.clauses for term in clause.body)
    read += [atom.relation for term in terms if isinstance(term, ast.Not) and (atom := atom_of(term))]
    kept = {name for stratum in needed_strata(program, read) for name in stratum.relations}
    facts = {
        name: [fact for fact in inline_facts if name in kept or fact.tag is None or (name, fact.row) in proof]
        for name, inline_facts in program.facts.items()
    }
    return replace(program, facts=facts)


def derivation(snapshot: Snapshot, goal: Fact, proof: Collection[Fact] | None) -> Derivation:
    """Give the best derivation of the goal.

    It uses the uncertain facts of `proof` where it can. Choosing the likeliest facts one at a time could pick two that
    exclude each other.
    """
    instances = _Instances(snapshot).below(goal)
    users: dict[Fact, list[int]] = defaultdict(list)
    missing, ready = [], []
    for number, instance in enumerate(instances):
        needs = {premise for premise in instance.premises if isinstance(premise, tuple)}
        missing.append(len(needs))
        for need in needs:
            users[need].append(number)
        if not needs:
            is_tagged_fact = instance.step.kind == "fact" and instance.step.tag is not None
            is_outside = proof is not None and is_tagged_fact and instance.head not in proof
            ready.append((int(is_outside), _cost(instance.probability), 1, number))

    # This is Knuth's generalisation of Dijkstra's algorithm. The best derivation has the fewest facts from outside the
    # proof, then the highest probability, then the fewest steps.
    heapq.heapify(ready)
    best: dict[Fact, tuple[int, float, int]] = {}
    trees: dict[Fact, Derivation] = {}
    while goal not in trees:
        if not ready:
            problem = (
                f"every derivation of {snapshot.show(*goal)} needs a row whose tag is 0, or negates one whose tag is 1"
            )
            raise new_error(problem, "Ask a clone under `exact` or `unit`.")
        outside_proof, cost, size, number = heapq.heappop(ready)
        instance = instances[number]
        if instance.head in trees:
            continue
        best[instance.head], trees[instance.head] = (outside_proof, cost, size), _assembled(instance, trees)
        for user in users[instance.head]:
            missing[user] -= 1
            if not missing[user]:
                heapq.heappush(ready, (*_total(instances[user], best), user))
    return trees[goal]


def _cost(probability: float) -> float:
    return -math.log(probability) if probability > 0 else math.inf


def _total(instance: _Instance, best: Mapping[Fact, tuple[int, float, int]]) -> tuple[int, float, int]:
    rows = [premise for premise in instance.premises if isinstance(premise, tuple)]
    outside_proof, costs, sizes = zip(*(best[row] for row in rows), strict=True)
    if instance.step.kind == "aggregate":
        return 0, _cost(instance.probability), sum(sizes) + 1
    return sum(outside_proof), sum(costs) + _cost(instance.probability), sum(sizes) + 1


def _assembled(instance: _Instance, trees: Mapping[Fact, Derivation]) -> Derivation:
    """Give an instance its premises' trees. A helper relation of an aggregate is replaced by its own premises."""
    premises: list[Derivation] = []
    for premise in instance.premises:
        tree = trees[premise] if isinstance(premise, tuple) else premise
        premises += tree.premises if tree.relation.endswith(("#elements", "#groups")) else [tree]
    return replace(instance.step, premises=tuple(premises))


class _Instances:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._program = snapshot, snapshot.program
        self._indexes: dict[tuple[str, tuple[int, ...]], dict[Row, list[Row]]] = {}

    def below(self, goal: Fact) -> list[_Instance]:
        """Every ground rule, fact and aggregate that could take part in deriving the goal."""
        strata = [stratum for stratum in self._program.strata if stratum.relations[0] in self._snapshot.tags]
        every_clause = [clause for stratum in strata for clause in stratum.clauses]
        clauses = [_with_named_wildcards(clause) for clause in every_clause if self._has_derivations(clause.head)]
        aggregations = [stratum.aggregation for stratum in strata if stratum.aggregation]
        aggregations = [aggregation for aggregation in aggregations if aggregation.aggregator is not WEIGHING]
        questions = [query for number, clause in enumerate(clauses) for query in self._questions(number, clause)]
        questions += [query for aggregation in aggregations for query in self._aggregate_questions(aggregation)]
        found = dict(self._snapshot.ask(questions, {_WANTED + goal[0]: [goal[1]]})) if questions else {}
        found.setdefault(_WANTED + goal[0], [goal[1]])

        instances = [fact for name in self._snapshot.tags for fact in self._facts(name, found.get(_WANTED + name, ()))]
        sources = sources_of(clauses)
        for number, clause in enumerate(clauses):
            names, source = list(variables_of(clause.body)), sources[clause.head.span]
            for row in found[f"instance#{number}"]:
                instances.append(self._ground(clause, source, dict(zip(names, row, strict=False)), row[len(names) :]))
        for aggregation in aggregations:
            instances += [self._aggregate(aggregation, row) for row in found.get(_WANTED + aggregation.result, ())]
        return instances

    def _has_derivations(self, term: ast.Term) -> bool:
        """Whether this is an atom whose rows have derivations of their own to show."""
        if not isinstance(term, ast.Atom):
            return False
        return term.relation not in self._program.predicates and not term.relation.startswith((DEMAND, TERM))

    def _questions(self, number: int, clause: Clause) -> Iterator[Clause]:
        """Yield a rule that lists the clause's instances with a wanted head, and rules that make their premises wanted.

        An instance's columns are the body's variables, the head's row and, if it is computed, the rule's tag.
        """
        span, wanted = clause.head.span, guard(replace(clause.head, relation=_WANTED + clause.head.relation))
        tag = [clause.tag] if clause.tag and not isinstance(clause.tag, FixedTag) else []
        variables = variables_of(clause.body).values()
        yield Clause(
            new_atom(span, f"instance#{number}", [*variables, *wanted[0].operands, *tag]), (*wanted, *clause.body)
        )
        rest = [ast.Wildcard(span, type=term.type) for term in (*clause.head.operands, *tag)]
        instance = new_atom(span, f"instance#{number}", [*variables, *rest])
        for atom in clause.body:
            if isinstance(atom, ast.Atom) and self._has_derivations(atom):
                yield Clause(replace(atom, relation=_WANTED + atom.relation), (instance,))

    def _aggregate_questions(self, aggregation: Aggregation) -> Iterator[Clause]:
        def atom(relation: str, prefix: str, kept: int) -> ast.Atom:
            columns = enumerate(self._program.types[relation])
            names = [(f"{'' if column < kept else relation}#{column}", type) for column, type in columns]
            variables = (ast.Variable(aggregation.span, name, type=type) for name, type in names)
            return new_atom(aggregation.span, prefix + relation, variables)

        for source, kept in self._sources(aggregation):
            yield Clause(atom(source, _WANTED, kept), (atom(aggregation.result, _WANTED, kept), atom(source, "", kept)))

    def _sources(self, aggregation: Aggregation) -> Iterator[tuple[str, int]]:
        """Yield each relation that the aggregation reads, with how many leading columns it shares with a result."""
        if aggregation.groups:
            yield aggregation.groups, len(self._program.types[aggregation.groups])
        yield f"{aggregation.result}#elements", aggregation.shared

    def _step(self, kind: Any, head: Fact, span: Span | None, rule: str | None = None) -> Derivation:
        tag = self._snapshot.tags[head[0]].get(head[1])
        return Derivation(kind, *head, self._snapshot.show(*head), tag, line_of(span) if span else None, rule)

    def _facts(self, relation: str, wanted: Sequence[Row]) -> Iterator[_Instance]:
        rows = set(wanted)
        for fact in self._program.facts.get(relation, ()) if rows else ():
            if fact.row in rows:
                step = self._step("fact", (relation, fact.row), fact.span)
                tag = None if step.tag is None or fact.tag is None else _number(fact.tag)
                yield _Instance((relation, fact.row), replace(step, tag=tag), (), self._snapshot.probability(tag))

    def _ground(self, clause: Clause, source: str, values: Mapping[str, Any], rest: Row) -> _Instance:
        def row_of(atom: ast.Term) -> Row:
            return tuple(
                values.get(t.name) if isinstance(t, ast.Variable) else getattr(t, "value", None) for t in atom.operands
            )

        head = clause.head.relation, rest[: len(clause.head.operands)]
        step = self._step("rule", head, clause.head.span, source)
        premises: list[Fact | Derivation] = []
        for term in clause.body:
            if isinstance(term, ast.Not) and isinstance(atom := term.operands[0], ast.Atom):
                premises.append(self._negation(atom.relation, row_of(atom), tagged=step.tag is not None))
            elif isinstance(term, ast.Atom) and self._has_derivations(term):
                premises.append((term.relation, row_of(term)))
            elif isinstance(term, ast.Atom) and term.relation in self._program.predicates and "#" not in term.relation:
                premises.append(self._predicate(term, row_of(term), tagged=step.tag is not None))
        tags = [premise.tag for premise in premises if isinstance(premise, Derivation)]
        if clause.tag and step.tag is not None:
            tags.append(_number(clause.tag.value if isinstance(clause.tag, FixedTag) else rest[-1]))
        return _Instance(head, step, tuple(premises), math.prod(map(self._snapshot.probability, tags)))

    def _matching(self, relation: str, pattern: Row) -> list[Row]:
        columns = tuple(column for column, value in enumerate(pattern) if value is not None)
        if (relation, columns) not in self._indexes:
            index = self._indexes[relation, columns] = defaultdict(list)
            for row in self._snapshot.tags[relation]:
                index[tuple(row[column] for column in columns)].append(row)
        return self._indexes[relation, columns].get(tuple(pattern[column] for column in columns), [])

    def _negation(self, relation: str, pattern: Row, tagged: bool) -> Derivation:
        tags = [self._snapshot.tags[relation][row] or 0.0 for row in self._matching(relation, pattern)]
        tag = math.prod(1 - tag for tag in tags) if tags and tagged else None
        return Derivation("negation", relation, pattern, f"not {self._snapshot.show(relation, pattern)}", tag)

    def _predicate(self, atom: ast.Atom, row: Row, tagged: bool) -> Derivation:
        predicate, tag = self._program.predicates[atom.relation], None
        if tagged and predicate.tagged:
            inputs, outputs = row[: len(predicate.parameters)], row[len(predicate.parameters) :]
            tag = next((tag for tag, given in predicate(*inputs) if tuple(given) == outputs), None)
            tag = tag.probability if isinstance(tag, ExclusiveTag) else tag
        text = self._snapshot.show(atom.relation, row, types_of(atom))
        return Derivation("predicate", atom.relation, row, text, None if tag is None else _number(tag))

    def _aggregate(self, aggregation: Aggregation, row: Row) -> _Instance:
        premises: list[Fact] = []
        is_choice = isinstance(aggregation.aggregator, Ranking | Sampler)
        for source, kept in self._sources(aggregation):
            rows = self._matching(source, row[:kept])
            chances = {element: self._snapshot.probability(self._snapshot.tags[source][element]) for element in rows}
            likeliest = heapq.nlargest(_SHOWN_ELEMENTS, rows, chances.__getitem__)
            if is_choice and source != aggregation.groups:
                likeliest = [row[:kept] + row[kept - len(self._program.types[source]) :]]
            premises += [(source, element) for element in sorted(likeliest)]
        noun = "counterexample" if aggregation.name == "forall" else "row"
        summary = f"`{aggregation.name}` over {len(rows)} {noun}{'s' * (len(rows) != 1)}"
        summary += f", of which {_SHOWN_ELEMENTS} follow" * (len(rows) > _SHOWN_ELEMENTS and not is_choice)
        step = self._step("aggregate", (aggregation.result, row), aggregation.span, summary)
        return _Instance((aggregation.result, row), step, tuple(premises), self._snapshot.probability(step.tag))


def _number(tag: Any) -> float:
    return float(tag.item() if hasattr(tag, "item") else tag)


def _with_named_wildcards(clause: Clause) -> Clause:
    """Give each wildcard of a positive atom a name, so that an instance says which row it matched."""

    def named(position: int, atom: ast.Term) -> ast.Term:
        columns = (
            ast.Variable(term.span, f"any#{position}#{column}", type=term.type)
            if isinstance(term, ast.Wildcard)
            else term
            for column, term in enumerate(atom.operands)
        )
        return atom.over(*columns)

    body = (named(position, term) if isinstance(term, ast.Atom) else term for position, term in enumerate(clause.body))
    return replace(clause, body=tuple(body))
