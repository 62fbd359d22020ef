"""The analyses on circuits that no statevector holds, against smaller ones with the same cones."""

import itertools

import numpy as np
import pytest
from qiskit.circuit import Parameter, QuantumCircuit

from qassay import QassayError
from qassay_engine.wide import methods
from support.jobs_in_process import analyze
from support.layered_circuits import cubic, energy, gradient, line, qaoa, ring, xxz

AT_THE_POINT = {"init": "normal:1e-6", "samples": 16}


def means(result):
    return [row.mean for row in result.per_parameter]


def test_a_wide_ring_has_the_cost_and_gradient_of_a_ring_that_just_holds_a_cone():
    point = np.random.default_rng(0).uniform(0, 2 * np.pi, 8)
    wide, small = qaoa(ring(100), 4, field=0.5), qaoa(ring(11), 4, field=0.5)
    found = analyze(*wide, around=point.tolist(), **AT_THE_POINT).gradients
    assert found.cost_mean == pytest.approx(energy(*small, point), abs=1e-5)
    assert means(found) == pytest.approx(gradient(*small, point), abs=1e-5)
    assert (found.number_kind, found.simulation.number_kind) == ("sampled", "exact")
    assert "100 qubits were simulated here by" in found.simulation.statement


def test_qubits_that_only_routing_uses_are_accounted_for():
    circuit, observable = qaoa(ring(60), 3)
    routed = QuantumCircuit(70).compose(circuit, range(60))
    routed.swap(0, 60)
    routed.swap(0, 60)
    placed = observable.apply_layout(list(range(60)), 70)
    found = analyze(routed, placed, "landscape", settings={"landscape": {"resolution": 5}})
    assert "61 qubits in use (the cost's 60, and others" in found.landscape.simulation.statement


def test_a_wide_landscape_is_that_of_the_small_ring_too():
    settings = {"landscape": {"resolution": 11}}
    wide, small = (
        analyze(*qaoa(ring(n), 3), "landscape", settings=settings).landscape for n in (60, 9)
    )
    np.testing.assert_allclose(wide.values, small.values, atol=1e-9)
    assert (wide.simulation.n_qubits, small.simulation) == (60, None)


def test_training_reaches_the_known_optimum_of_a_ring_and_names_its_reference():
    """At depth p the best mean of ZZ on a ring is -p / (p + 1), by Farhi, Goldstone and Gutmann."""
    settings = {"training": {"restarts": 6}}
    found = analyze(*qaoa(ring(100), 2), "training", settings=settings).training
    assert found.best_energy == pytest.approx(-2 / 3, abs=1e-5)
    assert energy(*qaoa(ring(8), 2), [*found.best_point.values()]) == pytest.approx(
        -2 / 3, abs=1e-5
    )
    assert found.ground_energy is None
    reference = found.classical_reference
    assert (reference.energy, reference.lower_bound) == pytest.approx((-1, -1))
    assert "above the best bit string of a classical search" in found.finding


def test_an_optimum_is_not_mistaken_for_a_plateau():
    found = analyze(*qaoa(ring(40), 1), around=[np.pi / 4, -np.pi / 4], **AT_THE_POINT).gradients
    assert found.cost_mean == pytest.approx(-0.5)
    assert found.finding.startswith("Gradients vanish at this start")
    assert "stationary point" in found.finding


@pytest.fixture
def only_truncations(monkeypatch):
    monkeypatch.setattr("qassay_engine.plans.EXACT_METHODS", {})
    return methods.TRUNCATING_METHODS


def test_a_truncated_result_is_approximate_and_within_its_error(only_truncations):
    problem = xxz(line(30), 14)
    found = analyze(*problem, around=[0.04], **AT_THE_POINT).gradients
    simulation = found.simulation
    assert (found.number_kind, simulation.converged) == ("approximate", True)
    assert found.finding.startswith("Gradients")
    assert 0 < simulation.gradient_error < 0.01 * np.linalg.norm(means(found))
    assert simulation.second_difference < 0.05 * np.linalg.norm(means(found))


def test_a_truncation_that_has_not_converged_gives_no_verdict(only_truncations, monkeypatch):
    monkeypatch.delitem(only_truncations, "matrix_product_state")
    monkeypatch.setattr("qassay_engine.wide.strings.simulator.TruncatedStrings.level_count", 4)
    found = analyze(*xxz(line(30), 14), around=[0.08], **AT_THE_POINT).gradients
    assert (found.number_kind, found.simulation.converged, found.shots) == (
        "approximate",
        False,
        None,
    )
    assert found.finding.startswith("Nothing can be concluded")
    assert "another classical method might" in found.simulation.statement


@pytest.mark.parametrize(
    ("analysis", "code"), [("gradients", "ppe_required"), ("training", "too_many_qubits")]
)
def test_a_circuit_that_no_method_can_take_is_refused_with_sizes_that_work(analysis, code):
    everything = list(itertools.combinations(range(40), 2))
    with pytest.raises(
        QassayError, match="nearest sizes that would work are 1 of its 3 "
    ) as refusal:
        analyze(*qaoa(everything, 3), analysis)
    assert refusal.value.code == code
    assert "hard" not in refusal.value.message


def test_qaoa_at_depth_three_is_exact_on_a_weighted_graph():
    """Two copies of a graph are too wide for a statevector, and have the cost of one."""
    edges, weights = cubic(14), np.linspace(0.5, 1.5, 21)
    twice = [*edges, *((a + 14, b + 14) for a, b in edges)]
    point = np.linspace(0.3, 2.2, 6)
    found = analyze(*qaoa(twice, 3, np.tile(weights, 2)), around=point.tolist(), **AT_THE_POINT)
    expected = gradient(*qaoa(edges, 3, weights), point)
    assert means(found.gradients) == pytest.approx(expected, abs=1e-5)


def test_a_large_gradient_that_many_gates_share_is_not_said_to_vanish():
    """One angle turns 1,600 gates in the term's light cone, and each has shifts of its own."""
    circuit, kick = QuantumCircuit(100), Parameter("kick")
    for _ in range(40):
        circuit.rx(kick, range(100))
        circuit.rzz(0.8, range(99), range(1, 100))
    found = analyze(circuit, "Z49*Z50", around=[0.2], **AT_THE_POINT).gradients
    assert abs(means(found)[0]) > 0.3 and found.shots.per_derivative > 1e4
    assert found.finding.startswith("Gradients are costly by parameter shifts")
