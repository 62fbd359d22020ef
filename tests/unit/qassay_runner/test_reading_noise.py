"""The noise that is set on a script's simulator, against that simulator."""

import pytest

from qassay.v1.problem_pb2 import ORIGIN_GIVEN, ORIGIN_READ, PROBLEM_PART_COST, PROBLEM_PART_NOISE
from qassay_engine.errors import QassayError
from support.noisy_readings import assert_reads_noisy_cost, ideal_cost, noisy_cost, script_problem
from support.script_readings import refusal, scratch  # noqa: F401

MINIMIZE = "minimize(cost, x0, method='Nelder-Mead', options={'maxiter': 10**9})"
CHECKED = "it equals the script's own function"

QISKIT = """
import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.primitives import BackendEstimatorV2
from qiskit.quantum_info import DensityMatrix, SparsePauliOp
from qiskit_aer import AerSimulator, noise
from qiskit_aer.primitives import EstimatorV2, SamplerV2
from scipy.optimize import minimize
def build(t):
    qc = QuantumCircuit(2)
    qc.ry(t[0], 0); qc.ry(t[1], 1); qc.cx(0, 1); qc.ry(t[2], 1)
    return qc
def measured(qc, turned=()):
    qc = qc.copy()
    for qubit in turned:
        qc.h(qubit)
    qc.measure_all()
    return qc
def mean(counts):
    return sum(n * (1 - 2 * int(key[0])) for key, n in counts.items()) / sum(counts.values())
ansatz, x0 = build(ParameterVector("t", 3)), np.array([0.1, 0.3, 0.5])
H = SparsePauliOp(["ZZ", "IX", "YY", "ZI"], [1.0, -0.6, 0.3, 0.5])
model = noise.NoiseModel(["rz", "sx", "h", "ry"])
model.add_all_qubit_quantum_error(noise.depolarizing_error(0.2, 2), "cx")
model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.2), ["ry", "h", "sx"])
model.add_all_qubit_quantum_error(noise.pauli_error([("X", 0.1), ("I", 0.9)]), "measure")
model.add_all_qubit_readout_error([[0.95, 0.05], [0.25, 0.75]])
options = {"noise_model": model, "method": "density_matrix"}
simulator = AerSimulator(**options, seed_simulator=1)
estimator = EstimatorV2(options={"backend_options": options})
"""
QISKIT_COSTS = {
    "estimator": ("estimator.run([(ansatz, H, w)]).result()[0].data.evs", 1e-9),
    "run options": (
        "EstimatorV2(options={'run_options': options}).run([(build(w), H)]).result()[0].data.evs",
        1e-9,
    ),
    "counts": (
        "mean(simulator.run(measured(build(w)), shots=20_000).result().get_counts())",
        0.025,
    ),
    "sampler": (
        "mean(SamplerV2(options={'backend_options': options}, seed=1).run([(measured(ansatz), w)], "
        "shots=20_000).result()[0].data.meas.get_counts())",
        0.025,
    ),
    "estimator by shots": (
        "BackendEstimatorV2(backend=simulator).run([(ansatz, H, w)], precision=0.005)"
        ".result()[0].data.evs",
        0.02,
    ),
}


def check_of(posed):
    return posed.evidence[PROBLEM_PART_COST].detail


@pytest.mark.parametrize("name", QISKIT_COSTS)
def test_aers_noise_is_read_and_checked(name):
    text, tolerance = QISKIT_COSTS[name]
    problem, posed = assert_reads_noisy_cost(
        f"{QISKIT}cost = lambda w: {text}", MINIMIZE, tolerance
    )
    assert CHECKED in check_of(posed)
    assert problem.clause == "under an Aer noise model"
    found = posed.evidence[PROBLEM_PART_NOISE]
    assert (found.origin, found.line) == (ORIGIN_READ, QISKIT.strip().count("\n") + 3)


EVOLVING = """
from qiskit.circuit.library import HGate
from qiskit.quantum_info import Kraus, Operator, Statevector, SuperOp
decay = Kraus([np.diag([1, 0.4**0.5]), np.array([[0, 0.6**0.5], [0, 0]])])
zero = DensityMatrix.from_label("00")
"""


@pytest.mark.parametrize(
    "state",
    [
        "DensityMatrix(build(w)).evolve(decay, [0]).evolve(decay, [1])",
        "zero.evolve(build(w)).evolve(decay, [1]).evolve(build(w)).evolve(SuperOp(decay), [0])",
        "DensityMatrix(Statevector(build(w))).evolve(decay, [0])",
        "DensityMatrix.from_label('+1').evolve(decay, [0]).evolve(build(w))",
        "zero.evolve(build(w)).evolve(Operator(HGate()), [1]).evolve(decay.tensor(decay), [1, 0])",
        "zero.evolve(build(w)).evolve(noise.depolarizing_error(0.3, 1), [1]).evolve(HGate(), [0])",
    ],
)
def test_channels_that_a_density_matrix_is_evolved_by_are_noise(state):
    setup = f"{QISKIT}{EVOLVING}cost = lambda w: {state}.expectation_value(H).real"
    problem, _ = assert_reads_noisy_cost(setup, MINIMIZE)
    assert problem.clause == "under the circuit's own noise"
    assert len(problem.observable) == 4


