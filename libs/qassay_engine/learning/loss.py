"""A loss as formulas in a circuit's readouts at each row of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats, Integers
from qassay_engine.pauli import PauliSum


class Formula(NamedTuple):
    """Some functions of the parameters of an `Expressions`, which are here called variables."""

    expressions: Expressions
    results: tuple[Angle, ...]

    def evaluate(self, variables: Floats, *, with_slopes: bool = False) -> tuple[Floats, Floats]:
        """Maps variables[case, v] to results[case, result] and slopes[case, result, v].

        NaN marks undefined. The slopes are left at 0 unless they are asked for.
        """
        values = self.expressions.evaluate(variables)
        results = np.empty((len(values), len(self.results)))
        slopes = np.zeros((*results.shape, variables.shape[1]))
        for k, (offset, scale, variable) in enumerate(self.results):
            results[:, k] = offset if variable is None else offset + scale * values[:, variable]
            if with_slopes and variable is not None:
                derivatives = np.zeros(values.shape)
                derivatives[:, variable] = scale
                slopes[:, k] = self.expressions.pull_back(values, derivatives)
        return results, slopes

    def degree(self, degrees: Sequence[float]) -> float:
        """Returns the results' highest degree, given each variable's. It is infinite if unknown."""
        found = self.expressions.degrees(degrees)
        return max((found[x.variable] for x in self.results if x.variable is not None), default=0)


@dataclass(frozen=True)
class DataLoss:
    """A function of the mean of some terms over the rows.

    Attributes:
        readouts: The observables that each row measures.
        weights: The circuit's weights that the formulas use.
        row_formulas: The terms of each kind of row, in the readouts, the weights and its constants.
        kinds: Each row's place in `row_formulas`.
        constants: constants[row, k], such as its label.
        total: The loss, in the terms' means and the weights.
        classical_starts: Where each weight that turns no gate starts.
    """

    readouts: Sequence[PauliSum]
    weights: Integers
    row_formulas: Sequence[Formula]
    kinds: Integers
    constants: Floats
    total: Formula
    classical_starts: dict[int, float] = field(default_factory=dict)

    @property
    def row_count(self) -> int:
        return len(self.kinds)

    @property
    def term_count(self) -> int:
        return len(self.row_formulas[0].results)

    @property
    def degree(self) -> float:
        """Its degree as a polynomial in the readouts. It is infinite if it is none."""
        own = [1.0] * len(self.readouts) + [0.0] * (len(self.weights) + self.constants.shape[1])
        highest = max(formula.degree(own) for formula in self.row_formulas)
        return self.total.degree([highest] * self.term_count + [0.0] * len(self.weights))

    def with_rows(self, rows: Integers) -> Self:
        return replace(self, kinds=self.kinds[rows], constants=self.constants[rows])

    def terms(
        self, rows: Integers, readouts: Floats, points: Floats, *, with_slopes: bool = False
    ) -> tuple[Floats, Floats]:
        """Returns what `Formula.evaluate` does, for cases that each have a row and a point."""
        variables = np.hstack([readouts, points[:, self.weights], self.constants[rows]])
        if len(self.row_formulas) == 1:
            return self.row_formulas[0].evaluate(variables, with_slopes=with_slopes)
        terms = np.empty((len(rows), self.term_count))
        slopes, kinds = np.empty((*terms.shape, variables.shape[1])), self.kinds[rows]
        for kind in np.unique(kinds):
            cases, formula = kinds == kind, self.row_formulas[kind]
            terms[cases], slopes[cases] = formula.evaluate(
                variables[cases], with_slopes=with_slopes
            )
        return terms, slopes

    def combine(self, means: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Returns losses[point], and their slopes by means[point, term] and then by the weights."""
        variables = np.hstack([means, points[:, self.weights]])
        losses, slopes = self.total.evaluate(variables, with_slopes=True)
        return losses[:, 0], slopes[:, 0]

    def value(self, readouts: Floats, point: Floats) -> float:
        """Returns the loss at one point, given readouts[row, k]."""
        points = np.tile(point, (self.row_count, 1))
        terms, _ = self.terms(np.arange(self.row_count), readouts, points)
        return float(self.combine(terms.mean(axis=0, keepdims=True), points[:1])[0][0])
