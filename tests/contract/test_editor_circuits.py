"""Snapshots against the Lab's indices, and results against closed forms and dense matrices."""

import math
from functools import reduce

import numpy as np
import pytest
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator

from support.gateway_client import open_client

QISKIT = "from qiskit.circuit import *\nfrom qiskit.circuit.library import *\n"
CIRQ = "import cirq, sympy\na, b, c = cirq.LineQubit.range(3)\n"
PAULIS = {"x": [[0, 1], [1, 0]], "y": [[0, -1j], [1j, 0]], "z": [[1, 0], [0, -1]]}

QISKIT_ANSATZ = f"""{QISKIT}
t = ParameterVector("t", 4)
block = QuantumCircuit(2, name="block")
block.rzz(t[1], 0, 1)
qc = QuantumCircuit(3, 3)
qc.h(2); qc.measure(2, 2); qc.barrier()
qc.ry(t[0], 1); qc.append(block.to_gate(), [1, 0]); qc.barrier(0)
qc.u(0.5, 2 * t[2], 0.25, 0); qc.crx(t[3], 1, 0); qc.measure([0, 1], [0, 1])
another = QuantumCircuit(1)
"""
CIRQ_ANSATZ = f"""{CIRQ}
t = sympy.symbols("t:4")
block = cirq.CircuitOperation(cirq.FrozenCircuit(cirq.H(a), cirq.rx(t[1])(b)))
circuit = cirq.Circuit(cirq.ry(t[0])(b), block, cirq.CNOT(b, a), cirq.measure(c))
circuit.append([cirq.rz(t[2])(a).with_tags("x"), cirq.rx(t[3])(a).controlled_by(b)])
circuit.append(cirq.measure(a, b))
"""


@pytest.fixture(scope="module")
def client(server):
    with open_client(server.ws_url, server.token) as opened:
        yield opened


def run(client, code, **fields):
    client.send("execute", code=code, **{"seed": 1} | fields)
    *before, result = client.until("result")
    assert result["data"], before
    return result["data"]


def state_of(result):
    return np.array([complex(z["re"], z["im"]) for z in result["state_vector"]])


def bloch_of(result):
    return np.array([[vector[axis] for axis in "xyz"] for vector in result["bloch_coords"]])


def assert_drawn_from(counts, probabilities, shots=1024):
    assert sum(counts.values()) == shots and counts.keys() <= probabilities.keys()
    for key, p in probabilities.items():
        assert abs(counts.get(key, 0) - shots * p) <= 5 * math.sqrt(shots * p * (1 - p)) + 2


def gate(kind, targets, layer, controls=(), params=(), **others):
    lists = {"targets": targets, "controls": list(controls), "params": list(params)}
    return {"type": kind, "layer": layer, **lists, **others}


def test_a_qiskit_snapshot(client):
    code = f"""{QISKIT}qc = QuantumCircuit(3, 1)
qc.sdg(0); qc.cx(0, 2); qc.rz(0.5, 1); qc.ccx(2, 1, 0); qc.swap(0, 1); qc.reset(2)
qc.u(1, Parameter("a"), 2, 2); qc.unitary([[0, 1], [1, 0]], 0); qc.measure(1, 0)"""
    assert client.ask("parse", code=code)["data"] == {
        "framework": "qiskit",
        "qubit_count": 3,
        "classical_bit_count": 1,
        "depth": 5,
        "gates": [
            gate("Sdg", [0], 0),
            gate("CNOT", [2], 1, [0]),
            gate("RZ", [1], 0, params=[0.5]),
            gate("Toffoli", [0], 2, [2, 1]),
            gate("SWAP", [0, 1], 3),
            gate("Reset", [2], 3),
            gate("U", [2], 4, params=[1, 0, 2], symbols=[None, "a", None]),
            gate("UNITARY", [0], 4),
            gate("Measure", [1], 4),
        ],
    }


def test_a_cirq_snapshot(client):
    code = f"""{CIRQ}circuit = cirq.Circuit(cirq.S(a) ** -1, cirq.CNOT(a, c), cirq.X(b) ** 0.5,
    cirq.TOFFOLI(c, b, a), cirq.SWAP(a, b), cirq.reset(c), cirq.ry(sympy.Symbol("w"))(c),
    cirq.FSimGate(1, 2)(a, b), cirq.measure(a, c))"""
    assert client.ask("parse", code=code)["data"] == {
        "framework": "cirq",
        "qubit_count": 3,
        "classical_bit_count": 2,
        "depth": 6,
        "gates": [
            gate("Sdg", [0], 0),
            gate("RX", [1], 0, params=[math.pi / 2]),
            gate("CNOT", [2], 1, [0]),
            gate("Toffoli", [0], 2, [2, 1]),
            gate("SWAP", [0, 1], 3),
            gate("Reset", [2], 3),
            gate("RY", [2], 4, params=[0], symbols=["w"]),
            gate("FSIM", [0, 1], 4),
            gate("Measure", [0, 2], 5),
        ],
    }