SAVING = """
def saved(w):
    qc = build(w)
    qc.save_density_matrix()
    return simulator.run(qc).result().data()["density_matrix"]
"""


@pytest.mark.parametrize(
    "mean", ["saved(w).expectation_value(H)", "np.trace(saved(w).data @ H.to_matrix())"]
)
def test_a_saved_density_matrix_keeps_its_simulators_noise(mean):
    problem, _ = assert_reads_noisy_cost(f"{QISKIT}{SAVING}cost = lambda w: {mean}.real", MINIMIZE)
    assert problem.clause == "under an Aer noise model"


def test_a_saved_noisy_state_that_is_evolved_further_is_refused():
    cost = "cost = lambda w: saved(w).evolve(build(w)).expectation_value(H).real"
    with pytest.raises(QassayError):
        script_problem(QISKIT, SAVING, cost, MINIMIZE)


@pytest.mark.parametrize("observable", ["", "Z0"])
def test_a_mixed_state_that_no_circuit_made_is_refused(observable):
    cost = (
        "cost = lambda w: (0.8 * zero.evolve(build(w)) + 0.05 * DensityMatrix(np.eye(4)))"
        ".evolve(ansatz.assign_parameters(w)).expectation_value(H).real"
    )
    with pytest.raises(QassayError, match="mixed state that no circuit") as refused:
        script_problem(QISKIT, EVOLVING, cost, MINIMIZE, observable=observable)
    assert refused.value.code == "unsupported_noise"


def test_a_simulator_that_disagrees_with_the_reading_is_refused():
    spoiled = """
    def cost(w):
        return estimator.run([(ansatz, H, w)]).result()[0].data.evs
    original = estimator._run_pub
    def run_pub(pub):
        estimator._backend.set_options(noise_model=None)
        result = original(pub)
        estimator._backend.set_options(noise_model=model)
        return result
    estimator._run_pub = run_pub
    """
    assert "at random weights, where" in refusal(QISKIT, spoiled, MINIMIZE)


def test_a_fake_backends_own_model_is_read():
    setup = f"""{QISKIT}
from qiskit_ibm_runtime.fake_provider import FakeManilaV2
backend = FakeManilaV2()
isa = transpile(measured(ansatz), backend, initial_layout=[1, 2], seed_transpiler=1)
def cost(w):
    job = backend.run(isa.assign_parameters(w), shots=40_000, seed_simulator=1)
    return mean(job.result().get_counts())
"""
    problem, posed = assert_reads_noisy_cost(setup, MINIMIZE, 0.015)
    assert problem.clause == "under the noise of the device fake_manila"
    assert CHECKED in check_of(posed)


def test_noise_acts_on_the_gates_that_a_cost_compiles_at_each_call():
    setup = f"""{QISKIT}
def cost(w):
    qc = transpile(build(w), basis_gates=["rz", "sx", "cx"], optimization_level=0)
    return estimator.run([(qc, H)]).result()[0].data.evs
"""
    _, posed = assert_reads_noisy_cost(setup, MINIMIZE)
    assert posed.premises == ["with the circuit compiled once for all angles"]


def test_a_cost_in_several_bases_says_what_noise_it_leaves_out():
    cost = """
    run = lambda qc: mean(simulator.run(qc).result().get_counts())
    cost = lambda w: run(measured(build(w))) + run(measured(build(w), [1]))
    """
    _, posed = script_problem(QISKIT, cost, MINIMIZE)
    assert posed.premises == ["leaving out the noise of the gates that change its basis"]


@pytest.mark.parametrize(
    ("cost", "words"),
    [
        (
            "cost = lambda w: sum(k * e.run([(ansatz, H, w)]).result()[0].data.evs "
            "for k, e in [(2, estimator), (-1, EstimatorV2())])",
            "under different noise",
        ),
        (
            "def cost(w):\n qc = measured(build(w)); qc.h(1)\n"
            " return mean(simulator.run(qc).result().get_counts())",
            "measured before the circuit ends",
        ),
        (
            "def cost(w):\n qc = build(w)\n"
            " qc.append(noise.phase_damping_error(np.sin(w[0]) ** 2), [0])\n"
            " return DensityMatrix(qc).expectation_value(H).real",
            "strength of a channel",
        ),
    ],
)
def test_costs_that_are_no_mean_under_one_noise_are_refused(cost, words):
    assert words in refusal(QISKIT, cost, MINIMIZE)


