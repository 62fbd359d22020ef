"""The noise that a request asks for, against Aer's density matrices."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector
from qiskit_aer import AerSimulator, noise
from qiskit_ibm_runtime.fake_provider import FakeCairoV2, FakeFez, FakeManilaV2

from qassay._calls.analyze import build_request
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_trainability.job_settings import resolve_settings
from qassay_trainability.noisy_problem import NoisyProblem
from support.noisy_readings import ideal_cost, noisy_cost, problem_of

H = SparsePauliOp(["ZZI", "IXY", "XIZ", "III"], [1.0, -0.6, 0.3, 2.0])
POINT = np.random.default_rng(0).uniform(0, 6, 12)


def ansatz():
    return efficient_su2(3, reps=1, entanglement="full")


def aer_state(circuit, model):
    saving = circuit.copy()
    saving.save_density_matrix()
    return (
        AerSimulator(method="density_matrix", noise_model=model)
        .run(saving)
        .result()
        .data()["density_matrix"]
    )


def as_read(observable, flips):
    """Returns the observable with each letter replaced by what its qubit's readout gives."""
    total = 0 * observable
    for letters, qubits, coefficient in observable.to_sparse_list():
        term = SparsePauliOp("I" * observable.num_qubits, coefficient)
        for letter, qubit in zip(letters, qubits, strict=True):
            one, zero = flips[qubit]
            parts = [(letter, [qubit], 1 - one - zero), ("", [], zero - one)]
            term = term @ SparsePauliOp.from_sparse_list(parts, observable.num_qubits)
        total += term
    return total


def device_cost(circuit, observable, model):
    errors = model._local_readout_errors.items()
    flips = {qubit: (e.probabilities[0][1], e.probabilities[1][0]) for (qubit,), e in errors}
    return aer_state(circuit, model).expectation_value(as_read(observable, flips)).real


@pytest.fixture(scope="module")
def manila():
    return FakeManilaV2(), noise.NoiseModel.from_backend(FakeManilaV2())


def test_depolarizing_acts_once_after_each_gate_as_it_is_written():
    circuit = ansatz()
    circuit.u(0.3, 0.2, 0.1, 0)
    circuit.rzz(0.4, 0, 2)
    circuit.ccx(0, 1, 2)
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.02, 1), ["ry", "rz", "u"])
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.1, 2), ["cx", "rzz"])
    wrapped = QuantumCircuit(3)
    wrapped.append(circuit.to_gate(label="block"), range(3))
    problem = problem_of(wrapped, H, noise="depolarizing:0.02,0.1")
    bound = circuit.assign_parameters(POINT)
    assert noisy_cost(problem, POINT) == pytest.approx(
        aer_state(bound, model).expectation_value(H), abs=1e-10
    )
    assert ideal_cost(problem, POINT) == pytest.approx(
        Statevector(bound).expectation_value(H), abs=1e-10
    )
    assert "ccx" in problem.noisy.warnings[0]
    assert len({id(g.array) for g in problem.noisy.circuit.gates if g.name == "channel"}) == 2


def test_a_given_aer_model_keeps_its_labels_local_errors_and_readout():
    circuit = ansatz()
    circuit.sx(1)
    circuit.x(1, label="slow")
    circuit.x(2)
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.1), ["ry", "x"])
    model.add_quantum_error(noise.phase_damping_error(0.3), "ry", [1], warnings=False)
    model.add_all_qubit_quantum_error(noise.reset_error(0.2, 0.1), "slow")
    model.add_all_qubit_quantum_error(noise.pauli_error([("XZ", 0.2), ("II", 0.8)]), "cx")
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.3, 0.7]])
    state = aer_state(circuit.assign_parameters(POINT), model)
    expected = state.expectation_value(as_read(H, [(0.1, 0.3)] * 3))
    assert noisy_cost(problem_of(circuit, H, noise=model), POINT) == pytest.approx(
        expected, abs=1e-10
    )


def test_the_desktop_apps_noise_mixes_the_final_state_and_then_flips_bits():
    model = noise.NoiseModel()
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.3, 0.7]])
    settings = {"noise": {"depolarizing_p": 0.25, "readout_flip_p": 0.05, "shots": 100}}
    problem = problem_of(ansatz(), H, noise=model, settings=settings)
    state = 0.75 * DensityMatrix(ansatz().assign_parameters(POINT)) + 0.25 * DensityMatrix(
        np.eye(8) / 8
    )
    flips = [(0.1 * 0.95 + 0.9 * 0.05, 0.3 * 0.95 + 0.7 * 0.05)] * 3
    assert noisy_cost(problem, POINT) == pytest.approx(
        state.expectation_value(as_read(H, flips)), abs=1e-10
    )
    assert problem.shots == problem.noisy.description.shot_count == 100


