"""Hooks on JAX's derivatives and loops. Its compiler is turned off, so values can be read."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.watching import FlatObjective, Watcher
from qassay_frontends.weights import Leaf, argument_names, flat_objective, function_name


def watch(watcher: Watcher, jax: Any) -> None:
    hooks.on_exit(partial(jax.config.update, "jax_disable_jit", jax.config.jax_disable_jit))
    jax.config.update("jax_disable_jit", True)
    library = _JaxHooks(watcher, jax)
    for name in ("grad", "value_and_grad", "jacobian", "jacrev", "jacfwd"):
        hooks.replace(jax, name, partial(library.differentiating, name == "value_and_grad"))
    hooks.replace(jax, "vmap", library.vmap)
    for hook in (library.fori_loop, library.while_loop, library.scan):
        hooks.replace(jax.lax, hook.__name__, hook)


class _JaxHooks:
    """Each public method takes JAX's own function, and returns its replacement."""

    def __init__(self, watcher: Watcher, jax: Any) -> None:
        self._watcher, self._jax = watcher, jax

    def differentiating(self, with_value: bool, original: Function) -> Function:
        def transform(fun: Function, argnums: Any = 0, *rest: Any, **options: Any) -> Function:
            derivative = original(fun, argnums, *rest, **options)
            has_aux = bool(rest[0] if rest else options.get("has_aux"))
            places = [argnums] if isinstance(argnums, int) else list(argnums)

            def call(*args: Any, **kwargs: Any) -> Any:
                aux: list[Any] = []

                def value(*changed: Any) -> Any:
                    result = fun(*changed, **kwargs)
                    aux[:] = result[1:] if has_aux else ()
                    return result[0] if has_aux else result

                def skip(cost: Any) -> Any:
                    zeros = self._jax.tree.map(lambda x: x * 0.0, tuple(args[i] for i in places))
                    zeros = zeros[0] if isinstance(argnums, int) else zeros
                    if with_value:
                        return ((cost, *aux) if has_aux else cost), zeros
                    return (zeros, *aux) if has_aux else zeros

                return self._watcher.train(
                    "derivative",
                    lambda: derivative(*args, **kwargs),
                    lambda: self._objective(fun, value, args, places),
                    skip,
                )

            return call

        return transform

    def _objective(
        self, function: Function, value: Function, args: tuple[Any, ...], places: list[int]
    ) -> FlatObjective:
        trees, names = self._jax.tree_util, argument_names(function, len(args))
        paths, structure = trees.tree_flatten_with_path([args[place] for place in places])
        leaves = [
            Leaf(names[places[path[0].idx]] + trees.keystr(path[1:]), self._jax.numpy.asarray(leaf))
            for path, leaf in paths
        ]

        def call(values: list[Any]) -> Any:
            changed = dict(zip(places, structure.unflatten(values), strict=True))
            return value(*(changed.get(place, own) for place, own in enumerate(args)))

        return flat_objective(function_name(function), leaves, call)

    def _unrolled(
        self, turns: Iterable[Any], turn: Function, compiled: Callable[[], Any], finish: Function
    ) -> Any:
        """Runs a loop in Python if its first iteration runs a circuit, and otherwise in JAX."""
        if self._watcher.is_passive:
            return compiled()
        before = self._watcher.activity
        for item in self._watcher.loop(turns):
            turn(item)
            if self._watcher.activity == before:
                break
        if self._watcher.activity != before:
            return finish()
        with self._jax.disable_jit(False):
            return compiled()

    def _stacked(self, rows: list[Any], count: int, axis: Any = 0) -> Any:
        """Stacks the results of a loop's iterations, repeating the last for those skipped."""
        numpy = self._jax.numpy
        picks = numpy.minimum(numpy.arange(count), len(rows) - 1)
        return self._jax.tree.map(lambda *x: numpy.stack(x, axis).take(picks, axis), *rows)

    def fori_loop(self, original: Function) -> Function:
        def loop(lower: Any, upper: Any, body_fun: Function, init_val: Any, **options: Any) -> Any:
            state = [init_val]
            return self._unrolled(
                (lower + step for step in _up_to(upper - lower)),
                lambda index: state.append(body_fun(index, state.pop())),
                lambda: original(lower, upper, body_fun, init_val, **options),
                state.pop,
            )

        return loop

    def while_loop(self, original: Function) -> Function:
        def loop(cond_fun: Function, body_fun: Function, init_val: Any) -> Any:
            state = [init_val]
            return self._unrolled(
                itertools.takewhile(lambda _: cond_fun(state[0]), itertools.count()),
                lambda _: state.append(body_fun(state.pop())),
                lambda: original(cond_fun, body_fun, init_val),
                state.pop,
            )

        return loop

    def scan(self, original: Function) -> Function:
        def loop(f: Function, init: Any, xs: Any = None, length: Any = None, **options: Any) -> Any:
            count = len(self._jax.tree.leaves(xs)[0]) if length is None else length
            order = -1 if options.get("reverse") else 1
            state, rows = [init], []

            def turn(index: int) -> None:
                state[0], row = f(state[0], self._jax.tree.map(lambda x: x[index], xs))
                rows.append(row)

            def finish() -> Any:
                stacked = self._stacked(rows, count)
                return state[0], self._jax.tree.map(lambda x: x[::order], stacked)

            compiled = partial(original, f, init, xs, length, **options)
            return self._unrolled(range(count)[::order], turn, compiled, finish)

        return loop

    def vmap(self, original: Function) -> Function:
        def transform(fun: Function, in_axes: Any = 0, out_axes: Any = 0, **options: Any) -> Any:
            mapped = original(fun, in_axes, out_axes, **options)

            def call(*args: Any, **kwargs: Any) -> Any:
                axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(args)
                is_plain = all(axis is None or isinstance(axis, int) for axis in axes)
                if kwargs or options or not is_plain or not isinstance(out_axes, int):
                    return mapped(*args, **kwargs)
                trees, pairs, rows = self._jax.tree, list(zip(args, axes, strict=True)), []
                count = next(trees.leaves(a)[0].shape[k] for a, k in pairs if k is not None)

                def row_of(index: int, argument: Any, axis: int | None) -> Any:
                    take = partial(self._jax.numpy.take, indices=index, axis=axis)
                    return argument if axis is None else trees.map(take, argument)

                return self._unrolled(
                    range(count),
                    lambda index: rows.append(fun(*(row_of(index, *pair) for pair in pairs))),
                    partial(mapped, *args),
                    lambda: self._stacked(rows, count, out_axes),
                )

            return call

        return transform


def _up_to(count: Any) -> Iterable[int]:
    """Counts lazily, since the bound may be a value that only JAX can work with."""
    yield from range(count)
