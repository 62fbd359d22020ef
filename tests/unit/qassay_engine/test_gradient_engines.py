from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, Parameter, ParameterVector
from qiskit.circuit.library import RXGate, RZGate, efficient_su2
from qiskit.quantum_info import Pauli, Statevector

from qassay_engine.circuit import Gate
from qassay_engine.cost import Cost, NoisyCost
from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.engines.paths import sample_paths
from qassay_engine.gradients.engines.propagation import PropagationLimits, propagate
from qassay_engine.gradients.engines.sampling import sample_gradients, sample_statistics
from qassay_engine.gradients.interface import GaveUpError, GradientSettings
from qassay_engine.gradients.offsets import without_idle_offsets
from qassay_engine.lowering import lower
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from support.engine_inputs import cost_of, hea, random_observable, random_pauli_circuit
from support.statevector_oracles import exact_moments

SEEDS = st.integers(0, 2**32)


def analyze(circuit, observable, **chosen):
    return analyze_gradients(cost_of(circuit, observable), GradientSettings(**chosen), Resources())


def values(statistics):
    return np.array([variance.value for variance in statistics.variances], float)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SEEDS, st.integers(1, 3))
def test_propagation_matches_the_exact_integral(seed, n):
    rng = np.random.default_rng(seed)
    circuit, observable = random_pauli_circuit(rng, n, 3), random_observable(rng, n, 12)
    mean, variance, variances = exact_moments(circuit, observable)
    found = analyze(circuit, observable, method="ppe")
    np.testing.assert_allclose(values(found), variances, atol=1e-11)
    assert found.cost_mean == pytest.approx(mean, abs=1e-11)
    assert found.cost_variance.value == pytest.approx(variance, abs=1e-11)
    assert [reason is not None for reason in found.dead] == [v < 1e-20 for v in variances]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(SEEDS, st.integers(2, 7))
def test_propagation_agrees_with_both_kinds_of_sampling(seed, n):
    rng = np.random.default_rng(seed)
    cost = cost_of(random_pauli_circuit(rng, n, 16), random_observable(rng, n, 12))
    exact = analyze_gradients(cost, GradientSettings(), Resources())
    assert exact.engine == "pauli_propagation"
    for sampled in (
        sample_statistics(CostPlan(cost), 2048, "uniform", seed, Resources()),
        sample_paths(cost, 16, seed, Resources()),
    ):
        for truth, (value, low, high) in zip(
            [*exact.variances, exact.variance_mean, exact.cost_variance],
            [*sampled.variances, sampled.variance_mean, sampled.cost_variance],
            strict=True,
        ):  # An interval is about four standard errors wide.
            assert abs((value or 0) - truth.value) <= 1.5 * (high - low) + 1e-25


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    SEEDS,
    st.sampled_from([PropagationLimits(12, 10**9, False), PropagationLimits(10**6, 150, False)]),
)
def test_truncated_propagation_bounds_the_exact_values(seed, budget):
    rng = np.random.default_rng(seed)
    cost = cost_of(random_pauli_circuit(rng, 5, 24), random_observable(rng, 5, 12))
    exact = propagate(cost, PropagationLimits(10**6, 10**9, True), Resources())
    bounded = propagate(cost, budget, Resources())
    assert bounded.truncation.discarded_weight > 0
    for truth, (value, low, high) in zip(
        [*exact.variances, exact.variance_mean, exact.cost_variance],
        [*bounded.variances, bounded.variance_mean, bounded.cost_variance],
        strict=True,
    ):
        assert low - 1e-12 <= truth.value <= high + 1e-12
        assert value is None or high <= 2 * value


@pytest.mark.parametrize("n", [1, 5, 40, 300])
def test_cerezo_warm_up_costs(n):
    # Cerezo et al., Nat. Commun. 12, 1791 (2021): for a layer of RX, the local cost
    # 1 - mean P(0) has variance 1 / (8 n²).
    local = " - ".join(["0.5", *(f"{1 / (2 * n)!r} Z{q}" for q in range(n))])
    circuit = hea(n, 1, None, ("rx",))
    np.testing.assert_allclose(values(analyze(circuit, local)), 1 / (8 * n**2))
    np.testing.assert_allclose(values(analyze(circuit, "preset:global_z")), 2.0**-n)


