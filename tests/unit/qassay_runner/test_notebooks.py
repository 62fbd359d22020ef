"""How a notebook becomes a script, and what its magics then do."""

import json
import os
import sys
import traceback
from pathlib import Path

import pytest

from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_frontends import hooks
from qassay_frontends.notebooks import as_script, cell_of, is_notebook, place_name
from qassay_runner.scripts.layout import main_module
from qassay_runner.scripts.stand_ins import install_stand_ins


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    yield
    sys.modules.pop("written", None)


def notebook(*cells, **fields):
    """A cell that is None holds text."""
    cells = [
        {"cell_type": "code", "source": cell.splitlines(keepends=True), "outputs": ["PICTURE"]}
        if cell is not None
        else {"cell_type": "markdown", "source": ["PROSE"]}
        for cell in cells
    ]
    return json.dumps({"cells": cells, "nbformat": 4, **fields})


def run(*cells, notes=None):
    script = as_script(notebook(*cells))
    note = [].append if notes is None else notes.append
    with hooks.scope(), main_module(Source(code=script)) as namespace:
        install_stand_ins(note)
        exec(compile(script, "script.py", "exec"), namespace)
    return namespace


@pytest.mark.parametrize("text", ["x = 1\n%time", '{"a": 1}', "", "OPENQASM 3;"])
def test_other_text_is_unchanged(text):
    assert as_script(text) == text
    assert not is_notebook(text)
    assert (cell_of(text, 2), place_name(text, 2)) == (None, "line 2")


def test_only_code_is_kept_and_converting_again_changes_nothing():
    script = as_script("\ufeff" + notebook(None, "x = 1"))
    assert is_notebook(script)
    assert "PICTURE" not in script
    assert "PROSE" not in script
    assert as_script(script) == script


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["%matplotlib inline\n!echo it's (\nx = 1"], 1),
        (["x = 1\nif x:\n    !pip install \\\n  cirq\nelse:\n    %pip list\nx += 1"], 2),
        (["out = !ls\na, b = 1, 2\nx = a != b"], True),
        (["len?\n?len\nstr.join??\nx = 1  # Why?"], 1),
        (["%time x = max(\n  1, 2)\ny = %time x + 1\nx *= y"], 6),
        (["\n%%time\n%env A=b c\nimport os\nx = os.environ['A']"], "b c"),
        (["%%capture shown\nx = 1", "shown.show()"], 1),
        (["x = 1", "%%bash\nx = 2", "%%capture\n%%html\n<b>"], 1),
        (["%%writefile written.py\nVALUE = '%d' % 3", "from written import VALUE as x"], "3"),
        (
            [
                "%%writefile a\n1",
                "%%writefile -a a\n2",
                "from pathlib import Path\nx = Path('a').read_text()",
            ],
            "1\n2\n",
        ),
        (["pip install -q qiskit", "ls", "pip = 3\nx = pip - 1\n!ls"], 2),
        (["async def f(n): return n\né = 1; x = await f(await f(2)) + 1"], 3),
        (["x = 1", "from __future__ import annotations\ndef f(a: Unknown): pass"], 1),
        (["x = 1", "global x\nx = 2"], 2),
        (["  # Note.\n    x = 1\n    if x:\n        x = 2"], 2),
        (['!ls\nx = """\n%time\n!ls\nwhat?\n"""'], "\n%time\n!ls\nwhat?\n"),
        (["!ls\nx = (7  # )\n  % 4\n  != 3, 7 \\\n%4, '(')\n!ls"], (False, 3, "(")),
        (["x = 1\r\n!ls\r\nx = 2"], 2),
        (["display(1, raw=True)\nget_ipython().run_line_magic('matplotlib', 'inline')\nx = 1"], 1),
    ],
)
def test_cells_compute_what_they_do_in_jupyter(cells, expected):
    assert run(*cells)["x"] == expected


def test_run_and_cd_reach_the_files_beside_a_notebook():
    Path("sub").mkdir()
    Path("sub/model.py").write_text("import sys\nn = int(sys.argv[1])\ndef width(): return n")
    Path("sub/more.ipynb").write_text(notebook("%time m = n + 1"))
    found = run("%cd sub\n%run model 3\n%run ./more.ipynb", "n = 9\nx = width(), m")
    assert found["x"] == (3, 4)


def test_what_is_left_out_is_noted_once_and_without_its_arguments():
    notes = []
    run(
        "%matplotlib inline\n!pip install a\n!get KEY\n!get\n%store -r\n%cd /no", "%%R", notes=notes
    )
    assert notes == [
        "The notebook's shell commands were not run.",
        "The notebook's %store was not run.",
        "A %cd was skipped, since its folder was not sent with the notebook.",
        "The notebook's %%R cells were not run.",
    ]


def test_a_shell_commands_output_is_not_taken_for_empty():
    with pytest.raises(TypeError, match="shell command"):
        run("names = !ls\nfor name in names: pass")


@pytest.mark.parametrize(
    ("cell", "error", "line"),
    [
        ("%%time\n!a \\\n b\n1 / 0", ZeroDivisionError, 4),
        ("# Cell 9, of 1 lines.\n1 / 0", ZeroDivisionError, 2),
        ('x = 1\ny = """', SyntaxError, 2),
        ("\n\nreturn", SyntaxError, 3),
    ],
)
def test_a_failure_is_placed_in_its_cell_and_text_cells_count(cell, error, line):
    cells = None, "open('reached', 'w').close()\n", "", cell, '"""'
    with pytest.raises(error) as caught:
        run(*cells)
    number = traceback.extract_tb(caught.tb)[-1].lineno
    assert place_name(as_script(notebook(*cells)), number) == f"cell 4, line {line}"
    assert Path("reached").exists()


def test_format_3_is_read():
    cells = [{"cell_type": "heading"}, {"cell_type": "code", "input": ["x = 1\n", "y = 2"]}]
    script = as_script(json.dumps({"metadata": {}, "worksheets": [{"cells": cells}]}))
    assert cell_of(script, script.splitlines().index("y = 2") + 1) == (2, 2)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (notebook("x = 1")[:-9], "compile_error", "not valid JSON"),
        ('{"cells": [3]}', "compile_error", "no list of cells"),
        ('{"nbformat": 4}', "compile_error", "no list of cells"),
        (notebook(metadata={"kernelspec": {"language": "julia"}}), "unsupported_language", "julia"),
    ],
)
def test_an_unusable_notebook_is_refused(text, code, words):
    with pytest.raises(QassayError, match=words) as caught:
        as_script(text)
    assert caught.value.code == code
