"""Compile a subroutine only as far as a kernel needs in order to inline it.

Numba would optimise each subroutine, with all that it calls, and turn it into machine code that nothing ever runs. The
innermost code would then be compiled again for each level of calls, which doubles the time that a deep kernel takes.
"""

from __future__ import annotations

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnfinishedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Numba has no public way to stop here. If it renames these steps, it takes them again, and is only slower."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Callers link in a copy. In the original, LLVM is told that the machine code is somewhere else."""
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                self._shared_module.get_function(function.name).linkage = "linkonce_odr"
                function.linkage = "available_externally"
        super()._finalize_final_module()


class InliningCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _UnfinishedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
