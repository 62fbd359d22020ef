"""Qiskit's backend, sampler and estimator, as a workflow's `ctx` offers them.

They keep no state and simulate nothing: every circuit goes to a dispatcher.
"""

import itertools
import math
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.primitives import (
    BaseEstimatorV2,
    BasePrimitiveJob,
    BaseSamplerV2,
    BitArray,
    DataBin,
    PrimitiveResult,
    PubResult,
    SamplerPubResult,
)
from qiskit.primitives.containers.estimator_pub import EstimatorPub
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2, JobStatus, JobV1, Options
from qiskit.result import Result
from qiskit.transpiler import Target

from qsolve._circuits.pauli_groups import PauliGroup, group_terms
from qsolve._circuits.portable import portable
from qsolve._errors import LimitExceeded
from qsolve._targets.dispatch import Dispatcher, SampleResult
from qsolve._workflow import MAX_SHOTS_PER_CIRCUIT

__all__ = ["QsolveBackend", "QsolveEstimator", "QsolveSampler"]

_DEFAULT_SHOTS = 1024
_DEFAULT_PRECISION = 0.015625
_OPERATIONS = (
    *("id", "x", "y", "z", "h", "s", "sdg", "t", "tdg", "sx", "sxdg", "rx", "ry", "rz", "p", "u"),
    *("cx", "cy", "cz", "ch", "swap", "crx", "cry", "crz", "cp", "rxx", "ryy", "rzz", "ecr", "ccx"),
    *("measure", "reset", "delay"),
)


class _Finished:
    """A job that ended before it was returned."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def result(self, timeout: float | None = None) -> Any:
        return self._result

    def status(self) -> JobStatus:
        return JobStatus.DONE

    def done(self) -> bool:
        return True

    def in_final_state(self) -> bool:
        return True

    def running(self) -> bool:
        return False

    def cancelled(self) -> bool:
        return False

    def cancel(self) -> bool:
        return False


class _PrimitiveJob(_Finished, BasePrimitiveJob):  # type: ignore[misc]
    def __init__(self, results: list[Any]) -> None:
        _Finished.__init__(self, PrimitiveResult(results, metadata={"version": 2}))
        BasePrimitiveJob.__init__(self, str(uuid.uuid4()))


class _BackendJob(_Finished, JobV1):  # type: ignore[misc]
    def __init__(self, backend: BackendV2, result: Result) -> None:
        _Finished.__init__(self, result)
        JobV1.__init__(self, backend, result.job_id)

    def submit(self) -> None:
        raise RuntimeError("This job has already run. Call backend.run for another.")


class QsolveBackend(BackendV2):  # type: ignore[misc]
    """An all-to-all backend as wide as the target. Its results hold counts only."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(name=f"qsolve-{dispatcher.device}", backend_version="1")
        self._dispatcher = dispatcher
        self._target = Target(num_qubits=dispatcher.max_qubits)
        standard = get_standard_gate_name_mapping()
        for name in _OPERATIONS:
            self._target.add_instruction(standard[name])

    @property
    def target(self) -> Target:
        return self._target

    @property
    def max_circuits(self) -> None:
        return None

    @classmethod
    def _default_options(cls) -> Options:
        return Options(shots=_DEFAULT_SHOTS, seed_simulator=None)

    def run(self, run_input: QuantumCircuit | Iterable[QuantumCircuit], **options: Any) -> JobV1:
        """Runs circuits. Of the options, only `shots` and `seed_simulator` have an effect."""
        circuits = [run_input] if isinstance(run_input, QuantumCircuit) else list(run_input)
        shots, seed = (
            _plain(getattr(self.options, name) if options.get(name) is None else options[name])
            for name in ("shots", "seed_simulator")
        )
        samples = self._dispatcher.send([portable(circuit) for circuit in circuits], shots, seed)
        result = {
            "backend_name": self.name,
            "backend_version": self.backend_version,
            "job_id": str(uuid.uuid4()),
            "success": True,
            "results": [_experiment(*pair) for pair in zip(circuits, samples, strict=True)],
        }
        return _BackendJob(self, Result.from_dict(result))


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number


