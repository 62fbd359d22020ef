"""Counts a circuit's CX gates, depth and T gates. Each gate must have its plainest spelling."""

import math
from collections import defaultdict
from collections.abc import Iterable

from qassay_engine.angles import Angle
from qassay_engine.circuit import MATRIX, PAULI_ROTATION, STATE, Gate
from qassay_engine.counting.spelling import ROTATIONS

ANGLE_TOLERANCE = 1e-6

ROTATION_T_COUNT = 30
"""About 3·log2(1/ε) T gates make a rotation to within ε (Ross and Selinger 2016); ε is 1e-3."""

# CX gates for each standard gate. Any other on two qubits needs 2.
_PRICES = {"cx": 1, "cy": 1, "cz": 1, "ecr": 1, "swap": 3, "ccx": 6, "ccz": 6, "cswap": 8}
_PRICES |= {"rccx": 3, "rcccx": 6, "c3sx": 20}
_T_COUNTS = {"t": 1, "tdg": 1, "ccx": 7, "ccz": 7, "cswap": 7}
_OTHER_T_COUNTS = {"ch": 2, "cs": 3, "csdg": 3, "csx": 3, "rccx": 4, "rcccx": 8}
_HALF_ANGLE_ROTATIONS = {"crx": 2, "cry": 2, "crz": 2, "cp": 3}


def price(gate: Gate) -> int:
    """Returns a number of CX gates that suffices to build the gate."""
    width = len(gate.qubits)
    if gate.name == STATE:  # Bergholm et al. 2005, up to phases that |0…0⟩ does not see.
        return 0 if is_basis_state(gate) else (1 << width) - width - 1
    if gate.name == MATRIX and width > 1:  # Shende, Bullock and Markov 2006.
        size = 1 << len(gate.all_qubits)
        return (23 * size * size - 72 * size + 64) // 48
    if gate.name == PAULI_ROTATION:
        own = 2 * (width - 1)
    else:
        own = _PRICES.get(gate.name, 2) if width > 1 else 0
    if not gate.controls:
        return own
    # One target under c controls takes 3·2^c - 4 (Barenco et al. 1995, lemma 7.1). More targets
    # take another such gate for each CX among them.
    own = _PRICES["swap"] if gate.name == "cswap" else 0 if gate.name[0] == "c" else own
    return (1 + own) * ((3 << (len(gate.controls) + width - 1)) - 4)


def is_basis_state(gate: Gate) -> bool:
    """Returns whether a prepared state needs only X gates."""
    return gate.array is not None and len(gate.array.nonzero()[0]) == 1


def two_qubit_gates(gates: Iterable[Gate]) -> int:
    return sum(map(price, gates))


def depth(gates: Iterable[Gate], one_qubit_duration: int = 1) -> int:
    """Returns when the last gate ends, if each starts at once and lasts as long as its price."""
    free: defaultdict[int, int] = defaultdict(int)
    for gate in gates:
        qubits = gate.all_qubits if gate.controls else gate.qubits
        if len(qubits) == 1:
            free[qubits[0]] += one_qubit_duration
        else:
            free.update(dict.fromkeys(qubits, max(free[q] for q in qubits) + price(gate)))
    return max(free.values(), default=0)


def t_count(gates: Iterable[Gate]) -> int:
    """Counts 1 for T, TDG and RZ or P at an odd multiple of π/4, and 7 for CCX, CCZ and CSWAP."""
    return sum(
        is_t_angle(gate.angles[0]) if gate.name in ("rz", "p") else _T_COUNTS.get(gate.name, 0)
        for gate in gates
        if not gate.controls
    )


def hidden_t_count(gates: Iterable[Gate]) -> int:
    """Returns the T gates that `t_count` overlooks, in rotations and other non-Clifford gates."""
    total, drift = 0, 0.0
    for gate in gates:
        if gate.controls or gate.name == "c3sx" or (gate.angles and gate.name not in ROTATIONS):
            total += ROTATION_T_COUNT * (4 ** len(gate.all_qubits) - 1)
        elif gate.angles:
            count = _HALF_ANGLE_ROTATIONS.get(gate.name, 1)
            angle = gate.angles[0].times(0.5 if count > 1 else 1)
            if angle.variable is not None or eighth_turns(angle.offset) is None:
                total += count * ROTATION_T_COUNT
            else:
                if is_t_angle(angle) and gate.name not in ("rz", "p"):
                    total += count
                drift += abs(math.sin(4 * angle.offset)) / 4
        else:
            total += _OTHER_T_COUNTS.get(gate.name, 0)
    # Enough angles within the tolerance of a multiple of π/4 add up to a rotation.
    return total + ROTATION_T_COUNT * int(drift / 1e-3)


def eighth_turns(radians: float) -> int | None:
    """Returns the angle in units of π/4, from 0 to 15, or None if it is between two multiples."""
    # Sine and cosine reduce exactly. Division would find every huge float to be a multiple.
    reduced = 2 * math.atan2(math.sin(radians / 2), math.cos(radians / 2))
    turns = round(reduced / (math.pi / 4))
    return turns % 16 if abs(reduced - turns * math.pi / 4) <= ANGLE_TOLERANCE else None


def is_t_angle(angle: Angle) -> bool:
    """Returns whether an angle is fixed at an odd multiple of π/4."""
    return angle.variable is None and (eighth_turns(angle.offset) or 0) % 2 == 1
