"""Let the clones of a context share their work.

People run a program on a data set by cloning a context for each sample, and adding its facts and perhaps a few rules.
Compiling and planning would then take most of the time. So clones whose programs have one outline
(`analysis/outline.py`) share a session, and give it their facts as a sample, under the names of the clone that made it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from compgen_scl.engine.analysis.compiler import compile_program
from compgen_scl.engine.analysis.outline import Addition, Base
from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.api.context_inputs import batch_of
from compgen_scl.engine.api.definition import Definition
from compgen_scl.engine.plan.schedule import reads_tags
from compgen_scl.engine.provenance.topk import AllProofs
from compgen_scl.engine.runtime.requests import RelationResult
from compgen_scl.engine.runtime.session import Session
from compgen_scl.engine.values.errors import ScallopError

_MOST_OUTLINES = 16
_MOST_FACTS = 5000
"""More facts are quicker as part of the program, which keeps them in columns."""


class _Template(NamedTuple):
    session: Session
    relations: list[str]
    """Its names for the relations that the outline numbers."""


@dataclass
class _Seen:
    """What is known of an outline. A session is kept only once the outline has come twice, since it may be large."""

    times: int = 0
    can_share: bool = True
    template: _Template | None = None


class Family:
    """The clones that were made of a context while it had one source."""

    def __init__(self, source: ProgramSource) -> None:
        self.source = source
        self._seen: Callable[[Hashable], _Seen] = lru_cache(_MOST_OUTLINES)(lambda _: _Seen())

    @cached_property
    def _base(self) -> Base:
        return Base(self.source)

    def shared_run(self, definition: Definition) -> SharedRun | None:
        """None if the clone must be run by itself."""
        provenance = definition.provenance
        if provenance.semantics.traces or isinstance(provenance, AllProofs) or definition.facts_have_ids:
            return None
        addition = self._base.addition(definition.source)
        if addition is None or sum(map(len, addition.facts.values())) > _MOST_FACTS:
            return None
        seen = self._seen((addition.outline, provenance, definition.iter_limit))
        if not seen.can_share or not (template := seen.template or self._template(definition, addition)):
            seen.can_share = False
            return None
        seen.times += 1
        if seen.times > 1 and not template.session.program.has_warnings:
            seen.template = template
        return SharedRun(template, addition, self._base)

    def _template(self, definition: Definition, addition: Addition) -> _Template | None:
        source = self._base.without_facts(definition.source, addition)
        limits = replace(source.limits, cache=source.limits.cache // _MOST_OUTLINES + 1)
        try:
            program = compile_program(replace(source, limits=limits))
            # Their results may differ from one run to the next.
            if program.holds_tensors or any(map(reads_tags, program.strata)):
                return None
            return _Template(Session(program, definition.provenance, definition.iter_limit), addition.relations)
        except ScallopError:
            return None


class SharedRun:
    """One clone's use of a shared session."""

    def __init__(self, template: _Template, addition: Addition, base: Base) -> None:
        self._session, program = template.session, template.session.program
        self._theirs = dict(zip(addition.relations, template.relations, strict=True))
        ours = {theirs: own for own, theirs in self._theirs.items()}
        self._facts = {self._theirs.get(name, name): facts for name, facts in addition.facts.items()}
        self.unused = base.blanks.keys() - self._theirs.keys()
        """The relations that are only declared, which the session does not know."""
        self.queries = [ours.get(name, name) for name in program.queries]
        self.visible = {ours.get(name, name) for name in program.visible_relations()}
        """The relations that it can compute."""

    def compute(
        self, relations: Sequence[str], like: Any, draw_seed: Callable[[], int]
    ) -> dict[str, RelationResult] | None:
        """None if it fails. The clone must then run by itself, so that the error has its own names and places."""
        if not self.visible.issuperset(relations):
            return None
        # In the outline's order, so that clones which ask for the same relations share their circuits.
        ordered = [*sorted(set(relations) - self._theirs.keys()), *(name for name in self._theirs if name in relations)]
        outputs = dict.fromkeys(self._theirs.get(name, name) for name in ordered)
        try:
            batch = replace(batch_of([self._facts], like), facts_vary=False)
            return dict(zip(ordered, self._session.compute(batch, outputs, draw_seed=draw_seed), strict=True))
        except ScallopError:
            return None