@pytest.mark.parametrize("n", [2, 4, 8])
def test_cerezo_global_projector(n):
    # The same paper's 1 - P(0…0) has variance (3/8)^(n - 1) / 8.
    strings = ("".join(f"Z{q}" for q in range(n) if k >> q & 1) for k in range(2**n))
    projector = "1 " + " ".join(f"- {2.0**-n} {string}" for string in strings)
    found = analyze(hea(n, 1, None, ("rx",)), projector)
    np.testing.assert_allclose(values(found), (3 / 8) ** (n - 1) / 8)


def test_a_deep_circuit_reaches_the_two_design_limit():
    # McClean et al., Nat. Commun. 9, 4812 (2018), for a Pauli observable and N = 2^n:
    # Var[C] = 1 / (N + 1), and mid-circuit Var[∂C] = N² / (2 (N + 1) (N² - 1)).
    found, size = analyze(hea(4, 60), "Z0*Z1"), 16
    assert found.cost_variance.value == pytest.approx(1 / (size + 1), rel=1e-4)
    middle = values(found)[len(found.variances) // 2]
    assert middle == pytest.approx(size**2 / (2 * (size + 1) * (size**2 - 1)), rel=1e-3)


def test_a_variance_too_small_for_a_float_is_neither_zero_nor_dead():
    found = analyze(hea(1100, 1, None, ("ry",)), "preset:global_z")
    assert all(v.value is None and v.high > 0 for v in found.variances)
    assert not any(found.dead)


def test_dead_parameters_get_their_reasons():
    a, b, c, d = ParameterVector("t", 4)
    circuit = QuantumCircuit(2, global_phase=d)
    circuit.rz(a, 0)
    circuit.rx(b, 0)
    circuit.rx(c, 1)
    assert analyze(circuit, "Z0").dead == ["annihilated", None, "light_cone", "unused_parameter"]


def test_paths_that_see_nothing_give_a_bound_and_not_zero():
    found = sample_paths(cost_of(hea(60, 1, None, ("ry",)), "preset:global_z"), 16, 0, Resources())
    assert all(v.value is None and v.low == 0 and v.high > 2.0**-60 for v in found.variances)
    assert found.variance_mean.value is None
    assert not any(found.dead)
    assert "only upper bounds" in found.warnings[0]


@pytest.mark.parametrize("engine", ["statevector", "light_cones", "path_sampling"])
def test_intervals_cover_the_exact_value(engine):
    cost = cost_of(hea(6, 3) if engine == "statevector" else hea(30, 2), "preset:local_z")
    exact = analyze_gradients(cost, GradientSettings(), Resources())
    truths = np.array([v.value for v in (exact.variance_mean, *exact.variances)])
    covered, plan = [], CostPlan(cost)
    for seed in range(200):
        if engine == "path_sampling":
            found = sample_paths(cost, 1, seed, Resources())
        else:
            found = sample_statistics(plan, 200, "uniform", seed, Resources())
        assert found.engine == engine
        _, lows, highs = np.array([found.variance_mean, *found.variances], float).T
        covered.append(((lows <= truths) & (truths <= highs))[truths > 0])
    coverage = np.mean(covered, axis=0)
    assert coverage[0] >= 0.92
    assert coverage[1:].mean() >= 0.92


@pytest.mark.parametrize(
    ("width", "most", "widest", "bounded"), [(9, 1e6, 3, False), (14, 1000, np.inf, True)]
)
def test_heavy_tails_get_more_draws_or_only_bounds(width, most, widest, bounded):
    plan = CostPlan(cost_of(hea(width, 1, None, ("ry",)), "preset:global_z"))
    runs = [sample_statistics(plan, 200, "uniform", k, Resources(), most) for k in range(40)]
    found, lows, highs = np.array([run.variances for run in runs], float).T
    assert np.mean((lows <= 2.0**-width) & (2.0**-width <= highs)) >= 0.92
    assert np.median(highs / lows) <= widest
    assert (np.isnan(found) == bounded).all()
    assert all(bool(run.warnings) == bounded for run in runs)
    assert all(run.sample_count > 200 for run in runs) or bounded


@pytest.mark.parametrize(("width", "usual_count"), [(16, 200), (8, 2000)])
def test_draws_are_made_only_if_they_could_give_more_than_bounds(width, usual_count):
    """Each draw counts as (2/3)^n of an effective one: 2,000 make 3 at 16 qubits, and 78 at 8."""
    plan = CostPlan(cost_of(hea(width, 1, None, ("ry",)), "preset:global_z"))
    runs = [sample_statistics(plan, 200, "uniform", k, Resources(), 2000) for k in range(3)]
    assert np.median([run.sample_count for run in runs]) == usual_count
    for run in runs:
        if run.sample_count < 2000:
            assert all(v is None and low <= 2.0**-width <= high for v, low, high in run.variances)


def test_light_tails_get_the_draws_that_were_asked_for():
    found = analyze(hea(12, 1, rotations=("ry",)), "preset:local_z", method="sampling")
    assert (found.sample_count, found.confidence.construction) == (200, "percentile")


def test_a_global_cost_is_exact_if_its_fixed_rotations_only_shift_angles():
    circuit = hea(18, 1, None, ("ry",))
    circuit.ry(0.3, range(18))
    np.testing.assert_allclose(values(analyze(circuit, "preset:global_z")), 2.0**-18)


@pytest.mark.parametrize(
    ("circuit", "observable", "chosen", "engine", "reason"),
    [
        (hea(100, 6), "preset:local_z", {}, "pauli_propagation", "cheap"),
        (hea(4, 2), "Z0", {"method": "sampling"}, "statevector", "asked for"),
        (hea(4, 2), "Z0", {"init": "small"}, "statevector", "not drawn uniformly"),
        (hea(4, 2, fixed="t"), "Z0", {}, "statevector", "T gate"),
        (hea(100, 2), "preset:local_z", {"init": "small"}, "light_cones", "light cones"),
        (hea(100, 2, fixed="t"), "preset:local_z", {}, "pauli_propagation", "were left out"),
        (hea(12, 20), "preset:global_z", {}, "statevector", "given up"),
        (hea(60, 14), "preset:local_z", {}, "path_sampling", "given up"),
    ],
)
def test_auto_says_which_engine_it_used_and_why(circuit, observable, chosen, engine, reason):
    found = analyze(circuit, observable, **chosen)
    assert found.engine == engine
    assert reason in found.engine_reason
    assert (found.fallback_reason is not None) == (reason == "given up")


def test_paths_and_light_cones_agree_with_propagation_when_wide():
    cost = cost_of(hea(100, 3), "preset:tfim")
    exact = analyze_gradients(cost, GradientSettings(), Resources()).variance_mean.value
    for found in (
        sample_paths(cost, 200, 0, Resources(2)),
        sample_statistics(CostPlan(cost), 400, "uniform", 0, Resources(2)),
    ):
        assert found.variance_mean.value == pytest.approx(exact, rel=0.02)


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda c, t: c.rx(t / 2, 0), "not an integer"),
        (lambda c, t: c.rx(t * t, 0), "not of the form"),
        (lambda c, t: c.crx(t, 0, 1), "single Pauli string"),
        (lambda c, t: (c.rx(t, 0), c.ry(t, 1)), "shares t"),
        (lambda c, t: (c.rx(t, 0), c.ry(0.3, 1)), "not Clifford"),
    ],
)
def test_propagation_refuses_circuits_outside_its_class(build, complaint):
    circuit = QuantumCircuit(2)
    build(circuit, Parameter("t"))
    with pytest.raises(QassayError, match=complaint) as refusal:
        analyze(circuit, "Z0", method="ppe")
    assert refusal.value.code == "ppe_not_applicable"