def _experiment(circuit: QuantumCircuit, sample: SampleResult) -> dict[str, Any]:
    header = {
        "name": circuit.name,
        "memory_slots": circuit.num_clbits,
        "metadata": {**circuit.metadata, **sample.metadata, "qsolve": sample.metadata},
        "qsolve": sample.metadata,
    }
    if [bit for register in circuit.cregs for bit in register] == list(circuit.clbits):
        header["creg_sizes"] = [[register.name, register.size] for register in circuit.cregs]
    counts = {hex(int(bits, 2)): count for bits, count in sample.counts.items()}
    return {"shots": sample.shots, "success": True, "data": {"counts": counts}, "header": header}


def _send_by_shots(
    dispatcher: Dispatcher, requests: Sequence[tuple[list[QuantumCircuit], int]]
) -> list[list[SampleResult]]:
    """Sends requests with equal shots together, and returns each request's samples."""
    groups: dict[int, list[QuantumCircuit]] = {}
    for circuits, shots in requests:
        groups.setdefault(shots, []).extend(map(portable, circuits))
    samples = {shots: iter(dispatcher.send(group, int(shots))) for shots, group in groups.items()}
    return [[next(samples[shots]) for _ in circuits] for circuits, shots in requests]


class _CountedBitArray(BitArray):  # type: ignore[misc]
    """Counts each run of equal shots at once: Qiskit's loop over shots is slower than Aer."""

    def __getitem__(self, indices: Any) -> "_CountedBitArray":
        return _CountedBitArray(super().__getitem__(indices).array, self.num_bits)

    def get_int_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[int, int]:
        rows = self.array if loc is None else self.array[loc]
        if not rows.size:
            return dict(super().get_int_counts(loc))
        rows = rows.reshape(-1, rows.shape[-1])
        starts = [0, *(np.flatnonzero((rows[1:] != rows[:-1]).any(axis=1)) + 1).tolist()]
        mask, size, data = 2**self.num_bits - 1, rows.shape[1], rows.tobytes()
        counts: dict[int, int] = {}
        for start, end in itertools.pairwise([*starts, len(rows)]):
            outcome = int.from_bytes(data[start * size : (start + 1) * size], "big") & mask
            counts[outcome] = counts.get(outcome, 0) + end - start
        return counts

    def get_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[str, int]:
        width = self.num_bits
        return {bin(outcome)[2:].zfill(width): n for outcome, n in self.get_int_counts(loc).items()}


