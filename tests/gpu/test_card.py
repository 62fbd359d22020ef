"""Tests for a real card: `python -m pytest tests/gpu`. They need no more than the engine does."""

from dataclasses import replace

import numpy as np
import pytest

from qassay_engine.angles import Expressions
from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.cost import Cost, NoisyCost
from qassay_engine.data import DataSet
from qassay_engine.draws import draw_points
from qassay_engine.gpu import workspace
from qassay_engine.gpu.backend import Gpu
from qassay_engine.gpu.plan import make_plan
from qassay_engine.gpu.program import LoadedPlan
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.landscape import analyze_landscape
from qassay_engine.learning.named_losses import named_loss
from qassay_engine.learning.plan import LossPlan
from qassay_engine.lowering import lower
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.noise.readouts import ReadoutPlan
from qassay_engine.pauli import Pauli
from qassay_engine.resources import Resources
from qassay_engine.states.entanglement import sample_entanglement
from qassay_engine.states.expressibility import sample_fidelities
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.statevector.terms import make_terms
from qassay_engine.training.analysis import TrainingSchedule, train

MATRICES = {
    "x": np.array([[0, 1], [1, 0]]),
    "y": np.array([[0, -1j], [1j, 0]]),
    "z": np.array([[1, 0], [0, -1]]),
}
TERMS = [("Z", [0], 1.0), ("XY", [3, 12], -0.6), ("ZZ", [5, 6], 0.4), ("Y", [9], 0.8)]
# The wide cases are skipped where they do not fit.
WIDTHS = [13, 20, 24, 26]


@pytest.fixture(scope="module")
def gpu():
    """Skips only if there is no card. One that is there and does not work is a failure."""
    cupy = pytest.importorskip("cupy", reason="CuPy is not installed, so there is no GPU to test.")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        pytest.skip(f"There is no GPU to test: {error}")
    gpu = Gpu()
    gpu.open()
    return gpu


def another_analysis(gpu):
    """Returns one that takes its own share of the same card."""
    other = Gpu()
    other.card = gpu.card
    return other


def require_memory(gpu, qubit_count, gibibytes):
    if qubit_count >= 20 and gpu.card.free_bytes() < gibibytes << 30:
        pytest.skip(f"This needs {gibibytes} GiB free on the card.")


def ansatz(n, layers, axes="yz", entangler="cx", controlled=False):
    """Returns (axis, target, parameter or None, controls) for each gate."""
    gates, parameters = [], iter(range(10**6))
    for _ in range(layers):
        gates += [(axis, q, next(parameters), ()) for q in range(n) for axis in axes]
        gates += [(entangler[1], q + 1, None, (q,)) for q in range(n - 1)]
        if controlled:
            gates.append(("y", 4, next(parameters), (0, 7, n - 1)))
    return gates


def lowered(n, gates):
    count = sum(k is not None for _, _, k, _ in gates)
    expressions = Expressions(count)
    named = tuple(
        Gate(f"c{axis}", (*controls, q))
        if k is None
        else Gate(f"r{axis}", (q,), (expressions.parameter(k),), tuple((c, True) for c in controls))
        for axis, q, k, controls in gates
    )
    return lower(Circuit(n, tuple(f"t{k}" for k in range(count)), expressions, named))


def whole_plan(n, gates, terms=TERMS):
    cost = Cost(lowered(n, gates), {Pauli.from_letters(p, qs): c for p, qs, c in terms})
    return CostPlan(cost, [cost.whole])


def applied(matrix, q, state, controls=()):
    index, mask = np.arange(len(state)), sum(1 << c for c in controls)
    bit = index >> q & 1
    image = matrix[bit, bit] * state + matrix[bit, 1 - bit] * state[index ^ 1 << q]
    return np.where(index & mask == mask, image, state)


def dense_state(n, gates, point):
    state = np.eye(1, 2**n, dtype=complex)[0]
    for axis, q, k, controls in gates:
        matrix = MATRICES[axis]
        if k is not None:
            matrix = np.cos(point[k] / 2) * np.eye(2) - 1j * np.sin(point[k] / 2) * matrix
        state = applied(matrix, q, state, controls)
    return state


