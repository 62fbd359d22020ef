import itertools
import math

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, SparsePauliOp

from qassay_discovery.conjectures import measuring
from qassay_discovery.conjectures.family import read_family
from qassay_discovery.conjectures.variants import Variant, family_size, gate_list
from qassay_wire.protocol import to_json
from support.lie_oracles import dense_closure
from support.sample_conjectures import BRICKS, claim, result_of


@pytest.fixture(scope="module")
def bricks():
    return result_of(BRICKS, 11)


def qiskit_circuit(ir):
    circuit = QuantumCircuit(ir["n_qubits"])
    parameters = {name: Parameter(name) for name in ir["parameters"]}
    for gate in ir["gates"]:
        angles = [
            a["coeff"] * parameters[a["param"]] + a["offset"] if isinstance(a, dict) else a
            for a in gate["angles"]
        ]
        getattr(circuit, gate["name"].lower())(*angles, *gate["qubits"])
    return circuit


def dense_gates(ir):
    """Yields (whether it is free, its Pauli generator or else its unitary) for each gate."""
    for gate in ir["gates"]:
        if any(isinstance(angle, dict) for angle in gate["angles"]):
            term = (gate["name"][1], gate["qubits"], 1)
            yield True, SparsePauliOp.from_sparse_list([term], ir["n_qubits"]).to_matrix()
        else:
            yield False, Operator(qiskit_circuit(ir | {"gates": [gate]})).data


def mean_variance(ir, observable):
    """The exact mean of Var[∂C/∂θ], from two copies of the density matrix.

    Four equally spaced angles average any second moment exactly.
    """
    size = 2 ** ir["n_qubits"]

    def both(first, second, pair):
        joint = np.kron(first, second)
        return joint @ pair @ joint.conj().T

    plain = np.zeros((size**2, size**2), complex)
    plain[0, 0] = 1
    differentiated = np.zeros_like(plain)  # Summed over the parameters so far.
    for free, matrix in dense_gates(ir):
        turns = [matrix]
        if free:
            halves = np.arange(4) * np.pi / 4
            turns = [np.cos(t) * np.eye(size) - 1j * np.sin(t) * matrix for t in halves]
            left, right = np.kron(matrix, np.eye(size)), np.kron(np.eye(size), matrix)
            inner = right @ plain - plain @ right
            differentiated = differentiated - (left @ inner - inner @ left) / 4
        plain, differentiated = (
            sum(both(turn, turn, pair) for turn in turns) / len(turns)
            for pair in (plain, differentiated)
        )
    matrix = observable.to_matrix()
    return np.trace(np.kron(matrix, matrix) @ differentiated).real / len(ir["parameters"])


def test_the_protocol_pages_example(bricks):
    assert bricks["verdict"] == "refuted"
    assert (bricks["reasons"], bricks["partial"]) == ([], False)
    assert bricks["tally"] == {"meets": 0, "violates": 5, "indeterminate": 0}
    assert [item["variant_id"] for item in bricks["evidence"]] == ["v4", "v5", "v7", "v11", "v12"]
    counts = {"attempts": 13, "accepted": 5, "rejected": 6, "distinct": 11, "duplicates": 2}
    assert bricks["resampling"] == counts | {"cap": 125}
    first = bricks["evidence"][0]
    assert first["family_params"]["axis_order_per_layer"] == ["YZ", "ZY", "ZY", "YZ"]
    assert [point["variance"] for point in first["points"]] == pytest.approx(
        [8.950233e-3, 1.991717e-3, 4.671991e-4, 1.129585e-4], rel=1e-6
    )
    assert first["fit"]["exponential"]["beta"] == pytest.approx(0.20939, abs=1e-5)
    assert first["quantity"]["observed"] == first["fit"]["exponential"]["beta_ci95"]
    assert len({item["family_params"]["ir_hash"] for item in bricks["evidence"]}) == 5


