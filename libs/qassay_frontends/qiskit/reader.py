"""The functions through which qassay reads and watches Qiskit. See `record`."""

from collections.abc import Mapping
from typing import Any

from qiskit import QiskitError, QuantumCircuit

from qassay_frontends.qiskit import (
    algorithms,
    backends,
    kernels,
    lineage,
    lines,
    primitives,
    reading,
    states,
    transpiling,
)
from qassay_frontends.qiskit.observables import observable_to_text
from qassay_frontends.qiskit.simulator_noise import holds_noise
from qassay_frontends.readings import CircuitReading, Outline
from qassay_frontends.watching import RecentStates, Watcher

__all__ = ["holds_noise", "observable_to_text", "outline", "read", "track_script", "watch"]


def track_script(path: str) -> None:
    lines.track_script(path)
    lineage.track()


def watch(watcher: Watcher) -> None:
    recent = RecentStates()
    primitives.watch(watcher)
    backends.watch(watcher, recent)
    transpiling.watch(watcher)
    states.watch(watcher, recent)
    algorithms.watch(watcher)
    kernels.watch(watcher)


def outline(circuit: QuantumCircuit, namespace: Mapping[str, Any]) -> Outline:
    try:
        parameters = frozenset(circuit.parameters)
    except (ValueError, AttributeError, QiskitError):  # A blueprint circuit lacks a setting.
        return Outline(frozenset())
    return Outline(
        parameters,
        is_part=lineage.is_part(circuit),
        is_data=len(lineage.data_parameters(circuit)) == len(parameters),
        transpiled_width=circuit.num_qubits if circuit.layout else 0,
    )


def read(circuit: QuantumCircuit, namespace: Mapping[str, Any] | None = None) -> CircuitReading:
    return reading.read(circuit, with_lines=namespace is not None)
