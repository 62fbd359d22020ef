"""Rewrites a cost's circuit as blocks: runs of rotations that keep to one pair of qubits."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, pairwise, permutations
from math import pi
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.cost import Cost
from qassay_engine.lowering import PreparedState, Rotation
from qassay_engine.pauli import Pauli, bits
from qassay_engine.reduction import conjugated
from qassay_engine.synthesis import unitary_factors
from qassay_engine.wide.interface import TooCostlyError

# Each control doubles a gate's rotations, and each prepared qubit quadruples a state's.
_MAX_CONTROLS = 6
_MAX_PREPARED_QUBITS = 4
# Every order of a rotation's qubits is tried, up to this many qubits.
_MAX_PERMUTED_QUBITS = 4


class Block(NamedTuple):
    """Rotations on one or two qubits.

    Attributes:
        rotations: In time order, as (the first qubit's letter, the second's, the angle). A letter
            is a position in IXZY.
    """

    qubits: tuple[int, ...]
    rotations: list[tuple[int, int, Angle]]


def letter_at(pauli: Pauli, qubit: int) -> int:
    """Returns the position in IXZY of a string's letter on a qubit."""
    return (pauli.x >> qubit & 1) + 2 * (pauli.z >> qubit & 1)


def blocks_of(cost: Cost) -> list[Block]:
    """Returns blocks that give the same cost from |0⟩, in time order.

    Raises:
        TooCostlyError: A gate has too many controls, or a prepared state too many qubits.
    """
    rotations = [r for state in cost.lowered.prepared for r in _preparation(state)]
    rotations += cost.lowered.local_rotations
    cone = _light_cone(rotations, cost.observable)
    meetings: Counter[tuple[int, ...]] = Counter(
        pair
        for rotation in cone
        if rotation.axis.support.bit_count() <= _MAX_PERMUTED_QUBITS
        for pair in combinations(bits(rotation.axis.support), 2)
    )
    return fuse(
        block for rotation in cone for block in _on_pairs(rotation.axis, rotation.angle, meetings)
    )


def fuse(blocks: Iterable[Block]) -> list[Block]:
    """Joins each block to the one before it on its qubits, if that one covers them all.

    So a block on one qubit is left only where it is the first on that qubit.
    """
    fused: list[Block] = []
    latest: dict[int, Block] = {}
    for qubits, rotations in blocks:
        last = latest.get(qubits[0])
        if last is None or last is not latest.get(qubits[-1]):
            last = Block(qubits, [])
            fused.append(last)
            latest.update(dict.fromkeys(qubits, last))
        if last.qubits[0] != qubits[0]:
            rotations = [(second, first, angle) for first, second, angle in rotations]
        last.rotations.extend(rotations)
    return fused


def _preparation(state: PreparedState) -> list[Rotation]:
    if len(state.qubits) > _MAX_PREPARED_QUBITS:
        raise TooCostlyError(
            f"a state is prepared on {len(state.qubits)} qubits at once, "
            f"and the limit is {_MAX_PREPARED_QUBITS}"
        )
    # The first column of this unitary is the state, up to a phase.
    unitary, _ = np.linalg.qr(state.amplitudes[:, None], mode="complete")
    return [
        Rotation(
            Pauli.from_letters(factor.letters, [state.qubits[j] for j in factor.targets]),
            factor.angle,
            state.gate_index,
            tuple((-1, Pauli(z=1 << state.qubits[j])) for j in factor.controls),
        )
        for factor in unitary_factors(unitary)
    ]


def _light_cone(rotations: list[Rotation], strings: Iterable[Pauli]) -> list[Rotation]:
    """Returns, without controls, the rotations that may fail to commute with what is measured."""
    x = z = 0
    for string in strings:
        x, z = x | string.x, z | string.z
    kept = []
    for rotation in reversed(rotations):
        if len(rotation.controls) > _MAX_CONTROLS:
            raise TooCostlyError(
                f"a gate has {len(rotation.controls)} controls, and the limit is {_MAX_CONTROLS}"
            )
        for plain in rotation.without_controls() if rotation.controls else [rotation]:
            if plain.axis.x & z or plain.axis.z & x:
                kept.append(plain)
                x, z = x | plain.axis.x, z | plain.axis.z
    return kept[::-1]


def _on_pairs(axis: Pauli, angle: Angle, meetings: Counter[tuple[int, ...]]) -> Iterator[Block]:
    """Yields a rotation as blocks, between quarter turns that shorten its axis to two qubits.

    The turns follow the pairs of qubits that most often meet in the circuit's rotations.
    """
    path = tuple(bits(axis.support))
    if 2 < len(path) <= _MAX_PERMUTED_QUBITS:
        path = max(
            permutations(path),
            key=lambda order: sum(meetings[min(pair), max(pair)] for pair in pairwise(order)),
        )
    sign, turns = 1, []
    for dropped, kept in pairwise(path[:-1]):
        clashing = Pauli(z=1 << kept) if axis.x >> kept & 1 else Pauli(x=1 << kept)
        _, turn = axis.on(1 << dropped).times(clashing)
        sign, axis = conjugated(turn, sign, axis)
        turns.append(turn)
    yield from (_block(turn, Angle(pi / 2)) for turn in turns)
    yield _block(axis, angle if sign == 1 else angle.times(-1))
    yield from (_block(turn, Angle(-pi / 2)) for turn in reversed(turns))


def _block(axis: Pauli, angle: Angle) -> Block:
    qubits = tuple(bits(axis.support))
    second = letter_at(axis, qubits[1]) if len(qubits) == 2 else 0
    return Block(qubits, [(letter_at(axis, qubits[0]), second, angle)])
