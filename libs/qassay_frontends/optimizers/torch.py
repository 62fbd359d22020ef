"""A hook on PyTorch's `backward`, which reports the loss as a function of the weights."""

from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any

from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.optimizers.rerunning import loss_function
from qassay_frontends.watching import FlatObjective, Watcher
from qassay_frontends.weights import Leaf, flat_objective, nudged


def watch(watcher: Watcher, torch: Any) -> None:
    library = _TorchHooks(watcher, torch)
    hooks.intercept(torch.optim.Optimizer, "add_param_group", library.add_group)
    hooks.intercept(torch.Tensor, "backward", library.backward)


class _TorchHooks:
    def __init__(self, watcher: Watcher, torch: Any) -> None:
        self._watcher, self._torch = watcher, torch
        self._optimized: dict[int, Any] = {}
        self._activity = watcher.activity

    def add_group(self, original: Function, optimizer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(optimizer, *args, **kwargs)
        self._optimized.update((id(t), t) for t in optimizer.param_groups[-1]["params"])

    def backward(self, original: Function, loss: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = partial(original, loss, *args, **kwargs)
        frame = next(iter(self._watcher.users_frames()), None)
        # If no circuit has run since the last step, the loss is that of a classical network.
        if self._watcher.is_passive or self._watcher.activity == self._activity or not frame:
            return run()
        reached = {id(tensor): tensor for tensor in _graph_leaves(loss)}
        moved = [tensor for key, tensor in self._optimized.items() if key in reached]

        def skip(_: Any) -> None:
            for tensor in reached.values():
                tensor.grad = self._torch.zeros_like(tensor)
            for tensor in moved:
                tensor.data = nudged(tensor.data)

        objective = partial(self._objective, frame, moved or list(reached.values()))
        try:
            return self._watcher.train("step" if moved else "derivative", run, objective, skip)
        finally:
            self._activity = self._watcher.activity

    def _objective(self, frame: FrameType, tensors: list[Any]) -> FlatObjective:
        name, loss = loss_function(frame, partial(_is_computed, set(map(id, tensors))))
        names = dict(self._tensor_names(frame))
        leaves = [
            Leaf(names.get(id(tensor), f"weights{place}"), tensor.detach().clone())
            for place, tensor in enumerate(tensors)
        ]

        def call(values: list[Any]) -> Any:
            own = [tensor.data for tensor in tensors]
            try:
                for tensor, value in zip(tensors, values, strict=True):
                    tensor.data = value
                with self._torch.no_grad():
                    return loss()
            finally:
                for tensor, data in zip(tensors, own, strict=True):
                    tensor.data = data

        return flat_objective(name, leaves, call)

    def _tensor_names(self, frame: FrameType) -> Iterator[tuple[int, str]]:
        for name, value in {**frame.f_globals, **frame.f_locals}.items():
            if isinstance(value, self._torch.nn.Module):
                yield from ((id(t), f"{name}.{inner}") for inner, t in value.named_parameters())
            else:
                yield id(value), name


def _graph_leaves(loss: Any) -> Iterator[Any]:
    pending, seen = [loss.grad_fn], set()
    while pending:
        if (node := pending.pop()) is None or node in seen:
            continue
        seen.add(node)
        if hasattr(node, "variable"):
            yield node.variable
        pending += reversed([source for source, _ in node.next_functions])


def _is_computed(weights: set[int], value: Any) -> bool:
    """Returns whether a value is, or holds, a tensor computed from those with these ids."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(_is_computed(weights, item) for item in value)
    return hasattr(type(value), "grad_fn") and not weights.isdisjoint(map(id, _graph_leaves(value)))
