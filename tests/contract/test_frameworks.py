"""Cirq, PennyLane and OpenQASM, from files and objects through real servers."""

import functools
import importlib.metadata
import json
import subprocess

import psutil
import pytest

from qassay import Client, QassayError
from support.gateway_client import open_client
from support.servers import QASSAY, outside_environment

cirq = pytest.importorskip("cirq")
qml = pytest.importorskip("pennylane")

OBSERVABLE = "Z0*X1 - 0.5*Y2"
# One circuit. In each file, its three gates with parameters start at line 6.
FILES = {
    "qiskit.py": """\
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
w = ParameterVector("w", 3)
circuit = QuantumCircuit(params.get("n_qubits", 3))
circuit.h(2)
circuit.ry(w[0], 0)
circuit.crx(w[1] * w[2] / 4, 2, 1)
circuit.rzz(w[2] - 0.3, 0, 2)
circuit.cx(0, 1)
nuclei_observable = SparsePauliOp(["IXZ", "YII"], [1, -0.5])
""",
    "cirq.py": """\
import cirq, sympy
w = sympy.symbols("w:3")
q = cirq.GridQubit.rect(1, 3, left=5)
circuit, new = cirq.Circuit(), cirq.InsertStrategy.NEW
circuit.append(cirq.H(q[2]))
circuit.append(cirq.ry(w[0])(q[0]), new)
circuit.append(cirq.rx(w[1] * w[2] / 4)(q[1]).controlled_by(q[2]), new)
circuit.append(cirq.ZZ(q[0], q[2]) ** ((w[2] - 0.3) / sympy.pi), new)
circuit.append(cirq.CNOT(q[0], q[1]))
nuclei_observable = cirq.Z(q[0]) * cirq.X(q[1]) - 0.5 * cirq.Y(q[2])
""",
    "pennylane.py": """\
import pennylane as qml
@qml.qnode(qml.device("lightning.qubit", wires=["z", "y", "x"]))
def circuit(w, shift):
    qml.Hadamard("x")

    qml.RY(w[0], "z")
    qml.ctrl(qml.RX, "x")(w[1] * w[2] / 4, "y")
    qml.adjoint(qml.IsingZZ)(shift - w[2], ["z", "x"])
    qml.CNOT(["z", "y"])
    return qml.expval(qml.Z("z") @ qml.X("y") - 0.5 * qml.Y("x"))
w = qml.numpy.ones(3)
for _ in range(2):
    w = qml.AdamOptimizer().step(lambda v: circuit(v, shift=0.3), w)
""",
    "circuit.qasm": """\
OPENQASM 3.0;
include "stdgates.inc";
input array[float[64], 3] w;
const int n_qubits = 3; qubit[n_qubits] q;
h q[2];
ry(w[0]) q[0];
ctrl @ rx(w[1] * w[2] / 4) q[2], q[1];
rzz(w[2] - 0.3) q[0], q[2];
cx q[0], q[1];
""",
}
VERSIONS = {
    "qiskit.py": ("qiskit", importlib.metadata.version("qiskit")),
    "cirq.py": ("cirq", cirq.__version__),
    "pennylane.py": ("pennylane", qml.__version__),
    "circuit.qasm": ("openqasm", "3.0"),
}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.grpc_address, token=server.token) as connected:
        yield connected


def variances(result):
    return [row.variance for row in result.gradients.per_parameter]


@pytest.fixture(scope="module")
def expected(client):
    found = {"params": {}}
    exec(FILES["qiskit.py"], found)
    return pytest.approx(variances(client.analyze(found["circuit"], OBSERVABLE)), rel=1e-9)


@pytest.mark.parametrize("name", FILES)
def test_one_circuit_gives_the_same_numbers_from_every_file(client, expected, tmp_path, name):
    path = tmp_path / f"in_{name}"
    path.write_bytes(b"\xef\xbb\xbf" + FILES[name].replace("\n", "\r\n").encode())
    result = client.analyze(path, OBSERVABLE if name.endswith(".qasm") else None)
    assert variances(result) == expected
    framework, version = VERSIONS[name]
    assert result.to_json()["provenance"]["kernel"][framework] == version


@pytest.mark.parametrize("name", FILES)
def test_and_from_every_object(client, expected, name):
    found = {"params": {}}
    if name in ("cirq.py", "qiskit.py"):
        exec(FILES[name], found)
        arguments = found["circuit"], found["nuclei_observable"]
    elif name == "pennylane.py":
        exec(FILES["pennylane.py"], found)
        arguments = [functools.partial(found["circuit"], found["w"], shift=0.3)]
    else:
        arguments = FILES["circuit.qasm"], OBSERVABLE
    result = client.analyze(*arguments)
    assert variances(result) == expected
    framework, version = VERSIONS[name]
    assert result.to_json()["provenance"]["kernel"][framework] == version


def test_a_one_off_job_on_openqasm_loads_no_framework(expected):
    others = set(psutil.Process().children())
    with Client() as private:
        assert variances(private.analyze(FILES["circuit.qasm"], OBSERVABLE)) == expected
        (host,) = set(psutil.Process().children()) - others
        started = [host, *host.children(recursive=True)]
        libraries = {part.path for process in started for part in mapped(process)}
    assert any("numpy" in path for path in libraries)
    assert not any("/qiskit/" in path for path in libraries)


