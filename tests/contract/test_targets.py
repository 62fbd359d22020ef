"""Users' own targets in each front end, against that framework's own matrices."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.quantum_info import Operator, Statevector

from qassay import Client, QassayError

QISKIT = """
from qiskit import QuantumCircuit
def build(n):
    circuit = QuantumCircuit(n)
    circuit.ry(0.3, 0)
    circuit.cx(0, 1)
    circuit.rx(1.1, 1)
    return circuit
"""
# Qubit 2 is idle.
REFERENCE = QuantumCircuit(3)
REFERENCE.ry(0.3, 0)
REFERENCE.cx(0, 1)
REFERENCE.rx(1.1, 1)
MATRIX = Operator(REFERENCE).data.tolist()
MATRICES = f"""{QISKIT}
from qiskit.quantum_info import Operator, Statevector
U, psi = Operator(build(3)), Statevector(build(3))
"""
CIRQ = """
import cirq
a, b, c = cirq.LineQubit.range(3)
circuit = cirq.Circuit(cirq.ry(0.3)(a), cirq.CX(a, b), cirq.rx(1.1)(b), cirq.measure(a, b, c))
"""
PENNYLANE = """
import pennylane as qml
from pennylane import numpy as np
@qml.qnode(qml.device("default.qubit", wires=["x", "a", "idle"]))
def circuit(angles):
    qml.RY(angles[0], "x")
    qml.CNOT(["x", "a"])
    qml.RX(2 * angles[1], "a")
    return qml.state()
print(circuit(np.array([0.3, 0.55])))
"""
BOUND = """
from qiskit import transpile
from qiskit.circuit import Parameter, QuantumCircuit
first, whole = QuantumCircuit(3), QuantumCircuit(3)
first.ry(Parameter("a"), 0)
whole.compose(first, inplace=True)
whole.cx(0, 1)
whole.rx(1.1, 1)
bound = whole.assign_parameters([0.3])
placed = transpile(bound, coupling_map=[[0, 2], [2, 1]], basis_gates=["u", "cx"])
"""
COPIES = """
from qiskit import transpile
qc = build(3)
qc.measure_all()
compiled = transpile(qc, basis_gates=["rz", "sx", "cz"])
"""
NOTEBOOK = {
    "nbformat": 4,
    "metadata": {},
    "cells": [{"cell_type": "code", "source": text} for text in (QISKIT, "qc = build(3)")],
}
OPERATOR = "from qiskit.quantum_info import SparsePauliOp as S\nH = S(['IZX', 'IIZ'], [0.5, -2])\n"
VQE = f"""{OPERATOR}
import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import Statevector
from scipy.optimize import minimize
ansatz, other = real_amplitudes(3, reps=1), S("YYY")
def cost(x):
    return Statevector(ansatz.assign_parameters(x)).expectation_value(H).real
