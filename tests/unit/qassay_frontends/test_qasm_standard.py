"""OpenQASM 3 against its standard. The expected values follow from the standard's rules."""

import math
import random

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.quantum_info import Operator
from scipy.linalg import block_diag

from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.problem import read_problem
from qassay_frontends.qasm.program import read_program
from qassay_wire.circuits import circuit_from_proto
from support.circuit_matrices import unitary

HEAD = "OPENQASM 3.0; qubit[4] q;\n"
PI = math.pi
X = np.array([[0, 1], [1, 0]])
GRID = "array[float, 2, 3] w = {{1, 2, 3}, {4, 5, 6}};"


def read(code, **options):
    circuit = read_program(code, **options).circuit
    circuit_from_proto(circuit)
    return circuit


def shown(code, **options):
    """Returns the numbers that a program passes to `show`, in order."""
    circuit = read(f"{HEAD}def show(float v) {{ rx(v) q[0]; }} {code}", **options)
    return [i.angles[0].constant for i in circuit.instructions if i.gate == "rx"]


def standard_u(theta, phi, lam):
    t, p, el = np.exp(1j * np.array([theta, phi, lam]))
    return np.array([[1 + t, -1j * el * (1 - t)], [1j * p * (1 - t), p * el * (1 + t)]]) / 2


def under_control(definitions, gate, values=()):
    """Returns the matrix of `gate control, target`, with the control as the highest bit."""
    return unitary(read(f"OPENQASM 3.0; qubit[2] q; {definitions} {gate} q[1], q[0];"), values)


@pytest.mark.parametrize("seed", range(3))
def test_u_and_its_older_forms_have_the_standards_phases(seed):
    a, b, c = map(float, np.random.default_rng(seed).uniform(-7, 7, 3))
    u = standard_u(a, b, c)
    for gate, expected in {
        f"ctrl @ U(t, {b}, {c})": u,
        "ctrl @ inv @ pow(2) @ g(t)": np.linalg.matrix_power(u, -2),
        f"ctrl @ u3(t, {b}, {c})": np.exp(-0.5j * (a + b + c)) * u,
        f"ctrl @ u2(t, {c})": np.exp(-0.5j * (PI / 2 + a + c)) * standard_u(PI / 2, a, c),
    }.items():
        found = under_control(f"input float t; gate g(x) r {{ U(x, {b}, {c}) r; }}", gate, [a])
        np.testing.assert_allclose(found, block_diag(1, 1, expected), atol=1e-12)


FLIP = "gate x r { U(pi, 0, pi) r; gphase(-pi / 2); } gate cx c, r { ctrl @ x c, r; }"
OLDER_FLIP = "gate x r { U(pi, 0, pi) r; } gate cx c, r { ctrl @ x c, r; }"


@pytest.mark.parametrize(
    ("definitions", "gate", "expected"),
    [
        (FLIP, "cx", X),
        (FLIP + "gate root r { pow(0.5) @ x r; }", "ctrl @ root", (X + 1j * np.eye(2)) / (1 + 1j)),
        (FLIP + "gate CX c, r { ctrl @ U(pi, 0, pi) c, r; }", "CX", X),
        (FLIP + "gate CX c, r { ctrl @ U(pi, 0, pi) c, r; }", "ctrl @ U(pi, 0, pi)", 1j * X),
        ("gate x r { U(pi, 0, pi) r; }", "ctrl @ x", 1j * X),
        ("gate cx c, r { ctrl @ z c, r; }", "cx", np.diag([1, -1])),
        (OLDER_FLIP, "cx", X),
        (OLDER_FLIP, "ctrl @ x", X),
    ],
)
def test_a_library_that_is_written_out_keeps_its_gates(definitions, gate, expected):
    found = under_control(definitions, gate)
    np.testing.assert_allclose(found, block_diag(1, 1, expected), atol=1e-9)


