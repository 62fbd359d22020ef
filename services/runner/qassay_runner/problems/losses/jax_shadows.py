"""Follows the primitives that JAX applies to readouts and weights while its compiler is off."""

import contextlib
from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from jax.extend.core import Primitive

from qassay_frontends import hooks
from qassay_runner.problems.losses.shadows import ELEMENTWISE, Mover, Sources, clamp, sigmoid
from qassay_runner.problems.losses.tracers import traceable

_MOVERS = {
    *("broadcast_in_dim", "reshape", "squeeze", "transpose", "rev", "concatenate", "stack", "tile"),
    *("slice", "split", "unstack", "dynamic_slice", "dynamic_update_slice", "gather", "scatter"),
    *("select_n", "pad", "copy", "copy_p", "stop_gradient", "convert_element_type"),
}


def _product(a: Any, b: Any, dimension_numbers: Any) -> Any:
    """Returns JAX's general product: the batch axes, then the free axes of each side."""
    (summed, summed_too), (batch, batch_too) = dimension_numbers
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for own, other in zip((*summed, *batch), (*summed_too, *batch_too), strict=True):
        right[other] = own
    free = [axis for axis in (*left, *right) if axis not in (*summed, *batch)]
    return np.einsum(traceable(a), left, traceable(b), right, [*batch, *free])


def _reducing(ufunc: np.ufunc) -> Callable[..., Any]:
    def reduce(x: Any, axes: Any) -> Any:
        for axis in sorted(axes, reverse=True):
            x = ufunc.reduce(traceable(x), axis=axis)
        return x

    return reduce


_FORMULAS: dict[str, Callable[..., Any]] = ELEMENTWISE | {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "clamp": lambda low, x, high: clamp(x, low, high),
    "logistic": sigmoid,
    "integer_pow": np.power,
    "dot_general": _product,
    "reduce_sum": _reducing(np.add),
    "reduce_prod": _reducing(np.multiply),
    "reduce_max": _reducing(np.maximum),
    "reduce_min": _reducing(np.minimum),
}
# The settings of a primitive that follow its operands into its formula.
_SETTINGS = ("y", "axes", "dimension_numbers")


class JaxShadows:
    """Keeps a shadow of each array, which never changes, while its `with` block lasts."""

    def __init__(self, sources: Sources) -> None:
        self._sources, self._stack = sources, contextlib.ExitStack()
        # Each array is kept beside its shadow, so that its identity is not used again.
        self._shadows: dict[int, tuple[Any, Any]] = {}

    def __enter__(self) -> Self:
        self._stack.enter_context(hooks.scope())
        hooks.intercept(Primitive, "bind", self._bind)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def shadow_of(self, array: Any) -> Any:
        """Returns an array's shadow, or None if it depends on no readout and no weight."""
        if found := self._shadows.get(id(array)):
            return found[1]
        return self._sources.shadow_of(np.asarray(array)) if _is_float(array) else None

    def _bind(
        self, original: hooks.Function, primitive: Any, /, *args: Any, **settings: Any
    ) -> Any:
        result, name = original(primitive, *args, **settings), primitive.name
        results = result if primitive.multiple_results else [result]
        is_known = name in _FORMULAS or name in _MOVERS
        if not is_known or any(isinstance(one, jax.core.Tracer) for one in (*args, *results)):
            return result
        shadows = list(map(self.shadow_of, args))
        if all(shadow is None for shadow in shadows) or not all(map(_is_float, results)):
            return result
        plain = (np.asarray(arg, float if _is_float(arg) else None) for arg in args)
        arrays = [
            own if shadow is None else shadow for own, shadow in zip(plain, shadows, strict=True)
        ]
        if name in _FORMULAS:
            found = [_FORMULAS[name](*arrays, *(settings[k] for k in _SETTINGS if k in settings))]
        else:
            mover = Mover()
            places = [
                jax.numpy.asarray(mover.places(array).astype(np.result_type(arg)))
                if _is_float(arg)
                else arg
                for arg, array in zip(args, arrays, strict=True)
            ]
            moved = original(primitive, *places, **settings)
            found = [mover.shadow(np.asarray(one)) for one in jax.tree.leaves(moved)]
        for array, shadow in zip(results, found, strict=True):
            self._shadows[id(array)] = array, traceable(shadow)
        return result


def _is_float(value: Any) -> bool:
    return np.dtype(getattr(value, "dtype", type(value))).kind == "f"