@pytest.mark.parametrize(
    ("code", "types"),
    [
        (QISKIT_ANSATZ, {3: "RY", 4: "BLOCK", 6: "U", 7: "CRX"}),
        (CIRQ_ANSATZ, {0: "RY", 2: "CIRCUITOPERATION", 4: "RZ", 5: "CRX"}),
    ],
    ids=["qiskit", "cirq"],
)
def test_the_labs_source_indices_point_into_the_snapshot(client, code, types):
    gates = client.ask("parse", code=code)["data"]["gates"]
    client.send("trainability_start", job_id="j", code=code, observable="Z0")
    gradients = client.until("trainability_result")[-1]["results"]["gradients"]
    inspected = client.ask("trainability_inspect", code=code)["param_gates"]
    for rows in (gradients["gate_values"], inspected):
        assert {row["source_index"]: gates[row["source_index"]]["type"] for row in rows} == types
    for row in inspected:
        drawn = gates[row["source_index"]]
        assert {*row["qubits"]} <= {*drawn["controls"], *drawn["targets"]}


@pytest.mark.parametrize("seed", range(3))
def test_a_random_circuit_agrees_with_its_dense_matrix(client, seed):
    code = f"""from qiskit.circuit.random import random_circuit
qc = random_circuit(4, 6, max_operands=3, seed={seed})
qc.global_phase = 0.3
qc.swap(0, 3)"""
    circuit = random_circuit(4, 6, max_operands=3, seed=seed)
    circuit.swap(0, 3)
    state = np.exp(0.3j) * Operator(circuit).data[:, 0]
    result = run(client, code + "\nqc.measure_all()" * (seed % 2))
    assert state_of(result) == pytest.approx(state)
    expected = {f"{i:04b}": p for i, p in enumerate(abs(state) ** 2) if p > 1e-10}
    assert result["probabilities"] == pytest.approx(expected)
    assert_drawn_from(result["measurements"], expected)
    for qubit, vector in enumerate(result["bloch_coords"]):
        for axis, pauli in PAULIS.items():
            dense = reduce(np.kron, [pauli if q == qubit else np.eye(2) for q in (3, 2, 1, 0)])
            assert vector[axis] == pytest.approx(np.vdot(state, dense @ state).real, abs=1e-9)


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        (
            f"{QISKIT}qc = QuantumCircuit(3)\nqc.x(0); qc.ry(params['angle'], 1); qc.s(1)\n"
            "qc.measure_all()",
            ("001", "011"),
        ),
        (
            f"{CIRQ}qc = cirq.Circuit(cirq.X(a), cirq.ry(params['angle'])(b), cirq.S(b), "
            "cirq.measure(c, key='first'), cirq.measure(b, a))",
            ("100", "110"),
        ),
    ],
    ids=["qiskit", "cirq"],
)
def test_bit_order_params_and_metrics(client, code, keys):
    code += "\nrecord_metric('e', 1); record_metric('e', -2.5); record_metric('f', 1e999)"
    result = run(client, code, params={"angle": 1}, shots=5000)
    expected = dict(zip(keys, (math.cos(0.5) ** 2, math.sin(0.5) ** 2), strict=True))
    assert result["probabilities"] == pytest.approx(expected)
    assert_drawn_from(result["measurements"], expected, 5000)
    amplitudes = state_of(result)[[int(key, 2) for key in keys]]
    assert amplitudes == pytest.approx([math.cos(0.5), 1j * math.sin(0.5)])
    vectors = [[0, 0, -1], [0, math.sin(1), math.cos(1)], [0, 0, 1]]
    assert bloch_of(result) == pytest.approx(np.array(vectors))
    assert (result["metrics"], result["shot_count"]) == ({"e": -2.5, "f": None}, 5000)
    assert result["notes"] == [] and result["execution_time_ms"] > 0


