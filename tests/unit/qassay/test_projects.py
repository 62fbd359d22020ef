"""A script that imports from above its folder: what is sent, and that it then runs."""

import json
import os
import sys
import tempfile
from pathlib import Path

import pytest

from qassay.files.source import read_source
from qassay.v1.runner_pb2 import File, Source
from qassay_engine.errors import QassayError
from qassay_runner.scripts.layout import main_module, move_in
from qassay_runner.validation import accept_source

MODEL = "src/model/__init__.py src/model/layers.py"


@pytest.fixture
def project(tmp_path, monkeypatch):
    root = tmp_path / "home" / "project"
    for name, text in {
        "pyproject.toml": "",
        "common.py": "x = 'common'; DATA = 'table.csv', 'runs'",
        "table.csv": "",
        "numpy.py": "x = 'hidden'",
        "colorsys.py": "x = 'hidden'",
        "twin.py": "x = 'far'",
        "unused.py": "",
        "lib/extra.py": "x = 'extra'",
        "src/model/__init__.py": "from .layers import x",
        "src/model/layers.py": "x = 'layers'",
        "src/model/unused.py": "",
        "src/model/demos/__init__.py": "",
        "runs/a/twin.py": "x = 'near'",
        "runs/a/own.csv": "",
        "../outside.py": "",
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "link.py").symlink_to(root / "table.csv")
    (root / "out.py").symlink_to(root.parent / "outside.py")
    # Moving in changes all of these.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {**os.environ, "HOME": str(root.parent)})
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # A workflow that another test ran leaves its own `src` within reach.
    monkeypatch.setattr(sys, "path", [p for p in sys.path if not Path(p, "src").is_dir()])
    for name in [name for name in sys.modules if name.partition(".")[0] == "src"]:
        monkeypatch.delitem(sys.modules, name)
    loaded = set(sys.modules)
    yield root
    for name in sys.modules.keys() - loaded:
        if str(tmp_path) in repr(sys.modules[name]):
            del sys.modules[name]


def read(script, code):
    script.write_text(code)
    return read_source(script)


def sent(source):
    return source.folder, " ".join(file.path for file in source.files)


def run(source, scratch):
    accept_source(source)
    scratch.mkdir()
    move_in(str(scratch), source)
    with main_module(source) as namespace:
        exec(f"import os, sys; from pathlib import Path\n{source.code}", namespace)
    return namespace["x"]


@pytest.mark.parametrize(
    ("place", "code", "folder", "files", "expected"),
    [
        ("runs/a", "from common import x; 'own.csv'", "runs/a",
         "common.py runs/a/own.csv", "common"),
        ("runs/a", "from model import x", "runs/a", MODEL, "layers"),
        ("", "from model import x", "", MODEL, "layers"),
        ("runs/a", "from src.model.layers import x", "runs/a", MODEL, "layers"),
        ("runs/a", "from twin import x; 'own.csv'", "", "own.csv twin.py", "near"),
        ("runs/a", "from runs.a.twin import x", "runs/a", "runs/a/twin.py", "near"),
        ("runs/a", "import numpy, colorsys; x = hasattr(colorsys, 'x')", "", "", False),
        (
            "runs/a",
            "sys.path.insert(0, '../..'); from twin import x",
            "runs/a",
            "runs/a/twin.py twin.py",
            "far",
        ),
        (
            "runs/a",
            "sys.path.insert(0, os.path.dirname(__file__)); from twin import x",
            "",
            "twin.py",
            "near",
        ),
        ("src/model/demos", "from ..layers import x", "src/model/demos",
         "src/model/__init__.py src/model/demos/__init__.py src/model/layers.py", "layers"),
        ("runs/a", "from ...common import x", "runs/a", "common.py", "common"),
        ("runs/a", "from .twin import x", "runs/a", "runs/a/twin.py", "near"),
    ],
)  # fmt: skip
def test_only_what_is_imported_is_sent(project, tmp_path, place, code, folder, files, expected):
    source = read(project / place / "main.py", code)
    assert sent(source) == (folder, files)
    assert run(source, tmp_path / "scratch") == expected


@pytest.mark.parametrize(
    "line",
    [
        "sys.path.insert(0, '../lib')",
        "ROOT = Path(__file__).resolve().parent.parent; sys.path.append(str(ROOT / 'lib'))",
        "sys.path += [f'{Path(__file__).parents[1]}/lib']",
        "sys.path.append(os.path.abspath(os.path.join(os.getcwd(), os.pardir, 'lib')))",
        "sys.path = [os.path.dirname(os.path.dirname(__file__)) + '/lib'] + sys.path",
        "sys.path.append('PROJECT/lib')",
    ],
)
@pytest.mark.parametrize("is_marked", [True, False])
def test_the_scripts_own_search_path_is_followed(project, tmp_path, line, is_marked):
    if not is_marked:
        (project / "pyproject.toml").unlink()
    code = line.replace("PROJECT", str(project)) + "\nfrom extra import x"
    source = read(project / "runs" / "main.py", code)
    assert sent(source) == ("runs", "lib/extra.py")
    (project / "lib" / "extra.py").unlink()
    assert run(source, tmp_path / "scratch") == "extra"


def test_a_file_above_does_not_hide_an_installed_library(project, tmp_path):
    sys.modules.pop("colorsys", None)
    code = "import colorsys; x = hasattr(colorsys, 'x')"
    source = Source(code=code, folder="a", files=[File(path="colorsys.py", content=b"x = 1")])
    assert run(source, tmp_path / "scratch") is False


def test_no_data_and_nothing_outside_the_project_is_sent(project):
    (project.parent / ".git").mkdir()
    code = "sys.path += ['..', '../..']; import outside, out, link; open('../table.csv'); p = p"
    assert sent(read(project / "runs" / "main.py", code + "; sys.path.append(p)")) == ("", "")


def test_the_home_folder_is_no_root(project):
    (project / "pyproject.toml").rename(project.parent / "pyproject.toml")
    assert sent(read(project / "main.py", "sys.path.append('..'); import outside")) == ("", "")


def test_without_a_marker_only_the_scripts_own_package_is_assumed(project):
    (project / "pyproject.toml").unlink()
    assert sent(read(project / "runs" / "main.py", "import common")) == ("", "")
    source = read(project / "src/model/demos/main.py", "import model")
    assert sent(source) == ("model/demos", MODEL.replace("src/", ""))


def test_a_notebook_is_sent_without_outputs_and_with_what_it_runs(project):
    def notebook(code):
        cell = {"cell_type": "code", "source": code, "outputs": ["PICTURE" * 200_000]}
        return json.dumps({"cells": [cell]})

    (project / "runs/a/setup.ipynb").write_text(notebook("%run twin"))
    source = read(project / "runs/a/main.ipynb", notebook("%run setup.ipynb\n%time import common"))
    assert sent(source) == ("runs/a", "common.py runs/a/setup.ipynb runs/a/twin.py")
    assert source.filename == "main.ipynb"
    assert source.ByteSize() < 1000


@pytest.mark.parametrize("folder", ["..", "/a", "a/", "a//b", "a/../b", ".git", "a\0", "b.py/c"])
def test_a_folder_must_be_a_plain_relative_path(folder):
    with pytest.raises(QassayError) as caught:
        accept_source(Source(code="pass", folder=folder, files=[File(path="b.py")]))
    assert caught.value.code == "invalid_request"
