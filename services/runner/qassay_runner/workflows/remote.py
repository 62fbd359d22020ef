"""Lets the driver call a workflow in a sandbox, and checks every frame that comes back."""

import json
import os
from collections.abc import Callable
from functools import partialmethod
from typing import Any

from qiskit import QuantumCircuit

from qassay_runner.workflows.batch_reader import MalformedBatchError, read_batch
from qassay_runner.workflows.connection import PeerConnection, PeerFrame, encode
from qassay_runner.workflows.event_cap import MAX_EVENT_BYTES, EventCap
from qassay_runner.workflows.failures import JOB_FAILED, error_from_exception, exception_from_error
from qassay_server.workers.worker import ALLOCATION_FAILURE
from qassay_wire.provider_jobs import EVENT_TYPE
from qsolve import events
from qsolve.host.circuits import Executor, ProviderJobFailed, SplitCircuit
from qsolve.host.runs import ResultRefused, SampleResult, WorkflowError


class SandboxLost(BaseException):
    """A sandbox hung up. The driver ignores some of a workflow's errors, but never this."""


class RemoteInstance:
    """A `WorkflowInstance` at the other end of a connection.

    Args:
        executor: Runs its circuits. Without one it may send none, and its events are dropped.
    """

    def __init__(self, connection: PeerConnection, executor: Executor | None = None) -> None:
        self._connection, self._executor = connection, executor
        self._event_cap = EventCap()
        self._circuits: list[QuantumCircuit | SplitCircuit] = []
        self._is_building = False
        if executor:
            self._send(PeerFrame.CALL, ["connect", [executor.device, executor.max_qubits]])

    def start_building(self, input: Any, params: dict[str, Any]) -> None:
        """Starts the build without waiting. `build` collects its result."""
        self._send(PeerFrame.CALL, ["build", [input, params]])
        self._is_building = True

    def build(self, input: Any, params: dict[str, Any], /) -> Any:
        return self._reply() if self._is_building else self._call("build", input, params)

    def _call(self, name: str, *arguments: Any) -> Any:
        self._send(PeerFrame.CALL, [name, arguments])
        return self._reply()

    run = partialmethod(_call, "run")
    recheck = partialmethod(_call, "recheck")
    evaluate = partialmethod(_call, "evaluate")
    answer = partialmethod(_call, "answer")
    summary = partialmethod(_call, "summary")
    estimate = partialmethod(_call, "estimate")

    def _reply(self) -> Any:
        """Serves the sandbox until it answers, and compares its tally with the meter."""
        executor = self._executor
        while (frame := self._receive())[0] not in (PeerFrame.RESULT, PeerFrame.ERROR):
            if executor is None:
                raise _forged("only a running method may use the backend")
            self._serve(executor, *frame)
        metered = [executor.circuits, executor.shots] if executor else [0, 0]
        match frame[0], _parse(frame[1]):
            case _, [int(circuits), int(shots), _] if [circuits, shots] != metered:
                raise ResultRefused(
                    f"The result is refused: the workflow's process counts {circuits!s:.20} "
                    f"circuits and {shots!s:.20} shots, but the executor metered {metered[0]} and "
                    f"{metered[1]}. Workflow code must not alter the qsolve package."
                )
            case PeerFrame.RESULT, [int(), int(), reply]:
                return reply
            case PeerFrame.ERROR, [int(), int(), [str(code), str(message)]]:
                raise exception_from_error(code, message)
        raise _forged("a reply is malformed")

    def _serve(self, executor: Executor, kind: PeerFrame, body: bytes) -> None:
        if kind is PeerFrame.CIRCUITS:
            try:
                self._circuits += read_batch(body)
            except MalformedBatchError as error:
                raise _forged(str(error)) from None
            return
        match kind, _parse(body) if body else None:
            case PeerFrame.SEND, [int(count), shots, seed] if count == len(self._circuits):
                circuits, self._circuits = self._circuits, []
                self._answer(executor, lambda: _fields(executor.send(circuits, shots, seed)))
            case PeerFrame.ASK, None:
                self._answer(executor, lambda: executor.report_mitigation((), {}))
            case PeerFrame.REPORT, [circuits, distribution, methods, kept, str(steps)]:
                try:
                    listed = _parse(steps) if steps else ()
                    executor.report_mitigation(circuits, distribution, methods, kept, listed)
                except WorkflowError as error:
                    raise _forged(str(error).removesuffix(".")) from None
            case PeerFrame.EVENT, {"type": str(name), **data}:
                if name != EVENT_TYPE and len(body) <= MAX_EVENT_BYTES and self._event_cap.admits():
                    events.emit(name, **{str(key): data[key] for key in data if key != "t"})
            case _:
                raise _forged(f"a {kind.name} frame is malformed or out of turn")

    def _answer(self, executor: Executor, work: Callable[[], Any]) -> None:
        """Tells the sandbox how many circuits ran, and what the executor returned or raised."""
        before = executor.circuits
        try:
            kind, content = PeerFrame.RESULT, work()
        except MemoryError:
            raise
        except ProviderJobFailed as failure:
            kind, content = PeerFrame.ERROR, [JOB_FAILED, _without_token(str(failure))]
        except Exception as exception:
            error = error_from_exception(exception)
            if ALLOCATION_FAILURE.search(error.message.encode()):  # As Aer reports it.
                raise MemoryError from None
            kind, content = PeerFrame.ERROR, [error.code, _without_token(error.message)]
        self._send(kind, [executor.circuits - before, content])

    def _send(self, kind: PeerFrame, content: Any) -> None:
        try:
            self._connection.send(kind, encode(content))
        except EOFError:
            raise SandboxLost from None

    def _receive(self) -> tuple[PeerFrame, bytes]:
        try:
            return self._connection.receive()
        except EOFError:
            raise SandboxLost from None
        except ValueError:
            raise _forged("its kind is unknown") from None


def _fields(samples: list[SampleResult]) -> list[list[Any]]:
    return [[s.counts, s.shots, s.exec_time_s, s.metadata] for s in samples]


def _without_token(message: str) -> str:
    """A provider's error may quote the request that caused it."""
    token = os.environ.get("QSOLVE_IBM_TOKEN")
    return message.replace(token, "[token]") if token else message


def _parse(body: bytes | str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise _forged("it is not JSON") from None


def _forged(problem: str) -> ResultRefused:
    return ResultRefused(
        f"The result is refused: the workflow's process sent a frame that the SDK did not write "
        f"({problem}). Workflow code must leave the qsolve package and its descriptors alone."
    )
