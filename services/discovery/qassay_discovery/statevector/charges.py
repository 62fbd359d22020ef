"""Counts a circuit's fixed angles as the protocol does, gate by gate."""

from qassay_engine.circuit import Circuit
from qassay_engine.counting.prices import ANGLE_TOLERANCE, eighth_turns


def charged_angles(circuit: Circuit) -> list[tuple[int, int]]:
    """Returns (gate index, angle index) for each charged angle, in time order.

    These are: a constant off the multiples of π/4; an angle that is not a·θ + b; and a later
    use of a parameter, unless a is an integer and b a multiple of π/2.
    """
    charged, used = [], set()
    for index, gate in enumerate(circuit.gates):
        for position, angle in enumerate(gate.angles):
            if angle.variable is None:
                free = eighth_turns(angle.offset) is not None
            elif angle.variable in used:
                whole = abs(angle.scale - round(angle.scale)) <= ANGLE_TOLERANCE
                free = whole and eighth_turns(angle.offset) in range(0, 16, 2)
            elif free := angle.variable < len(circuit.parameters):
                used.add(angle.variable)
            if not free:
                charged.append((index, position))
    return charged
