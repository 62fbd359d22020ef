"""Evaluates a reduced circuit at many parameter points."""

from collections.abc import Sequence
from typing import Protocol
from weakref import WeakKeyDictionary

import numpy as np

from qassay_engine.angle_checks import check_results
from qassay_engine.arrays import Floats, Integers
from qassay_engine.circuit import Circuit
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import Pauli, PauliSum
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.statevector import kernels
from qassay_engine.statevector.plan import CpuPlan, make_plan, needs_complex
from qassay_engine.statevector.terms import Terms, make_terms, observable_terms
from qassay_engine.statevector.turns import real_string
from qassay_engine.statevector.workspace import Workspace

# One job makes many simulators of a circuit, and planning a deep one takes longer than running it.
_PLANS: WeakKeyDictionary[ReducedCircuit, tuple[CpuPlan, list[Rotation]]] = WeakKeyDictionary()


class DeviceWorkspace(Protocol):
    """Memory on a GPU, with its own versions of the two functions in `kernels`."""

    def costs_and_derivatives(
        self, simulator: "Simulator", values: Floats, costs: Floats, derivatives: Floats
    ) -> None: ...

    def matrix_elements(
        self, simulator: "Simulator", terms: Terms, bras: Floats, kets: Floats, out: Floats
    ) -> None: ...


AnyWorkspace = Workspace | DeviceWorkspace
"""Where a simulator runs: in a CPU thread's memory, or on the GPU."""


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
        if reduced not in _PLANS:
            _PLANS[reduced] = make_plan(reduced)
        self._plan, self._rotations = _PLANS[reduced]
        self.terms = observable_terms(observable, self._complex_state)

    def costs(self, work: AnyWorkspace, values: Floats) -> Floats:
        """Returns the observable's expectation at each point."""
        return self.costs_adding_derivatives(work, values, np.zeros((0, 0)))

    def costs_adding_derivatives(
        self, work: AnyWorkspace, values: Floats, derivatives: Floats
    ) -> Floats:
        """Returns the costs, and adds their derivatives to derivatives[point, variable]."""
        costs = np.empty((len(values), 1))
        self.run_costs(work, values, costs, derivatives)
        return self._checked(costs[:, 0], values)

    def expectations(self, work: AnyWorkspace, values: Floats, strings: Sequence[Pauli]) -> Floats:
        """Returns expectations[point, string]."""
        terms = make_terms([real_string(string, self._complex_state) for string in strings])
        out = np.empty((len(values), len(strings)))
        self.run_elements(work, terms, values[:0], values, out)
        return self._checked(out * terms.coefficients, values)

    def fidelities(self, work: AnyWorkspace, first: Floats, second: Floats) -> Floats:
        """Returns the squared overlap between the states at first[k] and at second[k]."""
        parts = make_terms([(0, 0, 1.0), (1, 1, 1.0)][: 1 + self._complex_state])
        out = np.empty((len(first), len(parts.x)))
        self.run_elements(work, parts, first, second, out)
        return self._checked((out**2).sum(axis=1), first, second)

    def variances(self, work: Workspace, values: Floats, sums: tuple[Terms, Integers]) -> Floats:
        """Returns variances[point, sum], for sums from `terms_of_sums`."""
        size, batch = self._plan.size, self._plan.batch
        out = np.empty((len(values), len(sums[1])))
        for start in range(0, len(values), batch):
            rows = slice(start, start + batch)
            self.costs(work, values[rows])  # This leaves the batch's states in the workspace.
            kernels.variances(*sums, size, batch, work, out[rows])
        return out

    def run_costs(
        self, work: AnyWorkspace, values: Floats, costs: Floats, derivatives: Floats
    ) -> None:
        """Runs `kernels.costs_and_derivatives`, or the GPU's."""
        if isinstance(work, Workspace):
            kernels.costs_and_derivatives(
                self._plan, work, self.terms, kernels.NO_TARGETS, values, costs, derivatives
            )
        else:
            work.costs_and_derivatives(self, values, costs, derivatives)

    def run_elements(
        self, work: AnyWorkspace, terms: Terms, bras: Floats, kets: Floats, out: Floats
    ) -> None:
        """Runs `kernels.matrix_elements`, or the GPU's."""
        if isinstance(work, Workspace):
            kernels.matrix_elements(self._plan, work, terms, bras, kets, out)
        else:
            work.matrix_elements(self, terms, bras, kets, out)

    def _checked(self, results: Floats, *value_tables: Floats) -> Floats:
        """Returns the results, unless an undefined angle has spoilt them."""
        return check_results(results, self._circuit, self._rotations, *value_tables)
