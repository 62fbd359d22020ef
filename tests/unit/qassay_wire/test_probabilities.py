"""Observables that are shown as the probability of a bit string."""

import itertools

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

from qassay._report.provenance import observable_text
from qassay_wire.observables import abbreviated, as_probability, shown_terms, term_count


def text_of(diagonal, qubits):
    terms = SparsePauliOp.from_operator(np.diag(diagonal)).to_sparse_list()
    return " ".join(
        f"{'-' if size.real < 0 else '+'} {abs(size)} " + " ".join(f"Z{qubits[k]}" for k in places)
        for _, places, size in terms
    )


@pytest.mark.parametrize(
    ("constant", "factor", "state", "qubits", "expected"),
    [
        (1, -1, 0, range(5), "1 - P(00000 on qubits 0 to 4)"),
        (0, 1, 0b0011, [1, 2, 5, 9], "P(1100 on qubits 1, 2, 5, 9)"),
        (0, -2.5, 0b1110, range(4), "-2.5*P(0111 on qubits 0 to 3)"),
        (-1, 16, 0b0001, range(4), "-1 + 16*P(1000 on qubits 0 to 3)"),
    ],
)
def test_a_projector_is_shown_as_a_probability(constant, factor, state, qubits, expected):
    diagonal = constant + factor * np.eye(2 ** len(qubits))[state]
    assert as_probability(text_of(diagonal, qubits)) == expected


def test_no_other_diagonal_observable_is():
    rng = np.random.default_rng(0)
    nearly = np.eye(16)[3] + 1e-3 * np.eye(16)[5]
    for diagonal in [nearly, *rng.normal(size=(5, 16)), *rng.choice([-1.0, 1.0], (20, 16))]:
        is_projector = min(np.sum(diagonal > 0), np.sum(diagonal < 0)) == 1 and diagonal.all()
        assert (as_probability(text_of(diagonal, range(4))) is not None) == is_projector


def test_a_projector_that_is_too_long_to_keep_is_still_shown_as_a_probability():
    qubits = range(0, 140, 10)
    text = "1 " + " ".join(
        f"{'+' if 'Z10' in letters else '-'} {2.0**-14} {' '.join(letters)}"
        for letters in itertools.product(*(["", f"Z{q}"] for q in qubits))
    )
    short = abbreviated(text)
    where = ", ".join(map(str, qubits))
    assert observable_text(short) == f"1 - P(01000000000000 on qubits {where})"
    assert term_count(short) == 2**14 + 1 and text.startswith(shown_terms(short))
    assert "P(" not in observable_text(abbreviated(text + " + 0.001 Z0"))
