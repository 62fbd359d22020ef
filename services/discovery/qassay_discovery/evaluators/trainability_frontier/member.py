"""A circuit family's member at one size, and what the frontier's scorer measures on it.

Everything here is read from the circuit's rotations with its Cliffords moved to the end. So it is
the same whatever the order of commuting gates, the spelling of Cliffords or the qubits' numbers.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import NamedTuple

import numpy as np

from qassay_discovery.circuits.layers import commuting_layers
from qassay_discovery.evaluators.trainability_frontier.ordering import orders_along
from qassay_engine.bit_matrix import BitMatrix
from qassay_engine.circuit import Circuit
from qassay_engine.clifford import Clifford
from qassay_engine.lie import LieSummary, summarize_lie
from qassay_engine.lowering import LoweredCircuit, Rotation, lower, move_cliffords
from qassay_engine.pauli import IDENTITY, Pauli
from qassay_engine.reduction import LightCones
from qassay_engine.spans import PauliTable, Span

Pattern = frozenset[tuple[int, ...]]

_NEAR_LAYERS = (-2, -1, 1, 2)
# Counts stop here, so that those of a ladder of CX gates do not grow with the width.
_MANY_CLASHES = 3


class _Layering(NamedTuple):
    """Each layer with the rank of the bit flips before it, and the span of all the flips."""

    layers: list[tuple[list[Rotation], int]]
    flips: Span
    basis: BitMatrix


class FamilyMember:
    """The circuit for one size. All but `lowered` need it to be in the Pauli class."""

    def __init__(self, size: int, circuit: Circuit) -> None:
        self.size, self.circuit = size, circuit

    @cached_property
    def lowered(self) -> LoweredCircuit:
        return lower(self.circuit)

    @cached_property
    def algebra(self) -> LieSummary:
        """Generators that are single strings need no list, so this is exact at any size."""
        return summarize_lie(self.lowered, time_budget_s=inf)

    def reordered(self, terms: Iterable[Pauli]) -> Iterator[LoweredCircuit]:
        """Yields the lowered circuit layer by layer, in each order of `orders_along`."""
        layers = [layer for layer, _ in self._layering.layers]
        last = [self.lowered.clifford.pull_back(term)[1] for term in terms]
        rotations = [rotation for layer in layers for rotation in layer]
        depths = np.array([depth for depth, layer in enumerate(layers) for _ in layer])
        for places in orders_along([*([r.axis for r in layer] for layer in layers), last]):
            order = np.lexsort((places[: len(rotations)], depths))
            timed = (rotations[k]._replace(gate_index=time) for time, k in enumerate(order))
            yield replace(self.lowered, rotations=tuple(timed))

    @cached_property
    def stripped(self) -> LoweredCircuit:
        """The rotations without what only reads qubits that are still |0⟩, up to signs.

        Its qubits are the coordinates of the span of the bit flips. An axis may gain Z factors on
        those that no layer up to its own has flipped, since they read 1. Where some choice makes
        it commute with every later rotation that first flips one, that choice is taken. A gate
        that is idle on such a qubit then leaves no trace, and a rotation that is a phase goes.
        """
        rotations: list[Rotation] = []
        openers: list[Pauli] = []
        for layer, earlier_rank in reversed(self._layering.layers):
            own = [rotation._replace(axis=self._in_span(rotation.axis)) for rotation in layer]
            rotations += [r._replace(axis=_clear_of(openers, r.axis)) for r in reversed(own)]
            openers[:0] = [r.axis for r in own if r.axis.x >> earlier_rank]
        acting = tuple(rotation for rotation in reversed(rotations) if rotation.axis != IDENTITY)
        return LoweredCircuit(self.circuit, (), acting, Clifford(self.circuit.qubit_count), ())

    def strings(self, terms: Iterable[Pauli]) -> list[Pauli]:
        """Returns an observable's terms on `stripped`, without those that always read 0."""
        pulled_back = (self.lowered.clifford.pull_back(term)[1] for term in terms)
        flips = self._layering.flips
        return [self._in_span(p) for p in pulled_back if flips.coordinates(p.x) is not None]

    def cone_width(self, terms: Iterable[Pauli]) -> int:
        """Returns the most qubits that simulating a term takes: the rank of the flips it meets."""
        cones, widest = LightCones(self.stripped), 0
        for string in self.strings(terms):
            flips = Span()
            widest = max(widest, sum(flips.add(r.axis.x) for r in cones.trace([string])[1]))
        return widest

    def supports(self) -> list[int]:
        """Returns the qubits that each rotation of `stripped` acts on, carried to the end."""
        acting = {rotation.gate_index for rotation in self.stripped.rotations}
        backwards = move_cliffords(self.circuit, (), self.lowered.local_rotations[::-1])
        return [r.axis.support for r in backwards.rotations if r.gate_index in acting]

    def pattern(self, terms: Iterable[Pauli]) -> Pattern:
        """Returns the kinds of rotation: each one's layer, and its clashes in the layers nearby."""
        layers = commuting_layers((r.axis for r in self.stripped.rotations), lambda axis: [axis])
        tables = dict(enumerate(map(_table_of, [*layers, self.strings(terms)])))

        def clashes(axis: Pauli, depth: int) -> int:
            rows = tables[depth].anticommuting(axis) if depth in tables else 0
            return min(rows.bit_count(), _MANY_CLASHES)

        return frozenset(
            (depth, *(clashes(axis, depth + step) for step in _NEAR_LAYERS))
            for depth, layer in enumerate(layers)
            for axis in layer
        )

    @cached_property
    def _layering(self) -> _Layering:
        layers, flips, basis = [], Span(), BitMatrix()
        for layer in commuting_layers(self.lowered.rotations, lambda rotation: [rotation.axis]):
            layers.append((layer, basis.size))
            for rotation in layer:
                if flips.add(rotation.axis.x):
                    basis.append(rotation.axis.x)
        return _Layering(layers, flips, basis)

    def _in_span(self, string: Pauli) -> Pauli:
        _, flips, basis = self._layering
        return Pauli(flips.coordinates(string.x) or 0, basis.times(string.z))


def _clear_of(openers: list[Pauli], axis: Pauli) -> Pauli:
    """Returns an axis with the Z factors that make it commute with all openers, if any do.

    The first opener to flip each new coordinate flips only that one, and so decides its factor.
    """
    cleared, decided = axis, 0
    for opener in openers:
        first = opener.x > decided
        decided |= (1 << opener.x.bit_length()) - 1
        if cleared.anticommutes(opener):
            if not first:
                return axis
            cleared = Pauli(cleared.x, cleared.z ^ opener.x)
    return cleared


def _table_of(strings: Iterable[Pauli]) -> PauliTable:
    table = PauliTable()
    for string in strings:
        table.append(string)
    return table
