"""Readers that turn a framework's objects into the messages of `circuit.proto`.

No framework is imported here. An object of one can exist only once its maker has imported it.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from qassay.v1.circuit_pb2 import Circuit

_CIRCUIT_CLASSES = {"qiskit": ("QuantumCircuit",), "cirq": ("AbstractCircuit",)}


class Reading(NamedTuple):
    """A circuit as data, and what else its framework says of it.

    Attributes:
        qubits: Cirq's qubits or PennyLane's wires, in the order of their indices.
    """

    circuit: Circuit
    qubits: Sequence[object] = ()


def circuit_framework(value: object) -> str | None:
    """Returns the package whose circuit a value is, if it is one."""
    for package, names in _CIRCUIT_CLASSES.items():
        module = sys.modules.get(package)
        if any(issubclass(type(value), getattr(module, name, ())) for name in names):
            return package
    return None


def observable_to_text(operator: object, qubits: Sequence[object]) -> str:
    """Returns a string trimmed, or the canonical text of any framework's operator.

    Args:
        operator: The observable.
        qubits: The circuit's Cirq qubits or PennyLane wires, in the order of their indices.

    Raises:
        QassayError: `invalid_observable` at column 0.
    """
    if isinstance(operator, str):
        return operator.strip()
    packages = {kind.__module__.partition(".")[0] for kind in type(operator).__mro__}
    if "cirq" in packages:
        from qassay._frontends import cirq_observables

        return cirq_observables.observable_to_text(operator, qubits)
    from qassay._frontends import qiskit_observables

    return qiskit_observables.observable_to_text(operator)
