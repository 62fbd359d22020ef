"""Drops a family's gates that only phase or permute qubits which are still in a basis state."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from qassay_engine.angles import Angle
from qassay_engine.circuit import PAULI_ROTATION, Gate
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import IDENTITY, Pauli


class LoweredGate(NamedTuple):
    """A gate, and its rotations on its own qubits. Signs are lost, so Pauli factors are too."""

    gate: Gate
    rotations: list[Rotation]

    @property
    def diagonal(self) -> bool:
        return not any(rotation.axis.x for rotation in self.rotations)

    @property
    def fixed(self) -> bool:
        return all(rotation.angle.variable is None for rotation in self.rotations)


def strip(lowered: LoweredCircuit) -> list[LoweredGate]:
    """Returns what is left of a circuit in the Pauli class. Its state differs only in signs.

    Which basis state a qubit is in never matters, so Pauli gates go wherever they are.
    """
    # Each qubit's stabilizer, while only one-qubit Cliffords have acted: H, H leaves it known.
    stabilizers = {q: Pauli(z=1 << q) for q in range(lowered.circuit.qubit_count)}
    kept = []
    for step in _steps(lowered):
        gate, qubits = step.gate, step.gate.all_qubits
        known = [q for q in qubits if q in stabilizers and not stabilizers[q].x]
        if known and step.diagonal:
            if len(known) == len(qubits):
                continue
            step = _without(step, known)
            qubits = step.gate.qubits
        elif (gate.name in ("cx", "cy") and qubits[0] in known) or (
            gate.name in ("swap", "iswap") and len(known) == 2
        ):
            continue
        before = {q: stabilizers.pop(q) for q in qubits if q in stabilizers}
        if step.fixed and len(before) == len(qubits):
            after = {q: _conjugated(stabilizer, step) for q, stabilizer in before.items()}
            if not any(a.anticommutes(b) for a in after.values() for b in before.values()):
                stabilizers |= before  # Idle in another basis, as CX is on |++⟩.
                continue
            if len(qubits) == 1:
                stabilizers |= after
        kept.append(step)
    return kept


def _conjugated(string: Pauli, step: LoweredGate) -> Pauli:
    for rotation in step.rotations:
        if rotation.axis.anticommutes(string):
            _, string = rotation.axis.times(string)
    return string


def _steps(lowered: LoweredCircuit) -> Iterator[LoweredGate]:
    acting = (r for r in lowered.local_rotations if (k := r.quarter_turns) is None or k % 2)
    for index, rotations in groupby(acting, key=lambda rotation: rotation.gate_index):
        yield LoweredGate(lowered.circuit.gates[index], list(rotations))


def _without(step: LoweredGate, known: list[int]) -> LoweredGate:
    """Returns a diagonal gate as it acts on its other qubits."""
    mask = sum(1 << qubit for qubit in known)
    rotations = [r._replace(axis=Pauli(z=r.axis.z & ~mask)) for r in step.rotations]
    qubits = tuple(qubit for qubit in step.gate.all_qubits if qubit not in known)
    gate = Gate(PAULI_ROTATION, qubits, step.gate.angles or (Angle(),), letters="Z" * len(qubits))
    return LoweredGate(gate, [rotation for rotation in rotations if rotation.axis != IDENTITY])
