"""What following PyTorch and JAX have in common. Their arrays cannot hold tracers.

The script is given plain numbers instead, which all differ, and each array that is computed from
them gets a *shadow*: an array with a tracer in place of each such number.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from qassay_runner.problems.losses.tracers import Tracer, traceable


class Sources:
    """Knows the readouts and the weights by their values, in single or double precision."""

    def __init__(self, tracers: Iterable[Tracer]) -> None:
        self._by_value = {
            float(kind(float(tracer))): tracer for tracer in tracers for kind in (np.float32, float)
        }
        self._values = np.array(list(self._by_value))

    def shadow_of(self, array: Any) -> Any:
        """Returns the shadow of an array of plain numbers, or None if it holds no source."""
        if array.dtype.kind != "f" or not np.isin(array, self._values).any():
            return None
        found = [self._by_value.get(value, value) for value in array.ravel().tolist()]
        return traceable(found).reshape(array.shape)


class Mover:
    """Follows an operation that only moves numbers, by running it on their places in a list."""

    def __init__(self) -> None:
        self._pool: list[Any] = [0.0]

    def places(self, shadow: Any) -> Any:
        self._pool += np.ravel(shadow).tolist()
        count = np.size(shadow)
        return np.arange(len(self._pool) - count, len(self._pool), dtype=float).reshape(
            np.shape(shadow)
        )

    def shadow(self, places: Any) -> Any:
        return traceable(self._pool)[np.nan_to_num(places).astype(int)]


def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def softplus(x: Any) -> Any:
    return np.log(1 + np.exp(x))


def clamp(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


_SAME_NAME = "abs cos cosh exp exp2 expm1 log log1p log2 log10 sin sinh sqrt square tan tanh"

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "acos": np.arccos,
    "asin": np.arcsin,
    "atan": np.arctan,
    "div": np.divide,
    "mul": np.multiply,
    "neg": np.negative,
    "pow": np.power,
    "rsqrt": lambda x: x**-0.5,
}
"""The operations that both libraries have under one name."""
