"""Costs and charges, counted from the operations."""

import cmath
import math
from collections import Counter
from collections.abc import Sequence

from qassay_discovery.statevector.oracle.reading import Operation, Program, Turn, is_rotation

_TOLERANCE = 1e-6
_ARBITRARY = 30
_CX_COUNTS = {"CX": 1, "CY": 1, "CZ": 1, "ECR": 1, "SWAP": 3, "RCCX": 3, "RCCCX": 6}
_CX_COUNTS |= {"CCX": 6, "CCZ": 6, "CSWAP": 8}
_LISTED_T = {"T": 1, "TDG": 1, "CCX": 7, "CCZ": 7, "CSWAP": 7}
_UNLISTED_T = {"CH": 2, "CS": 3, "CSDG": 3, "CSX": 3, "RCCX": 4, "RCCCX": 8}
_CLIFFORDS = {"I", "H", "X", "Y", "Z", "S", "SDG", "SX", "SXDG", "CX", "CY", "CZ"}
_CLIFFORDS |= {"SWAP", "ISWAP", "DCX", "ECR"}
_CONTROLLED_ROTATIONS = {"CRX": 2, "CRY": 2, "CRZ": 2, "CP": 3}


def cx_count(operation: Operation) -> int:
    """Returns an operation's price."""
    label, width = operation.label, len(operation.qubits)
    if label in _CX_COUNTS:
        return _CX_COUNTS[label]
    if width <= 2 or is_rotation(label.lower()):
        return 2 * (width - 1)
    base = operation.name.lstrip("c3")
    inner = cx_count(Operation(base, operation.targets)) if base == operation.name else 0
    return (1 + (3 if base == "swap" else inner)) * ((3 << (width - 1)) - 4)


def costs(program: Program) -> dict[str, int]:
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


def all_t_gates(operations: Sequence[Operation]) -> int:
    """Returns `t_count`, plus the T gates that every other non-Clifford gate needs."""
    total, remainders = 0, 0.0
    for operation in operations:
        label = operation.label
        pieces = _CONTROLLED_ROTATIONS.get(label, 0) or label == "P" or is_rotation(label.lower())
        if pieces:
            turn = operation.turns[0].scaled(0.5 if pieces > 1 else 1)
            multiple = _multiple(turn.offset) if turn.fixed else None
            total += pieces * (_ARBITRARY if multiple is None else multiple % 2)
            remainders += 0 if multiple is None else abs(math.sin(4 * turn.offset)) / 4
        elif label not in _CLIFFORDS:
            anything = _ARBITRARY * (4 ** len(operation.qubits) - 1)
            total += _LISTED_T.get(label) or _UNLISTED_T.get(label) or anything
    return total + _ARBITRARY * int(1000 * remainders)


def retrained(program: Program, small_start: bool) -> Program:
    """Returns the program with a new parameter for each charged angle."""
    count, seen, operations = program.parameter_count, set(), []
    for operation in program.operations:
        turns = []
        for turn in operation.turns:
            multiple, whole = _multiple(turn.offset), round(turn.slope)
            if turn.parameter is not None and turn.parameter not in seen:
                charged = multiple is None and (small_start or abs(turn.slope) < 0.25)
                seen |= set() if charged else {turn.parameter}
            elif multiple is None or turn.node is not None:
                charged = True
            else:
                uneven = multiple % 2 > 0 or abs(turn.slope - whole) > _TOLERANCE
                charged = uneven and not turn.fixed
                turn = Turn(multiple * math.pi / 4, whole, turn.parameter)
            turns.append(Turn(0, 1, count) if charged else turn)
            count += charged
        operations.append(operation._replace(turns=tuple(turns)))
    return program._replace(parameter_count=count, operations=operations, expressions=())


def unaccounted_gates(program: Program) -> int:
    """Counts fixed non-Clifford gates past the 8 that follow a parameter's one use on a qubit."""
    uses = Counter(
        (turn.parameter, qubit)
        for operation in program.operations
        for turn in operation.turns
        for qubit in operation.qubits
    )
    allowance, count = dict.fromkeys(range(program.qubit_count), 0), 0
    for operation in program.operations:
        moving = [t for t in operation.turns if not t.fixed and abs(t.slope) >= 0.25]
        if paid := [q for q in operation.qubits if any(uses[t.parameter, q] == 1 for t in moving)]:
            allowance |= dict.fromkeys(paid, 8)
        elif has_fixed_magic(operation):
            payer = min(operation.qubits, key=lambda qubit: (-allowance[qubit], qubit))
            count += allowance[payer] == 0
            allowance[payer] -= allowance[payer] > 0
    return count


def has_fixed_magic(operation: Operation) -> bool:
    """Returns whether an operation may be non-Clifford with its parameters at zero."""
    if all(turn.fixed for turn in operation.turns):
        return bool(all_t_gates([operation]))
    period = 4 if operation.label.startswith("C") else 2
    return any((k := _multiple(turn.offset)) is None or k % period for turn in operation.turns)


def tuned_offsets(program: Program) -> list[tuple[int, int]]:
    """Returns (operation, position) for each offset, on a shared parameter, that is kept."""
    uses = Counter(turn.parameter for operation in program.operations for turn in operation.turns)
    return [
        (index, position)
        for index, operation in enumerate(program.operations)
        for position, turn in enumerate(operation.turns)
        if not turn.fixed and uses[turn.parameter] > 1 and _multiple(turn.offset) is None
    ]


def _listed_t(operation: Operation) -> int:
    if operation.label in ("RZ", "P") and operation.turns[0].fixed:
        return (_multiple(operation.turns[0].offset) or 0) % 2
    return _LISTED_T.get(operation.label, 0)


def _multiple(radians: float) -> int | None:
    """Returns the k from 0 to 15 for which the angle is k·π/4, modulo 4π."""
    half = cmath.rect(1, radians / 2)
    near = (k for k in range(16) if abs(half - cmath.rect(1, k * math.pi / 8)) <= _TOLERANCE / 2)
    return next(near, None)
