"""Channels, resets and branches from each front end, against a sum over every outcome."""

import functools

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm3
from qiskit.circuit import CASE_DEFAULT, Parameter
from qiskit.circuit.classical import expr
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Pauli,
    SparsePauliOp,
    SuperOp,
    random_quantum_channel,
)
from qiskit_aer import noise

from qassay._calls.analyze import build_request
from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.circuits.reading import read_circuit
from qassay_engine.errors import QassayError
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_trainability.noisy_problem import NoisyProblem
from support.noisy_readings import ideal_cost, noisy_cost, problem_of, script_problem
from support.script_readings import scratch  # noqa: F401

H = SparsePauliOp(["ZZI", "IXY", "XIZ", "IIX", "YII", "IZI"], [1.0, -0.6, 0.3, 0.8, 0.5, 0.7])
TEXT = "Z1*Z2 - 0.6*Y0*X1 + 0.3*Z0*X2 + 0.8*X0 + 0.5*Y2 + 0.7*Z1"
PROJECTORS = np.diag([1, 0]), np.diag([0, 1])


def random_program(draws, depth=0):
    """Returns steps: gates, measurements, resets, and branches that hold further steps."""
    steps = []
    for _ in range(2 if depth else 6):
        a, b, _ = map(int, draws.permutation(3))
        kind = draws.choice(["ry", "rx", "cx", "cz", "measure", "measure", "reset", "if", "if"])
        if kind == "if" and depth < 2:
            steps.append(
                (
                    "if",
                    int(draws.integers(4)),
                    random_program(draws, depth + 1),
                    random_program(draws, depth + 1),
                )
            )
        elif kind in ("ry", "rx", "if"):
            steps.append(("rx" if kind == "rx" else "ry", draws.uniform(0.5, 2.5), a))
        else:
            steps.append({"measure": (kind, a, b % 2), "reset": (kind, a)}.get(kind, (kind, a, b)))
    return steps


def write(circuit, steps):
    c = circuit.cregs[0]
    tests = [(c[0], 1), (c[1], 0), (c, 2), expr.logic_or(c[0], expr.logic_not(c[1]))]
    for kind, *rest in steps:
        if kind == "if":
            with circuit.if_test(tests[rest[0]]) as otherwise:
                write(circuit, rest[1])
            with otherwise:
                write(circuit, rest[2])
        else:
            getattr(circuit, kind)(*rest)
    return circuit


def outcomes_after(steps, states, errors, flips):
    """Follows one unnormalized state for each value of the two classical bits."""
    tests = [lambda n: n & 1, lambda n: not n & 2, lambda n: n == 2, lambda n: n & 1 or not n & 2]
    for kind, *rest in steps:
        after = [0 * state for state in states]
        for value, state in enumerate(states):
            if not state.data.any():
                continue
            if kind == "if":
                alone = [state if other == value else 0 * state for other in range(4)]
                found = outcomes_after(
                    rest[1 if tests[rest[0]](value) else 2], alone, errors, flips
                )
                after = [x + y for x, y in zip(after, found, strict=True)]
            elif kind == "measure":
                for true, seen in np.ndindex(2, 2):
                    part = flips[true][seen] * state.evolve(PROJECTORS[true], rest[:1])
                    after[value & ~(1 << rest[1]) | seen << rest[1]] += part
            else:
                step = QuantumCircuit(3)
                getattr(step, kind)(*rest)
                after[value] = state.evolve(step)
                if kind in errors:
                    after[value] = after[value].evolve(SuperOp(errors[kind]), rest)
        states = after
    return states


