import subprocess
from unittest.mock import MagicMock

import pytest

from compgen_scl.engine import Context
from compgen_scl.engine.jit.decorators import awaits_compiling, kernel
from compgen_scl.engine.runtime import first_use


def test_a_kernel_awaits_compiling_until_it_is_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    double = kernel(_double)
    assert awaits_compiling(double)
    assert double(1) == 2 and not awaits_compiling(double)


def _double(number):
    return 2 * number


@pytest.mark.slow
@pytest.mark.parametrize("provenance", ["auto", "topkproofs"])
def test_the_first_use_starts_one_process_that_can_do_its_job(provenance, monkeypatch):
    monkeypatch.setattr(first_use, "Popen", start := MagicMock())
    monkeypatch.setattr(first_use, "_has_looked", False)
    monkeypatch.setattr(first_use, "awaits_compiling", lambda _: True)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    for name in ("unit", provenance, provenance):
        context = Context(name)
        context.add_program("rel q()")
        context.run()
        assert start.call_count == (name != "unit")
    subprocess.run(*start.call_args.args, env=start.call_args.kwargs["env"], check=True)
