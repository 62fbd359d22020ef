"""The shot estimate, against measurements drawn from Qiskit's statevectors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp, Statevector

from support.engine_inputs import hea
from support.jobs_in_process import analyze, script_circuit
from support.paths import ROOT

EXAMPLES = ROOT / "examples" / "heisenberg"
WIDTH = 6
SPINS = 1 - 2 * (np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1)
BONDS = (SPINS[:, 1:] * SPINS[:, :-1]).sum(axis=1)
# Each turns every qubit so that measuring Z reads X, Y or Z.
BASES = [np.eye(1)] * 3
for _ in range(WIDTH):
    turns = np.array([[1, 1], [1, -1]]) / 2**0.5, np.array([[1, -1j], [1, 1j]]) / 2**0.5, np.eye(2)
    BASES = [np.kron(basis, turn) for basis, turn in zip(BASES, turns, strict=True)]


def shifted_derivative(circuit, point, weight, shots, rng, repeats=40):
    """Returns a derivative of the Heisenberg energy for each gate it turns, and estimates."""
    bound = circuit.assign_parameters(point)
    places = [k for k, item in enumerate(circuit.data) if weight in item.params]
    each = max(round(shots / (2 * len(places) * len(BASES))), 1)
    exact, estimates = 0, np.zeros(repeats)
    for place in places:
        for sign in (1, -1):
            shifted, item = bound.copy(), bound.data[place]
            shifted.data[place] = item.replace(params=[item.params[0] + sign * np.pi / 2])
            state = Statevector(shifted).data
            for basis in BASES:
                chances = np.abs(basis @ state) ** 2
                counts = rng.multinomial(each, chances / chances.sum(), repeats)
                exact += sign * chances @ BONDS / 2
                estimates += sign * counts @ BONDS / each / 2
    return exact / len(places), estimates / len(places)


@pytest.mark.parametrize(
    ("family", "options"),
    [("own angles", {}), ("own angles", {"init": "normal:0.05"}), ("shared angles", {})],
)
def test_that_many_shots_give_half_the_gradient_as_error_at_the_median_start(family, options):
    if family == "own angles":
        circuit = hea(WIDTH, 1, "cx", ("ry", "rx"))
    else:
        path = EXAMPLES / "hamiltonian_variational.py"
        circuit = script_circuit(path, "ansatz", n_qubits=WIDTH, n_layers=1)
    found = analyze(circuit, "preset:heisenberg", **options).gradients
    live = [
        p
        for p, row in zip(circuit.parameters, found.per_parameter, strict=True)
        if row.variance > 1e-20
    ]
    rng, shots, errors = np.random.default_rng(0), found.shots.per_derivative, []
    for _ in range(25 if len(live) > 5 else 101):  # Few weights vary more from start to start.
        size = circuit.num_parameters
        point = rng.normal(0, 0.05, size) if options else rng.uniform(0, 2 * np.pi, size)
        runs = [shifted_derivative(circuit, point, weight, shots, rng) for weight in live]
        squared_error = sum(np.mean((estimates - exact) ** 2) for exact, estimates in runs)
        errors.append(np.sqrt(squared_error / sum(exact**2 for exact, _ in runs)))
    assert np.median(errors) == pytest.approx(0.5, rel=0.2)
    assert (found.shots.start, found.shots.noise) == ("median", "circuit")
    assert found.shots.measurement_settings == 3
    assert found.shots.worst_case > shots


@pytest.mark.parametrize(("scale", "observable"), [(1, "Z0"), (3, "Z0"), (1, "5 Z0 + 2")])
def test_one_rotation_needs_four_shots_in_any_units(scale, observable):
    """At the angle θ it needs 4 cot²θ, whose median is 4."""
    circuit = QuantumCircuit(1)
    circuit.rx(scale * Parameter("w"), 0)
    low, high = analyze(circuit, observable).gradients.shots.per_derivative_ci95
    assert 3 < low < 4 < high < 6


def test_a_product_with_an_input_counts_at_its_own_rate():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("x") * Parameter("w"), 0)
    shots = analyze(circuit, "Z0", inputs={"x": "5..6"}).gradients.shots
    assert shots.per_derivative == pytest.approx(4, rel=0.25)


def test_a_wide_global_cost_goes_by_the_mean_and_a_dead_one_has_no_shots():
    found = analyze(hea(40, 1, None, ("ry",)), "preset:global_z").gradients
    assert found.shots.per_derivative == pytest.approx(4 * 2**40)
    assert (found.shots.start, found.shots.noise) == ("average", "random_state")
    assert "at the average start" in found.finding
    assert analyze(hea(2, 1, None, ("rz",)), "Z0").gradients.shots is None


def test_rare_starts_do_not_carry_a_projectors_verdict():
    """With p the chance of all zeros, the shifts read p (1 ± sin θ) / (1 + cos θ)."""
    n = 11
    strings = ("".join(f"Z{q}" for q in range(n) if k >> q & 1) for k in range(2**n))
    projector = " + ".join(f"{2.0**-n} {string}" for string in strings)
    found = analyze(hea(n, 1, None, ("ry",)), projector).gradients
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (50_000, n))
    others = np.prod(np.cos(angles / 2) ** 2, axis=1, keepdims=True) / np.cos(angles / 2) ** 2
    shifted = others * (1 + np.sin([angles, -angles])) / 2
    noise, signal = (shifted * (1 - shifted)).mean((0, 2)), (others * np.sin(angles) / 2) ** 2
    median = np.median(4 * noise / signal.mean(axis=1))
    assert median / 2 < found.shots.per_derivative < 2 * median
    assert median > 100 * 4 * 2.0**-n / found.variance_mean


@pytest.mark.parametrize(
    ("n", "rotation", "observable", "start"),
    [
        (500, "ry", "preset:local_z", "Gradients are healthy"),
        (10, "ry", "preset:global_z", "Gradients are small"),
        (14, "ry", "preset:global_z", "Gradients vanish"),
        (30, "ry", "preset:global_z", "Gradients vanish"),
        (2, "rz", "Z0", "This ansatz cannot train"),
    ],
)
def test_the_finding_follows_from_the_shots(n, rotation, observable, start):
    assert analyze(hea(n, 1, None, (rotation,)), observable).gradients.finding.startswith(start)


def test_a_narrow_start_is_judged_by_the_whole_gradient():
    """Most derivatives are nearly zero there, and none varies, but the gradient is long."""
    circuit = hea(9, 1, None, ("ry",))
    start = {"init": "normal:0.0001", "around": [1, *[0] * 8]}
    assert "healthy" in analyze(circuit, "preset:local_z", **start).gradients.finding
    stationary = analyze(circuit, "preset:local_z", init="normal:0.0001").gradients
    assert stationary.finding.startswith("Gradients vanish")


def hopping_problem(rng, multiples, labels, spare_qubits=0, dead_weights=0):
    """Returns a circuit that keeps two particles on five sites, an energy, and their number."""
    width = 5 + spare_qubits
    circuit = QuantumCircuit(width)
    circuit.x([labels[0], labels[2]])
    for k in range(dead_weights):
        circuit.rz(Parameter(f"a{k}"), labels[k])
    for k, multiple in enumerate(multiples):
        pair, weight = [labels[q] for q in rng.permutation(5)[:2]], Parameter(f"t{k}")
        circuit.rxx(multiple * weight, *pair)
        circuit.ryy(multiple * weight, *pair)
        circuit.rz(multiple * Parameter(f"z{k}"), pair[0])
    terms = [
        (letters, [labels[q] for q in rng.permutation(5)[: len(letters)]], rng.normal())
        for letters in ("Z", "ZZ", "ZZ", "XX", "YY", "XZX", "YZY", "XY")
    ]
    number = [("Z", [labels[q]], -0.5) for q in range(5)] + [("", [], 2.5)]
    return circuit, *(SparsePauliOp.from_sparse_list(t, width) for t in (terms, number))


@settings(max_examples=8, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from(["uniform", "small"]))
def test_the_finding_and_the_shots_do_not_depend_on_the_spelling(seed, init):
    def problem(multiples=(1,) * 8, labels=range(5), **more):
        return hopping_problem(np.random.default_rng(seed), multiples, labels, **more)

    def judged(circuit, observable, *_):
        found = analyze(circuit, observable, init=init).gradients
        return found.finding.partition(". ")[0].rstrip("."), found.shots.per_derivative

    circuit, energy, number = problem()
    excess = number - 2 * SparsePauliOp("I" * 5)
    wider, wider_energy, _ = problem(spare_qubits=3)
    rng = np.random.default_rng(seed)
    others = {
        "scaled": (circuit, -1e-4 * energy),
        "with a penalty": (circuit, (energy + 300 * excess @ excess + 7 * number).simplify()),
        "with idle qubits": (wider, wider_energy + SparsePauliOp(["XZIIIIII", "IIZIIIII"], [9, 4])),
        "with dead weights": problem(dead_weights=4),
        "relabelled": problem(labels=rng.permutation(5).tolist()),
    }
    if init == "uniform":  # A narrow start is another start once its angles are multiplied.
        others["multiplied"] = problem(multiples=rng.integers(1, 6, 8).tolist())
    finding, shots = judged(circuit, energy)
    for name, other in others.items():
        assert judged(*other) == (finding, pytest.approx(shots, rel=1e-6)), name
