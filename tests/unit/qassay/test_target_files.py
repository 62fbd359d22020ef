"""Targets as people save them, against the arrays and operators that they were saved from."""

import io
import json

import numpy as np
import pandas
import pytest
from qiskit.quantum_info import (
    Operator,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_statevector,
    random_unitary,
)
from scipy.io import savemat

from qassay import Client, QassayError

STATE = random_statevector(8, seed=1).data
SPARSE = np.array([0, 0.6, 0, 0, 0, 0, -0.8j, 0])
UNITARY = random_unitary(8, seed=2).data
PERMUTATION = np.eye(4)[[1, 2, 3, 0]]
PHASES = np.diag([1, -1j, 0.6 - 0.8j, -1])[[1, 2, 3, 0]]
OPERATOR = SparsePauliOp(["III", "IXZ", "YIZ", "ZZI"], [-1.25, 0.5, -2e-3, 1])
TERMS = [(label, float(value.real)) for label, value in OPERATOR.to_list()]
TEXT = "-1.25 + 0.5*Z0*X1 - 0.002*Z0*Y2 + Z1*Z2"


@pytest.fixture
def read(tmp_path):
    def read_file(content, *arguments, name="target.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Client().read_target(tmp_path / name, *arguments, **options)

    return read_file


def array_of(target):
    settings = target.config["target"]
    return np.array(settings[settings["kind"]]) @ [1, 1j]


def saved(save, array, **options):
    save(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


def joined(array, cell, between, end="\n"):
    return end.join(between.join(map(cell, row)) for row in array.reshape(len(array), -1))


def matlab(z):
    return f"{z.real:9.4f} {'-' if z.imag < 0 else '+'} {abs(z.imag):.4f}i"


def excel(z):
    return f"{z.real + 0:.15g}{z.imag:+.15g}i".replace("+0i", "").replace("0-1i", "-i")


def matlab_in_blocks(array):
    table = array.reshape(len(array), -1).T if array.ndim == 1 else array
    blocks = [
        f"  Columns {k + 1} through {k + 3}\n\n{joined(table[:, k : k + 3], matlab, '')}\n\n"
        for k in range(0, table.shape[1], 3)
    ]
    return "U =\n\n" + "".join(blocks)


ARRAY_WRITERS = {
    "savetxt": lambda a: saved(np.savetxt, a, header="My target, run 2"),
    "savetxt_commas": lambda a: saved(np.savetxt, a, delimiter=","),
    "print": str,
    "repr": repr,
    "qiskit": lambda a: repr((Statevector, Operator)[a.ndim - 1](a)),
    "print_list": lambda a: str(a.tolist()),
    "list_of_scalars": lambda a: str(list(a) if a.ndim == 1 else list(map(list, a))),
    "matlab_disp": lambda a: "ans =\n\n" + joined(a, matlab, ""),
    "matlab_blocks": matlab_in_blocks,
    "matlab_literal": lambda a: f"X = [{joined(a, excel, ' ', '; ')}];",
    "excel": lambda a: "\ufeffTarget of run 2,,\r\n\r\n" + joined(a, excel, ",", "\r\n"),
    "excel_german": lambda a: joined(a, excel, ";", ";\n").replace(".", ",") + ";",
    "excel_unicode": lambda a: joined(a, excel, "\t").replace("-", "−").encode("utf-16"),
    "pandas": lambda a: pandas.DataFrame(a).to_csv(),
    "pandas_no_index": lambda a: pandas.DataFrame(a).to_csv(index=False),
    "json_pairs": lambda a: json.dumps({"data": np.stack([a.real, a.imag], -1).tolist(), "n": 3}),
    "json_parts": lambda a: json.dumps({"real": a.real.tolist(), "imag": a.imag.tolist()}),
    "json_text": lambda a: json.dumps(a.astype(str).tolist(), indent=1),
}


@pytest.mark.parametrize("array", [STATE, SPARSE, UNITARY, PERMUTATION, PHASES])
@pytest.mark.parametrize("writer", ARRAY_WRITERS)
def test_an_array_is_read_as_it_was_written(read, writer, array):
    target = read(ARRAY_WRITERS[writer](array))
    assert target.evaluator == ("state_synthesis", "unitary_synthesis")[array.ndim - 1]
    assert np.allclose(array_of(target), array, atol=1e-4 if "matlab" in writer else 1e-7)


@pytest.mark.parametrize(
    "content",
    [
        "001,0.6\n110,-0.8j",
        "bitstring;amplitude\n001;0,6\n110;-0,8i\n",
        "|001> 0.6\n|110⟩ -0.8i",
        "```csv\nim,re,bitstring\n0,0.6,001\n−0.8,0,110\n```",
        "001: 0.6\n110: -0.8j",
        "State,Im,Re,Probability\n110,-0.8,0,0.64\n001,0,0.6,0.36",
        '{"001": 0.6, "110": [0, -0.8]}',
        "{np.str_('001'): np.complex128(0.6+0j), np.str_('110'): np.complex128(-0.8j)}",
        '[{"bitstring": "001", "re": 0.6, "im": 0}, {"bitstring": "110", "re": 0, "im": -0.8}]',
        "0 0.6 0 0 0 0 -0.8j 0",
        "0, 3/5, 0, 0, 0, 0, -4i/sqrt(25), 0",
        "\n".join(f"{k:b},{z}" for k, z in enumerate(SPARSE)),
        saved(np.savetxt, np.c_[SPARSE.real, SPARSE.imag]),
        saved(np.savetxt, np.c_[SPARSE.imag, SPARSE.real], header="imag real"),
        saved(np.savetxt, [SPARSE.real, SPARSE.imag]),
        pandas.DataFrame({"re": SPARSE.real, "im": SPARSE.imag}).to_csv(),
        "1.0e-01 *\n\n" + joined(10 * SPARSE, matlab, ""),
    ],
)
def test_a_state_is_read_in_each_layout(read, content):
    assert np.allclose(array_of(read(content)), SPARSE)


BELL, HADAMARD = np.array([1, 0, 0, 1]) / 2**0.5, np.array([[1, 1], [1, -1]]) / 2**0.5
PHASED = np.array([0, 1, np.exp(0.25j * np.pi), 0]) / 2**0.5


@pytest.mark.parametrize(
    ("content", "array"),
    [
        ("(|00> + |11>)/sqrt(2)", BELL),
        ("Bell state\n\n|Φ+⟩ = 1/√2 (|00⟩ + |11⟩)\n", BELL),
        ("psi = (|0>|0> + |1>⊗|1>) / np.sqrt(2);", BELL),
        (r"$\frac{1}{\sqrt{2}}\left(\ket{00} + |11\rangle\right)$", BELL),
        ("|00>/sqrt2 +\n|11>/sqrt2", BELL),
        ("sqrt(1/2)|0,0>\n2^-0.5 |1,1>", BELL),
        ("(|++> + |-->)/√2", BELL),
        ('"0.6|001> - 0.8i|110>",,', SPARSE),
        ("  0.6 |001>\n- 0.8j * |110>", SPARSE),
        ("|001> 3/5\n|110> -4i/√25", SPARSE),
        ("(|01> + e^{iπ/4}|10>)/√2", PHASED),
        ("cos(pi/4)|01>\n+ sin(pi/4) exp(1j*pi/4)|10>", PHASED),
        ("e^(i pi/4)/√2 |10>\n1/√2 |01>", PHASED),
        ("0, 1/√2, (1+i)/2, 0", PHASED),
        ("|10>", np.eye(4)[2]),
        ("[1, 0, 0, 1]/sqrt(2)", BELL),
        ("(1, 0, 0, 1) / √2", BELL),
        ("psi = np.array([1, 0, 0, 1], dtype=complex) / np.sqrt(2)", BELL),
        ("[1 / np.sqrt(2), 0, 0, 1 / np.sqrt(2)]", BELL),
        ("H = [1 1; 1 -1]/sqrt(2);", HADAMARD),
        ("(1/np.sqrt(2)) * np.array([[1, 1],\n  [1, -1]])", HADAMARD),
        ("1/sqrt(2) *\n1,1\n1,-1", HADAMARD),
        ("1 1\n1 -1\n/ sqrt(2)", HADAMARD),
        ("exp(-i*pi/4) 0\n0 e^(iπ/4)", np.diag(np.exp([-0.25j * np.pi, 0.25j * np.pi]))),
    ],
)
def test_a_formula_is_read_from_a_file_or_as_typed(read, content, array):
    for target in (read(content), Client().read_target(content)):
        assert np.allclose(array_of(target), array)


@pytest.mark.parametrize("seed", range(5))
def test_the_kets_that_qiskit_draws_are_its_state(read, seed):
    state = Statevector(random_clifford(3, seed).to_circuit())
    assert np.allclose(array_of(read(state.draw("latex_source"))), state.data)


def test_a_matrix_may_name_its_rows_and_columns_by_bitstrings(read):
    names = ["00", "01", "10", "11"]
    assert np.allclose(array_of(read(pandas.DataFrame(PHASES, names, names).to_csv())), PHASES)


def test_binary_files_are_read_and_never_unpickled(read, tmp_path):
    assert np.array_equal(array_of(read(saved(np.save, UNITARY), name="u.NPY")), UNITARY)
    assert np.array_equal(array_of(read(saved(savemat, {"v": STATE}), name="v.mat")), STATE)
    np.savez(tmp_path / "both.npz", first=STATE, second=UNITARY)
    assert np.array_equal(array_of(Client().read_target(f"{tmp_path}/both.npz:second")), UNITARY)
    with pytest.raises(QassayError, match="which of first, second"):
        Client().read_target(tmp_path / "both.npz")
    with pytest.raises(QassayError, match="does not hold plain arrays"):
        read(saved(np.save, np.array([{}, 1], object)), name="objects.npy")


def test_a_table_of_two_by_two_is_read_only_if_it_has_one_meaning(read):
    assert read("0.6,0.8\n0.8,-0.6").evaluator == "unitary_synthesis"
    assert read("0.6,0\n0,0.8").evaluator == "unitary_synthesis"  # Which refuses it.
    assert array_of(read("0.6,0\n0,0.8", "state_synthesis")).tolist() == [0.6, 0.8j]
    assert array_of(read("[0 1; 1 0]")).tolist() == [[0, 1], [1, 0]]
    assert array_of(read("0,6\n-0,8")).tolist() == [0.6, -0.8]
    with pytest.raises(QassayError, match=r"ambiguous.*bitstrings with amplitudes.*a matrix"):
        read("0,1\n1,0")
    assert array_of(read("0,1\n1,0", "unitary_synthesis")).tolist() == [[0, 1], [1, 0]]


def test_big_endian_reverses_the_qubits(read):
    reversed_matrix = Operator(UNITARY).reverse_qargs().data
    target = Client().read_target(reversed_matrix, big_endian=True)
    assert np.array_equal(array_of(target), UNITARY)
    assert "first bit" in target.question
    assert np.allclose(array_of(read("100,0.6\n011,-0.8j", big_endian=True)), SPARSE)
    labels = {label[::-1]: value for label, value in TERMS}
    assert Client().read_target(labels, big_endian=True).config["hamiltonian"]["pauli"] == TEXT


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        f"# H2 at 0.735\nH = {TEXT.lower()}\n",
        "-1.25\n0.5 Z0 X1\n-2e-3 Z0 Y2\nZ1 Z2",
        "-1.25 * I(0) + 0.5 * (Z(0) @ X(1)) + -0.002 * (Z(0) @ Y(2)) + 1.0 * (Z(1) @ Z(2))",
        "QubitOperator:\n(-1.25+0j) [] +\n(0.5+0j) [Z0 X1] +\n-0.002 [Z0 Y2] +\n1.0 [Z1 Z2]",
        "-1.25 * III\n+ 0.5 * IXZ\n- 0.002 * YIZ\n+ 1.0 * ZZI",
        "\n".join(f"{label} {value}" for label, value in TERMS),
        "\n".join(f"{value}\t{label.lower()}" for label, value in TERMS),
        "Molecule at 0.7 A\n\nPauli;Coefficient\n" + "III;-1,25\nIXZ;0,5\nYIZ;-0,002\nZZI;1",
        "term,coeff,remark\n,-1.25,shift\nZ0 X1,0.5,\nZ0 Y2,-0.002,small\nZ1 Z2,1,",
        pandas.DataFrame(OPERATOR.to_list(), columns=["label", "coefficient"]).to_csv(),
        str(OPERATOR),
        str(OPERATOR.to_list()),
        str(OPERATOR.to_sparse_list()),
        str({(): -1.25, ((0, "Z"), (1, "X")): 0.5, ((0, "Z"), (2, "Y")): -2e-3})[:-1]
        + ", ((1, 'Z'), (2, 'Z')): 1}",
        json.dumps(TERMS),
        json.dumps({"molecule": "H2", "hamiltonian": dict(TERMS)}),
        json.dumps({"paulis": [{"label": k, "coeff": {"real": v, "imag": 0}} for k, v in TERMS]}),
        json.dumps({"labels": list(dict(TERMS)), "coefficients": list(dict(TERMS).values())}),
    ],
)
def test_a_hamiltonian_is_read_in_each_notation(read, content):
    target = read(content)
    assert target.evaluator == "vqe_ground_state"
    assert target.config == {"hamiltonian": {"kind": "pauli", "pauli": TEXT, "n_qubits": 3}}


