"""Converts Cirq's operators to observable text."""

from collections.abc import Sequence
from typing import Any

import cirq

from qassay_frontends.pauli_sums import invalid_observable, labelled_terms_to_text


def observable_to_text(operator: Any, qubits: Sequence[object]) -> str:
    """Returns the canonical text of a `PauliSum` or `PauliString` on a circuit's sorted qubits.

    Examples:
        >>> a, b = cirq.LineQubit.range(3, 5)
        >>> observable_to_text(cirq.X(b) - 0.5 * cirq.Z(a) * cirq.Z(b), [a, b])
        'X1 - 0.5*Z0*Z1'
    """
    if not isinstance(operator, cirq.PauliSum | cirq.PauliString):
        raise invalid_observable(
            f"The observable is of type {type(operator).__name__}. Give a cirq.PauliSum, a "
            "cirq.PauliString, or text such as 'Z0*Z1'."
        )
    strings = operator if isinstance(operator, cirq.PauliSum) else [operator]
    return labelled_terms_to_text(
        (({qubit: str(gate) for qubit, gate in s.items()}, s.coefficient) for s in strings), qubits
    )
