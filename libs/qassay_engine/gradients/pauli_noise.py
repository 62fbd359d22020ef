"""Reads a circuit's channels as Pauli noise: exactly where it can, and else approximately.

A channel after the last gate on its qubit, such as a biased readout, becomes part of the
observable, which is exact. Relaxation before that also takes letters off a string. That
correlates the strings, so the Pauli class can only leave it out, and estimate what it would add.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.cost import NoisyCost
from qassay_engine.gradients.damping import DampedCost, PauliChannel
from qassay_engine.gradients.lost_letters import LetterLoss
from qassay_engine.gradients.result import Approximation
from qassay_engine.noise.transfers import string_of
from qassay_engine.pauli import Pauli, PauliSum, bits

_ROUNDING = 1e-14
# A channel that takes a letter off with a larger amplitude, such as a reset, is no small error.
_MAX_SHIFT = 0.25
# Final channels may turn the observable into this many times its terms, and this many more.
_TERM_GROWTH = 4
_EXTRA_TERMS = 256


class PauliNoise(NamedTuple):
    """A cost with only Pauli channels, and what was left out to get it, if anything.

    Attributes:
        inexact_channel: The first channel that was approximated.
        losses: Where the approximated channels take letters off, in time order.
    """

    cost: DampedCost
    approximation: Approximation | None = None
    inexact_channel: Gate | None = None
    losses: Sequence[LetterLoss] = ()


class _Parts(NamedTuple):
    """A channel's diagonal, and for each qubit the largest amplitude of losing a letter there.

    Both are None if they change nothing.
    """

    eigenvalues: Floats | None
    shifts: list[float] | None


def read_pauli_noise(cost: NoisyCost) -> PauliNoise | str:
    """Returns the noise as Pauli channels, or a clause that says why it is nothing like them."""
    circuit = cost.circuit
    final, observable = _absorb_final_channels(circuit, cost.observable)
    parts: dict[int, _Parts | None] = {}
    channels, losses, inexact = [], [], None
    # A rotation by a random angle ends a stretch. Within one, the amplitudes of losses add up.
    stretches: defaultdict[int, list[float]] = defaultdict(lambda: [0.0])
    for index, gate in enumerate(circuit.gates):
        if gate.name != CHANNEL:
            if inexact and any(angle.variable is not None for angle in gate.angles):
                for qubit in gate.all_qubits:
                    stretches[qubit].append(0.0)
            continue
        if index in final:
            continue
        assert gate.array is not None
        if id(gate.array) not in parts:
            parts[id(gate.array)] = _split(gate.array.real)
        if (found := parts[id(gate.array)]) is None:
            return f"{gate.describe()} is neither a Pauli channel nor weak relaxation"
        if found.eigenvalues is not None:
            channels.append(PauliChannel(index, gate.qubits, found.eigenvalues))
        for qubit, shift in zip(gate.qubits, found.shifts or (), strict=False):
            # The weights of a stretch add up to the square of its summed amplitude.
            losses.append(LetterLoss(index, qubit, shift * (shift + 2 * stretches[qubit][-1])))
            stretches[qubit][-1] += shift
            inexact = inexact or gate
    approximation = _estimate_error(list(stretches.values()), cost) if inexact else None
    return PauliNoise(
        DampedCost(cost.without_channels(observable), channels), approximation, inexact, losses
    )


def _split(matrix: Floats) -> _Parts | None:
    """Returns a channel's parts, unless it does more than damp strings and take letters off."""
    matrix = np.where(abs(matrix) > _ROUNDING, matrix, 0.0)
    diagonal = matrix.diagonal().copy()
    eigenvalues = diagonal if abs(diagonal - 1).max() > _ROUNDING else None
    rows, columns = np.nonzero(matrix - np.diag(diagonal))
    if not len(rows):
        return _Parts(eigenvalues, None)
    shifts = []
    for k in range((len(matrix).bit_length() - 1) // 2):
        seen, held = rows >> 2 * k & 3, columns >> 2 * k & 3
        if ((seen != held) & (held != 0)).any():
            return None
        shifts.append(float(abs(matrix[rows, columns][seen != held]).max(initial=0)))
    return _Parts(eigenvalues, shifts) if max(shifts) <= _MAX_SHIFT else None


def _absorb_final_channels(circuit: Circuit, observable: PauliSum) -> tuple[set[int], PauliSum]:
    """Returns the positions of the final channels that are not Pauli, and what they measure.

    It leaves them all in place if the observable would grow too much.
    """
    maps: dict[int, Floats] = {}
    positions = defaultdict(list)
    closed: set[int] = set()
    for index in reversed(range(len(circuit.gates))):
        gate = circuit.gates[index]
        if gate.name != CHANNEL or len(gate.qubits) > 1:
            closed.update(gate.all_qubits)
        elif (qubit := gate.qubits[0]) not in closed:
            assert gate.array is not None
            maps[qubit] = maps.get(qubit, np.eye(4)) @ gate.array.real
            positions[qubit].append(index)
    maps = {q: m for q, m in maps.items() if abs(m - np.diag(m.diagonal())).max() > _ROUNDING}
    absorbed: defaultdict[Pauli, float] = defaultdict(float)
    limit = _TERM_GROWTH * len(observable) + _EXTRA_TERMS
    mask = sum(1 << qubit for qubit in maps)
    for pauli, coefficient in observable.items():
        terms = [(pauli.on(~mask), coefficient)]
        for qubit in bits(pauli.support & mask):
            row = maps[qubit][pauli.letter_at(qubit)].tolist()
            letters = [(string_of(k, (qubit,)), a) for k, a in enumerate(row) if abs(a) > _ROUNDING]
            terms = [(term.times(letter)[1], c * a) for term, c in terms for letter, a in letters]
            if len(terms) > limit:
                return set(), observable
        for term, c in terms:
            absorbed[term] += c
        if len(absorbed) > limit:
            return set(), observable
    final = {index for qubit in maps for index in positions[qubit]}
    return final, {pauli: c for pauli, c in absorbed.items() if c}


def _estimate_error(stretches: list[list[float]], cost: NoisyCost) -> Approximation:
    """Estimates what relaxation adds, given each qubit's summed amplitude in each stretch.

    A string that has lost a letter interferes with others to first order. To second order it may
    have lost its only letter, and then counts in full, however small the rest of the variance is.
    """
    largest = max(map(max, stretches))
    floor = cost.scale * max(sum(shift**2 for shift in own) for own in stretches)
    return Approximation(
        "Relaxation and any other bias towards one state were left out of the noise, and only its "
        "damping of each Pauli string was kept. That is estimated to change a variance by about "
        f"{200 * largest:.2g}% plus {floor:.2g}, and the mean cost by {largest * cost.size:.2g}. "
        "These estimates are not bounds.",
        relative_error=2 * largest,
        absolute_error=floor,
    )
