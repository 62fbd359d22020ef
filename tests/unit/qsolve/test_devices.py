"""Fake devices against Aer and the transpiler used directly, and IBM's client in local mode."""

import hashlib

import pytest
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Clbit, ParameterVector, Qubit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeLimaV2, FakeManilaV2
from qiskit_ibm_runtime.models.backend_properties import BackendProperties

from qsolve import WorkflowError
from qsolve._metering.executor import Executor
from qsolve._targets import ibm
from qsolve.backends import AsyncBackend, ProviderJobFailed, get_backend
from support.qsolve_targets import executor, ghz, shared_backend, tilted

# The client says that it ignores decoupling and twirling in local mode, and is deprecating Sampler.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.mark.parametrize(
    ("target", "provenance", "width", "snapshot"),
    [
        ("sim-cpu", ("sim-cpu", "aer", "aer-cpu"), 26, {}),
        ("fake:fez", ("qpu", "fake", "fake_fez"), 156, {"backend": "fake_fez", "noise_scale": 1}),
        (
            "fake:fez@1.6",
            ("qpu", "fake", "fake_fez@1.6"),
            156,
            {"backend": "fake_fez", "noise_scale": 1.6},
        ),
    ],
)
def test_a_target_names_itself(target, provenance, width, snapshot):
    backend = shared_backend(target)
    assert (backend.target, backend.provider, backend.device) == provenance
    assert (backend.max_qubits, backend.calibration_snapshot()) == (width, snapshot)


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("cpu", "Unknown target"),
        ("ibm:", "Unknown target"),
        ("fake:nowhere", "Unknown fake device"),
        *((f"fake:{name}", "mean fake:torino") for name in ("ibm_torino", "FakeTorino", "torrino")),
        *((f"fake:fez@{scale}", "from 1 to 10") for scale in ("0.5", "11", "nan", "x", "")),
        ("ibm:ibm_fez", "QSOLVE_IBM_TOKEN"),
    ],
)
def test_an_unusable_target_says_why(monkeypatch, target, message):
    monkeypatch.delenv("QSOLVE_IBM_TOKEN", raising=False)
    with pytest.raises(WorkflowError, match=message):
        get_backend(target)


def test_sim_gpu_does_not_fall_back(monkeypatch):
    monkeypatch.setattr(AerSimulator, "available_devices", lambda self: ("CPU",))
    with pytest.raises(WorkflowError, match="qiskit-aer-gpu"):
        get_backend("sim-gpu")


def whole_noise_model(device, scale):
    properties = device.properties().to_dict()
    for entries in [*properties["qubits"], *(g["parameters"] for g in properties["gates"])]:
        for entry in entries:
            if entry["name"] in ("T1", "T2"):
                entry["value"] /= scale
            elif entry["name"] == "gate_error":
                entry["value"] = min(0.75, entry["value"] * scale)
            elif entry["name"].startswith(("prob_meas", "readout_error")):
                entry["value"] = min(0.5, entry["value"] * scale)
    scaled = BackendProperties.from_dict(properties)
    return NoiseModel.from_backend_properties(scaled, dt=device.dt)


def compiled(circuit, device, seed):
    """Transpiles with the rotations' angles free, under four seeds, and binds the best."""
    rotations = [item for item in circuit.data if item.name in ("rx", "ry")]
    free, angles = circuit.copy_empty_like(), ParameterVector("x", len(rotations))
    unused = iter(angles)
    for item in circuit.data:
        turned = item.name in ("rx", "ry")
        free.append(item.replace(operation=type(item.operation)(next(unused))) if turned else item)
    tries = [
        transpile(free, device, optimization_level=3, seed_transpiler=seed + k) for k in range(4)
    ]
    best = min(tries, key=lambda c: (c.num_nonlocal_gates(), c.depth()))
    return best.assign_parameters([item.params[0] for item in rotations])


def waiting():
    circuit = QuantumCircuit(1)
    circuit.x(0)
    circuit.delay(20, 0, unit="us")
    circuit.measure_all()
    return circuit


# With fewer shots than outcomes, Aer samples the noise and does not use a density matrix.
@pytest.mark.parametrize(
    ("circuits", "shots"),
    [
        ([tilted(3)], 500),
        ([tilted(3, 1), tilted(3, 2), ghz(2)], 500),
        ([tilted(2, k) for k in range(6)], 3),
        ([tilted(5)], 30),
        ([waiting()], 500),
    ],
)
def test_a_fake_device_gives_the_counts_of_one_aer_job_with_the_whole_noise_model(circuits, shots):
    device = FakeManilaV2()
    seeds = ",".join(str(11 + k) for k in range(len(circuits)))
    hashed = int(hashlib.sha256(seeds.encode()).hexdigest()[:8], 16) % 2**31
    expected = AerSimulator(noise_model=whole_noise_model(device, 10)).run(
        [compiled(circuit, device, 11) for circuit in circuits],
        shots=shots,
        seed_simulator=11 if len(circuits) == 1 else hashed,
    )
    samples = executor("fake:manila@10", seed=11).send(circuits, shots)
    assert [s.counts for s in samples] == [
        expected.result().get_counts(k) for k in range(len(samples))
    ]


