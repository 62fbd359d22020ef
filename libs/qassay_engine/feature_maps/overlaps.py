"""Computes the squared overlaps of one circuit's states at many points, by products of matrices."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice, takewhile

import numpy as np

from qassay_engine.angle_checks import check_results
from qassay_engine.arrays import Floats, Integers
from qassay_engine.circuit import Circuit
from qassay_engine.lowering import LoweredCircuit, Rotation, lower
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import SECONDS_PER_PRODUCT, Batches, predicted_seconds
from qassay_engine.statevector.limits import require_usual_width
from qassay_engine.statevector.plan import CpuPlan, batch_size, make_plan, needs_complex
from qassay_engine.statevector.simulator import AnyWorkspace
from qassay_engine.statevector.state_rows import LastPhases, state_rows
from qassay_engine.statevector.workspace import Workspace

# What combining the parts of one entry costs, in products.
_PRODUCTS_PER_ENTRY = 200
# Rounding leaves orthogonal states less than this.
_LEAST_ENTRY = 1e-28
# A pass for all the last phases takes about as long as this many rotations.
_LEAST_PHASES = 16
# Up to this many, their sum is an angle whose tangent the kernel can take.
_MOST_PHASES = 100_000


class StateKernel:
    """A circuit, ready to give the overlaps of its states.

    Attributes:
        entry_count: The real numbers in one state.

    Raises:
        QassayError: `too_many_qubits`.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._lowered = circuit, lower(circuit)
        self._whole = ReducedCircuit(self._lowered.prepared, self._lowered.rotations)
        width, self._is_complex = self._whole.qubit_count, needs_complex(self._whole)
        need = "The kernel needs a whole state for each row"
        require_usual_width(width, need, "Try the feature map with fewer qubits.")
        self.entry_count: int = 1 << width + self._is_complex

    def seconds(self, row_count: int) -> float:
        """Returns the predicted time of `kernel`, on one core."""
        products = row_count**2 * (self.entry_count + _PRODUCTS_PER_ENTRY)
        return row_count * predicted_seconds(self._whole) / 3 + products * SECONDS_PER_PRODUCT

    def kernel(self, values: Floats, room: Floats, resources: Resources) -> Floats:
        """Returns K[row, row] at values[row, variable]. The states are written into `room`."""
        count, (plan, masks, last) = len(values), self._plan
        batches = Batches([self._whole], values.shape[1], room.nbytes + 48 * count**2, resources)
        states = room[: count * self.entry_count].reshape(1 + self._is_complex, count, -1)
        angles = _phase_angles(last, values)

        def fill(work: AnyWorkspace, rows: slice) -> None:
            assert isinstance(work, Workspace)
            state_rows(
                plan, work, values[rows], LastPhases(masks, angles[rows]), rows.start, states
            )

        batches.run(fill, count, "Making the states")
        found = _squared_overlaps(states)
        check_results(found, self._circuit, self._lowered.rotations, values)
        found[found < _LEAST_ENTRY] = 0
        return found

    @cached_property
    def _plan(self) -> tuple[CpuPlan, Integers, list[Rotation]]:
        """The plan, and the masks and rotations of any last phases that are kept out of it."""
        reduced, last = _without_last_phases(self._lowered, self._whole)
        masks = [reduced.restrict(rotation.axis)[1].z for rotation in last]
        return make_plan(reduced)[0], np.array(masks, np.int64), last


def _without_last_phases(
    lowered: LoweredCircuit, whole: ReducedCircuit
) -> tuple[ReducedCircuit, list[Rotation]]:
    """Splits off the rotations about strings of Z that end a circuit, if that saves time."""
    ending = takewhile(lambda one: not (one.axis.x or one.controls), reversed(lowered.rotations))
    diagonal = list(islice(ending, _MOST_PHASES))
    # One that only turns the whole state's phase has no room in a workspace, and no effect.
    last = [one for one in diagonal if whole.restrict(one.axis)[1].z]
    if len(last) < _LEAST_PHASES or batch_size(whole) == 1:
        return whole, []
    rest = ReducedCircuit(lowered.prepared, lowered.rotations[: -len(diagonal)])
    return (rest, last) if needs_complex(rest) else (whole, [])


def _phase_angles(rotations: Sequence[Rotation], values: Floats) -> Floats:
    """Returns angles[row, rotation] as `LastPhases` takes them."""
    offsets, scales, variables = np.reshape(
        [(*one.angle[:2], one.angle.variable or 0) for one in rotations], (-1, 3)
    ).T
    with np.errstate(invalid="ignore"):
        angles = (offsets + np.where(scales, scales * values[:, variables.astype(int)], 0)) / -4
        return np.ascontiguousarray(angles - np.pi * np.round(angles / np.pi))


def _squared_overlaps(states: Floats) -> Floats:
    """Returns |⟨a|b⟩|² for states[part, row, amplitude], which it overwrites."""
    if len(states) == 1:
        return np.asarray(np.square(states[0] @ states[0].T))
    # With C = AB', the real part AA' + BB' is (A + B)(A + B)' − C − C'. That saves a quarter.
    first, second = states
    mixed = first @ second.T
    first += second
    real, imaginary = first @ first.T, mixed - mixed.T
    real -= mixed + mixed.T
    real *= real
    real += np.square(imaginary, out=imaginary)
    return np.asarray(real)
