"""Fits a circuit's one-qubit gates to a target, by Levenberg-Marquardt steps.

A gate is held as a matrix and turned from where it is, so no choice of Euler angles can lock.
"""

import cmath
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from qassay_engine.arrays import Complexes, Floats, Integers
from qassay_engine.fitting import kernels

EXACT = 1e-26
"""An infidelity below this is rounding."""

_MAX_STEPS = 200
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.1, 1e-13, 30
_SLOW_STEPS = 2


class Fit(NamedTuple):
    """A circuit's gates after a fit, and 1 − |⟨target|circuit⟩|², which ignores global phase."""

    gates: Complexes
    infidelity: float


class Fitter:
    """Fits circuits to one target. `kernels` describes their `wires` and `gates`.

    Args:
        target: A unitary, or a state as one column. Qubit q is bit q of an index.
        spend: Told the work of each step, in about microseconds. It is counted and not timed, so
            a search that it limits repeats exactly. It may raise to end the fit.
    """

    def __init__(self, target: Complexes, spend: Callable[[float], None] = lambda _: None) -> None:
        self.target = np.ascontiguousarray(target, complex)
        self.qubit_count = len(target).bit_length() - 1
        self.is_state = target.shape[1] == 1
        self.spend = spend
        self._work = np.empty((2, *target.shape))
        self._product = np.empty_like(self._work)

    def step_work(self, parameter_count: int) -> float:
        """Returns the work of one step."""
        size, count = len(self.target), parameter_count
        tangents = count * count * size / 2500 if self.is_state else count * size**3 / 2500
        return 25 + tangents + count * count * (self.target.size + count / 2) / 30_000

    def infidelity(self, wires: Integers, gates: Complexes) -> float:
        return kernels.simulate(wires, gates, self.target, self._work)[1]

    def fit(
        self, wires: Integers, gates: Complexes, *, enough: float = EXACT, least_gain: float = 0.02
    ) -> Fit:
        """Descends until the infidelity is low `enough`, or steps gain under `least_gain` of it."""
        count = int(np.bitwise_count(wires[:, 2]).sum())
        gates, trial = gates.copy(), np.empty_like(gates)
        overlap, error = kernels.simulate(wires, gates, self.target, self._work)
        work, normal, damping, slow = self.step_work(count), None, _FIRST_DAMPING, 0
        for _ in range(_MAX_STEPS if count else 0):
            if error <= enough or slow == _SLOW_STEPS or damping > _MOST_DAMPING:
                break
            self.spend(work)
            if normal is None:
                normal, slope = self._normal_equations(wires, gates, overlap, count)
            damped = normal.copy()
            damped.ravel()[:: count + 1] += damping
            kernels.turn(wires, gates, dposv(damped.T, slope, overwrite_a=True)[1], trial)
            reached, left = kernels.simulate(wires, trial, self.target, self._work)
            if left < error:
                # Far from the target it is the fidelity that is small, and has to grow.
                slow = slow + 1 if error - left < least_gain * min(error, 1 - error) else 0
                gates, trial, overlap, error, normal = trial, gates, reached, left, None
                damping = max(damping / 4, _LEAST_DAMPING)
            else:
                damping = max(8 * damping, min(error, 1e-3))
        return Fit(gates, error)

    def _normal_equations(
        self, wires: Integers, gates: Complexes, overlap: complex, count: int
    ) -> tuple[Floats, Floats]:
        """Returns the metric on the parameters, and the direction in which the fidelity rises."""
        size = len(self.target)
        # This takes out the global phase, and keeps steps long while the overlap is small.
        scale = cmath.rect(2 / max(abs(overlap), 0.2), cmath.phase(overlap))
        if self.is_state:
            work = np.empty((2, size, count + 1))
            kernels.state_tangents(wires, gates, work)
            state, rows = work[0, :, 0] + 1j * work[1, :, 0], work.reshape(2 * size, -1)[:, 1:]
            wanted = (self.target[:, 0] - state * overlap.conjugate()) * scale
            phases = np.concatenate([-state.imag, state.real]) @ rows
            slope = np.concatenate([wanted.real, wanted.imag]) @ rows
            return rows.T @ rows - np.outer(phases, phases), slope
        tangents = np.empty((count + 1, size, size))
        kernels.unitary_tangents(wires, gates, self._work, self._product, tangents)
        kernels.wanted_turn(self.target, self._work, scale, tangents[count])
        rows = tangents.reshape(count + 1, -1)
        products = rows @ rows.T
        products /= size
        return products[:count, :count], products[count, :count]


def unitary_of(wires: Integers, gates: Complexes, qubit_count: int) -> Complexes:
    """Returns a circuit's matrix."""
    size = 1 << qubit_count
    work = np.empty((2, size, size))
    kernels.simulate(wires, gates, np.zeros((size, size), complex), work)
    return np.asarray(work[0] + 1j * work[1])
