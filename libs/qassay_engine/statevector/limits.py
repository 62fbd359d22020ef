"""How wide a statevector may be, given the memory of the host or of a GPU."""

from qassay_engine.errors import QassayError
from qassay_engine.resources import Resources

USUAL_QUBITS = 26
"""Any laptop holds a state this wide, so one that does not fit is reported as a lack of memory."""

# The state and its adjoint, in complex doubles.
_BYTES_PER_AMPLITUDE = 32
# The GPU's kernels number a state's real entries in 32 bits.
_CARD_QUBITS = 30


def qubit_limit(resources: Resources, width: int = 0) -> int:
    """Returns the most qubits that a statevector may have.

    Args:
        width: What the caller needs. A GPU is opened only if its memory could decide that.

    Raises:
        QassayError: The GPU does not work.

    Examples:
        >>> [qubit_limit(Resources(memory_bytes=gib << 30)) for gib in (1, 20, 128)]
        [26, 29, 32]
    """
    limit = max(_qubits_in(resources.memory_bytes), USUAL_QUBITS)
    if resources.gpu and limit < width <= _CARD_QUBITS:
        limit = max(limit, min(_qubits_in(resources.gpu.free_bytes()), _CARD_QUBITS))
    return limit


def holds(resources: Resources, width: int) -> bool:
    return width <= qubit_limit(resources, width)


def require_width(resources: Resources, width: int, subject: str, advice: str) -> None:
    """Raises `too_many_qubits` unless a statevector may be this wide.

    Args:
        subject: The start of a sentence that the number of qubits will end.
    """
    if width > (limit := qubit_limit(resources, width)):
        raise QassayError(
            "too_many_qubits",
            f"{subject} {width} qubits, and in this machine's free memory a statevector holds at "
            f"most {limit}. {advice}",
        )


def require_usual_width(width: int, need: str, advice: str) -> None:
    """Raises `too_many_qubits` past USUAL_QUBITS, for work that holds many states at once.

    Args:
        need: A clause that says why it holds them.
    """
    if width > USUAL_QUBITS:
        raise QassayError(
            "too_many_qubits",
            f"{need}, on up to {USUAL_QUBITS} qubits, and this circuit uses {width}. {advice}",
        )


def _qubits_in(memory_bytes: int) -> int:
    return (memory_bytes // _BYTES_PER_AMPLITUDE).bit_length() - 1
