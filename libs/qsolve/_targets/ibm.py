"""IBM's devices, through qiskit-ibm-runtime. Tested in its local mode; untried on hardware."""

import contextlib
import math
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit_ibm_runtime import QiskitRuntimeService, RuntimeJobV2, SamplerV2
from qiskit_ibm_runtime.exceptions import RuntimeJobTimeoutError

from qsolve._errors import WorkflowError
from qsolve._targets.backend import AsyncBackend, ProviderJobFailed
from qsolve._targets.device import Routed, batch_seed, readout_errors, route
from qsolve._targets.dispatch import SampleResult


class _Submitted(NamedTuple):
    job: Any
    batch: list[Routed]


def connect(name: str) -> "IbmBackend":
    """Returns the named device of the account whose token is in `QSOLVE_IBM_TOKEN`."""
    if not (token := os.environ.get("QSOLVE_IBM_TOKEN")):
        raise WorkflowError(
            f"ibm:{name} needs an IBM Quantum API key in QSOLVE_IBM_TOKEN. To rehearse without "
            "one, use a fake: target."
        )
    instance = os.environ.get("QSOLVE_IBM_INSTANCE") or None
    try:
        service = QiskitRuntimeService(
            channel="ibm_quantum_platform", token=token, instance=instance
        )
        return IbmBackend(service.backend(name))
    except (QiskitError, OSError, ValueError) as error:
        reason = str(error).replace(token, "<token>")
        raise WorkflowError(f"Could not open the IBM device '{name}': {reason}") from None


class IbmBackend(AsyncBackend):
    """Runs each batch as one Sampler job. Given a fake device, the client runs it locally."""

    target = "qpu"
    provider = "ibm"

    def __init__(self, device: BackendV2) -> None:
        self._device = device
        self.device = device.name
        self.max_qubits = device.num_qubits

    def calibration_snapshot(self) -> dict[str, Any]:
        return {"backend": self.device, "n_qubits": self.max_qubits}

    def submit(
        self, circuits: Sequence[QuantumCircuit], shots: int, seeds: Sequence[int]
    ) -> _Submitted:
        readout = readout_errors(self._device.properties(), self.max_qubits)
        batch = route(list(map(_all_registered, circuits)), self._device, seeds[0], readout)
        options = {
            "dynamical_decoupling": {"enable": True, "sequence_type": "XpXm"},
            "twirling": {"enable_gates": True, "enable_measure": False},
            "max_execution_time": math.ceil(10 + 3 * (2.4 + 0.00023 * len(batch) * shots)),
        }
        if not hasattr(self._device, "service"):
            options["simulator"] = {"seed_simulator": batch_seed(seeds)}
        try:
            sampler = SamplerV2(mode=self._device, options=options)
            return _Submitted(sampler.run([r.circuit for r in batch], shots=shots), batch)
        except QiskitError as error:
            raise ProviderJobFailed(f"IBM refused the job: {error}") from error

    def collect(self, job: _Submitted, timeout_s: float | None = None) -> list[SampleResult]:
        running, batch = job
        remote = isinstance(running, RuntimeJobV2)
        try:
            results = running.result(timeout=timeout_s) if remote else running.result()
        except BaseException as error:
            # A job left in the queue would still be paid for.
            with contextlib.suppress(Exception):
                running.cancel()
            if isinstance(error, RuntimeJobTimeoutError):
                raise TimeoutError(f"IBM job {running.job_id()} was not done in time.") from error
            if isinstance(error, Exception):
                raise ProviderJobFailed(f"IBM job {running.job_id()} failed: {error}") from error
            raise
        seconds = 0.0
        if remote:
            # The counts are paid for: losing the usage figure must not lose them.
            with contextlib.suppress(QiskitError, OSError):
                seconds = float(running.usage() or 0)
        samples = []
        for index, (routed, result) in enumerate(zip(batch, results, strict=True)):
            counts = _counts(routed.circuit, result.data)
            own_seconds = 0.0 if index else seconds
            metadata = routed.metadata | {
                "job_id": running.job_id(),
                "batch_index": index,
                "batch_size": len(batch),
                "quantum_seconds": own_seconds,
            }
            samples.append(SampleResult(counts, sum(counts.values()), own_seconds, metadata))
        return samples


def _all_registered(circuit: QuantumCircuit) -> QuantumCircuit:
    """Puts loose classical bits in a register, since the Sampler returns only registers."""
    loose = [bit for bit in circuit.clbits if not circuit.find_bit(bit).registers]
    if loose:
        circuit = circuit.copy()
        name = "loose" + "_".join(register.name for register in circuit.cregs)
        circuit.add_register(ClassicalRegister(name=name, bits=loose))
    return circuit


def _counts(circuit: QuantumCircuit, data: Any) -> dict[str, int]:
    """Joins the registers shot by shot."""
    shots = data[circuit.cregs[0].name].num_shots
    digits = np.full((shots, circuit.num_clbits), ord("0"), np.uint8)
    for register in circuit.cregs:
        columns = [-1 - circuit.find_bit(bit).index for bit in register]
        digits[:, columns] = ord("0") + data[register.name].to_bool_array(order="little")
    outcomes, counts = np.unique(digits, axis=0, return_counts=True)
    return {row.tobytes().decode(): int(n) for row, n in zip(outcomes, counts, strict=True)}
