"""Estimates what relaxation adds to the mean variance, by following a few Pauli paths.

A path that loses its only letter ends at once, and then counts in full for each weight that it
has met. Most paths have spread over many qubits by the time that they meet a long run of errors,
so the mean variance gains far less than the one parameter that is worst placed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.cost import Cost
from qassay_engine.draws import side_generator
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import IDENTITY, bits
from qassay_engine.reduction import in_time_order

_PATH_COUNT = 4096
_PURPOSE = 41


class LetterLoss(NamedTuple):
    """A place where relaxation can take a qubit's letter off, and the weight of that branch."""

    gate_index: int
    qubit: int
    weight: float


def added_mean_variance(cost: Cost, losses: Sequence[LetterLoss], seed: int) -> float:
    """Returns the estimate for a cost in the Pauli class.

    It errs upwards: no path is damped, any letter may be lost, terms that share a qubit add up
    in phase, and each other letter of a string only halves its chance to count.
    """
    circuit, generator = cost.circuit, side_generator(seed, _PURPOSE)
    terms = [(pauli, abs(c)) for pauli, c in cost.observable.items() if pauli != IDENTITY and c]
    if not terms:
        return 0.0
    on_qubit = np.zeros(circuit.qubit_count)
    for pauli, size in terms:
        on_qubit[list(bits(pauli.support))] += size
    shares = np.array([size * on_qubit[list(bits(pauli.support))].max() for pauli, size in terms])
    picks = np.sort(generator.choice(len(terms), _PATH_COUNT, p=shares / shares.sum()))
    x, z = np.zeros((2, circuit.qubit_count, _PATH_COUNT), bool)
    for k in set(picks.tolist()):
        x[list(bits(terms[k][0].x))] |= picks == k
        z[list(bits(terms[k][0].z))] |= picks == k
    lengths, hits, total = (x | z).sum(axis=0), np.zeros(_PATH_COUNT), 0.0
    chances = 2.0 ** (1 - np.arange(circuit.qubit_count + 1))
    for step in reversed(in_time_order(cost.lowered.local_rotations, losses)):
        if not isinstance(step, Rotation):
            met = np.flatnonzero(x[step.qubit] | z[step.qubit])
            total += step.weight * float((hits[met] * chances[lengths[met]]).sum())
            continue
        _, scale, variable = step.angle
        if variable is None and not (step.quarter_turns or 0) % 2:
            continue
        xs, zs, qubits = (list(bits(m)) for m in (step.axis.x, step.axis.z, step.axis.support))
        moved = np.logical_xor.reduce([*z[xs], *x[zs]])
        if variable is not None:
            hits += moved * (scale**2 if variable < circuit.weight_count else 0)
            moved &= generator.random(_PATH_COUNT) < 0.5
        lengths -= (x[qubits] | z[qubits]).sum(axis=0)
        x[xs] ^= moved
        z[zs] ^= moved
        lengths += (x[qubits] | z[qubits]).sum(axis=0)
    return float(shares.sum()) * total / _PATH_COUNT / circuit.weight_count
