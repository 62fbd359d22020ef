"""Changed circuits that may train where the given one does not."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from statistics import median

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.layers import Layers
from qassay_engine.lowering import gate_rotations

# Weights whose gates turn at rates this many times apart are on very different scales.
_UNEVEN_RATES = 8


def with_identity_block(circuit: Circuit, layers: Layers, seed: int) -> tuple[Circuit, Floats]:
    """Returns the circuit with its later layers replaced by a mirror of the earlier, and a start.

    The mirror has weights of its own. At the start they undo the others, which are random. That is
    the method of Grant, Wossnig, Ostaszewski and Benedetti (2019).
    """
    before, half, after = layers.split(circuit, layers.run_count // 2)
    count = len(circuit.parameters)

    def mirrored(gate: Gate) -> Gate:
        angles = (
            a if a.variable is None else a._replace(variable=a.variable + count)
            for a in gate.angles
        )
        return gate._replace(angles=tuple(angles), inverse=not gate.inverse)

    names = (*circuit.parameters, *(f"{name} mirrored" for name in circuit.parameters))
    gates = (*before, *half, *map(mirrored, reversed(half)), *after)
    start = np.zeros(count)
    turned = sorted({k for gate in half for *_, k in gate.angles if k is not None})
    start[turned] = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(turned))
    return Circuit(circuit.qubit_count, names, Expressions(2 * count), gates), np.tile(start, 2)


def typical_rates(circuit: Circuit) -> Floats | None:
    """Returns the median rate of each weight's gates, unless all of them are near enough to 1."""
    found = defaultdict(list)
    for gate in circuit.gates:
        for _, scale, variable in gate.angles:
            found[variable].append(abs(scale))
    rates = np.array([median(found[k] or [1]) for k in range(len(circuit.parameters))])
    return rates if max(rates.max(), 1) >= _UNEVEN_RATES * min(rates.min(), 1) else None


def rescaled(circuit: Circuit, rates: Floats) -> Circuit:
    """Returns the circuit in weights that are the old ones times these rates."""

    def slowed(angle: Angle) -> Angle:
        variable = angle.variable
        return angle if variable is None else angle._replace(scale=angle.scale / rates[variable])

    gates = (gate._replace(angles=tuple(map(slowed, gate.angles))) for gate in circuit.gates)
    return replace(circuit, gates=tuple(gates))


def without_weights(circuit: Circuit, removed: Collection[int]) -> Circuit:
    """Returns the circuit with these weights at 0, less the gates that then do nothing."""
    gates = []
    for gate in circuit.gates:
        angles = tuple(Angle(a.offset) if a.variable in removed else a for a in gate.angles)
        fixed = gate._replace(angles=angles)
        if angles == gate.angles or any(r.angle != Angle() for r in gate_rotations(fixed, 0)):
            gates.append(fixed)
    return replace(circuit, gates=tuple(gates))
