"""Decides which of a QNode's arguments are weights, and puts other values in their place."""

import inspect
import numbers
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from autograd.builtins import DictBox, SequenceBox
from autograd.tracer import Box, getval

from qassay_frontends import hooks
from qassay_frontends.symbols import entry_names
from qassay_frontends.watching import Watcher
from qassay_frontends.weights import map_items

_input_names: list[str] = []


def watch(watcher: Watcher) -> None:
    """Makes parameters of the arguments that the request names as inputs, until the run ends."""
    _input_names[:] = watcher.inputs
    hooks.on_exit(_input_names.clear)


def is_marked_as_input(name: str) -> bool:
    return name.partition("[")[0] in _input_names


class QNodeLeaf(NamedTuple):
    """A real number or array among the arguments, at any depth of lists and dicts.

    Attributes:
        name: How Python would write it, such as `weights` or `model['bias']`.
        mark: Its `requires_grad`, or None if it is a plain number, list or array.
        is_differentiated: Whether PennyLane was taking a derivative by it.
    """

    name: str
    value: Any
    mark: bool | None
    is_differentiated: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(qml.math.shape(self.value))

    @property
    def has_integer_type(self) -> bool:
        return np.asarray(qml.math.toarray(self.value)).dtype.kind in "iu"

    @property
    def has_whole_numbers(self) -> bool:
        """Whether it holds only those, or is a list that mixes `int`s with other numbers."""
        is_list = isinstance(self.value, list | tuple)
        if is_list and int in map(type, np.array(self.value, object).flat):
            return True
        return not np.any(np.asarray(qml.math.toarray(self.value)) % 1)

    def holding(self, values: Any) -> Any:
        """Returns an array of its shape as the same kind of object: a number, list or array."""
        if isinstance(self.value, list | tuple):
            return type(self.value)(values.tolist())
        return values if values.ndim else values[()]


class QNodeCalls:
    """The last call of a quantum function, and what all its calls say of its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.signature = inspect.signature(function)
        self.last: inspect.BoundArguments | None = None
        self.differentiated: set[str] = set()
        self._marks: dict[str, bool] = {}

    def record(self, *args: Any, **kwargs: Any) -> None:
        """Raises `TypeError` if the function does not take these arguments."""
        self.last = self.signature.bind(*args, **kwargs)
        for leaf in self._leaves():
            if leaf.is_differentiated:
                self.differentiated.add(leaf.name)
            elif leaf.mark is not None:
                self._marks[leaf.name] = leaf.mark

    def choose(self, entries: Set[str]) -> None:
        """Makes trainable the leaves that hold these entries, such as `w[0][1]`."""
        for leaf in self._leaves():
            if not entries.isdisjoint(entry_names(leaf.name, leaf.shape)):
                self.differentiated.add(leaf.name)

    def trainable(self) -> list[QNodeLeaf]:
        """Returns the leaves that are marked trainable or, if none is, those with no mark.

        One that was trained and then frozen is left out, unless that would leave none. Those that
        the request marks as inputs are added.
        """
        leaves = [
            leaf._replace(mark=leaf.name in self.differentiated or self._marks.get(leaf.name))
            for leaf in self._leaves()
        ]
        frozen = {leaf.name for leaf in self._leaves() if leaf.mark is False}
        marked = [leaf for leaf in leaves if leaf.mark]
        found = (
            [leaf for leaf in marked if leaf.name not in frozen]
            or marked
            or [leaf for leaf in leaves if leaf.mark is None]
        )
        names = {leaf.name for leaf in found}
        return [leaf for leaf in leaves if leaf.name in names or is_marked_as_input(leaf.name)]

    def replaced(self, values: Mapping[str, Any]) -> inspect.BoundArguments:
        """Returns the last call, with other values for some leaves."""
        return self._mapped(lambda leaf: values.get(leaf.name, leaf.value))

    def _leaves(self) -> list[QNodeLeaf]:
        leaves: list[QNodeLeaf] = []
        self._mapped(leaves.append)
        return leaves

    def _mapped(self, change: Callable[[QNodeLeaf], Any]) -> inspect.BoundArguments:
        assert self.last
        bound = self.signature.bind_partial()
        for name, value in self.last.arguments.items():
            kind = self.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_KEYWORD:
                value = {key: _map(key, item, change) for key, item in value.items()}
            elif kind is inspect.Parameter.VAR_POSITIONAL:
                value = tuple(_map(f"{name}[{i}]", item, change) for i, item in enumerate(value))
            else:
                value = _map(name, value, change)
            bound.arguments[name] = value
        return bound


def _map(name: str, value: Any, change: Callable[[QNodeLeaf], Any]) -> Any:
    if isinstance(value, SequenceBox | DictBox):
        value = dict(value.items()) if isinstance(value, DictBox) else list(value)
    if _is_plain(value):
        return change(QNodeLeaf(name, value, None, False))
    if isinstance(value, Box) and not np.iscomplexobj(getval(value)):
        return change(QNodeLeaf(name, getval(value), None, True))
    if isinstance(value, dict | list | tuple):
        return map_items(name, value, lambda own, item: _map(own, item, change))
    is_tensor = isinstance(value, qml.typing.TensorLike) and hasattr(value, "dtype")
    if not (is_tensor and qml.math.get_dtype_name(value).startswith(("float", "int", "uint"))):
        return value
    mark = getattr(value, "requires_grad", None)
    is_traced = mark is None and bool(qml.math.requires_grad(value))
    return change(QNodeLeaf(name, value, mark, is_traced))


def _is_plain(value: Any) -> bool:
    """Returns whether a value is a real number, or lists of them that form an array."""
    if type(value) not in (list, tuple):
        return isinstance(value, numbers.Real) and not isinstance(value, bool)
    return bool(value) and all(map(_is_plain, value)) and len(set(map(np.shape, value))) == 1
