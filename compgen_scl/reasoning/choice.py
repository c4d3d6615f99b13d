"""Which engine runs a task's programs, and how. Either gives a module with the same methods."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from compgen_scl.engine import Module
from compgen_scl.engine.backends.evaluators.dispatch import backend_name
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS
from compgen_scl.engine.provenance.registry import find_provenance
from compgen_scl.errors import InputError
from compgen_scl.reasoning.bundle import Bundle
from compgen_scl.reasoning.substitute import Substitute


@dataclass(frozen=True)
class Reasoning:
    engine: str = "embedded"
    provenance: str = "difftopkproofs"
    k: int = 3
    substitute: Substitute | None = None
    worlds: int = DEFAULT_WORLDS
    wmc_with_disjunctions: bool | None = None

    def backend(self, device: str) -> str:
        """What evaluates the logic for tensors on a device: "cpu" or "cuda" kernels, "torch" or "scallopy"."""
        if self.engine != "embedded":
            return self.engine
        return backend_name(find_provenance(self.provenance, self.k), device)

    def load(self, file: Path, **options: Any) -> Module:
        """Load a program, or the user's substitute for it. `options` are `Module`'s, and override the run's."""
        names_k = any(options.get(name) for name in ("k", "train_k", "test_k"))
        usual = "difftopkproofs" if names_k and self.provenance == "auto" else self.provenance
        provenance, k = options.pop("provenance", usual), options.pop("k", self.k)
        is_replaced = self.substitute is not None and self.substitute.replaces == file and not options
        program = self.substitute.program if self.substitute and is_replaced else file
        if self.engine != "scallopy":
            return self._on_our_engine(program, provenance, k, options)
        from compgen_scl.reasoning.upstream import UpstreamModule

        for_proofs = partial(self._on_our_engine, program, "difftopkproofs", k, {})
        return cast(Module, UpstreamModule(program, provenance, k, options, for_proofs))

    def _on_our_engine(self, program: Path | Bundle, provenance: str, k: int, options: dict[str, Any]) -> Module:
        options = {"worlds": self.worlds, "wmc_with_disjunctions": self.wmc_with_disjunctions} | options
        module = Module(file=program if isinstance(program, Path) else None, provenance=provenance, k=k, **options)
        definition = module.ctx.definition
        if not definition.provenance.semantics.negates:
            raise InputError(f"the provenance `{provenance}` gives no probabilities. Choose one such as auto.")
        if isinstance(program, Bundle):  # Its items keep their own files' names and lines, for errors.
            module.ctx.definition = replace(definition, source=definition.source.with_items(program.items))
        return module
