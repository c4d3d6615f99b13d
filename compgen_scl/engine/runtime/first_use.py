"""On an installation's first use, compile a provenance's kernels in a second process, while this one does the rest.

Numba compiles one function at a time, so a thread would not help. The two processes meet in the cache on disk, where
each waits for a kernel that the other has begun. Nothing depends on the second one, and it ends when the first does.
"""

from __future__ import annotations

import atexit
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen

import numpy as np

from compgen_scl.engine.backends.batch import CircuitBatch
from compgen_scl.engine.backends.cpu import CpuBackend
from compgen_scl.engine.backends.evaluators.base import EvaluationOptions
from compgen_scl.engine.backends.evaluators.dispatch import evaluator, runs_in_kernels
from compgen_scl.engine.circuit.circuit import FIRST_INPUT, OR, UNGROUPED, Circuit
from compgen_scl.engine.circuit.pruning import copy_gates
from compgen_scl.engine.jit.decorators import awaits_compiling
from compgen_scl.engine.provenance.auto import Auto
from compgen_scl.engine.provenance.base import Provenance
from compgen_scl.engine.provenance.exact import Exact
from compgen_scl.engine.values.limits import Limits

_has_looked = False


def compile_ahead(provenance: Provenance) -> None:
    """Start the second process, if this is the first use."""
    global _has_looked
    if _has_looked or not (provenance.semantics.tagged and runs_in_kernels(provenance)):
        return
    _has_looked = True
    # Where Python is embedded in an application, its executable is that application.
    if awaits_compiling(copy_gates) and (os.cpu_count() or 1) > 1 and Path(sys.executable).name.startswith("python"):
        task = pickle.dumps((provenance, "float32" if "torch" in sys.modules else "float64"))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        with suppress(OSError):
            command = [sys.executable, "-P", "-m", __name__, task.hex()]
            process = Popen(command, env=environment, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
            atexit.register(process.wait)
            atexit.register(process.kill)


def _use_once(provenance: Provenance, dtype: str) -> None:
    """The first process goes from grounding to evaluation, so this one goes the other way."""
    left, right, gate = range(FIRST_INPUT, FIRST_INPUT + 3)
    # `left and right`, as its code. A builder would need the kernels that the first process is compiling.
    circuit = Circuit.of(np.array([2, 1, 1, 1, UNGROUPED, UNGROUPED, 0, 1, OR, 1, 0, left, right, gate], np.uint32))
    provenance = Exact() if isinstance(provenance, Auto) else provenance
    evaluate = evaluator(provenance, CircuitBatch([circuit]), EvaluationOptions(CpuBackend, Limits()))
    evaluation = evaluate(np.full((1, 2), 0.5, dtype), lambda: 1)
    evaluation.gradient(evaluation.values)
    provenance.rewrite(circuit, Limits())


if __name__ == "__main__":
    _use_once(*pickle.loads(bytes.fromhex(sys.argv[1])))
