"""The circuit, operator and data that are taken from a script that evaluates nothing."""

import pytest

from qassay.v1.problem_pb2 import ORIGIN_ASSUMED, PROBLEM_PART_COST
from qassay_engine.errors import QassayError
from support.script_readings import read, refusal, scratch, weight_names  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

HEAD = """
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import *
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp as Op, Statevector
from qiskit.transpiler import CouplingMap
def laid_out(circuit):
    line = CouplingMap.from_line(8)
    return transpile(circuit, coupling_map=line, initial_layout=[6, 5], seed_transpiler=0)
"""
ANSATZ = "ansatz = real_amplitudes(2, reps=1)"


@pytest.mark.parametrize(
    ("code", "name", "count"),
    [
        (
            "whole = QuantumCircuit(2)\nfor k in 'ab':\n"
            "    layer = real_amplitudes(2, reps=1, parameter_prefix=k)\n"
            "    whole.compose(layer, inplace=True)",
            "whole",
            8,
        ),
        (
            "whole, layer = QuantumCircuit(2), real_amplitudes(2, reps=1)\nfor k in 'ab':\n"
            "    whole.compose(layer.assign_parameters(ParameterVector(k, 4)), inplace=True)",
            "whole",
            8,
        ),
        (f"{ANSATZ}\nisa = laid_out(ansatz)", "ansatz", 4),
        (f"{ANSATZ}\nisa = laid_out(ansatz)\nnuclei_observable = 'Z6'", "isa", 4),
        (f"{ANSATZ}\nfeatures = zz_feature_map(2)", "ansatz", 4),
        (f"def main():\n    {ANSATZ}\nmain()", "ansatz", 4),
        (f"class M:\n    def __init__(self): self.{ANSATZ}\nm = M()", "m.ansatz", 4),
        ("circuits = [real_amplitudes(2, reps=1)]", "circuits[0]", 4),
    ],
)
def test_the_circuit_is_the_one_that_holds_the_others(code, name, count):
    response = read(HEAD, code)
    assert (response.circuit_variable, len(response.circuit.parameters)) == (name, count)


def test_two_separate_circuits_are_refused_with_the_flag_for_each():
    code = "shallow, deep = real_amplitudes(2, reps=1), real_amplitudes(2, reps=4)"
    with pytest.raises(QassayError, match=r"--circuit shallow \(4 .* or --circuit deep") as caught:
        read(HEAD, code)
    assert caught.value.code == "ambiguous_circuit"
    assert len(read(HEAD, code, circuit="deep").circuit.parameters) == 10


@pytest.mark.parametrize(
    "operators",
    [
        "H = Op(['ZZ', 'IX'], [1, 2])",
        "H, wide, constant = Op(['ZZ', 'IX'], [1, 2]), Op('ZZZ'), Op('II')",
        "bond, field = Op('ZZ'), Op('IX')\nH = bond + 2 * field\nsame = H",
    ],
)
def test_the_only_fitting_operator_is_the_assumed_cost(operators):
    response = read(HEAD, ANSATZ, operators)
    assert (response.observable, response.premises) == (
        "Z0*Z1 + 2*X0",
        ["assuming that the cost is H"],
    )
    assert (response.evidence[0].part, response.evidence[0].origin) == (
        PROBLEM_PART_COST,
        ORIGIN_ASSUMED,
    )


def test_two_fitting_operators_are_refused_with_the_flag_for_each():
    code = "energy, spin = Op('ZZ'), Op('XI')"
    assert "-o energy or -o spin" in refusal(HEAD, ANSATZ, code)
    assert read(HEAD, ANSATZ, code, observable="spin").placed_observable == "X1"


def test_the_operators_that_qaoa_mixes_with_are_no_rivals_of_its_cost():
    code = "H, mixer = Op('ZZ'), Op(['XI', 'IX'])\nansatz = {}(H, 2, mixer_operator=mixer)"
    for name in ("QAOAAnsatz", "qaoa_ansatz"):
        assert read(HEAD, code.format(name)).observable == "Z0*Z1"


@pytest.mark.parametrize(
    ("code", "given", "placed"),
    [
        ("H = Op('XZ')", "", "X5*Z6"),
        ("nuclei_observable = Op('XZ')", "", "X5*Z6"),
        ("nuclei_observable = 'Z0*X1'", "", "X5*Z6"),
        ("", "Z0*X1", "X5*Z6"),
        ("", "Z6", ""),
        ("", "", "0.5*Z6 + 0.5*Z5"),
    ],
)
def test_an_observable_follows_the_layout_of_the_only_circuit(code, given, placed):
    response = read(HEAD, "isa = laid_out(real_amplitudes(2, reps=1))", code, observable=given)
    assert (response.placed_observable or response.observable) == placed


@pytest.mark.parametrize("features", ["zz_feature_map(2)", "z_feature_map(2)", "ZZFeatureMap(2)"])
def test_a_library_feature_map_holds_data_that_is_drawn(features):
    response = read(HEAD, f"model = {features}.compose(real_amplitudes(2, reps=1)).decompose()")
    assert [(one.name, one.HasField("value")) for one in response.inputs] == [
        ("x[0]", False),
        ("x[1]", False),
    ]
    assert len(weight_names(response)) == 4


def test_a_feature_map_alone_keeps_its_parameters():
    assert len(weight_names(read(HEAD, "features = zz_feature_map(2)"))) == 2


def test_a_network_says_what_its_weights_and_its_observable_are():
    pytest.importorskip("qiskit_machine_learning")
    code = """
        from qiskit_machine_learning.neural_networks import EstimatorQNN
        circuit = real_amplitudes(2, reps=1)
        own = list(circuit.parameters)
        network = EstimatorQNN(circuit=circuit, input_params=own[:1], weight_params=own[1:])
        network.forward([0.1], [0.2, 0.3, 0.4])
    """
    response = read(HEAD, code)
    assert (response.observable, weight_names(response)) == ("Z0*Z1", ["θ[1]", "θ[2]", "θ[3]"])
    assert not response.premises


@pytest.mark.parametrize(
    "use",
    [
        "StatevectorEstimator().run([(ansatz, Op('XZ'), [1, 2, 3, 4])])",
        "Statevector(ansatz.assign_parameters([1, 2, 3, 4])).expectation_value(Op('XZ'))",
    ],
)
def test_one_evaluation_picks_the_circuit_and_the_observable(use):
    response = read(HEAD, ANSATZ, use, "other, H = efficient_su2(2), Op('YY')")
    assert (response.circuit_variable, response.observable) == ("ansatz", "Z0*X1")
    assert (response.starting_point, response.premises) == ([1, 2, 3, 4], [])


def test_observables_that_are_combined_out_of_sight_are_refused():
    code = """
        total = 0
        for label, weight in (("ZZ", 1), ("XI", 3)):
            job = StatevectorEstimator().run([(ansatz, Op(label), [0] * 4)])
            total += weight * job.result()[0].data.evs
    """
    assert '-o "X1" or -o "Z0*Z1"' in refusal(HEAD, ANSATZ, code)


def test_a_pragma_that_was_pasted_with_no_break_spaces_still_gives_the_cost():
    pragma = "#pragma braket result expectation x(q[0])".replace(" ", "\xa0")
    assert read(f"OPENQASM 3.0;\nqubit[1] q;\nry(0.3) q[0];\n{pragma}").observable == "X0"
