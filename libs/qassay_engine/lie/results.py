"""What the Lie analysis returns. Dimensions are exact integers, and purities are fractions."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from qassay_engine.lie.names import SimpleAlgebra

Status = Literal["complete", "truncated", "unsupported"]
Family = Literal["su", "so", "sp", "free_fermion", "other", "trivial", "unknown"]
GeneratorKind = Literal["pauli_strings", "pauli_sums", "none"]
Simulability = Literal["exponential_dla", "g_sim_feasible", "unknown"]
FixedGates = Literal["none", "clifford", "non_clifford"]


@dataclass(frozen=True)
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
    dimension: int | None
    dimension_lower_bound: int
    name: str | None
    largest_ideal: SimpleAlgebra | None
    family: Family
    label: str
    upper_bound_reason: str | None


@dataclass(frozen=True)
class Ideal:
    """The ideal of one connected component of the anticommutation graph. It may not be simple."""

    dimension: int
    purity_observable: Fraction | None
    purity_state: Fraction | None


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
class LieAlgebra(LieSummary):
    """A circuit's dynamical Lie algebra, and what it says about a cost. None means unknown.

    Attributes:
        qubit_count: The circuit's full width, which normalizes the purities.
        path: Whether the generators are all single strings, or there are none.
        generator_count: One for each free angle.
        distinct_generator_count: Those that differ by more than a factor.
        generator_examples: The first few of those.
        centre_dimension: The number of u(1) summands.
        components: Given only where the generators are single strings.
        simple_ideals: The summands outside the centre.
        enclosing_name, enclosing_dimension: If truncated, an algebra that contains this one.
        purity_state, purity_observable: In the whole algebra, centre included.
        state_in_algebra, observable_in_algebra: Whether the traceless part lies in it.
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
    components: tuple[Ideal, ...] | None
    simple_ideals: tuple[SimpleIdeal, ...] | None
    enclosing_name: str | None
    enclosing_dimension: int | None
    purity_state: Fraction | None
    purity_observable: Fraction | None
    state_in_algebra: bool | None
    observable_in_algebra: bool | None
    predicted_variance: Fraction | None
    prediction_note: str
    simulability: Simulability
    simulability_summary: str
    assumptions: tuple[str, ...]