def test_that_refutation_is_called_an_artefact(bricks):
    assert (bricks["normalized_verdict"], bricks["family_size"]) == ("supported", 32)
    assert "artefact" in bricks["notes"][0] and "only 32" in bricks["notes"][1]
    for item, counterexample in zip(bricks["evidence"], bricks["counterexamples"], strict=True):
        assert "is an artefact" in item["reason"] and item["normalized_outcome"] == "meets"
        dropped = {"dla", "outcome", "meets", "timed_out", "elapsed_ms", "normalized_outcome"}
        kept = {key: item[key] for key in item.keys() - dropped}
        assert counterexample == kept | {"ir": counterexample["ir"], "ir_n_qubits": 32}


def test_a_real_plateau_is_no_artefact():
    family = {"entangler": "none", "layers": [1, 4], "observable": "preset:global_z"}
    result = result_of(claim("verdict", "!=", "barren_plateau", family, n_range=[4, 32]))
    assert result["verdict"] == result["normalized_verdict"] == "refuted"
    for item in result["evidence"]:
        # About one axis, each qubit's ⟨Z⟩² averages 1/2.
        if len(set(item["family_params"]["axes_applied_per_layer"])) == 1:
            assert item["fit"]["exponential"]["beta"] == pytest.approx(1)
        assert (item["reason"], item["meets"]) == ("", False)


@pytest.mark.parametrize(
    "family",
    [
        {"entangler": "rzz_fixed", "pattern": "ring", "clifford_dressing": 0.6},
        {"entangler": "cx", "pattern": "all_to_all", "rotation_axes": "random_subset"},
        {"entangler": "cx", "pattern": "brick", "rotations_per_qubit_per_layer": 3},
    ],
)
def test_a_counterexamples_gates_give_its_variance(family, monkeypatch):
    monkeypatch.setattr("qassay_discovery.conjectures.evidence._MAX_LISTED_GATES", 0)
    family = family | {"observable": "Z0*X{n-1} - 0.5*Y1 + Z{n-2}"}
    observable = SparsePauliOp(["XIZ", "IYI", "IZI"], [1, -0.5, 1])
    result = result_of(claim(op="<", family=family), 3)
    for counterexample in result["counterexamples"][:2]:
        assert counterexample["ir_n_qubits"] == 3
        expected = mean_variance(counterexample["ir"], observable)
        assert counterexample["points"][0]["variance"] == pytest.approx(expected, abs=1e-12)
    assert any(found["points"][0]["variance"] for found in result["counterexamples"][:2])


def test_a_layer_is_laid_out_as_described():
    family = {"layers": [1, 3], "rotations_per_qubit_per_layer": 3, "pattern": "ring"}
    result = result_of(claim(op="<", family=family | {"entangler": "rzz_fixed"}))
    for found in result["counterexamples"]:
        expected, names = [], (f"t{index}" for index in itertools.count())
        for a, b in found["family_params"]["axis_order_per_layer"]:
            for qubit, axis in itertools.product(range(6), a + b + a):
                angle = {"param": next(names), "coeff": 1, "offset": 0}
                expected.append((f"R{axis}", [qubit], [angle]))
            for bond in ([q, (q + 1) % 6] for q in range(6)):
                expected += [("CX", bond, []), ("RZ", bond[1:], [math.pi / 2]), ("CX", bond, [])]
        assert [(g["name"], g["qubits"], g["angles"]) for g in found["ir"]["gates"]] == expected
    assert len(result["counterexamples"]) == 5


def test_the_algebra_agrees_with_dense_commutators():
    family = {"layers": [2, 4], "clifford_dressing": 0.3}
    result = result_of(
        claim("log2_dla_dimension", "<", 0, family, n_range=[2, 5], dla_probe_qubits=3)
    )
    for item in result["evidence"][:2]:
        recipe = item["regenerate"]
        variant = Variant.draw(
            read_family(recipe["test_family"]), recipe["seed"], recipe["variant"]
        )
        before, generators = np.eye(8), []
        for free, matrix in dense_gates(to_json(gate_list(variant.circuit(3)))):
            if free:
                generators.append(before.conj().T @ matrix @ before)
            else:
                before = matrix @ before
        dimension = len(dense_closure(generators))
        assert item["dla"]["dimension"] == dimension
        assert item["quantity"]["observed"] == [math.log2(dimension)] * 2


