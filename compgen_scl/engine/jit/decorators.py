"""How the engine's loops are compiled: once for an installation, and without the GIL."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import overload, register_jitable

from compgen_scl._collector import rare_collections
from compgen_scl.engine.jit.disk_cache import enable_checked_caching, taking_turns
from compgen_scl.engine.jit.inlining import InliningCompiler

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_ENGINE = "compgen_scl.engine."


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cached(njit(nogil=True, **_OPTIONS), function)


def lean_kernel(function: Function) -> Function:
    """Compile one that makes no arrays. It then counts no references, which costs more than a small gate does."""
    return cached(njit(nogil=True, _nrt=False, **_OPTIONS), function)


def subroutine(function: Function) -> Function:
    """Let kernels call a function, on the CPU or a GPU. Called from Python, or by the simulator, it stays Python."""
    return _inlined(function)


def summing_subroutine(function: Function) -> Function:
    """The same, for one whose sums may be taken in any order, which lets them use vector instructions."""
    return _inlined(function, fastmath={"reassoc"})


def _inlined(function: Function, **options: Any) -> Function:
    options |= {"forceinline": True, **_OPTIONS}
    on_cpu = options | {"pipeline_class": InliningCompiler}
    overload(function, on_cpu, strict=False, target="cpu")(lambda *_, **__: function)
    return cast(Function, register_jitable(**options)(function))


def cached(jit: Callable[[Any], Any], function: Function) -> Function:
    # Numba's cache notices a change to a kernel's own file only, so its name gets a digest of the files that it uses.
    function.__qualname__ += "_" + _digest(function.__module__)
    dispatcher = jit(function)
    # No folder can be written to, not even the user's cache; or the kernel is simulated.
    with suppress(RuntimeError, AttributeError):
        enable_checked_caching(dispatcher)
        lock = Path(dispatcher.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
        dispatcher.compile = partial(_compile_alone, dispatcher.compile, lock)
    return cast(Function, dispatcher)


def awaits_compiling(dispatcher: Any) -> bool:
    """Whether the cache on disk is in use, and has no version of a kernel yet."""
    folder = getattr(getattr(dispatcher, "stats", None), "cache_path", None)
    return bool(folder) and not any(Path(str(folder)).glob(f"*.{dispatcher.py_func.__qualname__}-*.nbi"))


def _compile_alone(compile: Callable[[Any], Any], lock: Path, signature: Any) -> Any:
    with taking_turns(lock), rare_collections(), event.install_listener("numba:compile", _NOTICE):
        return compile(signature)


class _Notice(event.Listener):
    """Compiling takes long enough to be taken for a hang."""

    _is_due = True

    def on_start(self, _: object) -> None:
        if self._is_due and sys.stderr and sys.stderr.isatty():
            print("Compiling the engine's kernels, once for this installation.", file=sys.stderr, flush=True)
        self._is_due = False

    def on_end(self, _: object) -> None:
        pass


_NOTICE = _Notice()


@cache
def _digest(module: str) -> str:
    """Of a module's source, and of those of the engine's modules whose functions and types it imports."""
    members = vars(sys.modules[module])
    used = {str(each.__module__) for each in members.values() if isinstance(each, FunctionType | type)}
    used |= {each.__name__ for each in members.values() if isinstance(each, ModuleType)}
    digests = [_digest(other) for other in sorted(used - {module}) if other.startswith(_ENGINE)]
    return hashlib.blake2b(Path(members["__file__"]).read_bytes() + "".join(digests).encode()).hexdigest()[:8]
