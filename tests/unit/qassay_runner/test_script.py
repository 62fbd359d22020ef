"""How a script is run, which circuit is taken, and which lines its gates get."""

import sys
import textwrap

import pytest

from qassay.v1.runner_pb2 import BuildCircuitRequest, Source
from qassay_engine.errors import QassayError
from qassay_runner.problems.building import build_circuit
from qassay_wire.protocol import params_to_proto

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# One line, so that a test's own code starts at line 2.
HEAD = "import copy, sys; from qiskit import *; from qiskit.circuit import Parameter, library\n"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    sys.modules.pop("sibling", None)


def build(code, seed=0, **source):
    code = HEAD + textwrap.dedent(code).strip("\n")
    return build_circuit(BuildCircuitRequest(source=Source(code=code, **source), seed=seed))


def failure(code, **source):
    with pytest.raises(QassayError) as caught:
        build(code, **source)
    return caught.value


def lines(code):
    instructions = build(code, circuit_variable="qc").circuit.instructions
    return [item.line if item.HasField("line") else None for item in instructions]


def test_a_script_runs_as_a_real_main_module(tmp_path):
    (tmp_path / "sibling.py").write_text("EXTRA = 2")
    response = build(
        """
        import argparse, dataclasses, pathlib, pickle, sibling
        @dataclasses.dataclass
        class Size:
            n: "int"
        parser = argparse.ArgumentParser()
        parser.add_argument("--n", default=params["n"])
        if __name__ == "__main__":
            size = pickle.loads(pickle.dumps(Size(parser.parse_args().n)))
            assert (pathlib.Path(__file__).parent / "sibling.py").exists()
            qc = QuantumCircuit(size.n + sibling.EXTRA + params.get("more", 0))
            record_metric(__file__.removesuffix("vqe.py"), params["n"])
            sys.exit(0)
        """,
        params=params_to_proto({"n": 3}),
        filename="vqe.py",
    )
    assert (response.circuit.qubit_count, response.framework) == (5, "qiskit")
    assert response.sweepable_params == ["n", "more"]


@pytest.mark.parametrize("draw", ["random.random()", "numpy.random.rand()"])
def test_every_bit_of_the_seed_counts(draw):
    code = f"import random, numpy; qc = QuantumCircuit(1); qc.rx({draw}, 0)"
    circuits = [build(code, seed).circuit for seed in (1, 1, 2**32 + 1, 2**63 - 1)]
    assert circuits[0] == circuits[1] != circuits[2] != circuits[3]


def test_the_only_circuit_with_parameters_wins_unless_one_is_named():
    code = """
        first = QuantumCircuit(4)
        second = library.real_amplitudes(3)
        unfinished = library.QAOAAnsatz()
        bound = second.assign_parameters([0] * 12)
    """
    response = build(code)
    assert response.circuit_variable == "second"
    assert response.circuit_variables == ["first", "second", "unfinished", "bound"]
    assert build(code, circuit_variable="first").circuit.qubit_count == 4
    assert "first, second" in failure(code, circuit_variable="third").message
    assert build("a = QuantumCircuit(1); b = QuantumCircuit(2)").circuit_variable == "b"


def test_the_declared_observable_or_its_fault_is_reported():
    def declaring(value):
        return build(f"qc = QuantumCircuit(2); nuclei_observable = {value}")

    assert declaring("' Z0 '").observable == "Z0"
    assert "of type int" in declaring("3").observable_error
    assert declaring("None").WhichOneof("declaration") is None


