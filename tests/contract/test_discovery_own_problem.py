"""OpenQASM candidates, large targets and configs that a worker completes, over gRPC."""

import numpy as np
import pytest
from qiskit.quantum_info import random_statevector, random_unitary

from qassay.v1 import discovery_pb2 as pb
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_engine.errors import QassayError
from support.discovery_calls import GHZ, audit, evaluate

GHZ_QASM = """\
// A GHZ state.
OPENQASM 2.0;
include "qelib1.inc";
qreg q[3];
h q[0];
cx q[0], q[1];
cx q[1], q[2];
"""


@pytest.fixture(scope="module")
def stub(server):
    with server.channel() as channel:
        yield DiscoveryServiceStub(channel)


def test_openqasm_scores_as_python_does_and_is_audited(stub):
    record = evaluate(stub, GHZ_QASM)
    assert record["metrics"] == evaluate(stub, GHZ)["metrics"]
    assert (record["fitness"], record["isolation"]) == (9.8, "data")
    assert audit(stub, record, GHZ_QASM)["verdict"] == "consistent"
    assert audit(stub, record, GHZ_QASM.replace("h q", "x q"))["verdict"] == "exploit"
    respaced = GHZ_QASM.replace(", ", ",").replace("h q", "/* First. */\nh q")
    key = stub.GetProgramKey(pb.GetProgramKeyRequest(program=respaced)).program_key
    assert key == record["program_key"]


def test_inputs_are_trained(stub):
    program = "input float t; qubit[3] q; ry(t) q[0]; for int i in [1:2] { cx q[0], q[i]; }"
    record = evaluate(stub, program)
    assert (record["fitness"], record["metrics"]["parameter_names"]) == (9.8, ["t"])


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("import os", "compile_error"),
        ('include "other.inc";', "compile_error"),
        ("reset q[0];", "ir_conversion"),
        ("creg c[3]; measure q -> c;", "no_measurement"),
        ("qreg more[1];", "qubit_count"),
    ],
)
def test_bad_openqasm_gets_a_record(stub, ending, cause):
    record = evaluate(stub, GHZ_QASM + ending)
    assert cause in (record["failure"] or record["rejection"]).values()


@pytest.mark.parametrize("kind", ["qec_memory", "trainability_frontier"])
def test_an_evaluator_of_families_refuses_openqasm(stub, kind):
    with pytest.raises(QassayError, match="is OpenQASM"):
        evaluate(stub, GHZ_QASM, kind=kind, config={})


def test_a_reference_and_a_device_are_read_before_the_acceptance(stub):
    config = {"target": {"qasm": GHZ_QASM}, "device": "fake:lima"}
    fields = {"kind": "unitary_synthesis", "config": config}
    record = evaluate(stub, GHZ, **fields)
    assert (record["fitness"], record["metrics"]["device_qubits"]) == (9.8, [0, 1, 2])
    assert audit(stub, record, GHZ, **fields)["verdict"] == "consistent"
    with pytest.raises(QassayError, match="13 qubits") as raised:
        evaluate(stub, config={"target": {"qasm": "qubit[13] q;"}})
    assert raised.value.code == "invalid_config"


@pytest.mark.parametrize(
    ("kind", "key", "array"),
    [
        ("state_synthesis", "amplitudes", random_statevector(4096, seed=1).data),
        ("unitary_synthesis", "matrix", random_unitary(64, seed=1).data),
    ],
    ids=["state", "unitary"],
)
def test_the_largest_targets_fit_and_stay_out_of_the_record(stub, kind, key, array):
    config = {"target": {key: np.stack([array.real, array.imag], axis=-1)}}
    record = evaluate(stub, GHZ, kind=kind, config=config)
    assert record["status"] == "scored" and len(str(record)) < 4000
    assert audit(stub, record, GHZ, kind=kind, config=config)["verdict"] == "consistent"
