"""The exact noisy engine, against Qiskit's density matrices."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import SparsePauliOp, random_statevector

from qassay_engine.angles import Angle
from qassay_engine.circuit import CHANNEL, PAULI_ROTATION, Gate
from qassay_engine.cost import Cost, NoisyCost
from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.noise import tapes
from qassay_engine.noise.blame import BlamePlan
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.noise.readouts import ReadoutPlan
from qassay_engine.observable import parse_observable
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_frontends import observable_to_text
from support import noisy_circuits as noisy
from support.engine_inputs import cost_of, hea, random_circuit, random_observable
from support.noisy_circuits import NoisyCircuit, damping, depolarizing, once_a_layer


def workspace(plan):
    return plan.batches(0, Resources()).workspace()


def evaluate(cost, points):
    plan = NoisyPlan(cost)
    values, gradients = plan.gradients(workspace(plan), points)
    assert np.array_equal(plan.values(workspace(plan), points), values)
    return values + plan.constant, gradients


def with_random_noise(rng, circuit):
    n = circuit.num_qubits

    def noise(position, operation, qubits):
        size = int(rng.integers(1, min(n, 3) + 1))
        choices = [noisy.random_channel(rng, size), noisy.random_pauli_channel(rng, min(size, 2))]
        channel = [*choices, damping(0.2), noisy.MEASURE, noisy.RESET, *[None] * 6][
            rng.integers(11)
        ]
        return [(channel, rng.permutation(n)[: channel.num_qubits].tolist())] if channel else []

    return NoisyCircuit(circuit, noise, [(noisy.readout(0.02, 0.07), [0])])


@pytest.mark.parametrize("seed", range(24))
def test_random_circuits_match_qiskit(seed):
    rng = np.random.default_rng(seed)
    n = 1 + seed % 6
    circuit = with_random_noise(rng, random_circuit(rng, n, 12))
    observable = random_observable(rng, n, 1 + seed % 9)
    point, direction = rng.uniform(0, 6, (2, circuit.circuit.num_parameters))
    [value], [gradient] = evaluate(circuit.cost(observable), point[None])
    assert value == pytest.approx(circuit.value(observable, point), abs=1e-10)
    # This difference is of the sixth order.
    step, weights = 3e-4, {1: 3 / 4, 2: -3 / 20, 3: 1 / 60}
    slope = sum(
        sign * weight * circuit.value(observable, point + sign * k * step * direction) / step
        for k, weight in weights.items()
        for sign in (1, -1)
    )
    assert gradient @ direction == pytest.approx(slope, abs=1e-10)


@pytest.mark.parametrize("seed", range(8))
def test_without_channels_it_matches_the_statevector_on_wider_circuits(seed):
    rng = np.random.default_rng(seed)
    ideal = cost_of(random_circuit(rng, 8, 40, 9), random_observable(rng, 8, 12))
    circuit = ideal.circuit
    wide = [
        Gate(PAULI_ROTATION, tuple(rng.permutation(8)[:size].tolist()), (angle,), letters=letters)
        for size, angle in ((8, Angle(0.3, 2.0, 0)), (5, Angle(0.7)), (6, Angle(np.pi)))
        for letters in ["".join(rng.choice(list("XYZ"), size))]
    ]
    cost = NoisyCost(replace(circuit, gates=(*circuit.gates, *wide)), ideal.observable)
    plan = CostPlan(Cost(cost.with_channels, cost.observable))
    costs, expected = sample_gradients(plan, 3, "uniform", seed, Resources())
    values, gradients = evaluate(cost, draw_points(3, len(circuit.parameters), "uniform", seed))
    np.testing.assert_allclose(values, costs + plan.constant, atol=1e-11)
    np.testing.assert_allclose(gradients, expected, atol=1e-11)


def test_a_wide_prepared_state_matches_qiskit():
    rng = np.random.default_rng(0)
    start = QuantumCircuit(6)
    start.initialize(random_statevector(32, seed=1), [4, 0, 5, 2, 1])
    circuit = once_a_layer(start.compose(hea(6, 2)), damping(0.1))
    observable, point = random_observable(rng, 6, 9), rng.uniform(0, 6, 24)
    [value], _ = evaluate(circuit.cost(observable), point[None])
    assert value == pytest.approx(circuit.value(observable, point), abs=1e-10)


def test_a_long_shallow_chain_is_narrow_and_matches_its_end():
    noise = depolarizing(0.01), damping(0.05)
    long, short = (once_a_layer(hea(n, 3), *noise) for n in (60, 5))
    assert NoisyPlan(long.cost("preset:tfim")).width <= 5
    point = np.random.default_rng(0).uniform(0, 6, (3, 60, 2))
    observable = SparsePauliOp.from_sparse_list([("XZ", [0, 1], 1.0)], 5)
    expected = short.value(observable, point[:, :5].ravel())
    together, _ = evaluate(long.cost("X0*Z1 + Z30 + X59"), point.reshape(1, -1))
    others, _ = evaluate(long.cost("Z30 + X59"), point.reshape(1, -1))
    assert together - others == pytest.approx(expected, abs=1e-12)


def grid_circuit(side):
    circuit = QuantumCircuit(side * side)
    angles = iter(ParameterVector("t", 2 * side * side))
    for _ in range(2):
        for q in range(side * side):
            circuit.ry(next(angles), q)
        for q in range(side * side):
            for other in (q + 1 if (q + 1) % side else side * side, q + side):
                if other < side * side:
                    circuit.cz(q, other)
    relaxing = depolarizing(0.02, 2).compose(damping(0.03).tensor(damping(0.05)))
    return noisy.after_each_gate(circuit, damping(0.01), relaxing)


def test_a_grid_splits_into_cones_that_add_up():
    circuit = grid_circuit(8)
    cost = circuit.cost("preset:local_z")
    plan = NoisyPlan(cost)
    assert len(plan.parts) > 1 and plan.width <= 5
    points = draw_points(2, 128, "uniform", 0)
    apart = [evaluate(NoisyCost(cost.circuit, dict([t])), points) for t in cost.observable.items()]
    for found, parts in zip(evaluate(cost, points), zip(*apart, strict=True), strict=True):
        np.testing.assert_allclose(found, np.sum(parts, axis=0), atol=1e-14)


def test_idle_qubits_of_a_device_take_no_room():
    circuit = QuantumCircuit(156).compose(hea(3, 4), [140, 7, 88])
    final = noisy.readout(0.01, 0.05)
    cost = noisy.after_each_gate(circuit, damping(0.1), depolarizing(0.1, 2), final).cost("X7*Z88")
    assert NoisyPlan(cost).width == 3


def test_checkpoints_and_threads_change_no_bit():
    plan = NoisyPlan(once_a_layer(hea(6, 30), damping(0.3)).cost("Z0*X3"))
    [program] = plan._programs
    least, most = tapes.gradient_floats(program.steps)
    assert most > 4 * least
    points, work = draw_points(9, 360, "uniform", 0), workspace(plan)
    expected = plan.gradients(work, points)[1]
    for floats in (least, 3 * least // 2, most - 1):
        # What lies past the arena would show a write beyond its end.
        memory = np.full(floats + 10_000, np.nan)
        found = plan.gradients(work._replace(arena=memory[:floats]), points)[1]
        assert np.array_equal(found, expected) and np.isnan(memory[floats:]).all()
    assert np.array_equal(sample_gradients(plan, 9, "uniform", 0, Resources(3))[1], expected)
    with pytest.raises(ValueError, match="no room for derivatives"):
        plan.gradients(plan.batches(0, Resources(), derivatives=False).workspace(), points)


def test_twelve_deep_qubits_are_planned_within_4_gib():
    plan = NoisyPlan(once_a_layer(hea(12, 40), damping(0.02)).cost("preset:local_z"))
    assert plan.width == 12
    # The pages of an arena are not taken until they are written.
    assert plan.batches(0, Resources(memory_bytes=4 << 30)).workspace().arena.nbytes < 4 << 30
    with pytest.raises(QassayError) as error:
        plan.batches(0, Resources(memory_bytes=1 << 30))
    assert error.value.code == "out_of_memory"


def test_too_wide_a_state_is_refused():
    plan = NoisyPlan(once_a_layer(hea(16, 40), damping(0.02)).cost("Z8"))
    with pytest.raises(QassayError, match="needs 16 qubits at once") as error:
        plan.batches(0, Resources())
    assert error.value.code == "too_many_qubits"


def test_an_undefined_angle_names_its_gate():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a"), 0)
    circuit.ry((Parameter("b") - 9).log(), 0)
    cost = noisy.after_each_gate(circuit, damping(0.1), None).cost("Z0")
    with pytest.raises(QassayError, match="RY gate") as error:
        evaluate(cost, np.ones((1, 2)))
    assert error.value.code == "invalid_angle"


@pytest.mark.parametrize("seed", range(6))
def test_blame_is_the_effect_of_removing_each_channel(seed):
    rng = np.random.default_rng(seed)
    circuit = with_random_noise(rng, random_circuit(rng, 3, 8))
    observable = random_observable(rng, 3, 8)
    point = rng.uniform(0, 6, circuit.circuit.num_parameters)
    cost = circuit.cost(observable)
    plan = BlamePlan(cost)
    [found] = plan.changes(workspace(plan), point[None])
    without = [circuit.value(observable, point, k) for k in range(len(found))]
    np.testing.assert_allclose(found + circuit.value(observable, point), without, atol=1e-10)
    assert [cost.circuit.gates[index].name for index in plan.channels] == [CHANNEL] * len(found)
    last = BlamePlan(cost, plan.channels[-1:])
    assert last.changes(workspace(last), point[None]) == pytest.approx(found[-1], abs=1e-12)


def test_shot_variances_are_those_of_the_misread_outcomes():
    rng = np.random.default_rng(0)
    n, flips = 5, (0.02, 0.09)
    circuit = noisy.after_each_gate(hea(n, 2), damping(0.1), depolarizing(0.1, 2))
    misread = noisy.after_each_gate(
        hea(n, 2), damping(0.1), depolarizing(0.1, 2), noisy.readout(*flips)
    )
    point = rng.uniform(0, 6, 4 * n)
    confusion = np.array([[1 - flips[0], flips[1]], [flips[0], 1 - flips[1]]])
    settings, expected = [], []
    for basis, masks in (("XZYZX", [0, 1, 3, 6, 24]), ("ZZZZZ", range(32)), ("YYXYY", [31])):
        turn = QuantumCircuit(n)
        for q, letter in enumerate(basis):
            if letter == "Y":
                turn.sdg(q)
            if letter != "Z":
                turn.h(q)
        chances = circuit.state(point).evolve(turn).probabilities().reshape((2,) * n)
        for _ in range(n):
            chances = np.tensordot(chances, confusion, (0, 1))
        terms = [([q for q in range(n) if mask >> q & 1], rng.normal()) for mask in masks]
        outcomes = np.array(
            [sum(c * (-1) ** sum(k >> q & 1 for q in own) for own, c in terms) for k in range(32)]
        )
        mean = chances.ravel() @ outcomes
        expected.append((mean, chances.ravel() @ (outcomes - mean) ** 2))
        sparse = [("".join(basis[q] for q in own), own, c) for own, c in terms]
        text = observable_to_text(SparsePauliOp.from_sparse_list(sparse, n))
        settings.append(parse_observable(text, n))
    plan = ReadoutPlan(misread.cost("Z0"), settings)
    found = np.vstack(plan.moments(workspace(plan), point[None]))
    np.testing.assert_allclose(found.T, expected, atol=1e-10)
    with pytest.raises(ValueError, match="disagrees"):
        ReadoutPlan(misread.cost("Z0"), [parse_observable("X0 + Z0*Z1", n)])
