"""Admits conjecture tests in the server, and gives each an outcome even if its worker dies."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.trainability_pb2 import JOB_STATUS_FAILED
from qassay_discovery.conjectures.conjecture import read_conjecture
from qassay_engine.errors import QassayError
from qassay_wire.conjecture_draft import ConjectureDraft
from qassay_wire.limits import MAX_CONJECTURE_SEED
from qassay_wire.values import invalid, value_from_proto

# Any other failure is `conjecture_internal`.
_FAILURE_CODES = {
    "wall_limit": "wall_limit",
    "cpu_limit": "cpu_limit",
    "worker_crashed": "worker_crashed",
    "out_of_memory": "worker_crashed",
}


class ConjectureJobs:
    """Runs tests, each in a worker of its own.

    Args:
        slots: How many may run at once.
        run: Yields the frames that `tester.handler` sends for a request. Closing it kills the
            worker.
    """

    def __init__(self, slots: int, run: Callable[[bytes], AsyncGenerator[bytes, None]]) -> None:
        self._slot_count, self._slots = slots, asyncio.Semaphore(slots)
        self._run = run

    async def events(
        self, request: pb.TestConjectureRequest
    ) -> AsyncGenerator[pb.TestConjectureResponse, None]:
        """Yields `started`, then progress and steps, then exactly one outcome.

        Raises:
            QassayError: Before `started`: `invalid_request`, `invalid_conjecture` or
                `conjecture_busy`. After it, only `server_unavailable`.
        """
        if not 0 <= request.seed <= MAX_CONJECTURE_SEED:
            raise invalid(
                "seed", f"must be an integer from 0 to {MAX_CONJECTURE_SEED}, not {request.seed}"
            )
        read_conjecture(value_from_proto(request.conjecture))
        started = pb.TestConjectureResponse(started=pb.ConjectureStarted())
        if request.validate_only:
            yield started
            return
        if self._slots.locked():
            raise QassayError(
                "conjecture_busy",
                f"The server is already running {self._slot_count} conjecture tests. "
                "Try again when one ends.",
            )
        draft, outcome = ConjectureDraft(), None
        failure = QassayError("conjecture_internal", "The tester ended without a result.")
        async with self._slots:
            yield started
            try:
                async with contextlib.aclosing(self._run(request.SerializeToString())) as frames:
                    async for frame in frames:
                        event = pb.TestConjectureResponse.FromString(frame)
                        if event.HasField("outcome"):
                            outcome = event.outcome
                            continue
                        if event.HasField("step"):
                            draft.add(event.step)
                        yield event
            except QassayError as error:
                if error.code == "server_unavailable":  # Another replica can run it.
                    raise
                failure = QassayError(_FAILURE_CODES.get(error.code, failure.code), error.message)
        # The slot is free by now, so a caller that starts its next test at once finds room.
        yield pb.TestConjectureResponse(
            outcome=outcome or draft.outcome(JOB_STATUS_FAILED, failure)
        )
