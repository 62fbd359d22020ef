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

from qsolve._circuits.pauli_groups import TermGroup, group_terms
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
    """An all-to-all backend as wide as the target.

    Args:
        seed: The run's, which decides the order of the shots.
    """

    def __init__(self, dispatcher: Dispatcher, *, seed: int = 0) -> None:
        super().__init__(name=f"qsolve-{dispatcher.device}", backend_version="1")
        self._dispatcher = dispatcher
        self._seed = seed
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
        return Options(shots=_DEFAULT_SHOTS, seed_simulator=None, memory=False)

    def run(self, run_input: QuantumCircuit | Iterable[QuantumCircuit], **options: Any) -> JobV1:
        """Runs circuits. Only the options `shots`, `seed_simulator` and `memory` have an effect."""
        circuits = [run_input] if isinstance(run_input, QuantumCircuit) else list(run_input)
        shots, seed, memory = (
            _plain(getattr(self.options, name) if options.get(name) is None else options[name])
            for name in ("shots", "seed_simulator", "memory")
        )
        samples = self._dispatcher.send([portable(circuit) for circuit in circuits], shots, seed)
        experiments = []
        for k, (circuit, sample) in enumerate(zip(circuits, samples, strict=True)):
            own_seed = self._seed + sample.metadata["dispatch"] if seed is None else int(seed) + k
            experiments.append(_experiment(circuit, sample, own_seed if memory else None))
        result = {
            "backend_name": self.name,
            "backend_version": self.backend_version,
            "job_id": str(uuid.uuid4()),
            "success": True,
            "results": experiments,
        }
        return _BackendJob(self, Result.from_dict(result))


def _dispatcher_of(source: Dispatcher | QsolveBackend) -> Dispatcher:
    """Qsolve's primitives are made from a backend, so a workflow may pass `ctx.backend`."""
    return source._dispatcher if isinstance(source, QsolveBackend) else source


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number


def _experiment(circuit: QuantumCircuit, sample: SampleResult, seed: int | None) -> dict[str, Any]:
    """Returns a result as Qiskit lays it out. With a seed, it also lists the shots."""
    header = {
        "name": circuit.name,
        "n_qubits": circuit.num_qubits,
        "global_phase": float(circuit.global_phase),
        "qreg_sizes": [[register.name, register.size] for register in circuit.qregs],
        "qubit_labels": [[r.name, index] for r in circuit.qregs for index in range(r.size)],
        "clbit_labels": [[r.name, index] for r in circuit.cregs for index in range(r.size)],
        "memory_slots": circuit.num_clbits,
        "metadata": {**circuit.metadata, **sample.metadata, "qsolve": sample.metadata},
        "qsolve": sample.metadata,
    }
    if [bit for register in circuit.cregs for bit in register] == list(circuit.clbits):
        header["creg_sizes"] = [[register.name, register.size] for register in circuit.cregs]
    counts = {hex(int(bits, 2)): count for bits, count in sample.counts.items()}
    data: dict[str, Any] = {"counts": counts}
    if seed is not None:
        keys = list(counts)
        rows = _shot_rows(sample, sample.shots)[_shot_order(seed, sample.shots)]
        data["memory"] = [keys[row] for row in rows.tolist()]
    return {"shots": sample.shots, "success": True, "data": data, "header": header}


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
    """Gives its counts in the target's order, as Qsolve does, and without Qiskit's slow loop.

    Args:
        grouping: The positions of the shots in that order, with a last axis of length 1.
    """

    def __init__(self, array: Any, num_bits: int, grouping: Any) -> None:
        super().__init__(array, num_bits)
        self._grouping = grouping

    def __getitem__(self, indices: Any) -> BitArray:
        part = super().__getitem__(indices)
        if part.array.shape[-2:] != self.array.shape[-2:]:
            return part
        return _CountedBitArray(part.array, self.num_bits, self._grouping[indices])

    def get_int_counts(self, loc: int | tuple[int, ...] | None = None) -> dict[int, int]:
        if not self.array.size:
            return dict(super().get_int_counts(loc))
        at = ... if loc is None else loc
        rows = np.take_along_axis(self.array[at], self._grouping[at], axis=-2)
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

    def __init__(
        self, dispatcher: Dispatcher | QsolveBackend, *, default_shots: int = _DEFAULT_SHOTS
    ) -> None:
        self._dispatcher = _dispatcher_of(dispatcher)
        self._seed = dispatcher._seed if isinstance(dispatcher, QsolveBackend) else 0
        self.default_shots = default_shots

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> BasePrimitiveJob:
        """Runs each pub with its own shots, else `shots`, else `default_shots`."""
        default = self.default_shots if shots is None else shots
        coerced = [SamplerPub.coerce(pub, default) for pub in pubs]
        samples = _send_by_shots(self._dispatcher, [(_bound(pub), pub.shots) for pub in coerced])
        pairs = zip(coerced, samples, strict=True)
        return _PrimitiveJob([_sampled(*pair, self._seed) for pair in pairs])


