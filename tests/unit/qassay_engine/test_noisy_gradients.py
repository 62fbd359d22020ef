"""The gradients analysis under noise, against two copies of Qiskit's density matrix."""

from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Kraus, SparsePauliOp

from qassay_engine.cost import Cost, NoisyCost, cost_of
from qassay_engine.errors import QassayError
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.damping import DampedCost
from qassay_engine.gradients.engines.paths import sample_paths
from qassay_engine.gradients.engines.propagation import PropagationLimits, propagate
from qassay_engine.gradients.finding import describe, describe_range
from qassay_engine.gradients.interface import GaveUpError, GradientSettings
from qassay_engine.gradients.lost_letters import added_mean_variance
from qassay_engine.gradients.offsets import without_idle_offsets
from qassay_engine.gradients.pauli_noise import read_pauli_noise
from qassay_engine.gradients.result import Estimate
from qassay_engine.gradients.shots import estimate_shots
from qassay_engine.resources import Resources
from support import engine_inputs
from support import noisy_circuits as noisy
from support.engine_inputs import CLIFFORDS, hea, random_observable
from support.noisy_circuits import NoisyCircuit, damping, depolarizing, once_a_layer

NO_LIMITS = PropagationLimits(10**6, 10**9, True)


def analyze(cost, **chosen):
    return analyze_gradients(cost, GradientSettings(**chosen), Resources())


def values(statistics):
    return np.array([variance.value for variance in statistics.variances], float)


def assert_exact(found, moments):
    mean, variance, variances = moments
    np.testing.assert_allclose(values(found), variances, atol=1e-11)
    assert found.cost_mean == pytest.approx(mean, abs=1e-11)
    assert found.cost_variance.value == pytest.approx(variance, abs=1e-11)


def assert_covered(found, moments):
    """An interval is about four standard errors wide."""
    _, variance, variances = moments
    estimates = [*found.variances, found.variance_mean, found.cost_variance]
    for truth, (value, low, high) in zip(
        [*variances, variances.mean(), variance], estimates, strict=True
    ):
        assert abs((value or 0) - truth) <= 1.25 * (high - low) + 1e-13


def random_damped_circuit(rng, n, rotation_count):
    """Cliffords, rotations and Pauli channels, then a biased readout."""
    circuit = QuantumCircuit(n)
    for theta in ParameterVector("t", rotation_count):
        for gate in (CLIFFORDS[k] for k in rng.integers(len(CLIFFORDS), size=2)):
            if gate.num_qubits <= n:
                circuit.append(gate, rng.permutation(n)[: gate.num_qubits].tolist())
        name = rng.choice(["rx", "ry", "rz", "rxx", "rzx"][: 3 if n == 1 else 5])
        angle = int(rng.choice([1, 1, -1, 2])) * theta + rng.normal()
        getattr(circuit, name)(angle, *rng.permutation(n)[: len(name) - 1].tolist())

    def noise(position, operation, qubits):
        size = int(rng.integers(1, min(n, 2) + 1))
        options = [noisy.random_pauli_channel(rng, size)] * 6 + [noisy.MEASURE] + [None] * 9
        channel = options[rng.integers(len(options))]
        return [(channel, rng.permutation(n)[: channel.num_qubits].tolist())] if channel else []

    return NoisyCircuit(circuit, noise, [(noisy.readout(0.02, 0.11), [0])])


@pytest.mark.parametrize("seed", range(30))
def test_the_damped_chain_matches_the_exact_integral(seed):
    rng = np.random.default_rng(seed)
    n = (1, 2, 3, 3, 3)[seed % 5]
    circuit, observable = random_damped_circuit(rng, n, 2 + seed % 7), random_observable(rng, n, 9)
    moments = circuit.exact_moments(observable)
    cost, approximation, *_ = read_pauli_noise(circuit.cost(observable))
    assert approximation is None
    sampled = sample_paths(cost, 8, seed, Resources())
    assert_covered(sampled, moments)
    assert sampled.cost_mean == pytest.approx(moments[0], abs=1e-11)
    if cost.reduced is not None:
        found = propagate(cost, NO_LIMITS, Resources())
        assert_exact(found, moments)
        assert [reason is not None for reason in found.dead] == [v < 1e-15 for v in moments[2]]


