"""Qiskit's standard gates as products of Pauli rotations, global phase included."""

from collections.abc import Callable
from math import pi
from typing import NamedTuple

from qassay_engine.angles import Angle


class Factor(NamedTuple):
    """exp(-i angle P / 2), acting only where each of `controls` is 1.

    `letters` gives P on `targets`; with no letters the factor is a phase. Targets and
    controls are positions among the gate's own qubits.
    """

    letters: str
    targets: tuple[int, ...]
    angle: Angle
    controls: tuple[int, ...] = ()


class StandardGate(NamedTuple):
    """A gate's shape, and the function from its angles to its factors in time order."""

    qubit_count: int
    angle_count: int
    factors: Callable[..., list[Factor]]


_HALF, _QUARTER, _EIGHTH = Angle(pi), Angle(pi / 2), Angle(pi / 4)


def _rotation(letters: str, angle: Angle) -> list[Factor]:
    return [Factor(letters, tuple(range(len(letters))), angle)]


def _phase(angle: Angle) -> list[Factor]:
    return _rotation("", angle.times(-2))


def _power(letter: str, angle: Angle) -> list[Factor]:
    """The gate that gives a Pauli's -1 eigenstate the phase e^(i angle)."""
    return _rotation(letter, angle) + _phase(angle.times(0.5))


def _u(theta: Angle, phi: Angle, lam: Angle) -> list[Factor]:
    return _power("Z", lam) + _rotation("Y", theta) + _power("Z", phi)


def _on(factors: list[Factor], *positions: int) -> list[Factor]:
    return [
        factor._replace(
            targets=tuple(positions[j] for j in factor.targets),
            controls=tuple(positions[j] for j in factor.controls),
        )
        for factor in factors
    ]


def _controlled(factors: list[Factor], count: int = 1) -> list[Factor]:
    moved = _on(factors, count, count + 1)
    return [factor._replace(controls=tuple(range(count))) for factor in moved]


def _hopping(theta: Angle, beta: Angle, yy_sign: int, position: int) -> list[Factor]:
    turn = beta.times(yy_sign)
    return [
        Factor("Z", (position,), turn),
        *_rotation("XX", theta.times(0.5)),
        *_rotation("YY", theta.times(0.5 * yy_sign)),
        Factor("Z", (position,), turn.times(-1)),
    ]


def _fixed(qubit_count: int, factors: list[Factor]) -> StandardGate:
    return StandardGate(qubit_count, 0, lambda: factors)


def _rotation_gate(letters: str) -> StandardGate:
    return StandardGate(len(letters), 1, lambda angle: _rotation(letters, angle))


def _controlled_gate(base: StandardGate, count: int = 1) -> StandardGate:
    if not base.angle_count:
        return _fixed(base.qubit_count + count, _controlled(base.factors(), count))
    return StandardGate(
        base.qubit_count + count,
        base.angle_count,
        lambda *angles: _controlled(base.factors(*angles), count),
    )


_H = _power("Z", _HALF) + _rotation("Y", _QUARTER)
_X = _power("X", _HALF)
_CX = _controlled(_X)
_SWAP = [f for pair in ("XX", "YY", "ZZ") for f in _rotation(pair, _QUARTER)] + _phase(_EIGHTH)
_ISWAP = _rotation("XX", _QUARTER.times(-1)) + _rotation("YY", _QUARTER.times(-1))
# The relative-phase Toffolis apply Z to their target when all controls but the last are 1,
# and Y when all are; the three-control one multiplies both by i.
_RCCX = _on(_controlled(_power("Z", _HALF)), 0, 2) + _controlled(_rotation("X", _HALF.times(-1)), 2)
_RCCCX = _on(_controlled(_rotation("Z", _HALF.times(-1)), 2), 0, 1, 3) + _controlled(
    _rotation("X", _HALF.times(-1)), 3
)

STANDARD_GATES: dict[str, StandardGate] = {
    "id": _fixed(1, []),
    "h": _fixed(1, _H),
    **{letter.lower(): _fixed(1, _power(letter, _HALF)) for letter in "XYZ"},
    "s": _fixed(1, _power("Z", _QUARTER)),
    "sdg": _fixed(1, _power("Z", _QUARTER.times(-1))),
    "t": _fixed(1, _power("Z", _EIGHTH)),
    "tdg": _fixed(1, _power("Z", _EIGHTH.times(-1))),
    "sx": _fixed(1, _power("X", _QUARTER)),
    "sxdg": _fixed(1, _power("X", _QUARTER.times(-1))),
    "swap": _fixed(2, _SWAP),
    "iswap": _fixed(2, _ISWAP),
    "dcx": _fixed(2, _CX + _on(_CX, 1, 0)),
    "ecr": _fixed(2, _rotation("ZX", _QUARTER) + _X),
    "rccx": _fixed(3, _RCCX),
    "rcccx": _fixed(4, _RCCCX),
    **{f"r{p.lower()}": _rotation_gate(p) for p in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")},
    "global_phase": StandardGate(0, 1, _phase),
    "p": StandardGate(1, 1, lambda angle: _power("Z", angle)),
    "u": StandardGate(1, 3, _u),
    "u2": StandardGate(1, 2, lambda phi, lam: _u(_QUARTER, phi, lam)),
    "r": StandardGate(
        1,
        2,
        lambda theta, phi: (
            _rotation("Z", phi.times(-1)) + _rotation("X", theta) + _rotation("Z", phi)
        ),
    ),
    "xx_plus_yy": StandardGate(2, 2, lambda theta, beta: _hopping(theta, beta, 1, 0)),
    "xx_minus_yy": StandardGate(2, 2, lambda theta, beta: _hopping(theta, beta, -1, 1)),
    "cu": StandardGate(2, 4, lambda *angles: _controlled(_u(*angles[:3]) + _phase(angles[3]))),
}
STANDARD_GATES |= {"u1": STANDARD_GATES["p"], "u3": STANDARD_GATES["u"]}
STANDARD_GATES |= {
    f"c{name}": _controlled_gate(STANDARD_GATES[name])
    for name in ("x", "y", "z", "h", "s", "sdg", "sx", "swap", "rx", "ry", "rz", "p", "u1", "u3")
}
STANDARD_GATES |= {
    "ccx": _controlled_gate(STANDARD_GATES["x"], 2),
    "ccz": _controlled_gate(STANDARD_GATES["z"], 2),
    "c3sx": _controlled_gate(STANDARD_GATES["sx"], 3),
}
