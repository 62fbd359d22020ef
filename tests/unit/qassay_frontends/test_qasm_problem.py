"""A whole OpenQASM problem: numbers as weights against Qiskit, and costs against dense matrices."""

import functools

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import library
from qiskit.quantum_info import Operator, SparsePauliOp

from qassay.v1 import problem_pb2 as pb
from qassay.v1.runner_pb2 import Source, Value
from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_frontends.qasm.problem import read_problem
from qassay_frontends.qasm.program import read_program
from qassay_wire.circuits import circuit_from_proto
from support.circuit_matrices import unitary

HEAD = "OPENQASM 3.0; qubit[3] q;\n"
RESULT = "\n#pragma braket result "
ONE, X, Y, Z = np.eye(2), np.eye(2)[::-1], np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])


def read(code, **source):
    problem = read_problem(Source(code=code, **source))
    circuit_from_proto(problem.circuit)
    return problem


def origins(problem):
    return {found.part: found.origin for found in problem.evidence}


@pytest.mark.parametrize(
    ("template", "start"),
    [
        ("ry({0}) q[0]; u({1}, {2}, 0) q[1]; cx q[0], q[1];", [0.42, -1.09, 2.73]),
        ("ry({0}) q; rzz({1}) q[0], q[2]; rx({0}) q[1];", [0.3, 2.0]),
        ("rz({0}) q[0]; cx q[0], q[1]; ry(-({0})) q[1];", [-0.61]),
        ("rx(pi/2) q; ry({0}) q[0]; rz(1.5708) q[1]; rx(-3.14) q[2]; p(0) q[0];", [np.pi / 8]),
        ("rx(0.785398) q[0]; ry(4.71238899230957) q[1]; rz(1e-17) q[2]; rx({0}) q;", [0.001]),
        ("gate g(t) a {{ rx(t/2) a; ry(2*t + 1) a; }} g({0}) q[0]; g(pi/4*0 + {1}) q[1];", [1, 2]),
        ("gate g(t) a {{ rx(t/2) a; p(pi/16) a; }} g(pi/4) q[0]; ry({0}) q[1];", [0.5]),
        ("gate g(unused) a {{ ry({0}) a; }} g(0.9) q[0]; g(0.8) q[1]; rx({1}) q[0];", [0.2, 0.7]),
        ("def f(float t, qubit a) {{ rx(t) a; ry(3*t) a; }} f({0}, q[1]);", [0.4]),
        ("array[float, 2] w = {{{0}, {1}}}; for int i in [0:1] ry(w[i]) q[i];", [0.1, 0.2]),
        ("for int i in [0:2] {{ ry({0}) q[i]; cz q[i], q[(i + 1) % 3]; }}", [0.35]),
        ("gphase(0.2); ctrl @ gphase({0}) q[0]; inv @ pow(2) @ ry({1}) q[1];", [0.3, 0.4]),
        ("pow(0.5) @ p(4.0) q[0]; pow(0.5) @ u(0.1, 0.2, 0.3) q[1]; rx({0}) q[2];", [0.6]),
    ],
)
def test_moving_a_weight_is_rewriting_its_number(template, start):
    problem = read(HEAD + template.format(*start))
    assert problem.starting_point == start
    assert problem.circuit.parameters == [f"w[{k}]" for k in range(len(start))]
    moved = [0.1234 - 0.7 * k for k in range(len(start))]
    rewritten = read_program(HEAD + template.format(*moved)).circuit
    np.testing.assert_allclose(unitary(problem.circuit, moved), unitary(rewritten, []), atol=1e-12)


def test_a_loop_means_what_it_unrolls_to():
    problem = read(HEAD + "for int i in [0:2] ry(0.1 * (i + 1)) q[i]; rx(0.3) q[0];")
    assert problem.starting_point == pytest.approx([0.1, 0.2, 0.3])