def dense_expectation(state, letters, qubits):
    image = state
    for letter, q in zip(letters.lower(), qubits, strict=True):
        image = applied(MATRICES[letter], q, image)
    return np.vdot(state, image).real


def dense_cost(n, gates, point):
    state = dense_state(n, gates, point)
    return sum(c * dense_expectation(state, letters, qubits) for letters, qubits, c in TERMS)


def test_gradients_match_dense_matrices(gpu):
    n, gates = 13, ansatz(13, 2, controlled=True)
    plan = whole_plan(n, gates)
    costs, gradients = sample_gradients(plan, 3, "uniform", 1, Resources(gpu=gpu))
    point = draw_points(3, gradients.shape[1], "uniform", 1)[1]
    step = np.random.default_rng(0).normal(size=len(point)) * 1e-4
    samples = [dense_cost(n, gates, point + k * step) for k in range(-2, 3)]
    assert plan.constant + costs[1] == pytest.approx(samples[2], abs=1e-12)
    slope = np.dot(samples, [1, -8, 0, 8, -1]) / 12
    assert abs(slope) > 1e-6
    assert gradients[1] @ step == pytest.approx(slope, abs=1e-13)


def test_fidelities_and_entanglement_match_dense_matrices(gpu):
    n, gates = 13, ansatz(13, 1, axes="xy")
    circuit, resources = lowered(n, gates), Resources(gpu=gpu)
    states = [dense_state(n, gates, point) for point in draw_points(4, 2 * n, "uniform", 2)]
    overlaps = [abs(np.vdot(*states[k : k + 2])) ** 2 for k in (0, 2)]
    np.testing.assert_allclose(sample_fidelities(circuit, 2, 2, resources), overlaps, rtol=1e-9)
    bloch = [[dense_expectation(s, p, [q]) for q in range(n) for p in "XYZ"] for s in states]
    found = sample_entanglement(circuit, list(range(n)), 4, 2, resources)
    np.testing.assert_allclose(found, 1 - np.square(bloch).sum(axis=1) / n, atol=1e-12, rtol=0)


@pytest.mark.parametrize(("n", "entangler"), [(14, "cz"), (14, "cx"), (22, "cx")])
def test_every_analysis_matches_the_cpu_at_the_same_draws(gpu, n, entangler):
    require_memory(gpu, n, 1)
    plan = whole_plan(n, ansatz(n, 3, entangler=entangler))

    def results(resources):
        yield from sample_gradients(plan, 3, "uniform", 3, resources)
        yield sample_fidelities(plan.cost.lowered, 2, 3, resources)
        yield sample_entanglement(plan.cost.lowered, [0, 6, n - 1], 2, 3, resources)
        yield analyze_landscape(plan.cost, 2, 1.0, 3, resources).values

    for found, expected in zip(results(Resources(gpu=gpu)), results(Resources()), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("n", [13, 20, 21, 23])
def test_random_gates_on_distant_qubits_match_the_cpu(gpu, n):
    require_memory(gpu, n, 2)
    rng, gates = np.random.default_rng(n), ansatz(n, 1)
    for k in range(2 * n, 8 * n):
        target, partner, *controls = rng.permutation(n)[: rng.choice([2, 2, 2, 3, 5])].tolist()
        turn, entangler = rng.choice(list(MATRICES), 2).tolist()
        gates += [(turn, target, k, tuple(controls)), (entangler, target, None, (partner,))]
    plan = whole_plan(n, gates)
    found, expected = (
        np.column_stack(sample_gradients(plan, 2, "small", n, Resources(gpu=one)))
        for one in (gpu, None)
    )
    assert abs(expected).max() > 1e-3
    np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)


@pytest.mark.parametrize("n", WIDTHS)
def test_wide_states_match_a_closed_form(gpu, n):
    require_memory(gpu, n, 4)
    # After a CX chain, the last qubit's Z is the parity of all, so C is a product of cosines.
    plan = whole_plan(n, ansatz(n, 1, axes="x"), [("Z", [n - 1], 1.0)])
    assert plan.width == n
    costs, gradients = sample_gradients(plan, 3, "small", 0, Resources(gpu=gpu))
    points = draw_points(3, n, "small", 0)
    np.testing.assert_allclose(costs, np.cos(points).prod(axis=1), atol=1e-12, rtol=0)
    np.testing.assert_allclose(gradients, -np.tan(points) * costs[:, None], atol=1e-12, rtol=0)