@pytest.mark.parametrize("seed", range(12))
def test_random_branching_programs_give_the_mean_over_outcomes(seed):
    first = [("ry", 1.1, 0), ("rx", 0.7, 1), ("ry", 2.0, 2), ("cx", 0, 1), ("measure", 1, seed % 2)]
    last = [("rx", 0.3, qubit) for qubit in range(3)][: 3 if seed % 3 else 0]
    steps = first + random_program(np.random.default_rng(seed)) + last
    # This uses both bits, and so keeps any last measurement from being the readout.
    steps += [("if", 2, [("cz", 0, 1), ("cz", 1, 2)], [])]
    circuit = write(QuantumCircuit(QuantumRegister(3, "q"), ClassicalRegister(2, "c")), steps)
    start = [DensityMatrix.from_label("000") * (value == 0) for value in range(4)]

    def mean(errors, flips):
        return sum(s.expectation_value(H) for s in outcomes_after(steps, start, errors, flips))

    expected = mean({}, np.eye(2))
    assert noisy_cost(problem_of(circuit, H), []) == pytest.approx(expected, abs=1e-10)
    exported, posed = script_problem(qasm3.dumps(circuit), observable=TEXT)
    assert noisy_cost(exported, posed.built.starting_point) == pytest.approx(expected, abs=1e-10)
    if seed < 6:
        damping, flips = noise.amplitude_damping_error(0.2), [[0.9, 0.1], [0.25, 0.75]]
        errors = {
            "cx": damping.tensor(noise.depolarizing_error(0.3, 1)),
            "reset": noise.reset_error(0, 0.1),
        }
        model = noise.NoiseModel()
        for name, error in errors.items():
            model.add_all_qubit_quantum_error(error, name)
        model.add_all_qubit_readout_error(flips)

        request = build_request(circuit, H, {"noise": model})
        request.settings.noise.errors.exact_readout = True
        problem = NoisyProblem(request, holding=True)
        assert noisy_cost(problem, []) == pytest.approx(mean(errors, flips), abs=1e-10)
        assert ideal_cost(problem, []) == pytest.approx(expected, abs=1e-10)


def test_a_measurement_that_the_cost_cannot_see_leaves_a_unitary_circuit():
    circuit = QuantumCircuit(2, 1)
    circuit.ry(Parameter("t"), 1)
    circuit.measure(1, 0)
    with circuit.if_test((0, 1)):
        circuit.x(0)
    hidden, seen = problem_of(circuit, "Z0*Z1").ideal, problem_of(circuit, "X0*X1")
    assert not hidden.obstacle and hidden.circuit.gates[-1].controls == ((1, True),)
    assert seen.ideal.obstacle and ideal_cost(seen, [1.0]) == pytest.approx(0)


def test_rounds_of_active_reset_share_one_extra_qubit():
    circuit = QuantumCircuit(1, 1)
    for _ in range(5):
        circuit.h(0)
        circuit.measure(0, 0)
        with circuit.if_test((0, 1)):
            circuit.x(0)
    problem = problem_of(circuit, "Z0")
    assert (problem.qubit_count, problem.ideal.circuit.qubit_count) == (1, 2)
    assert ideal_cost(problem, []) == pytest.approx(1)


def test_a_switch_takes_one_case():
    circuit = QuantumCircuit(3, 2)
    circuit.ry(1.0, 0)
    circuit.ry(2.0, 1)
    circuit.measure([0, 1], [0, 1])
    with circuit.switch(circuit.cregs[0]) as case:
        with case(0, 3):
            circuit.ry(0.5, 2)
        with case(1):
            circuit.x(2)
        with case(CASE_DEFAULT):
            circuit.ry(1.3, 2)
    chances = np.outer(*([np.cos(t / 2) ** 2, np.sin(t / 2) ** 2] for t in (2.0, 1.0))).ravel()
    expected = chances @ np.cos([0.5, np.pi, 1.3, 0.5])
    assert ideal_cost(problem_of(circuit, "Z2"), []) == pytest.approx(expected)
    problem, posed = script_problem(qasm3.dumps(circuit), observable="Z2")
    assert ideal_cost(problem, posed.built.starting_point) == pytest.approx(expected)