def test_terms_that_read_alike_stay_correlated_under_unequal_noise():
    """Without noise the two terms cancel, and nothing would move the cost."""
    circuit, (a, b) = QuantumCircuit(2), ParameterVector("t", 2)
    circuit.ry(a, 0)
    circuit.rx(b, 0)
    circuit.cx(0, 1)
    damped = NoisyCircuit(circuit, lambda *_: [], [(depolarizing(0.3), [1])])
    observable = SparsePauliOp(["IZ", "ZI"], [1, -1])
    cost, moments = damped.cost(observable), damped.exact_moments(observable)
    assert moments[2] == pytest.approx([0.4**2 / 4] * 2)
    with pytest.raises(GaveUpError):
        propagate(read_pauli_noise(cost).cost, NO_LIMITS, Resources())
    assert_covered(sample_paths(read_pauli_noise(cost).cost, 16, 0, Resources()), moments)
    found = analyze(cost, sample_count=1024)
    assert found.engine == "density_matrix" and "damps two terms" in found.engine_reason
    assert_covered(found, moments)
    with pytest.raises(QassayError, match="damps two terms"):
        analyze(cost, method="ppe")


# The mean variance of HEA(n, L) without noise, with depolarizing 0.05 and with damping 0.1, from
# two copies of the density matrix and the channels' Kraus operators.
REFERENCES = {
    (2, 2): (0.046875, 0.0355703703704, 0.032146875),
    (3, 3): (0.0172254774306, 0.0105571592222, 0.00927330853125),
    (3, 20): (0.0167592552694, 7.58032908e-5, 1.30455159e-4),
}


@pytest.mark.parametrize(("n", "layers"), REFERENCES)
def test_the_reference_variances(n, layers):
    ideal, depolarized, damped = REFERENCES[n, layers]
    for p, expected in ((0, ideal), (0.05, depolarized)):
        found = analyze(once_a_layer(hea(n, layers), depolarizing(p)).cost("preset:local_z"))
        assert (found.engine, found.number_kind) == ("pauli_propagation", "exact")
        assert found.variance_mean.value == pytest.approx(expected, rel=1e-9)
    circuit = once_a_layer(hea(n, layers), damping(0.1))
    mean_z = SparsePauliOp.from_sparse_list([("Z", [q], 1 / n) for q in range(n)], n)
    assert circuit.exact_moments(mean_z)[2].mean() == pytest.approx(damped, rel=1e-8)
    cost = circuit.cost(mean_z)
    assert "is not a Pauli channel" in analyze(cost).engine_reason
    found = analyze(cost, sample_count=4096, method="sampling")
    assert (found.engine, found.number_kind) == ("density_matrix", "sampled")
    value, low, high = found.variance_mean
    assert abs(value - damped) < high - low < 0.1 * damped


def test_few_weights_get_the_reference_variance_under_damping_exactly():
    circuit = once_a_layer(hea(2, 2), damping(0.1))
    found = analyze(circuit.cost("preset:local_z"))
    assert (found.engine, found.number_kind) == ("density_matrix", "exact")
    assert found.variance_mean.value == pytest.approx(REFERENCES[2, 2][2], rel=1e-12)
    assert_exact(found, circuit.exact_moments(SparsePauliOp(["ZI", "IZ"], [0.5, 0.5])))


@pytest.mark.parametrize(
    ("gate", "scale", "kind"),
    [("ry", 2, "exact"), ("ry", 0.3, "sampled"), ("cry", 1, "sampled"), ("cry", 2, "exact")],
)
def test_a_grid_is_used_only_if_the_cost_repeats_after_one_turn(gate, scale, kind):
    [angle], circuit = ParameterVector("t", 1), QuantumCircuit(2)
    circuit.h(0)
    circuit.rx(angle, 1)
    getattr(circuit, gate)(scale * angle + 0.4, *range(3 - len(gate), 2))
    damped, observable = (
        noisy.after_each_gate(circuit, damping(0.1), None),
        SparsePauliOp(["IX", "ZI"]),
    )
    nodes, weights = np.polynomial.legendre.leggauss(24)
    rises = [
        damped.value(observable, [at + 1e-5]) - damped.value(observable, [at - 1e-5])
        for at in np.pi * (nodes + 1)
    ]
    slopes = np.array(rises) / 2e-5
    truth = weights @ slopes**2 / 2 - (weights @ slopes / 2) ** 2
    found = analyze(damped.cost(observable))
    value, low, high = found.variance_mean
    assert found.number_kind == kind
    assert abs(value - truth) <= high - low + 1e-7


def test_a_term_that_no_rotation_moves_is_damped_in_the_mean():
    circuit = QuantumCircuit(3)
    circuit.x(1)
    circuit.ry(ParameterVector("t", 1)[0], 0)
    circuit.cx(0, 1)
    damped = noisy.after_each_gate(circuit, depolarizing(0.1), depolarizing(0.2, 2))
    observable = SparsePauliOp(["IZZ", "ZII", "IIZ"], [1, 0.5, 2])
    found = analyze(damped.cost(observable))
    assert_exact(found, damped.exact_moments(observable))
    assert found.cost_mean == pytest.approx(0.5 - (1 - 0.4 / 3) * (1 - 3.2 / 15))