@pytest.mark.parametrize("n", [13, 26])
def test_offsets_into_a_batch_do_not_overflow(gpu, n):
    require_memory(gpu, n, 40)  # At 26 qubits, 17 points have over 2^31 entries.
    reduced = whole_plan(n, ansatz(n, 1, axes="x"), [("Z", [n - 1], 1.0)]).cost.whole.reduced
    points = draw_points(17, n, "small", 0)
    parity = make_terms([(0, (2 << n) - 2, 1.0)])
    found = (
        LoadedPlan(gpu.card, make_plan(reduced)).costs(parity, points, differentiate=True).results
    )
    expected = np.cos(points).prod(axis=1)[:, None] * np.insert(-np.tan(points), 0, 1, axis=1)
    np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)


def test_results_repeat_to_the_bit_whatever_the_batches(gpu, monkeypatch):
    plan = whole_plan(13, ansatz(13, 2, controlled=True))
    count = 5 if gpu.card.free_bytes() < 1 << 30 else 1000  # Enough to fill a real card.

    def gradients():
        return sample_gradients(plan, count, "uniform", 4, Resources(gpu=another_analysis(gpu)))[1]

    first = gradients()
    assert np.array_equal(first, gradients())
    monkeypatch.setattr(workspace, "_MOST_BYTES", 600_000)
    assert np.array_equal(first, gradients())


def damping_operators(rate):
    return np.array([[[1, 0], [0, (1 - rate) ** 0.5]], [[0, rate**0.5], [0, 0]]])


def noisy_cost(n, gates, terms, rate=0.1):
    """Amplitude damping follows each controlled gate, on its target."""
    basis, operators = [np.eye(2), *MATRICES.values()], damping_operators(rate)
    matrix = np.einsum("aij,kjl,blm,kim->ab", basis, operators, basis, operators).real / 2
    circuit, steps = lowered(n, gates).circuit, []
    for gate in circuit.gates:
        steps += [gate, *[Gate(CHANNEL, gate.qubits[1:], array=matrix)] * (len(gate.qubits) > 1)]
    observable = {Pauli.from_letters(p, qs): c for p, qs, c in terms}
    return NoisyCost(replace(circuit, gates=tuple(steps)), observable)


def dense_noisy_cost(n, gates, terms, point, rate=0.1):
    """The density matrix is held as a state of 2n qubits."""

    def conjugated(matrix, q, state, controls=()):
        state = applied(matrix, q, state, controls)
        return applied(matrix.conj(), q + n, state, [c + n for c in controls])

    state = np.eye(1, 4**n, dtype=complex)[0]
    for axis, q, k, controls in gates:
        matrix = MATRICES[axis]
        if k is not None:
            matrix = np.cos(point[k] / 2) * np.eye(2) - 1j * np.sin(point[k] / 2) * matrix
        state = conjugated(matrix, q, state, controls)
        if k is None:
            state = sum(conjugated(operator, q, state) for operator in damping_operators(rate))
    total = 0
    for letters, qubits, coefficient in terms:
        image = state
        for letter, q in zip(letters.lower(), qubits, strict=True):
            image = applied(MATRICES[letter], q, image)
        total += coefficient * np.trace(image.reshape(2**n, 2**n)).real
    return total


def end_terms(n):
    return [("Z" * n, range(n), 1.0), ("XY", [0, n - 1], -0.6), ("Z", [1], 0.4)]


