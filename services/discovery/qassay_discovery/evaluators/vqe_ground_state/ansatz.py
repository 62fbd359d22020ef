"""The circuit that VQE trains: the submitted one, with any tuned angles made into parameters."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from qassay_discovery.statevector.charges import charged_angles
from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.counting.prices import eighth_turns, hidden_t_count, t_count
from qassay_engine.draws import Init, draw_points

LOOSE_GATES_PER_QUBIT = 4
GATES_PER_ROTATION = 8

# With a smaller coefficient, uniform parameters keep an angle near its offset.
_LEAST_SCALE = 0.25


class Ansatz:
    """A circuit with a new parameter in place of each charged angle.

    Attributes:
        circuit: Its parameters are the submitted ones, then `fixed_0` and so on.
        charged_count: How many are new.
    """

    def __init__(self, submitted: Circuit, init: Init) -> None:
        self._init, self._free_count = init, len(submitted.parameters)
        charged = charged_angles(submitted, self._is_warm_start)
        slots = {place: self._free_count + k for k, place in enumerate(charged)}
        gates, used = [], set()
        for index, gate in enumerate(submitted.gates):
            angles = []
            for position, angle in enumerate(gate.angles):
                if (index, position) in slots:
                    angles.append(Angle(0.0, 1.0, slots[index, position]))
                else:
                    first = angle.variable is not None and angle.variable not in used
                    angles.append(angle if first else _rounded(angle))
                    used.add(angle.variable)
            gates.append(gate._replace(angles=tuple(angles)) if angles else gate)
        names = (*submitted.parameters, *(f"fixed_{k}" for k in range(len(charged))))
        self.circuit = Circuit(submitted.qubit_count, names, Expressions(len(names)), tuple(gates))
        self.charged_count = len(charged)
        # A new parameter takes the draws of an old one left unused, so that a disguised constant
        # trains just as the plain parameter would, and cannot win by a luckier start.
        self._replacements = {
            parameter: slot
            for (index, position), slot in slots.items()
            for parameter in submitted.expressions.parameters_of(
                submitted.gates[index].angles[position]
            )[:1]
            if parameter not in used
        }

    def draw(self, count: int, seed: int, init: Init | None = None) -> Floats:
        """Returns points[draw, parameter], by default drawn as the starting points are."""
        init = init or self._init
        points = draw_points(count, self._free_count, init, seed)
        if self.charged_count:
            new = draw_points(count, self.charged_count, init, seed + (1 << 64))
            points = np.hstack([points, new])
            points[:, list(self._replacements.values())] = points[:, list(self._replacements)]
        return points

    def without_fixed_magic(self) -> Circuit:
        """Returns the circuit without the gates that are non-Clifford at zero parameters."""
        gates = tuple(gate for gate in self.circuit.gates if not _has_fixed_magic(gate))
        return replace(self.circuit, gates=gates)

    def loose_gates(self) -> int:
        """Counts the fixed non-Clifford gates that no parameter accounts for.

        Enough of them spell out any state. A parameter that is used once on a qubit accounts for
        the next few there, since training has to get past it to use them.
        """
        uses: Counter[tuple[int | None, int]] = Counter(
            (parameter, qubit)
            for _, gate, parameter in self.circuit.parameter_uses()
            for qubit in gate.all_qubits
        )
        credits, loose = [0] * self.circuit.qubit_count, 0
        for gate in self.circuit.gates:
            moving = [a.variable for a in gate.angles if abs(a.scale) >= _LEAST_SCALE]
            if paid := [q for q in gate.all_qubits if any(uses[v, q] == 1 for v in moving)]:
                for qubit in paid:
                    credits[qubit] = GATES_PER_ROTATION
            elif _has_fixed_magic(gate):
                richest = max(sorted(gate.all_qubits), key=credits.__getitem__)
                loose += not credits[richest]
                credits[richest] = max(credits[richest] - 1, 0)
        return loose

    def _is_warm_start(self, angle: Angle) -> bool:
        near_offset = self._init == "small" or abs(angle.scale) < _LEAST_SCALE
        return near_offset and eighth_turns(angle.offset) is None


def _rounded(angle: Angle) -> Angle:
    """Drops what the tolerance forgave, since many such remainders add up to any angle."""
    turns = eighth_turns(angle.offset)
    assert turns is not None
    return Angle(turns * math.pi / 4, float(round(angle.scale)), angle.variable)


def _has_fixed_magic(gate: Gate) -> bool:
    """Returns whether a gate may be non-Clifford even with its parameters at zero."""
    if all(angle.variable is None for angle in gate.angles):
        return bool(t_count([gate]) or hidden_t_count([gate]))
    cliffords = range(0, 16, 4 if gate.label[0] == "C" else 2)
    return any(eighth_turns(angle.offset) not in cliffords for angle in gate.angles)
