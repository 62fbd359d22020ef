"""Groups an observable's terms so that one circuit measures each group."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

_SIGNS_AT_ONCE = 1 << 20
# Two bits for each letter: which one it is, and whether it is any but I.
_LETTER_BITS = str.maketrans("IXYZ", "0123")
_SUPPORT_BITS = str.maketrans("IXYZ", "0333")


@dataclass
class TermGroup:
    """Pauli strings that agree with `basis` wherever they are not I. Qubit 0 is rightmost."""

    basis: str
    terms: dict[str, float] = field(default_factory=dict)

    def moments(
        self, outcomes: NDArray[np.uint8], counts: NDArray[np.int64]
    ) -> tuple[float, float]:
        """Returns the sum's mean, and its variance per shot, with the covariances of its terms.

        Args:
            outcomes: A row of bits for each outcome. The first columns are the qubits, in the
                order of a Pauli string's letters.
            counts: The shots that gave each row.
        """
        support = np.array([[letter != "I" for letter in term] for term in self.terms], float)
        coefficients = np.array(list(self.terms.values()))
        sums = np.empty(len(counts))
        at_once = max(_SIGNS_AT_ONCE // len(support), 1)
        for start in range(0, len(counts), at_once):
            rows = slice(start, start + at_once)
            signs = 1 - 2 * (outcomes[rows, : len(self.basis)] @ support.T % 2)
            sums[rows] = signs @ coefficients
        mean = float(counts @ sums / counts.sum())
        return mean, float(counts @ (sums - mean) ** 2 / counts.sum())


def group_terms(observable: Mapping[str, complex]) -> list[TermGroup]:
    """Puts each term in the first group that it fits, and moves that group to the end.

    This is Qsolve's order, which decides the circuits that are sent and their seeds.

    Examples:
        >>> [group.basis for group in group_terms({"II": 2, "ZI": 1, "XX": 1, "IZ": 1})]
        ['XX', 'ZZ']
    """
    groups: dict[tuple[int, int], TermGroup] = {}
    for term, coefficient in observable.items():
        if letters := set(term) - set("IXYZ"):
            raise ValueError(f"Write observables with I, X, Y and Z only, not {sorted(letters)}.")
        bits, support = _as_bits(term)
        fitting = next(((b, s) for b, s in groups if not (b ^ bits) & s & support), None)
        group = TermGroup(term) if fitting is None else groups.pop(fitting)
        group.basis = "".join(b if a == "I" else a for a, b in zip(term, group.basis, strict=True))
        group.terms[term] = float(coefficient.real)
        groups[_as_bits(group.basis)] = group
    return list(groups.values())


def _as_bits(term: str) -> tuple[int, int]:
    return int(term.translate(_LETTER_BITS), 4), int(term.translate(_SUPPORT_BITS), 4)
