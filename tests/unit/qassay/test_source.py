"""Which files travel with a script."""

import pytest

from qassay.files.source import read_source
from qassay_engine.errors import QassayError


@pytest.fixture
def folder(tmp_path):
    root = tmp_path / "project"
    for name, text in {
        "helpers.py": "import constants",
        "constants.py": "open('table.csv')",
        "table.csv": "",
        "pkg/__init__.py": "from .layers import ring",
        "pkg/layers.py": "from . import gates; from .sub import deep",
        "pkg/gates.py": "(Path(__file__).parent / 'angles.txt').read_text()",
        "pkg/angles.txt": "",
        "pkg/sub/deep.py": "from ..shared import *",
        "pkg/shared.py": "",
        "pkg/unused.py": "",
        "lib/extra.py": "",
        "data/h_4.json": "",
        "data/h2.json": "",
        "data/private.json": "",
        ".env": "",
        ".git/config": "",
        "../outside.txt": "",
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "out.txt").symlink_to(tmp_path / "outside.txt")
    (root / "up").symlink_to(tmp_path)
    (root / "env.txt").symlink_to(root / ".env")
    (root / "alias.csv").symlink_to(root / "table.csv")
    (root / "data" / "loop").symlink_to(root)
    return root


def attached(folder, code, **options):
    (folder / "main.py").write_text(code)
    return " ".join(file.path for file in read_source(folder / "main.py", **options).files)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import numpy, helpers", "constants.py helpers.py table.csv"),
        (
            "from pkg import ring",
            "pkg/__init__.py pkg/angles.txt pkg/gates.py pkg/layers.py pkg/shared.py "
            "pkg/sub/deep.py",
        ),
        ("sys.path.append('lib'); import extra", "lib/extra.py"),
        ("importlib.import_module('lib.extra')", "lib/extra.py"),
        ("open('./data/h2.json'); open('alias.csv')", "alias.csv data/h2.json"),
        ("Path(__file__).parent / 'data' / 'h2.json'", "data/h2.json"),
        ("open(f'data/h_{n}.json')", "data/h_4.json"),
        ("open('data/h_%d.json' % n)", "data/h_4.json"),
        ("name = 'h2'; open('data/' + name + '.json')", "data/h2.json"),
        ("glob.glob('data/h*.json')", "data/h2.json data/h_4.json"),
        ("os.listdir('data')", "data/h2.json data/h_4.json data/private.json"),
        ("row['data']; print('*'); os.path.join('.', 'main.py', 'table.csv/x')", ""),
        ("['.env', '.git/config', 'env.txt', '../outside.txt', 'out.txt', 'up/outside.txt']", ""),
        ("import helpers(", ""),
    ],
)
def test_only_named_files_are_attached(folder, code, expected):
    assert attached(folder, code) == expected


def test_a_param_may_name_a_file(folder):
    assert attached(folder, "open(f'data/{m}.json')", params={"m": "h2"}) == "data/h2.json"


def test_too_much_data_names_the_largest_file(folder, monkeypatch):
    monkeypatch.setattr("qassay.files.source.MAX_FILES_BYTES", 100)
    (folder / "table.csv").write_text("x" * 101)
    with pytest.raises(QassayError, match=r"largest is table\.csv"):
        attached(folder, "import helpers")


@pytest.mark.parametrize(
    "content", ["\ufeff#\r\nx = 'é'\r\n".encode(), "# coding: latin-1\nx = 'é'\n".encode("latin-1")]
)
def test_a_script_is_decoded_as_python_would(tmp_path, content):
    (tmp_path / "a.py").write_bytes(content)
    source = read_source(tmp_path / "a.py", circuit_variable="qc")
    assert source.code.startswith("#")
    assert source.code.endswith("\nx = 'é'\n")
    assert (source.filename, source.circuit_variable) == ("a.py", "qc")


def test_an_unreadable_script_is_refused(tmp_path):
    with pytest.raises(QassayError, match="No such file"):
        read_source(tmp_path / "a.py")
    (tmp_path / "a.py").write_text("x = 1", encoding="utf-16")
    with pytest.raises(QassayError, match="Save it as UTF-8"):
        read_source(tmp_path / "a.py")
