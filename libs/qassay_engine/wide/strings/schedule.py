"""Orders the steps that carry an observable back to the start of a circuit.

Commuting rotations are reordered so that the qubits are finished one after another. A finished
qubit is in |0⟩: strings with X or Y there have mean 0 and go, and Z there reads as the identity.
A term joins only when a rotation is about to change it. So the strings in hand belong to one cut
through the circuit, which sweeps across it, and they need bits only for the qubits in that cut.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qassay_engine.angles import Angle
from qassay_engine.arrays import Floats
from qassay_engine.bit_matrix import HEAVY_WEIGHT
from qassay_engine.cost import Cost
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.reduction import ReducedCircuit, below
from qassay_engine.wide.interface import TooCostlyError

ROTATE, ADD_TERM, DROP_FLIPS, MERGE_SIGNS = range(4)
"""The kinds of step. The last two finish a qubit, and act on the strings with X and with Z."""

_MAX_CONTROLS = 8


class _Step(NamedTuple):
    kind: int
    string: Pauli
    angle: Angle = Angle()


class Schedule:
    """The steps for one cost, in the order in which they are taken.

    Attributes:
        kinds: Each step's kind.
        strings: Each step's axis or term, or a string that anticommutes with just the strings
            that it acts on. Words 2k and 2k + 1 hold the x and z bits of 64 qubits. A qubit's place
            is its number modulo the places that there are, so that finished qubits make room.
        varies: Whether each step's angle has a variable.
        terms: The coefficient of each term that is added, in units of `unit`.
        unit: The size of the largest term.
        constant: The part of the cost that is in no term.
        cut_width: The most qubits that the strings in hand can spread over.
        prepared: The states on the lowest qubits, which are never finished.

    Raises:
        TooCostlyError: A gate has too many controls.
    """

    def __init__(self, cost: Cost) -> None:
        reduced = _in_sweeping_order(cost)
        observable = reduced.restrict_sum(cost.pulled_back)
        self.constant = observable.pop(IDENTITY, 0.0)
        self.unit = max(map(abs, observable.values()), default=1.0)
        self.prepared = reduced.prepared
        self.cut_width = lowest = sum(len(state.qubits) for state in self.prepared)
        steps, reached = [], reduced.qubit_count
        for level, step in _steps(reduced, observable, lowest):
            steps.append(step)
            if support := step.string.support:
                reached = min(reached, _lowest_qubit(support))
                self.cut_width = max(self.cut_width, level - reached)

        self.kinds = np.array([step.kind for step in steps], np.int64)
        word_count = max(1, -(-self.cut_width // 64))
        packed = b"".join(_wrapped(mask, word_count) for step in steps for mask in step.string)
        halves = np.frombuffer(packed, "<i8").reshape(-1, 2, word_count)
        self.strings = halves.transpose(0, 2, 1).copy().reshape(-1, 2 * word_count)

        self._offsets = np.array([step.angle.offset for step in steps])
        self.terms = self._offsets[self.kinds == ADD_TERM] / self.unit
        self.varies = np.array([step.angle.variable is not None for step in steps], bool)
        varying = [step.angle for step in steps if step.angle.variable is not None]
        self._variables = np.array([angle.variable for angle in varying], np.int64)
        self._scales = np.array([angle.scale for angle in varying])

    def turns(self, values: Floats) -> Floats:
        """Returns the cosines and the sines of the steps' angles, at values[variable]."""
        angles = self._offsets.copy()
        angles[self.varies] += self._scales * values[self._variables]
        return np.array([np.cos(angles), np.sin(angles)])

    def by_variable(self, by_step: Floats, variable_count: int) -> Floats:
        """Turns derivatives by each step's angle, in units of `unit`, into those by variable."""
        parts = self._scales * by_step[self.varies]
        return np.bincount(self._variables, self.unit * parts, variable_count).astype(np.float64)


def _in_sweeping_order(cost: Cost) -> ReducedCircuit:
    """Returns the cone on its own qubits, renumbered so that each gate's are close together."""
    rotations: list[Rotation] = []
    flipped = 0
    for rotation in cost.cone:
        if len(rotation.controls) > _MAX_CONTROLS:
            raise TooCostlyError(
                f"a gate has {len(rotation.controls)} controls, and Pauli strings can be carried "
                f"through at most {_MAX_CONTROLS}"
            )
        rotations += rotation.without_controls() if rotation.controls else [rotation]
    for rotation in rotations:
        flipped |= rotation.axis.x
    order = _banded_order({rotation.axis.support & flipped for rotation in rotations}, flipped)
    # The reduction takes the first flips as its qubits. A turn by 0 changes nothing else.
    markers = [Rotation(Pauli(x=1 << qubit), Angle(), -1) for qubit in order]
    return ReducedCircuit(cost.whole.reduced.prepared, markers + rotations)


def _banded_order(supports: Collection[int], qubits: int) -> list[int]:
    """Returns a mask's qubits in their own order or Cuthill and McKee's, whichever is tighter."""
    own = list(bits(qubits))
    groups = [list(bits(mask)) for mask in sorted(supports) if mask.bit_count() <= HEAVY_WEIGHT]
    links = [(a, b) for group in groups for a in group for b in group if a != b]
    if not links:
        return own
    ends = np.searchsorted(own, links).T
    graph = csr_array((np.ones(len(links)), tuple(ends)), shape=(len(own), len(own)))
    orders = np.arange(len(own)), reverse_cuthill_mckee(graph, symmetric_mode=True)
    best = min(orders, key=lambda order: np.square(np.diff(np.argsort(order)[ends], axis=0)).sum())
    return [own[k] for k in best]


def _steps(
    reduced: ReducedCircuit, observable: PauliSum, lowest: int
) -> Iterator[tuple[int, _Step]]:
    """Yields each step with the number of unfinished qubits. A term's size stands as its angle."""
    by_level: defaultdict[int, list[_Step]] = defaultdict(list)
    for term, coefficient in observable.items():
        level = reduced.level_of(term)
        by_level[level].append(_Step(ADD_TERM, below(term, level), Angle(coefficient)))
    for level, rotation in zip(reduced.levels[::-1], reduced.rotations[::-1], strict=True):
        if rotation.angle != Angle():
            by_level[level].append(_Step(ROTATE, rotation.axis, rotation.angle))
    for level in range(reduced.qubit_count, lowest - 1, -1):
        yield from ((level, step) for step in by_level[level])
        if level > lowest:
            yield level, _Step(DROP_FLIPS, Pauli(z=1 << level - 1))
            yield level, _Step(MERGE_SIGNS, Pauli(x=1 << level - 1))


def _lowest_qubit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def _wrapped(mask: int, word_count: int) -> bytes:
    """Returns a mask that spans at most so many words, with its bits wrapped around into them."""
    places = 64 * word_count
    if mask:
        mask >>= _lowest_qubit(mask) // places * places
    return (mask & (1 << places) - 1 | mask >> places).to_bytes(8 * word_count, "little")