def test_qiskits_export_without_a_library_is_its_circuit():
    circuit = QuantumCircuit(2)
    circuit.h(0), circuit.cx(0, 1), circuit.cry(0.4, 1, 0)
    assert Operator(unitary(read(qasm3.dumps(circuit, includes=())), [])).equiv(circuit)


VALUES = {
    # Arrays.
    GRID + "for float v in w[0:1, 0] show(v);": [1, 4],
    GRID + "for float v in w[0:1][1] show(v);": [4, 5, 6],
    GRID + "for float v in w[-1, 2:-2:0] show(v);": [6, 4],
    GRID + "show(sizeof(w)); show(sizeof(w, 1)); show(sizeof(w[:, 1:2], 1));": [2, 3, 2],
    GRID + "w[0, 1] = 9; w[1][0] += 3; w[:, 2] = w[0, 0:1]; for float v in w[1] show(v);": [
        7,
        5,
        9,
    ],
    GRID + "array[float, 3] r = w[0]; r[0] = 8; w[1] = r; r[0] = 0; show(w[0, 0] + w[1, 0]);": [9],
    GRID + "array[float, 4] r = w[1, 0:1] ++ w[0, 0:1]; r[2] = 0; show(r[3] + w[0, 0]);": [3],
    "array[int[8], 2] w; w[1] = 130.7; show(w[1]);": [-126],
    # Subroutines and scope.
    GRID + "def f(mutable array[float, #dim = 1] a) { a[1] = sizeof(a); } f(w[:, 2]); f(w[0]);"
    "show(w[1, 2]); show(w[0, 1]);": [2, 3],
    GRID + "def f(mutable array[float, 3] a) { a = {7, 8, 9}; } f(w[1]); show(w[1, 2]);": [9],
    'def f(int n, bit[2] b) { n = 5; b[0] = 1; } int n = 1; bit[2] b = "10"; f(n, b);'
    "show(n); show(uint[2](b));": [1, 2],
    "def f(int n) -> int { if (n < 2) return 1; return n * f(n - 1); } show(f(5));": [120],
    "def f(uint[2] n) -> uint[3] { return n + 7; } show(f(7));": [2],
    "def f() { for int i in [1:9] { if (i == 3) return; show(i); } } f(); show(0);": [1, 2, 0],
    "def f(float a, qreg r[2]) { rx(a) r[1]; } f(3) q[0:1];": [3],
    "int n = 1; { n += 1; int n = 7; n += 1; show(n); } show(n);": [8, 2],
    "const int n = 1; def f() { show(n); } { int n = 2; f(); }": [1],
    # Control flow.
    "for int i in [0:4] if (i in {0, 3} || i + 1 in [5:9]) show(i);": [0, 3, 4],
    "int i = 0; while (true) { i += 1; if (i == 2) continue; if (i > 3) break; show(i); }": [1, 3],
    "for int i in [0:2 ** 40] { if (i == 1) break; show(i); }": [0],
    "for int i in [0:2] { show(i); i += 5; }": [0, 1, 2],
    "for int i in [0:3] switch (i) { case 0, 2 { show(7); } case 1 { } default { show(i); } }": [
        *(7, 7, 3)
    ],
    "def f() { show(1); end; } for int i in [0:1] f(); show(2);": [1],
    "array[int, 1] w = {1}; for int i in [0:1] if (i < 1 && w[i] == 1) show(i);": [0],
    # Integers and their bits.
    "uint[4] n = 15; n += 3; show(n); n -= 3; show(n); n = -2; show(n);": [2, 15, 14],
    "uint[4] n = 12; uint[4] m = 7; show(n + m); show(m - n); show(n + 7); show(~n);": [
        3,
        11,
        19,
        3,
    ],
    "int[4] n = 7; n += 1; show(n); show(uint[4](n)); show(n >> 1);": [-8, 8, -4],
    "uint[64] n = 18446744073709551615; n += 2; show(n); show(0B11 + 0o10 + 0x1_0);": [1, 27],
    "uint[5] n = 19; show(n << 1); show(rotl(n, 2)); show(rotr(n, 1)); show(popcount(n));": [
        *(6, 14, 25, 3)
    ],
    'int[8] n = -3; show(n[1]); show(n[-1]); show(uint[3](n[0:2])); n[4:7] = "0010"; show(n);': [
        *(0, 1, 5, 45)
    ],
    "uint[2] n; n[0] = 1; n[1] = true; show(n); n ^= 1; n <<= 1; n |= 1; show(n);": [3, 1],
    "array[uint[4], 1] w = {4}; w[0][0] = 1; show(w[0]); show(w[0][2]);": [5, 1],
    'bit[4] b = "00_11"; let a = b[3] ++ b[0]; a = "01"; for bit v in b show(v);': [0, 1, 0, 1],
    'bit[3] b = "110"; show(int[3](b)); show(int(b)); show(b == 6); show(~b == "001");': [
        -2,
        6,
        1,
        1,
    ],
    "bool b = 5; show(b); show(~b); show(int(-7 / 2)); show(-7 % 2); show(mod(-7.5, 2));": [
        *(1, 0, -3, -1, -1.5)
    ],
    "int i = 1; int j = 3; show(i ^ j); show((i - 4) / 2);": [2, -1],
    # Angles, floats, complex numbers and durations.
    "angle a = 3 * pi / 2; show(a + a); show(-a); show(3 * a); show((a + a) / 2);": [
        *(PI, PI / 2, PI / 2, PI / 2)
    ],
    "angle[3] a = 2.3; show(a); show(a / 2); show(a << 2); show(a[1]); show(a / (a >> 1));": [
        *(3 * PI / 4, PI / 4, PI, 1, 3)
    ],
    "show(angle[2](pi / 4)); show(angle[2](3 * pi / 4)); show(angle[2](-0.1));": [0, PI, 0],
    'angle[2] a = angle[2]("01"); angle[4] b = a; show(uint[4](bit[4](b))); show(a == pi / 2);': [
        4,
        1,
    ],
    "angle[8] a = 3 * pi / 2; show(2 * a < a); show(a < 2 * pi); show(sin(a));": [1, 1, -1],
    "float[16] a = 0.1; show(a); show(float[32](0.1));": [np.float16(0.1), np.float32(0.1)],
    "complex z = (1 + 2im) * 3 im; show(real(z)); show(imag(z + sqrt(-4 + 0im)));": [-6, 5],
    "duration d = 2us + 500 ns; show(2 * d / 1ms); show(30dt / 20dt);": [0.005, 1.5],
    # What only a run would give does no harm until the circuit needs it.
    "extern log_it(int) -> int; stretch s; int n = log_it(1); nop q; rx(2)[2 * s] q[0]; n == 1;": [
        2
    ],
    'bit[2] b = "10"; b[0] = measure q[1]; int n = 0; if (b[0]) n += 1; show(b[1]);': [1],
    "def f(qubit r) -> bit { return measure r; } show(1); bit b = f(q[0]) ^ f(q[1]);": [1],
}