best = minimize(cost, np.ones(6), method="COBYLA")
"""


@pytest.fixture
def client(server):
    with Client(server.grpc_address, token=server.token) as opened:
        yield opened


@pytest.fixture
def read(client, tmp_path):
    def read_script(code, evaluator=None, name="mine.py", variable=""):
        (tmp_path / name).write_text(code)
        return client.read_target(f"{tmp_path / name}{variable}", evaluator)

    return read_script


def operator_of(target):
    return Operator(qasm3.loads(target.config["target"]["qasm"]))


@pytest.mark.parametrize(
    ("name", "code", "order"),
    [
        ("mine.py", QISKIT + COPIES, "keeps its number"),
        ("mine.py", BOUND, "keeps its number"),
        ("mine.py", CIRQ, "q(0), q(1), q(2)"),
        ("mine.py", PENNYLANE, "x, a, idle"),
        ("mine.qasm", qasm2.dumps(REFERENCE), "keeps its number"),
        ("mine.ipynb", json.dumps(NOTEBOOK), "keeps its number"),
    ],
    ids=["qiskit", "bound", "cirq", "pennylane", "openqasm", "notebook"],
)
def test_a_reference_circuit_keeps_its_unitary_in_each_front_end(read, name, code, order):
    target = read(code, name=name)
    assert target.evaluator == "unitary_synthesis"
    assert operator_of(target).equiv(REFERENCE)
    assert order in target.question


@pytest.mark.parametrize(
    ("code", "options", "kind"),
    [
        (f"import numpy as np\nX = np.eye(2)[::-1]\nU = np.array({MATRIX})", {}, Operator),
        (MATRICES, {"variable": ":U"}, Operator),
        (MATRICES, {"variable": ":psi"}, Statevector),
        (CIRQ + "U = cirq.unitary(circuit[:-1] + cirq.I(c))", {"variable": ":U"}, Operator),
    ],
    ids=["numpy", "operator", "statevector", "cirq"],
)
def test_a_script_gives_an_array_in_its_frameworks_order(read, code, options, kind):
    settings = read(code, **options).config["target"]
    assert kind(np.array(settings[settings["kind"]]) @ [1, 1j]).equiv(kind(REFERENCE))


@pytest.mark.parametrize(
    ("code", "options"),
    [
        (OPERATOR + "term = S('IIZ')", {}),
        (VQE, {}),
        (OPERATOR + QISKIT + "qc = build(3)", {"evaluator": "vqe_ground_state"}),
        (OPERATOR + "other = S('YYY')", {"variable": ":H"}),
        (QISKIT + "qc = build(3)\nnuclei_observable = '0.5 X0 Z1 - 2 Z0'", {}),
    ],
    ids=["alone", "trained", "asked_for", "named", "declared"],
)
def test_a_script_gives_its_hamiltonian_with_its_idle_qubits(read, code, options):
    from qassay_engine.observable import parse_observable

    settings = read(code, **options).config["hamiltonian"]
    assert settings["n_qubits"] == 3
    assert parse_observable(settings["pauli"], 3) == pytest.approx({(1, 2): 0.5, (0, 1): -2})


@pytest.mark.parametrize(
    ("code", "evaluator", "cause"),
    [
        (
            QISKIT + "one, two = build(2), build(2)\ntwo.rz(1e-4, 0)",
            None,
            "mine.py:one or mine.py:two",
        ),
        (OPERATOR + QISKIT + "qc = build(3)", None, "mine.py:qc or mine.py:H"),
        (BOUND.partition("bound =")[0], None, r"free parameters \(a\)"),
        (VQE + "final = ansatz.assign_parameters(best.x)", "state_synthesis", "cut short"),
        (QISKIT + "qc = build(3)\nqc.measure_all()\nqc.h(0)", None, "before the circuit's end"),
        (QISKIT, None, "leaves no circuit"),
        (OPERATOR + "H = 1j * H", None, "not Hermitian"),
    ],
    ids=["two", "two_kinds", "free", "untrained", "measured", "none", "imaginary"],
)
def test_a_script_without_one_target_gets_the_cause(read, code, evaluator, cause):
    with pytest.raises(QassayError, match=f"^Cannot read the target.* in mine.py.*{cause}"):
        read(code, evaluator)


@pytest.mark.parametrize("kind", [Operator, Statevector, QuantumCircuit.copy])
def test_a_target_is_met_only_in_its_own_qubit_order(client, kind):
    own, mirrored = (
        client.evaluate(QISKIT, target=kind(circuit), coupling="line")
        for circuit in (REFERENCE, REFERENCE.reverse_bits())
    )
    assert own.fitness == pytest.approx(9.9)
    assert mirrored.fitness < 2
    assert "reverse order" in mirrored.warnings[0] and not own.warnings
    assert str(own).startswith("The goal is to")


def test_a_record_is_audited_for_the_target_that_it_was_scored_for(client):
    (record,) = client.evaluate_many([QISKIT], target=Operator(REFERENCE))
    assert client.audit(QISKIT, record).verdict == "consistent"
    with pytest.raises(QassayError, match="`target` is missing"):
        client.audit(QISKIT, record.to_json())


def test_a_saved_record_is_audited_after_its_target_is_gone(server, tmp_path):
    def qassay(*arguments):
        return server.command(*arguments, "--server", server.grpc_address, cwd=tmp_path)

    (tmp_path / "candidate.py").write_text(QISKIT)
    np.savetxt(tmp_path / "u.txt", Operator(REFERENCE).reverse_qargs().data)
    flags = "evaluate", "candidate.py", "-t", "u.txt", "--big-endian", "--coupling", "0-1,1-2"
    assert "The job reads u.txt" in qassay(*flags, "--out", "u.txt").stderr
    scored = qassay(*flags, "--out", "record.json")
    assert scored.stdout.startswith("The goal is to implement the 3-qubit unitary in u.txt.")
    assert "Fitness 9.9;" in scored.stdout
    (tmp_path / "u.txt").unlink()
    audited = qassay("audit", "candidate.py", "--record", "record.json")
    assert (audited.returncode, "Consistent" in audited.stdout) == (0, True)
