"""Flattens the numbers in a function's arguments into one vector, with a name for each."""

import contextlib
import copy
import functools
import inspect
import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_frontends.hooks import Function
from qassay_frontends.refusals import refuse
from qassay_frontends.symbols import entry_names
from qassay_frontends.watching import FlatObjective
from qassay_wire.limits import MAX_PARAMETERS


class Leaf(NamedTuple):
    """A real number or array of any library, at any depth of lists and dicts."""

    name: str
    value: Any

    @property
    def array(self) -> Any:
        return plain_array(self.value)

    @property
    def entry_names(self) -> list[str]:
        return entry_names(self.name, self.array.shape)

    def holding(self, values: Floats) -> Any:
        """Returns an object of its kind, shape and precision, with other values."""
        like, own = self.value, self.array
        if values.dtype == object:  # These record a formula, so they stay as they are.
            return values.reshape(own.shape)[()]
        shaped = values.reshape(own.shape).astype(own.dtype if own.dtype.kind == "f" else float)
        if isinstance(like, np.ndarray):  # A subclass, such as PennyLane's, keeps its marks.
            other = like.astype(shaped.dtype)
            other[...] = shaped
            return other
        if isinstance(like, numbers.Real):
            return shaped[()]
        if hasattr(like, "new_tensor"):
            return like.new_tensor(shaped)
        return like.__array_namespace__().asarray(shaped)


def nudged(weights: Any) -> Any:
    """Returns the result of a skipped training: next to its start, but distinguishable."""
    return weights + 1.23456e-4


def plain_array(value: Any) -> Any:
    """Returns NumPy's own array for one of any library."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def map_items(name: str, container: Any, change: Callable[[str, Any], Any]) -> Any:
    """Returns a copy of a dict, list or tuple, with `change(its name, item)` for each item."""
    if isinstance(container, dict):
        mapped = copy.copy(container)
        mapped.update((key, change(f"{name}[{key!r}]", item)) for key, item in container.items())
        return mapped
    items = [change(f"{name}[{i}]", item) for i, item in enumerate(container)]
    return getattr(container, "_make", list if isinstance(container, list) else tuple)(items)


def map_leaves(name: str, value: Any, change: Callable[[Leaf], Any]) -> Any:
    """Returns a copy of some nested lists, tuples and dicts, with each leaf changed."""
    if isinstance(value, dict | list | tuple):
        return map_items(name, value, lambda own, item: map_leaves(own, item, change))
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    kind = str(value.dtype) if hasattr(type(value), "__array__") and hasattr(value, "dtype") else ""
    return change(Leaf(name, value)) if is_number or "float" in kind or "int" in kind else value


def leaves_of(name: str, value: Any) -> list[Leaf]:
    found: list[Leaf] = []
    map_leaves(name, value, found.append)
    return found


def flat_objective(
    name: str, leaves: Sequence[Leaf], call: Callable[[list[Any]], Any]
) -> FlatObjective:
    """Returns the objective whose weights are some leaves. `call` takes new ones in their place.

    Raises:
        QassayError: `unsupported_gate` if there are too many weights.
    """
    arrays = [leaf.array for leaf in leaves]
    ends = np.cumsum([array.size for array in arrays])
    if ends[-1] > MAX_PARAMETERS:
        raise refuse(f"The script trains over {MAX_PARAMETERS:,} numbers. Use a smaller model.")

    def call_flat(weights: Floats) -> Any:
        parts = zip(leaves, np.split(weights, ends[:-1]), strict=True)
        return call([leaf.holding(part) for leaf, part in parts])

    is_single = any(array.dtype.kind == "f" and array.itemsize < 8 for array in arrays)
    return FlatObjective(
        name=name,
        call=call_flat,
        weight_names=[entry for leaf in leaves for entry in leaf.entry_names],
        start=np.concatenate([array.ravel() for array in arrays]).astype(float),
        precision=float(np.finfo(np.float32 if is_single else float).eps),
    )


def call_objective(
    function: Function,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    trained: Collection[int],
) -> FlatObjective:
    """Returns a call as a function of the positional arguments at some places."""
    names = argument_names(function, len(args))
    leaves = [leaf for place in trained for leaf in leaves_of(names[place], args[place])]

    def call(values: list[Any]) -> Any:
        pending, changed = iter(values), list(args)
        for place in trained:
            changed[place] = map_leaves("", args[place], lambda _: next(pending))
        return function(*changed, **kwargs)

    return flat_objective(function_name(function), leaves, call)


def function_name(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def argument_names(function: Function, count: int) -> list[str]:
    """Returns the names of a function's first `count` positional arguments."""
    names, rest = [], "weights"
    with contextlib.suppress(TypeError, ValueError):  # Some compiled functions have no signature.
        for formal in inspect.signature(function).parameters.values():
            if formal.kind in (formal.POSITIONAL_ONLY, formal.POSITIONAL_OR_KEYWORD):
                names.append(formal.name)
            elif formal.kind is formal.VAR_POSITIONAL:
                rest = formal.name
    return [*names, *entry_names(rest, (count,))][:count]
