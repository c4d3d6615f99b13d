"""Scallop on tensors, behind scallopy's API: `import compgen_scl.engine as scallopy`.

Each name is imported when it is first used, so that a program without tensors runs without torch.
"""

from __future__ import annotations

import typing as _typing
from functools import cache as _cache
from importlib import import_module as _import_module

from compgen_scl._collector import importing as _importing

if _typing.TYPE_CHECKING:
    from compgen_scl.engine.api.exports import *  # noqa: F403
    from compgen_scl.engine.api.module import Module
    from compgen_scl.engine.builtins.plugins import Plugin, PluginRegistry
    from compgen_scl.engine.debugging.profile import Profile
    from compgen_scl.engine.debugging.why import Derivation
    from compgen_scl.engine.debugging.why_not import Absence
    from compgen_scl.engine.runtime.world import World

    ForwardFunction = ScallopForwardFunction = Module

# fmt: off
__all__ = [  # noqa: RUF022, F405
    "Context", "Module", "InputMapping", "CSVFileOptions", "io", "Sample", "FactBatch", "Inference", "Row", "Fact",
    "foreign_function", "foreign_predicate", "Facts", "GenericTypeParameter",
    "foreign_attribute", "Plugin", "PluginRegistry", "ForeignFunction", "ForeignPredicate", "ForeignAttributeProcessor",
    "Semiring", "ScoreKind", "score_kind", "Precision", "measure", "Measurement",
    "World", "Proof", "Derivation", "Absence", "Profile", "Limits", "ScallopError", "ScallopWarning",
    "ScallopContext", "ForwardFunction", "ScallopForwardFunction", "Map", "Generic", "ff", "fp",
    "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize",
    "f32", "f64", "char", "String", "Symbol", "Entity", "DateTime", "Duration", "Tensor",
    "Number", "Float", "Integer", "SignedInteger", "UnsignedInteger",
    "alias_scallopy", "AstNode", "AstTypeNode", "prob", "diff_prob", "exclusive_prob", "exclusive_diff_prob",
]
# fmt: on

_ELSEWHERE = {
    **dict.fromkeys(["Module", "ForwardFunction", "ScallopForwardFunction"], ("api.module", "Module")),
    "Plugin": ("builtins.plugins", "Plugin"),
    "PluginRegistry": ("builtins.plugins", "PluginRegistry"),
    "World": ("runtime.world", "World"),
    "Profile": ("debugging.profile", "Profile"),
    "Derivation": ("debugging.why", "Derivation"),
    "Absence": ("debugging.why_not", "Absence"),
}
"""The names that `api/exports.py` leaves out, because they need torch or are seldom used."""


@_cache
def _names_in(module: str) -> dict[str, _typing.Any]:
    with _importing():
        return vars(_import_module(f"{__name__}.{module}"))


def __getattr__(name: str) -> _typing.Any:
    module, own_name = _ELSEWHERE.get(name, ("api.exports", name))
    if not name.startswith("_") and own_name in _names_in(module):
        return globals().setdefault(name, _names_in(module)[own_name])
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
