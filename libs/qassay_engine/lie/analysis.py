"""The Lie analysis: a circuit's algebra, the purities in it, and the variance that they predict."""

from fractions import Fraction

from qassay_engine.lie.budget import OutOfTimeError, Progress, TimeBudget
from qassay_engine.lie.closure import Closure, distinct
from qassay_engine.lie.coefficients import Generator
from qassay_engine.lie.generators import Generators
from qassay_engine.lie.purity import string_purities, sum_purities
from qassay_engine.lie.results import (
    FixedGates,
    GeneratorKind,
    LieAlgebra,
    LieSummary,
    Purities,
    SimpleIdeal,
    Simulability,
)
from qassay_engine.lie.state import InitialState
from qassay_engine.lie.steps import TooLargeError
from qassay_engine.lie.summary import find_algebra
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum

_EXAMPLES = 4
_TERMS_PER_EXAMPLE = 6
_OUT_OF_TIME = "The time budget ran out before the purities were computed."


def analyze_lie(
    lowered: LoweredCircuit,
    observable: PauliSum,
    *,
    max_dimension: int = 4096,
    time_budget_s: float = 10.0,
    progress: Progress | None = None,
) -> LieAlgebra:
    """Returns a circuit's dynamical Lie algebra, and the deep-circuit variance of a cost.

    Args:
        max_dimension: The most elements that may be listed. Single-string generators on |0…0⟩
            need no list, so it does not limit them.
        time_budget_s: Wall time, after which whatever is unfinished is reported as such.
        progress: Called a few times a second with the share of the budget used and a message.
    """
    budget = TimeBudget(time_budget_s, progress)
    summary, generators, closure = find_algebra(lowered, max_dimension, budget)
    purities, obstacle = Purities(), "The closure did not finish."
    if generators and closure and summary.status == "complete":
        purities, obstacle = _purities(
            lowered, observable, generators, closure, max_dimension, budget
        )
    sums = generators.sums if generators else []
    unique = distinct(sums)
    path: GeneratorKind | None = "pauli_sums" if generators else None
    if generators and all(len(generator) == 1 for generator in sums):
        path = "pauli_strings" if sums else "none"
    structure = closure.structure if closure else None
    simple_ideals = purities.simple_ideals
    if simple_ideals is None and structure:
        simple_ideals = tuple(SimpleIdeal(*ideal, None, None, None) for ideal in structure[0])
    abelian = closure.abelian if closure else None
    variance, note = _prediction(summary, purities, abelian, obstacle)
    simulability, explanation = _simulability(summary, lowered.circuit.qubit_count)
    return LieAlgebra(
        **vars(summary),
        qubit_count=lowered.circuit.qubit_count,
        max_dimension=max_dimension,
        path=path,
        generator_count=len(sums) if generators else None,
        distinct_generator_count=len(unique) if generators else None,
        generator_examples=tuple(map(_format_generator, unique[:_EXAMPLES])),
        fixed_gates=_fixed_gates(lowered),
        abelian=abelian,
        centre_dimension=structure[1] if structure else None,
        simple_ideals=simple_ideals,
        enclosing=closure.enclosing if closure and closure.limit else None,
        purities=purities,
        predicted_variance=variance,
        prediction_note=note,
        simulability=simulability,
        simulability_summary=explanation,
        assumptions=_assumptions(summary, generators, closure),
    )


def _purities(
    lowered: LoweredCircuit,
    observable: PauliSum,
    generators: Generators,
    closure: Closure,
    max_dimension: int,
    budget: TimeBudget,
) -> tuple[Purities, str]:
    """Returns the purities, and what kept any of them from being computed."""
    qubit_count, obstacle = lowered.circuit.qubit_count, ""
    try:
        traceless = generators.pull_back(lowered.pull_back(observable), budget)
    except (TooLargeError, OutOfTimeError) as error:
        traceless, obstacle = None, str(error) or _OUT_OF_TIME
    state = InitialState(lowered.prepared, generators.prefix)
    strings, sums = closure.strings, closure.sums
    if strings:
        zero_state = state.is_like_zero(strings)
        if zero_state or strings.dimension > max_dimension:
            obstacle = obstacle or (
                "The purity of a prepared state needs the algebra listed, and its dimension is "
                "above max_dimension."
            )
            purities = string_purities(strings, qubit_count, traceless, None, zero_state=zero_state)
            return purities, obstacle
        paulis = strings.basis()
    else:
        assert sums is not None
        obstacle = obstacle or sums.obstacle
        if sums.basis is None:
            return Purities(), obstacle
        paulis = sums.adjoint.paulis()[: sums.basis.shape[1]]
    try:
        means = state.expectations(paulis, budget)
    except (TooLargeError, OutOfTimeError) as error:
        means, obstacle = None, str(error) or _OUT_OF_TIME
    if strings:
        by_string = None if means is None else dict(zip(paulis, means.tolist(), strict=True))
        purities = string_purities(strings, qubit_count, traceless, by_string, zero_state=False)
        return purities, obstacle
    assert sums is not None
    return sum_purities(sums, paulis, qubit_count, traceless, means), obstacle


