"""Circuits past any statevector, from the command and the client, through real services."""

import json

import pytest

from support.layered_circuits import energy, qaoa, ring
from support.sample_results import client_of

RING = """
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

n, layers = params.get("n_qubits", 60), params.get("n_layers", {layers})
t, circuit = ParameterVector("t", 2 * layers), QuantumCircuit(n)
circuit.h(range(n))
for layer in range(layers):
    circuit.rzz(t[2 * layer], range(n), [*range(1, n), 0])
    circuit.rx(t[2 * layer + 1], range(n))
terms = [("ZZ", [q, (q + 1) % n], 1 / n) for q in range(n)]
nuclei_observable = SparsePauliOp.from_sparse_list(terms, n)
"""
SHORT = {"training": {"restarts": 6}}


@pytest.fixture
def scripts(tmp_path):
    paths = {layers: tmp_path / f"p{layers}.py" for layers in (1, 2, 14)}
    for layers, path in paths.items():
        path.write_text(RING.format(layers=layers))
    return paths


@pytest.fixture
def command(server, tmp_path):
    def run(*arguments):
        done = server.command(*arguments, "--server", server.grpc_address, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    return run


def test_trained_angles_bind_in_qiskit_and_come_back_through_around(command, scripts, tmp_path):
    text = command("analyze", "p2.py", "--angles", "best.json", "--report", "page.html")
    assert "60 qubits were simulated here by" in text
    assert "simulated here by" in (tmp_path / "page.html").read_text()
    angles = json.loads((tmp_path / "best.json").read_text())
    assert energy(*qaoa(ring(8), 2), angles) == pytest.approx(-2 / 3, abs=1e-6)
    again = command("analyze", "p2.py", "--around", "best.json", "--init", "normal:1e-6", "--json")
    assert json.loads(again)["results"]["gradients"]["cost_mean"] == pytest.approx(-2 / 3, abs=1e-6)


def test_a_study_and_a_comparison_reach_such_widths(server, scripts):
    with client_of(server) as client:
        settings = {"scaling": {"qubits": [32, 48, 64, 96]}}
        study = client.analyze(scripts[14], analyses=["scaling"], settings=settings, samples=16)
        compared = client.compare([scripts[1], scripts[2]], analyses=["training"], settings=SHORT)
    assert [point.engine for point in study.scaling.points] == ["algebra"] * 4
    assert compared.finding.startswith("p2")


def test_lint_says_that_no_machine_is_needed(server, scripts):
    done = server.command("lint", str(scripts[14]), "--server", server.grpc_address)
    assert "can be simulated exactly by" in done.stderr