def test_qiskits_channel_instructions_match_its_density_matrix():
    circuit, oracle = QuantumCircuit(5), DensityMatrix.from_label("00000")
    for qubit in range(5):
        circuit.ry(0.4 + qubit, qubit)
        circuit.cx(qubit, (qubit + 1) % 5)
    oracle = oracle.evolve(circuit)
    generators, rates = ["XYZIZ", "IIYIX", "ZYXYZ"], [0.1, 0.2, 0.05]
    circuit.append(noise.PauliLindbladError(generators, rates), [4, 0, 1, 3, 2])
    for label, rate in zip(generators, rates, strict=True):
        chance = (1 - np.exp(-2 * rate)) / 2
        oracle = (1 - chance) * oracle + chance * oracle.evolve(Pauli(label), [4, 0, 1, 3, 2])
    for channel, qubits in [
        (Kraus(random_quantum_channel(4, seed=1)), [2, 0]),
        (noise.thermal_relaxation_error(50, 70, 9, 0.1), [1]),
        (noise.PauliError(["IX", "ZY", "II"], [0.1, 0.2, 0.7]), [3, 1]),
        (noise.PauliLindbladError(["XI", "ZY"], [0.1, 0.2]), [1, 4]),
        (noise.depolarizing_error(0.2, 3), [0, 1, 4]),
    ]:
        circuit.append(channel, qubits)
        oracle = oracle.evolve(
            SuperOp(getattr(channel, "to_quantumchannel", lambda c=channel: c)()), qubits
        )
    circuit.initialize([0.6, 0.8j], 3)
    oracle = oracle.reset([3]).evolve(np.array([[0.6, 0.8j], [0.8j, 0.6]]), [3])
    labels = ["".join(row) for row in np.random.default_rng(0).choice(list("IXYZ"), (60, 5))]
    observable = SparsePauliOp(labels, np.linspace(1, 2, 60))
    problem = problem_of(circuit, observable)
    assert noisy_cost(problem, []) == pytest.approx(oracle.expectation_value(observable), abs=1e-10)
    assert not problem_of(circuit, observable, noise="none").has_noise


def test_a_loop_on_a_measured_bit_is_refused():
    circuit = QuantumCircuit(1, 1)
    with circuit.while_loop((0, 0)):
        circuit.h(0)
        circuit.measure(0, 0)
    with pytest.raises(QassayError, match=r"while_loop.*fixed number of turns"):
        problem_of(circuit, "Z0")


def test_cirqs_channels_match_its_density_matrix():
    cirq = pytest.importorskip("cirq")
    a, b, c = cirq.LineQubit.range(3)
    circuit = cirq.Circuit(
        *(cirq.ry(1.0)(a), cirq.rx(0.6)(b), cirq.H(c), cirq.CNOT(a, b), cirq.CZ(b, c) ** 0.3),
        cirq.asymmetric_depolarize(error_probabilities={"XZ": 0.2, "IY": 0.1})(c, a),
        cirq.generalized_amplitude_damp(0.3, 0.2)(b),
        cirq.KrausChannel(Kraus(random_quantum_channel(4, seed=2)).data)(b, a),
        *(cirq.X.with_probability(0.2)(c), cirq.CNOT(b, c), cirq.reset(b), cirq.ry(0.4)(b)),
    ).with_noise(cirq.phase_damp(0.05))
    observable = cirq.X(a) * cirq.Z(b) + 0.5 * cirq.Y(c) * cirq.Z(a) + cirq.X(b) + cirq.X(c)
    simulator = cirq.DensityMatrixSimulator(dtype=np.complex128)
    [expected] = simulator.simulate_expectation_values(circuit, observable)
    assert noisy_cost(problem_of(circuit, observable), []) == pytest.approx(expected, abs=1e-10)


def test_cirqs_classical_controls_match_its_deferred_measurements():
    cirq, sympy = pytest.importorskip("cirq"), pytest.importorskip("sympy")
    a, b, c = qubits = cirq.LineQubit.range(3)
    inner = cirq.FrozenCircuit(
        cirq.H(b), cirq.measure(b, key="n"), cirq.ry(0.5)(c).with_classical_controls("n")
    )
    circuit = cirq.Circuit(
        *(cirq.ry(1.0)(a), cirq.rx(2.0)(b), cirq.measure(a, b, key="m", invert_mask=(True,))),
        cirq.ry(0.7)(c).with_classical_controls("m"),
        cirq.rx(0.9)(a).with_classical_controls(sympy.Eq(sympy.Symbol("m"), 2)),
        cirq.CircuitOperation(inner),
        cirq.rx(0.4)(c).with_classical_controls("m", "n"),
    )
    observable = cirq.Y(a) * cirq.Z(b) + 0.5 * cirq.Y(c) + cirq.X(c) * cirq.Z(a) + cirq.X(b)
    deferred = cirq.defer_measurements(cirq.unroll_circuit_op(circuit, tags_to_check=None))
    order = [*qubits, *sorted(deferred.all_qubits() - set(qubits))]
    state = deferred.final_state_vector(qubit_order=order, ignore_terminal_measurements=True)
    expected = observable.expectation_from_state_vector(state, {q: k for k, q in enumerate(order)})
    assert ideal_cost(problem_of(circuit, observable), []) == pytest.approx(expected, abs=1e-10)


