"""compgen-scl's engine under scallopy's name, with scallopy's submodules. Each of them offers all of its names."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any as _Any

import compgen_scl.engine as _engine

_SUBMODULES = (
    *("attribute", "context", "forward", "function", "input_mapping", "input_output", "plugin", "plugin.plugin"),
    *("plugin.registry", "predicate", "provenance", "syntax", "tag_types", "value_types"),
)
# `compgen_scl.engine` keeps these out of its `import *`, and upstream has them in.
_ALSO_EXPORTED = "Any", "bool", "none", "natural", "boolean", "exclusion", "Provenance", "ScallopProvenance"

__all__ = [*_engine.__all__, *_ALSO_EXPORTED, "torch_tensor_enabled"]  # noqa: F822
__path__: list[str] = []


def __getattr__(name: str) -> _Any:
    if name not in __all__:
        raise AttributeError(f"compgen-scl stands in for scallopy here, and has no {name!r}")
    return getattr(_engine, name)


def __dir__() -> list[str]:
    return sorted(__all__)


def _add_submodule(name: str) -> None:
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(module).update(__all__=__all__, __getattr__=__getattr__, __dir__=__dir__)
    parent, _, own_name = name.rpartition(".")
    setattr(sys.modules[parent], own_name, module)


for _name in _SUBMODULES:
    _add_submodule(f"{__name__}.{_name}")
