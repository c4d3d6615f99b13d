import errno

import pytest

from compgen_scl.engine.jit import decorators, disk_cache

DAMAGE = {
    "emptied": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeroed in the middle": lambda content: content[: (half := len(content) // 2)] + bytes(64) + content[half + 64 :],
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


def compilations(*arguments):
    """How often a new process would compile a kernel, to call it with each argument."""
    double = decorators.kernel(lambda x: 2 * x)
    assert [repr(double(argument)) for argument in arguments] == [repr(2 * argument) for argument in arguments]
    return double.stats.cache_misses.total()


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"], ids=["index", "data"])
def test_a_damaged_kernel_is_compiled_again_once(tmp_path, files, damage):
    compilations(1)
    [file] = tmp_path.rglob(files)
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [compilations(1), compilations(1)] == [1, 0]


def test_one_signatures_code_is_not_taken_for_anothers(tmp_path):
    compilations(1, 0.25)
    for_integers, for_floats = sorted(tmp_path.rglob("*.nbc"))
    for_floats.write_bytes(for_integers.read_bytes())
    assert compilations(1, 0.25) == 1


def refusing(code):
    def refuse(*arguments, **options):
        raise OSError(code, "refused")

    return refuse


def test_a_lock_of_another_user_is_done_without(monkeypatch):
    monkeypatch.setattr(disk_cache.FileLock, "acquire", refusing(errno.EACCES))
    assert [compilations(1), compilations(1)] == [1, 0]


def test_a_kernel_that_cannot_be_saved_still_runs(monkeypatch):
    monkeypatch.setattr("os.replace", refusing(errno.ENOSPC))
    assert [compilations(1), compilations(1)] == [1, 1]
