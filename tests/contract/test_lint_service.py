"""The lint service over real sockets: by gRPC, and through the gateway."""

import subprocess
import sys

import pytest
from qiskit import qasm3
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.circuit.library import efficient_su2

import qassay
from qassay_frontends.qasm.program import read_program
from support.gateway_client import open_client
from support.servers import start_server

SCRIPT = """\
from qiskit.circuit import ParameterVector, QuantumCircuit
n = params.get("n", 2)
qc, t = QuantumCircuit(n), ParameterVector("t", n + 1)
qc.rz(t[n], 0)
for q in range(n):
    qc.ry(t[q], q)
"""
LONG_JOB = {
    "code": "from qiskit.circuit.library import efficient_su2\nqc = efficient_su2(20, reps=40)",
    "analyses": ["gradients"],
    "settings": {"samples": 4096, "method": "sampling"},
}


@pytest.fixture(scope="module")
def server():
    """Its budget is so long that no result depends on the machine's load."""
    with start_server(job_slots=1, job_threads=1, queue_size=0, lint_budget_seconds=30) as running:
        yield running


@pytest.fixture
def socket(server):
    with open_client(server.ws_url, server.token) as connected:
        yield connected


@pytest.fixture
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as connected:
        yield connected


def test_the_gateway_answers_with_the_protocols_message(socket):
    reply = socket.ask(
        "trainability_lint",
        code=SCRIPT,
        params={"n": 4},
        observable="preset:global_z",
        request_id="r",
    )
    assert (reply["type"], reply["request_id"]) == ("trainability_lint_result", "r")
    keys = ("code", "severity", "line", "source_indices")
    assert [[row[key] for key in keys] for row in reply["diagnostics"]] == [
        ["TRN001", "warning", None, []],
        ["TRN003", "info", None, []],
        ["TRN004", "info", 4, [0]],
    ]
    assert reply["diagnostics"][0]["citation"]["url"].startswith("https://doi.org/")
    assert reply["diagnostics"][2]["citation"] is None
    summary = reply["summary"]
    assert summary["dla"].items() >= {"status": "complete", "dimension": 6}.items()
    expected = {"n_qubits": 4, "n_parameters": 5, "observable": "Z0*Z1*Z2*Z3"}
    expected |= {"skipped_rules": [], "skipped_reason": None, "trn004": "complete"}
    assert summary.items() >= expected.items()


def test_the_scripts_own_observable_is_the_default(socket):
    reply = socket.ask("trainability_lint", code=SCRIPT + "nuclei_observable = 'Z0'")
    assert [row["line"] for row in reply["diagnostics"] if row["code"] == "TRN004"] == [4, 6]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"observable": "Z0 Q1"}, {"code": "invalid_observable", "column": 3}),
        ({"code": "x = 1\n1 / 0"}, {"code": "execution_error", "line": 2}),
        ({"code": SCRIPT + "qc.reset(0)"}, {"code": "unsupported_gate", "line": 7}),
        ({"code": " "}, {"code": "invalid_request"}),
        ({"budget_s": 0}, {"code": "invalid_request"}),
    ],
)
def test_a_fault_is_an_error_that_says_where(socket, fields, expected):
    reply = socket.ask("trainability_lint", **{"code": SCRIPT, "request_id": "r", **fields})
    assert reply.items() >= {"type": "error", "request_id": "r", **expected}.items()


def test_a_lint_is_answered_while_every_job_slot_is_busy(socket):
    def ask(kind, answer, **fields):
        socket.send(kind, **fields)
        return socket.until(answer)[-1]

    ask("trainability_start", "trainability_started", job_id="long", **LONG_JOB)
    refusal = ask("trainability_start", "error", job_id="more", **LONG_JOB)
    assert refusal["code"] == "trainability_busy"
    assert ask("trainability_lint", "trainability_lint_result", code=SCRIPT)["diagnostics"]
    assert ask("trainability_cancel", "trainability_cancelled", job_id="long")["accepted"]


def test_the_client_lints_a_circuit(client):
    report = client.lint(efficient_su2(4), "Z0")
    assert isinstance(report, qassay.LintReport)
    assert (report.diagnostics[0].code, report.summary.dla.name) == ("TRN002", "su(16)")


def test_a_spent_budget_gives_what_was_found_and_names_what_was_not(client):
    report = client.lint(efficient_su2(500), "preset:global_z", budget_seconds=1e-6)
    assert [found.code for found in report.diagnostics] == ["TRN001"]
    assert report.summary.skipped_rules == ["TRN002", "TRN003", "TRN006"]
    assert report.summary.trn004 == "skipped"


def test_the_worker_starts_without_numba():
    code = "import sys, qassay_lint.worker as w; w.warm_up('full'); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_doubt_about_how_the_file_was_read_is_a_note(client):
    block, circuit = QuantumCircuit(1, name="block"), QuantumCircuit(1)
    block.ry(Parameter("t"), 0)
    circuit.append(block.to_gate({block.parameters[0]: 2 * Parameter("x")}), [0])
    (warning,) = read_program(qasm3.dumps(circuit)).warnings
    assert warning in client.lint(qasm3.dumps(circuit), "Z0").summary.notes