@pytest.mark.parametrize(
    "content",
    [
        "(X0 + Z0*Z1 - 2)/sqrt(4)",
        "H = 1/√4 IX\n  cos(pi/3) ZZ\n  -1",
        "-1 + 0.5 * (X(0) + Z(0) @ Z(1))",
    ],
)
def test_a_hamiltonian_may_have_brackets_and_formulas(read, content):
    terms = read(content).config["hamiltonian"]["pauli"].split(" + ")
    assert [term.partition("*")[2] for term in terms] == ["", "X0", "Z0*Z1"]
    assert [float(term.partition("*")[0]) for term in terms] == pytest.approx([-1, 0.5, 0.5])


def test_a_hermitian_matrix_becomes_pauli_terms():
    text = Client().read_target(OPERATOR.to_matrix(), "vqe_ground_state").config["hamiltonian"]
    assert sorted(text["pauli"].split()) == sorted(TEXT.split())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("my notes", "no row of numbers"),
        ("1,0,0", "1 by 3"),
        ("1 0\n0 1 0", "2 and 3 cells"),
        ("1,0\n,1", "empty cell"),
        ("np.array([[0, 1j], [1, 0]]).T", "nothing after it"),
        ("np.array([[0, 1j], [1, 0]], dtype=complex).conj()", "nothing after it"),
        ("nan\n1", "'nan'"),
        ("1,0\n0,0", "neither normalized nor unitary"),
        (str(np.ones(2048)), "left out"),
        ("bitstring,amplitude\n0,0.6\n111,0.8", "leading zeros"),
        ("00,0.6\n00,0.8", "twice"),
        ("(|0> + |11>)/sqrt(2)", "kets differ in length"),
        ("(|0> + |3>)/sqrt(2)", r"ket \|3>"),
        ("0.6|0> + b|1>", "no sum of kets"),
        ("1/2i|0> + 0.866|1>", "no sum of kets"),
        ("|0><0| - |1><1|", "no sum of kets"),
        ("|0> + 1 + |1>", "no sum of kets"),
        ("|" + "+" * 60 + ">", "too wide"),
        ("[1, 1]/sqrt(0)", "nothing after it"),
        ("bitstring,probability\n00,0.5\n11,0.5", "'probability' does not hold amplitudes"),
        ("magnitude,phase\n0.6,0\n0.8,0", "does not hold amplitudes"),
        ("0" * 60 + ",1", "too wide"),
        ("label,weight\nII,n/a\nZZ,1", "'n/a'"),
        ("label,weight\nthe first term,0.5\nZZ,1", "the first term"),
        ("label,weight\n,0.5\nZZ,1", "0 and 2 letters"),
        ("0.5 Z0 from the paper\n1 X0", "from the paper"),
        ("re,im\n0.6,0\n0,(0.8)", "may be a negative number"),
        ("bitstring,re\n00,0.6\n11,0.8\nTotal,1.4", "'Total' where a bitstring"),
        ("(X0 + Z0)(X1 + Z1)", "not a sum of terms"),
        ("(X0 + Z0)^2", "not a sum of terms"),
        ("ZQ,0.5\nZZ,1", "ZQ"),
        ("0.5 Z0 Q1\n1 X0", "Q1"),
        ("ZZ,1\nX,1", "1 and 2 letters"),
        ("ZZ,1j", "not Hermitian"),
        ("0.5 [] +\n0.5 [0^ 1]", "fermionic"),
        ('{"ZZ": 1, "ZZ": 2}', "twice"),
        ('{"a": [1, 0], ', "not JSON"),
    ],
)
def test_a_faulty_file_gets_its_cause(read, content, cause):
    with pytest.raises(QassayError, match=f"^Cannot read the target in target.txt.*{cause}"):
        read(content)