def _prediction(
    summary: LieSummary, purities: Purities, abelian: bool | None, obstacle: str
) -> tuple[Fraction | None, str]:
    if abelian:
        return None, "The algebra is abelian, so it has no simple ideal to predict from."
    if summary.upper_bound_reason:
        return None, "The algebra is only an upper bound, so the circuit may never fill its group."
    if purities.observable_in_algebra is False and purities.state_in_algebra is False:
        return None, "The formula needs the observable or the initial state to lie in the algebra."
    if purities.variance is None:
        return None, obstacle
    return purities.variance, (
        "The variance of the cost over the whole group: the sum over simple ideals of the two "
        "purities' product, divided by the ideal's dimension."
    )


def _simulability(summary: LieSummary, qubit_count: int) -> tuple[Simulability, str]:
    if summary.dimension is None:
        return "unknown", "The dimension is not known, so nothing follows about simulation."
    if summary.family in ("su", "so", "sp"):
        if summary.upper_bound_reason:
            return "unknown", "The bound is exponential, but the true algebra may be smaller."
        return "exponential_dla", (
            f"The dimension is of order 4^n, with n = {qubit_count}, so simulating within the "
            "algebra saves nothing over a statevector."
        )
    threshold = 4 * qubit_count**2
    if summary.dimension <= threshold:
        return "g_sim_feasible", (
            f"The dimension, {summary.dimension}, is at most 4n² = {threshold}. Any cost whose "
            "observable lies in the algebra can be computed classically from that many numbers. "
            "That alone does not make the circuit trainable."
        )
    return "unknown", (
        f"The dimension is above 4n² = {threshold}, but the algebra is not su, so or sp on the "
        "whole space. Its simple ideals show how large it is."
    )


def _assumptions(
    summary: LieSummary, generators: Generators | None, closure: Closure | None
) -> tuple[str, ...]:
    assumptions = [
        "The prediction holds once the circuit is deep enough to match the second moments of its "
        "whole group. A shallow circuit can differ by any factor.",
        "It is the variance of the cost, which is not that of any one derivative.",
        "Each generator is conjugated by the fixed gates before it, and the observable by all.",
    ]
    if generators and generators.prefix:
        assumptions.append("Fixed rotations that can go first count as part of the initial state.")
    if closure and closure.sums:
        assumptions.append(
            "Sums of Pauli strings are closed modulo a 31-bit prime. Every count is a rigorous "
            "lower bound, and a finished one is exact unless the prime divides a determinant."
        )
    if generators and not generators.exact:
        assumptions.append(
            "Some coefficients or fixed angles are known only as floats. A relation among them "
            "that holds to about nine digits is taken as exact."
        )
    if summary.upper_bound_reason:
        assumptions.append(f"The algebra is an upper bound. {summary.upper_bound_reason}")
    return tuple(assumptions)


def _fixed_gates(lowered: LoweredCircuit) -> FixedGates:
    if lowered.prepared or any(rotation.angle.variable is None for rotation in lowered.rotations):
        return "non_clifford"
    gates = lowered.circuit.gates
    fixed = any(all(angle.variable is None for angle in gate.angles) for gate in gates)
    return "clifford" if fixed or len(lowered.local_rotations) > len(lowered.rotations) else "none"


def _format_generator(generator: Generator) -> str:
    """Returns text such as `Y0Z1` or `Z1 - Z0Z1`, scaled so that it starts with a plain string."""
    terms = list(generator.items())
    unit = terms[0][1].value or 1.0
    text = ""
    for pauli, coefficient in terms[:_TERMS_PER_EXAMPLE]:
        size = f"{abs(coefficient.value / unit):.6g} "
        text += " - " if coefficient.value / unit < 0 else " + "
        text += ("" if size == "1 " else size) + str(pauli).replace("*", "")
    return text[3:] + (" + …" if len(terms) > _TERMS_PER_EXAMPLE else "")
