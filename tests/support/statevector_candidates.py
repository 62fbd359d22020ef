"""Candidates for the tests of `state_synthesis` and `vqe_ground_state`, and records to alter."""

import copy
import runpy

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qassay.v1.runner_pb2 import Artifact
from qassay_frontends.qiskit.circuits import circuit_to_proto
from support.paths import ROOT
from support.scoring_in_process import statuses

SYNTHESIS, UNITARY, VQE = "state_synthesis", "unitary_synthesis", "vqe_ground_state"
EXAMPLES = ROOT / "examples" / "discovery"
ghz, w_state, tfim_ansatz = (
    runpy.run_path(str(EXAMPLES / f"{name}.py"))["build"]
    for name in ("ghz", "w_state", "tfim_ansatz")
)


def artifact(circuit):
    return Artifact(circuit=circuit_to_proto(circuit))


def free(circuit):
    return Parameter(f"t{circuit.num_parameters:03}")


def target(kind, n, **more):
    return {"target": {"kind": kind, "n_qubits": n, **more}}


def hamiltonian(kind, n, **more):
    return {"hamiltonian": {"kind": kind, "n_qubits": n, **more}}


def on_bonds(n, bonds):
    """CZ on each bond, between free RY rotations."""
    circuit = QuantumCircuit(n)
    for qubit in range(n):
        circuit.ry(free(circuit), qubit)
    for bond in bonds:
        circuit.cz(*bond)
        for qubit in bond:
            circuit.ry(free(circuit), qubit)
    return circuit


def altered(record, changes):
    """Returns a record with a value at each dotted path, or without the key if that is None."""
    record = copy.deepcopy(record)
    for path, value in changes.items():
        *parents, key = path.split(".")
        place = record
        for parent in parents:
            place = place[parent]
        if value is None:
            del place[key]
        else:
            place[key] = value
    return record


def failed(audit):
    return [name for name, status in statuses(audit["checks"]).items() if status == "fail"]