def test_a_laid_out_circuit_is_taken_as_it_is_and_matches_aers_model(manila):
    backend, model = manila
    circuit = transpile(ansatz(), backend, initial_layout=[4, 2, 3], seed_transpiler=1)
    observable = H.apply_layout(circuit.layout)
    circuit.delay(4000, 3)
    circuit.reset(2)
    expected = device_cost(circuit.assign_parameters(POINT), observable, model)
    for given in ("fake:manila", backend, AerSimulator.from_backend(backend)):
        problem = problem_of(circuit, observable, noise=given)
        assert noisy_cost(problem, POINT) == pytest.approx(expected, abs=1e-10)
        assert not problem.noisy.description.routed


def test_a_scaled_device_has_shorter_lives_and_larger_errors():
    backend = FakeManilaV2()
    circuit = transpile(ansatz(), backend, seed_transpiler=1)
    observable = H.apply_layout(circuit.layout)
    qubits = backend.target.qubit_properties
    for qubit in qubits:
        qubit.t1, qubit.t2 = qubit.t1 / 3, qubit.t2 / 3
    backend.target.qubit_properties = qubits
    for name in ("x", "sx", "cx", "measure"):
        for found in backend.target[name].values():
            found.error *= 3
    expected = device_cost(
        circuit.assign_parameters(POINT), observable, noise.NoiseModel.from_backend(backend)
    )
    assert noisy_cost(
        problem_of(circuit, observable, noise="fake:manila@3"), POINT
    ) == pytest.approx(expected, abs=1e-10)


def test_a_routed_circuit_has_the_same_cost_and_aers_errors(manila):
    backend, model = manila
    problem = problem_of(ansatz(), H, noise="fake:manila")
    routed, description = problem.noisy.circuit, problem.noisy.description
    rebuilt = QuantumCircuit(5)
    variables = routed.expressions.evaluate(np.array([POINT]))[0]
    for gate in (gate for gate in routed.gates if gate.name != "channel"):
        assert backend.target.instruction_supported(gate.name, gate.qubits)
        angles = [a.offset + a.scale * variables[a.variable or 0] for a in gate.angles]
        getattr(rebuilt, gate.name)(*angles, *gate.qubits)
    observable = H.apply_layout(list(description.physical_qubits), 5)
    assert Statevector(rebuilt).expectation_value(observable) == pytest.approx(
        ideal_cost(problem, POINT)
    )
    assert noisy_cost(problem, POINT) == pytest.approx(
        device_cost(rebuilt, observable, model), abs=1e-10
    )
    seconds = rebuilt.estimate_duration(backend.target) + backend.target["measure"][(0,)].duration
    assert description.shot_seconds == pytest.approx(seconds + 250e-6)
    assert description.clause == "under the noise of fake:manila"
    uses = [
        {(p, g.source_index) for _, g, p in c.parameter_uses()}
        for c in (routed, problem.ideal.circuit)
    ]
    assert uses[0] == uses[1]
    again = problem_of(ansatz(), H, noise="fake:manila").noisy.circuit
    assert [gate[:3] for gate in again.gates] == [gate[:3] for gate in routed.gates]


@pytest.mark.parametrize("kind", [FakeManilaV2, FakeFez, FakeCairoV2])
def test_routing_keeps_fixed_gates_clifford_and_the_devices_own(kind):
    """Cairo has CX on some couplings and ECR on the others, each in one direction."""
    backend, circuit = kind(), efficient_su2(5, reps=2, entanglement="full")
    observable = SparsePauliOp(["ZZIII", "IXYIZ", "XIZII", "IIIIX"], [1.0, -0.6, 0.3, 2.0])
    noisy = problem_of(circuit, observable, noise=backend).noisy
    gates = [gate for gate in noisy.circuit.gates if gate.name != "channel"]
    used = sorted({qubit for gate in gates for qubit in gate.qubits})
    point = np.random.default_rng(1).uniform(0, 6, circuit.num_parameters)
    variables, rebuilt = (
        noisy.circuit.expressions.evaluate(point[None])[0],
        QuantumCircuit(len(used)),
    )
    for gate in gates:
        assert backend.target.instruction_supported(gate.name, gate.qubits)
        turns = [2 * a.offset / np.pi for a in gate.angles if a.variable is None]
        assert turns == pytest.approx(np.round(turns), abs=1e-12)
        angles = [a.offset + a.scale * variables[a.variable or 0] for a in gate.angles]
        getattr(rebuilt, gate.name)(*angles, *map(used.index, gate.qubits))
    layout = [used.index(qubit) for qubit in noisy.description.physical_qubits]
    found = Statevector(rebuilt).expectation_value(observable.apply_layout(layout, len(used)))
    expected = Statevector(circuit.assign_parameters(point)).expectation_value(observable)
    assert found == pytest.approx(expected, abs=1e-10)


