"""The functions through which qassay reads and watches Cirq. See `record`."""

from collections.abc import Mapping
from typing import Any

import cirq

from qassay_frontends.cirq.lines import track_script
from qassay_frontends.cirq.noise import holds_noise
from qassay_frontends.cirq.observables import observable_to_text
from qassay_frontends.cirq.simulators import read_circuit, watch
from qassay_frontends.readings import CircuitReading, Outline

__all__ = ["holds_noise", "observable_to_text", "outline", "read", "track_script", "watch"]


def outline(circuit: cirq.AbstractCircuit, namespace: Mapping[str, Any]) -> Outline:
    return Outline(frozenset(cirq.parameter_names(circuit)))


def read(
    circuit: cirq.AbstractCircuit, namespace: Mapping[str, Any] | None = None
) -> CircuitReading:
    return read_circuit(circuit)
