"""The state that the generated group acts on: |0…0⟩, after any preparation and fixed rotations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lie.steps import FixedRotation, TooLargeError
from qassay_engine.lie.strings import StringAlgebra
from qassay_engine.lowering import PreparedState
from qassay_engine.pauli import Pauli, bits, support_of

_MOST_QUBITS = 18


@dataclass(frozen=True)
class _StateFactor:
    """Qubits that are entangled with no others."""

    support: int
    prepared: tuple[PreparedState, ...]
    rotations: tuple[FixedRotation, ...]

    def pack(self, mask: int) -> int:
        """Returns a mask's bits on these qubits, moved next to each other."""
        return sum(
            1 << (self.support & (1 << q) - 1).bit_count() for q in bits(mask & self.support)
        )

    def amplitudes(self, budget: TimeBudget) -> Complexes:
        if (count := self.support.bit_count()) > _MOST_QUBITS:
            raise TooLargeError(
                f"The fixed gates before the parameters entangle {count} qubits, and the state's "
                f"purity is computed only up to {_MOST_QUBITS}."
            )
        indices = np.arange(1 << count)
        state, free = np.ones(1 << count, complex), (1 << count) - 1
        for part in self.prepared:
            own = np.zeros_like(indices)
            for place, qubit in enumerate(part.qubits):
                own |= (indices & self.pack(1 << qubit) != 0) << place
                free ^= self.pack(1 << qubit)
            state *= part.amplitudes[own]
        state[indices & free != 0] = 0
        for axis, angle in self.rotations:
            budget.check("Preparing the initial state")
            x, z = self.pack(axis.x), self.pack(axis.z)
            signs = 1.0 - 2.0 * (np.bitwise_count(indices & z) & 1)
            image = 1j ** ((x & z).bit_count() % 4) * (signs * state)[indices ^ x]
            state = math.cos(angle / 2) * state - 1j * math.sin(angle / 2) * image
        return np.asarray(state / np.linalg.norm(state))


class InitialState:
    """A product of small statevectors, with |0⟩ on every other qubit."""

    def __init__(
        self, prepared: Sequence[PreparedState], rotations: Sequence[FixedRotation]
    ) -> None:
        factors = [_StateFactor(sum(1 << q for q in part.qubits), (part,), ()) for part in prepared]
        for rotation in rotations:
            support = rotation.axis.support
            joined = [factor for factor in factors if factor.support & support]
            factors = [factor for factor in factors if not factor.support & support]
            factors.append(
                _StateFactor(
                    support | sum(factor.support for factor in joined),
                    tuple(part for factor in joined for part in factor.prepared),
                    (*(r for factor in joined for r in factor.rotations), rotation),
                )
            )
        self._factors = factors

    def is_like_zero(self, algebra: StringAlgebra) -> bool:
        """Returns whether the state is seen to have the same purities as |0…0⟩.

        It does if each factor lies where the group can make any state, or is made by rotations that
        are in the group or act elsewhere.
        """
        touched, universal = support_of(algebra.centre), []
        for support, component in zip(algebra.supports, algebra.components, strict=True):
            touched |= support
            if component.dimension == 4 ** support.bit_count() - 1:
                universal.append(support)
        return all(
            not factor.support & touched
            or any(not factor.support & ~support for support in universal)
            or (not factor.prepared and all(r.axis in algebra for r in factor.rotations))
            for factor in self._factors
        )

    def expectations(self, paulis: Sequence[Pauli], budget: TimeBudget) -> Floats:
        """Returns the mean of each string.

        Raises:
            TooLargeError: Too many qubits are entangled.
        """
        elsewhere = ~sum(factor.support for factor in self._factors)
        means = np.array([float(not pauli.x & elsewhere) for pauli in paulis])
        for factor in self._factors:
            budget.check("Measuring the initial state")
            by_flips: dict[int, dict[int, list[int]]] = {}
            for index in np.flatnonzero(means).tolist():
                x, z = paulis[index]
                if (x | z) & factor.support:
                    by_signs = by_flips.setdefault(x & factor.support, {})
                    by_signs.setdefault(z & factor.support, []).append(index)
            if not by_flips:
                continue
            state = factor.amplitudes(budget)
            for x, by_signs in by_flips.items():
                budget.check("Measuring the initial state")
                sums = walsh_hadamard(state[np.arange(len(state)) ^ factor.pack(x)].conj() * state)
                for z, indices in by_signs.items():
                    means[indices] *= (1j ** ((x & z).bit_count() % 4) * sums[factor.pack(z)]).real
        return means


def walsh_hadamard(values: Floats | Complexes) -> Complexes:
    """Returns t[..., j] = Σ_i (-1)^|i & j| values[..., i]."""
    result, step = values.astype(np.complex128), 1
    while step < result.shape[-1]:
        even, odd = result.reshape(-1, 2, step).transpose(1, 0, 2)
        even[:], odd[:] = even + odd, even - odd
        step *= 2
    return result