class QsolveSampler(BaseSamplerV2):  # type: ignore[misc]
    """Samples bit strings. Row i of every register's array belongs to the same shot."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> BasePrimitiveJob:
        """Runs each pub with its own shots, else `shots`, else 1024."""
        default = _DEFAULT_SHOTS if shots is None else shots
        coerced = [SamplerPub.coerce(pub, default) for pub in pubs]
        samples = _send_by_shots(self._dispatcher, [(_bound(pub), pub.shots) for pub in coerced])
        return _PrimitiveJob([_sampled(*pair) for pair in zip(coerced, samples, strict=True)])


def _bound(pub: SamplerPub) -> list[QuantumCircuit]:
    if not pub.circuit.num_parameters:
        return [pub.circuit] * pub.size
    return list(pub.parameter_values.bind_all(pub.circuit).flat)


def _sampled(pub: SamplerPub, samples: list[SampleResult]) -> SamplerPubResult:
    circuit = pub.circuit
    columns = {
        register.name: [-1 - circuit.find_bit(bit).index for bit in register]
        for register in circuit.cregs
    }
    packed = {
        name: np.empty((len(samples), pub.shots, (len(bits) + 7) // 8), np.uint8)
        for name, bits in columns.items()
    }
    for index, sample in enumerate(samples):
        outcomes, rows = _bits(sample), _shot_rows(sample, pub.shots)
        for name, bits in columns.items():
            # A BitArray holds its most significant byte first.
            as_bytes = np.packbits(outcomes[:, bits], axis=1, bitorder="little")[:, ::-1]
            packed[name][index] = as_bytes[rows]
    arrays = {
        name: _CountedBitArray(array.reshape(pub.shape + array.shape[1:]), len(columns[name]))
        for name, array in packed.items()
    }
    metadata = {
        "shots": pub.shots,
        "circuit_metadata": circuit.metadata,
        "qsolve": [sample.metadata for sample in samples],
    }
    return SamplerPubResult(DataBin(**arrays, shape=pub.shape), metadata)


def _bits(sample: SampleResult) -> Any:
    """Returns a row of 0 and 1 for each outcome, with classical bit 0 last."""
    digits = np.frombuffer("".join(sample.counts).encode(), np.uint8)
    return digits.reshape(len(sample.counts), -1) & 1


def _shot_rows(sample: SampleResult, shots: int) -> Any:
    """Returns, for each shot, the position of its outcome among the counts."""
    rows = np.repeat(np.arange(len(sample.counts)), list(sample.counts.values()))
    if len(rows) < shots:
        raise ValueError(f"The target returned {len(rows)} shots of the {shots} requested.")
    if len(rows) > shots:
        generator = np.random.default_rng(sample.metadata["dispatch"])
        rows = np.sort(generator.choice(rows, shots, replace=False))
    return rows


class QsolveEstimator(BaseEstimatorV2):  # type: ignore[misc]
    """Measures expectation values, without mitigation.

    `stds` treats the terms as independent. The pub's metadata adds `stds_with_covariance`, which
    does not, and `qsolve`, with one entry for each circuit sent.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> BasePrimitiveJob:
        """Runs each pub at its own precision, else `precision`, else 1/64."""
        default = _DEFAULT_PRECISION if precision is None else precision
        coerced = [EstimatorPub.coerce(pub, default) for pub in pubs]
        if not all(pub.precision > 0 for pub in coerced):
            raise ValueError(
                "The precision sets the shots, as 1/precision², so it must be above 0. For an "
                "exact value, use qiskit.quantum_info.Statevector, which sends no circuit."
            )
        for pub in coerced:
            if pub.precision**2 < 1 / MAX_SHOTS_PER_CIRCUIT:
                raise LimitExceeded(
                    f"A precision of {pub.precision:g} needs 1/precision² shots, and a circuit "
                    f"takes 1 to {MAX_SHOTS_PER_CIRCUIT:,} shots. Use "
                    f"{MAX_SHOTS_PER_CIRCUIT**-0.5:.2g} or more, or average several estimates."
                )
        return _PrimitiveJob([self._estimate(pub) for pub in coerced])

    def _estimate(self, pub: EstimatorPub) -> PubResult:
        shots = math.ceil(1 / pub.precision**2)
        unmeasured = pub.circuit.remove_final_measurements(inplace=False)
        circuits, observables = np.broadcast_arrays(
            pub.parameter_values.bind_all(unmeasured), np.asarray(pub.observables)
        )
        evs, variances, full_variances = (np.zeros(pub.shape) for _ in range(3))
        sent = []
        for index in np.ndindex(pub.shape):
            evs[index], groups = group_terms(observables.item(index))
            state = portable(circuits[index])
            # One call for each element: on a device, a batch's seeds decide how it is transpiled.
            samples = self._dispatcher.send([_measured(state, group) for group in groups], shots)
            for group, sample in zip(groups, samples, strict=True):
                counts = np.array(list(sample.counts.values()))
                mean, variance, full_variance = group.moments(_bits(sample), counts)
                evs[index] += mean
                variances[index] += variance / shots
                full_variances[index] += full_variance / shots
                sent.append(sample.metadata)
        data = DataBin(evs=evs, stds=np.sqrt(variances, out=variances), shape=pub.shape)
        metadata = {
            "target_precision": pub.precision,
            "stds_with_covariance": np.sqrt(full_variances),
            "qsolve": sent,
        }
        return PubResult(data, metadata)


def _measured(state: QuantumCircuit, group: PauliGroup) -> QuantumCircuit:
    """Returns `state`, then every qubit measured in the group's basis into the last bits."""
    circuit = state.copy()
    for qubit, letter in enumerate(reversed(group.basis)):
        if letter == "Y":
            circuit.sdg(qubit)
        if letter in "XY":
            circuit.h(qubit)
    name = "c" + "_".join(register.name for register in (*state.cregs, *state.qregs))
    register = ClassicalRegister(state.num_qubits, name)
    circuit.add_register(register)
    circuit.measure(circuit.qubits, register)
    return circuit