def test_a_request_replaces_the_simulators_noise_even_if_that_cannot_be_read():
    script = (
        QISKIT,
        "model.add_readout_error(np.eye(4)[::-1], [0, 1], warnings=False)",
        f"cost = lambda w: {QISKIT_COSTS['estimator'][0]}",
        MINIMIZE,
    )
    with pytest.raises(QassayError, match=r"joins several qubits.*--noise") as refused:
        script_problem(*script)
    assert refused.value.code == "unsupported_noise"
    problem, posed = script_problem(*script, model="none")
    assert not problem.has_noise
    assert posed.premises == ["with the script's own noise left out"]
    problem, posed = script_problem(*script, model="depolarizing:0,0.1")
    assert posed.evidence[PROBLEM_PART_NOISE].origin == ORIGIN_GIVEN
    assert noisy_cost(problem, [1, 2, 3]) == pytest.approx(0.9 * ideal_cost(problem, [1, 2, 3]))


CIRQ = """
import cirq, numpy as np, sympy
from scipy.optimize import minimize
a, b, c = qubits = cirq.LineQubit.range(3)
def build(w):
    return cirq.Circuit(cirq.H(c), cirq.ry(w[0])(a), cirq.rx(w[1])(b), cirq.S(c), cirq.CNOT(a, b),
                        cirq.CZ(b, c), cirq.ry(w[2])(b))
t, x0 = sympy.symbols("t:3"), np.array([0.1, 0.3, 0.5])
ansatz, H = build(t), cirq.Z(b) + cirq.X(a) + 0.5 * cirq.Y(c)
at = lambda w: dict(zip(t, w))
mixed = lambda noise=None: cirq.DensityMatrixSimulator(noise=noise, dtype=np.complex128, seed=1)
noisy = mixed(cirq.amplitude_damp(0.1))
class Overturn(cirq.NoiseModel):
    def noisy_operation(self, op):
        return [op, cirq.rx(0.2).on_each(op.qubits), cirq.bit_flip(0.1).on_each(op.qubits)]
"""
CIRQ_COSTS = {
    "symbols": "noisy.simulate_expectation_values(ansatz, H, at(w))[0].real",
    "numbers": "noisy.simulate_expectation_values(build(w), H, initial_state=2)[0].real",
    "resolved": "noisy.simulate_expectation_values(cirq.resolve_parameters(ansatz, at(w)), "
    "H)[0].real",
    "state": "np.trace(noisy.simulate(ansatz, at(w)).final_density_matrix @ H.matrix(qubits)).real",
    "model": "mixed(Overturn()).simulate_expectation_values(ansatz, H, at(w))[0].real",
    "with_noise": "mixed().simulate_expectation_values(ansatz.with_noise(cirq.depolarize(0.1)), "
    "H, at(w))[0].real",
    "samples": "noisy.run(ansatz + cirq.measure(a, b, key='m'), at(w), 20_000).records['m'].mean()",
    "one sample": "noisy.run(ansatz + cirq.measure(b, key='m'), at(w), 20_000).records['m'].mean()",
    "confusion": "mixed().run(ansatz + cirq.measure(b, key='m', "
    "confusion_map={(0,): np.array([[0.9, 0.1], [0.4, 0.6]])}), at(w), 4000).records['m'].mean()",
}


@pytest.mark.parametrize("name", CIRQ_COSTS)
def test_cirqs_noise_is_read_and_checked(name):
    pytest.importorskip("cirq")
    text = CIRQ_COSTS[name]
    tolerance = 0.02 if ".run(" in text else 1e-9
    problem, posed = assert_reads_noisy_cost(f"{CIRQ}cost = lambda w: {text}", MINIMIZE, tolerance)
    assert CHECKED in check_of(posed)
    assert [gate.name for gate in problem.ideal.circuit.gates].count("rx") == 1
    assert problem.has_noise and not problem.ideal.obstacle


PENNYLANE = """
import pennylane as qml
from pennylane import numpy as np
def circuit(w):
    qml.BasicEntanglerLayers(w[None, :2], [0, 1])
    qml.RY(0.3, 1)
    qml.RY(w[2], 1)
    qml.IsingXY(0.4, [0, 1])
    return qml.expval(qml.Z(1) + qml.Y(0))
x0, device = np.array([0.1, 0.3, 0.5]), qml.device("default.mixed", wires=2)
def overturn(op, **_):
    qml.RY(0.1 * op.parameters[0], op.wires)
flip = qml.noise.partial_wires(qml.PauliError, "XZ", 0.1)
model = qml.NoiseModel(
    {qml.noise.op_eq(qml.RY): overturn, qml.noise.op_eq(qml.CNOT): flip},
)
readout = qml.NoiseModel({}, {qml.noise.meas_eq(qml.expval): lambda m, **_: qml.BitFlip(0.2, 1)})
"""
PENNYLANE_COSTS = {
    "device": "qml.QNode(circuit, qml.noise.insert(device, qml.AmplitudeDamping, 0.1))",
    "qnode": "qml.noise.insert(qml.QNode(circuit, device), qml.AmplitudeDamping, 0.1)",
    "merged": "qml.noise.insert(qml.transforms.merge_rotations(qml.QNode(circuit, device)), "
    "qml.BitFlip, 0.1)",
    "model": "qml.add_noise(qml.QNode(circuit, device), model)",
    "model on the device": "qml.QNode(circuit, qml.add_noise(device, model))",
    "readout": "qml.add_noise(qml.QNode(circuit, device), readout)",
}


