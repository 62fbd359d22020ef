"""The interface through which a workflow's Qiskit primitives send their circuits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass
class SampleResult:
    """What one circuit gave.

    Attributes:
        counts: Shots by outcome. A key has one digit per classical bit, bit 0 rightmost. The
            order of the keys is part of the result, since workflows iterate over them.
        shots: The sum of the counts.
        exec_time_s: The seconds that the target spent on it.
        metadata: JSON data. From a `Dispatcher` it holds `dispatch`, the circuit's index.
    """

    counts: dict[str, int]
    shots: int
    exec_time_s: float = 0.0
    metadata: dict[str, Any] = field(default_factory=dict)


class Dispatcher(Protocol):
    """Runs and meters circuits: the executor itself, or a proxy for it inside a sandbox."""

    device: str
    max_qubits: int

    def send(
        self, circuits: Sequence[QuantumCircuit], shots: int, seed: int | None = None
    ) -> list[SampleResult]:
        """Runs bound, portable circuits. With a `seed`, circuit k runs under `seed + k`."""

    def report_mitigation(
        self,
        circuits: Iterable[int],
        distribution: Mapping[str, float],
        methods: Iterable[str] = (),
        kept: float | None = None,
        steps: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        """Declares the mitigated distribution of the circuits with these dispatch indices."""
