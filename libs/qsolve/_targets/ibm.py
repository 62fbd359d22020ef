"""IBM's devices, through qiskit-ibm-runtime. Tested against a mock; untried on hardware."""

import contextlib
import functools
import keyword
import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import wait
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.primitives import DataBin
from qiskit.providers import BackendV2
from qiskit_ibm_runtime import QiskitRuntimeService, RuntimeJobV2, SamplerV2
from qiskit_ibm_runtime.exceptions import RuntimeJobTimeoutError

from qsolve._errors import WorkflowError
from qsolve._targets.backend import AsyncBackend, ProviderJobFailed
from qsolve._targets.background import in_background
from qsolve._targets.device import RoutedCircuit, batch_seed, readout_errors, route
from qsolve._targets.dispatch import SampleResult
from qsolve._targets.ibm_jobs import OpenJobs, TrackedJob, cancelling_on_error
from qsolve._targets.ibm_plans import JobPlan, plan_jobs

# How long to wait, once a batch's counts have arrived, for IBM to finish counting its usage.
_USAGE_WAIT_SECONDS = 20.0
_USAGE_POLL_SECONDS = 1.0


class _Submitted(NamedTuple):
    batch: list[RoutedCircuit]
    shots: int
    plans: list[JobPlan]
    jobs: list[TrackedJob]


class _Usage(NamedTuple):
    """A job's billed seconds so far, or None if IBM has not said."""

    seconds: float | None = None
    is_final: bool = False


def connect(name: str) -> "IbmBackend":
    """Returns the named device of the account whose token is in `QSOLVE_IBM_TOKEN`."""
    if not os.environ.get("QSOLVE_IBM_TOKEN"):
        raise WorkflowError(
            f"ibm:{name} needs an IBM Quantum API key in QSOLVE_IBM_TOKEN. To rehearse without "
            "one, use a fake: target."
        )
    try:
        return IbmBackend(open_service().backend(name), watched=True)
    except (QiskitError, OSError, ValueError) as error:
        reason = without_token(error)
        raise WorkflowError(f"Could not open the IBM device '{name}': {reason}") from None


def open_service() -> QiskitRuntimeService:
    """Opens the account that the environment names."""
    return QiskitRuntimeService(
        channel="ibm_quantum_platform",
        token=os.environ["QSOLVE_IBM_TOKEN"],
        instance=os.environ.get("QSOLVE_IBM_INSTANCE") or None,
    )


def without_token(error: BaseException) -> str:
    """Returns an error's text, which may quote the request that caused it, less the token."""
    token = os.environ.get("QSOLVE_IBM_TOKEN")
    return str(error).replace(token, "<token>") if token else str(error)


class IbmBackend(AsyncBackend):
    """Runs each batch as Sampler jobs. Given a fake device, the client runs them locally.

    Args:
        device: The client's backend.
        watched: Whether a watchdog process can reach its jobs through `open_service`.
    """

    target = "qpu"
    provider = "ibm"

    def __init__(self, device: BackendV2, *, watched: bool = False) -> None:
        self._device = device
        self._is_local = not hasattr(device, "service")
        self.device = device.name
        self.max_qubits = device.num_qubits
        self.open_jobs = OpenJobs(watched=watched and not self._is_local)

    def calibration_snapshot(self) -> dict[str, Any]:
        return {"backend": self.device, "n_qubits": self.max_qubits}

    def submit(
        self, circuits: Sequence[QuantumCircuit], shots: int, seeds: Sequence[int]
    ) -> _Submitted:
        readout = readout_errors(self._device.properties(), self.max_qubits)
        batch = route(list(map(_readable, circuits)), self._device, seeds[0], readout)
        routed = [each.circuit for each in batch]
        plans = plan_jobs(routed, shots)

        def run(plan: JobPlan, tag: str) -> Any:
            options = plan.options | {"environment": {"job_tags": [tag]}}
            if self._is_local:
                seed = batch_seed([seeds[index] for index in plan.indices])
                options["simulator"] = {"seed_simulator": seed}
            sampler = SamplerV2(mode=self._device, options=options)
            return sampler.run([routed[index] for index in plan.indices], shots=shots)

        jobs: list[TrackedJob] = []
        with cancelling_on_error(jobs):
            for plan in plans:
                job = self.open_jobs.start(functools.partial(run, plan), jobs)
                if isinstance(error := job.submission.exception(), Exception):
                    raise ProviderJobFailed(f"IBM refused the job: {without_token(error)}")
                job.submission.result()
                job.report("submitted")
        return _Submitted(batch, shots, plans, jobs)

    def collect(self, job: _Submitted, timeout_s: float | None = None) -> list[SampleResult]:
        batch, shots, plans, jobs = job
        deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
        with cancelling_on_error(jobs):
            results = [self._results(tracked, deadline) for tracked in jobs]
        # The counts are paid for, so waiting for their cost must leave time to use them.
        now = time.monotonic()
        usage_deadline = now + min(_USAGE_WAIT_SECONDS, (deadline - now) / 4)
        samples: dict[int, SampleResult] = {}
        for plan, tracked, pubs in zip(plans, jobs, results, strict=True):
            usage = _usage(tracked.submission.result(), usage_deadline)
            for place, (index, pub) in enumerate(zip(plan.indices, pubs, strict=True)):
                counts = _counts(batch[index].circuit, pub.data, shots)
                seconds = 0.0 if place else usage.seconds
                metadata = batch[index].metadata | {
                    "job_id": tracked.name,
                    "batch_index": place,
                    "batch_size": len(plan.indices),
                    "quantum_seconds": seconds,
                    "quantum_seconds_final": usage.is_final,
                    "error_suppression": plan.suppresses_errors,
                }
                samples[index] = SampleResult(
                    counts, sum(counts.values()), seconds or 0.0, metadata
                )
        return [samples[index] for index in range(len(batch))]

    def _results(self, tracked: TrackedJob, deadline: float) -> Any:
        running = tracked.submission.result()
        seconds = None if deadline == math.inf else max(0.0, deadline - time.monotonic())
        # The client's own limit ends its polling, but not a request that is never answered.
        options = {"timeout": seconds} if isinstance(running, RuntimeJobV2) else {}
        fetching = in_background(lambda: running.result(**options))
        if not wait([fetching], seconds).done or isinstance(
            fetching.exception(), RuntimeJobTimeoutError
        ):
            raise TimeoutError("IBM was not done in time.")
        if isinstance(error := fetching.exception(), Exception):
            raise ProviderJobFailed(f"IBM job {tracked.name} failed: {without_token(error)}")
        if (results := fetching.result()) is None:
            raise ProviderJobFailed(f"IBM job {tracked.name} ended, but returned no results.")
        self.open_jobs.finish(tracked)
        return results