@pytest.mark.parametrize("name", PENNYLANE_COSTS)
def test_pennylanes_noise_is_read_and_checked(name):
    pytest.importorskip("pennylane")
    setup = f"{PENNYLANE}cost = {PENNYLANE_COSTS[name]}"
    problem, posed = assert_reads_noisy_cost(setup, "qml.GradientDescentOptimizer().step(cost, x0)")
    assert CHECKED in check_of(posed)
    assert "qml.noise" in problem.clause
    plain, _ = script_problem(PENNYLANE, "qml.QNode(circuit, device)(x0)")
    assert ideal_cost(problem, [1, 2, 3]) == pytest.approx(ideal_cost(plain, [1, 2, 3]))


def test_pennylanes_readout_noise_on_several_measurements_is_read():
    pytest.importorskip("pennylane")
    setup = f"""{PENNYLANE}
def pair(w):
    qml.RY(w[0], 0); qml.RY(w[1], 1); qml.CRX(w[2], [0, 1])
    return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))
damp = qml.noise.partial_wires(qml.AmplitudeDamping, 0.2)
readout = qml.NoiseModel({{}}, {{qml.noise.meas_eq(qml.expval): damp}})
noisy = qml.add_noise(qml.QNode(pair, device), readout)
cost = lambda w: sum(noisy(w))
"""
    assert_reads_noisy_cost(setup, "qml.grad(cost)(x0)")


def test_noise_on_a_compiled_copy_that_is_run_once_is_said_to_be_left_out():
    run = "simulator.run(transpile(measured(build(x0)), simulator)).result()"
    problem, posed = script_problem(QISKIT, run)
    assert not problem.has_noise
    assert "without the noise that the script runs another circuit under" in posed.premises


UNUSED_NOISE = {
    "qiskit": (QISKIT, "model"),
    "qiskit_aer": (f"{QISKIT}del model, simulator", "estimator"),
    "cirq": (CIRQ, "noisy"),
    "pennylane": (
        f"{PENNYLANE}w, cost = x0, qml.QNode(circuit, device)\ndel model, readout\n"
        "lossy = qml.noise.insert(device, qml.BitFlip, 0.1)",
        "lossy",
    ),
}


@pytest.mark.parametrize("package", UNUSED_NOISE)
def test_noise_that_the_script_sets_up_and_never_runs_is_said_to_be_left_out(package):
    pytest.importorskip(package)
    script, name = UNUSED_NOISE[package]
    problem, posed = script_problem(script, observable="Z0")
    assert not problem.has_noise
    assert f"without the noise that the script holds in {name}" in posed.premises


def test_unused_noise_is_not_mentioned_if_it_is_empty_or_the_request_names_other_noise():
    empty = "model, simulator, estimator = noise.NoiseModel(), AerSimulator(), EstimatorV2()"
    for _, posed in (
        script_problem(QISKIT, empty, observable="Z0"),
        script_problem(QISKIT, observable="Z0", model="depolarizing:0,0.1"),
    ):
        assert "noise" not in " ".join([*posed.premises, *posed.assumptions])


def test_a_noiseless_training_beside_a_noisy_one_names_it():
    both = f"""
    for used in (EstimatorV2(), estimator):
        cost = lambda w: used.run([(ansatz, H, w)]).result()[0].data.evs
        {MINIMIZE}
    """
    problem, posed = script_problem(QISKIT, both)
    assert not problem.has_noise
    assert "with noise" in posed.assumptions[0].partition("--circuit 2")[2]
    assert "The run that is analysed has none" in " ".join(posed.assumptions)


def test_pennylanes_readout_probability_flips_each_measured_bit():
    pytest.importorskip("pennylane")
    device = "qml.device('default.mixed', wires=2, readout_prob=0.1)"
    problem, _ = script_problem(PENNYLANE, f"w, cost = x0, qml.QNode(circuit, {device})")
    assert noisy_cost(problem, [1, 2, 3]) == pytest.approx(0.8 * ideal_cost(problem, [1, 2, 3]))
