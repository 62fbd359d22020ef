"""What the gradients analysis says of noise, on problems whose answers are known."""

import re

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, qaoa_ansatz, real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

from qassay import QassayError
from qassay_engine.cost import NoisyCost
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.gradients.judging import judge_gradients
from qassay_engine.noise_effects.layers import weight_layers
from qassay_engine.resources import Resources
from support.engine_inputs import cost_of, hea
from support.jobs_in_process import analyze
from support.noisy_readings import problem_of
from support.sample_results import words


def one_turn():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("w"), 0)
    return circuit


@pytest.mark.parametrize(("p", "flip"), [(0.3, 0), (0, 0.1), (0.5, 0.2)])
def test_the_desktops_noise_shrinks_the_variance_and_raises_the_shots(p, flip):
    """The cost is k cos θ, and a shifted circuit's shot has the variance 1 − k² sin²θ."""
    noise = {"depolarizing_p": p, "readout_flip_p": flip}
    found = analyze(one_turn(), "Z0", settings={"noise": noise}).gradients
    k = (1 - p) * (1 - 2 * flip)
    assert found.variance_mean == pytest.approx(k**2 / 2)
    assert found.noise_effects.ideal_variance_mean == 0.5
    assert found.shots.per_derivative == pytest.approx(8 / k**2 - 4, rel=0.25)
    assert "Without noise, gradients are healthy" in found.finding
    assert any("leave out the global" in text for text in found.warnings) == bool(p and flip)


def test_finite_shots_add_the_variance_that_real_counts_have():
    rng, shots = np.random.default_rng(0), 4
    angles = rng.uniform(0, 2 * np.pi, 200_000)
    plus, minus = (
        2 * rng.binomial(shots, np.cos(angles / 2 + shift) ** 2) / shots - 1
        for shift in (np.pi / 4, -np.pi / 4)
    )
    found = analyze(one_turn(), "Z0", settings={"noise": {"shots": shots}}).gradients
    assert found.variance_mean == pytest.approx(np.var((plus - minus) / 2), abs=0.008)
    assert found.variance_mean - found.per_parameter[0].shot_variance == pytest.approx(0.5)
    assert (found.number_kind, found.interval_kind) == ("approximate", "truncation")
    assert found.finding.endswith("which is enough.")


def test_shot_noise_does_not_make_a_plateau_look_healthy():
    wide = hea(30, 1, None, ("ry",))
    found = analyze(wide, "preset:global_z", settings={"noise": {"shots": 100}}).gradients
    assert found.variance_mean == pytest.approx(1 / 200)
    assert found.finding.startswith("Gradients vanish") and found.finding.endswith("too few.")


@pytest.mark.parametrize(
    ("circuit", "sizes"),
    [
        (efficient_su2(4, reps=2), [8, 8, 8]),
        (real_amplitudes(5, reps=3, entanglement="full"), [5] * 4),
        (hea(3, 2, "cx", ("rz", "ry", "rz")), [9, 9]),
        (qaoa_ansatz(SparsePauliOp(["ZZI", "IZZ", "ZIZ"]), reps=3), [1, 2, 2, 1]),
    ],
)
def test_layers_are_those_that_the_ansatz_was_built_in(circuit, sizes):
    assert np.bincount(weight_layers(cost_of(circuit, "Z0").circuit)).tolist() == sizes


def bricks(pairs):
    """Returns a brick of two RY gates and a CZ on each qubit of a list and the one after it."""
    weights, circuit = iter(ParameterVector("w", 2 * len(pairs))), QuantumCircuit(max(pairs) + 2)
    for qubit in pairs:
        circuit.ry(next(weights), qubit)
        circuit.ry(next(weights), qubit + 1)
        circuit.cz(qubit, qubit + 1)
    return circuit


def test_the_ends_of_a_brick_wall_keep_up_with_its_middle():
    layers = weight_layers(cost_of(bricks([0, 2, 1] * 12), "Z0").circuit)
    built_in = np.repeat(np.arange(24), [4, 2] * 12)
    assert set((built_in - layers).tolist()) == {0, 1}


