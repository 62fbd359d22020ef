"""The gates that a target may name: Qiskit's standard ones, and families of any width."""

import difflib
import math
import re
from collections.abc import Iterator, Sequence

from qassay_engine.angles import Angle
from qassay_engine.circuit import Gate
from qassay_engine.gates import STANDARD_GATES

_FAMILIES = ("qft", "iqft", "mcx", "mcz")
_DEFAULT_FAMILY_WIDTH = 3
_ALIASES = {"toffoli": "ccx", "ccnot": "ccx", "fredkin": "cswap", "cnot": "cx", "i": "id"}
_ALIASES |= {"hadamard": "h", "cphase": "cp", "phase": "p", "qft_dg": "iqft"}
_STANDARD = {name: gate for name, gate in STANDARD_GATES.items() if gate.qubit_count}


def read_name(text: str) -> tuple[str, int | None]:
    """Returns a gate's plain name, and its width if the name fixes that.

    Raises:
        ValueError: No gate has the name.

    Examples:
        >>> [read_name(text) for text in ("Toffoli", "QFT-4", "c3x", "mcz")]
        [('ccx', 3), ('qft', 4), ('mcx', 4), ('mcz', None)]
    """
    name = text.strip().lower()[:60]
    name = _ALIASES.get(name, name)
    if name in _STANDARD:
        return name, _STANDARD[name].qubit_count
    if name in _FAMILIES:
        return name, None
    if found := re.fullmatch(r"(i?qft|mc[xz])[-_ ]?(\d+)", name):
        return found[1], int(found[2])
    if found := re.fullmatch(r"c(\d+)([xz])", name):
        return f"mc{found[2]}", int(found[1]) + 1
    close = difflib.get_close_matches(name, [*_STANDARD, *_FAMILIES, *_ALIASES], 1, 0.7)
    advice = f"Did you mean {close[0]}?" if close else "Try toffoli, fredkin, qft, mcx or swap."
    raise ValueError(f"no gate is named {text!r:.60}. {advice} Any other can be a `matrix`")


def default_width(text: str) -> int:
    width = read_name(text)[1]
    return _DEFAULT_FAMILY_WIDTH if width is None else width


def angle_count(name: str) -> int:
    return _STANDARD[name].angle_count if name in _STANDARD else 0


def gates_of(name: str, width: int, angles: Sequence[float]) -> list[Gate]:
    """Returns a circuit for a plain name. As in Qiskit, the controls are the lowest qubits."""
    if name in _STANDARD:
        return [Gate(name, tuple(range(width)), tuple(map(Angle, angles)))]
    if name in ("mcx", "mcz"):
        return [Gate(name[-1], (width - 1,), controls=tuple((q, True) for q in range(width - 1)))]
    # The transform's matrix is symmetric, so its inverse is its conjugate.
    return list(_fourier_gates(width, 1 if name == "qft" else -1))


def _fourier_gates(width: int, sign: int) -> Iterator[Gate]:
    for high in reversed(range(width)):
        yield Gate("h", (high,))
        for low in range(high):
            yield Gate("cp", (low, high), (Angle(sign * math.pi / 2 ** (high - low)),))
    for low in range(width // 2):
        yield Gate("swap", (low, width - 1 - low))
