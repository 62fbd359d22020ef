"""The training analysis and gate costs, against Qiskit and dense matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate, XGate
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector, random_unitary
from scipy.stats import binom

from qassay import QassayError
from qassay_engine.training.analysis import median_interval
from support.engine_inputs import hea
from support.jobs_in_process import analyze, script_circuit
from support.paths import ROOT

EXAMPLES = sorted((ROOT / "examples" / "heisenberg").glob("*.py"))


def train(circuit, observable, seed=0, **schedule):
    return analyze(
        circuit, observable, "training", seed=seed, settings={"training": schedule}
    ).training


def costs_of(circuit):
    circuit.ry(Parameter("w"), 0)
    return analyze(
        circuit, "Z0", "landscape", settings={"landscape": {"resolution": 11}}
    ).provenance.costs


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_best_point_has_the_best_energy_in_qiskit(path):
    circuit = script_circuit(path, "ansatz", n_qubits=6)
    bonds = [(pair, [q, q + 1], 1) for q in range(5) for pair in ("XX", "YY", "ZZ")]
    chain = SparsePauliOp.from_sparse_list(bonds, 6)
    found = train(circuit, "preset:heisenberg", steps=700, restarts=6)
    energy = Statevector(circuit.assign_parameters(found.best_point)).expectation_value(chain).real
    ground = np.linalg.eigvalsh(chain.to_matrix())[0]
    assert (found.best_energy, found.ground_energy) == pytest.approx((energy, ground), abs=1e-9)
    # With three spins up, a bond's Z Z averages -1/5, so the five bonds' mean energy is -1.
    mean = 0 if path.stem == "hardware_efficient" else -1
    assert found.absolute_error == pytest.approx(energy - ground, abs=1e-9)
    assert found.relative_error == pytest.approx((energy - ground) / (mean - ground), abs=1e-9)
    assert found.reached == sum(e - ground <= 0.01 * (mean - ground) for e in found.energies)
    assert (found.curve_steps[0], found.curve_steps[-1], len(found.curve_steps)) == (0, 700, 301)
    assert [curve[-1] for curve in found.curves] == found.energies
    assert (np.diff(found.curves) <= 0).all()


def test_a_run_repeats_with_its_seed_and_a_constant_changes_no_error():
    plain, again, other = (train(hea(3, 1), "X0 X1 + Z1 + Y2", seed, steps=9) for seed in (1, 1, 2))
    assert plain.curves == again.curves != other.curves
    shifted = train(hea(3, 1), "X0 X1 + Z1 + Y2 - 100", 1, steps=9)
    assert shifted.relative_error == pytest.approx(plain.relative_error)
    assert plain.still_improving and "more steps" in plain.finding


def test_an_unknown_ground_energy_is_said_to_be_unknown():
    circuit = QuantumCircuit(30)
    circuit.rx(Parameter("w"), 0)
    found = train(circuit, "preset:zz_chain")
    assert found.best_energy == pytest.approx(27)
    assert (found.ground_energy, found.relative_error, found.reached) == (None, None, None)
    assert "not computed: the observable acts on 30 qubits" in found.finding


@pytest.mark.parametrize("observable", ["Z0", "X0 + 3"])
def test_weights_that_move_nothing_get_a_warning(observable):
    found = train(hea(1, 1, None, ("rz",)), observable)
    assert found.reached == 0
    assert "No step lowered the energy" in found.warnings[0]


def test_a_run_that_cannot_finish_is_refused():
    with pytest.raises(QassayError) as caught:
        train(hea(20, 40), "preset:tfim", steps=10_000, restarts=256)
    assert caught.value.code == "training_too_long"


@pytest.mark.parametrize("count", [6, 9, 16, 101, 256])
def test_the_medians_interval_is_the_narrowest_that_covers(count):
    low, high = median_interval(np.arange(1.0, count + 1))
    assert low + high == count + 1
    assert 2 * binom.cdf(low - 1, count, 0.5) <= 0.05 < 2 * binom.cdf(low, count, 0.5)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_gate_costs_are_those_of_an_unoptimized_transpilation(path):
    circuit = script_circuit(path, "ansatz", n_qubits=6)
    built = transpile(circuit, basis_gates=["cx", "u"], optimization_level=0)
    costs = analyze(circuit, "Z0", samples=16).provenance.costs
    assert (costs.weights, costs.gates) == (circuit.num_parameters, circuit.size())
    assert costs.two_qubit_gates == built.count_ops()["cx"]
    assert costs.two_qubit_depth == built.depth(lambda item: len(item.qubits) == 2)


@pytest.mark.parametrize(
    ("width", "build", "price", "noted"),
    [
        (1, lambda c: c.unitary(random_unitary(2, seed=0), [0]), 0, ""),
        (2, lambda c: c.unitary(random_unitary(4, seed=0), [0, 1]), 3, "raw unitary"),
        (3, lambda c: c.unitary(random_unitary(8, seed=0), [0, 1, 2]), 20, "raw unitary"),
        (4, lambda c: c.initialize(random_statevector(16, seed=0)), 11, "prepared state"),
        (3, lambda c: c.initialize("101"), 0, ""),
        (3, lambda c: c.append(XGate().control(2, ctrl_state=1), [0, 1, 2]), 6, ""),
        (3, lambda c: c.append(PauliEvolutionGate(SparsePauliOp("XIZ"), 0.3), [0, 1, 2]), 2, ""),
    ],
)
def test_a_price_suffices_for_qiskit(width, build, price, noted):
    circuit = QuantumCircuit(width)
    build(circuit)
    built = transpile(circuit, basis_gates=["cx", "u"], optimization_level=0)
    costs = costs_of(circuit)
    assert built.count_ops().get("cx", 0) <= costs.two_qubit_gates == price
    assert [noted in note for note in costs.notes] == [True] * bool(noted)
