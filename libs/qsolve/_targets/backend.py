"""The base classes of the targets that run circuits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit

from qsolve._targets.dispatch import SampleResult


class ProviderJobFailed(RuntimeError):
    """The provider failed or cancelled a job."""


class Backend(ABC):
    """Somewhere to run circuits.

    Attributes:
        target: The kind of target in the provenance: `sim-cpu`, `sim-gpu` or `qpu`.
        provider: `aer`, `fake` or `ibm`.
        max_qubits: The widest circuit that it takes.
    """

    target: str
    provider: str
    device: str
    max_qubits: int = 30

    @abstractmethod
    def sample(self, circuit: QuantumCircuit, shots: int, seed: int) -> SampleResult:
        """Runs one bound circuit."""

    def sample_batch(
        self, circuits: Sequence[QuantumCircuit], shots: int, seeds: Sequence[int]
    ) -> list[SampleResult]:
        """Runs bound circuits, each under its own seed."""
        return [self.sample(c, shots, seed) for c, seed in zip(circuits, seeds, strict=True)]

    def calibration_snapshot(self) -> dict[str, Any]:
        """Returns what the provenance records of the device's state."""
        return {}


class AsyncBackend(Backend):
    """A backend whose batches wait in a provider's queue."""

    @abstractmethod
    def submit(self, circuits: Sequence[QuantumCircuit], shots: int, seeds: Sequence[int]) -> Any:
        """Queues a batch, and returns what `collect` needs to find it."""

    @abstractmethod
    def collect(self, job: Any, timeout_s: float | None = None) -> list[SampleResult]:
        """Waits for a batch. If the wait is cut short, it cancels the job.

        Raises:
            ProviderJobFailed: The job failed or was cancelled.
            TimeoutError: It had not finished after `timeout_s`.
        """

    def sample(self, circuit: QuantumCircuit, shots: int, seed: int) -> SampleResult:
        return self.sample_batch([circuit], shots, [seed])[0]

    def sample_batch(
        self, circuits: Sequence[QuantumCircuit], shots: int, seeds: Sequence[int]
    ) -> list[SampleResult]:
        return self.collect(self.submit(circuits, shots, seeds))
