"""scallopy's `Module`: a context that is built from arguments, as a differentiable layer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from compgen_scl.engine.api.context import Context
from compgen_scl.engine.api.layer import ProgramLayer
from compgen_scl.engine.builtins.attributes import ForeignAttributeProcessor
from compgen_scl.engine.builtins.interface import ForeignFunction, ForeignPredicate
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.values.limits import Limits


class Module(ProgramLayer):
    """A program as a differentiable layer.

    Its source is any of `file`, `program`, `relations`, `rules` and `facts`. `input_mappings` says which fact each
    element of a tensor stands for. It gives `output_relation`, laid out by `output_mapping`, or else a dict with each
    of `output_mappings`. Under `log_space`, inputs and outputs are logarithms. The program may call the Python code in
    `foreign_functions`, `foreign_predicates` and `foreign_attributes`.

    The provenance is `auto` unless one is named, and `precision` says how it found the last call's results. Naming
    only `k`, or `train_k` or `test_k`, which replace it in each mode, means `difftopkproofs`. Under
    `difftopkproofsdebug`, each sample's proofs follow the result.
    """

    def __init__(
        self,
        file: str | Path | None = None,
        program: str | None = None,
        relations: Iterable[tuple[str, Any]] | None = None,
        rules: Iterable[str] | None = None,
        facts: Mapping[str, Iterable[Any]] | None = None,
        provenance: str | Semiring | None = None,
        custom_provenance: Semiring | None = None,
        non_probabilistic: Iterable[str] | None = None,
        input_mappings: Mapping[str, Any] | None = None,
        output_relation: str | None = None,
        output_mapping: Any = None,
        output_mappings: Mapping[str, Any] | None = None,
        k: int | None = None,
        train_k: int | None = None,
        test_k: int | None = None,
        wmc_with_disjunctions: bool | None = None,
        early_discard: bool | None = None,
        iter_limit: int | None = None,
        retain_topk: Mapping[str, int] | None = None,
        jit: bool = False,
        jit_name: str = "",
        jit_recompile: bool = False,
        dispatch: str = "parallel",
        sparse_jacobian: bool = False,
        *,
        limits: Limits | None = None,
        log_space: bool = False,
        worlds: int = DEFAULT_WORLDS,
        retain_graph: bool = False,
        monitors: Sequence[str] = (),
        foreign_functions: Iterable[ForeignFunction] = (),
        foreign_predicates: Iterable[ForeignPredicate] = (),
        foreign_attributes: Iterable[ForeignAttributeProcessor] = (),
    ) -> None:
        """`early_discard`, `dispatch`, `sparse_jacobian`, `retain_graph` and `jit*` have no effect here."""
        if provenance is None:
            provenance = "auto" if (k, train_k, test_k) == (None, None, None) else "difftopkproofs"
        context = Context(
            provenance, custom_provenance, 3 if k is None else k, wmc_with_disjunctions, train_k, test_k,
            limits=limits, worlds=worlds, monitors=monitors,
        )  # fmt: skip
        for function in foreign_functions:
            context.register_foreign_function(function)
        for predicate in foreign_predicates:
            context.register_foreign_predicate(predicate)
        for attribute in foreign_attributes:
            context.register_foreign_attribute(attribute)
        if file is not None:
            context.import_file(file)
        if program is not None:
            context.add_program(program)
        for name, types in relations or ():
            context.add_relation(name, types)
        for rule in rules or ():
            context.add_rule(rule)
        context.set_non_probabilistic(non_probabilistic or ())
        for name, elements in (facts or {}).items():
            context.add_facts(name, elements)
        for name, mapping in (input_mappings or {}).items():
            context.set_input_mapping(name, mapping)
        for name, count in (retain_topk or {}).items():
            context.set_sample_topk_facts(name, count)
        context.set_iter_limit(iter_limit)
        outputs = output_mappings or {} if output_relation is None else {output_relation: output_mapping}
        super().__init__(context, outputs, log_space)
