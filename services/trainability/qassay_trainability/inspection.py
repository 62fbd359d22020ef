"""Describes a circuit and its observable without analysing them."""

import hashlib
import platform
from importlib import metadata
from pathlib import Path

import numba
import numpy

import qassay_engine
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.circuit import Circuit
from qassay_engine.observable import format_observable
from qassay_engine.pauli import PauliSum

_PROTOCOL_VERSION = "1.3"


def _fingerprint() -> str:
    digest = hashlib.sha256()
    folder = Path(qassay_engine.__file__).parent
    for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.cu")]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _versions() -> pb.Versions:
    stim = next(iter(metadata.distributions(name="stim")), None)
    return pb.Versions(
        nuclei_protocol=_PROTOCOL_VERSION,
        qassay=metadata.version("qassay"),
        python=platform.python_version(),
        numpy=numpy.__version__,
        numba=numba.__version__,
        stim=stim.version if stim else None,
    )


# Taken as the code is loaded, so that they stay true of it if the installation changes.
_FINGERPRINT = _fingerprint()
_VERSIONS = _versions()


def inspect(circuit: Circuit, notes: list[str]) -> pb.InspectResponse:
    """Returns the part of an inspection that depends on the circuit alone."""
    return pb.InspectResponse(
        qubit_count=circuit.qubit_count,
        parameters=circuit.parameters,
        gate_count=len(circuit.gates),
        parameter_gates=(
            pb.ParameterGate(
                source_index=gate.source_index,
                parameter=circuit.parameters[parameter],
                gate=gate.label,
                qubits=gate.all_qubits,
                line=gate.line,
            )
            for _, gate, parameter in circuit.parameter_uses()
        ),
        notes=notes,
    )


def describe(circuit: Circuit, observable: PauliSum, notes: list[str]) -> pb.Provenance:
    """Returns the part of a job's provenance that only a worker knows."""
    warnings = []
    active = circuit.active_qubits()
    if not any(pauli.support for pauli in observable):
        warnings.append("The observable is a constant, so no parameter can move the cost.")
    elif not any(pauli.support & active for pauli in observable):
        warnings.append(
            "The observable acts only on qubits that no gate touches. If the circuit was "
            "transpiled, move the observable with it: observable.apply_layout(circuit.layout)."
        )
    return pb.Provenance(
        observable=format_observable(observable),
        versions=_VERSIONS,
        analyses_fingerprint=_FINGERPRINT,
        qubit_count=circuit.qubit_count,
        notes=notes,
        warnings=warnings,
    )
