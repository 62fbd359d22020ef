"""Runs a workflow's code inside the sandbox, as the driver calls for it. None of it is trusted."""

import contextlib
import json
import threading
import traceback
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

from qassay_runner.workflows.batch_writer import write_batches
from qassay_runner.workflows.connection import PeerConnection, PeerFrame, encode
from qassay_runner.workflows.event_cap import MAX_EVENT_BYTES, EventCap
from qassay_runner.workflows.failures import JOB_FAILED, error_from_exception, exception_from_error
from qsolve import events
from qsolve.host.circuits import LocalInstance, ProviderJobFailed, check_report, plain
from qsolve.host.runs import SampleResult, WorkflowError
from qsolve.manifest import load_workflow


def serve(connection: PeerConnection, root: Path) -> None:
    """Answers calls until the driver hangs up. No code of the workflow runs before the first."""
    loaded = load_workflow(root)
    quantum_id = loaded.manifest.method_with_role("quantum").id
    proxy = _ExecutorProxy(connection)
    instance = LocalInstance(loaded, proxy)
    # The workflow's own threads get the connection only while the driver is listening.
    with proxy.lock, events.capture(proxy.emit):
        while True:
            try:
                name, arguments = json.loads(connection.receive()[1])
            except EOFError:
                return
            if name == "connect":
                proxy.device, proxy.max_qubits = arguments
                continue
            proxy.is_open = name == "run" and arguments[0] == quantum_id
            proxy.lock.release()
            try:
                kind, reply = PeerFrame.RESULT, encode(getattr(instance, name)(*arguments))
            except MemoryError:
                raise
            except BaseException as exception:
                kind, reply = PeerFrame.ERROR, encode(_describe(exception, loaded.root))
            finally:
                proxy.lock.acquire()
            with contextlib.suppress(EOFError):  # The driver had no need of this answer.
                connection.send(
                    kind, b"[%d,%d,%b]" % (proxy.circuit_count, proxy.shot_count, reply)
                )


def _describe(exception: BaseException, root: Path) -> list[str]:
    """Returns a code and a message, which for a crash ends with its place in the workflow."""
    error, folder, place = error_from_exception(exception), f"{root}/", ""
    if not isinstance(exception, WorkflowError):
        for frame, line in traceback.walk_tb(exception.__traceback__):
            if frame.f_code.co_filename.startswith(folder):
                place = f" ({frame.f_code.co_filename}, line {line})"
    return [error.code, f"{error.message:.1000}{place}".replace(folder, "")]


class _ExecutorProxy:
    """A `Dispatcher` that passes circuits to the driver, and counts those that ran.

    Attributes:
        lock: Held by the thread that is using the connection.
        is_open: Whether the quantum method is running, so that a sound report cannot be refused.
    """

    def __init__(self, connection: PeerConnection) -> None:
        self.device, self.max_qubits = "", 0
        self.circuit_count = self.shot_count = 0
        self.lock = threading.RLock()
        self.is_open = False
        self._connection = connection
        self._event_cap = EventCap()

    def send(
        self, circuits: Sequence[QuantumCircuit], shots: int, seed: int | None = None
    ) -> list[SampleResult]:
        request = encode(plain([len(circuits), shots, seed]))
        with self.lock:
            # The driver reads one batch while the next is written. A lone circuit gains nothing.
            put = self._connection.send if len(circuits) > 1 else self._connection.hold
            for batch in write_batches(circuits):
                put(PeerFrame.CIRCUITS, batch)
            self._connection.send(PeerFrame.SEND, request)
            kind, body = self._connection.receive()
            # Circuits that ran before one failed still count.
            ran, content = json.loads(body)
            self.circuit_count += ran
            if ran:
                self.shot_count += ran * int(shots)
        if kind is PeerFrame.ERROR:
            code, message = content
            if code == JOB_FAILED:
                raise ProviderJobFailed(message)
            raise exception_from_error(code, message)
        return [SampleResult(*fields) for fields in content]

    def report_mitigation(
        self,
        circuits: Iterable[int],
        distribution: Mapping[str, float],
        methods: Iterable[str] = (),
        kept: float | None = None,
        steps: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        with self.lock:
            if not self.is_open:
                # The executor refuses whatever is reported now, and says why.
                self._connection.send(PeerFrame.ASK, b"")
                raise exception_from_error(*json.loads(self._connection.receive()[1])[1])
            report = check_report(self.circuit_count, circuits, distribution, methods, kept, steps)
            # Sent at once, so that the driver reads it while the next circuit is made.
            self._connection.send(PeerFrame.REPORT, encode(report))

    def emit(self, event: dict[str, Any]) -> None:
        # Only the instance that runs the methods is told of a device, and listened to.
        if self.device and self._event_cap.admits():
            body = encode(plain(event | {"type": str(event["type"])}))
            if len(body) <= MAX_EVENT_BYTES:
                with self.lock:
                    self._connection.send(PeerFrame.EVENT, body)
