"""Runs a workflow's circuits on a target, within limits, and meters them."""

import operator
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qsolve._circuits.portable import portable
from qsolve._circuits.shapes import Floats, SplitCircuit, build
from qsolve._errors import LimitExceeded, QuantumNotAllowed, WorkflowError
from qsolve._metering.meter import Meter, PendingCircuit
from qsolve._metering.mitigation import MitigationScorer
from qsolve._metering.reports import check_report
from qsolve._results import Quality
from qsolve._targets.aer import (
    AerBackend,
    runs_directly,
    sample_directly,
    sample_with_probabilities,
)
from qsolve._targets.backend import AsyncBackend, Backend
from qsolve._targets.dispatch import SampleResult
from qsolve._workflow import MAX_SHOTS_PER_CIRCUIT

MAX_CLBITS = 4096
BATCH_SIZE = 300
# Aer and the transpiler take signed 64-bit seeds, and the transpiler adds up to 3.
_SEED_MODULUS = 2**63 - 4
_SOURCES = {"aer": "ideal_simulator", "fake": "noise_model", "ibm": "hardware"}
_OUT_OF_TIME = "The run exceeded its time limit. Send fewer circuits, or raise resources.timeout_s."


class Executor:
    """The `Dispatcher` that owns the target. It trusts nothing that it is given.

    Args:
        seed: The run's seed. A circuit runs under it plus the number of circuits sent before.
        max_qubits: The manifest's envelope. It bounds the problem's size and not a circuit's
            ancillas, so a wider circuit gets a warning. The target's own width is a hard limit.
        deadline: A value of `time.monotonic()` after which nothing more is run.

    Attributes:
        max_qubits: The target's width.
        warnings: What a reader of the result should know. Complete once `quality` has run.
        checkpoint: Called before each `send`. It raises to stop the run.
    """

    def __init__(
        self,
        backend: Backend,
        *,
        seed: int,
        max_qubits: int | None = None,
        deadline: float | None = None,
    ) -> None:
        self.device = backend.device
        self.max_qubits = backend.max_qubits
        self.warnings: list[str] = []
        self.checkpoint: Callable[[], None] = lambda: None
        self._backend = backend
        self._seed = operator.index(seed)
        self._envelope = max_qubits
        self._deadline = deadline
        self._closed_to: str | None = None
        self._meter = Meter()
        self._scorer = MitigationScorer(self._meter)

    @property
    def circuits(self) -> int:
        """How many circuits have run."""
        return len(self._meter.dispatches)

    @property
    def shots(self) -> int:
        return self._meter.shots

    def open_to(self, method_id: str, quantum: bool) -> None:
        """Names the method that runs next. Only the quantum one may send or report."""
        self._closed_to = None if quantum else method_id

    def send(
        self, circuits: Sequence[QuantumCircuit | SplitCircuit], shots: int, seed: int | None = None
    ) -> list[SampleResult]:
        """Runs bound circuits in batches of 300. With a `seed`, circuit k runs under `seed + k`.

        Raises:
            QuantumNotAllowed: The current method is not the quantum one.
            LimitExceeded: Too many shots or bits, and nothing was run; or time ran out.
            WorkflowError: An argument is malformed, and nothing was run.
        """
        self.checkpoint()
        self._require_quantum()
        shots = _integer(shots, "shots")
        if not 1 <= shots <= MAX_SHOTS_PER_CIRCUIT:
            raise LimitExceeded(
                f"A circuit takes 1 to {MAX_SHOTS_PER_CIRCUIT:,} shots, got {shots:,}. For more, "
                "send it again."
            )
        first_seed = self._seed + self.circuits if seed is None else _integer(seed, "The seed")
        if not isinstance(circuits, list | tuple):
            raise WorkflowError(f"Send a list of circuits, not {type(circuits).__name__}.")
        checked = [self._checked(circuit) for circuit in circuits]
        samples = []
        for start in range(0, len(checked), BATCH_SIZE):
            batch = [self._meter.prepare(c) for c in checked[start : start + BATCH_SIZE]]
            seeds = [(first_seed + start + k) % _SEED_MODULUS for k in range(len(batch))]
            for outgoing, (raw, exact) in zip(batch, self._run(batch, shots, seeds), strict=True):
                counts = _joined(raw.counts, outgoing.family.shape.clbit_count)
                metadata = {**raw.metadata, "dispatch": self.circuits}
                sample = SampleResult(counts, sum(counts.values()), raw.exec_time_s, metadata)
                self._meter.record(outgoing, shots, sample, exact)
                samples.append(sample)
        return samples

    def report_mitigation(
        self,
        circuits: Iterable[int],
        distribution: Mapping[str, float],
        methods: Iterable[str] = (),
        kept: float | None = None,
        steps: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        """Declares the mitigated distribution of circuits that were sent.

        Args:
            circuits: Their dispatch indices.
            distribution: A weight for each bit string, classical bit 0 rightmost.
            methods: The names of the techniques used.
            kept: The share of shots that post-selection kept.
            steps: Free-form descriptions of the stages.

        Raises:
            WorkflowError: An argument is malformed, or cites a circuit that was not sent.
        """
        self._require_quantum()
        fields = check_report(self.circuits, circuits, distribution, methods, kept, steps)
        self._scorer.add(*fields)

    def quality(self) -> Quality:
        """Returns the statistics and fidelities of all that was sent, and sets `warnings`."""
        if not self.circuits:
            return Quality()
        source = _SOURCES.get(self._backend.provider) or (
            "hardware" if self._backend.target == "qpu" else "ideal_simulator"
        )
        stats = self._meter.stats()
        mitigation, warnings = self._scorer.score(source)
        if self._envelope is not None and stats.qubits > self._envelope:
            warnings.append(
                f"A circuit used {stats.qubits} qubits, and the manifest's envelope.max_qubits is "
                f"{self._envelope}. Raise it to what the workflow needs."
            )
        if self._meter.routed_two_qubit_gates > stats.two_qubit_gates:
            warnings.append(
                f"After routing, a circuit had {self._meter.routed_two_qubit_gates} two-qubit "
                f"gates. The {stats.two_qubit_gates} that max_two_qubit_gates tests ignore routing."
            )
        if self._meter.repeats_a_circuit() and source != "hardware":
            warnings.append(
                "A circuit was sent more than once, and circuits take consecutive seeds, so runs "
                "with nearby seeds share samples. For independent runs, space the seeds at least "
                f"{self.circuits + max(d.shots for d in self._meter.dispatches):,} apart."
            )
        self.warnings += [warning for warning in warnings if warning not in self.warnings]
        return Quality(mitigation=mitigation, circuit=stats)

    def _require_quantum(self) -> None:
        if self._closed_to is not None:
            warning = f"Method '{self._closed_to}' tried to use the backend when it may not."
            if warning not in self.warnings:
                self.warnings.append(warning)
            raise QuantumNotAllowed(
                f"method '{self._closed_to}' is classical: only the quantum method may use the "
                "backend"
            )

    def _checked(self, circuit: QuantumCircuit | SplitCircuit) -> QuantumCircuit | SplitCircuit:
        if not isinstance(circuit, SplitCircuit):
            circuit = bits = portable(circuit)
        elif np.isfinite(circuit.numbers).all():
            bits = circuit.empty
        else:
            return self._checked(build(*circuit))  # This names the gate at fault.
        if bits.num_qubits > self.max_qubits:
            raise LimitExceeded(
                f"The circuit has {bits.num_qubits} qubits, and {self.device} takes at most "
                f"{self.max_qubits}. Use a smaller problem or another target."
            )
        if bits.num_clbits > MAX_CLBITS:
            raise LimitExceeded(
                f"A circuit may have {MAX_CLBITS:,} classical bits, got {bits.num_clbits:,}."
            )
        if not _measures(circuit):
            raise WorkflowError(
                "The circuit has no measurements. Add them, for example with measure_all()."
            )
        return circuit

    def _run(
        self, batch: list[PendingCircuit], shots: int, seeds: list[int]
    ) -> Iterator[tuple[SampleResult, Floats | None]]:
        """Yields each circuit's sample, and its exact distribution if that came for free."""
        backend = self._backend
        if type(backend) is AerBackend:
            for outgoing, seed in zip(batch, seeds, strict=True):
                self._seconds_left()
                yield self._simulate(backend, outgoing, shots, seed)
            return
        circuits, seconds_left = [outgoing.circuit() for outgoing in batch], self._seconds_left()
        if isinstance(backend, AsyncBackend):
            try:
                samples = backend.collect(backend.submit(circuits, shots, seeds), seconds_left)
            except TimeoutError as error:
                raise LimitExceeded(_OUT_OF_TIME) from error
        else:
            samples = backend.sample_batch(circuits, shots, seeds)
        yield from ((sample, None) for sample in samples)

    def _simulate(
        self, backend: AerBackend, outgoing: PendingCircuit, shots: int, seed: int
    ) -> tuple[SampleResult, Floats | None]:
        _, family, numbers = outgoing
        read = family.read if self._meter.wants_probabilities(outgoing) else None
        if runs_directly(family.shape):
            return sample_directly(backend, family.shape, numbers, shots, seed, read)
        if read:
            return sample_with_probabilities(backend, outgoing.circuit(), shots, seed)
        return backend.sample(outgoing.circuit(), shots, seed), None

    def _seconds_left(self) -> float | None:
        if self._deadline is None:
            return None
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise LimitExceeded(_OUT_OF_TIME)
        return seconds


def _integer(value: Any, what: str) -> int:
    whole = isinstance(value, float) and value.is_integer()
    if isinstance(value, bool) or not (whole or isinstance(value, int | np.integer)):
        raise WorkflowError(f"{what} must be an integer, got {value!r:.60}.")
    return int(value)


def _measures(circuit: QuantumCircuit | SplitCircuit) -> bool:
    if isinstance(circuit, SplitCircuit):
        return any(step.name == "measure" for step in reversed(circuit.shape.steps))
    if "measure" in circuit.count_ops():
        return True
    nested = (item.operation for item in circuit.data if item.clbits)
    return any(
        _measures(body)
        for operation in nested
        for body in getattr(operation, "blocks", None) or [operation.definition]
    )


def _joined(counts: Mapping[str, int], clbit_count: int) -> dict[str, int]:
    """Returns counts without the spaces that a backend may put between registers."""
    return {bits.replace(" ", "").zfill(clbit_count): int(n) for bits, n in counts.items()}
