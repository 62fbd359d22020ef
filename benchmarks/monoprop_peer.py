"""monoprop's Pauli propagation, given the same light cone as ours with its Cliffords moved out."""

import os
import statistics
import time
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.pauli import IDENTITY, Pauli, bits

os.environ.update(monoprop_NUM_THREADS="1", monoprop_PARTITIONS="1")

import monoprop

# The replay leaves out what cannot reach a string whose mean is above this.
_PARE_THRESHOLD = 1e-12


class Result(NamedTuple):
    """CPU seconds, and the cost and its derivatives by variable.

    With a cutoff, the build holds only at its own point, so a fresh point takes both times.
    """

    build_seconds: float
    replay_seconds: float
    cost: float
    gradient: Floats


def gradient(cost: Cost, values: Floats, cutoff: float, replays: int = 3) -> Result:
    """Returns monoprop's result at values[variable]. Making its Python objects is not timed.

    Args:
        cost: With no prepared state, on at most 1,024 qubits.
        cutoff: The least coefficient kept, as a share of the largest term's. With 0 it is exact.
        replays: How many replays to take the median time of.
    """
    assert not cost.whole.reduced.prepared, "monoprop starts from a basis state."
    n = cost.circuit.qubit_count
    rotations = [plain for rotation in cost.cone for plain in rotation.without_controls()]
    # Its angles have no offsets, so it gets one parameter for each distinct angle up to sign.
    signs = [-1 if (r.angle.scale or r.angle.offset) < 0 else 1 for r in rotations]
    angles = [r.angle.times(sign) for r, sign in zip(rotations, signs, strict=True)]
    numbers = {angle: k for k, angle in enumerate(dict.fromkeys(angles))}
    point = [
        a.offset + (0 if a.variable is None else a.scale * values[a.variable]) for a in numbers
    ]
    gates = [
        monoprop.ExpGate(_operator({rotation.axis: -0.5 * sign}, n), numbers[angle])
        for rotation, sign, angle in zip(rotations, signs, angles, strict=True)
    ]
    circuit = monoprop.Circuit(gates, n, point)
    terms = dict(cost.pulled_back)
    constant = terms.pop(IDENTITY, 0.0)
    unit = max(map(abs, terms.values()))
    observable = _operator({term: size / unit for term, size in terms.items()}, n)

    start = time.process_time()
    propagator = monoprop.PauliPropagator(observable, [], cutoff=n, lower_atol=cutoff or None)
    propagator.build_graph(circuit)
    replay = propagator.expectation_value_and_gradient_functional(_PARE_THRESHOLD)
    build_seconds, seconds = time.process_time() - start, []
    for _ in range(replays):
        start = time.process_time()
        value, by_angle = replay(point)
        seconds.append(time.process_time() - start)

    derivatives = np.zeros(len(values))
    for angle, derivative in zip(numbers, by_angle, strict=True):
        if angle.variable is not None:
            derivatives[angle.variable] += unit * angle.scale * derivative
    return Result(build_seconds, statistics.median(seconds), constant + unit * value, derivatives)


def _operator(terms: dict[Pauli, float], qubit_count: int) -> monoprop.PauliOperator:
    converted = {}
    for term, size in terms.items():
        qubits = list(bits(term.support))
        letters = "".join("IXYZ"[term.letter_at(q)] for q in qubits)
        converted[monoprop.Pauli(letters, qubits)] = size
    return monoprop.PauliOperator(converted, qubit_count)
