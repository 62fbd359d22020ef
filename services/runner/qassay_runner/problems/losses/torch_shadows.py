"""Follows the operations that PyTorch carries out on readouts and weights."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

# PyTorch's manual gives this import. If it moves, the loss is refused.
from torch.utils._python_dispatch import TorchDispatchMode

from qassay_runner.problems.losses.shadows import (
    ELEMENTWISE,
    Mover,
    Sources,
    clamp,
    sigmoid,
    softplus,
)
from qassay_runner.problems.losses.tracers import traceable

_MOVERS = {"cat", "stack", "index", "index_select", "gather", "flip", "repeat", "roll"}


def _axes(dim: Any) -> Any:
    return dim if isinstance(dim, int) else tuple(dim or ()) or None


def _reduced(losses: Any, reduction: int = 1, weight: Any = None) -> Any:
    """PyTorch numbers its reductions: none, the mean, and the sum."""
    losses = losses if weight is None else losses * weight
    return (lambda: losses, losses.mean, losses.sum)[reduction]()


def _log_softmax(x: Any, dim: int, _: Any = None) -> Any:
    return x - np.log(np.exp(x).sum(axis=dim, keepdims=True))


def _class_loss(logs: Any, labels: Any, weight: Any, reduction: int, _: int) -> Any:
    labels = np.ravel(labels)
    shares = np.ones(len(labels)) if weight is None else weight[labels]
    losses = -logs.reshape(len(labels), -1)[np.arange(len(labels)), labels] * shares
    return losses.sum() / shares.sum() if reduction == 1 else _reduced(losses, reduction)


def _binary_loss(p: Any, y: Any, weight: Any = None, reduction: int = 1) -> Any:
    return _reduced(-(y * np.log(p) + (1 - y) * np.log(1 - p)), reduction, weight)


def _logit_loss(x: Any, y: Any, weight: Any = None, ones: Any = None, reduction: int = 1) -> Any:
    losses = (1 if ones is None else ones) * y * softplus(-x) + (1 - y) * softplus(x)
    return _reduced(losses, reduction, weight)


_FORMULAS: dict[str, Callable[..., Any]] = ELEMENTWISE | {
    **dict.fromkeys(("clone", "_to_copy", "_unsafe_view"), lambda x, *_, **__: x),
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), np.matmul),
    **dict.fromkeys(("clamp", "clamp_min", "hardtanh"), clamp),
    "copy": lambda _, source, *__: source,
    "add": lambda a, b, alpha=1: a + alpha * b,
    "sub": lambda a, b, alpha=1: a - alpha * b,
    "rsub": lambda a, b, alpha=1: b - alpha * a,
    "addmm": lambda c, a, b, beta=1, alpha=1: beta * c + alpha * (a @ b),
    "reciprocal": lambda x: 1 / x,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "where": np.where,
    "sum": lambda x, dim=None, *_, **__: x.sum(axis=_axes(dim)),
    "mean": lambda x, dim=None, *_, **__: x.mean(axis=_axes(dim)),
    "linalg_vector_norm": lambda x, p=2, dim=None, *_, **__: (
        (abs(x) ** p).sum(axis=_axes(dim)) ** (1 / p)
    ),
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "softplus": lambda x, beta=1, _=None: softplus(beta * x) / beta,
    "_softmax": lambda *given: np.exp(_log_softmax(*given)),
    "_log_softmax": _log_softmax,
    "mse_loss": lambda a, b, reduction=1: _reduced((a - b) ** 2, reduction),
    "nll_loss_forward": _class_loss,
    "binary_cross_entropy": _binary_loss,
    "binary_cross_entropy_with_logits": _logit_loss,
}


class TorchShadows(TorchDispatchMode):  # type: ignore[misc]
    """Keeps a shadow of each tensor's storage, so that views and writes need no rules."""

    def __init__(self, sources: Sources) -> None:
        super().__init__()
        self._sources = sources
        # Each storage is kept beside its shadow, so that its address is not used again.
        self._shadows: dict[int, tuple[Any, Any]] = {}

    def shadow_of(self, tensor: Any) -> Any:
        """Returns a tensor's shadow, or None if it depends on no readout and no weight."""
        if not (isinstance(tensor, torch.Tensor) and tensor.is_floating_point()):
            return None
        if found := self._shadows.get(tensor.untyped_storage().data_ptr()):
            return traceable(found[1][_places(tensor)])
        return self._sources.shadow_of(tensor.detach().numpy())

    def __torch_dispatch__(
        self, operation: Any, _: Any, args: Any = (), options: Any = None
    ) -> Any:
        name, options = operation.overloadpacket.__name__.removesuffix("_"), options or {}
        tensors = (one for arg in args for one in (arg if isinstance(arg, list) else [arg]))
        is_known = name in _FORMULAS or name in _MOVERS
        if not (is_known and any(self.shadow_of(one) is not None for one in tensors)):
            return operation(*args, **options)
        if name in _FORMULAS:
            shadow = _FORMULAS[name](*map(self._array, args), **options)
        else:
            shadow = self._moved(operation, args, options)
        result = operation(*args, **options)
        self._store(result[0] if isinstance(result, tuple) else result, shadow)
        return result

    def _array(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        shadow, plain = self.shadow_of(value), value.detach().numpy()
        if shadow is None:
            return plain.astype(float) if value.is_floating_point() else plain
        return shadow

    def _moved(self, operation: Any, args: Any, options: Any) -> Any:
        mover = Mover()

        def places(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(places, value))
            is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
            return torch.from_numpy(mover.places(self._array(value))) if is_float else value

        return mover.shadow(operation(*map(places, args), **options).numpy())

    def _store(self, tensor: Any, shadow: Any) -> None:
        if not tensor.is_floating_point():
            return
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in self._shadows:
            whole = tensor.new_empty(0).set_(storage).numpy()
            found = self._sources.shadow_of(whole)
            self._shadows[storage.data_ptr()] = (
                storage,
                traceable(whole) if found is None else found,
            )
        shadow, places = np.asarray(traceable(shadow)), _places(tensor)
        fitted = shadow.reshape(places.shape) if shadow.size == places.size else shadow
        self._shadows[storage.data_ptr()][1][places.ravel()] = np.broadcast_to(
            fitted, places.shape
        ).ravel()


def _places(tensor: Any) -> Any:
    """Returns where each of a tensor's entries lies in its storage."""
    steps = zip(np.indices(tuple(tensor.shape), sparse=True), tensor.stride(), strict=True)
    return sum((index * stride for index, stride in steps), np.array(tensor.storage_offset()))