def test_pennylanes_channels_and_conditions_match_its_mixed_device():
    qml = pytest.importorskip("pennylane")

    def function(w, strength):
        qml.Rot(*w[:3], 0)
        qml.RY(w[3], 1)
        qml.CRX(0.8, [0, 2])
        qml.AmplitudeDamping(strength, 0)
        qml.PauliError("XY", 0.1, [2, 0])
        qml.ThermalRelaxationError(0.1, 50, 70, 9, 1)
        qml.QubitChannel(Kraus(random_quantum_channel(4, rank=2, seed=3)).data, [1, 0])
        first, second = qml.measure(0, reset=True), qml.measure(1)
        qml.cond(first + second == 1, qml.RY, qml.RX)(w[4], 2)
        qml.cond(first, qml.Hadamard)(0)
        return qml.expval(qml.X(0) + qml.Z(1) @ qml.Y(2) + qml.X(2) + qml.X(1))

    point = np.array([0.3, 1.2, 0.5, 2.0, 0.9])
    expected = qml.QNode(function, qml.device("default.mixed", wires=5))(point, 0.2)
    problem = problem_of(
        functools.partial(qml.QNode(function, qml.device("default.mixed", wires=3)), point, 0.2)
    )
    assert problem.noisy.circuit.weight_count == 5
    assert noisy_cost(problem, point) == pytest.approx(expected, abs=1e-10)


def test_depolarizing_counts_pennylanes_and_cirqs_composite_gates_once():
    qml, cirq = pytest.importorskip("pennylane"), pytest.importorskip("cirq")

    @qml.qnode(qml.device("default.qubit", wires=2))
    def layers(w):
        qml.StronglyEntanglingLayers(w, [0, 1])
        qml.IsingXY(0.3, [0, 1])
        return qml.expval(qml.Z(0))

    a, b = cirq.LineQubit.range(2)
    turn = cirq.PhasedXZGate(x_exponent=0.1, z_exponent=0.2, axis_phase_exponent=0.3)
    gates = cirq.Circuit(
        turn(a), turn(b), cirq.CX(a, b) ** 0.3, cirq.SWAP(a, b) ** 0.2, cirq.FSimGate(1, 2)(a, b)
    )
    for circuit in (functools.partial(layers, np.ones((1, 2, 3))), gates):
        found = problem_of(circuit, "Z0", noise="depolarizing:0.1,0.2").noisy.circuit.gates
        assert [len(gate.qubits) for gate in found if gate.name == "channel"] == [1, 1, 2, 2, 2]


def test_pennylanes_postselection_and_trained_noise_are_refused():
    qml = pytest.importorskip("pennylane")
    for step, words in [
        (lambda w: qml.measure(0, postselect=1), "postselects"),
        (lambda w: qml.BitFlip(w, 0), "strength of the channel BitFlip"),
    ]:

        def function(w, step=step):
            qml.RY(w, 0)
            step(w)
            return qml.expval(qml.Z(0))

        qnode = qml.QNode(function, qml.device("default.mixed", wires=1))
        with pytest.raises(QassayError, match=words):
            problem_of(functools.partial(qnode, qml.numpy.array(0.3)))


def mixture(**chances):
    return Kraus([np.sqrt(p) * Pauli(label).to_matrix() for label, p in chances.items()])