def test_a_projectors_many_terms_give_the_gradients_of_its_diagonal():
    strings = ("".join(f"Z{q}" for q in range(8) if k >> q & 1) for k in range(2**8))
    observable = " + ".join(f"{2.0**-8} {string}" for string in strings) + " + X0 Z1"
    circuit = hea(8, 2, "cx")
    cost = cost_of(circuit, observable)
    costs, _ = sample_gradients(CostPlan(cost), 5, "uniform", 3, Resources())
    for found, point in zip(costs, draw_points(5, 32, "uniform", 3), strict=True):
        state = Statevector(circuit.assign_parameters(point))
        expected = state.probabilities()[0] + state.expectation_value(Pauli("ZX"), [0, 1])
        assert found + 2.0**-8 == pytest.approx(expected, abs=1e-13)


def test_a_term_that_is_always_zero_does_not_set_the_scale():
    assert cost_of(QuantumCircuit(3).compose(hea(2, 2), [0, 1]), "Z0 + 1000 X2 + 9 Z2").scale == 1


@pytest.mark.parametrize("seed", range(20))
def test_leaving_out_idle_offsets_keeps_every_variance(seed):
    rng = np.random.default_rng(seed)
    observable = random_observable(rng, 2, 6)
    simpler = None
    while not simpler:
        circuit = random_pauli_circuit(rng, 2, 3)
        for position in rng.integers(len(circuit.data) + 1, size=4):
            gate = [RXGate, RZGate][rng.integers(2)](rng.choice([0.3, -0.3, np.pi / 2 - 0.3]))
            circuit.data.insert(position, CircuitInstruction(gate, [circuit.qubits[seed % 2]]))
        simpler = without_idle_offsets(cost_of(circuit, observable))
    found = analyze_gradients(simpler, GradientSettings(method="ppe"), Resources())
    mean, _, variances = exact_moments(circuit, observable)
    np.testing.assert_allclose([found.cost_mean, *values(found)], [mean, *variances], atol=1e-11)