def test_bounds_hold_under_noise():
    cost = read_pauli_noise(once_a_layer(hea(5, 4), depolarizing(0.05)).cost("preset:tfim")).cost
    exact = propagate(cost, NO_LIMITS, Resources())
    for limits in (PropagationLimits(24, 10**9, False), PropagationLimits(10**6, 1500, False)):
        found = propagate(cost, limits, Resources())
        assert found.number_kind == "bounded"
        for (_, low, high), truth in zip(found.variances, values(exact), strict=True):
            assert low - 1e-15 <= truth <= high + 1e-15


@pytest.mark.parametrize("p", [0.01, 0.3])
def test_paths_keep_their_precision_on_a_wide_noisy_circuit(p):
    circuit = noisy.after_each_gate(hea(40, 4), depolarizing(p), depolarizing(p / 2, 2))
    cost = read_pauli_noise(circuit.cost("preset:tfim")).cost
    exact, found = propagate(cost, NO_LIMITS, Resources()), sample_paths(cost, 32, 0, Resources(3))
    assert_covered(found, (0, exact.cost_variance.value, values(exact)))
    assert found.variance_mean.high < 1.2 * found.variance_mean.low
    assert found.variances == sample_paths(cost, 32, 0, Resources(1)).variances


@pytest.mark.parametrize(
    ("channel", "passes"),
    [
        (depolarizing(0.2), True),
        (noisy.pauli_channel([0.7, 0.05, 0.05, 0.2]), True),
        (noisy.pauli_channel([0.7, 0.3, 0, 0]), False),
    ],
)
@pytest.mark.parametrize("partner", ["free", "fixed"])
def test_an_offset_passes_only_a_channel_that_commutes_with_it(channel, passes, partner):
    circuit, (a, b, c) = QuantumCircuit(2), ParameterVector("t", 3)
    circuit.ry(a, 0)
    circuit.rz(b if partner == "free" else np.pi / 2 - 0.4, 0)
    circuit.cz(0, 1)
    circuit.rz(0.4, 0)
    circuit.rx(c, 0)
    damped = NoisyCircuit(circuit, lambda _, gate, qubits: [(channel, [0])] * (len(qubits) == 2))
    observable = SparsePauliOp(["IX", "IZ"], [1, 0.5])
    cost = read_pauli_noise(damped.cost(observable)).cost
    simpler = without_idle_offsets(cost.gates_alone, cost.channels)
    assert (simpler is not None) == passes
    if simpler:
        found = propagate(DampedCost(simpler, cost.channels), NO_LIMITS, Resources())
        assert_exact(found, damped.exact_moments(observable))


def device_like(circuit, gamma):
    one = depolarizing(gamma).compose(damping(gamma / 2))
    two = depolarizing(3 * gamma, 2).compose(damping(gamma).tensor(damping(2 * gamma)))
    return noisy.after_each_gate(circuit, one, two, noisy.readout(0.01, 0.06))


@pytest.mark.parametrize("gamma", [1e-3, 2e-2])
@pytest.mark.parametrize("layers", [2, 12])
def test_leaving_relaxation_out_errs_by_no_more_than_is_estimated(gamma, layers):
    circuit = device_like(hea(3, layers), gamma)
    observable = SparsePauliOp(["IZZ", "ZZI", "IIZ", "IZI", "XII"], [1, 1, 0.8, 0.5, 0.7])
    mean, variance, variances = circuit.exact_moments(observable)
    cost, approximation, *_ = read_pauli_noise(circuit.cost(observable))
    found = propagate(cost, NO_LIMITS, Resources())
    truths = [*variances, variance]
    for estimate, truth in zip([*found.variances, found.cost_variance], truths, strict=True):
        _, low, high = approximation.widen(estimate)
        assert low - 1e-15 <= truth <= high + 1e-15
    assert found.cost_mean == pytest.approx(mean, abs=approximation.relative_error * 2)


@pytest.mark.parametrize(("gamma", "layers"), [(1e-3, 2), (2e-2, 2), (5e-2, 12)])
@pytest.mark.parametrize("labels", [["ZZZ"], ["IZZ", "ZZI", "IIZ", "IZI", "XII"]])
def test_the_mean_variance_errs_by_no_more_than_its_paths_estimate(gamma, layers, labels):
    circuit, observable = device_like(hea(3, layers), gamma), SparsePauliOp(labels)
    cost, approximation, _, losses = read_pauli_noise(circuit.cost(observable))
    added = added_mean_variance(cost.gates_alone, losses, 0)
    found = propagate(cost, NO_LIMITS, Resources()).variance_mean
    _, low, high = approximation._replace(mean_absolute_error=added).of_mean.widen(found)
    assert low <= circuit.exact_moments(observable)[2].mean() <= high
    assert added < approximation.absolute_error


