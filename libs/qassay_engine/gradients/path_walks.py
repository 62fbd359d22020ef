"""The tables of gates and channels that Pauli paths are walked through, and the compiled loops."""

from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Flags, Floats, Integers, Words
from qassay_engine.bit_matrix import bit_positions
from qassay_engine.compiling import inner, kernel
from qassay_engine.cost import Cost
from qassay_engine.gradients.damping import DampedCost
from qassay_engine.pauli import PauliSum, bits
from qassay_engine.statevector.vectors import lowest_bit

# A cone is traced only through those blocks of gates that touch one of its qubits.
_BLOCK_GATES = 32


class GateTable(NamedTuple):
    """Rotations from last to first. Factors starts[g] to starts[g + 1] make up g's axis."""

    starts: Integers
    qubits: Integers
    has_x: Flags
    has_z: Flags
    parameters: Integers  # -1 for a Clifford quarter turn.
    factors: Floats  # The squared scale of a weight, and 0 for a data input.
    first_blocks: Integers  # For each qubit, the first block of gates that touches it, or -1.
    next_blocks: Integers  # For each factor, the block of the next one on its qubit, or -1.
    gate_indices: Integers


class ChannelTable(NamedTuple):
    """Pauli channels from last to first."""

    stops: Integers  # How many of the gates a path has passed when it meets each.
    qubits: Integers  # qubits[channel, k]. Past a channel's own, it is -1.
    starts: Integers  # Where its eigenvalues start.
    eigenvalues: Floats


NO_CHANNELS = ChannelTable(
    np.zeros(0, np.int64), np.zeros((0, 1), np.int64), np.zeros(0, np.int64), np.zeros(0)
)


