"""What the Lie analysis returns. Dimensions are exact integers, and purities are fractions."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from qassay_engine.lie.names import SimpleAlgebra
from qassay_engine.lie.strings import StringAlgebra

Status = Literal["complete", "truncated", "unsupported"]
Family = Literal["su", "so", "sp", "free_fermion", "other", "trivial", "unknown"]
GeneratorKind = Literal["pauli_strings", "pauli_sums", "none"]
Simulability = Literal["exponential_dla", "g_sim_feasible", "unknown"]
FixedGates = Literal["none", "clifford", "non_clifford"]


@dataclass(frozen=True, kw_only=True)
class LieSummary:
    """The size and name of a circuit's dynamical Lie algebra.

    Attributes:
        status: `complete` if the dimension is known.
        reason: If truncated, `max_dimension`, `time_budget` or `memory_limit`. If unsupported, why.
        dimension: None unless complete.
        dimension_lower_bound: The size reached.
        name: The direct sum of simple ideals and centre, such as `so(10) + so(10)`, if known.
        largest_ideal: Its largest simple ideal, if it has one and that is known. This can be
            exponentially large in the family `other` too.
        family: `su`, `so` or `sp` for those algebras on all 2^n dimensions, `free_fermion` for
            so(2n), and otherwise `other`; `unknown` unless complete.
        label: That algebra's name, or else `other`, `trivial` or `unknown`.
        upper_bound_reason: If set, everything describes an algebra that contains the circuit's
            own and may be larger, for this reason.
    """

    status: Status
    reason: str | None
    dimension: int | None = None
    dimension_lower_bound: int = 0
    name: str | None = None
    largest_ideal: SimpleAlgebra | None = None
    family: Family = "unknown"
    label: str = "unknown"
    upper_bound_reason: str | None = None


@dataclass(frozen=True)
class SimpleIdeal:
    """One simple ideal, or many isomorphic ones with their purities and variances added up.

    Attributes:
        variance: P(O) P(ρ) / dimension, whether or not that predicts anything.
    """

    simple: SimpleAlgebra
    copies: int
    purity_observable: Fraction | None
    purity_state: Fraction | None
    variance: Fraction | None


@dataclass(frozen=True)
class Purities:
    """The purities of a state and an observable. A value is None if what it needs is unknown.

    Attributes:
        state, observable: In the whole algebra, centre included.
        state_in_algebra, observable_in_algebra: Whether the traceless part lies in it.
        components: For an algebra of strings, the ideal of each connected component of the
            generators' anticommutation graph.
        simple_ideals: The summands outside the centre.
        variance: Ragone's sum, whether or not it applies.
    """

    state: Fraction | None = None
    observable: Fraction | None = None
    state_in_algebra: bool | None = None
    observable_in_algebra: bool | None = None
    components: tuple[SimpleIdeal, ...] | None = None
    simple_ideals: tuple[SimpleIdeal, ...] | None = None
    variance: Fraction | None = None


@dataclass(frozen=True)
class LieAlgebra(LieSummary):
    """A circuit's dynamical Lie algebra, and what it says about a cost. None means unknown.

    Attributes:
        qubit_count: The circuit's full width, which normalizes the purities.
        path: Whether the generators are all single strings, or there are none.
        generator_count: One for each free angle.
        distinct_generator_count: Those that differ by more than a factor.
        generator_examples: The first few of those.
        centre_dimension: The number of u(1) summands.
        simple_ideals: The summands outside the centre, even if their purities are unknown.
        enclosing: If truncated, an algebra that contains this one.
        predicted_variance: The variance of the cost over the whole group.
        prediction_note: What that is, or why there is none.
        simulability, simulability_summary: What the dimension says about classical simulation.
        assumptions: What a reader must accept to use the numbers.
    """

    qubit_count: int
    max_dimension: int
    path: GeneratorKind | None
    generator_count: int | None
    distinct_generator_count: int | None
    generator_examples: tuple[str, ...]
    fixed_gates: FixedGates
    abelian: bool | None
    centre_dimension: int | None
    simple_ideals: tuple[SimpleIdeal, ...] | None
    enclosing: StringAlgebra | None
    purities: Purities
    predicted_variance: Fraction | None
    prediction_note: str
    simulability: Simulability
    simulability_summary: str
    assumptions: tuple[str, ...]
