"""The gradients analysis: picks an engine by predicted cost, and says why."""

from typing import Literal, NamedTuple

from qassay_engine.cost import Cost
from qassay_engine.draws import Init, Spread
from qassay_engine.errors import QassayError
from qassay_engine.gradients.offsets import without_idle_offsets
from qassay_engine.gradients.paths import sample_paths
from qassay_engine.gradients.pauli_class import outside_pauli_class
from qassay_engine.gradients.propagation import Budget, OverBudgetError, propagate
from qassay_engine.gradients.result import GradientStatistics
from qassay_engine.gradients.sampling import sample_statistics
from qassay_engine.resources import Resources
from qassay_engine.statevector.simulator import MAX_QUBITS

Method = Literal["auto", "sampling", "ppe"]

_AUTO_BUDGET = Budget(rows=500_000, work=60_000_000, exact=True)
_PPE_BUDGET = Budget(rows=2_000_000, work=200_000_000, exact=False)

# Gradients at random points say more than paths do, so they are preferred up to this predicted
# time. Up to the second they are also run when the paths saw too little.
_PREFERRED_SECONDS = 10.0
_AFFORDABLE_SECONDS = 600.0


class GradientSettings(NamedTuple):
    """How to draw parameters, and which kind of engine may be used."""

    sample_count: int = 200
    seed: int = 0
    init: Init | Spread = "uniform"
    method: Method = "auto"


def analyze_gradients(
    cost: Cost, settings: GradientSettings, resources: Resources
) -> GradientStatistics:
    """Returns the statistics of the cost's derivatives.

    Raises:
        QassayError: No engine that the settings allow can take the circuit.
    """
    cost.lowered.circuit.require_parameters()
    obstacle = outside_pauli_class(cost.lowered, settings.init)
    if settings.method == "ppe":
        if obstacle:
            raise QassayError(
                "ppe_not_applicable",
                f"Pauli propagation does not apply: {obstacle}. Use the method auto or sampling.",
            )
        result = propagate(cost, _PPE_BUDGET, resources)
        result.engine_reason = "Pauli propagation was asked for."
        return result
    # The exact class is kept narrow where sampling can answer, and stretched where it cannot.
    if obstacle and not _takes_under(cost, settings.sample_count, _AFFORDABLE_SECONDS):
        simpler = without_idle_offsets(cost)
        if simpler and not outside_pauli_class(simpler.lowered, settings.init):
            result = analyze_gradients(simpler, settings, resources)
            result.engine_reason += " Its fixed rotations change no variance, and were left out."
            return result
    if settings.method == "sampling":
        return _sample(cost, settings, resources, obstacle is None, "Sampling was asked for.")
    if obstacle:
        if cost.width > MAX_QUBITS:
            raise QassayError(
                "ppe_required",
                f"The observable depends on {cost.width} qubits at once, past the statevector's "
                f"{MAX_QUBITS}, and Pauli propagation does not apply: {obstacle}. Change that, "
                "or use fewer qubits or layers, or a more local observable.",
            )
        reason = f"Exact propagation does not apply: {obstacle}."
        return _sample(cost, settings, resources, False, reason)
    try:
        result = propagate(cost, _AUTO_BUDGET, resources.between(0, 0.2))
        result.engine_reason = "The circuit is in the Pauli class, and the exact answer is cheap."
    except OverBudgetError as error:
        reason = f"Exact propagation was given up: {error}."
        result = _sample(cost, settings, resources.between(0.2, 1), True, reason)
        result.fallback_reason = reason
    return result


def _sample(
    cost: Cost, settings: GradientSettings, resources: Resources, in_class: bool, reason: str
) -> GradientStatistics:
    sample_count, seed, init, method = settings
    if in_class and not _statevector_first(cost, sample_count, method):
        result = sample_paths(cost, sample_count, seed, resources.between(0, 0.5))
        mean = result.variance_mean
        if mean.high <= 1.2 * mean.low or not _takes_under(cost, sample_count, _AFFORDABLE_SECONDS):
            result.engine_reason = f"{reason} Pauli paths cost less than statevectors this wide."
            return result
        reason += " Too few Pauli paths counted."
        resources = resources.between(0.5, 1)
    result = sample_statistics(cost, sample_count, init, seed, resources)
    if result.engine == "light_cones":
        reason += f" The observable splits into {len(cost.parts)} light cones, each needing at most"
    else:
        reason += " The statevector needs"
    result.engine_reason = f"{reason} {cost.width} qubit{'s' * (cost.width != 1)}."
    return result


def _statevector_first(cost: Cost, sample_count: int, method: Method) -> bool:
    if cost.whole.reduced.qubit_count > MAX_QUBITS and method == "auto":
        return False  # Finding every term's cone would already take longer than the paths.
    limit = _PREFERRED_SECONDS if method == "auto" else _AFFORDABLE_SECONDS
    return _takes_under(cost, sample_count, limit)


def _takes_under(cost: Cost, sample_count: int, seconds: float) -> bool:
    return cost.width <= MAX_QUBITS and sample_count * cost.seconds < seconds
