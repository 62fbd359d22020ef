"""Evaluates a reduced circuit at many parameter points."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError
from qassay_engine.pauli import Pauli, PauliSum
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.statevector import kernels
from qassay_engine.statevector.kernels import CHUNK, Terms, Workspace
from qassay_engine.statevector.plan import (
    BLOCK_BITS,
    WIDE_BITS,
    make_plan,
    needs_complex,
    real_string,
)
from qassay_engine.statevector.vectors import LANES

if TYPE_CHECKING:
    from qassay_engine.gpu.workspace import GpuWorkspace

MAX_QUBITS = 26

Work: TypeAlias = "Workspace | GpuWorkspace"
"""Where a simulator runs: in a CPU thread's memory, or on the GPU."""

_SIGNS = 1.0 - 2.0 * (np.bitwise_count(np.arange(CHUNK)[:, None] & np.arange(CHUNK)) & 1).ravel()


def state_entries(reduced: ReducedCircuit) -> int:
    """Returns how many floats one of a thread's two state buffers holds."""
    state_bits = max(reduced.qubit_count + needs_complex(reduced), BLOCK_BITS)
    return (1 << state_bits) * (1 if state_bits >= WIDE_BITS else LANES)


def make_workspace(entries: int, rotation_count: int) -> Workspace:
    """Returns the memory for one thread, good for any simulator up to these sizes."""
    return Workspace(
        state=_aligned(entries),
        adjoint=_aligned(entries),
        state_block=_aligned(LANES << BLOCK_BITS),
        adjoint_block=_aligned(LANES << BLOCK_BITS),
        tangents=_aligned(rotation_count * LANES),
        derivatives=_aligned(rotation_count * LANES),
        stretches=_aligned(rotation_count * LANES),
        rescaled=np.zeros(rotation_count, bool),
        rescales=_aligned(rotation_count * LANES),
        table=_aligned(CHUNK),
    )


class Simulator:
    """A circuit ready to run. Threads may share it, each with a workspace of its own.

    Every `values` argument is values[point, variable], from `Expressions.evaluate`. Strings
    and observables are on the qubits of the `ReducedCircuit`.
    """

    def __init__(self, circuit: Circuit, reduced: ReducedCircuit, observable: PauliSum) -> None:
        self.reduced = reduced
        self.term_count = len(observable)
        self._circuit = circuit
        self._complex_state = needs_complex(reduced)
        self._plan, self._rotations = make_plan(reduced)
        forms = ((real_string(p, self._complex_state), c) for p, c in observable.items())
        self._observable = _terms(sorted((x, z, sign * c) for (x, z, sign), c in forms if sign))

    def costs(self, work: Work, values: Floats) -> Floats:
        """Returns the observable's expectation at each point."""
        return self.costs_adding_derivatives(work, values, np.zeros((0, 0)))

    def costs_adding_derivatives(self, work: Work, values: Floats, derivatives: Floats) -> Floats:
        """Returns the costs, and adds their derivatives to derivatives[point, variable]."""
        costs = np.empty((len(values), 1))
        self.run_costs(work, self._observable, values, costs, derivatives)
        return self._checked(costs[:, 0], values)

    def expectations(self, work: Work, values: Floats, strings: Sequence[Pauli]) -> Floats:
        """Returns expectations[point, string]."""
        terms = _terms([real_string(string, self._complex_state) for string in strings])
        out = np.empty((len(values), len(strings)))
        self.run_elements(work, terms, values[:0], values, out)
        return self._checked(out * terms.coefficients, values)

    def fidelities(self, work: Work, first: Floats, second: Floats) -> Floats:
        """Returns the squared overlap between the states at first[k] and at second[k]."""
        parts = _terms([(0, 0, 1.0), (1, 1, 1.0)][: 1 + self._complex_state])
        out = np.empty((len(first), len(parts.x)))
        self.run_elements(work, parts, first, second, out)
        return self._checked((out**2).sum(axis=1), first, second)

    def run_costs(
        self, work: Work, terms: Terms, values: Floats, costs: Floats, derivatives: Floats
    ) -> None:
        """Runs `kernels.costs_and_derivatives`, or the GPU's."""
        if isinstance(work, Workspace):
            kernels.costs_and_derivatives(self._plan, work, terms, values, costs, derivatives)
        else:
            work.costs_and_derivatives(self, terms, values, costs, derivatives)

    def run_elements(
        self, work: Work, terms: Terms, bras: Floats, kets: Floats, out: Floats
    ) -> None:
        """Runs `kernels.matrix_elements`, or the GPU's."""
        if isinstance(work, Workspace):
            kernels.matrix_elements(self._plan, work, terms, bras, kets, out)
        else:
            work.matrix_elements(self, terms, bras, kets, out)

    def _checked(self, results: Floats, *value_tables: Floats) -> Floats:
        """Returns the results, unless an undefined angle has spoilt them."""
        if np.isfinite(results.sum()):
            return results
        undefined = set(np.nonzero(~np.isfinite(np.vstack(value_tables)))[1].tolist())
        varying = [r for r in self._rotations if r.angle.variable is not None]
        culprit = max(varying, key=lambda rotation: rotation.angle.variable in undefined)
        gate = self._circuit.gates[culprit.gate_index]
        raise QassayError(
            "invalid_angle",
            f"The angle of {gate.describe()} is not a finite real number at some of the "
            "random parameter values. Rewrite it so that it is defined at all of them.",
            line=gate.line,
        )


def _terms(rows: Sequence[tuple[int, int, float]]) -> Terms:
    return Terms(
        np.array([x for x, _, _ in rows], np.int64),
        np.array([z for _, z, _ in rows], np.int64),
        np.array([coefficient for _, _, coefficient in rows], float),
        _SIGNS,
    )


def _aligned(length: int) -> Floats:
    """Returns zeros that start on a cache line."""
    buffer = np.zeros(length + 8)
    start = -buffer.ctypes.data % 64 // 8
    return buffer[start : start + length]
