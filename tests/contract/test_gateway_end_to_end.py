"""Real scripts through the WebSocket of a real `qassay serve`."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.gateway_client import open_client
from support.servers import is_gone, wait_until

CASES = Path(__file__).parent.parent / "cases"
# Variances and their standard errors from a separate NumPy simulation.
EXPECTED = json.loads((CASES / "expected.json").read_text())
LONG_JOB = {
    "code": "from qiskit.circuit.library import efficient_su2\nqc = efficient_su2(18, reps=20)",
    "analyses": ["gradients"],
    "settings": {"samples": 4096, "method": "sampling"},
}


@pytest.fixture
def client(server):
    with open_client(server.ws_url, server.token) as connected:
        yield connected


def start_long_job(server, client):
    """Returns the process that is running the job."""
    client.send("trainability_start", job_id="long", **LONG_JOB)
    while client.until("trainability_progress")[-1]["analysis"] != "gradients":
        pass
    return max(server.workers(), key=lambda worker: worker.create_time())


@pytest.mark.parametrize("name", EXPECTED)
def test_scripts_give_the_reference_variances(client, name):
    expected = EXPECTED[name]
    client.send(
        "trainability_start",
        job_id=name,
        code=(CASES / name).read_text(),
        observable=expected["observable"],
        analyses=["gradients"],
        settings={"samples": 4096},
    )
    messages = client.until("trainability_result")
    assert messages[-1]["status"] == "complete", messages[-2:]
    assert messages[-1]["provenance"]["n_qubits"] == expected["n_qubits"]
    rows = messages[-1]["results"]["gradients"]["per_parameter"]
    assert len(rows) == expected["n_parameters"]
    low, high = np.transpose([row["variance_ci95"] for row in rows])
    error = np.hypot((high - low) / 3.92, expected["stderr"])
    deviation = np.abs([row["variance"] for row in rows] - np.array(expected["variances"]))
    np.testing.assert_array_less(deviation, 5 * error + 1e-12)


def test_inspect_places_parameters_on_gates_and_lines(client):
    code = (CASES / "reupload_products.py").read_text()
    reply = client.ask("trainability_inspect", code=code, request_id="r")
    assert (reply["framework"], reply["n_qubits"], reply["request_id"]) == ("qiskit", 2, "r")
    assert reply["observable_declared"] == "Z0 + 0.5 X1"
    last = {"source_index": 6, "parameter": "x", "gate": "RX", "qubits": [0], "line": 20}
    assert reply["param_gates"][-1] == last | {"cell": None, "cell_line": None}


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"code": "x = 1\ny = ("}, {"code": "compile_error", "line": 2}),
        ({"code": "x = 1\n\n1 / 0"}, {"code": "execution_error", "line": 3}),
        ({"observable": "Z0 Q1"}, {"code": "invalid_observable", "column": 3}),
    ],
)
def test_a_faulty_job_says_where_and_then_ends(client, fields, place):
    client.send("trainability_start", job_id="j", **LONG_JOB | fields)
    started, error, result = client.until("trainability_result")
    assert (started["type"], result["status"]) == ("trainability_started", "failed")
    assert error.items() >= {"type": "error", "job_id": "j", **place}.items()


def test_a_cancel_kills_the_job_and_keeps_its_provenance(server, client):
    worker = start_long_job(server, client)
    client.send("trainability_cancel", job_id="long")
    *_, reply, result = client.until("trainability_result")
    assert (reply["accepted"], result["status"]) == (True, "cancelled")
    assert result["provenance"]["settings"]["samples"] == 4096
    wait_until(lambda: is_gone(worker))


def test_closing_the_socket_kills_the_job(server, client):
    worker = start_long_job(server, client)
    assert not is_gone(worker)
    client.socket.close()
    wait_until(lambda: is_gone(worker))