@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
@pytest.mark.parametrize("in_a_block", [False, True])
def test_an_exported_ansatz_gets_its_parameters_back(dumps, in_a_block):
    ansatz = library.real_amplitudes(4, reps=1)
    trained, moved = np.random.default_rng(0).uniform(-3, 3, (2, 8))

    def bound(values):
        circuit, block = QuantumCircuit(4), ansatz.assign_parameters(values)
        circuit.compose(block.to_gate() if in_a_block else block, inplace=True)
        circuit.mcx([0, 1, 2], 3)  # Its definition has angles of π/8.
        return circuit

    problem = read(dumps(bound(trained)))
    assert problem.starting_point == pytest.approx(trained)
    assert Operator(unitary(problem.circuit, moved)).equiv(bound(moved))


def test_numbers_as_weights_are_said_to_be_assumed():
    problem = read('OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; ry(0.4) q;')
    assert problem.framework == "openqasm2"
    assert problem.premises == ["assuming that the numbers in its angles are the weights"]
    assert origins(problem) == {
        pb.PROBLEM_PART_CIRCUIT: pb.ORIGIN_READ,
        pb.PROBLEM_PART_WEIGHTS: pb.ORIGIN_ASSUMED,
    }
    assert problem.WhichOneof("declaration") is None


@pytest.mark.parametrize(
    ("code", "names"), [("ry(0.4) q; input float t; rx(t) q;", ["t"]), ("h q; rz(pi/4) q;", [])]
)
def test_nothing_is_assumed_beside_an_input_or_without_a_number(code, names):
    problem = read(HEAD + code)
    assert problem.circuit.parameters == names
    assert not (problem.premises or problem.assumptions or problem.starting_point)


def test_numbers_that_the_program_branches_on_stay_fixed():
    problem = read(HEAD + "def f(float t, qubit a) { if (t > 0) rx(t) a; } f(0.4, q[0]);")
    assert not (problem.circuit.parameters or problem.premises)
    assert "stay fixed. Line 2: The program compares" in problem.assumptions[0]


def test_params_set_constants_and_a_circuit_cannot_be_named():
    code = "const int n = 2; const float a = 0.5; qubit[n] q; ry(a) q;"
    problem = read(code, params={"n": Value(integer=4)})
    assert (problem.circuit.qubit_count, problem.sweepable_params) == (4, ["n", "a"])
    assert dict(problem.settable) == {"n": Value(integer=4), "a": Value(number=0.5)}
    with pytest.raises(QassayError, match="Leave out --circuit"):
        read(code, circuit_variable="qc")


def dense(text):
    """Returns an observable's matrix, with qubit 0 as the highest bit, as Braket has it."""
    terms = [
        ("".join("IXZY"[(p.x >> q & 1) + 2 * (p.z >> q & 1)] for q in range(3)), coefficient)
        for p, coefficient in parse_observable(text, 3).items()
    ]
    return SparsePauliOp.from_list(terms).to_matrix()


def kron(*matrices):
    return functools.reduce(np.kron, matrices)


def hermitian(matrix):
    rows = (", ".join(f"{x.real}{x.imag:+}im" for x in row) for row in matrix + 0j)
    return f"hermitian([[{'], ['.join(rows)}]])"


A, B = np.array([[1, 2 - 1j], [2 + 1j, -1e-7]]), 0.5 * Y - Z
PAIR = kron(A, B) + kron(X, ONE)


