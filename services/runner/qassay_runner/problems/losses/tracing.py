"""Records an objective as a formula in its readouts and its weights."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_frontends.symbols import Graph
from qassay_frontends.watching import MeanReadout, OutcomeReadout, Outcomes, Readout
from qassay_runner.problems.costs import MeanRange, some_value
from qassay_runner.problems.losses.libraries import swapped
from qassay_runner.problems.losses.shadows import Sources
from qassay_runner.problems.losses.tracers import Tracer, ValuedGraph, traceable
from qassay_runner.problems.probing import Prober, bit_rows
from qassay_runner.problems.problem import unreadable

_MAX_OUTCOME_QUBITS = 10
_MAX_LEAVES = 200_000
_CHECK_COUNT = 3


class Leaf(NamedTuple):
    """A readout's mean, or the probability of one of its outcomes."""

    evaluation: int
    outcome: int = 0


class Trace(NamedTuple):
    """An objective's formula.

    Attributes:
        result: Its node in the graph.
        leaves: What each of the graph's parameters is: a readout's value, or a weight's place.
    """

    graph: Graph
    result: int
    leaves: Sequence[Leaf | int]


def trace_objective(prober: Prober) -> Trace:
    """Returns a formula that equals the script's function at random readouts and weights.

    Raises:
        QassayError: `unsupported_cost` if none was found.
    """
    readouts = [one.readout for one in prober.evaluations]
    widths = [len(one.qubits) if isinstance(one, OutcomeReadout) else 0 for one in readouts]
    if max(widths) > _MAX_OUTCOME_QUBITS or sum(1 << width for width in widths) > _MAX_LEAVES:
        raise unreadable(
            f"minimizes a loss of the outcomes of {max(widths)} qubits in {len(widths):,} runs, "
            f"and the most that can be followed is {_MAX_OUTCOME_QUBITS} qubits and "
            f"{_MAX_LEAVES:,} probabilities"
        )
    values = _some_values(prober, 0.6)
    here, there = (prober.value(values, _some_point(prober)) for _ in range(2))
    fault = "it takes steps, as a sign, a count of errors or CVaR does, or it reads amplitudes"
    for is_writable in (False, True):
        try:
            trace = _trace(prober, moves_weights=here != there, is_writable=is_writable)
        except Exception as error:
            fault = f"{type(error).__name__}: {error}".removesuffix(".")[:160]
        else:
            if trace and _is_faithful(prober, trace):
                return trace
    raise unreadable(f"minimizes a loss that cannot be followed as a smooth formula ({fault})")


def _trace(prober: Prober, *, moves_weights: bool, is_writable: bool) -> Trace | None:
    shadows = _shadows_for(prober.result)
    # Shadows know a readout by its value, and counts of shots would not all differ.
    graph, values = ValuedGraph(), _some_values(prober, 0.6, has_shots=not shadows)
    leaves: list[Leaf | int] = []
    plain_point = _some_point(prober)
    point: Any = plain_point
    if moves_weights:
        leaves += range(len(point))
        point = traceable([graph.tracer(value) for value in point])
    traced = []
    for index, (value, run) in enumerate(zip(values, prober.evaluations, strict=True)):
        if isinstance(value, Outcomes):
            # The last is what the others leave, so that a division by their sum cancels.
            shares = [graph.tracer(share) for share in value.probabilities[:-1]]
            leaves += (Leaf(index, outcome) for outcome in range(len(shares)))
            value = value._replace(probabilities=traceable([*shares, 1 - sum(shares)]))
        elif isinstance(run.readout, MeanReadout):
            leaves.append(Leaf(index))
            value = graph.tracer(value)
        traced.append(value)
    if shadows:
        given = [
            point,
            *(one.probabilities if isinstance(one, Outcomes) else one for one in traced),
        ]
        tracers = (one for array in given for one in np.ravel(array) if isinstance(one, Tracer))
        with shadows(Sources(tracers)) as followed:
            result = followed.shadow_of(prober.result_at(values, plain_point))
    else:
        with swapped(prober.namespaces(), is_writable=is_writable):
            result = prober.result_at(traced, point)
    result = np.asarray(result).item()
    return Trace(graph, result.node, leaves) if isinstance(result, Tracer) else None


def _shadows_for(result: Any) -> Any:
    """Returns the class that follows the library of a script's result, unless that is NumPy."""
    if hasattr(result, "grad_fn"):
        from qassay_runner.problems.losses.torch_shadows import TorchShadows

        return TorchShadows
    if type(result).__module__.startswith("jax"):
        from qassay_runner.problems.losses.jax_shadows import JaxShadows

        return JaxShadows
    return None


def _is_faithful(prober: Prober, trace: Trace) -> bool:
    """Compares the two across the readouts' whole range, wherever the script's is defined."""
    checked = 0
    for reach in itertools.islice(itertools.cycle((1.0, 0.6, 0.1)), 3 * _CHECK_COUNT):
        values, point = _some_values(prober, reach), _some_point(prober)
        given = [point[k] if isinstance(k, int) else _value_of(k, values) for k in trace.leaves]
        ours = trace.graph.evaluate(given)[trace.result]
        if not np.isfinite(ours):
            continue
        theirs = prober.value(values, point)
        if not abs(ours - theirs) <= max(1e-10, 100 * prober.precision) * max(abs(theirs), 1e-3):
            return False
        if (checked := checked + 1) == _CHECK_COUNT:
            return True
    return False


def _value_of(leaf: Leaf, values: Sequence[Any]) -> Any:
    value = values[leaf.evaluation]
    return value.probabilities[leaf.outcome] if isinstance(value, Outcomes) else value


def _some_point(prober: Prober) -> Floats:
    """Returns weights of both signs, small enough for a classical layer's exponentials."""
    return (prober.wide_point() - 3) / 4


def _some_values(prober: Prober, reach: float, *, has_shots: bool = True) -> list[Any]:
    """Returns a value for each readout, within a share of the way from its middle to its ends."""
    draws = prober.draws

    def value(readout: Readout) -> Any:
        if isinstance(readout, MeanReadout):
            return MeanRange(readout).exact_value(reach * draws.uniform(-1, 1))
        if not isinstance(readout, OutcomeReadout):
            return some_value(readout, draws)
        size, shots = 1 << len(readout.qubits), readout.shots
        shares = reach * draws.dirichlet(np.ones(size)) + (1 - reach) / size
        if (
            shots and has_shots
        ):  # Scripts look outcomes up by name, so each has a shot if there are enough.
            least = int(shots >= size)
            shares = (least + draws.multinomial(shots - least * size, shares)) / shots
        return Outcomes(bit_rows(np.arange(size), len(readout.qubits)), shares)

    return [value(one.readout) for one in prober.evaluations]
