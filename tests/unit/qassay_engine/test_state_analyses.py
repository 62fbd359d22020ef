import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import partial_trace, state_fidelity

from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.landscape import analyze_landscape
from qassay_engine.resources import Resources
from qassay_engine.states.entanglement import analyze_entanglement, sample_entanglement
from qassay_engine.states.expressibility import analyze_expressibility, sample_fidelities
from qassay_engine.statevector import plan
from support.engine_inputs import cost_of, hea, lowered, random_circuit, random_observable
from support.statevector_oracles import qiskit_cost, qiskit_state


def meyer_wallach(state):
    n = state.num_qubits
    others = ([k for k in range(n) if k != q] for q in range(n))
    return 2 * (1 - np.mean([partial_trace(state, rest).purity().real for rest in others]))


def check_states(circuit):
    points = draw_points(10, circuit.num_parameters, "uniform", 3)
    states = [qiskit_state(circuit, point) for point in points]
    np.testing.assert_allclose(
        sample_fidelities(lowered(circuit), 5, 3, Resources()),
        [state_fidelity(a, b) for a, b in zip(states[::2], states[1::2], strict=True)],
        atol=1e-12,
    )
    np.testing.assert_allclose(
        sample_entanglement(lowered(circuit), list(range(circuit.num_qubits)), 5, 3, Resources()),
        [meyer_wallach(state) for state in states[:5]],
        atol=1e-12,
    )


@pytest.mark.parametrize("seed", range(15))
def test_fidelities_and_entanglement_match_qiskit(seed):
    check_states(random_circuit(np.random.default_rng(seed), 2 + seed % 4, 12))


@pytest.mark.parametrize("circuit", [hea(12, 3, "cx"), hea(12, 2, rotations=("ry",)), hea(14, 2)])
def test_so_do_wide_states_real_states_and_light_cones(circuit, monkeypatch):
    monkeypatch.setattr(plan, "WIDE_BITS", 11)
    check_states(circuit)


def test_the_idle_circuit_has_the_published_divergence():
    # Sim et al. (2019), figure 1: 4.3 = ln(75) for one idle qubit.
    found = analyze_expressibility(lowered(QuantumCircuit(1)), 100, 75, 0, Resources())
    assert found.divergence == pytest.approx(np.log(75))
    assert found.idle_divergence == pytest.approx(np.log(75))


def test_one_rotation_has_the_arcsine_law_of_fidelities():
    found = analyze_expressibility(lowered(hea(1, 1, None, ("ry",))), 20_000, 20, 0, Resources())
    masses = np.diff(2 / np.pi * np.arcsin(np.sqrt(found.edges)))
    expected = masses @ np.log(20 * masses)
    assert found.interval[0] < expected < found.interval[1]
    assert found.interval[1] - found.interval[0] < 0.03


@pytest.mark.parametrize("seed", range(5))
def test_the_interval_holds_its_value_and_the_truth_though_few_pairs_bias_it(seed):
    """A deep circuit's true divergence is 0, and 200 pairs in 75 bins show about 0.1."""
    found = analyze_expressibility(lowered(hea(2, 30)), 200, 75, seed, Resources())
    low, high = found.interval
    assert low < 0.02 < found.divergence < high


def test_a_deep_circuit_looks_haar_random():
    circuit = lowered(hea(3, 30))
    assert analyze_expressibility(circuit, 20_000, 20, 0, Resources()).divergence < 1e-3
    found = analyze_entanglement(circuit, 5000, 0, Resources())
    assert found.haar_mean == pytest.approx(6 / 9)
    assert found.interval[0] < found.haar_mean < found.interval[1]


def test_haar_masses_do_not_underflow():
    circuit = QuantumCircuit(24)
    circuit.rz(Parameter("t"), range(24))
    found = analyze_expressibility(lowered(circuit), 100, 75, 0, Resources())
    assert found.divergence == pytest.approx((2**24 - 1) * np.log(75))
    assert "first bin" in found.warnings[0]


def test_a_device_layout_counts_only_its_active_qubits():
    small, device = hea(3, 2), QuantumCircuit(127)
    device.compose(small, [7, 50, 99], inplace=True)
    narrow, wide = (analyze_entanglement(lowered(c), 50, 0, Resources()) for c in (small, device))
    assert wide.mean == pytest.approx(narrow.mean)
    assert "Only the other 3 are counted" in wide.warnings[0]


def test_expressibility_refuses_what_cannot_be_held():
    with pytest.raises(QassayError) as refusal:
        analyze_expressibility(lowered(hea(30, 1)), 100, 75, 0, Resources())
    assert refusal.value.code == "too_many_qubits"


@pytest.mark.parametrize("parameter_count", [1, 4])
def test_the_landscape_matches_qiskit(parameter_count):
    rng = np.random.default_rng(1)
    circuit, observable = random_circuit(rng, 4, 12, parameter_count), random_observable(rng, 4)
    found = analyze_landscape(cost_of(circuit, observable), 12, 2.0, 0, Resources())
    first, second = found.directions
    np.testing.assert_allclose(
        found.directions @ found.directions.T, np.diag([1, parameter_count > 1]), atol=1e-12
    )
    assert (found.axis[0], found.axis[-1], found.values.shape) == (-2, 2, (12, 12))
    assert found.center_value == pytest.approx(qiskit_cost(circuit, observable, found.center))
    for y, x in [(0, 11), (3, 7), (11, 1)]:
        point = found.center + found.axis[x] * first + found.axis[y] * second
        assert found.values[y, x] == pytest.approx(qiskit_cost(circuit, observable, point))
