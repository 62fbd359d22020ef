"""Applies the noise that PennyLane's transforms and devices add, and marks what they added."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, takewhile
from typing import Any

import pennylane as qml

from qassay.v1.noise_pb2 import NoiseModel

ADDED_BY = "_qassay_added_by"
"""The attribute in which an operation carries the name of the noise transform that added it."""

_NOISE_TRANSFORMS = ("add_noise", "insert")


def adds_noise(function: Any) -> bool:
    name = getattr(function, "__name__", "")
    return name in _NOISE_TRANSFORMS and function.__module__.startswith("pennylane.")


def with_marked_noise(
    function: Callable[..., Any], tape: Any, args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    """Calls a noise transform, and marks the operations that it adds."""
    level = kwargs.get("level", args[1] if len(args) > 1 else "user")
    if function.__name__ == "insert" or level == "user":
        # Both expand templates first. Doing that apart tells their parts from the noise.
        (tape,), _ = qml.noise.add_noise(tape, qml.NoiseModel({}))
    own = set(map(id, tape.operations))
    tapes, finish = function(tape, *args, **kwargs)
    for operation in (item for noisy in tapes for item in noisy.operations):
        if id(operation) not in own:
            setattr(operation, ADDED_BY, function.__name__)
    if len(tapes) > 1 and (joined := _with_all_readouts(tape, tapes)):
        return [joined], lambda results: results[0]
    return tapes, finish


def _with_all_readouts(tape: Any, noisy: Sequence[Any]) -> Any:
    """Joins the tapes that a model made for different readout noise, if they agree on each wire."""
    columns = zip(*(one.operations for one in noisy), strict=False)
    shared = sum(1 for _ in takewhile(lambda column: len(set(map(id, column))) == 1, columns))
    by_wire: dict[Any, list[Any]] = {}
    for one in noisy:
        added = one.operations[shared:]
        if any(len(operation.wires) != 1 for operation in added):
            return None
        for wire in (wire for item in one.measurements for wire in item.wires or tape.wires):
            own = [operation for operation in added if wire in operation.wires]
            if by_wire.setdefault(wire, own) != own:
                return None
    return tape.copy(operations=[*noisy[0].operations[:shared], *chain(*by_wire.values())])


def device_steps(device: Any) -> list[Any]:
    """Returns the transforms by which a device rewrites a tape, if one was added to it.

    Its own deferral and decomposition come first, since noise acts on what they leave.
    """
    inner = list(_wrapped(device))[-1]
    if inner is device:
        return []
    own, whole = (list(one.preprocess()[0]) for one in (inner, device))
    added = whole[len(own) :]
    if not any(adds_noise(bound.tape_transform) for bound in added):
        return added
    rewriting = ("defer_measurements", "decompose")
    return [b for b in own if getattr(b.tape_transform, "__name__", "") in rewriting] + added


def noise_model_of(tape: Any, device: Any) -> NoiseModel | None:
    """Names the noise that was added to a tape, and holds the device's readout error."""
    names = dict.fromkeys(getattr(operation, ADDED_BY, "") for operation in tape.operations)
    sources = [f"the noise of qml.noise.{name}" for name in names if name]
    model = NoiseModel(exact_branches=True)  # PennyLane defers them, and reads only at the end.
    if chance := getattr(getattr(device, "target_device", device), "readout_err", None):
        sources.append("its device's readout error")
        model.readout_errors.add(false_one_probability=chance, false_zero_probability=chance)
    model.source = " and ".join(sources)
    return model if sources else None


def holds_noise(value: Any) -> bool:
    """Returns whether a noise model or a device adds any noise."""
    if isinstance(value, qml.NoiseModel):
        return bool(value.model_map or value.meas_map)
    is_added = any(adds_noise(bound.tape_transform) for bound in device_steps(value))
    return is_added or bool(getattr(value, "readout_err", None) or unreadable_noise(value))


def unreadable_noise(device: Any) -> str:
    """Names any noise of a plugin's own, whose gates cannot be seen from here."""
    for one in _wrapped(device):
        backend = getattr(getattr(one, "target_device", one), "backend", None)
        if getattr(getattr(backend, "options", None), "noise_model", None):
            return "the noise model of its plugin's device"
        if "fake_provider" in type(backend).__module__:
            return "the noise of its plugin's fake device"
    return ""


def _wrapped(device: Any) -> Iterator[Any]:
    yield device
    if hasattr(device, "original_device"):
        yield from _wrapped(device.original_device)
