"""Changed circuits that may train where the given one does not."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import median

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, STATE, Circuit, Gate
from qassay_engine.layers import Layers, find_layers, fixed_part
from qassay_engine.lowering import gate_rotations

# Weights whose gates turn at rates this many times apart are on very different scales.
_UNEVEN_RATES = 8


def weighted_layers(circuit: Circuit) -> Layers | None:
    """Returns the ansatz's layers. Repeats that hold no weight are part of the problem."""
    layers = find_layers(circuit)
    return layers if layers and any(map(_has_weight, layers.split(circuit, 1)[1])) else None


def problem_gates(circuit: Circuit) -> str:
    """Returns a hash of the fixed gates that may pose the problem, as a target state's do.

    They are all those before the first weight, and those that are not Clifford: in order after
    the last weight, and as a set between. More or fewer layers of an ansatz leave it as it is.
    """
    weighted = [k for k, gate in enumerate(circuit.gates) if _has_weight(gate)] or [0]

    def telling(gates: Sequence[Gate]) -> list[str]:
        fixed = (gate for gate in gates if not _has_weight(gate) and gate.name != CHANNEL)
        return [repr(fixed_part(gate)) for gate in fixed if not _is_clifford(gate)]

    first, between = circuit.gates[: weighted[0]], circuit.gates[weighted[0] : weighted[-1]]
    last = telling(circuit.gates[weighted[-1] :])
    parts = list(map(fixed_part, first)), sorted({*telling(between), *last}), last
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _has_weight(gate: Gate) -> bool:
    return any(angle.variable is not None for angle in gate.angles)


def _is_clifford(gate: Gate) -> bool:
    return gate.name != STATE and all(r.quarter_turns is not None for r in gate_rotations(gate, 0))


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