@pytest.mark.parametrize(
    "code",
    [
        f"""{QISKIT}qc = QuantumCircuit(3, 3)
qc.ry(1, 0); qc.h(1); qc.cx(1, 2); qc.cx(0, 1); qc.h(0); qc.measure([0, 1], [0, 1])
with qc.if_test((qc.clbits[1], 1)): qc.x(2)
with qc.if_test((qc.clbits[0], 1)): qc.z(2)
qc.measure(2, 2)""",
        f"""{CIRQ}qc = cirq.Circuit(cirq.ry(1)(c), cirq.H(b), cirq.CX(b, a), cirq.CX(c, b),
    cirq.H(c), cirq.measure(c, key="z"), cirq.measure(b, key="x"),
    cirq.X(a).with_classical_controls("x"), cirq.Z(a).with_classical_controls("z"),
    cirq.measure(a))""",
    ],
    ids=["qiskit", "cirq"],
)
def test_teleportation_to_the_leftmost_qubit(client, code):
    result = run(client, code, shots=400)
    arrived = bloch_of(result)[0 if "cirq" in code else 2]
    assert arrived == pytest.approx([math.sin(1), 0, math.cos(1)])
    expected = {f"{i:03b}": (math.sin if i >= 4 else math.cos)(0.5) ** 2 / 4 for i in range(8)}
    assert_drawn_from(result["measurements"], expected, 400)
    assert result["probabilities"] == pytest.approx(expected, abs=0.1)
    assert np.count_nonzero(state_of(result).round(9)) == 2
    assert "means over 400" in result["notes"][0]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (
            "qc.h(0); qc.measure(0, 0); qc.h(0); qc.measure(0, 1)",
            dict.fromkeys(["00", "01", "10", "11"], 0.25),
        ),
        ("qc.h(0); qc.cx(0, 1); qc.reset(0)", {"00": 0.5, "10": 0.5}),
        ("qc.x(0); qc.measure(0, 0); qc.measure(1, 0); qc.x(1)", {"00": 1}),
        ("qc.x(0); qc.measure(0, 1)", {"10": 1}),
        ("qc.x(1); qc.measure_all()", {"10 00": 1}),
        (
            "own = QuantumCircuit(2, name='swap'); own.x(1); qc = QuantumCircuit(2)\n"
            "own.append(own.to_gate(), [1, 0]); qc.append(own, [0, 1])",
            {"11": 1},
        ),
        ("qc.initialize([0.6, 0.8j], 1)", {"00": 0.36, "10": 0.64}),
        (
            "qc.x(0); qc.append(QFTGate(2), [0, 1]); qc.append(QFTGate(2).inverse(), [0, 1])",
            {"01": 1},
        ),
        ("with qc.for_loop(range(3)) as i: qc.rx(i * 1.0471975511965976, 0)", {"01": 1}),
        ("import qiskit_aer; qc.x(0); qc.save_statevector(label='state')", {"01": 1}),
    ],
)
def test_counts_of_qiskits_other_instructions(client, steps, expected):
    result = run(client, f"{QISKIT}qc = QuantumCircuit(2, 2)\n{steps}")
    assert_drawn_from(result["measurements"], expected)


def test_the_last_circuit_is_run_and_is_drawn_if_the_labs_indices_fit_it(client):
    code = f"{QISKIT}qc = real_amplitudes(2, reps=0)\nbound = qc.assign_parameters([0, {math.pi}])"
    gates = client.ask("parse", code=code + "\nbound.measure_all()")["data"]["gates"]
    assert [gate["params"] for gate in gates] == [[0], [math.pi], [], [], []]
    assert run(client, code)["measurements"] == {"10": 1024}
    code += "\nother = QuantumCircuit(2); other.x(0); other.compose(bound, inplace=True)"
    assert client.ask("parse", code=code)["data"]["gates"][0]["symbols"] == ["θ[0]"]
    assert run(client, code)["measurements"] == {"11": 1024}


def test_an_empty_circuit_is_not_called_too_wide(client):
    client.send("execute", code="import cirq\ncircuit = cirq.Circuit()")
    assert client.until("result")[-2]["message"].startswith("The circuit has no qubits.")


def test_a_seed_fixes_the_script_and_the_shots_and_none_does_not(client):
    code = f"""{QISKIT}import numpy as np
record_metric("drawn", np.random.rand())
qc = QuantumCircuit(6); qc.h(range(6)); qc.measure_all()"""
    results = [run(client, code, seed=seed) for seed in (0, 0, 1, None, None)]
    for key in ("measurements", "metrics"):
        first, *others = (result[key] for result in results)
        assert others[0] == first != others[1] and others[2] != others[3]
    assert [result.get("seed_honored", "absent") for result in results] == [True] * 3 + [
        "absent"
    ] * 2


def test_a_wide_state_is_left_out_and_says_so(client):
    code = f"{QISKIT}qc = QuantumCircuit(18); qc.h(0); qc.cx(0, range(1, 18))"
    result = run(client, code)
    assert result["probabilities"] == pytest.approx({"0" * 18: 0.5, "1" * 18: 0.5})
    assert result["state_vector"] == [] and "16 qubits" in result["notes"][0]


def test_an_angle_that_is_a_sympy_constant_is_no_parameter(client):
    code = "import cirq, sympy\ncircuit = cirq.Circuit(cirq.rx(sympy.pi / 3)(cirq.LineQubit(0)))"
    client.send("execute", code=code)
    probabilities = client.until("result")[-1]["data"]["probabilities"]
    assert probabilities == pytest.approx({"0": 0.75, "1": 0.25})


def test_the_time_is_given_to_a_tenth_of_a_millisecond_as_the_apps_kernel_gives_it(client):
    milliseconds = run(client, QISKIT + "qc = QuantumCircuit(1)")["execution_time_ms"]
    assert milliseconds == round(milliseconds, 1)
