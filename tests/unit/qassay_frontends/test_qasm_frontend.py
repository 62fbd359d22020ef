"""The OpenQASM front end, against Qiskit's matrices and its own reader of version 2."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit import ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator
from scipy.linalg import fractional_matrix_power

from qassay.files.source import read_source
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.program import read_program
from qassay_frontends.qasm.syntax import parse
from qassay_frontends.qasm.text import starts_as_qasm
from qassay_wire.circuits import circuit_from_proto
from support.circuit_matrices import unitary

HEAD = 'OPENQASM 3.0; include "stdgates.inc"; qubit[4] q; input float t;\n'
OLD_HEAD = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[5];\n'
T = 0.7


def matrix(code, values=(T,), **options):
    circuit = read_program(code, **options).circuit
    circuit_from_proto(circuit)
    return unitary(circuit, values)


def failure(code, **options):
    with pytest.raises(QassayError) as caught:
        circuit_from_proto(read_program(code, **options).circuit)
    return caught.value


@pytest.mark.parametrize("gate", qasm2.LEGACY_CUSTOM_INSTRUCTIONS, ids=lambda gate: gate.name)
def test_version_2_has_its_standard_and_legacy_gates(gate):
    angles = ", ".join(["1", "-0.4", "pi/3", "2^-1^2"][: gate.num_params])
    qubits = ", ".join(f"q[{q}]" for q in (3, 0, 4, 1, 2)[: gate.num_qubits])
    code = f"{OLD_HEAD}opaque delay(d) a; {gate.name}({angles}) {qubits};"
    theirs = qasm2.loads(code, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    np.testing.assert_allclose(matrix(code), Operator(theirs).data, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
def test_what_qiskit_exports_has_its_matrix(dumps, seed):
    circuit = random_circuit(4, 6, seed=seed)
    assert Operator(matrix(dumps(circuit))).equiv(circuit)


def test_inputs_are_in_name_order():
    circuit = library.efficient_su2(2, reps=2).assign_parameters(ParameterVector("w", 12))
    read = read_program(qasm3.dumps(circuit)).circuit
    assert read.parameters[:4] == ["_w_0_", "_w_10_", "_w_11_", "_w_1_"]
    values = [float(name.split("_")[2]) for name in read.parameters]
    assert Operator(unitary(read, values)).equiv(circuit.assign_parameters(range(12)))
    code = "input angle[20] z; input array[float[32], 2, 11] w; input float[64] a;"
    names = read_program(code).circuit.parameters
    assert (names[:2], names[-3:]) == (["a", "w[0][0]"], ["w[1][9]", "w[1][10]", "z"])


def test_a_custom_gates_angles_go_by_position():
    code = "qubit a; gate g(theta, phi) b { ry(theta) b; rz(phi) b; } g(1.0, 2.0) a;"
    expected = library.RZGate(2.0).to_matrix() @ library.RYGate(1.0).to_matrix()
    np.testing.assert_allclose(matrix(code), expected, atol=1e-12)


def block():
    body = QuantumCircuit(2, global_phase=0.3)
    body.ry(T, 0), body.cx(0, 1), body.u(0.1, 0.2, T, 1)
    return body


BASES = {
    "g(t)": block(),
    "rx(t)": library.RXGate(T),
    "sx": library.SXGate(),
    "cp(t)": library.CPhaseGate(T),
    "u(t, 1, 2)": library.UGate(T, 1, 2),
    "gphase(t)": library.GlobalPhaseGate(T),
}
BLOCK = "gate g(x) a, b { gphase(0.3); ry(x) a; CX a, b; u(0.1, 0.2, x) b; }"


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(sorted(BASES)),
    st.lists(st.sampled_from(["ctrl", "negctrl", "inv", "pow(2)", "pow(-3)"]), max_size=4),
    st.permutations(range(6)),
)
def test_modifiers_compose(base, modifiers, order):
    expected = Operator(BASES[base]).data
    for word in reversed(modifiers):
        if word.endswith("ctrl"):
            on = np.diag([word != "ctrl", word == "ctrl"])
            expected = np.kron(expected, on) + np.kron(np.eye(len(expected)), np.eye(2) - on)
        else:
            expected = np.linalg.matrix_power(expected, -1 if word == "inv" else int(word[4:-1]))
    qubits = order[: len(expected).bit_length() - 1]
    call = " @ ".join([*modifiers, base]) + " " + ", ".join(f"q[{q}]" for q in qubits)
    whole = Operator(np.eye(64)).compose(Operator(expected), qubits).data if qubits else None
    found = matrix(f"qubit[6] q; input float t; {BLOCK} {call};")
    np.testing.assert_allclose(found, whole if qubits else expected * np.eye(64), atol=1e-10)


@pytest.mark.parametrize(("power", "value"), [("0.5", 0.5), ("1/2", 0.5), ("-0.3", -0.3), ("t", T)])
def test_other_powers_take_the_principal_branch(power, value):
    found = matrix(f"qubit[2] q; input float t; {BLOCK} pow({power}) @ inv @ g({T}) q[0], q[1];")
    expected = fractional_matrix_power(Operator(block().inverse()).data, value)
    np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("code", "plain"),
    [
        ("pow(1/2) @ z q[0]; pow(0.5) @ x q[1];", "s q[0]; sx q[1];"),
        ("pow(0.5) @ crx(t) q[0], q[1];", "crx(t / 2) q[0], q[1];"),
        (
            "ctrl(2) @ negctrl @ x q[3], q[1], q[0], q[2];",
            "x q[0]; c3x q[3], q[1], q[0], q[2]; x q[0];",
        ),
        ("cx q[0], q[1:2];", "cx q[0], q[1]; cx q[0], q[2];"),
        ("cx q[{3, 0}], q[1:2];", "cx q[3], q[1]; cx q[0], q[2];"),
        ("h q[0:2:3]; s q[-1]; x q[2:]; y q[:-3];", "h q[0]; h q[2]; s q[3]; x q[2:3]; y q[0:1];"),
        ("let a = q[2:3] ++ q[0]; cx a[1], a[2];", "cx q[3], q[0];"),
        ("for uint i in [0:1] { cx q[i], q[i + 1]; }", "cx q[0], q[1]; cx q[1], q[2];"),
        ("for int[8] i in [3:-2:0] cx q[i], q[(i + 1) % 4];", "cx q[3], q[0]; cx q[1], q[2];"),
        ("for float a in {0.5, 2 * t} rx(a) q[0];", "rx(0.5 + 2 * t) q[0];"),
        ("for i in [0:3] { if (i % 2 == 0) x q[i / 2]; else { h q[3]; } }", "x q[0:1];"),
        ("const int n = 2; const float[64] k = n * π; rx(k / 4) q[n];", "rx(pi / 2) q[2];"),
        ("float a = t; a *= 2; a += 1; rx(a) q[0];", "rx(2 * t + 1) q[0];"),
        ("array[float, 2] a = {1, 2}; rx(a[1] * sizeof(a)) q[0];", "rx(4) q[0];"),
        ("rx(-t ** 2 + 2 ** 3 ** 0.5 - 1e-1 - .5) q[0];", f"rx({-(T**2) + 2**3**0.5 - 0.6}) q[0];"),
        (
            "rx(arccos(t) * sqrt(exp(t)) / tau) q[0];",
            f"rx({np.arccos(T) * np.exp(T / 2) / 2 / np.pi}) q[0];",
        ),
        ("gate half(a) b { rx(a / 2) b; } half(1) q[0];", "rx(0.5) q[0];"),
        ("def f(qubit[2] r, float a) { crx(a) r[1], r[0]; } f(q[1:2], t);", "crx(t) q[2], q[1];"),
        ("gate x a { h a; } x q[0];", "h q[0];"),
        (
            "/* x q;\n */ h q[0]; // x q;\n#pragma x q;\n@bind x q;\nbox { delay[2ns] q; }",
            "h q[0];",
        ),
        ("reset q; bit[4] c = '0000'; h q; barrier; c[0] = measure q[0]; measure q -> c;", "h q;"),
    ],
)
def test_statements_mean_their_plain_forms(code, plain):
    np.testing.assert_allclose(matrix(HEAD + code), matrix(HEAD + plain), atol=1e-12)


def test_qubits_are_numbered_as_declared_or_as_on_the_hardware():
    def places(code):
        circuit = read_program(code).circuit
        return circuit.qubit_count, [list(i.qubits) for i in circuit.instructions]

    assert places("qubit[2] z; qubit a; qreg m[1]; cx a, z[1]; h m;") == (4, [[2, 1], [3]])
    assert places("ecr $7, $2; bit c; c = measure $2;") == (8, [[7, 2], [2]])


def test_gates_have_the_lines_of_their_calls():
    code = "gate g a {\nh a;\nx a; }\r\ng q[0];\n/*\n*/ for i in [0:1] {\nh\nq[i]; }"
    assert [i.line for i in read_program(HEAD + code).circuit.instructions] == [5, 8, 8]


def test_params_set_constants_and_integer_inputs():
    code = "const int n_qubits = 2; input uint k; qubit[n_qubits] q; rx(k) q[0];"
    program = read_program(code, params={"n_qubits": 5, "k": 3})
    assert (program.circuit.qubit_count, program.settable) == (5, {"n_qubits": 5, "k": 3})
    assert "-p k=4" in failure(code).message


def test_includes_beside_the_file_are_sent_and_read(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.inc").write_text('\ufeffinclude "b.inc"; include "a.inc"; gate a x { b x; }')
    (tmp_path / "lib/b.inc").write_text("gate b x {\nh x; }\ngate bad x {\nrx(1.0 / 0) x; }")
    for name in (".hidden.inc", "unused.inc", "../outside.inc"):
        (tmp_path / name).write_text("")
    code = HEAD + 'include "./lib/a.inc"; // include "unused.inc";\na q[0];\n'
    (tmp_path / "main.qasm").write_text(code + 'include ".hidden.inc"; include "../outside.inc";')
    files = {file.path: file.content for file in read_source(tmp_path / "main.qasm").files}
    assert list(files) == ["lib/a.inc", "lib/b.inc"]
    np.testing.assert_allclose(matrix(code, files=files), matrix(HEAD + "h q[0];"))
    found = failure(code + "bad q[0];", files=files)
    assert (found.line, found.message[-22:]) == (4, "(in lib/b.inc, line 4)")


DOUBLING = "gate g0 a { h a; }" + "".join(
    f"gate g{k + 1} a {{ g{k} a; g{k} a; }}" for k in range(60)
)


@pytest.mark.parametrize(
    ("code", "line", "words"),
    [
        ("h q[0]\nx q[1];", 2, "Expected ';'"),
        ("\nhh q[0];", 3, "Did you mean 'h'"),
        ("rx q[0];", 2, "takes 1 angle and 1 qubit"),
        ("rx(theta) q[0];", 2, "'theta' is not defined"),
        ("h q[4];", 2, "indices 0 to 3"),
        ("cx q[0], q[0];", 2, "one qubit twice"),
        ("cx q[0:1], q[1:3];", 2, "equally long"),
        ("rx(-3/4 * pi) q[0];", 2, "write -3.0/4"),
        ("#pragma braket noise bit_flop(0.1) q[0]", 2, "no noise 'bit_flop'"),
        ("#pragma braket unitary([[1, 1], [0, 1]]) q[0]", 2, "not unitary"),
        ("#pragma braket unitary([[1, 0], [0]]) q[0]", 2, "2^n rows"),
        ("#pragma braket unitary([[1, 0], [0, 1]] q[0]", 2, "found the end"),
        ("gate g a { reset a; }\nh q[0]; g q[0];", 3, "in use"),
        ("rx(t ^ 2) q[0];", 2, "write `**`"),
        ("rx(1.0 / 0) q[0];", 2, "division by zero"),
        ("rx(1e999) q[0];", 2, "finite"),
        ("rx(9 ** 9 ** 9 ** 9) q[0];", 2, "arithmetic"),
        ("if (t > 1) x q[0];", 2, "compares a parameter"),
        ("bit c = measure q[0];\nwhile (c == 1) x q[1];", 3, "uses 'while'"),
        ("measure q[0];\nh q[0];", 2, "before the circuit's end"),
        ("opaque o a;\no q[0];", 3, "uses 'o'"),
        ("gate g a { h q[1]; }\ng q[0];", 3, "not its arguments"),
        ("gate g a {\ng a; }", 3, "no gate 'g'"),
        ("input float t;", 2, "declared twice"),
        ("h $0;", 2, "cannot be mixed"),
        ("while (true) { }", 2, "every loop ends"),
        ('include "missing.inc";', 2, "Put it beside"),
        ("\n/* h q;", 3, "never closed"),
        ("pow(0.5) @ U(t, 1, 1) q[0];", 2, "not differentiable"),
        ("qubit[1000000] r;", 2, "up to 4096"),
        ("input array[float, 1000, 1000] w;", 2, "200,000"),
        ("for i in [0:2 ** 62] { }", 2, "Unrolled"),
        ("for i in [0:9999] for j in [0:9999] h q[0];", 2, "Unrolled"),
        ("pow(999) @ pow(999) @ pow(999) @ h q[0];", 2, "Unrolled"),
        ("pow(0.5) @ pow(900000) @ h q[0];", 2, "Unrolled"),
        ("rx(1 % t) q[0];", 2, "whole multiples"),
        (DOUBLING + "\ng60 q[0];", 3, "Unrolled"),
        ("rx(" + "(" * 9999, 2, "nested"),
        ("if (true) " * 9999, 2, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_name_their_line(code, line, words):
    found = failure(HEAD + code)
    assert found.line == line
    assert words in found.message


def test_version_2_says_how_to_get_parameters():
    for code in ("input float t;", "rx(t) q[0];"):
        assert "OPENQASM 3.0;" in failure(OLD_HEAD + code).message


def test_the_version_line_may_be_missing():
    old = parse("qreg angle[1]; rx(1/2^2) angle[0];")
    new = parse("input float t; qreg q[1]; rx(t) q;")
    assert (old.version, new.version) == (2, 3)
    assert read_program(old).circuit.instructions[0].angles[0].constant == 0.25
    assert read_program(new).circuit.parameters == ["t"]


@pytest.mark.parametrize("text", ["OPENQASM 2.0;", "// note\nh q;", "qreg q[1];", "rz(0.1) $0;"])
def test_programs_are_recognised(text):
    assert starts_as_qasm(text)


@pytest.mark.parametrize(
    "text", ["gate = 1; b = 2", "qubit[0] = 1;", "//host/a.py", "openqasm 3.py"]
)
def test_scripts_and_paths_are_not_taken_for_programs(text):
    assert not starts_as_qasm(text)


WORDS = f"""{HEAD} {BLOCK} for int i in [0:1] {{ ctrl @ g(t / 2) q[i], q[3], q[2]; }} bit[2] c;
    let a = q[0:1] ++ q[{{2, 3}}]; const float k = sin(1) % 2; array[float, 1] z = {{1}}; float v;
    def f(qubit r, int n) {{ pow(n) @ h r; }} f(a[0], 2); v = -k; if (k < 1) c = measure q[0:1];"""
for mark in ";,()[]{}:":
    WORDS = WORDS.replace(mark, f" {mark} ")
WORDS = WORDS.split()


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.integers(0, len(WORDS) - 1), st.sampled_from([*WORDS, ""]), max_size=2))
def test_a_damaged_program_is_read_or_refused_with_a_line(changes):
    code = "\n".join(changes.get(place, word) for place, word in enumerate(WORDS))
    try:
        assert read_program(code).circuit.qubit_count <= 8
    except QassayError as error:
        assert changes
        assert error.line


@pytest.mark.parametrize(
    "angles", [lambda x: [x[0], x[1]], lambda x: [x[1], x[0]], lambda x: [x[0], 2 * x[1]]]
)
def test_an_export_warns_if_and_only_if_it_is_another_circuit(angles):
    block, circuit = QuantumCircuit(2, name="block"), QuantumCircuit(2)
    own = ParameterVector("t", 2)
    block.ry(own[0], 0)
    block.rzx(own[1], 0, 1)
    circuit.append(
        block.to_gate(dict(zip(own, angles(ParameterVector("x", 2)), strict=True))), [0, 1]
    )
    code = qasm3.dumps(circuit)
    is_faithful = Operator(matrix(code, [0.3, 1.1])).equiv(circuit.assign_parameters([0.3, 1.1]))
    assert len(read_program(code).warnings) == (not is_faithful)
    assert not read_program(code.replace("_gate_q_", "q")).warnings
