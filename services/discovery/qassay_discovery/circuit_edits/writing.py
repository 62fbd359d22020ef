"""Writes a circuit with fixed angles as OpenQASM 2 and as Python."""

import math
from collections.abc import Sequence

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.tools import pi_check

from qassay.v1 import discovery_pb2 as pb
from qassay_discovery.circuit_edits.problem import Problem, bound_gates
from qassay_discovery.circuit_edits.translating import in_basis, to_qiskit
from qassay_engine.angles import Angle
from qassay_engine.circuit import Gate
from qassay_engine.counting.prices import two_qubit_gates
from qassay_engine.counting.spelling import ROTATIONS
from qassay_engine.gates import STANDARD_GATES

# Each is a method of `QuantumCircuit` too. Any other gate is written as these.
_WRITTEN = sorted(name for name in STANDARD_GATES if callable(getattr(QuantumCircuit, name, None)))
_NEGLIGIBLE_ANGLE = 1e-9
_PYTHON = """\
from math import pi

from qiskit import QuantumCircuit


def build(n_qubits={width}):
    circuit = QuantumCircuit(n_qubits)
    # EVOLVE-BLOCK-START
{statements}    # EVOLVE-BLOCK-END
    return circuit
"""


def candidate_text(gates: Sequence[Gate], qubit_count: int) -> str:
    """Returns OpenQASM that defines no standard gate, so that evaluators know each by name."""
    lines = qasm2.dumps(in_basis(to_qiskit(gates, qubit_count), _WRITTEN)).splitlines()
    return "".join(f"{line}\n" for line in lines if not line.startswith("gate "))


def bound_circuit(problem: Problem, angles: Sequence[float]) -> pb.BindCandidateResponse:
    """Returns a problem's circuit at some angles, with Qiskit's check of the text."""
    circuit = problem.trained_circuit()
    gates: Sequence[Gate] = _merged(bound_gates(circuit, angles))
    # Four angles for each entangler and three for each qubit are all that can matter.
    most_useful = 4 * two_qubit_gates(gates) + 3 * circuit.qubit_count
    if circuit.parameters or sum(len(gate.qubits) == 1 for gate in gates) > most_useful:
        gates = problem.tidied(gates)
    bound = in_basis(to_qiskit(gates, circuit.qubit_count), _WRITTEN)
    text = qasm2.dumps(bound) + "\n"
    simulator, quantity, value = problem.check(QuantumCircuit.from_qasm_str(text))
    return pb.BindCandidateResponse(
        openqasm=text,
        python=_python(bound),
        gate_counts=bound.count_ops(),
        simulator=simulator,
        quantity=quantity,
        value=value,
    )


def _merged(gates: Sequence[Gate]) -> list[Gate]:
    """Joins equal rotations that follow each other, and drops those that turn by nothing."""
    kept: dict[int, Gate] = {}
    on_qubit: dict[int, list[int]] = {q: [-1] for gate in gates for q in gate.all_qubits}
    for place, gate in enumerate(gates):
        if gate.name in ROTATIONS and not gate.controls:
            angle, lasts = gate.angles[0].offset, {on_qubit[qubit][-1] for qubit in gate.qubits}
            last = kept.get(min(lasts)) if len(lasts) == 1 else None
            if last and last[:2] + last[3:6] == gate[:2] + gate[3:6]:
                angle += kept.pop(min(lasts)).angles[0].offset
                for qubit in gate.qubits:
                    on_qubit[qubit].pop()
            # A whole turn is a global phase, unless the rotation has a control.
            angle = math.remainder(angle, (4 if gate.name.startswith("cr") else 2) * math.pi)
            if abs(angle) < _NEGLIGIBLE_ANGLE:
                continue
            gate = gate._replace(angles=(Angle(angle),))
        kept[place] = gate
        for qubit in gate.all_qubits:
            on_qubit[qubit].append(place)
    return list(kept.values())


def _python(circuit: QuantumCircuit) -> str:
    statements = []
    for instruction in circuit.data:
        angles = [pi_check(angle, output="qasm", eps=1e-12) for angle in instruction.params]
        qubits = [str(circuit.find_bit(qubit).index) for qubit in instruction.qubits]
        statements.append(f"    circuit.{instruction.name}({', '.join(angles + qubits)})\n")
    text = _PYTHON.format(width=circuit.num_qubits, statements="".join(statements))
    return text if any("pi" in line for line in statements) else text.split("\n", 2)[2]
