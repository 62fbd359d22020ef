"""Finds a cost that no optimizer was given, among the script's functions on the stack."""

import contextlib
import inspect
from collections.abc import Iterator, Sequence
from types import CellType, FrameType, FunctionType
from typing import Any

import numpy as np

from qassay_frontends.watching import CircuitRun, FlatObjective
from qassay_frontends.weights import Leaf, flat_objective, leaves_of, map_leaves
from qassay_runner.problems.angles import shape_of
from qassay_runner.problems.probing import Interruption, ProbedCall, Prober, ProbeSwitch, is_number
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.problems.reading import read_objective

_COMPARED_EVALUATIONS = 8
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


class FunctionCall:
    """A call of one of the user's functions, which can be made again with other numbers.

    Attributes:
        name: The function's.
        leaves: The floats among its arguments, which may be its weights.
    """

    def __init__(self, frame: FrameType) -> None:
        code, variables = frame.f_code, frame.f_locals
        self.name = code.co_name
        cells = tuple(CellType(variables.get(name)) for name in code.co_freevars)
        self._function = FunctionType(code, frame.f_globals, closure=cells)
        formals = inspect.signature(self._function).parameters
        self._arguments = {n: map_leaves(n, variables.get(n), _copied) for n in formals}
        found = [leaf for n, value in self._arguments.items() for leaf in leaves_of(n, value)]
        floats = [leaf for leaf in found if leaf.array.dtype.kind == "f" and leaf.array.size]
        marked = [leaf for leaf in floats if getattr(leaf.value, "requires_grad", False)]
        self.leaves = marked or floats

    def objective(self, leaves: Sequence[Leaf]) -> FlatObjective:
        def call(values: list[Any]) -> Any:
            new = {leaf.name: value for leaf, value in zip(leaves, values, strict=True)}
            arguments = {
                name: map_leaves(name, value, lambda leaf: new.get(leaf.name, leaf.value))
                for name, value in self._arguments.items()
            }
            bound = inspect.BoundArguments(inspect.signature(self._function), arguments)
            return self._function(*bound.args, **bound.kwargs)

        return flat_objective(self.name, leaves, call)


def _copied(leaf: Leaf) -> Any:
    return leaf.value.copy() if isinstance(leaf.value, np.ndarray) else leaf.value


def calls_in(frames: Sequence[FrameType]) -> list[FunctionCall]:
    """Returns the calls that may be of a cost, innermost first."""
    found = []
    for frame in frames:
        code = frame.f_code
        is_function = code.co_flags & inspect.CO_NEWLOCALS and not code.co_flags & _NOT_PLAIN
        if is_function and ".0" not in code.co_varnames:  # That is a comprehension's argument.
            with contextlib.suppress(Exception):  # Its arguments are a library's placeholders.
                found.append(FunctionCall(frame))
    return [call for call in found if call.leaves]


def read_calls(
    switch: ProbeSwitch, calls: Sequence[FunctionCall]
) -> tuple[Prober, ScriptProblem, str] | None:
    """Returns the outermost call that is a cost, with what `read_objective` makes of it.

    A cost returns one number, and runs every circuit at the weights that it was given. A finite
    difference or a whole training does not.
    """
    found = None
    for call in calls:
        try:
            prober, leaves = _probe(switch, call)
        except (Exception, Interruption):
            break
        if not (prober.evaluations and is_number(prober.result)):
            continue
        if leaves and len(leaves) < len(call.leaves):
            prober = Prober(switch, call.objective(leaves))
        problem, reason = read_objective(prober)
        if reason and not leaves and found:
            break
        found = prober, problem, reason
    return found


def _probe(switch: ProbeSwitch, call: FunctionCall) -> tuple[Prober, list[Leaf]]:
    """Also returns the arguments whose numbers reach each of the first few circuits unchanged."""
    objective = call.objective(call.leaves)
    points: list[Any] = []
    ends = np.cumsum([leaf.array.size for leaf in call.leaves])[:-1]

    def whole_leaves(evaluations: list[CircuitRun]) -> list[Leaf]:
        seen = [np.isin(points[0], list(_numbers(one))) for one in evaluations]
        parts = np.split(np.all(seen, axis=0), ends)
        whole = [leaf for leaf, part in zip(call.leaves, parts, strict=True) if part.all()]
        if not whole and np.any(seen) and (len(seen) > 1 and np.any(seen != seen[0])):
            raise Interruption  # The function moves its weights, and so is no cost.
        return whole

    def stop_if_moving(probe: ProbedCall) -> None:
        if len(probe.simulations) == _COMPARED_EVALUATIONS:
            whole_leaves(probe.evaluations[:_COMPARED_EVALUATIONS])

    def remembering(point: Any) -> Any:
        points.append(point)
        return objective.call(point)

    first = ProbedCall(after_each=stop_if_moving)
    prober = Prober(switch, objective._replace(call=remembering), first)
    prober.objective = objective
    compared = prober.evaluations[:_COMPARED_EVALUATIONS]
    return prober, whole_leaves(compared) if compared else []


def _numbers(evaluation: CircuitRun) -> Iterator[float]:
    yield from evaluation.named_values().values()
    bound = evaluation.bound()
    yield from shape_of(bound)[1][len(bound.values) :]
