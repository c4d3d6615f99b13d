"""scallopy's `Context`: build a program piece by piece, run it, and read its relations."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from compgen_scl.engine.analysis.source import ProgramSource
from compgen_scl.engine.api.builder import ProgramBuilder
from compgen_scl.engine.api.definition import Definition, ProvenanceChoice
from compgen_scl.engine.api.evidence import Evidence
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.engine.provenance.precision import Precision
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topk import AllProofs, NumberedTopK
from compgen_scl.engine.runtime.measurement import timed
from compgen_scl.engine.values.errors import new_error, warning
from compgen_scl.engine.values.facts import Row, as_row
from compgen_scl.engine.values.limits import Limits

if TYPE_CHECKING:
    from compgen_scl.engine.api.clones import Family
    from compgen_scl.engine.api.context_run import ContextRun
    from compgen_scl.engine.api.layer import ProgramLayer
    from compgen_scl.engine.debugging.profile import Profile
    from compgen_scl.engine.debugging.proofs import Proof
    from compgen_scl.engine.debugging.why import Derivation
    from compgen_scl.engine.debugging.why_not import Absence
    from compgen_scl.engine.runtime.world import World

_PROBABILISTIC = "minmaxprob", "addmultprob", "topkproofs", "topbottomkclauses", "auto", "exact", "sampledworlds"


class Context(ProgramBuilder):
    """A program that is built piece by piece, run, and asked for its relations.

    With no provenance it is plain Datalog, and refuses a program that states probabilities: name "auto" for those.
    `seed` fixes whatever it samples, which otherwise follows torch's random state.

    Tags come back as floats. They are tensors if a given one needs gradients, or if one was given and the provenance's
    name starts with `diff`. Under `difftopkproofsdebug` a fact is `((probability, id), row)`, and a tag is
    `(probability, proofs)`, where a proof lists `(holds, id)`.
    """

    def __init__(
        self,
        provenance: str | Semiring | None = None,
        custom_provenance: Semiring | None = None,
        k: int = 3,
        wmc_with_disjunctions: bool | None = None,
        train_k: int | None = None,
        test_k: int | None = None,
        *,
        limits: Limits | None = None,
        worlds: int = DEFAULT_WORLDS,
        seed: int | None = None,
        monitors: Sequence[str] = (),
    ) -> None:
        warn_of_monitors("monitors", monitors)
        name = provenance if custom_provenance is None else custom_provenance
        choice = ProvenanceChoice(name, k, train_k, test_k, wmc_with_disjunctions, worlds)
        self.definition = Definition(ProgramSource(limits or Limits()), choice)
        _ = choice.provenance  # Which refuses an unknown name at once.
        self._seed, self._keeps_zeros = seed, False
        self._run: ContextRun | None = None
        self._computed: list[str] | None = None
        """The relations that have been computed since the last `run`, or None if the source has changed since."""
        self._family: Family | None = None
        """If it is a clone, those with which it shares work."""
        self._own_clones: Family | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_run": None, "_computed": None, "_family": None, "_own_clones": None}

    @property
    def provenance(self) -> str | Semiring:
        """The provenance's name, or the semiring that was given."""
        name = self.definition.choice.name
        return "unit" if name is None else name

    def set_early_discard(self, early_discard: bool = True) -> None:
        """Say whether rows whose tag is zero are left out of `relation`, as they are by default."""
        self._keeps_zeros = not early_discard

    def clone(
        self,
        provenance: str | Semiring | None = None,
        k: int | None = None,
        wmc_with_disjunctions: bool | None = None,
        monitors: Sequence[str] | None = None,
    ) -> Context:
        """Give an independent context with the same program and facts, under another provenance if one is named."""
        from compgen_scl.engine.api.clones import Family

        warn_of_monitors("monitors", monitors)
        given: dict[str, Any] = {"name": provenance, "k": k, "wmc_with_disjunctions": wmc_with_disjunctions}
        if self._own_clones is None or self._own_clones.source is not self._source:
            self._own_clones = Family(self._source)
        other = copy.copy(self)
        vars(other).update(vars(self), _family=self._own_clones)  # Unlike a pickled one, a clone keeps the results.
        if changes := {name: value for name, value in given.items() if value is not None}:
            other.definition = replace(self.definition, choice=replace(self.definition.choice, **changes))
            _ = other.definition.provenance
        return other

    def forward_function(
        self,
        output: str | None = None,
        output_mapping: Any = None,
        output_mappings: dict[str, Any] | None = None,
        dispatch: str = "parallel",
        jit: bool = False,
        jit_name: str = "",
        recompile: bool = False,
        sparse_jacobian: bool = False,
        *,
        retain_graph: bool = False,
        debug_provenance: bool = False,
    ) -> ProgramLayer:
        """Give a torch module that works as `Module` does. Facts and rules that this context gets later count too.

        The arguments after the mappings are accepted for compatibility with scallopy, and have no effect.
        """
        from compgen_scl.engine.api.layer import ProgramLayer

        warn_of_monitors("debug_provenance", debug_provenance)
        return ProgramLayer(self, output_mappings or {} if output is None else {output: output_mapping})

    # Running

    def run(self, relations: str | Sequence[str] | None = None) -> None:
        """Compute some relations: by default the queried ones, or all of them if there is no query."""
        self._run, self._computed = None, None
        with timed():
            run, outputs = self.current_run(), self.outputs(relations)
            # A context may declare many relations that it never fills. Those wait until they are asked for.
            idle = run.idle_relations()
            run.compute([name for name in outputs if name not in idle])
        self._computed = outputs

    def current_run(self) -> ContextRun:
        """What holds the results for the context as it now stands. It computes a relation when that is first needed."""
        last, definition = self._run, self.definition
        if last is not None and last.origin is definition:
            return last
        from compgen_scl.engine.api.context_run import ContextRun  # A module never needs it.

        is_same_source = last is not None and last.definition.source is definition.source
        self._run = ContextRun(definition, last.seed if last and is_same_source else self._seed, family=self._family)
        self._computed = [] if is_same_source and self._computed is not None else None
        return self._run

    def outputs(self, relations: str | Sequence[str] | None = None) -> list[str]:
        """The relations that `run` would compute."""
        return list(dict.fromkeys(as_row(relations or self.current_run().default_outputs())))

    def _run_for(self, relation: str, evidence: Evidence | None) -> ContextRun:
        run = self.current_run()
        run.check_name(relation)
        if evidence is not None:
            return run.given(evidence)
        if self._computed is None:
            raise new_error(f"`{relation}` is not computed", "Call `run()` after the last change to the context.")
        if relation not in self._computed:
            self._computed = [*self._computed, relation]
        return run

    def relation(self, relation: str, *, given: Evidence | None = None) -> list[Any]:
        """Give a relation's rows after `run`, sorted: bare under `unit`, and otherwise as `(tag, row)`.

        With evidence such as `given="wet() and not rain()"`, each tag is conditional on it. That needs no `run`.
        """
        return self._run_for(relation, given).relation(relation, self._keeps_zeros)

    def precision(self, relation: str, *, given: Evidence | None = None) -> Precision | None:
        """Say how the probability of each row that `relation` lists was found, and give its standard error.

        It is None under a provenance that does not aim at the true probability.
        """
        return self._run_for(relation, given).precision(relation, self._keeps_zeros)

    def likeliest_world(self, given: Evidence | None = None) -> World:
        """Give the likeliest way that all the uncertain facts could be, of those in which the evidence holds."""
        return self.current_run().likeliest_world({} if given is None else given)

    def computed_relations(self) -> list[str]:
        """The relations that the last `run` computed, and any that have been read since."""
        self.current_run()
        return list(self._computed or ())

    def relation_is_computed(self, relation: str) -> bool:
        """Whether it is among `computed_relations`."""
        return relation in self.computed_relations()

    def run_batch(
        self, inputs: Mapping[str, Sequence[Any]], output_relation: str | Sequence[str], parallel: bool = False
    ) -> list[list[Any]]:
        """For each sample, give what `relation` would once that sample's facts were added.

        A sample of an input is a list of facts, or `(facts, disjunctions)`. The output may be named for each sample.
        """
        from compgen_scl.engine.api.context_run import ContextRun

        samples, names = _batch_arguments(inputs, output_relation)
        if isinstance(self.definition.provenance, AllProofs | NumberedTopK):
            return [self._relation_with(sample, name) for sample, name in zip(samples, names, strict=True)]
        definition, source = self.definition, self.definition.source
        facts = [{name: definition.read_facts(name, *given) for name, given in sample.items()} for sample in samples]
        for name in inputs:
            source = source.with_input(name, next((fact.row for sample in facts for fact in sample[name]), None))
        run = ContextRun(replace(definition, source=source), self._seed, facts)
        run.compute(names)
        return [run.relation(name, self._keeps_zeros, sample) for sample, name in enumerate(names)]

    def _relation_with(self, sample: Mapping[str, tuple[Any, Any]], output: str) -> list[Any]:
        context = self.clone()
        for relation, given in sample.items():
            context.add_facts(relation, *given)
        return context.current_run().relation(output, self._keeps_zeros)

    # Debugging

    def proofs(self, relation: str, rows: Iterable[Any] | None = None, k: int | None = None) -> dict[Row, list[Proof]]:
        """Give the k best proofs of each row. They name the tagged facts, or all facts under `unit` and `proofs`."""
        return self.current_run().proofs(relation, rows, k)

    def why(self, relation: str, row: Any = None) -> Derivation:
        """Give the likeliest derivation of a row, which is written as `"path(0, _)"` or as `"path", (0, None)`."""
        return self.current_run().why(relation, row)

    def why_not(self, relation: str, row: Any = None) -> Absence:
        """Say how far each rule gets towards a missing row, which is written as for `why`."""
        return self.current_run().why_not(relation, row)

    def profile(self, relations: str | Sequence[str] | None = None) -> Profile:
        """Ground the relations, by default those that `run` computes, and say what each rule cost."""
        outputs = self.outputs(relations)
        for relation in outputs:
            self.definition.program.columns(relation)
        return self.current_run().profile(outputs)

    # The provenance

    def requires_tag(self) -> bool:
        """Whether facts are given as `(tag, row)`."""
        return self.definition.provenance.semantics.tagged

    def is_probabilistic(self) -> bool:
        """Whether tags are plain probabilities. As upstream has it, those of the `diff` provenances are not."""
        return self.provenance in _PROBABILISTIC

    def supports_disjunctions(self) -> bool:
        """Whether the provenance respects exclusive groups."""
        return self.definition.provenance.semantics.has_worlds


