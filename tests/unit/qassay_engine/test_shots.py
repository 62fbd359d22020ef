"""The shot estimate, against measurements drawn from Qiskit's statevectors."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Statevector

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


def shifted_derivatives(circuit, weight, shots, rng, repeats=200):
    """Returns the exact derivative of the Heisenberg energy at a random point, and estimates."""
    bound = circuit.assign_parameters(rng.uniform(0, 2 * np.pi, circuit.num_parameters))
    places = [k for k, item in enumerate(circuit.data) if weight in map(str, item.params)]
    each = round(shots / (2 * len(places) * len(BASES)))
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
    return exact, estimates


@pytest.mark.parametrize("family", ["own angles", "shared angles"])
def test_that_many_shots_give_half_a_typical_derivative_as_error(family):
    if family == "own angles":
        circuit, point_count = hea(WIDTH, 3, "cx", ("rz", "ry")), 20
    else:
        path = EXAMPLES / "hamiltonian_variational.py"
        circuit, point_count = script_circuit(path, "ansatz", n_qubits=WIDTH), 8
    found = analyze(circuit, "preset:heisenberg", samples=2000).gradients
    uses = {p.name: sum(p in item.params for item in circuit.data) for p in circuit.parameters}
    live = [row for row in found.per_parameter if row.variance > 1e-9]
    typical = sorted(live, key=lambda row: uses[row.name] ** 2 / row.variance)[len(live) // 2]
    rng = np.random.default_rng(0)
    shots = found.shots.per_derivative
    runs = [shifted_derivatives(circuit, typical.name, shots, rng) for _ in range(point_count)]
    error = np.sqrt(np.mean([(estimates - exact) ** 2 for exact, estimates in runs]))
    assert error / typical.variance**0.5 == pytest.approx(0.5, rel=0.15)
    assert found.shots.measurement_settings == 3
    assert found.shots.worst_case == pytest.approx(shots * (WIDTH - 1))


@pytest.mark.parametrize(("scale", "observable"), [(1, "Z0"), (3, "Z0"), (1, "5 Z0 + 2")])
def test_one_rotation_needs_eight_shots_in_any_units(scale, observable):
    circuit = QuantumCircuit(1)
    circuit.rx(scale * Parameter("w"), 0)
    shots = analyze(circuit, observable).gradients.shots
    assert (shots.per_derivative, *shots.per_derivative_ci95) == pytest.approx((8, 8, 8))


def test_a_product_with_an_input_counts_at_its_own_rate():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("x") * Parameter("w"), 0)
    shots = analyze(circuit, "Z0", inputs={"x": "5..6"}, samples=4096).gradients.shots
    assert shots.per_derivative == pytest.approx(8, rel=0.06)


def test_a_global_cost_doubles_the_shots_with_each_qubit_and_a_dead_one_has_none():
    found = analyze(hea(40, 1, None, ("ry",)), "preset:global_z").gradients
    assert found.shots.per_derivative == pytest.approx(4 * 2**40)
    assert analyze(hea(2, 1, None, ("rz",)), "Z0").gradients.shots is None
