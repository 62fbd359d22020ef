"""Variances of sums of Pauli strings in a circuit's states, at any width that light cones allow.

The variance of a sum is the sum of its terms' covariances, and terms whose light cones share no
qubit have none.
"""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Floats, Integers
from qassay_engine.cost import Cost
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import Pauli, PauliSum, support_of
from qassay_engine.reduction import LightCones, ReducedCircuit
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import Batches, predicted_seconds
from qassay_engine.statevector.limits import USUAL_QUBITS
from qassay_engine.statevector.plan import needs_complex
from qassay_engine.statevector.simulator import AnyWorkspace, Simulator
from qassay_engine.statevector.terms import applied_term_count, terms_of_sums
from qassay_engine.statevector.turns import real_string
from qassay_engine.statevector.workspace import Workspace

# The Python time that planning one light cone takes, and that each rotation in it adds.
_SECONDS_PER_CONE, _SECONDS_PER_ROTATION = 1e-3, 2e-5
_PLANNING_SECONDS = 2.0


class SumsOnCone(NamedTuple):
    """Some sums, on the qubits of the reduced circuit that they depend on."""

    reduced: ReducedCircuit
    sums: list[PauliSum]

    @property
    def seconds(self) -> float:
        """The predicted time of their variances in one state."""
        if self.reduced.qubit_count > USUAL_QUBITS:
            return math.inf
        # A sum costs what four terms do, and a state without its gradient a third as much.
        term_count = sum(applied_term_count(terms) + 4 for terms in self.sums)
        return predicted_seconds(self.reduced, 3 * term_count) / 3


class VariancePlan(NamedTuple):
    """How to find the variances of some sums.

    Attributes:
        owners, signs: The cones' k-th variance, times signs[k], goes into that of sum owners[k].
    """

    lowered: LoweredCircuit
    cones: list[SumsOnCone]
    owners: Integers
    signs: Floats

    @property
    def seconds(self) -> float:
        """The predicted time for one state."""
        return sum(cone.seconds for cone in self.cones)

    def variances(self, points: Floats, resources: Resources) -> Floats:
        """Returns variances[point, sum], with no GPU.

        Raises:
            QassayError: `out_of_memory` or `invalid_angle`.
        """
        found = _variances(self.lowered, self.cones, points, resources)
        sums = [np.bincount(self.owners, row * self.signs) for row in found]
        return np.asarray(np.maximum(sums, 0))


def whole_plan(cost: Cost, sums: Sequence[PauliSum]) -> VariancePlan:
    """Plans to use whole states. The sums' terms must be among the cost's own."""
    cone = _on_cone(cost.whole.reduced, [cost.lowered.pull_back(terms) for terms in sums])
    return VariancePlan(cost.lowered, [cone], np.arange(len(sums)), np.ones(len(sums)))


def cone_plan(cost: Cost, sums: Sequence[PauliSum]) -> VariancePlan | None:
    """Plans to use a light cone for each term, unless they are too wide or too many.

    A term P adds Var(P + R) − Var(R), where R holds the later terms whose cones meet its own.
    """
    tracer, cones, owners = _Tracer(cost.lowered), [], []
    for own, terms in enumerate(sums):
        pulled_back = list(cost.lowered.pull_back(terms).items())
        if not (reaches := tracer.reaches([pauli for pauli, _ in pulled_back])):
            return None
        for k, (pauli, coefficient) in enumerate(pulled_back):
            rest = dict(pulled_back[j] for j in range(k + 1, len(terms)) if reaches[j] & reaches[k])
            if not (cone := tracer.cone([{pauli: coefficient, **rest}, rest])):
                return None
            cones.append(cone)
            owners += [own, own]
    return VariancePlan(cost.lowered, cones, np.array(owners), np.tile([1.0, -1.0], len(cones)))


