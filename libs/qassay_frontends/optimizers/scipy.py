"""Hooks on SciPy's minimizers, which report the objective and return without training."""

import inspect
from functools import partial
from typing import Any

import numpy as np

from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.watching import FlatObjective, Watcher
from qassay_frontends.weights import call_objective, nudged, plain_array

_WITH_RESULTS = (
    *("minimize", "minimize_scalar", "basinhopping", "differential_evolution"),
    *("dual_annealing", "shgo", "direct"),
)
_WITH_POINTS = ("fmin", "fmin_bfgs", "fmin_cg", "fmin_cobyla", "fmin_powell", "fmin_slsqp", "brute")


def watch(watcher: Watcher, optimize: Any) -> None:
    for name in _WITH_RESULTS:
        hooks.intercept(optimize, name, _minimize, watcher, partial(_result, optimize))
    for name in _WITH_POINTS:
        hooks.intercept(optimize, name, _minimize, watcher, lambda call, _: call.end)
    hooks.intercept(optimize, "fmin_l_bfgs_b", _minimize, watcher, _triple)


class _MinimizerCall:
    """The arguments of one call of a minimizer."""

    def __init__(self, bound: inspect.BoundArguments) -> None:
        self.given = bound.arguments
        self._function = bound.args[0]

    @property
    def start(self) -> Any:
        """The starting point or, for a search within bounds, their middle."""
        if self.given.get("x0") is not None:
            return np.atleast_1d(np.array(self.given["x0"], dtype=float)).ravel()
        return 0.0 if self.bounds is None else self.bounds.mean(axis=-1)

    @property
    def bounds(self) -> Any:
        """A pair for each weight, with NaN for a missing end."""
        bounds = self.given.get("bounds", self.given.get("ranges"))
        if bounds is None:
            return None
        if hasattr(bounds, "lb"):
            return np.stack([bounds.lb, bounds.ub], axis=-1)
        return np.array([(b.start, b.stop) if isinstance(b, slice) else b for b in bounds], float)

    @property
    def end(self) -> Any:
        return nudged(self.start)

    def objective(self) -> FlatObjective:
        extra = (self.given.get("minimizer_kwargs") or self.given).get("args", ())
        extra = extra if isinstance(extra, tuple) else (extra,)
        found = call_objective(self._function, [self.start, *extra], {}, [0])

        def value(weights: Any) -> Any:
            result = found.call(weights)  # It may come with its gradient.
            return result[0] if isinstance(result, tuple | list) else result

        if self.bounds is not None:
            found = found._replace(bounds=(self.bounds.min(), self.bounds.max()))
        return found._replace(call=value)


def _minimize(
    watcher: Watcher, finish: Function, original: Function, /, *args: Any, **kwargs: Any
) -> Any:
    def call() -> _MinimizerCall:
        return _MinimizerCall(inspect.signature(original).bind(*args, **kwargs))

    return watcher.train(
        "minimizer",
        partial(original, *args, **kwargs),
        lambda: call().objective(),
        lambda value: finish(call(), np.float64(plain_array(value).real.item())),
    )


def _result(optimize: Any, call: _MinimizerCall, value: float) -> Any:
    result = optimize.OptimizeResult(
        x=call.end,
        fun=value,
        jac=np.zeros_like(call.start),
        success=True,
        status=0,
        message="The training was cut short.",
        **{"nit": 1, "nfev": 1, "njev": 1, "maxcv": 0.0},
    )
    # Scripts go on to read the history that their callback keeps.
    if callback := call.given.get("callback"):
        names = list(inspect.signature(callback).parameters)
        if names == ["intermediate_result"]:
            callback(result)
        elif len(names) == 1:
            callback(result.x)
    return result


def _triple(call: _MinimizerCall, value: float) -> tuple[Any, float, dict[str, Any]]:
    facts = {"grad": np.zeros_like(call.start), "funcalls": 1, "nit": 1, "warnflag": 0}
    return call.end, value, facts