def _bound(pub: SamplerPub) -> list[QuantumCircuit]:
    if not pub.circuit.num_parameters:
        return [pub.circuit] * pub.size
    return list(pub.parameter_values.bind_all(pub.circuit).flat)


def _sampled(pub: SamplerPub, samples: list[SampleResult], seed: int) -> SamplerPubResult:
    circuit = pub.circuit
    columns = {
        register.name: [-1 - circuit.find_bit(bit).index for bit in register]
        for register in circuit.cregs
    }
    packed = {
        name: np.empty((len(samples), pub.shots, (len(bits) + 7) // 8), np.uint8)
        for name, bits in columns.items()
    }
    grouping = np.empty((len(samples), pub.shots), np.min_scalar_type(pub.shots))
    for index, sample in enumerate(samples):
        order = _shot_order(seed + sample.metadata["dispatch"], pub.shots)
        grouping[index, order] = np.arange(pub.shots)
        outcomes, rows = _bits(sample), _shot_rows(sample, pub.shots)[order]
        for name, bits in columns.items():
            # A BitArray holds its most significant byte first.
            as_bytes = np.packbits(outcomes[:, bits], axis=1, bitorder="little")[:, ::-1]
            packed[name][index] = as_bytes[rows]
    grouping = grouping.reshape(*pub.shape, pub.shots, 1)
    arrays = {
        name: _CountedBitArray(
            array.reshape(pub.shape + array.shape[1:]), len(columns[name]), grouping
        )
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


def _shot_order(seed: int, shots: int) -> Any:
    """Returns a random order, so that any slice of the shots that were counted is a fair sample."""
    return np.random.default_rng(seed % 2**64).permutation(shots)


class QsolveEstimator(BaseEstimatorV2):  # type: ignore[misc]
    """Measures expectation values, without mitigation.

    `stds` is the standard error of `evs`, with the covariances of terms that share their shots.
    The pub's metadata adds `qsolve` to Qiskit's, with one entry for each circuit sent.
    """

    def __init__(
        self,
        dispatcher: Dispatcher | QsolveBackend,
        *,
        default_precision: float = _DEFAULT_PRECISION,
    ) -> None:
        self._dispatcher = _dispatcher_of(dispatcher)
        self.default_precision = default_precision

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> BasePrimitiveJob:
        """Runs each pub at its own precision, else `precision`, else `default_precision`."""
        default = self.default_precision if precision is None else precision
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
        evs, variances = np.zeros(pub.shape), np.zeros(pub.shape)
        sent = []
        for index in np.ndindex(pub.shape):
            groups = group_terms(observables.item(index))
            state = portable(circuits[index])
            # One call for each element: on a device, a batch's seeds decide how it is transpiled.
            samples = self._dispatcher.send([_measured(state, group) for group in groups], shots)
            for group, sample in zip(groups, samples, strict=True):
                counts = np.array(list(sample.counts.values()))
                mean, variance = group.moments(_bits(sample), counts)
                evs[index] += mean
                variances[index] += variance / shots
                sent.append(sample.metadata)
        data = DataBin(evs=evs, stds=np.sqrt(variances, out=variances), shape=pub.shape)
        metadata = {
            "target_precision": pub.precision,
            "shots": shots,
            "circuit_metadata": pub.circuit.metadata,
            "stds_with_covariance": data.stds,
            "qsolve": sent,
        }
        return PubResult(data, metadata)


def _measured(state: QuantumCircuit, group: TermGroup) -> QuantumCircuit:
    """Returns `state`, then every qubit measured in the group's basis into the last bits."""
    if state.clbits and not any(item.clbits or item.is_control_flow() for item in state.data):
        # Bits that nothing measures would make the circuit unscorable.
        circuit = QuantumCircuit(list(state.qubits), *state.qregs)
        for item in state.data:
            circuit._append(item)
    else:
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