@pytest.mark.parametrize(
    "family",
    [
        {},
        {"pattern": "ladder", "layers": [1, 3]},
        {"entangler": "none", "rotation_axes": ["X", "Y", "Z"], "rotations_per_qubit_per_layer": 2},
        {"rotation_axes": ["X"], "layers": 1, "brick_start": "odd", "clifford_dressing": 1},
        {"rotation_axes": ["X"], "layers": 1, "brick_start": "odd", "clifford_dressing": 0.8},
        *(
            {
                "rotation_axes": "random_subset",
                "pattern": "ring",
                "rotations_per_qubit_per_layer": r,
            }
            for r in (1, 2, 3, 4)
        ),
    ],
)
def test_the_familys_size_is_what_many_draws_find(family):
    family = read_family(family)
    variants = [Variant.draw(family, 0, number) for number in range(1000)]
    circuits = {variant.identity(3): variant.circuit(3).gates for variant in variants}
    assert len(set(circuits.values())) == len(circuits) == family_size(family, 3)
    assert len(variants[0].circuit(3).gates) == variants[0].gate_count(3)


def test_dressings_do_not_depend_on_the_width():
    variant = Variant.draw(read_family({"clifford_dressing": 0.5, "entangler": "none"}), 1, 0)
    narrow, wide = (
        [(gate.name, gate.qubits) for gate in variant.circuit(n).gates if gate.qubits[0] < 5]
        for n in (5, 9)
    )
    assert narrow == wide and len(narrow) > 10


def test_support_needs_every_circuit():
    result = result_of(claim(family={"clifford_dressing": 0.1}, n_range=[3, 40]))
    assert (result["verdict"], result["partial"], result["notes"]) == ("supported", False, [])
    assert result["family_size"] is None


@pytest.mark.parametrize(
    ("conjecture", "words"),
    [
        (claim(circuits=9), "gave 8"),
        (claim(feature_predicate={"feature": "n_qubits", "op": "<", "value": 6}), "predicate"),
        (claim(family={"pattern": "all_to_all", "layers": 5}, n_range=[4, 128]), "41,280"),
        (claim(budget={"total_s": 0}), "budget.total_s"),
    ],
)
def test_nothing_is_tested(conjecture, words):
    result = result_of(conjecture)
    assert (result["verdict"], result["partial"], result["evidence"]) == ("inconclusive", True, [])
    assert words in result["reasons"][0] and result["n_max_tested"] is None


def test_circuits_without_time_are_indeterminate():
    result = result_of(claim(budget={"per_circuit_s": 0}))
    assert (result["verdict"], result["tally"]["indeterminate"]) == ("inconclusive", 5)
    assert all(item["timed_out"] and item["fit"] is None for item in result["evidence"])


def test_a_stopped_point_ends_its_circuit(monkeypatch):
    monkeypatch.setattr("qassay_discovery.circuits.variance.UPDATES_PER_SECOND", 0)
    for item in result_of(claim())["evidence"]:
        [point] = item["points"]
        assert point["status"] == "budget_exhausted" and point["loose"]
        assert item["timed_out"] and item["meets"] is None
    assert result_of(claim("log2_dla_dimension"))["verdict"] == "supported"


def test_an_observable_that_misses_a_width_fails_only_that_point():
    result = result_of(claim(family={"observable": "Z3"}))
    assert result["verdict"] == "inconclusive" and "At 3 qubits" in result["reasons"][0]
    errors = [point["error"] for point in result["evidence"][0]["points"]]
    assert errors[0]["code"] == "invalid_observable" and errors[1:] == [None] * 3


def test_truncated_points_hold_the_exact_ones(monkeypatch):
    conjecture = claim(family={"layers": 6, "entangler": "cx", "pattern": "ladder"})
    exact = result_of(conjecture)
    monkeypatch.setattr(measuring, "_MAX_ROWS", 30)
    bounded = result_of(conjecture)
    assert (exact["verdict"], bounded["verdict"]) == ("supported", "inconclusive")
    for truth, item in zip(exact["evidence"], bounded["evidence"], strict=True):
        for true_point, point in zip(truth["points"], item["points"], strict=True):
            low, high = point["interval"]
            assert low - 1e-15 <= true_point["variance"] <= high + 1e-15