def ladder(n, layers):
    """So many gates join distant qubits that no noisy state holds a term's cone."""
    circuit = QuantumCircuit(n)
    angles = iter(ParameterVector("t", n * layers))
    for layer in range(layers):
        for q in range(n):
            circuit.ry(next(angles), q)
        for q in range(n):
            circuit.cz(q, (q + 3**layer) % n)
            circuit.cz(q, (q + 2 * 3**layer + 5) % n)
    return circuit


@pytest.mark.parametrize(("gamma", "is_judged"), [(1e-4, True), (0.03, False)])
def test_a_wide_relaxing_circuit_is_called_approximate(gamma, is_judged):
    cost = device_like(ladder(41, 4), gamma).cost("Z0")
    found = analyze(cost, sample_count=64)
    assert found.number_kind == "approximate" and found.dead is None
    assert found.warnings[0].startswith("Relaxation") and "approximated" in found.engine_reason
    shots = estimate_shots(found, cost, GradientSettings(), Resources())
    assert (shots is not None) == is_judged
    assert "approximate" in describe(found, shots, "uniform")
    assert describe(found, shots, "uniform").startswith("Gradients") == is_judged
    with pytest.raises(QassayError, match="is not a Pauli channel"):
        analyze(cost, method="ppe")


@pytest.mark.parametrize(
    ("fewest", "most", "opening", "has_advice"),
    [
        (100, 900, "Gradients are healthy at", False),
        (100, 9e5, "Gradients do not vanish at", True),
        (2e4, 9e5, "Gradients are small at", False),
        (2e4, np.inf, "Gradients are small or vanish at", True),
        (2e6, np.inf, "Gradients vanish at", False),
        (100, np.inf, "Nothing can be concluded", True),
    ],
)
def test_a_range_of_shots_gets_the_words_that_hold_for_all_of_it(fewest, most, opening, has_advice):
    finding = describe_range(
        SimpleNamespace(per_derivative=Estimate(None, fewest, most), start="average")
    )
    assert finding.startswith(opening) and ("depolarizing:" in finding) == has_advice


@pytest.mark.parametrize("channel", [noisy.RESET, Kraus(np.diag([1, np.exp(0.01j)]))])
def test_other_channels_are_not_approximated(channel):
    circuit = NoisyCircuit(ladder(41, 4), lambda k, *_: [(channel, [20])] * (k == 200))
    with pytest.raises(QassayError, match="neither a Pauli channel nor weak relax") as error:
        analyze(circuit.cost("Z0"))
    assert error.value.code == "ppe_required"


def test_a_reset_brings_a_dead_parameter_to_life():
    """Without the reset, both qubits read alike and their product is always 1."""
    circuit = QuantumCircuit(2)
    circuit.ry(ParameterVector("t", 1)[0], 0)
    circuit.cx(0, 1)
    cost = NoisyCircuit(circuit, lambda *_: [], [(noisy.RESET, [1])]).cost("Z0*Z1")
    assert values(analyze(cost.without_channels())) == [0]
    assert values(analyze(cost)) == pytest.approx([0.5]) and cost.scale == 1


def test_shots_are_those_of_the_noisy_states():
    """With C = λ cos θ, the shifted states have σ² = 1 − λ² sin² θ, and g = λ sin θ."""
    circuit, keep = QuantumCircuit(1), 0.2
    circuit.ry(ParameterVector("t", 1)[0], 0)
    cost = noisy.after_each_gate(circuit, depolarizing(0.75 * (1 - keep)), None).cost("Z0")
    shots = estimate_shots(analyze(cost), cost, GradientSettings(), Resources())
    assert (shots.start, shots.noise) == ("median", "circuit")
    _, low, high = shots.per_derivative
    assert low < 4 * (1 - keep**2 / 2) / (keep**2 / 2) < high < 1.5 * low


def test_channels_that_do_nothing_change_no_number():
    circuit = hea(4, 3, fixed="t")
    ideal = engine_inputs.cost_of(circuit, "preset:tfim")
    cost = once_a_layer(circuit, damping(0)).cost("preset:tfim")
    expected, found = analyze(ideal), analyze(cost)
    np.testing.assert_allclose(values(found), values(expected), atol=1e-13)
    shots = [
        estimate_shots(*pair, GradientSettings(), Resources()).per_derivative
        for pair in ((found, cost), (expected, ideal))
    ]
    assert shots[0] == pytest.approx(shots[1], rel=1e-6)


def test_a_noisy_circuit_never_becomes_a_unitary_cost():
    cost = once_a_layer(hea(2, 1), damping(0.1)).cost("Z0")
    assert isinstance(cost_of(cost.with_channels, cost.observable), NoisyCost)
    assert isinstance(cost_of(cost.without_channels().lowered, cost.observable), Cost)
    with pytest.raises(QassayError, match="cannot take the channel in instruction 4"):
        Cost(cost.with_channels, cost.observable)
