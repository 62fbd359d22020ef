"""A function of the width and depth as an ansatz."""

import functools

import cirq
import grpc
import pennylane as qml
import pytest
import sympy
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import real_amplitudes

import qassay
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_frontends import read_object
from support.sample_results import client_of

BOTH = ["gradients", "scaling"]


def product(n, layers, gate="ry"):
    """Under global Z, each variance is 2^-n."""
    circuit = QuantumCircuit(n)
    for k, angle in enumerate(ParameterVector("w", n * layers)):
        getattr(circuit, gate)(angle, k % n)
    return circuit


@pytest.fixture
def client(server):
    with client_of(server) as connected:
        yield connected


def sizes(found):
    return [(point.n_qubits, point.n_layers, point.n_params) for point in found.scaling.points]


def test_a_function_is_studied_and_its_saved_result_verifies(client, tmp_path):
    found = client.analyze(lambda n, layers: product(n, layers), "preset:global_z", analyses=BOTH)
    assert sizes(found) == [(n, 4, 4 * n) for n in (4, 6, 8, 10, 12)]
    assert [point.variance for point in found.scaling.points] == [2.0**-n for n in range(4, 13, 2)]
    assert found.gradients.variance_mean == 2.0**-6
    assert "built by the function at width 6 and depth 4" in str(found)
    found.save(tmp_path / "r.json")
    assert client.verify(tmp_path / "r.json")
    qassay.Analysis.load(tmp_path / "r.json").report(tmp_path / "r.html")


def test_a_function_of_the_width_alone_may_bring_its_observable(client):
    def ladder(n):
        qubits = cirq.LineQubit.range(n + 1)
        gates = [cirq.ry(sympy.Symbol(f"w{qubit.x}"))(qubit) for qubit in qubits]
        return cirq.Circuit(gates), cirq.PauliString(dict.fromkeys(qubits, cirq.Z))

    found = client.analyze(ladder, analyses=BOTH, params={"n_qubits": 2})
    assert (found.provenance.observable, found.provenance.premises) == ("Z0*Z1*Z2", [])
    points = [(point.n_qubits, point.variance) for point in found.scaling.points]
    assert points == [(n, pytest.approx(2.0**-n)) for n in (5, 7, 9, 11)]
    assert "Scaling at its own depth" in str(found)
    assert "in place of the circuit's own cost" in client.analyze(ladder, "Z0").gradients.finding


def test_a_size_that_raises_is_a_failed_point(client):
    options = {"analyses": BOTH, "settings": {"scaling": {"qubits": range(2, 7)}}}
    found = client.analyze(lambda n: product(n, 1 // (n % 3 > 0)), "Z0", **options)
    codes = [point.error and point.error.code for point in found.scaling.points]
    assert codes == [None, "execution_error", None, None, "execution_error"]
    assert "at width 3 raised ZeroDivisionError" in found.scaling.points[1].error.message
    assert found.provenance.n_qubits == 5


def test_a_function_that_ignores_its_width_gets_one_sentence(client):
    with pytest.raises(qassay.QassayError, match=r"only one width.* its first argument"):
        client.analyze(lambda n: product(3, 1), "Z0", analyses=["scaling"])


def test_a_default_depth_is_kept_unless_depths_are_asked_for(client):
    def study(**scaling):
        settings = {"scaling": {"qubits": [2, 4], **scaling}}
        return sizes(client.analyze(real_amplitudes, "Z0", analyses=["scaling"], settings=settings))

    assert study() == [(2, 3, 8), (4, 3, 16)]
    assert study(layers=[1]) == [(2, 1, 4), (4, 1, 8)]
    assert study(depth="n/2") == [(2, 1, 4), (4, 2, 12)]


def test_compare_and_lint_take_functions(client):
    settings = {"scaling": {"qubits": [2, 3], "layers": [1]}, "training": {"restarts": 6}}
    found = client.compare(product, "Z0", vary={"gate": ["rz", "ry"]}, settings=settings)
    assert found.winner == "gate=ry"
    assert sizes(found.analyses["gate=ry"]) == [(2, 1, 2), (3, 1, 3)]
    assert found.analyses["gate=ry"].provenance.costs.weights == 3
    summary = client.lint(product, "Z0", params={"n": 3, "layers": 2}).summary
    assert (summary.n_qubits, summary.n_parameters) == (3, 6)


def test_a_qnode_is_a_circuit_and_the_mean_of_its_readouts_is_assumed(client):
    @qml.qnode(qml.device("default.qubit", wires=2))
    def circuit(w):
        qml.RY(w, 0)
        return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))

    bound = functools.partial(circuit, qml.numpy.array(0.1))
    for ansatz in (bound, lambda n: bound):
        found = client.analyze(ansatz).gradients
        assert found.variance_mean == 1 / 8
        assert "assuming that the cost is the mean" in found.finding
    assert client.analyze(bound, "Z0").provenance.premises == []


@pytest.mark.parametrize(
    ("function", "code"),
    [
        (lambda: None, "invalid_request"),
        (lambda n: [n], "no_circuit"),
        (lambda n: n / 0, "execution_error"),
    ],
)
def test_a_function_that_builds_nothing_is_refused(client, function, code):
    with pytest.raises(qassay.QassayError) as refused:
        client.analyze(function)
    assert refused.value.code == code


def test_a_grpc_caller_sends_its_own_sizes(server):
    circuits = {n: read_object(product(n, 1)).circuit for n in (9, 3)}
    request = pb.AnalyzeRequest(
        circuit=circuits[3],
        observable="preset:global_z",
        analyses=[pb.ANALYSIS_SCALING],
        sizes=[{"qubit_count": n, "circuit": circuit} for n, circuit in circuits.items()],
    )
    with server.channel() as channel:
        stub = TrainabilityServiceStub(channel)
        result = list(stub.Analyze(request))[-1].result
        assert [point.variance for point in result.results.scaling.points] == [2.0**-3, 2.0**-9]
        assert result.provenance.settings.scaling.qubit_counts == [3, 9]
        request.sizes.add(qubit_count=4)
        with pytest.raises(grpc.RpcError, match="either a `circuit` or an `error`"):
            list(stub.Analyze(request))