@pytest.mark.parametrize("n", [2, 4, 7])
def test_noisy_gradients_match_a_dense_density_matrix(gpu, n):
    gates, terms = ansatz(n, 4), end_terms(n)
    plan = NoisyPlan(noisy_cost(n, gates, terms))
    costs, gradients = sample_gradients(plan, 2, "uniform", 1, Resources(gpu=gpu))
    point = draw_points(2, gradients.shape[1], "uniform", 1)[1]
    step = np.random.default_rng(0).normal(size=len(point)) * 1e-4
    samples = [dense_noisy_cost(n, gates, terms, point + k * step) for k in range(-2, 3)]
    assert costs[1] == pytest.approx(samples[2], abs=1e-12)
    slope = np.dot(samples, [1, -8, 0, 8, -1]) / 12
    assert abs(slope) > 1e-6
    assert gradients[1] @ step == pytest.approx(slope, abs=1e-13)


@pytest.mark.parametrize("n", [5, 10, 12])
def test_noisy_gradients_match_the_cpu_whatever_the_memory(gpu, n, monkeypatch):
    require_memory(gpu, 2 * n, 8)
    plan = NoisyPlan(noisy_cost(n, ansatz(n, n // 2 + 1), end_terms(n)))

    def results(gpu):
        resources = Resources(memory_bytes=8 << 30, gpu=gpu)
        return np.column_stack(sample_gradients(plan, 2, "uniform", 3, resources))

    found = results(gpu)
    np.testing.assert_allclose(found, results(None), atol=1e-12, rtol=0)
    monkeypatch.setattr(workspace, "_MOST_BYTES", 1)  # One point at a time, from checkpoints.
    assert np.array_equal(found, results(another_analysis(gpu)))


def test_several_observables_that_share_strings_match_the_cpu(gpu):
    cost, z = noisy_cost(4, ansatz(4, 2), end_terms(4)), [Pauli(z=mask) for mask in (1, 2, 3, 12)]
    plan = ReadoutPlan(cost, [dict(zip(z, (1, 2, 3, 4), strict=True)), {z[2]: 0.5, z[0]: -1}])
    values = draw_points(3, 16, "uniform", 0)
    on_card, on_cpu = np.zeros((2, 3, 16))
    expected = plan.run(plan.batches(0, Resources()).workspace(), values, on_cpu)
    np.testing.assert_allclose(plan.run(gpu.workspace(), values), expected, atol=1e-12)
    np.testing.assert_allclose(plan.run(gpu.workspace(), values, on_card), expected, atol=1e-12)
    np.testing.assert_allclose(on_card, on_cpu, atol=1e-12)


@pytest.mark.parametrize("is_noisy", [False, True])
def test_training_follows_the_cpus_curves(gpu, is_noisy):
    gates, terms, fresh = ansatz(3, 2), end_terms(3), Gpu()
    cost = noisy_cost(3, gates, terms) if is_noisy else whole_plan(3, gates, terms).cost
    found, expected = (
        train(cost, TrainingSchedule(8, 3), "uniform", 0, Resources(gpu=one)).curves
        for one in (fresh, None)
    )
    assert fresh.card
    np.testing.assert_allclose(found, expected, atol=1e-7, rtol=0)
    assert (found[:, -1] < found[:, 0]).all()


def test_a_loss_matches_dense_matrices_and_the_cpus_gradient(gpu):
    gates, rng, fresh = ansatz(3, 2)[::-1], np.random.default_rng(0), Gpu()
    circuit = replace(lowered(3, gates).circuit, input_ranges=((0.0, 1.0),) * 2)
    data = DataSet(rng.random((6, 2)), ("a", "b"), np.array([1.0, -1, 1, 1, -1, 1]))
    loss = named_loss("mse", data, {Pauli(z=4): 1.0}, 3).loss
    points = draw_points(2, circuit.weight_count, "uniform", 0)
    found, expected = (
        LossPlan(lower(circuit), loss, data.features, Resources(gpu=one)).gradients(points)
        for one in (fresh, None)
    )
    assert fresh.card
    states = [dense_state(3, gates, [*points[0], *row]) for row in data.features]
    outputs = np.array([dense_expectation(state, "Z", [2]) for state in states])
    assert found.losses[0] == pytest.approx(np.mean((outputs - data.labels) ** 2), abs=1e-12)
    np.testing.assert_allclose(found.gradients, expected.gradients, atol=1e-12, rtol=0)
