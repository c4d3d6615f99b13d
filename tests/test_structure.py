"""What keeps the source easy to find one's way in. import-linter holds the order of its layers."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import compgen_scl

SOURCES = sorted(Path(compgen_scl.__file__).parent.rglob("*.py"))


def nodes(kind):
    return [(path, node) for path in SOURCES for node in ast.walk(ast.parse(path.read_text())) if type(node) is kind]


def test_no_two_types_share_a_name():
    names = Counter(node.name.lstrip("_") for _, node in nodes(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_module_imports_anothers_private_name():
    imports = [(path, node) for path, node in nodes(ast.ImportFrom) if node.module.startswith("compgen_scl.")]
    private = [(path.name, alias.name) for path, node in imports for alias in node.names if alias.name[0] == "_"]
    assert private == []


@pytest.mark.slow
def test_a_program_without_tensors_runs_with_torch_unimportable_and_loads_no_task():
    script = """if True:
        import sys
        sys.modules["torch"] = None
        from compgen_scl.engine import Context
        context = Context("auto")
        context.add_program("rel edge = {0.5::(0, 1), 0.5::(1, 2)}")
        context.add_rule("path(a, c) = edge(a, c) or path(a, b) and edge(b, c)")
        context.run()
        assert context.relation("path")[1] == (0.25, (0, 2))
        assert "edge(1, 2)" in str(context.why("path(0, 2)"))
        assert not [name for name in sys.modules if name.startswith(("compgen_scl.tasks", "compgen_scl.training"))]
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_importing_the_engine_leaves_the_hosts_garbage_collector_as_it_was():
    script = """if True:
        import gc, weakref
        import compgen_scl.engine as engine
        class Node: pass
        cycle = Node()
        cycle.itself, watched = cycle, weakref.ref(cycle)
        gc.set_threshold(1234, 5, 6)
        engine.Context
        del cycle
        gc.collect()
        assert (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count(), watched()) == ((1234, 5, 6), True, 0, None)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
