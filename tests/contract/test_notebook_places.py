"""Wherever a person would see a line of a notebook, they see its cell."""

import json

import pytest

import qassay
from support.gateway_client import open_client
from support.sample_results import analyze

SETUP = "from qiskit.circuit import Parameter, QuantumCircuit\nqc = QuantumCircuit(1)"
GATES = "qc.ry(Parameter('a'), 0)\nqc.rz(Parameter('b'), 0)\nnuclei_observable = 'Z0'"


def notebook(*sources):
    """The first cell is text, so the sources are cells 2, 3 and so on."""
    cells = [{"cell_type": "code", "source": source} for source in sources]
    return json.dumps({"cells": [{"cell_type": "markdown", "source": "# Title"}, *cells]})


@pytest.fixture
def run(server, tmp_path):
    def command(text, *arguments):
        (tmp_path / "n.ipynb").write_text(text)
        return server.command(*arguments, "--server", server.grpc_address, cwd=tmp_path)

    return command


def test_a_result_names_cells(server, tmp_path):
    found = analyze(server, notebook(SETUP, GATES), None, name="n.ipynb")
    assert [(row.cell, row.cell_line) for row in found.gradients.per_parameter] == [(3, 1), (3, 2)]
    assert "Cell:line" in str(found)
    assert "3:2        qc.rz(" in str(found)
    found.report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert '"q-cell">Cell 3</div>\n<div class="q-gate"><small>1</small>' in page
    assert "<td>3:1</td>" in page
    assert "# Cell" not in page


def test_a_workers_errors_name_cells(server):
    opaque = "from qiskit.circuit import Gate; qc.append(Gate('opaque', 1, []), [0])"
    with pytest.raises(qassay.QassayError, match=r"^Cell 4, line 1 uses 'opaque'"):
        analyze(server, notebook(SETUP, GATES, opaque), None, name="n.ipynb")
    found = analyze(
        server, notebook(SETUP, GATES, "qc.t(0); qc.h(0)"), None, name="n.ipynb", method="ppe"
    )
    assert "on cell 4, line 1" in found.errors["gradients"].message


def test_the_command_places_an_error_in_its_cell(run):
    done = run(notebook(SETUP, "x = 1\n1 / 0"), "analyze", "n.ipynb", "--json")
    assert "n.ipynb:cell 3, line 2: Error: ZeroDivisionError" in done.stderr
    assert (json.loads(done.stdout)["cell"], json.loads(done.stdout)["cell_line"]) == (3, 2)


def test_lint_finds_a_notebook_in_a_folder_and_reads_its_comments(run):
    def lint(gates, *arguments):
        return run(notebook(SETUP, gates), "lint", ".", "--select", "TRN004", *arguments).stdout

    assert lint(GATES).startswith("n.ipynb:cell 3, line 2: TRN004 b in RZ")
    [row] = json.loads(lint(GATES, "--format", "json"))
    assert (row["cell"], row["cell_line"]) == (3, 2)
    assert "line=1,title=TRN004 Dead parameter::Cell 3, line 2: b" in lint(
        GATES, "--format", "github"
    )
    assert lint(GATES.replace("'b'), 0)", "'b'), 0)  # noqa: TRN004")) == ""


def test_the_websocket_takes_a_notebook_and_names_cells(server):
    with open_client(server.ws_url, server.token) as socket:
        inspected = socket.ask("trainability_inspect", code=notebook(SETUP, GATES))
        error = socket.ask("trainability_lint", code=notebook(SETUP, "1 / 0"))
    assert [(row["cell"], row["cell_line"]) for row in inspected["param_gates"]] == [(3, 1), (3, 2)]
    assert (error["code"], error["cell"], error["cell_line"]) == ("execution_error", 3, 1)
