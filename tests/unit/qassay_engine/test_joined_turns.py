"""Runs of rotations that the statevector's plan applies as one controlled turn."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp

from qassay_engine.draws import draw_points
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.resources import Resources
from qassay_engine.statevector import plan as planning
from support.engine_inputs import plan_of, random_observable
from support.statevector_oracles import qiskit_cost, qiskit_gradient

DOUBLE = ["XXXY", "XXYX", "XYXX", "XYYY", "YXXX", "YXYY", "YYXY", "YYYX"]
SIGNS = np.array([1, 1, -1, 1, -1, 1, -1, -1])


def joinable_circuit(rng, n, count):
    """Half its double excitations have a wrong sign, so that only parts of them join."""
    circuit, angles = QuantumCircuit(n), ParameterVector("t", count)
    for q in range(n):
        circuit.ry(rng.uniform(0.5, 2.5), q)
    for angle in angles:
        a, b, c, d = qubits = rng.permutation(n)[:4].tolist()
        match rng.integers(6):
            case 0:
                getattr(circuit, rng.choice(["crx", "cry", "crz", "cp"]))(angle, a, b)
            case 1:
                circuit.append(XXPlusYYGate(angle, 0), [a, b])
            case 2:
                circuit.mcry(angle, [a, b, c], d)
            case 3:
                for pair in ((a, b), (b, c), (a, c), (c, d)):
                    circuit.rzz(angle + 0.3, *pair)
            case kind:
                signs = SIGNS * np.where(np.arange(8) == rng.integers(8), (-1) ** kind, 1)
                for k in rng.permutation(8):
                    string = SparsePauliOp(DOUBLE[k], signs[k])
                    circuit.append(PauliEvolutionGate(string, angle), qubits)
    return circuit


def check(circuit, observable, rng):
    plan = plan_of(circuit, observable)
    costs, gradients = sample_gradients(plan, 1, "uniform", 0, Resources())
    [point] = draw_points(1, circuit.num_parameters, "uniform", 0)
    plain, direction = circuit.decompose("PauliEvolution"), rng.normal(size=(1, len(point))) / 8
    assert plan.constant + costs[0] == pytest.approx(qiskit_cost(plain, observable, point))
    expected = qiskit_gradient(plain, observable, point, direction)
    np.testing.assert_allclose(direction @ gradients[0], expected, atol=1e-8)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.integers(4, 11))
def test_joined_turns_match_qiskit(seed, n):
    rng = np.random.default_rng(seed)
    check(joinable_circuit(rng, n, 10), random_observable(rng, n), rng)


@pytest.mark.parametrize("seed", range(3))
def test_controls_on_the_bits_that_lanes_hold_match_qiskit(seed, monkeypatch):
    monkeypatch.setattr(planning, "WIDE_BITS", 12)
    rng = np.random.default_rng(seed)
    check(joinable_circuit(rng, 12, 24), random_observable(rng, 12, 30), rng)


def test_a_double_excitation_is_one_turn_of_an_eighth_of_the_pairs():
    circuit, [angle] = QuantumCircuit(4), ParameterVector("t", 1)
    circuit.initialize(np.arange(16) / np.linalg.norm(np.arange(16)))
    circuit.append(PauliEvolutionGate(SparsePauliOp(DOUBLE, SIGNS), angle), range(4))
    plan, _ = planning.make_plan(plan_of(circuit, "Z0").cost.whole.reduced)
    assert plan.sweeps["count"].tolist() == [plan.size // 16]


def test_a_wide_state_that_nothing_turns_has_a_plan(monkeypatch):
    monkeypatch.setattr(planning, "WIDE_BITS", 4)
    circuit = QuantumCircuit(4)
    circuit.initialize(np.arange(16) / np.linalg.norm(np.arange(16)))
    plan, turns = planning.make_plan(plan_of(circuit, "Z0").cost.whole.reduced)
    assert (plan.batch, turns) == (1, [])