def _usage(job: Any, deadline: float) -> _Usage:
    """Asks for a finished job's usage until it is final, or until the deadline has passed."""
    if not isinstance(job, RuntimeJobV2):
        return _Usage(0.0, is_final=True)
    readings = [_Usage()]

    def poll() -> None:
        while True:
            # Losing this figure must not lose the counts.
            with contextlib.suppress(Exception):
                readings.append(_read_usage(job))
            if readings[-1].is_final or time.monotonic() + _USAGE_POLL_SECONDS > deadline:
                return
            time.sleep(_USAGE_POLL_SECONDS)

    wait([in_background(poll)], max(deadline - time.monotonic(), 1.0))
    return readings[-1]


def _read_usage(job: RuntimeJobV2) -> _Usage:
    """The client's `usage()` gives 0 while IBM is still counting, so a 0 needs a closer look."""
    if seconds := job.usage():
        return _Usage(float(seconds), is_final=True)
    usage = job.metrics()["usage"]
    seconds = usage.get("qpu_charge_time_seconds")
    if seconds is not None and usage.get("status", "pending") != "pending":
        return _Usage(float(seconds), is_final=True)
    return _Usage(float(seconds) if seconds else None)


def _readable(circuit: QuantumCircuit) -> QuantumCircuit:
    """Returns the circuit with every classical bit in a register that the Sampler can return.

    It returns only registers, as attributes. An empty one, or one with a name such as `size`,
    fails the job, perhaps only after it has been paid for.
    """
    kept = [register for register in circuit.cregs if _is_returnable(register)]
    groups = [list(register) for register in circuit.cregs if register not in kept]
    if loose := [bit for bit in circuit.clbits if not circuit.find_bit(bit).registers]:
        groups.append(loose)
    if not groups:
        return circuit
    # A name longer than all the others cannot clash with them.
    prefix = "c" * (1 + max((len(r.name) for r in (*circuit.qregs, *circuit.cregs)), default=0))
    renamed = [
        ClassicalRegister(name=f"{prefix}{k}", bits=bits) for k, bits in enumerate(groups) if bits
    ]
    copy = QuantumCircuit(circuit.qubits, circuit.clbits, *circuit.qregs, *kept, *renamed)
    # This also moves each condition to the register that now holds its bits.
    copy.compose(circuit, inplace=True)
    return copy


def _is_returnable(register: ClassicalRegister) -> bool:
    name = register.name
    is_free = not (keyword.iskeyword(name) or name == "self" or hasattr(DataBin, name))
    return register.size > 0 and name.isidentifier() and not name.startswith("_") and is_free


def _counts(circuit: QuantumCircuit, data: Any, shots: int) -> dict[str, int]:
    """Joins the registers shot by shot, and drops any shots beyond those asked for."""
    digits = np.full(
        (data[circuit.cregs[0].name].num_shots, circuit.num_clbits), ord("0"), np.uint8
    )
    for register in circuit.cregs:
        columns = [-1 - circuit.find_bit(bit).index for bit in register]
        digits[:, columns] = ord("0") + data[register.name].to_bool_array(order="little")
    rows = Counter(digits[:shots].view(f"S{circuit.num_clbits}").ravel().tolist())
    return {row.decode(): rows[row] for row in sorted(rows)}
