"""`Client.search`, on a real server."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from qassay import Client, QassayError, SearchResult
from qassay_cli.main import app

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / "examples" / "discovery" / "ghz.py"
GHZ = {"target": {"kind": "ghz", "n_qubits": 3}}


@pytest.fixture
def search(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(server.grpc_address, token=server.token) as client:

        def call(program=PROGRAM, config=GHZ, database="ghz.db", **options):
            return client.search(program, "state_synthesis", config, database=database, **options)

        yield call


def test_it_reports_progress_prints_nothing_and_resumes(search, capfd):
    seen = []
    first = search(max_evaluations=4, progress=seen.append)
    assert isinstance(first, SearchResult) and first.stopped_by == "evaluation_limit"
    assert [now.evaluation_count for now in seen] == [1, 2, 3, 4, 4]
    assert [now.fraction for now in seen] == [0.25, 0.5, 0.75, 1, 1]
    assert [now.confirming for now in seen] == [False] * 4 + [True]
    assert first.champion.audit.verdict == "consistent"
    assert first.champion.fitness == pytest.approx(10 - 0.1 * 2)  # GHZ needs two CX gates.
    assert first.champion.path.read_text() == first.champion.program
    assert first.picture.read_bytes().startswith(b"\x89PNG")

    seen.clear()
    same = {"target": {"kind": "ghz", "n_qubits": np.int64(3)}}
    again = search(PROGRAM.read_text(), same, max_evaluations=6, progress=seen.append)
    assert (seen[0].evaluation_count, again.evaluation_count) == (4, 6)
    assert capfd.readouterr() == ("", "")


def test_the_command_prints_the_same_result(search, server):
    search(max_evaluations=3)
    result = search(max_evaluations=3)  # Like the command's, this run reads saved records.
    arguments = ["search", str(PROGRAM), "-s", "target.kind=ghz", "-s", "target.n_qubits=3"]
    arguments += ["--db=ghz.db", "--max-evaluations=3", f"--server={server.grpc_address}"]
    text, as_json = (
        CliRunner().invoke(app, arguments + extra, env={"QASSAY_TOKEN": server.token}).stdout
        for extra in ([], ["--json"])
    )
    assert text == f"{result}\n"
    assert as_json == json.dumps(result.to_json()) + "\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time_limit": float("nan")}, "`time_limit` must be above 0"),
        ({"max_evaluations": 0}, "`max_evaluations` must be above 0"),
        ({"seed": -1}, "seed"),
        ({"config": {"target": {"qubits": 3}}}, "qubits"),
        ({"program": "ghz.py"}, "pass Path"),
        ({"program": Path("a.champion.py"), "database": "a.db"}, "champion would replace"),
        ({"database": "missing/ghz.db"}, "Cannot open"),
    ],
)
def test_a_faulty_request_is_refused_and_leaves_nothing(search, options, words):
    shutil.copy(PROGRAM, "a.champion.py")
    with pytest.raises(QassayError, match=words):
        search(**options)
    assert list(Path().iterdir()) == [Path("a.champion.py")]