@pytest.mark.parametrize(
    ("request_", "matrix"),
    [
        ("expectation x(q[0])  // The cost.", kron(X, ONE, ONE)),
        ("expectation y(q[2]) @ z(q[0]) @ i(q[1])", kron(Z, ONE, Y)),
        ("expectation -2 * h(q[1])", -(2**0.5) * kron(ONE, X + Z, ONE)),
        (f"expectation {hermitian(PAIR)} q[0], q[1] @ x(q[2])", kron(PAIR, X)),
        (f"expectation {hermitian(PAIR)} q[2], q[0]", kron(B, ONE, A) + kron(ONE, ONE, X)),
        (
            f"adjoint_gradient expectation(2 * x(q[0]) @ y(q[1]) - {hermitian(A)} q[2]) all",
            2 * kron(X, Y, ONE) - kron(ONE, ONE, A),
        ),
        (f"expectation z(q[1]){RESULT}expectation z(q[1]){RESULT}probability", kron(ONE, Z, ONE)),
    ],
)
def test_an_expectation_is_the_cost(request_, matrix):
    problem = read(f"{HEAD}input float t; rx(t) q;{RESULT}{request_}")
    np.testing.assert_allclose(dense(problem.observable), matrix, atol=1e-12)
    (cost,) = (found for found in problem.evidence if found.part == pb.PROBLEM_PART_COST)
    assert (cost.origin, cost.line) == (pb.ORIGIN_READ, 3)


def test_a_result_may_name_a_hardware_qubit_that_no_gate_uses():
    problem = read(f"rx(0.3) $0;{RESULT}expectation z($0) @ z($2)")
    assert (problem.observable, problem.circuit.qubit_count) == ("Z0*Z2", 3)


@pytest.mark.parametrize(
    ("request_", "flags"),
    [
        (f"x(q[0]){RESULT}expectation z(q[1]) @ z(q[2])", "-o 'X0' (line 3), -o 'Z1*Z2' (line 4)"),
        ("z all", "-o 'Z0' (line 3), -o 'Z1' (line 3), -o 'Z2' (line 3)"),
        ("y(q[1:2])", "-o 'Y1' (line 3), -o 'Y2' (line 3)"),
    ],
)
def test_several_expectations_are_refused_and_listed(request_, flags):
    problem = read(f"{HEAD}rx(0.3) q;{RESULT}expectation {request_}")
    assert problem.cost_refusal.endswith(f": {flags}.")
    assert pb.PROBLEM_PART_COST not in origins(problem)


@pytest.mark.parametrize(
    "request_", ["probability q[0]", "variance x(q[0])", "sample z all", 'amplitude "000"']
)
def test_other_results_give_no_cost_and_say_so(request_):
    problem = read(f"{HEAD}input float t; rx(t) q;{RESULT}{request_}")
    assert problem.WhichOneof("declaration") is None
    assert f"`{request_.split()[0]}` on line 3" in problem.assumptions[0]


def test_inputs_that_are_not_differentiated_hold_data():
    code = "input float a; input float x; rx(x) q; ry(a) q;"
    problem = read(f"{HEAD}{code}{RESULT}adjoint_gradient expectation(z(q[0])) a")
    assert (problem.observable, [found.name for found in problem.inputs]) == ("Z0", ["x"])


@pytest.mark.parametrize(
    ("observable", "words"),
    [
        ("", "found the end"),
        ("x(q[5])", "indices 0 to 2"),
        ("x($1)", "cannot be mixed"),
        ("x(q[t])", "must be known"),
        ("x(q[0]) @ z(q[0])", "one qubit twice"),
        ("x(q[0]) z(q[1])", "the end of the line"),
        ("x all @ z(q[0])", "one qubit twice"),
        ("w(q[0])", "x, y, z, h, i or hermitian"),
        ("two * x(q[0])", "not a number"),
        ("hermitian([[0, 1], [0, 0]]) q[0]", "not Hermitian"),
        ("hermitian([[1, 0], [0]]) q[0]", "2^n rows"),
        ("hermitian([[nan, 0], [0, 1]]) q[0]", "not finite"),
        ("hermitian([[0, 0], [0, 0]]) q[0]", "add up to zero"),
    ],
)
def test_a_bad_observable_leaves_the_circuit_readable(observable, words):
    problem = read(f"{HEAD}input float t; rx(t) q;{RESULT}expectation {observable}")
    assert problem.observable_error.startswith("Line 3: ")
    assert words in problem.observable_error
    assert len(problem.circuit.instructions) == 3
