"""The oracle's own count of a circuit's gate costs, and its replacing of charged angles."""

import cmath
import itertools
import math
from collections.abc import Mapping, Sequence

from qassay_discovery.statevector.oracle.reading import (
    OracleAngle,
    OracleCircuit,
    OracleGate,
    is_rotation,
)

_TOLERANCE = 1e-6
_ARBITRARY = 30
_CX_COUNTS = {"CX": 1, "CY": 1, "CZ": 1, "ECR": 1, "SWAP": 3, "RCCX": 3, "RCCCX": 6}
_CX_COUNTS |= {"CCX": 6, "CCZ": 6, "CSWAP": 8}
_LISTED_T = {"T": 1, "TDG": 1, "CCX": 7, "CCZ": 7, "CSWAP": 7}
_UNLISTED_T = {"CH": 2, "CS": 3, "CSDG": 3, "CSX": 3, "RCCX": 4, "RCCCX": 8}
_CLIFFORDS = {"I", "H", "X", "Y", "Z", "S", "SDG", "SX", "SXDG", "CX", "CY", "CZ"}
_CLIFFORDS |= {"SWAP", "ISWAP", "DCX", "ECR"}
_CONTROLLED_ROTATIONS = {"CRX": 2, "CRY": 2, "CRZ": 2, "CP": 3}


def cx_count(operation: OracleGate) -> int:
    label, width = operation.label, len(operation.qubits)
    if label in _CX_COUNTS:
        return _CX_COUNTS[label]
    if width <= 2 or is_rotation(label.lower()):
        return 2 * (width - 1)
    base = operation.name.lstrip("c3")
    inner = cx_count(OracleGate(base, operation.targets)) if base == operation.name else 0
    return (1 + (3 if base == "swap" else inner)) * ((3 << (width - 1)) - 4)


def costs(program: OracleCircuit) -> dict[str, int]:
    """Returns `two_qubit_gates`, `depth` and `t_count`."""
    ends = [0] * program.qubit_count
    for operation in program.operations:
        end = max(ends[qubit] for qubit in operation.qubits) + (cx_count(operation) or 1)
        for qubit in operation.qubits:
            ends[qubit] = end
    return {
        "two_qubit_gates": sum(map(cx_count, program.operations)),
        "depth": max(ends, default=0),
        "t_count": sum(map(_listed_t, program.operations)),
    }


def all_t_gates(operations: Sequence[OracleGate]) -> int:
    """Returns `t_count`, plus the T gates that every other non-Clifford gate needs."""
    total, remainders = 0, 0.0
    for operation in operations:
        label = operation.label
        pieces = _CONTROLLED_ROTATIONS.get(label, 0) or label == "P" or is_rotation(label.lower())
        if pieces:
            angle = operation.angles[0].scaled(0.5 if pieces > 1 else 1)
            multiple = _multiple(angle.offset) if angle.fixed else None
            total += pieces * (_ARBITRARY if multiple is None else multiple % 2)
            remainders += 0 if multiple is None else abs(math.sin(4 * angle.offset)) / 4
        elif label not in _CLIFFORDS:
            anything = _ARBITRARY * (4 ** len(operation.qubits) - 1)
            total += _LISTED_T.get(label) or _UNLISTED_T.get(label) or anything
    return total + _ARBITRARY * int(1000 * remainders)


def retrained(
    program: OracleCircuit, replacements: Mapping[int, OracleAngle], new_parameters: int
) -> OracleCircuit:
    """Returns the program with some angles replaced, by their numbers in time order.

    The other offsets are rounded if they are all but multiples of π/4.
    """
    numbers, operations = itertools.count(), []
    for operation in program.operations:
        angles = []
        for angle in operation.angles:
            if (multiple := _multiple(angle.offset)) is not None:
                angle = angle._replace(offset=multiple * math.pi / 4)
            angles.append(replacements.get(next(numbers), angle))
        operations.append(operation._replace(angles=tuple(angles)))
    count = program.parameter_count + new_parameters
    return program._replace(parameter_count=count, operations=operations)


def _listed_t(operation: OracleGate) -> int:
    if operation.label in ("RZ", "P") and operation.angles[0].fixed:
        return (_multiple(operation.angles[0].offset) or 0) % 2
    return _LISTED_T.get(operation.label, 0)


def _multiple(radians: float) -> int | None:
    """Returns the k from 0 to 15 for which the angle is k·π/4, modulo 4π."""
    half = cmath.rect(1, radians / 2)
    near = (k for k in range(16) if abs(half - cmath.rect(1, k * math.pi / 8)) <= _TOLERANCE / 2)
    return next(near, None)