@pytest.mark.parametrize(
    ("code", "error", "line", "words"),
    [
        ("x = 1\ny = (", "compile_error", 3, "Line 3: SyntaxError"),
        ("%matplotlib inline", "compile_error", 2, "notebook commands"),
        ("def f():\n  QuantumCircuit(1).h(4)\nf()", "execution_error", 3, "Index 4 out of range"),
        ("raise ValueError('\\ud800' * 10**5)", "execution_error", 2, "ValueError"),
        ("raise KeyboardInterrupt", "execution_error", 2, "KeyboardInterrupt"),
        ("qc = QuantumCircuit(1)\nsys.exit('bad n')", "execution_error", 3, "SystemExit: bad n"),
        ("import sibling", "execution_error", 2, "division by zero (in sibling.py, line 2)"),
        ("qc = library.QAOAAnsatz()", "execution_error", None, "operator"),
        ("def ansatz(n): return QuantumCircuit(n)", "no_circuit", None, "never calls ansatz()"),
        ("raise ModuleNotFoundError(name='cirq')", "execution_error", 2, "`pip install cirq-core`"),
        ("raise ModuleNotFoundError(name='pennylane')", "execution_error", 2, "install pennylane"),
        ("raise ModuleNotFoundError('No cirq', name='cirq')", "execution_error", 2, "q. Install"),
        ("import not_installed", "execution_error", 2, "qassay's own environment"),
        ("from qiskit import Aer", "execution_error", 2, "moved Aer to qiskit_aer"),
        ("import qiskit.opflow", "execution_error", 2, "update its imports"),
        ("n = int(sys.argv[1])", "execution_error", 2, "no input or arguments"),
        ("def input(): pass\nraise EOFError(input)", "execution_error", 3, "no input or arg"),
        ("QuantumCircuit(1)", "no_circuit", None, "a name of its own"),
    ],
)
def test_errors_name_the_users_line(tmp_path, code, error, line, words):
    (tmp_path / "sibling.py").write_text("\n1 / 0")
    found = failure(code)
    assert (found.code, found.line) == (error, line)
    assert words in found.message
    assert len(found.message.encode()) < 8000


def test_running_out_of_memory_is_left_to_the_sandbox():
    with pytest.raises(MemoryError):
        build("raise MemoryError")


SETUP = """
qc = QuantumCircuit(2); qc.h([0, 1])
qc.rx(Parameter("a"), 0)
other = QuantumCircuit(2); other.cx(0, 1)
other.t(1)
"""


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("qc.compose(other, inplace=True)", [2, 2, 3, 4, 5]),
        ("qc = qc.compose(other, front=True)", [4, 5, 2, 2, 3]),
        ("qc.compose(other, wrap=True, inplace=True)", [2, 2, 3, 6]),
        ("qc.compose(other.to_gate(), front=True, inplace=True)", [6, 2, 2, 3]),
        ("qc &= qc", [2, 2, 3, 2, 2, 3]),
        ("qc = qc.tensor(other)", [4, 5, 2, 2, 3]),
        ("qc.tensor(other, inplace=True)\nqc.x(0)", [4, 5, 2, 2, 3, 7]),
        ("qc.copy().x(0)\nqc = copy.deepcopy(qc.copy())", [2, 2, 3]),
        ("qc = qc.assign_parameters([1]).reverse_bits()", [2, 2, 3]),
        ("qc = qc.inverse()", [3, 2, 2]),
        ("qc = qc.measure_all(inplace=False)", [2, 2, 3, 6, 6, 6]),
        ("other.measure_all(); qc = other.remove_final_measurements(False)", [4, 5]),
        ("qc.data.pop(0)\nqc.data.insert(1, other.data[0])", [2, 7, 3]),
        ("qc.data[0] = other.data[0]", [6, 2, 3]),
        ("qc.data = other.data[::-1]", [6, 6]),
        ("qc.clear()\nqc.x(0)", [7]),
        ("with qc.for_loop(range(2)):\n  qc.x(0)\nqc.z(0)", [2, 2, 3, 6, 8]),
        ("qc = transpile(other, basis_gates=['cx', 't'], optimization_level=0)", [6, 6]),
        ("qc = library.real_amplitudes(2, reps=0)", [6, 6]),
        ("qc = library.RealAmplitudes(2)\nqc.depth()\nqc = qc.copy()\nqc.x(0)", [6, 9]),
        ("def layer(c):\n  c.x(0)\nlayer(qc)", [2, 2, 3, 7]),
        ("qc.data.sort(key=lambda item: item.name, reverse=True)", [None] * 3),
        ("del qc._data[0]\nqc.x(0)", [None, None, 7]),
    ],
)
def test_lines_follow_their_instructions(step, expected):
    assert lines(SETUP + step) == expected
