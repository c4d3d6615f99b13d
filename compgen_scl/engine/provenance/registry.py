"""Provenances by name."""

from __future__ import annotations

import importlib
import runpy
import sys
from collections.abc import Callable

from compgen_scl.engine.provenance import numbers
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.base import Provenance, ScoreKind
from compgen_scl.engine.provenance.exact import DEFAULT_WORLDS, Exact, SampledWorlds
from compgen_scl.engine.provenance.numbers import SemiringProvenance
from compgen_scl.engine.provenance.semiring import Semiring
from compgen_scl.engine.provenance.topbottom import TopBottomK
from compgen_scl.engine.provenance.topk import AllProofs, NumberedTopK, TopK
from compgen_scl.engine.values.errors import new_error, unknown

_SEMIRINGS: dict[str, Semiring] = {
    "unit": numbers.Unit(),
    "tropical": numbers.Tropical(),
    "minmaxprob": numbers.MinMax(),
    "addmultprob": numbers.AddMult(),
    "diffminmaxprob": numbers.MinMax(),
    "diffaddmultprob": numbers.AddMult(),
    "diffmaxmultprob": numbers.MaxMult(),
    "diffnandmultprob": numbers.NandMult(),
    "diffnandminprob": numbers.NandMin(),
}
_PROOF_PROVENANCES: dict[str, Callable[[int, bool | None], TopK]] = {
    "proofs": lambda k, exclusive: AllProofs(sys.maxsize),
    "topkproofs": TopK,
    "topbottomkclauses": TopBottomK,
    "difftopkproofs": TopK,
    "difftopkproofsdebug": NumberedTopK,
    "difftopbottomkclauses": TopBottomK,
    "diffsamplekproofs": lambda k, exclusive: TopK(k, exclusive, sampled=True),
}


def find_provenance(
    name: str | Semiring, k: int, wmc_with_disjunctions: bool | None = None, worlds: int = DEFAULT_WORLDS
) -> Provenance:
    """Besides upstream's names, `package.module:Class` and `file.py:Class` name a `Semiring`."""
    for what, number in (("k", k), ("`worlds`", worlds)):
        if not isinstance(number, int) or number < 1:
            raise new_error(f"{what} is {number!r}", "Give a whole number of at least 1.")
    if isinstance(name, Semiring):
        return SemiringProvenance(name)
    if not isinstance(name, str):
        raise new_error(f"{name!r:.80} is not a provenance", "Give a name, or an instance of a subclass of `Semiring`.")
    if name in _SEMIRINGS:
        return SemiringProvenance(_SEMIRINGS[name])
    if name in _PROOF_PROVENANCES:
        return _PROOF_PROVENANCES[name](k, wmc_with_disjunctions)
    if name == "exact":
        return Exact()
    if name == "auto":
        return Auto(k, worlds)
    if name == "sampledworlds":
        return SampledWorlds(worlds)
    if ":" in name:
        return SemiringProvenance(_import_semiring(name))
    raise unknown("provenance", name, [*_SEMIRINGS, *_PROOF_PROVENANCES, "auto", "exact", "sampledworlds"])


def score_kind(provenance: str | Semiring) -> ScoreKind:
    """Say what kind of number a provenance gives, so that a task can choose a loss that suits it."""
    return find_provenance(provenance, k=1).score_kind


def depends_on_k(name: str) -> bool:
    return name in _PROOF_PROVENANCES and name != "proofs"


def _import_semiring(name: str) -> Semiring:
    place, _, class_name = name.rpartition(":")
    try:
        members = runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place))
        semiring = members[class_name]()
    except Exception as error:
        hint = "Write `file.py:Class` or `package.module:Class`, for a `Semiring` that takes no arguments."
        raise new_error(f"cannot load the provenance `{name}`: {type(error).__name__}: {error}", hint) from error
    if not isinstance(semiring, Semiring):
        raise new_error(f"`{name}` is not a semiring", "Make it a subclass of `compgen_scl.engine.Semiring`.")
    return semiring
