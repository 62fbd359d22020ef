"""Searches that need no program, on a real server. Qiskit checks the files that they write."""

import contextlib
import json
import runpy
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import CCXGate, CSwapGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from typer.testing import CliRunner

from qassay import Client, QassayError
from qassay_cli.main import app
from support.servers import QASSAY, outside_environment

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


def test_a_search_that_is_killed_or_interrupted_ends_where_an_unbroken_one_does(client, server):
    whole = client.search(target="fredkin", database="whole.db", patience=3)

    # With this patience, only the kill can end it.
    arguments = "--target=fredkin", "--db=killed.db", "--patience=999999"
    with subprocess.Popen(
        [*QASSAY, "search", *arguments, "--server", server.grpc_address],
        env=outside_environment() | {"QASSAY_TOKEN": server.token},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            next(line for line in process.stderr if "evaluation 2" in line)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL and Path("killed.db-wal").exists()

    def interrupt(now):
        if now.evaluation_count == 2 and not now.confirming:
            raise KeyboardInterrupt

    broken = client.search(target="fredkin", database="broken.db", progress=interrupt)
    assert broken.stopped_by == "interrupted" and broken.succeeded
    for name in ("killed.db", "broken.db"):
        resumed = client.search(target="fredkin", database=name, patience=3)
        assert history(name) == history("whole.db")
        assert resumed.champion.bound.openqasm == whole.champion.bound.openqasm


@pytest.mark.parametrize("ending", ["champion.qasm", "bound.py", "bound.qasm", "png"])
def test_a_users_file_with_the_name_of_an_output_is_kept(client, ending):
    (own := Path(f"a.{ending}")).write_text("my own work\n")
    with pytest.raises(QassayError, match=f"did not write.*: a.{ending}"):
        client.search(target="cz", database="a.db")
    assert list(Path().iterdir()) == [own] and own.read_text() == "my own work\n"


def test_a_search_replaces_its_own_files_until_they_are_edited(client):
    client.search(target="x", database="a.db", patience=1)
    Path("a.db").unlink()
    client.search(target="h", database="a.db", patience=1)
    Path("a.png").rename("figure.png")
    assert client.search(target="h", database="a.db", patience=1).succeeded
    for path in map(Path, ("a.champion.qasm", "a.bound.py", "a.bound.qasm")):
        original = path.read_text()
        path.write_text(edited := original.replace("h", "x"))
        with pytest.raises(QassayError, match=f"edited: {path}"):
            client.search(target="h", database="a.db")
        assert path.read_text() == edited
        path.write_text(original)


def test_a_changed_target_is_refused_and_another_setting_gets_another_file(client, server):
    def search(*options):
        arguments = ["search", "--target=gate.npy", *options, "--server", server.grpc_address]
        return CliRunner().invoke(app, arguments, env={"QASSAY_TOKEN": server.token})

    np.save("gate.npy", np.diag([1, 1j]))
    assert search().exit_code == search("-s", "cost=t_count").exit_code == 0
    np.save("gate.npy", np.diag([1, -1j]))
    refused = search()
    assert refused.exit_code == 2 and "target.matrix[1][1]" in refused.stderr


def test_a_champion_for_a_device_fits_it_in_the_layout_that_is_stated(client):
    from qiskit_ibm_runtime.fake_provider import FakeLagosV2

    # This device's qubits 0 to 4 are not connected.
    result = client.search(target="ghz5", device="fake:lagos", database="a.db", patience=1)
    bound = result.champion.bound
    circuit, layout = written(bound), bound.device_qubits
    pairs = {tuple(layout[circuit.find_bit(q).index] for q in step.qubits) for step in circuit.data}
    assert {pair for pair in pairs if len(pair) > 1} <= set(FakeLagosV2().coupling_map)
    for text in (str(result), bound.python, bound.openqasm):
        assert result.succeeded and f"initial_layout={layout}" in text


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
        ({"target": "a.bound.qasm", "database": "a.db"}, "champion would replace"),
    ],
)
def test_a_faulty_request_is_refused_and_leaves_nothing(client, options, words):
    Path("a.bound.qasm").write_text("OPENQASM 2.0; qreg q[1];")
    with pytest.raises(QassayError, match=words):
        client.search(**{"database": "b.db"} | options)
    assert list(Path().iterdir()) == [Path("a.bound.qasm")]
