"""The limits that all front ends share, and the errors with which they refuse a circuit."""

import cmath
from typing import Any

from qassay_engine.errors import QassayError
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS

MAX_DEPTH = 100


def refuse(message: str) -> QassayError:
    return QassayError("unsupported_gate", message)


def fault(message: str) -> QassayError:
    return QassayError("compile_error", message)


def too_large() -> QassayError:
    return refuse(f"The circuit has over {MAX_GATES:,} operations. Use fewer layers.")


def too_deep(advice: str = "Flatten the circuit.") -> QassayError:
    return refuse(f"Gates are nested over {MAX_DEPTH} levels deep. {advice}")


def at_line(error: QassayError, line: int | None) -> QassayError:
    if not line or error.line:
        return error
    return QassayError(error.code, f"Line {line}: {error.message}", line)


def check_matrix_width(name: str, qubit_count: int) -> None:
    if qubit_count > MAX_MATRIX_QUBITS:
        raise refuse(
            f"The gate '{name:.80}' is a matrix on {qubit_count} qubits, and the most is "
            f"{MAX_MATRIX_QUBITS}. Build it from smaller gates."
        )


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def real_number(value: Any) -> float:
    """Returns a number in an angle, which must be finite, and real up to rounding."""
    number = complex(value)
    if not cmath.isfinite(number) or abs(number.imag) > 1e-12 * max(1, abs(number.real)):
        raise refuse(f"An angle holds the number {value!s:.80}. Keep angles real and finite.")
    return number.real