def test_a_wide_transpiled_ansatz_gets_the_answer_of_the_original():
    ansatz = efficient_su2(40, reps=2, entanglement="pairwise")
    basis = ["ecr", "rz", "sx", "x"]
    compiled = transpile(ansatz, basis_gates=basis, optimization_level=2, seed_transpiler=1)
    compiled.t(0)
    found = analyze(compiled, "preset:global_z")
    assert "left out" in found.engine_reason
    np.testing.assert_allclose(values(found), values(analyze(ansatz, "preset:global_z")))


def test_an_ansatz_that_makes_terms_read_alike_does_not_change_the_scale():
    circuit = QuantumCircuit(3)
    circuit.ry(Parameter("a"), 0)
    circuit.cx(0, [1, 2])
    assert cost_of(circuit, "Z0 + Z1 + Z2").scale == cost_of(hea(3, 2), "Z0 + Z1 + Z2").scale == 1
    assert cost_of(circuit, "Z0 - Z1").scale == 0


def test_an_operation_that_is_not_a_gate_is_refused_by_default():
    cost = cost_of(hea(2, 1), "Z0")
    gates = (*cost.lowered.circuit.gates, Gate("depolarize", (0,), line=7))
    noisy = replace(cost.lowered.circuit, gates=gates)
    with pytest.raises(QassayError, match="DEPOLARIZE gate on line 7"):
        lower(noisy)
    # An analysis may know an operation, but a reduction that ignores it is never made.
    with pytest.raises(QassayError, match="DEPOLARIZE gate on line 7"):
        Cost(lower(noisy, ["depolarize"]), cost.observable)
    with pytest.raises(QassayError, match="DEPOLARIZE gate on line 7"):
        NoisyCost(noisy, cost.observable)


def test_a_result_states_its_kind_of_number():
    cost = cost_of(hea(4, 3), "preset:tfim")
    results = [
        propagate(cost, PropagationLimits(10**6, 10**9, False), Resources()),
        propagate(cost, PropagationLimits(12, 10**9, False), Resources()),
        sample_paths(cost, 1, 0, Resources()),
        sample_statistics(CostPlan(cost), 16, "uniform", 0, Resources()),
    ]
    assert [found.number_kind for found in results] == ["exact", "bounded", "sampled", "sampled"]


def test_propagation_gives_up_early_where_it_must_and_never_where_its_work_suffices():
    # Four qubits have 255 strings, and 40 layers turn each of them about 320 times.
    cost, shares = cost_of(hea(4, 40), "Z0"), []
    resources = Resources(progress=lambda share, _: shares.append(share))
    assert propagate(
        cost, PropagationLimits(10**6, 255 * 320, True), Resources()
    ).truncation.complete
    with pytest.raises(GaveUpError, match="string updates"):
        propagate(cost, PropagationLimits(10**6, 255 * 240, True), resources)
    assert max(shares) < 0.2


def test_weights_beside_products_of_inputs_keep_their_gradients():
    (a, b), (x, y), circuit = ParameterVector("a", 2), ParameterVector("x", 2), QuantumCircuit(1)
    circuit.ry((3 - x) * (3 - y) + (x * y).sin() * b * a, 0)
    with_inputs = replace(cost_of(circuit, "Z0").circuit, input_ranges=((0, 1),) * 2)
    plan = CostPlan(Cost(lower(with_inputs), cost_of(circuit, "Z0").observable))
    points = draw_points(5, 4, "uniform", 0)
    _, gradients = plan.gradients(plan.batches(0, Resources()).workspace(), points)
    a, b, x, y = points.T
    slope = -np.sin((3 - x) * (3 - y) + np.sin(x * y) * a * b) * np.sin(x * y)
    assert gradients[:, :2] == pytest.approx(np.column_stack([slope * b, slope * a]))
