"""Describes a circuit and its observable without analysing them."""

import platform
from importlib import metadata

import numba
import numpy

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.training_pb2 import GateCosts
from qassay_engine.circuit import CHANNEL, MATRIX, STATE, Circuit
from qassay_engine.compiling import FINGERPRINT
from qassay_engine.counting import prices
from qassay_engine.counting.spelling import plain_spelling
from qassay_engine.observable import format_observable
from qassay_engine.pauli import Pauli, joint_observable
from qassay_trainability.noisy_problem import NoisyProblem
from qassay_wire.noisy_circuits import ideal_circuit
from qassay_wire.observables import abbreviated
from qassay_wire.operations import Program
from qassay_wire.scalars import safe_integer

_STIM = next(iter(metadata.distributions(name="stim")), None)
# Taken as the code is loaded, so that they stay true of it if the installation changes.
_VERSIONS = pb.Versions(
    nuclei_protocol="1.3",
    qassay=metadata.version("qassay"),
    python=platform.python_version(),
    numpy=numpy.__version__,
    numba=numba.__version__,
    stim=_STIM.version if _STIM else None,
)


def inspect(program: Program, inputs: list[pb.DataInput]) -> pb.InspectResponse:
    """Returns the part of an inspection that depends on the circuit alone."""
    circuit, notes, *_ = ideal_circuit(program, Pauli())
    return pb.InspectResponse(
        qubit_count=program.qubit_count,
        parameters=circuit.parameters,
        gate_count=sum(gate.name != CHANNEL for gate in circuit.gates),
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
        inputs=inputs,
    )


def circuit_provenance(problem: NoisyProblem) -> pb.Provenance:
    """Returns the part of a job's provenance that only a worker knows."""
    circuit, observable, noisy = problem.ideal.circuit, problem.observable, problem.noisy
    warnings = [*noisy.warnings, *(problem.filled.warnings(circuit) if problem.filled else ())]
    strings = observable
    if learning := problem.learning:
        warnings += learning.warnings
        strings = joint_observable(learning.loss.readouts)
    active = circuit.active_qubits()
    if not any(pauli.support for pauli in strings):
        warnings.append("The observable is a constant, so no parameter can move the cost.")
    elif not any(pauli.support & active for pauli in strings):
        warnings.append(
            "The observable acts only on qubits that no gate touches. If the circuit was "
            "transpiled, move the observable with it: observable.apply_layout(circuit.layout)."
        )
    return pb.Provenance(
        observable=abbreviated(format_observable(observable)),
        versions=_VERSIONS,
        analyses_fingerprint=FINGERPRINT,
        qubit_count=problem.qubit_count,
        notes=noisy.notes,
        warnings=warnings,
        costs=_gate_costs(circuit),
        inputs=problem.inputs,
        data=problem.filled.description() if problem.filled else None,
        loss=learning.description() if learning else None,
        noise=noisy.description if problem.has_noise or problem.shots else None,
    )


def _gate_costs(circuit: Circuit) -> GateCosts:
    written = [gate for gate in circuit.gates if gate.name != CHANNEL]
    gates = [part for gate in written for part in plain_spelling(gate) if part.name != "id"]
    counts = prices.two_qubit_gates(gates), prices.depth(gates), prices.depth(gates, 0)
    price, depth, two_qubit_depth = map(safe_integer, counts)
    notes = []
    for name, noun in ((MATRIX, "raw unitary"), (STATE, "prepared state")):
        if found := prices.two_qubit_gates(gate for gate in gates if gate.name == name):
            notes.append(
                f"Each {noun} counts as the hardest one of its width, which makes "
                f"{f'{found:,}' if price else 'some'} of the CX gates. Yours may need fewer."
            )
    return GateCosts(
        weight_count=circuit.weight_count,
        gate_count=len(written),
        two_qubit_gate_count=price,
        depth=depth,
        two_qubit_depth=two_qubit_depth,
        notes=notes,
    )
