"""Turns a framework's channels into transfer matrices."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.channels import MAX_CHANNEL_QUBITS, is_channel, transfer_matrix
from qassay_engine.errors import QassayError
from qassay_frontends.refusals import refuse
from qassay_frontends.steps import GateStep

_TOLERANCE = 1e-5
_CX = np.eye(4, dtype=complex)[[0, 3, 2, 1]]
# Each of these swaps its letter with X, and is its own inverse.
_TO_X = {"Y": np.array([[0, 1 - 1j], [1 + 1j, 0]]), "Z": np.array([[1, 1], [1, -1]], complex)}


def trained_strength(name: str) -> QassayError:
    return refuse(
        f"The strength of the channel '{name:.80}' depends on a weight, and only gates can be "
        "trained. Give it a fixed number."
    )


def check_channel_width(name: str, qubit_count: int) -> None:
    if qubit_count > MAX_CHANNEL_QUBITS:
        raise refuse(
            f"The channel '{name:.80}' is on {qubit_count} qubits, and the most is "
            f"{MAX_CHANNEL_QUBITS}. Write it as narrower channels."
        )


def kraus_matrix(name: str, operators: Sequence[Any], qubit_count: int) -> Floats:
    """Returns the transfer matrix of Kraus operators whose qubit j is bit j of an index.

    Raises:
        QassayError: `unsupported_gate` if they are too wide, or are no channel.
    """
    check_channel_width(name, qubit_count)
    fits = len(operators) and all(np.shape(one) == (2**qubit_count,) * 2 for one in operators)
    matrix = transfer_matrix(np.array(operators, dtype=complex)) if fits else None
    if matrix is None or not is_channel(matrix, _TOLERANCE):
        raise refuse(
            f"The channel '{name:.80}' does not keep the trace of a state of {qubit_count} "
            "qubit(s). Keep its probabilities from 0 to 1, and make the sum of K†K the identity."
        )
    # Rounding errors would hide that a channel is a Pauli one, and vary between machines.
    return matrix.round(14) + 0.0


def pauli_flip(letters: str, qubits: Sequence[int], probability: float) -> list[GateStep]:
    """Returns channels that apply a Pauli string of any length with some probability."""
    if not 0 <= probability <= 1:
        raise refuse(f"A Pauli error's probability must be from 0 to 1, and is {probability:g}.")
    factors = [(letter, q) for letter, q in zip(letters, qubits, strict=True) if letter != "I"]
    if not factors:
        return []
    keep = 1 - 2 * probability
    if len(factors) < MAX_CHANNEL_QUBITS:
        signs = ([1 if other in ("I", own) else -1 for other in "IXYZ"] for own, _ in factors[::-1])
        product: Any = reduce(np.kron, map(np.array, signs))
        matrix = np.diag(np.where(product > 0, 1, keep))
        return [GateStep("channel", matrix, tuple(qubit for _, qubit in factors))]
    # Cliffords, written as channels, turn a long string into X on its first qubit, and back.
    first = factors[0][1]
    turns: list[tuple[Any, tuple[int, ...]]]
    turns = [(_TO_X[letter] / math.sqrt(2), (q,)) for letter, q in factors if letter != "X"]
    turns += [(_CX, (first, qubit)) for _, qubit in factors[1:]]
    steps = [GateStep("channel", transfer_matrix(u[None]).round(), own) for u, own in turns]
    return [*steps, *pauli_flip("X", [first], probability), *reversed(steps)]