def mapped(process):
    try:
        return process.memory_maps()
    except psutil.NoSuchProcess:  # A worker that has just finished.
        return []


def test_an_operator_must_lie_on_qubits_that_are_known(client):
    a, b = cirq.LineQubit.range(2)
    with pytest.raises(QassayError, match="not among the circuit's qubits"):
        client.analyze(cirq.Circuit(cirq.X(b)), cirq.Z(a))
    with pytest.raises(QassayError, match="known only by number"):
        client.analyze(FILES["circuit.qasm"], qml.Z(0))


def test_an_index_with_two_meanings_is_refused_for_an_object_as_for_a_script(client):
    import sympy

    qubits = [cirq.LineQubit(x) for x in (0, 2, 3)]
    circuit = cirq.Circuit(cirq.ry(sympy.Symbol(f"t{q.x}"))(q) for q in qubits)
    for ansatz, text in (circuit, "Z2"), (lambda n: circuit, "Z2"), (lambda n: (circuit, "Z2"), ""):
        with pytest.raises(QassayError, match=r"could be cirq.LineQubit\(2\)"):
            client.analyze(ansatz, text)
    rows = client.analyze(circuit, cirq.Z(qubits[1])).gradients.per_parameter
    assert [row.name for row in rows if row.variance > 0.1] == ["t2"]


@pytest.mark.parametrize("name", ["cirq.py", "pennylane.py", "circuit.qasm"])
def test_the_socket_inspects_code_with_no_name(server, name):
    with open_client(server.ws_url, server.token) as socket:
        socket.send("trainability_inspect", code=FILES[name])
        reply = socket.until("trainability_inspected")[-1]
    assert reply["framework"] == name.replace("circuit.qasm", "openqasm3").removesuffix(".py")
    places = [(gate["source_index"], gate["line"]) for gate in reply["param_gates"]]
    assert places == [(1, 6), (2, 7), (2, 7), (3, 8)]


def test_cirq_still_loads_beside_pennylane(client, expected, tmp_path):
    path = tmp_path / "both.py"
    path.write_text(FILES["pennylane.py"] + "assert __import__('cirq').LineQubit(3).x == 3")
    assert variances(client.analyze(path)) == expected


def test_a_programs_constants_size_a_scaling_study(client):
    code = "const int n_qubits = 2; input array[angle, n_qubits] w; qubit[n_qubits] q;"
    code += "for int i in [0:n_qubits - 1] ry(w[i]) q[i];"
    settings = {"scaling": {"qubits": [2, 3, 5]}}
    result = client.analyze(code, "preset:global_z", analyses="scaling", settings=settings)
    points = result.to_json()["results"]["scaling"]["points"]
    assert [point["variance"] for point in points] == pytest.approx([1 / 4, 1 / 8, 1 / 32])


def test_a_program_with_only_fixed_angles_is_told_what_to_do(client):
    with pytest.raises(QassayError, match="input float NAME") as caught:
        client.analyze("OPENQASM 2.0; qreg q[1]; rx(pi/2) q[0];")
    assert caught.value.code == "no_parameters"


def test_a_folders_programs_are_linted(server, tmp_path):
    dead = "qubit q; input float a; input float b;\nrz(a) q;{}\nry(b) q;"
    (tmp_path / "dead.qasm").write_text(dead.format(""))
    (tmp_path / "quiet.QASM").write_text(dead.format(" // noqa: TRN004"))
    (tmp_path / "typo.qasm").write_text("qubit q;\n\nrq(1) q;")
    (tmp_path / "z.py").write_text(
        "import cirq, sympy\ncircuit = cirq.Circuit(cirq.rz(sympy.Symbol('a'))(cirq.q(0)))"
    )
    done = subprocess.run(
        [*QASSAY, "lint", ".", "--select=TRN004", "--format=json", "--server", server.grpc_address],
        cwd=tmp_path,
        env=outside_environment() | {"QASSAY_TOKEN": server.token},
        capture_output=True,
    )
    assert [(row["path"], row["line"], row["code"]) for row in json.loads(done.stdout)] == [
        ("dead.qasm", 2, "TRN004"),
        ("typo.qasm", 3, "compile_error"),
        ("z.py", 2, "TRN004"),
    ]


def test_a_readers_warning_reaches_the_result(client):
    code = """OPENQASM 3.0; input float a; qubit q;
    gate block(a) _gate_q_0 { rx(2*a) _gate_q_0; }
    block(2*a) q;"""
    [warning] = client.analyze(code).provenance.warnings
    assert warning.startswith("Line 3: 'block' is called with other angles")


def test_a_program_may_be_longer_than_a_script(client, tmp_path):
    path = tmp_path / "long.qasm"
    head, line = "input float t; qubit[2] q; ry(t) q[0];\n", f"x q[1]; // {'.' * 1000}\n"
    path.write_text(head + line * 2000)
    assert variances(client.analyze(path, "Z0")) == pytest.approx([0.5])
    path.write_text(head + line * 48_000)
    with pytest.raises(QassayError, match="48,000,000 bytes"):
        client.analyze(path, "Z0")
