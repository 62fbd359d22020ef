"""Turns circuits into skeletons, and into Qiskit's circuits."""

from collections.abc import Iterator, Sequence

from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import (
    PauliEvolutionGate,
    StatePreparation,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Pauli

from qassay_discovery.circuit_edits.gate_sets import CX, around_each
from qassay_discovery.circuit_edits.skeleton import Skeleton, Step
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import MATRIX, PAULI_ROTATION, STATE, Gate

_STANDARD = get_standard_gate_name_mapping()
# A decomposition of any larger target would not fit in a candidate.
_MAX_TEXTBOOK_ENTRIES = 1 << 10


def to_qiskit(gates: Sequence[Gate], qubit_count: int) -> QuantumCircuit:
    """Returns the circuit of gates whose angles are all fixed."""
    circuit = QuantumCircuit(qubit_count)
    for gate in gates:
        angles = [angle.offset for angle in gate.angles]
        if gate.name == PAULI_ROTATION:
            operation = PauliEvolutionGate(Pauli(gate.letters[::-1]), angles[0] / 2)
        elif gate.name in (MATRIX, STATE):
            operation = (UnitaryGate if gate.name == MATRIX else StatePreparation)(gate.array)
        else:
            operation = _STANDARD[gate.name].base_class(*angles)
        operation = operation.inverse() if gate.inverse else operation
        if gate.controls:
            values = sum(value << place for place, (_, value) in enumerate(gate.controls))
            operation = operation.control(len(gate.controls), ctrl_state=values, annotated=True)
        circuit.append(operation, gate.all_qubits, copy=False)
    return circuit


def in_basis(circuit: QuantumCircuit, names: Sequence[str]) -> QuantumCircuit:
    """Returns an equal circuit with only these gates. Those that it has are kept."""
    if set(circuit.count_ops()) <= set(names):
        return circuit
    return transpile(
        circuit, basis_gates=list(names), optimization_level=0, qubits_initially_zero=False
    )


def skeleton_of(circuit: QuantumCircuit) -> Skeleton:
    singles = [name for name, gate in _STANDARD.items() if gate.num_qubits == 1]
    plain = in_basis(circuit, ["cx", "cz", *singles])
    steps: list[Step] = []
    for instruction in plain.data:
        first, *others = (plain.find_bit(qubit).index for qubit in instruction.qubits)
        if instruction.name == "cx":
            steps += cx_steps(first, others[0])
        else:
            steps.append((first, others[0]) if others else (first, instruction.matrix))
    return Skeleton.from_steps(steps, circuit.num_qubits)


def textbook_circuit(target: Complexes) -> Skeleton | None:
    """Returns Qiskit's decomposition of a unitary or a column, unless it would be too long."""
    if target.size > _MAX_TEXTBOOK_ENTRIES:
        return None
    gate = StatePreparation(target[:, 0]) if target.shape[1] == 1 else UnitaryGate(target)
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    return skeleton_of(circuit)


def cx_steps(control: int, target: int) -> Iterator[Step]:
    return around_each(iter([(control, target)]), CX.before, CX.after)
