"""Proves that parameters cannot change the cost.

The observable is carried back through the reduced circuit as a set of Pauli strings: a rotation
about P adds PQ for each Q that anticommutes with P. The cost depends on the rotation only if such a
Q, or PQ, can go on to have a nonzero expectation in the initial state. No weights are kept, so the
proof holds for any angles, shared and fixed ones included, and needs no compiled kernel.
"""

from collections import defaultdict
from typing import NamedTuple

from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum
from qassay_engine.reduction import ReducedCircuit, below, light_cone

# A wide string costs more time and memory, so it counts as several.
_QUBITS_PER_VISIT = 64


class LiveParameters(NamedTuple):
    """The parameters that may change the cost, and whether each is known to."""

    parameters: set[int]
    certain: bool


class _RotationStep(NamedTuple):
    """A rotation, with its packed axis and the strings that anticommuted with it."""

    rotation: Rotation
    axis: int
    moved: list[int]


class _NarrowingStep(NamedTuple):
    """A step down to fewer qubits: the strings that survived it, and the bits that they kept."""

    survivors: list[int]
    mask: int


def live_parameters(
    lowered: LoweredCircuit, observable: PauliSum, most_visits: int
) -> LiveParameters:
    """Returns every parameter that is not proved dead.

    Args:
        lowered: The circuit.
        observable: Measured after all gates.
        most_visits: How many strings to visit in all. Past that, the rotations not yet reached
            count as live. It is no time limit, so that results repeat.
    """
    terms = lowered.pull_back(observable)
    reduced = ReducedCircuit(*light_cone(lowered, terms))
    tape, ends, unreached = _carry_back(reduced, reduced.restrict_sum(terms), most_visits)
    live = [rotation for rotation in unreached if rotation.controls or rotation.axis != IDENTITY]
    for step in reversed(tape):
        if isinstance(step, _NarrowingStep):
            ends = {string for string in step.survivors if string & step.mask in ends}
        elif found := [s for s in step.moved if s in ends or s ^ step.axis in ends]:
            ends.update(found)
            live.append(step.rotation)

    expressions = lowered.circuit.expressions
    parameters = {p for rotation in live for p in expressions.parameters_of(rotation.angle)}
    # If each rotation has a parameter to itself, no two ways through the circuit can cancel.
    independent = len(live) == len(parameters) and parameters == {r.angle.variable for r in live}
    exact = independent and not unreached and not reduced.prepared
    return LiveParameters(parameters, exact or not parameters)


def _carry_back(
    reduced: ReducedCircuit, terms: PauliSum, most_visits: int
) -> tuple[list[_RotationStep | _NarrowingStep], set[int], list[Rotation]]:
    """Returns the steps taken, the strings after the last, and the rotations not reached."""
    width = reduced.qubit_count

    def pack(pauli: Pauli) -> int:
        return pauli.x << width | pauli.z

    joining = defaultdict(list)
    for term in terms:
        level = reduced.level_of(term)
        joining[level].append(pack(below(term, level)))
    tape: list[_RotationStep | _NarrowingStep] = []
    strings: set[int] = set()
    pending = list(reduced.rotations)
    visits = 0
    for level in range(width, sum(len(state.qubits) for state in reduced.prepared) - 1, -1):
        # From this level up the qubits are still |0⟩, where X and Y give 0 and Z gives 1.
        low = (1 << level) - 1
        narrowing = _NarrowingStep([s for s in strings if s >> width <= low], low << width | low)
        tape.append(narrowing)
        strings = {string & narrowing.mask for string in narrowing.survivors}
        strings.update(joining[level])
        while pending and reduced.levels[len(pending) - 1] == level:
            visits += len(strings) * (1 + width // _QUBITS_PER_VISIT)
            if visits > most_visits or pending[-1].controls:
                return tape, strings, pending
            rotation = pending.pop()
            axis, dual = pack(rotation.axis), pack(Pauli(rotation.axis.z, rotation.axis.x))
            moved = [string for string in strings if (string & dual).bit_count() & 1]
            strings.update([string ^ axis for string in moved])
            tape.append(_RotationStep(rotation, axis, moved))
    return tape, strings, pending