def warn_of_monitors(argument: str, value: object) -> None:
    if value:
        hint = "Ask a context's `why`, `why_not` or `profile` instead."
        warnings.warn(warning(f"this engine prints nothing for `{argument}`", hint), stacklevel=3)


def _batch_arguments(
    inputs: Mapping[str, Sequence[Any]], output_relation: str | Sequence[str]
) -> tuple[list[dict[str, tuple[Any, Any]]], list[str]]:
    """For each sample of `run_batch`, the facts and groups of each input, and the name of its output."""
    for name, batch in inputs.items():
        if not isinstance(batch, Sequence) or not all(isinstance(sample, Collection) for sample in batch):
            raise new_error(f"the input `{name}` is not a batch", "Give a list of facts for each sample.")
    sizes = {len(batch) for batch in inputs.values()}
    names = [output_relation] * max(sizes, default=0) if isinstance(output_relation, str) else list(output_relation)
    if sizes != {len(names)}:
        hint = "Give each input a list of facts for each sample, and name one output relation, or one for each."
        raise new_error("the inputs and outputs of `run_batch` do not have one number of samples", hint)

    def with_groups(given: Any) -> tuple[Any, Any]:
        return given if isinstance(given, tuple) and len(given) == 2 and isinstance(given[0], list) else (given, None)

    by_sample = zip(*inputs.values(), strict=True)
    return [dict(zip(inputs, map(with_groups, sample), strict=True)) for sample in by_sample], names
