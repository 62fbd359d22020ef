"""A circuit as a map from rows of data to states, and its kernel K[a, b] = |⟨φ(a)|φ(b)⟩|²."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.feature_maps.overlaps import StateKernel
from qassay_engine.resources import Resources


class FeatureMap:
    """A circuit as a map from rows of data to states.

    Gates that no feature's gate follows cancel in every overlap, and are left out. Groups of qubits
    that the rest never joins are simulated apart, since their kernels multiply. Threads may not
    share it.

    Args:
        features: The parameters that a row's columns fill.
        held: A value for each parameter, which those that are no features keep.

    Attributes:
        gates: Those that are left.
        qubits: The qubits that they touch, in rising order.

    Raises:
        QassayError: `too_many_qubits`.
    """

    def __init__(self, circuit: Circuit, features: Sequence[int], held: Floats) -> None:
        self.circuit, self.features, self._held = circuit, list(features), held
        self.gates = _before_features(circuit, set(features))
        self.qubits = sorted({qubit for gate in self.gates for qubit in gate.all_qubits})
        self._parts = [StateKernel(replace(circuit, gates=own)) for own in _unjoined(self.gates)]
        self._room = np.empty(0)

    def cut_to(self, width: int) -> "FeatureMap":
        """Returns the map without any gate that touches a qubit past its first `width`."""
        kept = set(self.qubits[:width])
        gates = tuple(gate for gate in self.gates if kept.issuperset(gate.all_qubits))
        return FeatureMap(replace(self.circuit, gates=gates), self.features, self._held)

    def seconds(self, row_count: int) -> float:
        """Returns the predicted time of a kernel of so many rows, on one core."""
        return sum(part.seconds(row_count) for part in self._parts)

    def byte_count(self, row_count: int) -> int:
        """Returns the memory that the states of so many rows take."""
        return 8 * row_count * max((part.entry_count for part in self._parts), default=0)

    def kernel(self, rows: Floats, resources: Resources) -> Floats:
        """Returns K[row, row] for rows[row, feature].

        Raises:
            QassayError: `out_of_memory` or `invalid_angle`.
        """
        points = np.tile(self._held, (len(rows), 1))
        points[:, self.features] = rows
        values = self.circuit.expressions.evaluate(points)
        count = len(rows)
        resources.fitting(
            shared_bytes=self.byte_count(count) + 48 * count**2,
            thread_bytes=0,
            advice="Lower kernel.rows, or use fewer qubits.",
        )
        # The system takes as long to supply fresh memory as the states take to make.
        if self._room.nbytes < self.byte_count(count):
            self._room = np.empty(self.byte_count(count) // 8)
        found = np.ones((count, count))
        for part in self._parts:
            found *= part.kernel(values, self._room, resources)
        np.fill_diagonal(found, 1)
        return np.minimum(found, 1, out=found)


def _before_features(circuit: Circuit, features: set[int]) -> list[Gate]:
    """Returns the gates that use a feature, and those that must come before one that does."""
    using = {index for index, _, parameter in circuit.parameter_uses() if parameter in features}
    reached: set[int] = set()
    kept = []
    for index, gate in reversed(list(enumerate(circuit.gates))):
        if gate.all_qubits and (index in using or not reached.isdisjoint(gate.all_qubits)):
            kept.append(gate)
            reached.update(gate.all_qubits)
    return kept[::-1]


def _unjoined(gates: Sequence[Gate]) -> Iterable[tuple[Gate, ...]]:
    """Sorts gates into groups that share no qubit."""
    leaders: dict[int, int] = {}

    def leader(qubit: int) -> int:
        while (above := leaders.get(qubit, qubit)) != qubit:
            leaders[qubit] = qubit = leaders.get(above, above)
        return qubit

    for gate in gates:
        for qubit in gate.all_qubits[1:]:
            leaders[leader(qubit)] = leader(gate.all_qubits[0])
    groups: dict[int, list[Gate]] = {}
    for gate in gates:
        groups.setdefault(leader(gate.all_qubits[0]), []).append(gate)
    return map(tuple, groups.values())