@pytest.mark.parametrize("code", VALUES, ids=lambda code: code.removeprefix(GRID)[:40])
def test_classical_code_computes_what_the_standard_says(code):
    assert shown(code) == pytest.approx([float(v) for v in VALUES[code]], abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_sized_numbers_wrap_as_the_machines_own_do(seed):
    rng = random.Random(seed)
    operations = {"+": np.add, "-": np.subtract, "*": np.multiply, "^": np.bitwise_xor}
    code = "uint[8] u = 1; int[8] i = 1; angle[8] a = tau / 256;"
    state, expected = np.ones(1, np.uint8), []
    for _ in range(30):
        symbol, k = rng.choice(sorted(operations)), rng.randrange(256)
        turn = f"uint[8]({k})" if symbol == "*" else f"angle[8](tau * {k} / 256)"
        code += f"u {symbol}= {k}; i {symbol}= {k}; show(a {symbol} {turn}); a {symbol}= {turn};"
        code += "show(u); show(i);"
        state = operations[symbol](state, np.uint8(k))
        expected += [int(state[0]) * PI / 128, int(state[0]), int(state.view(np.int8)[0])]
    assert shown(code) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_slices_are_read_and_written_as_in_numpy(seed):
    rng, array = random.Random(seed), np.arange(60).reshape(3, 4, 5)
    code = f"array[int, 3, 4, 5] w = {str(array.tolist()).replace('[', '{').replace(']', '}')};"
    code += "def negate(mutable array[int, #dim = 1] a) { for i in [0:sizeof(a) - 1] a[i] *= -1; }"
    expected = []
    for _ in range(10):
        index, axis = [rng.randrange(-n, n) for n in array.shape], rng.randrange(3)
        text = list(map(str, index))
        start, step = rng.randrange(2), rng.randrange(1, 3)
        index[axis], text[axis] = slice(start, None, step), f"{start}:{step}:-1"
        code += f"negate(w[{', '.join(text)}]); for int v in w[{', '.join(text)}] show(v);"
        array[*index] *= -1
        expected += array[*index].tolist()
    assert shown(code) == expected


@pytest.mark.parametrize("value", [0.4, 2.0, 3.5, 6.0])
def test_a_free_angle_wraps_as_a_fixed_one_does(value):
    body = (
        "gate g(x) r { ry(x / 2) r; } crx(2 * a) q[0], q[1]; ry((a + a) / 2) q[2]; g(-a) q[3];"
        "rz(3 * a) q[0]; rx(mod(1 - 1.0 * a, 2)) q[1];"
    )
    free = unitary(read(f"{HEAD}input angle a; {body}"), [value])
    assert Operator(free).equiv(unitary(read(f"{HEAD}angle a = {value}; {body}"), []))


def test_a_wrap_that_changes_no_gate_leaves_the_angle_linear():
    code = (
        "input angle a; gate g(x) r { rz(2 * x) r; } rx(-a + 1) q; g(3 * a) q; cp(-a) q[0], q[1];"
    )
    circuit, _ = circuit_from_proto(read(HEAD + code))
    assert {gate.angles[0].scale for gate in circuit.gates} == {-1, 6}


def test_weights_reach_gates_through_arrays_and_results():
    code = (
        "input array[float, 2, 2] w; array[float, 2] v;"
        "def twice(float a) -> float { return 2 * a; }"
        "def fill(mutable array[float, 2] a, readonly array[float, 2] b) {"
        "a = b; a[0] = twice(b[0]); }"
        "fill(v, w[:, 1]); rx(v[0]) q[0]; ry(v[1]) q[1];"
    )
    expected = unitary(read(HEAD + "rx(0.4) q[0]; ry(0.7) q[1];"), [])
    np.testing.assert_allclose(unitary(read(HEAD + code), [9, 0.2, 9, 0.7]), expected, atol=1e-12)


def test_numbers_as_weights_start_at_the_programs_own_circuit():
    code = HEAD + (
        "def f(angle[3] a, angle b, mutable array[float, 1] w) { crx(a / 2) q[0], q[1];"
        "cry(b + b) q[1], q[2]; w[0] += 1; } array[float, 1] w = {0.2}; f(2.3, 4.0, w); rx(w[0]) q;"
    )
    problem = read_problem(Source(code=code))
    assert problem.starting_point == pytest.approx([4.0, 1.2])
    found = unitary(problem.circuit, list(problem.starting_point))
    np.testing.assert_allclose(found, unitary(read(code), []), atol=1e-9)


def test_only_a_root_is_a_fraction_in_a_power():
    code = "int k = 3; pow(k / 2) @ x q[0]; pow(1 / 2 ** (k - 1)) @ z q[1];"
    expected = unitary(read(HEAD + "x q[0]; t q[1];"), [])
    np.testing.assert_allclose(unitary(read(HEAD + code), []), expected, atol=1e-12)


def test_a_file_that_is_included_twice_applies_its_gates_twice():
    files = {"layer.inc": b"gate g r { h r; } const int n = 2; show(n);"}
    assert shown('include "layer.inc"; include "layer.inc";', files=files) == [2, 2]


def test_the_registers_of_version_2_start_at_zero():
    circuit = read("OPENQASM 2.0; qreg q[1]; creg c[2]; if (c == 0) x q; if (c == 1) y q;")
    assert [instruction.gate for instruction in circuit.instructions] == ["x"]


def test_inputs_of_any_whole_type_can_be_set():
    code = "input bit[3] b; input bool f; input uint[2] n; if (f) show(b[2] + n);"
    assert shown(code, params={"b": 4, "f": True, "n": 3}) == [4]
    with pytest.raises(QassayError, match="cannot hold 4"):
        shown(code, params={"b": 4, "f": True, "n": 4})


REFUSALS = {
    "bit b = measure q[0]; while (b) b = measure q[0];": "uses 'while' on a measured bit",
    "bit b = measure q[0]; int n = 0; if (b) n = 1; rx(n) q[1];": "a measured bit",
    "bit b = measure q[0]; x q[int(b)];": "depends on a measured bit",
    "bit b = measure q[0]; if (b) end; x q[1];": "`end` is reached depends on a measured bit",
    "def f() -> bool { x q[1]; return true; } bit b = measure q[0]; b = b && f();": "measured bit",
    "angle[2] a = 0; measure q[0] -> a[0]; rx(a) q[1];": "a measured bit",
    "extern f(int) -> float; rx(f(1)) q;": "`extern` function 'f'",
    "array[int, 1] w = {0}; extern f(mutable array[int, 1]); f(w); x q[w[0]];": "`extern`",
    "rx(durationof({x q[0];}) / 1ns) q;": "the device's timing",
    "defcal x $0 { play(...); }": "pulses",
    "array[float, 2] w; w[0] = 1; rx(w[1]) q;": "'w', which has no value",
    GRID + "w[0] = w[:, 0];": "shape",
    GRID + "w[0, 0, 0] = 1;": "2 dimensions",
    GRID + "rx(sizeof(w, 2)) q;": "dimensions 0 to 1",
    GRID + "def f(readonly array[float, 3] a) { a[0] = 1; } f(w[0]);": "cannot be assigned",
    GRID + "def f(readonly array[float, 2] a) { } f(w[0]);": "shape",
    "const int n = 1; n = 2;": "cannot be assigned",
    "def f(qubit[2] r) { h r; } f(q);": "takes 2 qubits",
    "def f(qubit a, qubit b) { } f(q[0], q[0]);": "one qubit twice",
    "def f() -> int { } int n = f();": "without a `return`",
    "def f() { f(); } f();": "nested too deeply",
    "let a = q ++ q[0];": "part of itself",
    "h q[3:0];": "selects nothing",
    'bit[2] b = "101";': "3 bits",
    "angle a = 1; int n = int(a);": "cannot be cast",
    "rx(1 + 2im) q;": "complex",
    "rx(mod(1im, 2)) q;": "no remainder",
    "pow(1e999) @ x q;": "finite",
    "break;": "inside a loop",
    "switch (1) { case 1 { } case 1 { } }": "two cases",
}


@pytest.mark.parametrize("code", REFUSALS, ids=lambda code: code.removeprefix(GRID)[:40])
def test_a_refusal_names_its_true_cause(code):
    with pytest.raises(QassayError) as caught:
        read(HEAD + code)
    assert REFUSALS[code] in caught.value.message
    assert caught.value.line == 2
