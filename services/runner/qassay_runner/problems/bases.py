"""Moves an observable between circuits that differ only by a final change of basis."""

import math
from collections import defaultdict, deque
from dataclasses import replace
from typing import Any

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import CHANNEL, STATE, Circuit, Gate
from qassay_engine.lowering import lower
from qassay_engine.pauli import Pauli, PauliSum
from qassay_frontends.watching import BoundCircuit
from qassay_wire.limits import MAX_TERMS
from qassay_wire.measurements import averaged, without_noise, without_readout
from qassay_wire.operations import read_operations


def fixed_gates(bound: BoundCircuit, *, with_channels: bool) -> Circuit:
    """Returns a circuit with its blocks expanded, and a number for each angle."""
    program = read_operations(bound.reading.circuit)
    program = program if with_channels else without_noise(program)
    circuit = averaged(without_readout(program), Pauli()).circuit
    variables = circuit.expressions.evaluate(np.array([bound.values], dtype=float))[0]

    def number(angle: Angle) -> Angle:
        offset, scale, variable = angle
        return angle if variable is None else Angle(offset + scale * variables[variable])

    gates = (g._replace(angles=tuple(map(number, g.angles))) for g in circuit.gates if g.all_qubits)
    return Circuit(circuit.qubit_count, (), Expressions(0), tuple(gates))


def difference(first: Circuit, second: Circuit) -> Circuit:
    """Returns the gates that take the first circuit's state to the second's, in few steps."""
    queues: defaultdict[int, deque[int]] = defaultdict(deque)
    for index, gate in enumerate(second.gates):
        for qubit in gate.all_qubits:
            queues[qubit].append(index)
    parted: set[int] = set()
    undone, shared = [], set()
    for gate in first.gates:
        heads = {queues[q][0] if queues[q] and q not in parted else -1 for q in gate.all_qubits}
        index = min(heads)
        if len(heads) == 1 and index >= 0 and _key(second.gates[index]) == _key(gate):
            shared.add(index)
            for qubit in gate.all_qubits:
                queues[qubit].popleft()
        else:
            parted.update(gate.all_qubits)
            undone.append(gate._replace(inverse=not gate.inverse))
    added = (gate for index, gate in enumerate(second.gates) if index not in shared)
    width = max(first.qubit_count, second.qubit_count)
    return replace(first, qubit_count=width, gates=(*reversed(undone), *added))


def is_same(first: Circuit, second: Circuit) -> bool:
    return list(map(_key, first.gates)) == list(map(_key, second.gates))


def is_same_noise(first: BoundCircuit, second: BoundCircuit) -> bool:
    """Returns whether two simulators add the same errors, on the qubits that both circuits use."""
    a, b = (bound.reading.circuit.noise_model for bound in (first, second))
    ours, theirs = (
        {(e.name, *e.qubits): model.channels[e.channel] for e in model.gate_errors}
        for model in (a, b)
    )
    keys = (key for key in {*ours, *theirs} if len(key) == 1 or (key in ours and key in theirs))
    return (
        first.reading.noise == second.reading.noise
        and (a.source, a.readout_errors, a.exact_readout)
        == (b.source, b.readout_errors, b.exact_readout)
        and all(ours.get(key) == theirs.get(key) for key in keys)
    )


def pulled_back(terms: PauliSum, change: Circuit) -> PauliSum | None:
    """Returns U†·terms·U for some fixed gates U, or None if that cannot be written briefly."""
    if not change.gates:
        return terms
    if any(gate.name in (STATE, CHANNEL) for gate in change.gates):
        return None
    lowered = lower(change)
    terms = lowered.pull_back(terms)
    for axis, angle, _, controls in reversed(lowered.rotations):
        turned: defaultdict[Pauli, float] = defaultdict(float)
        for pauli, coefficient in terms.items():
            if axis.anticommutes(pauli):
                power, product = axis.times(pauli)
                turned[product] += (power - 2) * coefficient * math.sin(angle.offset)
                coefficient *= math.cos(angle.offset)
            turned[pauli] += coefficient
        if controls or len(turned) > MAX_TERMS:
            return None
        terms = turned
    return terms


def _key(gate: Gate) -> tuple[Any, ...]:
    angles = [round(angle.offset, 9) for angle in gate.angles]
    array = None if gate.array is None else gate.array.tobytes()
    return gate.name, gate.qubits, angles, gate.controls, gate.inverse, gate.letters, array
