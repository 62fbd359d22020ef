"""Reads Qiskit's and Aer's channels, as instructions and as the errors of a noise model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.channels import MAX_CHANNEL_QUBITS
from qassay_frontends.kraus import check_channel_width, kraus_matrix, pauli_flip
from qassay_frontends.steps import GateStep


def channel_steps(operation: Any) -> list[GateStep] | None:
    """Returns an instruction's channels on its own qubits, or None if it is no noise."""
    width = getattr(operation, "num_qubits", 0)
    qubits = tuple(range(width))
    if getattr(operation, "name", "") == "kraus" and operation.definition is None:
        return [GateStep("channel", kraus_matrix("kraus", operation.params, width), qubits)]
    if (error := getattr(operation, "_quantum_error", None)) is None:
        return None
    if hasattr(error, "generators") and width >= MAX_CHANNEL_QUBITS:
        chances = (1 - np.exp(-2 * error.rates)) / 2
        labels = (pauli.to_label().lstrip("-i")[::-1] for pauli in error.generators)
        flips = zip(labels, chances, strict=True)
        return [step for letters, p in flips for step in pauli_flip(letters, qubits, p)]
    return [GateStep("channel", error_matrix(error), qubits)]


def error_matrix(error: Any) -> Floats:
    """Returns the transfer matrix of one of Aer's errors."""
    name, width = type(error).__name__, error.num_qubits
    check_channel_width(name, width)
    # `Kraus` would leave out the operators of weight below 1e-8.
    superoperator = error.to_quantumchannel().data.reshape([2**width] * 4)
    weights, vectors = np.linalg.eigh(superoperator.transpose(1, 3, 0, 2).reshape(4**width, -1))
    operators: Sequence[Any] = [
        abs(weight) ** 0.5 * vector.reshape(2**width, -1)
        for weight, vector in zip(weights, vectors.T, strict=True)
        if abs(weight) > 1e-15
    ]
    return kraus_matrix(name, operators, width)
