"""Adds gates to a `Snapshot`, the editor's drawing of a circuit from any framework."""

import numbers
from collections.abc import Sequence
from typing import Any

from qassay.v1.editor_pb2 import Snapshot
from qassay_engine.errors import QassayError
from qassay_runner.editor.modes import MAX_DRAWN_GATES

_MAX_SYMBOL_LENGTH = 200
# The app's names for Qiskit's gates, where they are not those in upper case.
_TYPES = {
    **{"sdg": "Sdg", "tdg": "Tdg", "cx": "CNOT", "ccx": "Toffoli"},
    **{"measure": "Measure", "reset": "Reset"},
}


def check_size(operation_count: int) -> None:
    if operation_count > MAX_DRAWN_GATES:
        raise QassayError(
            "adapter_error",
            f"The editor takes circuits of up to {MAX_DRAWN_GATES:,} operations, but this one has "
            f"{operation_count:,}. Use fewer layers.",
        )


def add_gate(
    snapshot: Snapshot,
    name: str,
    qubits: Sequence[int],
    control_count: int,
    angles: Sequence[Any],
    layer: int,
) -> None:
    """Appends an operation, by its name in Qiskit. An angle that is no number is not bound."""
    bound = [isinstance(angle, numbers.Real) for angle in angles]
    gate = snapshot.gates.add(
        type=_TYPES.get(name, name.upper()),
        controls=qubits[:control_count],
        targets=qubits[control_count:],
        layer=layer,
    )
    for angle, is_bound in zip(angles, bound, strict=True):
        gate.angles.append(angle if is_bound else 0.0)
        if not all(bound):
            gate.symbols.append("" if is_bound else str(angle)[:_MAX_SYMBOL_LENGTH])
    snapshot.depth = max(snapshot.depth, layer + 1)
