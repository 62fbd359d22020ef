"""The Lie algebra that sums of Pauli strings generate."""

from collections.abc import Sequence
from contextlib import suppress

from qassay_engine.arrays import Floats
from qassay_engine.lie.adjoint import Adjoint
from qassay_engine.lie.budget import OutOfMemoryError, TimeBudget
from qassay_engine.lie.coefficients import Coefficient, Generator
from qassay_engine.lie.decomposition import Decomposition, decompose
from qassay_engine.lie.modular import ModularClosure
from qassay_engine.lie.orthonormal import OrthonormalClosure

# One eigendecomposition of this size takes a few tenths of a second, and cannot be interrupted.
_LARGEST_DECOMPOSED = 1200


class SumAlgebra:
    """Exact arithmetic gives the dimension; floating point, checked against it, gives the rest.

    Every attribute stays true if a method runs out of time or memory.

    Attributes:
        adjoint: Names the columns of `basis`.
        lower_bound: The number of independent elements found.
        dimension: None until the closure finishes.
        abelian: Meaningful once it has.
        may_overstate: Whether `dimension` rests on stand-ins for unrecognized numbers.
        basis: Orthonormal rows, if floating point reached the same dimension.
        decomposition: In the coordinates of `basis`, if found.
        obstacle: Why there is no decomposition, while there is none.
    """

    def __init__(self, generators: Sequence[Generator], budget: TimeBudget) -> None:
        self._numeric: OrthonormalClosure | None = None
        self.adjoint = Adjoint([_rescaled(generator) for generator in generators], budget)
        self.lower_bound = 0
        self.dimension: int | None = None
        self.abelian = self.may_overstate = False
        self.basis: Floats | None = None
        self.decomposition: Decomposition | None = None
        self.obstacle = "Time or memory ran out before the simple ideals were found."

    def close(self, max_dimension: int, ceiling: int, *, exact: bool) -> None:
        """Finds the dimension, unless it is above `max_dimension`.

        Args:
            ceiling: The dimension of an algebra known to contain this one.
            exact: Whether every coefficient's residue is its true image. If not, the residues
                describe generic coefficients, which give an upper bound, and floating point
                gives the lower one.
        """
        limit = min(max_dimension + 1, ceiling)
        confirmed = None
        if not exact:
            numeric = OrthonormalClosure(self.adjoint, limit)
            try:
                with suppress(OutOfMemoryError):
                    if numeric.run() and numeric.certain == numeric.dimension:
                        confirmed = numeric.dimension
                        limit = min(limit, confirmed)
            finally:
                self.lower_bound = min(numeric.certain, max_dimension)
            if numeric.certain > max_dimension:
                return
        modular = ModularClosure(self.adjoint, limit)
        try:
            modular.run()
        finally:
            if exact:
                self.lower_bound = min(modular.dimension, max_dimension)
        if confirmed is not None and modular.dimension >= confirmed:
            self.dimension, self._numeric = confirmed, numeric
        elif modular.dimension <= max_dimension:
            self.dimension = modular.dimension
            self.may_overstate = not exact and numeric.certain != modular.dimension
        self.abelian = modular.abelian

    def decompose(self) -> None:
        """Finds a basis and the simple ideals of a closed algebra, if rounding allows."""
        assert self.dimension is not None
        if self.dimension > _LARGEST_DECOMPOSED:
            self.obstacle = (
                f"An algebra of Pauli sums is split only up to dimension {_LARGEST_DECOMPOSED:,}."
            )
            return
        numeric = self._numeric
        if numeric is None:
            numeric = OrthonormalClosure(self.adjoint, self.dimension)
            if not numeric.run() or numeric.dimension != self.dimension:
                self.obstacle = "Rounding kept floating point from matching the exact dimension."
                return
        try:
            matrices = numeric.adjoint_matrices()
        finally:
            self.basis = numeric.basis
        self.decomposition = decompose(matrices, self.adjoint.budget)
        self.obstacle = "Rounding left the split into simple ideals in doubt."


def _rescaled(generator: Generator) -> Generator:
    """Makes the largest value 1 in size. Values and residues need only be in proportion."""
    largest = max(abs(coefficient.value) for coefficient in generator.values()) or 1.0
    return {p: Coefficient(c.value / largest, c.residue) for p, c in generator.items()}
