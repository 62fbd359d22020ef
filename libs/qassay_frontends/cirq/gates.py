"""Maps Cirq's built-in gates to standard gates, with the phase by which they differ."""

import cmath
import math
from typing import Any, NamedTuple

import cirq
import sympy

from qassay_frontends.cirq.angles import is_symbolic
from qassay_frontends.steps import NAMED_ROTATIONS


class PhasedGate(NamedTuple):
    """e^(i phase) times a standard gate, or a rotation about a string of upper-case letters.

    Attributes:
        control_count: How many of Cirq's first qubits control all of that, when they are 1.
    """

    name: str
    angles: tuple[Any, ...] = ()
    phase: Any = 0.0
    control_count: int = 0


# The powers of a Pauli string P, under some controls: (P, how many).
_PAULI_POWERS = {
    cirq.XPowGate: ("x", 0),
    cirq.YPowGate: ("y", 0),
    cirq.ZPowGate: ("z", 0),
    cirq.XXPowGate: ("xx", 0),
    cirq.YYPowGate: ("yy", 0),
    cirq.ZZPowGate: ("zz", 0),
    cirq.CXPowGate: ("x", 1),
    cirq.CZPowGate: ("z", 1),
    cirq.CCXPowGate: ("x", 2),
    cirq.CCZPowGate: ("z", 2),
}
if hasattr(cirq, "CYPowGate"):  # Cirq 1.6 has none.
    _PAULI_POWERS[cirq.CYPowGate] = ("y", 1)
_ROOTS_OF_Z = {0.5: "s", 1.5: "sdg", 0.25: "t", 1.75: "tdg"}


def standard_gate(gate: Any) -> tuple[PhasedGate, Any] | None:
    """Returns a gate as a standard one, and a global phase that applies outside its controls."""
    if isinstance(gate, cirq.PhasedXPowGate) and gate.phase_exponent in (0, 0.5):
        axis = cirq.YPowGate if gate.phase_exponent else cirq.XPowGate
        gate = axis(exponent=gate.exponent, global_shift=gate.global_shift)
    if isinstance(gate, cirq.EigenGate):
        found = _power(gate)
        return found and (found, _half_turns(gate.exponent, gate.global_shift))
    if isinstance(gate, cirq.CSwapGate):
        return PhasedGate("swap", control_count=1), 0.0
    if isinstance(gate, cirq.GlobalPhaseGate):
        return PhasedGate("global_phase", (_argument(gate.coefficient),)), 0.0
    if isinstance(gate, cirq.PauliStringPhasorGate) and all(gate.dense_pauli_string.pauli_mask):
        letters = "".join("IXYZ"[index] for index in gate.dense_pauli_string.pauli_mask)
        name = f"r{letters.lower()}" if letters in NAMED_ROTATIONS else letters
        minus, plus = gate.exponent_neg, gate.exponent_pos
        if letters:
            return PhasedGate(name, (_half_turns(minus - plus),)), _half_turns(minus + plus, 0.5)
    return None


def _power(gate: Any) -> PhasedGate | None:
    """Returns the power of a gate, without its global shift."""
    exponent = gate.exponent
    reduced = None if is_symbolic(exponent) else float(exponent) % 2
    if isinstance(gate, cirq.HPowGate | cirq.SwapPowGate):
        name = "h" if isinstance(gate, cirq.HPowGate) else "swap"
        return PhasedGate(name) if reduced == 1 else None
    if isinstance(gate, cirq.ISwapPowGate):
        if reduced == 1 and float(exponent) % 4 == 1:
            return PhasedGate("iswap")
        return PhasedGate("xx_plus_yy", (_half_turns(exponent, -1), 0.0))
    if isinstance(gate, cirq.PhasedISwapPowGate):
        angles = _half_turns(exponent, -1), _half_turns(gate.phase_exponent, 2)
        return PhasedGate("xx_plus_yy", angles)
    known = next((kind for kind in type(gate).__mro__ if kind in _PAULI_POWERS), None)
    if known is None:
        return None
    pauli, controls = _PAULI_POWERS[known]
    # `cirq.rz(π / 4)` stays the rotation that was written, as it does in Qiskit.
    if not isinstance(gate, cirq.Rx | cirq.Ry | cirq.Rz):
        if reduced == 1 and len(pauli) == 1:
            return PhasedGate(pauli, control_count=controls)
        if pauli == "z" and not controls and reduced in _ROOTS_OF_Z:
            return PhasedGate(_ROOTS_OF_Z[reduced])
    if pauli == "z" and controls:
        return PhasedGate("p", (_half_turns(exponent),), control_count=controls)
    return PhasedGate(f"r{pauli}", (_half_turns(exponent),), _half_turns(exponent, 0.5), controls)


def _half_turns(value: Any, factor: float = 1) -> Any:
    """Returns π times both. SymPy's own π cancels the one that `cirq.rx` divides by."""
    if not is_symbolic(value):
        return math.pi * factor * float(value)
    return sympy.Rational(factor) * sympy.pi * value if factor else 0.0


def _argument(coefficient: Any) -> Any:
    """Returns the angle of a number of modulus 1."""
    if not is_symbolic(coefficient):
        return cmath.phase(complex(coefficient))
    if coefficient.is_Mul:
        return sum(map(_argument, coefficient.args))
    base, exponent = coefficient.as_base_exp()
    if base.is_number:  # Cirq writes phases as exp(i x), and as 1j ** x.
        return sympy.expand(-sympy.I * exponent * sympy.log(base))
    return sympy.arg(coefficient)