def test_names_and_settings_reach_the_config():
    read = Client().read_target
    assert read("Toffoli", coupling="0-1, 1-2").config == {
        "coupling": [[0, 1], [1, 2]],
        "target": {"kind": "gate", "name": "toffoli"},
    }
    assert read("rzz(pi/4)").config["target"]["angles"] == [np.pi / 4]
    assert read("cp(pi/sqrt(4))").config["target"]["angles"] == [np.pi / 2]
    assert read("Bell").config == read("ghz2").config
    placed = read(read("cx", device="lima"), coupling="line").config
    assert placed == read("cx", coupling="line").config
    assert read("dicke6", None, {"target": {"k": 2}}, device="fake:torino").config == {
        "device": "fake:torino",
        "target": {"kind": "dicke", "n_qubits": 6, "k": 2},
    }
    for arguments, cause in [
        (("ghz", None, {"target": {"kind": "w"}}), "of its own"),
        (("ghz", "qec_memory"), "takes no target"),
        ((STATE, "unitary_synthesis"), "is for state_synthesis"),
        (("missing.csv",), "no file missing.csv"),
    ]:
        with pytest.raises(QassayError, match=cause):
            read(*arguments)
    for coupling in ("0-1-2", 5):
        with pytest.raises(QassayError, match="coupling map"):
            read("ghz", coupling=coupling)