def tabulate_gates(cost: Cost) -> GateTable:
    # Half turns only change signs, which a second moment does not see.
    rotations = [
        rotation
        for rotation in reversed(cost.lowered.local_rotations)
        if rotation.angle.variable is not None or (rotation.quarter_turns or 0) % 2
    ]
    factors = [
        (q, r.axis.x >> q & 1, r.axis.z >> q & 1) for r in rotations for q in bits(r.axis.support)
    ]
    qubits, has_x, has_z = np.array(factors, np.int64).reshape(-1, 3).T
    parameters = np.array(
        [-1 if r.angle.variable is None else r.angle.variable for r in rotations], int
    )
    scales = np.array([r.angle.scale for r in rotations], float)
    starts = np.cumsum([0, *(r.axis.support.bit_count() for r in rotations)])
    blocks = np.repeat(np.arange(len(rotations)) // _BLOCK_GATES, np.diff(starts)).tolist()
    upcoming = [-1] * cost.lowered.circuit.qubit_count
    next_blocks = np.empty(len(factors), np.int64)
    for k, (qubit, _, _) in reversed(list(enumerate(factors))):
        next_blocks[k], upcoming[qubit] = upcoming[qubit], blocks[k]
    return GateTable(
        starts,
        qubits.copy(),
        has_x.astype(bool),
        has_z.astype(bool),
        parameters,
        scales**2 * (parameters < cost.lowered.circuit.weight_count),
        np.array(upcoming, np.int64),
        next_blocks,
        np.array([rotation.gate_index for rotation in rotations], np.int64),
    )


def tabulate_channels(cost: DampedCost, gates: GateTable) -> ChannelTable:
    channels = cost.channels[::-1]
    width = max(len(channel.qubits) for channel in channels)
    return ChannelTable(
        np.searchsorted(-gates.gate_indices, [-channel.gate_index for channel in channels]),
        np.array([(*channel.qubits, *[-1] * width)[:width] for channel in channels], np.int64),
        np.cumsum([0, *(len(channel.eigenvalues) for channel in channels[:-1])]),
        np.concatenate([channel.eigenvalues for channel in channels]),
    )


def cone_of_paths(terms: PauliSum, gates: GateTable, qubit_count: int) -> tuple[Integers, Integers]:
    """Returns the gates that some terms' paths may anticommute with, and a row for each qubit.

    The qubits that no path reaches share row 0, as does the qubit -1.
    """
    reach = np.zeros((2, qubit_count + 1), bool)
    cone = np.empty(len(gates.parameters), np.int64)
    due = np.zeros(len(cone) // _BLOCK_GATES + 2, bool)  # The last stands for no block.
    x, z = (reduce(or_, masks) for masks in zip(*terms, strict=True))
    reach[0, bit_positions(x)] = reach[1, bit_positions(z)] = True
    due[gates.first_blocks[bit_positions(x | z)]] = True
    count = _trace_cone(gates, reach[0], reach[1], due, cone)
    reached = reach.any(axis=0)
    return cone[:count], np.where(reached, np.cumsum(reached), 0)


@kernel
def _trace_cone(
    gates: GateTable, may_have_x: Flags, may_have_z: Flags, due: Flags, cone: Integers
) -> int:
    starts, qubits, has_x, has_z, parameters, _, _, next_blocks, _ = gates
    count = 0
    for block in range(len(due) - 1):
        if not due[block]:
            continue
        for gate in range(block * _BLOCK_GATES, min((block + 1) * _BLOCK_GATES, len(parameters))):
            reached = False
            for k in range(starts[gate], starts[gate + 1]):
                reached |= (has_x[k] & may_have_z[qubits[k]]) | (has_z[k] & may_have_x[qubits[k]])
            cone[count] = gate
            count += reached
            for k in range(starts[gate], starts[gate + 1]):
                may_have_x[qubits[k]] |= reached & has_x[k]
                may_have_z[qubits[k]] |= reached & has_z[k]
                due[next_blocks[k]] |= may_have_x[qubits[k]] | may_have_z[qubits[k]]
    return count


@kernel
def walk(
    gates: GateTable,
    cone: Integers,
    rows: Integers,
    x: Words,
    z: Words,
    coins: Words,
    moved: Words,
    channels: ChannelTable,
    amplitudes: Floats,
) -> None:
    """Advances the paths, and replaces each row of coins by the paths that anticommuted.

    The channels multiply each path's amplitude. They name rows, and positions in the cone.
    """
    starts, qubits, has_x, has_z, parameters, _, _, _, _ = gates
    none, every = np.uint64(0), ~np.uint64(0)
    toss = channel = 0
    for position in range(len(cone) + 1):
        while channel < len(channels.stops) and channels.stops[channel] == position:
            _damp(channels, channel, x, z, amplitudes)
            channel += 1
        if position == len(cone):
            break
        gate = cone[position]
        for word in range(len(moved)):
            moved[word] = none
        for k in range(starts[gate], starts[gate + 1]):
            row = rows[qubits[k]]
            if_x = every if has_x[k] else none
            if_z = every if has_z[k] else none
            for word in range(len(moved)):
                moved[word] ^= (z[row, word] & if_x) ^ (x[row, word] & if_z)
        if parameters[gate] >= 0:
            for word in range(len(moved)):
                coins[toss, word], moved[word] = moved[word], moved[word] & coins[toss, word]
            toss += 1
        for k in range(starts[gate], starts[gate + 1]):
            row = rows[qubits[k]]
            if_x = every if has_x[k] else none
            if_z = every if has_z[k] else none
            for word in range(len(moved)):
                x[row, word] ^= moved[word] & if_x
                z[row, word] ^= moved[word] & if_z


@inner
def _damp(channels: ChannelTable, channel: int, x: Words, z: Words, amplitudes: Floats) -> None:
    _, rows, starts, eigenvalues = channels
    for word in range(x.shape[1]):
        touched = np.int64(0)
        for k in range(rows.shape[1]):
            touched |= np.int64(x[rows[channel, k], word] | z[rows[channel, k], word])
        while touched:
            bit = np.int64(lowest_bit(touched))
            touched &= touched - 1
            index = starts[channel]
            for k in range(rows.shape[1]):
                has_x = np.int64(x[rows[channel, k], word]) >> bit & 1
                has_z = np.int64(z[rows[channel, k], word]) >> bit & 1
                index += (has_x ^ 3 * has_z) << 2 * k
            amplitudes[64 * word + bit] *= eigenvalues[index]


@kernel
def pick_paths(coins: Words, paths: Integers, picked: Words) -> None:
    """Packs the coins of some paths side by side."""
    for toss in range(len(coins)):
        for word in range(picked.shape[1]):
            packed = np.uint64(0)
            for bit in range(np.uint64(min(len(paths) - 64 * word, 64))):
                path = np.uint64(paths[np.uint64(64 * word) + bit])
                coin = coins[toss, path >> np.uint64(6)] >> (path & np.uint64(63))
                packed |= (coin & np.uint64(1)) << bit
            picked[toss, word] = packed


@kernel
def add_hits(
    anticommuted: Words, squares: Floats, factors: Floats, hits: Floats, by_path: Floats
) -> None:
    """Adds each path's squared amplitude to its rotations' hits, and the square of that too."""
    for toss in range(len(anticommuted)):
        first = second = 0.0
        for word in range(anticommuted.shape[1]):
            paths = np.int64(anticommuted[toss, word])
            while paths:
                path = 64 * word + np.int64(lowest_bit(paths))
                paths &= paths - 1
                first += squares[path]
                second += squares[path] * squares[path]
                by_path[path] += factors[toss] * squares[path]
        hits[0, toss] += first
        hits[1, toss] += second
