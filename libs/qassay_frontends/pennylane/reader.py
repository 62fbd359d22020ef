"""The functions through which qassay reads and watches PennyLane. See `record`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pennylane as qml

from qassay_engine.errors import QassayError
from qassay_frontends.pennylane import (
    arguments,
    calls,
    observables,
    optimizers,
    simulations,
    tracing,
)
from qassay_frontends.pennylane.calls import track_script
from qassay_frontends.pennylane.noise import holds_noise
from qassay_frontends.readings import CircuitReading, Outline
from qassay_frontends.watching import Watcher

__all__ = ["holds_noise", "observable_to_text", "outline", "read", "track_script", "watch"]


def watch(watcher: Watcher) -> None:
    arguments.watch(watcher)
    simulations.watch(watcher)
    optimizers.watch(watcher)


def outline(circuit: Any, namespace: Mapping[str, Any]) -> Outline:
    """Gives a tape no parameters, so that it is never preferred to the QNode that made it."""
    try:
        found = calls.calls_of(circuit, namespace) if isinstance(circuit, qml.QNode) else None
        leaves = found.trainable() if found else []
    except QassayError:
        return Outline(frozenset())
    return Outline(frozenset((found and found.function, leaf.name) for leaf in leaves))


def read(circuit: Any, namespace: Mapping[str, Any] | None = None) -> CircuitReading:
    if not callable(circuit):
        return tracing.read_tape(circuit)
    if namespace is None:
        return tracing.read_call(circuit)
    return calls.read_in_script(circuit, calls.calls_of(circuit, namespace))


def observable_to_text(operator: Any, qubits: Sequence[object]) -> str:
    return observables.observable_to_text([operator], qubits)
