"""Turns the circuits and operators of quantum frameworks into qassay's messages and text.

Each subpackage with a module `reader` is a front end, as `record` describes. `optimizers` hooks
SciPy, JAX and PyTorch, and `qasm` reads OpenQASM.
"""

import functools
import importlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qassay_engine.errors import QassayError
from qassay_frontends.readings import CircuitReading
from qassay_frontends.record import FrontEnd

_NAMES = [reader.parent.name for reader in Path(__file__).parent.glob("*/reader.py")]
FRONT_ENDS: dict[str, FrontEnd] = {
    name: importlib.import_module(f"{__name__}.{name}").FRONT_END
    for name in sorted(_NAMES, key=lambda name: (name != "qiskit", name))
}
"""Each front end's record by its name. Qiskit's comes first, and is the default."""


def circuit_framework(value: object) -> str | None:
    """Returns the package whose circuit a value is, if it is one."""
    return next((name for name, found in FRONT_ENDS.items() if found.is_circuit(value)), None)


def read_object(ansatz: Any) -> CircuitReading:
    """Reads a circuit, a tape, or a QNode with its arguments as a `functools.partial`.

    Raises:
        QassayError: `no_circuit` if it is none of those, or `unsupported_gate`.
    """
    framework = circuit_framework(ansatz.func if isinstance(ansatz, functools.partial) else ansatz)
    if not framework:
        accepted = ", ".join(front_end.accepted for front_end in FRONT_ENDS.values())
        raise QassayError(
            "no_circuit",
            f"The ansatz is a {type(ansatz).__name__}. Give {accepted}, OpenQASM text, or a "
            "file's path.",
        )
    reading = FRONT_ENDS[framework].reader.read(ansatz)
    reading.circuit.framework = framework
    reading.circuit.framework_version = getattr(sys.modules[framework], "__version__", "")
    return reading


def observable_to_text(operator: object, qubits: Sequence[object] = ()) -> str:
    """Returns a string trimmed, or the canonical text of any framework's operator.

    Args:
        operator: The observable.
        qubits: The framework's own names for the circuit's qubits, in the order of their indices.

    Raises:
        QassayError: `invalid_observable` at column 0.
    """
    if isinstance(operator, str):
        return operator.strip()
    for kind in type(operator).__mro__:
        if front_end := FRONT_ENDS.get(kind.__module__.partition(".")[0]):
            return front_end.reader.observable_to_text(operator, qubits)
    raise QassayError(
        "invalid_observable",
        f"The observable is of type {type(operator).__name__}. Give text such as 'Z0*Z1', or one "
        "operator of the circuit's framework. Add up a list's terms, and convert a matrix, as "
        "with SparsePauliOp.from_operator or qml.Hermitian.",
        column=0,
    )
