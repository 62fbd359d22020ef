"""Hooks on PennyLane's optimizers and on Autograd's derivatives."""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import autograd
import pennylane as qml

from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.pennylane.kept_results import kept_results
from qassay_frontends.watching import FlatObjective, Watcher
from qassay_frontends.weights import call_objective, leaves_of, map_leaves, nudged

_UNREADABLE = {
    "AdaptiveOptimizer": "uses AdaptiveOptimizer, which builds its circuit as it trains",
    "RiemannianGradientOptimizer": "uses RiemannianGradientOptimizer, which has no weights",
}


def watch(watcher: Watcher) -> None:
    for name, kind in vars(qml.optimize).items():
        for method in ("step", "step_and_cost"):
            if name.endswith("Optimizer") and method in vars(kind):
                if name in _UNREADABLE:
                    hooks.intercept(kind, method, _refused_step, watcher, name)
                else:
                    hooks.replace(kind, method, partial(_stepping, watcher))
    for kind in (qml.grad, qml.jacobian):
        hooks.intercept(kind, "__call__", _call_derivative, watcher)
    for name in ("grad", "value_and_grad"):
        hooks.replace(autograd, name, partial(_transforming, watcher))


def _refused_step(
    watcher: Watcher, name: str, original: Function, optimizer: Any, /, *args: Any, **kwargs: Any
) -> Any:
    def skip() -> Any:
        circuit = args[0] if args else kwargs.get("circuit") or optimizer.circuit
        if original.__name__ == "step":
            return circuit
        # AdaptiveOptimizer also returns its largest gradient.
        return (circuit, 0.0, 0.0) if name == "AdaptiveOptimizer" else (circuit, 0.0)

    return watcher.refuse(_UNREADABLE[name], skip)


def _trainable(args: Sequence[Any]) -> list[int]:
    """Returns the places of the arguments that are marked as trainable, or else the first."""
    return [place for place, arg in enumerate(args) if getattr(arg, "requires_grad", 0)] or [0]


def _stepping(watcher: Watcher, original: Function) -> Function:
    def step(optimizer: Any, function: Function, *args: Any, **kwargs: Any) -> Any:
        def objective() -> FlatObjective:
            own = inspect.signature(original).parameters
            passed = {name: value for name, value in kwargs.items() if name not in own}
            if "generators" in own:  # Rotoselect passes its choice of gates on by name.
                passed["generators"] = args[1] if len(args) > 1 else kwargs["generators"]
                return call_objective(function, args[:1], passed, [0])
            places = _trainable(args)
            for frame in watcher.users_frames()[:1] if len(places) > 1 else ():
                kept = kept_results(frame, original.__name__, len(args))
                places = [place for place in places if place in kept] or places
            return call_objective(function, args, passed, places)

        def skip(cost: Any) -> Any:
            moved = list(args)
            for place in _trainable(args):
                moved[place] = map_leaves("", args[place], lambda x: x.holding(nudged(x.array)))
            result = [moved[0] if len(args) == 1 else moved]
            if isinstance(optimizer, qml.RotoselectOptimizer):
                result = [*moved, kwargs["generators"]] if len(args) == 1 else moved
            if original.__name__ == "step_and_cost":
                result.append(cost)
            if kwargs.get("full_output"):
                result.append(qml.math.stack([cost]))
            return result[0] if len(result) == 1 else tuple(result)

        return watcher.train(
            "step", lambda: original(optimizer, function, *args, **kwargs), objective, skip
        )

    return step


def _derivative(
    watcher: Watcher,
    run: Function,
    function: Function,
    argnums: Any,
    finish: Function,
    /,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Reports one call of a derivative. `finish` makes its result from a value and a gradient."""
    is_one = isinstance(argnums, int)
    places = _trainable(args) if argnums is None else [argnums] if is_one else list(argnums)

    def skip(cost: Any) -> Any:
        zeros = tuple(
            map_leaves("", args[place], lambda leaf: 0.0 * leaf.array) for place in places
        )
        return finish(cost, zeros[0] if is_one or (argnums is None and len(zeros) == 1) else zeros)

    # Under another derivative, the arguments hold no numbers to start from.
    if not all(leaves_of("", args[place]) for place in places if place < len(args)):
        return run(*args, **kwargs)
    return watcher.train(
        "derivative",
        lambda: run(*args, **kwargs),
        lambda: call_objective(function, args, kwargs, places),
        skip,
    )


def _call_derivative(
    watcher: Watcher, original: Function, grad: Any, /, *args: Any, **kwargs: Any
) -> Any:
    def finish(cost: Any, gradient: Any) -> Any:
        grad._forward = cost
        return gradient

    run = partial(original, grad)
    return _derivative(watcher, run, grad._func, grad._argnums, finish, *args, **kwargs)


def _transforming(watcher: Watcher, original: Function) -> Function:
    def finish(cost: Any, gradient: Any) -> Any:
        return (cost, gradient) if original.__name__ == "value_and_grad" else gradient

    def transform(fun: Function, argnum: Any = 0, *args: Any, **kwargs: Any) -> Function:
        run = original(fun, argnum, *args, **kwargs)
        return partial(_derivative, watcher, run, fun, argnum, finish)

    return transform