def test_metadata_gives_the_scaled_readout_of_the_qubit_behind_each_bit():
    circuits = [tilted(3, seed) for seed in (0, 0, 1, 2, 3, 4)]
    run = executor("fake:fez@1.6")
    entries = [sample.metadata for sample in run.send(circuits, 10)]
    assert ["device_circuit" in entry for entry in entries] == [1, 0, 1, 1, 1, 0]
    operations = entries[0]["device_circuit"]["ops"]
    read = {clbits[0]: qubits[0] for name, qubits, _, clbits in operations if name == "measure"}
    recorded = FakeFez().properties()
    names = ("prob_meas1_prep0", "prob_meas0_prep1")
    assert entries[0]["readout"] == [
        [1.6 * recorded.qubit_property(read[bit], name)[0] for name in names] for bit in range(3)
    ]
    assert entries[0]["physical_qubits"] == sorted(read.values())
    assert entries[0]["two_qubit_gates"] == 2
    assert run.quality().mitigation.source == "noise_model"


def test_circuits_that_differ_only_in_angles_run_the_same_gates():
    def circuit(angle):
        circuit = QuantumCircuit(2)
        circuit.rxx(angle, 0, 1)
        circuit.measure_all()
        return circuit

    samples = executor("fake:manila").send([circuit(0), circuit(1)], 1)
    zero, one = ([op[:2] for op in s.metadata["device_circuit"]["ops"]] for s in samples)
    assert zero == one
    assert samples[0].metadata["two_qubit_gates"] == 2


def test_custom_gates_of_one_name_are_told_apart():
    def circuit(angle):
        inner = QuantumCircuit(1, name="oracle")
        inner.rx(angle, 0)
        outer = QuantumCircuit(1)
        outer.append(inner.to_gate(), [0])
        outer.measure_all()
        return outer

    samples = executor("fake:manila").send([circuit(0), circuit(3.14)], 100)
    assert [max(s.counts, key=s.counts.get) for s in samples] == ["0", "1"]


@pytest.mark.parametrize("routed", [False, True])
def test_gates_added_by_routing_give_a_warning(routed):
    circuit = tilted(3).remove_final_measurements(inplace=False)
    if routed:
        circuit.cx(0, 2)
        circuit.compose(circuit.copy(), inplace=True)
    run = executor("fake:manila")
    run.send([circuit.measure_all(inplace=False)], 1)
    assert run.quality().circuit.two_qubit_gates == (6 if routed else 2)
    assert ["After routing" in text for text in run.warnings] == [True] * routed


def test_ibm_runs_one_sampler_job_for_a_batch_and_returns_every_register(monkeypatch):
    samplers = []
    run_job = SamplerV2.run
    monkeypatch.setattr(
        SamplerV2, "run", lambda self, *a, **k: samplers.append(self) or run_job(self, *a, **k)
    )
    registers = ClassicalRegister(2, "a"), ClassicalRegister(1, "b")
    circuit = QuantumCircuit([Qubit() for _ in range(4)], *registers, [Clbit()])
    # In local mode the client loses shots when it twirls a circuit with no two-qubit gate.
    circuit.x([0, 2])
    circuit.cx(2, 3)
    circuit.measure(range(4), range(4))
    backend = ibm.IbmBackend(FakeLimaV2())
    assert isinstance(backend, AsyncBackend)
    assert backend.calibration_snapshot() == {"backend": "fake_lima", "n_qubits": 5}
    run = Executor(backend, seed=0)
    first, second = run.send([circuit, ghz(2)], 2000)
    assert max(first.counts, key=first.counts.get) == "1101"
    assert first.metadata["job_id"] == second.metadata["job_id"]
    keys = ("batch_index", "batch_size", "quantum_seconds", "two_qubit_gates")
    assert [second.metadata[key] for key in keys] == [1, 2, 0, 1]
    assert len(first.metadata["readout"]) == 4
    assert run.quality().mitigation.source == "hardware"
    (options,) = [sampler.options for sampler in samplers]
    decoupling, twirling = options.dynamical_decoupling, options.twirling
    assert (decoupling.enable, decoupling.sequence_type) == (True, "XpXm")
    assert (twirling.enable_gates, twirling.enable_measure) == (True, False)
    assert options.max_execution_time == 20


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (RuntimeError("cancelled"), ProviderJobFailed),
        (ibm.RuntimeJobTimeoutError(), WorkflowError),
    ],
)
def test_an_ibm_job_that_fails_or_outlasts_the_run_is_cancelled(monkeypatch, error, raised):
    cancelled = []

    class Job:
        def result(self):
            raise error

        def job_id(self):
            return "job"

        def cancel(self):
            cancelled.append(self)

    monkeypatch.setattr(SamplerV2, "run", lambda *a, **k: Job())
    with pytest.raises(raised):
        Executor(ibm.IbmBackend(FakeLimaV2()), seed=0).send([ghz(1)], 1)
    assert len(cancelled) == 1


def test_ibm_opens_the_account_from_the_environment_and_never_shows_its_token(monkeypatch):
    class Service:
        def __init__(self, **account):
            assert account == {"channel": "ibm_quantum_platform", "token": "t0ken", "instance": "i"}

        def backend(self, name):
            if name != "ibm_lima":
                raise ValueError("t0ken has no such device")
            return FakeLimaV2()

    monkeypatch.setattr(ibm, "QiskitRuntimeService", Service)
    monkeypatch.setenv("QSOLVE_IBM_TOKEN", "t0ken")
    monkeypatch.setenv("QSOLVE_IBM_INSTANCE", "i")
    assert get_backend("ibm:ibm_lima").provider == "ibm"
    with pytest.raises(WorkflowError, match="<token> has no such device"):
        get_backend("ibm:ibm_other")
