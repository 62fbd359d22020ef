"""Finds the dimension and name of a circuit's Lie algebra, without computing purities."""

from collections import Counter
from collections.abc import Iterable

from qassay_engine.lie.budget import OutOfTimeError, TimeBudget
from qassay_engine.lie.closure import Closure
from qassay_engine.lie.generators import Generators, circuit_generators
from qassay_engine.lie.names import SimpleAlgebra, canonical, format_name
from qassay_engine.lie.results import Family, LieSummary
from qassay_engine.lie.steps import TooLargeError
from qassay_engine.lowering import LoweredCircuit


def summarize_lie(
    lowered: LoweredCircuit, *, max_dimension: int = 4096, time_budget_s: float = 10.0
) -> LieSummary:
    """Returns the dimension and name of a circuit's dynamical Lie algebra.

    Args:
        max_dimension: Where to give up on an algebra of Pauli sums. Strings need no limit.
        time_budget_s: Wall time, after which the result is a lower bound.
    """
    return find_algebra(lowered, max_dimension, TimeBudget(time_budget_s))[0]


def find_algebra(
    lowered: LoweredCircuit, max_dimension: int, budget: TimeBudget
) -> tuple[LieSummary, Generators | None, Closure | None]:
    """Returns the summary and what it came from, as far as the work got."""
    try:
        generators = circuit_generators(lowered, budget)
    except TooLargeError as error:
        return LieSummary(status="unsupported", reason=str(error)), None, None
    except OutOfTimeError:
        return LieSummary(status="truncated", reason="time_budget"), None, None
    closure = Closure(generators, max_dimension, budget)
    structure = closure.structure
    simples = [simple for simple, _ in structure[0]] if structure else []
    family, label = _family(closure, lowered.circuit.qubit_count)
    summary = LieSummary(
        status="truncated" if closure.limit else "complete",
        reason=closure.limit,
        dimension=closure.dimension,
        dimension_lower_bound=closure.lower_bound,
        name=format_name(*structure) if structure else None,
        largest_ideal=max(simples, key=lambda simple: simple.dimension, default=None),
        family=family,
        label=label,
        upper_bound_reason=closure.upper_bound_reason,
    )
    return summary, generators, closure


def _family(closure: Closure, qubit_count: int) -> tuple[Family, str]:
    """Returns the first family with this dimension that the simple ideals do not rule out."""
    if closure.dimension is None:
        return "unknown", "unknown"
    if not closure.dimension:
        return "trivial", "trivial"
    size = 1 << qubit_count
    candidates: list[tuple[Family, SimpleAlgebra]] = [("su", SimpleAlgebra("su", size))]
    if qubit_count >= 2:
        candidates += [
            ("so", SimpleAlgebra("so", size)),
            ("sp", SimpleAlgebra("sp", size // 2)),
            ("free_fermion", SimpleAlgebra("so", 2 * qubit_count)),
        ]
    structure = closure.structure
    for family, algebra in candidates:
        if algebra.dimension == closure.dimension and (
            structure is None or _classes(structure[0]) == _classes([(algebra, 1)])
        ):
            return family, f"{algebra.series}({algebra.size})"
    return "other", "other"


def _classes(ideals: Iterable[tuple[SimpleAlgebra, int]]) -> Counter[SimpleAlgebra]:
    classes: Counter[SimpleAlgebra] = Counter()
    for algebra, copies in ideals:
        for simple in canonical(algebra):
            classes[simple] += copies
    return classes
