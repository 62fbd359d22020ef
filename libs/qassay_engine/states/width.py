"""Chooses which of a circuit's qubits count when its states are compared with random ones."""

from qassay_engine.errors import QassayError
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import Pauli, bits
from qassay_engine.spans import PauliTable


def counted_qubits(lowered: LoweredCircuit) -> tuple[list[int], list[str]]:
    """Returns the qubits that are not idle, and a warning if some are.

    A qubit is idle if it stays in one eigenstate of X, Y or Z whatever the parameters, as one
    does that no gate touches. If all are idle, those that a gate touches count.
    """
    total = lowered.circuit.qubit_count
    if not total:
        raise QassayError("invalid_request", "The circuit has no qubits. Give it at least one.")
    table = PauliTable()
    for rotation in lowered.rotations:
        for string in (rotation.axis, *(control for _, control in rotation.controls)):
            table.append(string)
    prepared = sum(1 << qubit for state in lowered.prepared for qubit in state.qubits)

    def is_idle(qubit: int) -> bool:
        axes = (Pauli.from_letters(letter, [qubit]) for letter in "ZXY")
        images = (lowered.clifford.pull_back(axis)[1] for axis in axes)
        return any(not (p.x or p.z & prepared or table.anticommuting(p)) for p in images)

    touched = list(bits(lowered.circuit.active_qubits()))
    counted = [qubit for qubit in touched if not is_idle(qubit)] or touched or list(range(total))
    if len(counted) == total:
        return counted, []
    idle_count = total - len(counted)
    idle = f"{idle_count} of the {total} qubits {'is' if idle_count == 1 else 'are'} idle."
    verb = "is" if len(counted) == 1 else "are"
    return counted, [f"{idle} Only the other {len(counted)} {verb} counted."]
