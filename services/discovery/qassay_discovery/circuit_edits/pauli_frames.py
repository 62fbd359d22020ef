"""Moves Pauli gates through a skeleton's entanglers, to where they cost nothing.

An X before a CZ is an X and a Z after it. No small turn leads from one spelling to the other, so a
fit keeps whichever it fell into, and would write a plain CZ with five gates around its CX.
"""

import itertools

import numpy as np

from qassay_discovery.circuit_edits.gate_sets import Entangler, around_each, as_written
from qassay_discovery.circuit_edits.skeleton import Skeleton
from qassay_engine.arrays import Complexes

# Bit 0 of an index is an X, and bit 1 a Z.
_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1j], [1j, 0]]])
# The Paulis on two qubits before a CZ, and then those after it that undo them.
_MOVES = [(a, b, a ^ (b & 1) << 1, b ^ (a & 1) << 1) for a in range(4) for b in range(4)]
_ROUNDING = 1e-9


def without_stray_paulis(skeleton: Skeleton, entangler: Entangler) -> Skeleton:
    """Returns an equal skeleton, whose one-qubit gates take no more rotations to write."""
    written = as_written(skeleton, entangler)
    gates = written.arrays()[1]
    before = [turn.conj().T @ _PAULIS @ turn for turn in entangler.before]
    after = [turn @ _PAULIS @ turn.conj().T for turn in entangler.after]
    places = _places_around(written)
    # A move that gains nothing is made if it clears the side that the sweep leaves behind.
    for order, behind in 2 * [(places[::-1], slice(0, 2)), (places, slice(2, 4))]:
        for around in order:
            choices = [paulis @ gates[k] for paulis, k in zip(before, around[:2], strict=True)]
            choices += [gates[k] @ paulis for paulis, k in zip(after, around[2:], strict=True)]
            counts = _rotation_counts(np.array(choices))[range(4), _MOVES]
            best = _MOVES[np.lexsort((counts[:, behind].sum(1), counts.sum(1)))[0]]
            gates[around] = [choice[pauli] for choice, pauli in zip(choices, best, strict=True)]
    steps = around_each(written.with_gates(gates).steps(), entangler.before, entangler.after)
    return Skeleton.from_steps(steps, len(skeleton.last))


def _places_around(skeleton: Skeleton) -> list[list[int]]:
    """Returns, from the last block back, where `arrays` has the gates before it and after it."""
    count, found = len(skeleton.blocks), []
    following = [3 * count + qubit for qubit in range(len(skeleton.last))]
    for place in reversed(range(count)):
        a, b = skeleton.blocks[place].pair
        found.append([3 * place, 3 * place + 1, following[a], following[b]])
        following[a], following[b] = found[-1][:2]
    return found


def _rotation_counts(gates: Complexes) -> np.ndarray:
    """Returns how many turns about X, Y and Z make each gate. A Hadamard counts as one."""
    w, x, z, y = abs(np.einsum("pij,...ji->p...", _PAULIS, gates)) / 2
    axis_count = sum(part > _ROUNDING for part in (x, y, z))
    is_hadamard = w + y + abs(x - z) < _ROUNDING
    gaps = [abs(w * a - b * c) for a, b, c in itertools.permutations((x, y, z))]
    is_two = np.min(gaps, axis=0) < _ROUNDING
    return np.where(axis_count < 2, axis_count, np.where(is_hadamard, 1, 3 - is_two))
