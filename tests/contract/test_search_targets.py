"""Searches that need no program, on a real server. Qiskit checks the files that they write."""

import contextlib
import json
import runpy
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import CCXGate, CSwapGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from typer.testing import CliRunner

from qassay import Client, QassayError
from qassay_cli.main import app

ROOT = Path(__file__).parents[2]


@pytest.fixture
def client(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Client(server.grpc_address, token=server.token) as client:
        yield client


def written(bound):
    """Returns the circuit of the OpenQASM file, and checks that the Python file's is the same."""
    circuit = qasm2.load(bound.openqasm_path, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    built = runpy.run_path(str(bound.python_path))["build"]()
    assert Operator(built) == Operator(circuit) and not built.parameters
    return circuit


def history(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        tables = "candidates", "evaluations"
        return [db.execute(f"SELECT * FROM {name} ORDER BY 1, 2").fetchall() for name in tables]


def test_the_command_finds_a_toffoli_on_a_line_from_its_matrix_and_stops(client, server):
    np.save("gate.npy", Operator(CCXGate()).data)
    arguments = ["search", "--target=gate.npy", "--coupling=line", "--server", server.grpc_address]
    text, as_json = (
        CliRunner().invoke(app, arguments + extra, env={"QASSAY_TOKEN": server.token})
        for extra in ([], ["--json"])
    )
    assert text.exit_code == 0
    assert text.stdout.startswith("The best circuit found reaches the target with 8 two-qubit")
    result = json.loads(as_json.stdout)
    assert (result["stopped_by"], result["database"]) == ("no_gain", "gate.line.seed0.db")
    circuit = QuantumCircuit.from_qasm_file(result["champion"]["bound"]["openqasm_path"])
    assert Operator(circuit).equiv(CCXGate(), atol=1e-12, rtol=0)
    pairs = [{circuit.find_bit(q).index for q in step.qubits} for step in circuit.data]
    assert {0, 2} not in pairs and circuit.count_ops()["cx"] == 8 and circuit.size() < 36


def test_a_search_that_is_cut_short_ends_where_an_unbroken_one_does(client):
    whole = client.search(target="fredkin", database="whole.db", patience=1)

    def interrupt(now):
        if now.evaluation_count == 2 and not now.confirming:
            for name in Path().glob("broken.db*"):
                shutil.copy(name, f"killed-{name}")
            raise KeyboardInterrupt

    broken = client.search(target="fredkin", database="broken.db", progress=interrupt)
    assert broken.stopped_by == "interrupted" and broken.succeeded
    resumed = client.search(target="fredkin", database="killed-broken.db", patience=1)
    assert history("killed-broken.db") == history("whole.db")
    assert resumed.champion.bound.openqasm == whole.champion.bound.openqasm


def test_a_file_of_format_2_opens_with_all_its_candidates(client):
    shutil.copy(ROOT / "tests" / "saved" / "search_v2.db", "old.db")
    candidates, _ = history("old.db")
    result = client.search(target=CSwapGate().to_matrix(), database="old.db")
    assert result.champion.objectives["cost"] == 7 and history("old.db")[0] == candidates


def test_a_reference_circuit_is_the_start_and_only_gets_cheaper(client):
    reference = QuantumCircuit(4)
    reference.h(0)
    reference.ccx(0, 1, 3)
    for pair in 2 * [(2, 3), (3, 2)]:
        reference.cx(*pair)
    result = client.search(target=reference, database="a.db", max_evaluations=2)
    assert result.start.meets_threshold and result.start.objectives["cost"] == 10
    circuit = written(result.champion.bound)
    assert Operator(circuit).equiv(reference) and circuit.num_nonlocal_gates() < 10


def test_a_hamiltonians_champion_has_the_energy_that_is_stated(client):
    hamiltonian = SparsePauliOp(["ZZ", "XI", "IY"], [1, 0.5, -0.3])
    result = client.search(target=hamiltonian, database="a.db", max_evaluations=3)
    bound = result.champion.bound
    energy = Statevector(written(bound)).expectation_value(hamiltonian).real
    assert result.succeeded and energy == pytest.approx(bound.value, abs=1e-12)
    assert np.linalg.eigvalsh(hamiltonian.to_matrix())[0] <= energy + 1e-12
    assert result.champion.fitness > result.start.fitness


def test_a_programs_champion_is_bound_too(client):
    program = ROOT / "examples" / "discovery" / "w_unrolled.py"
    champion = client.search(program, database="a.db", max_evaluations=1).champion
    w_state = Statevector([(index.bit_count() == 1) / 5**0.5 for index in range(32)])
    assert Statevector(written(champion.bound)).equiv(w_state)
    assert champion.path.read_text() == program.read_text()


def test_a_target_out_of_reach_is_no_success(client):
    result = client.search(target="ghz3", coupling=[[0, 1]], database="a.db", patience=1)
    assert not result.succeeded and str(result).startswith("No circuit that reaches the target")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Give a target"),
        ({"evaluator": "qec_memory"}, "needs a Python program"),
        ({"target": "swap", "config": {"allowed_gates": ["H", "T"]}}, "needs one of CX"),
        ({"target": "swap", "program": "OPENQASM 2.0; qreg q[3];"}, "as wide as the target"),
        ({"target": "swap", "patience": 0}, "`patience` must be above 0"),
        ({"target": "a.bound.qasm"}, "would replace"),
    ],
)
def test_a_faulty_request_is_refused_and_leaves_nothing(client, options, words):
    Path("a.bound.qasm").write_text("OPENQASM 2.0; qreg q[1];")
    with pytest.raises(QassayError, match=words):
        client.search(database="a.db", **options)
    assert list(Path().iterdir()) == [Path("a.bound.qasm")]