def test_a_staircase_has_no_more_layers_for_being_wide():
    layers = weight_layers(cost_of(bricks([*range(20)] * 3), "Z0").circuit)
    assert layers.max() == 5


def test_a_qubits_first_weight_is_no_earlier_than_the_gates_that_it_follows():
    circuit = hea(2, 3, "cx", ("ry",))
    wider = QuantumCircuit(3).compose(circuit, [0, 1])
    wider.cx(1, 2)
    wider.ry(Parameter("zzz"), 2)
    built = cost_of(wider, "Z2").circuit
    assert weight_layers(built)[built.parameters.index("zzz")] == 2


@pytest.mark.parametrize("kind", ["sampled", "exact"])
def test_weak_noise_is_not_lost_in_the_sampling_error_of_either_column(kind):
    """Alone, the ideal circuit is exact where the noisy one is sampled, and the reverse."""
    circuit, model = hea(3, 3), NoiseModel()
    if kind == "exact":
        circuit = hea(3, 1)
        circuit.t(0)
        circuit.h(0)
    model.add_all_qubit_quantum_error(amplitude_damping_error(1e-4), "ry")
    found = analyze(circuit, "Z0 Z1", noise=model).gradients
    assert found.number_kind == kind != analyze(circuit, "Z0 Z1").gradients.number_kind
    for layer in found.noise_effects.layers:
        assert layer.variance == pytest.approx(layer.ideal_variance, rel=0.003)


def test_damping_leaves_only_the_last_layers_and_the_first_sentence_says_so():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.3), "rz")
    found = analyze(hea(3, 30), "Z0 Z1", noise=model).gradients
    layers = found.noise_effects.layers
    lost = sum(layer.shots is None or layer.shots >= 1e6 for layer in layers)
    assert 20 < lost < 30
    assert found.finding.startswith(f"Gradients vanish in {lost} of the 30 layers")
    variances = np.reshape([row.variance for row in found.per_parameter], (30, 6))
    assert [layer.variance for layer in layers[1:25]] == pytest.approx(variances[1:25].mean(axis=1))
    assert layers[1].ideal_variance > 0.01 > 1e6 * layers[1].variance


@pytest.mark.parametrize(("width", "layers"), [(3, 3), (3, 60), (16, 2)])
def test_a_circuit_of_the_stated_depth_has_just_lost_its_first_layer(width, layers):
    def effects(count):
        found = analyze(hea(width, count, "cx"), "Z1", noise="depolarizing:0.02,0.06", **options)
        return found.gradients.noise_effects

    options = {"samples": 32}
    limit = effects(layers)
    assert limit.depth_limit_is_measured
    assert limit.ideal_shots_at_limit < 1e6
    assert effects(round(0.8 * limit.depth_limit)).layers[0].shots < 1e6
    assert effects(round(1.25 * limit.depth_limit)).layers[0].shots > 1e6


def test_a_circuit_with_data_has_the_depth_limit_of_its_ansatz():
    ansatz, noise = hea(2, 2, "cx"), "depolarizing:0.001,0.01"
    model = zz_feature_map(2, reps=1).compose(ansatz)
    with_data = analyze(model, "Z0", inputs="x", noise=noise).gradients.noise_effects
    alone = analyze(ansatz, "Z0", noise=noise).gradients.noise_effects
    assert with_data.depth_limit_is_measured
    assert with_data.depth_limit == pytest.approx(alone.depth_limit, rel=0.2)


def test_a_depth_that_resets_set_is_not_blamed_on_the_noise():
    circuit = hea(2, 2, "cx", ("ry",))
    circuit.reset(0)
    found = analyze(circuit, "Z1", noise="depolarizing:1e-5,1e-4")
    assert found.gradients.noise_effects.ideal_shots_at_limit > 1e5
    assert "the circuit itself is hard to train" in words(str(found))


