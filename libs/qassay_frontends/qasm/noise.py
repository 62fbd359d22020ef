"""Reads Amazon Braket's pragma `noise`."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qassay_engine.channels import depolarizing
from qassay_frontends.kraus import kraus_matrix, trained_strength
from qassay_frontends.qasm.gates import braket_matrix
from qassay_frontends.refusals import counted, fault
from qassay_frontends.steps import GateStep
from qassay_frontends.symbols import Symbol


def _pauli_channel(x: float, y: float, z: float) -> Any:
    if x + y + z > 1 + 1e-12:
        raise fault(
            f"The probabilities of `pauli_channel` add up to {x + y + z:g}, which is over 1."
        )
    return np.diag([1, 1 - 2 * (y + z), 1 - 2 * (x + z), 1 - 2 * (x + y)])


def _damping(gamma: float, ground: float = 1.0) -> Any:
    matrix = np.diag([1, math.sqrt(1 - gamma), math.sqrt(1 - gamma), 1 - gamma])
    matrix[3, 0] = gamma * (2 * ground - 1)
    return matrix


def _two_qubit_dephasing(chance: float) -> Any:
    keeps = np.kron([1, 0, 0, 1], [1, 0, 0, 1])
    return np.diag(np.where(keeps, 1, 1 - 4 * chance / 3))


# Each channel's qubits and numbers, and its transfer matrix. As in Braket, a probability is that
# of any error at all.
_CHANNELS: dict[str, tuple[int, int, Callable[..., Any]]] = {
    "bit_flip": (1, 1, lambda p: _pauli_channel(p, 0, 0)),
    "phase_flip": (1, 1, lambda p: _pauli_channel(0, 0, p)),
    "pauli_channel": (1, 3, _pauli_channel),
    "depolarizing": (1, 1, lambda p: depolarizing(4 * p / 3, 1)),
    "two_qubit_depolarizing": (2, 1, lambda p: depolarizing(16 * p / 15, 2)),
    "two_qubit_dephasing": (2, 1, _two_qubit_dephasing),
    "amplitude_damping": (1, 1, _damping),
    "generalized_amplitude_damping": (1, 2, _damping),
    "phase_damping": (1, 1, lambda gamma: np.diag([1, *[math.sqrt(1 - gamma)] * 2, 1])),
}


def noise_steps(name: str, numbers: Sequence[Any], qubits: Sequence[int]) -> list[GateStep]:
    """Returns a named channel. One for a single qubit acts on each that is given."""
    if name not in _CHANNELS:
        raise fault(f"Braket has no noise '{name:.80}'. Use kraus, {', '.join(_CHANNELS)}.")
    width, count, matrix_of = _CHANNELS[name]
    if len(numbers) != count or (width > 1 and len(qubits) != width):
        raise fault(
            f"The noise `{name}` takes {counted(count, 'number')} and {counted(width, 'qubit')}, "
            f"but has {len(numbers)} and {len(qubits)}."
        )
    for number in numbers:
        if isinstance(number, Symbol):
            raise trained_strength(name)
        if not 0 <= number <= 1:
            raise fault(f"A probability of `{name}` must be from 0 to 1, and is {number:g}.")
    matrix = matrix_of(*map(float, numbers)).astype(float)
    places = range(0, len(qubits), width)
    return [GateStep("channel", matrix, tuple(qubits[k : k + width])) for k in places]


def kraus_step(text: str, qubits: Sequence[int]) -> GateStep:
    """Returns the channel of some matrices, written without spaces and highest qubit first."""
    operators = [braket_matrix(rows) for rows in text.split("]],[[")]
    return GateStep("channel", kraus_matrix("kraus", operators, len(qubits)), tuple(qubits[::-1]))