def covariance_matrix(
    cost: Cost, strings: Sequence[Pauli], points: Floats, seconds: float, resources: Resources
) -> Floats | None:
    """Returns the mean over the points of the strings' covariances, if it takes under `seconds`.

    The strings must commute.

    Raises:
        QassayError: `out_of_memory` or `invalid_angle`.
    """
    lowered, tracer = cost.lowered, _Tracer(cost.lowered)
    singles = [lowered.pull_back({string: 1.0}) for string in strings]
    pulled_back = [next(iter(single)) for single in singles]
    if not (reaches := tracer.reaches(pulled_back)):
        return None
    pairs = [(i, j) for i, j in combinations(range(len(strings)), 2) if reaches[i] & reaches[j]]
    members = [*((i, i) for i in range(len(strings))), *pairs]
    sums = [singles[i] | singles[j] for i, j in members]
    whole = tracer.cone(sums)
    cones = [whole] if whole else []
    if not whole or whole.seconds * len(points) > len(sums) * _SECONDS_PER_CONE:
        apart = [cone for terms in sums if (cone := tracer.cone([terms]))]
        if len(apart) == len(sums) and (not whole or _seconds(apart) < whole.seconds):
            cones = apart
    if not cones or _seconds(cones) * len(points) > seconds:
        return None
    matrix = np.zeros((len(strings), len(strings)))
    variances = _variances(lowered, cones, points, resources).mean(axis=0)
    for (i, j), variance in zip(members, variances, strict=True):
        matrix[i, j] = variance if i == j else (variance - matrix[i, i] - matrix[j, j]) / 2
        matrix[j, i] = matrix[i, j]
    return matrix


class _Tracer:
    """Traces light cones of pulled-back strings, until its predicted time has run out."""

    def __init__(self, lowered: LoweredCircuit) -> None:
        self._cones, self._seconds_left = LightCones(lowered), _PLANNING_SECONDS

    def reaches(self, strings: Sequence[Pauli]) -> list[int] | None:
        """Returns for each string the mask of the qubits in its cone."""
        masks = []
        for string in strings:
            prepared, rotations = self._cones.trace([string])
            # Tracing is about half of planning.
            self._seconds_left -= (_SECONDS_PER_CONE + _SECONDS_PER_ROTATION * len(rotations)) / 2
            if self._seconds_left < 0:
                return None
            controls = (control for rotation in rotations for _, control in rotation.controls)
            mask = support_of([string, *(rotation.axis for rotation in rotations), *controls])
            masks.append(mask | sum(1 << qubit for state in prepared for qubit in state.qubits))
        return masks

    def cone(self, sums: Sequence[PauliSum]) -> SumsOnCone | None:
        """Returns the sums on their common cone, if a statevector can hold that."""
        if self._seconds_left < 0:
            return None
        strings = list({string: None for terms in sums for string in terms})
        prepared, rotations = self._cones.trace(strings)
        self._seconds_left -= _SECONDS_PER_CONE + _SECONDS_PER_ROTATION * len(rotations)
        reduced = ReducedCircuit(prepared, rotations)
        is_complex, images = needs_complex(reduced), map(reduced.restrict, strings)
        if not all(sign and real_string(image, is_complex)[2] for sign, image in images):
            # A string whose mean is always 0 would be dropped, though it has a variance. A turn by
            # nothing about its flips makes room for its image.
            turns = [Rotation(Pauli(x=string.x), Angle(0.0), 0) for string in strings if string.x]
            reduced = ReducedCircuit(prepared, [*rotations, *turns])
        return _on_cone(reduced, sums) if reduced.qubit_count <= USUAL_QUBITS else None


def _on_cone(reduced: ReducedCircuit, sums: Sequence[PauliSum]) -> SumsOnCone:
    return SumsOnCone(reduced, [reduced.restrict_sum(terms) for terms in sums])


def _seconds(cones: Sequence[SumsOnCone]) -> float:
    return sum(cone.seconds for cone in cones)


def _variances(
    lowered: LoweredCircuit, cones: Sequence[SumsOnCone], points: Floats, resources: Resources
) -> Floats:
    """Returns variances[point, sum], for the sums of each cone in turn."""
    expressions, circuits = lowered.circuit.expressions, [cone.reduced for cone in cones]
    batches = Batches(circuits, expressions.variable_count, points.nbytes, resources)
    ready = [
        (Simulator(lowered.circuit, reduced, {}), terms_of_sums(sums, needs_complex(reduced)))
        for reduced, sums in cones
    ]
    found = np.empty((len(points), sum(len(cone.sums) for cone in cones)))

    def measure(work: AnyWorkspace, rows: slice) -> None:
        assert isinstance(work, Workspace)
        values = expressions.evaluate(points[rows])
        found[rows] = np.hstack([one.variances(work, values, sums) for one, sums in ready])

    batches.run(measure, len(points), "Finding the shot noise")
    return found