def test_noise_that_does_not_grow_with_depth_sets_no_limit():
    noise = {"readout_flip_p": 0.2}
    effects = analyze(hea(3, 3), "Z0", settings={"noise": noise}).gradients.noise_effects
    assert effects.depth_limit is None and "does not grow" in effects.no_depth_reason
    assert [(one.gate, one.qubits, one.share) for one in effects.gates] == [("readout", [0], 1)]


@pytest.mark.parametrize(
    ("entanglement", "word", "count"),
    [("circular", "healthy", "about"), ("full", "small", r"between [\d,]+ and")],
)
def test_a_wide_routed_circuit_gets_a_verdict(entanglement, word, count):
    circuit = efficient_su2(16, reps=2, entanglement=entanglement)
    noisy = problem_of(circuit, "preset:tfim", noise="fake:torino").noisy
    settings = GradientSettings(sample_count=16, method="sampling")
    found = judge_gradients(NoisyCost(noisy.circuit, noisy.observable), settings, Resources())
    assert re.match(rf"Gradients are {word} .* takes {count} [\d,]+ shots", found.finding)


def test_a_depth_that_cannot_be_computed_is_not_said_to_be_absent():
    """An angle that is a product of weights keeps the circuit from being repeated."""
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a") * Parameter("b"), 0)
    found = analyze(circuit, "Z0", noise="depolarizing:1e-6,0")
    assert "ends training could not be computed" in words(str(found))


def test_a_circuit_that_routing_makes_too_wide_is_told_what_noise_fits():
    edges = [("ZZ", [q, (q + step) % 24], 1) for q in range(24) for step in (1, 5, 11)]
    cost = SparsePauliOp.from_sparse_list(edges, 24)
    circuit = qaoa_ansatz(cost, reps=1)
    with pytest.raises(QassayError, match="give --noise depolarizing:") as refusal:
        _ = analyze(circuit, "Z0*Z1", noise="fake:torino").gradients
    assert "Change that" not in refusal.value.message
    settings = {"noise": {"effects": False}, "samples": 8}
    found = analyze(circuit, "Z0*Z1", noise="depolarizing:0.001,0.01", settings=settings)
    assert found.gradients.engine == "density_matrix"


@pytest.mark.parametrize("width", [4, 40])
def test_the_one_bad_coupling_is_named(width):
    model = NoiseModel()
    for qubit in range(width - 1):
        error = depolarizing_error(0.2 if qubit == 2 else 0.001, 2)
        model.add_quantum_error(error, "cx", [qubit, qubit + 1])
    effects = analyze(hea(width, 2, "cx"), "preset:local_z", noise=model).gradients.noise_effects
    worst = effects.gates[0]
    assert (worst.gate, worst.qubits, worst.channels) == ("CX", [2, 3], 2)
    assert worst.share > 0.8 and (worst.cost_change is None) == (width == 40)
    assert {one.qubits[0] for one in effects.qubits[:2]} == {2, 3}


def test_one_channels_effect_is_the_change_in_the_cost():
    """Depolarizing by p changes cos θ by p cos θ, whose root mean square is p / √2."""
    effects = analyze(one_turn(), "Z0", noise="depolarizing:0.2,0").gradients.noise_effects
    assert effects.gates[0].cost_change == pytest.approx(0.2 / 2**0.5, rel=0.15)


def test_a_channel_that_ends_a_circuit_object_is_no_readout_error():
    circuit = one_turn()
    circuit.append(depolarizing_error(0.1, 1), [0])
    effects = analyze(circuit, "Z0").gradients.noise_effects
    assert [one.gate for one in effects.gates] == ["channel"]
    # The variance is 0.81ᴸ/2 after L layers and a shot's is 1, so 8/0.81ᴸ shots pass 10⁶ at 56.
    assert effects.depth_limit == pytest.approx(56, rel=0.15)


def test_a_reset_is_not_blamed_as_noise():
    circuit = hea(2, 1, "cx")
    circuit.reset(0)
    circuit.cx(1, 0)
    assert analyze(circuit, "Z0").gradients.noise_effects is None
    effects = analyze(circuit, "Z0", noise="depolarizing:0,0.1").gradients.noise_effects
    assert {one.gate for one in effects.gates} == {"CX"}