def test_routing_keeps_channels_branches_and_prepared_states():
    t = ParameterVector("t", 3)
    circuit = QuantumCircuit(3, 1)
    circuit.prepare_state([0.6, 0, 0, 0.8j], [0, 2])
    circuit.cry(t[0] * t[1], 0, 1)
    circuit.append(
        noise.amplitude_damping_error(0.3).tensor(noise.phase_damping_error(0.2)), [2, 1]
    )
    circuit.ccx(2, 0, 1, ctrl_state=1)
    circuit.measure(1, 0)
    circuit.h(1)
    with circuit.if_test((0, 1)) as otherwise:
        circuit.rxx(t[2], 0, 2)
    with otherwise:
        circuit.reset(0)
    request = build_request(circuit, H, {"noise": FakeManilaV2()})
    device = request.settings.noise.device
    del device.relaxations[:]
    for operation in device.operations:
        operation.error = 0
    routed = NoisyProblem(request, holding=True)
    assert routed.noisy.description.routed
    assert noisy_cost(routed, POINT[:3]) == pytest.approx(
        noisy_cost(problem_of(circuit, H), POINT[:3])
    )


def test_a_whole_devices_circuit_keeps_its_qubits_and_shares_its_channels():
    working = {frozenset(pair) for pair, found in FakeFez().target["cz"].items() if found.error < 1}
    weights, circuit = iter(ParameterVector("w", 2 * 156)), QuantumCircuit(156)
    for _ in range(2):
        for qubit in range(156):
            circuit.ry(next(weights), qubit)
        for pair in sorted(map(sorted, working)):
            circuit.cz(*pair)
    noisy = problem_of(circuit, "preset:local_z", noise="fake:fez").noisy
    assert noisy.description.physical_qubits == list(range(156))
    assert noisy.description.two_qubit_gate_count == 2 * len(working)
    arrays = {id(gate.array) for gate in noisy.circuit.gates if gate.name == "channel"}
    assert len(arrays) <= 3 * 156 + len(working)
    assert not noisy.warnings


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"model": "depolarizing:0.1"}, "two probabilities"),
        ({"model": "depolarizing:0.1,1.5"}, "from 0 to 1, and is '1.5'"),
        ({"model": "depolarizing:nan,0"}, "from 0 to 1"),
        ({"model": "fake:fez@0"}, "scale must be a number from 1 to 10"),
        ({"model": "torino"}, "fake:DEVICE"),
        ({"model": "none", "device": {}}, "Give one"),
        ({"readout_flip_probability": -0.1}, "readout_flip_p"),
        ({"depolarizing_probability": 2}, "depolarizing_p"),
        ({"shot_count": -1}, "noise.shots"),
    ],
)
def test_bad_settings_are_refused(given, words):
    with pytest.raises(QassayError, match=words) as refusal:
        resolve_settings(pb.Settings(noise=given))
    assert refusal.value.code == "invalid_request"


@pytest.mark.parametrize(
    ("given", "width", "words"),
    [
        ("fake:nowhere", 2, "Unknown fake device 'nowhere'"),
        ("fake:manila", 6, "6 qubits, and .* has 5"),
        (0.1, 2, "is a float"),
    ],
)
def test_a_device_must_exist_and_be_wide_enough(given, width, words):
    with pytest.raises(QassayError, match=words):
        _ = problem_of(efficient_su2(width), "Z0", noise=given).noisy


@pytest.mark.parametrize(
    "matrix",
    [np.diag([1, 1, -1, 1]), np.diag([0.9, 0.5, 0.5, 0.5]), np.full((4, 4), np.nan), np.eye(3)],
)
def test_a_sent_channel_must_be_physical(matrix):
    request = build_request(ansatz(), H, {})
    request.circuit.channels.add(transfer_matrix=matrix.ravel())
    with pytest.raises(QassayError, match="channel"):
        NoisyProblem(request, holding=True)


def test_the_clause_names_the_gates_that_depolarizing_noise_does_not_follow():
    circuit = QuantumCircuit(3)
    circuit.ry(ParameterVector("w", 1)[0], 0)
    assert (
        "no error"
        not in problem_of(circuit, "Z2", noise="depolarizing:0,0.1").noisy.description.clause
    )
    circuit.ccx(0, 1, 2)
    found = problem_of(circuit, "Z2", noise="depolarizing:0,0.1").noisy
    assert found.description.clause.endswith("with no error on its gates of 3 or more qubits")
    assert "no error for these: ccx. Decompose them" in found.warnings[0]


@pytest.mark.parametrize(("names", "is_missed"), [([], True), (["cz"], True), (["ry"], False)])
def test_the_clause_says_when_a_model_misses_every_gate(names, is_missed):
    circuit, model = QuantumCircuit(1), noise.NoiseModel()
    circuit.ry(ParameterVector("w", 1)[0], 0)
    for name in names:
        model.add_all_qubit_quantum_error(noise.depolarizing_error(0.1, 1 + (name == "cz")), name)
    clause = problem_of(circuit, "Z0", noise=model).noisy.description.clause
    assert clause.endswith("with no error on any gate of this circuit") == is_missed
