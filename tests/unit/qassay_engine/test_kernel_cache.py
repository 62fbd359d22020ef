"""Kernels run, and are kept where they can be, whatever state their cache is in."""

import errno
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

from qassay_engine import compiling
from qassay_engine.errors import QassayError
from qassay_engine.gpu import binary, card

DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: content[:40] + bytes(len(content) - 40),
}


def is_loaded():
    """Runs a kernel as a new process would, and returns whether it came from the cache."""

    @compiling.kernel
    def double(number):
        return 2 * number

    assert double(21) == 42
    return bool(double.stats.cache_hits)


@pytest.fixture
def places(tmp_path, monkeypatch):
    """Moves every folder that a cache may use. Each of them can then be spoilt."""
    names = "chosen", "code", "home", "tmp"
    places = SimpleNamespace(**{name: tmp_path / name for name in names})
    for folder in vars(places).values():
        folder.mkdir()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(places.chosen))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(places.chosen))
    monkeypatch.setattr(compiling, "__file__", str(places.code / "compiling.py"))
    monkeypatch.setenv("HOME", str(places.home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("QASSAY_GPU_CACHE_DIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(places.tmp))
    return places


def spoil(*folders):
    """Puts files in folders' places, since permissions would not stop root."""
    for folder in folders:
        folder.rmdir()
        folder.touch()


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_replaced(places, damage):
    assert not is_loaded()
    for path in files_in(places.chosen):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


@pytest.mark.parametrize("spoilt_count", [1, 2, 3])
def test_the_first_writable_folder_keeps_a_kernel(places, spoilt_count):
    folders = list(vars(places).values())
    spoil(*folders[:spoilt_count])
    assert [is_loaded(), is_loaded()] == [False, True]
    assert [folder for folder in folders if files_in(folder)] == [folders[spoilt_count]]


def test_a_kernel_runs_with_no_folder_at_all(places):
    spoil(*vars(places).values())
    assert [is_loaded(), is_loaded()] == [False, False]


def test_a_full_disk_keeps_no_part_of_a_file(places, monkeypatch):
    def fill(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert not is_loaded()
    assert not files_in(places.chosen.parent)


def test_a_temporary_folder_that_others_can_write_is_not_trusted(places):
    spoil(places.chosen, places.code, places.home)
    assert not is_loaded()
    (folder,) = places.tmp.iterdir()
    folder.chmod(0o777)
    assert not is_loaded()


@pytest.fixture
def gpu_kernels(monkeypatch):
    monkeypatch.setattr(binary, "_compile", lambda *_: bytes(range(200)))
    return lambda: binary.compiled_kernels(SimpleNamespace(getVersion=lambda: (13, 0)), 90)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_gpu_kernels_are_replaced(places, gpu_kernels, damage):
    path = gpu_kernels()
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert gpu_kernels().read_bytes() == bytes(range(200))


def test_gpu_kernels_need_no_home(places, gpu_kernels):
    spoil(places.home)
    assert gpu_kernels().is_relative_to(places.tmp)


def test_cupy_gets_a_folder_of_its_own_or_its_setting_is_named(places, monkeypatch):
    (places.code / "cupy.py").write_text(
        "import os\nos.makedirs(os.environ['CUPY_CACHE_DIR'], exist_ok=True)"
    )
    monkeypatch.syspath_prepend(places.code)
    monkeypatch.setitem(sys.modules, "cupy", None)
    del sys.modules["cupy"]
    spoil(places.home)
    monkeypatch.setenv("HOME", str(places.home / "none"))
    monkeypatch.setenv("CUPY_CACHE_DIR", str(places.home / "cupy"))
    with pytest.raises(QassayError, match=r"home/cupy.*Set CUPY_CACHE_DIR"):
        card.import_cupy()
    del os.environ["CUPY_CACHE_DIR"]
    assert card.import_cupy()