PAIRS = [a + b for a in "IXYZ" for b in "IXYZ"]
DECAY = [np.diag([1, 0.8]), np.array([[0, 0.6], [0, 0]])]
# The Kraus operators are those of Amazon Braket's `noises.py`.
BRAKET = {
    "bit_flip(0.1) q[0]": mixture(I=0.9, X=0.1),
    "phase_flip(0.1) q[0]": mixture(I=0.9, Z=0.1),
    "pauli_channel(0.1, 0.2, 0.3) q[0]": mixture(I=0.4, X=0.1, Y=0.2, Z=0.3),
    "depolarizing(0.3) q[0]": mixture(I=0.7, X=0.1, Y=0.1, Z=0.1),
    "two_qubit_depolarizing(0.3) q[0], q[1]": mixture(**dict.fromkeys(PAIRS, 0.02) | {"II": 0.7}),
    "two_qubit_dephasing(0.3) q[0], q[1]": mixture(II=0.7, IZ=0.1, ZI=0.1, ZZ=0.1),
    "amplitude_damping(0.36) q[0]": Kraus(DECAY),
    "generalized_amplitude_damping(0.36, 0.64) q[0]": Kraus(
        [0.8 * k for k in DECAY] + [0.6 * k[::-1, ::-1] for k in DECAY]
    ),
    "phase_damping(0.36) q[0]": Kraus([np.diag([1, 0.8]), np.diag([0, 0.6])]),
    "kraus([[0.8, 0], [0, 0.8]], [[0, -0.6im], [0.6im, 0]]) q[0]": mixture(I=0.64, Y=0.36),
    "kraus([[0,0,1,0], [0,0,0,1], [1,0,0,0], [0,1,0,0]]) q[0], q[1]": mixture(IX=1),
}


@pytest.mark.parametrize("pragma", BRAKET)
def test_brakets_noise_pragmas(pragma):
    gates = "input float t; qubit[3] q; ry(t) q; rx(0.5) q; cx q[0], q[1]; cx q[1], q[2];"
    problem, posed = script_problem(
        "OPENQASM 3;", gates, f"#pragma braket noise {pragma}", "s q[0];", observable=TEXT
    )
    circuit = QuantumCircuit(3)
    circuit.ry(0.8, range(3))
    circuit.rx(0.5, range(3))
    circuit.cx([0, 1], [1, 2])
    circuit.append(BRAKET[pragma], range(BRAKET[pragma].num_qubits))
    circuit.s(0)
    assert noisy_cost(problem, [0.8]) == pytest.approx(DensityMatrix(circuit).expectation_value(H))
    assert posed.listed_evidence[-1].line == 3


@pytest.mark.parametrize(
    "ending",
    [
        "bit p = c[0] ^ c[1]; if (p) x q[2];",
        "bit old = c[0]; reset q[0]; c[0] = measure q[0]; if (old != c[1]) x q[2];",
        "int n = 0; if (c[0]) n += 1; if (c[1]) n += 1; if (n == 1) x q[2];",
        "if (int[3](popcount(c)) in {1, 5}) x q[2];",
        "def parity(qubit[2] r) -> bit { cx r[0], r[1]; return measure r[1]; }"
        "if (parity(q[0:1])) x q[2];",
        "if (c[0] && !c[1] || c == 2) x q[2];",
    ],
)
def test_openqasm_branches_on_what_it_computes_from_bits(ending):
    start = "input float t; qubit[3] q; ry(t) q[0]; ry(2 * t) q[1]; bit[2] c = measure q[0:1];"
    problem, _ = script_problem("OPENQASM 3;", start, ending, observable="Z2")
    assert ideal_cost(problem, [0.6]) == pytest.approx(np.cos(0.6) * np.cos(1.2))


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("while (c) { h q; c = measure q; }", "'while' on a measured bit"),
        ("for int k in [0:3] { if (c) break; h q; }", "Whether `break` is reached"),
        ("rx(t * c) q;", "depends on a measured bit"),
        ("#pragma braket noise bit_flip(t) q", "depends on a weight"),
        ("#pragma braket noise bit_flip(1.5) q", "from 0 to 1, and is 1.5"),
        ("#pragma braket noise kraus([[1, 0], [0, 2]]) q", "does not keep the trace"),
    ],
)
def test_openqasm_refusals_name_their_line(ending, words):
    with pytest.raises(QassayError, match=words) as refusal:
        script_problem("OPENQASM 3; input float t; qubit q; ry(t) q; bit c = measure q;", ending)
    assert refusal.value.line == 2


def test_an_evaluator_refuses_a_candidates_channel():
    circuit = QuantumCircuit(1)
    circuit.append(noise.depolarizing_error(0.1, 1), [0])
    with pytest.raises(QassayError, match="Line 3 adds noise, which this evaluator cannot honour"):
        read_circuit(Artifact(circuit=circuit_to_proto(circuit, [3])))
