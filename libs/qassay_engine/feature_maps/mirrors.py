"""Recognizes a circuit that embeds one row and then undoes another, as kernel circuits do."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.draws import side_generator
from qassay_engine.errors import QassayError
from qassay_engine.feature_maps.feature_map import FeatureMap
from qassay_engine.resources import Resources

_MAX_VECTORS = 8
_PURPOSE = 24
_TOLERANCE = 1e-9


class Mirror(NamedTuple):
    """The parameters that hold the two rows. Holding the second fixed leaves a feature map."""

    first: list[int]
    second: list[int]


def vectors_of(circuit: Circuit) -> dict[str, list[int]]:
    """Returns the parameters by the name of their vector."""
    vectors = defaultdict(list)
    for k, name in enumerate(circuit.parameters):
        vectors[name.partition("[")[0]].append(k)
    return dict(vectors)


def find_mirror(circuit: Circuit, held: Floats, resources: Resources) -> Mirror | None:
    """Returns the two rows' parameters, if the circuit has such. Others are at `held`."""
    uses = defaultdict(list)
    for index, gate, parameter in circuit.parameter_uses():
        uses[parameter].append((index, frozenset(gate.all_qubits)))
    for one, other in _candidates(circuit):
        qubits = [[{own for _, own in uses[k]} for k in half] for half in (one, other)]
        if qubits[0] != qubits[1] or not any(qubits[0]):
            continue
        halves = sorted((one, other), key=lambda half: min(uses[k][0][0] for k in half if uses[k]))
        with contextlib.suppress(QassayError):  # The feature map itself may yet be narrow enough.
            if _is_mirror(circuit, Mirror(*halves), held, resources):
                return Mirror(*halves)
    return None


def _candidates(circuit: Circuit) -> Iterator[tuple[list[int], list[int]]]:
    vectors = list(vectors_of(circuit).values())
    if len(vectors) > _MAX_VECTORS:
        vectors = [own for own in vectors if len(own) > 1][:_MAX_VECTORS]
    yield from combinations(vectors, 2)
    for whole in [*vectors, list(range(len(circuit.parameters)))]:
        yield whole[: len(whole) // 2], whole[len(whole) // 2 :]


def _is_mirror(circuit: Circuit, mirror: Mirror, held: Floats, resources: Resources) -> bool:
    """Checks at random rows that equal ones give one state, and others the map's own overlap."""
    generator, count = side_generator(0, _PURPOSE), len(mirror.first)
    a, c = generator.uniform(0.3, 0.7, (2, count))
    b = a + generator.uniform(-0.2, 0.2, count) / np.sqrt(count)
    rows = np.array([[*b, *b], [*a, *a], [*a, *b], [*a, *c], [*b, *c]])
    found = FeatureMap(circuit, mirror.first + mirror.second, held).kernel(rows, resources)
    same, measured, mapped = found[0, 1], found[0, 2], found[3, 4]
    return bool(measured < 1 - _TOLERANCE < same and abs(measured - mapped) < _TOLERANCE)
