"""Builds the responses that a job's caller gets while the job waits for a slot."""

import asyncio
import copy
import random
import time
from collections.abc import Sequence
from typing import Any

import grpc

from qassay.v1 import conjecture_pb2, runner_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay_gateway.reruns import SentResponses
from qassay_gateway.routes import Route
from qassay_server.pools.delivery import Waiting
from qassay_server.pools.pool import Pool
from qassay_wire.status import error_from_rpc, is_from_servicer
from qassay_wire.values import value_to_proto

_VALIDATION_SECONDS = 5


class WaitingNotices:
    """Acknowledges one waiting job, and then says why it waits whenever that changes."""

    def __init__(
        self, route: Route, request: Any, pools: Sequence[Pool], sent: SentResponses
    ) -> None:
        """Takes all the pools of the job's service, since any of them can check its request."""
        self._route, self._request = route, request
        self._pools, self._sent = pools, sent
        self._owes_acknowledgement = hasattr(request, "validate_only")
        self._reason = ""

    async def about(self, waiting: Waiting) -> list[Any]:
        """Returns the responses to send now, for a job that is still queued.

        Raises:
            QassayError: The service's own, if the request is not valid.
        """
        responses = []
        if self._owes_acknowledgement:
            if not (acknowledgement := await self._acknowledgement(waiting)):
                return []
            self._owes_acknowledgement = False
            self._sent.note_sent(acknowledgement)
            responses.append(acknowledgement)
        awaited = "a free slot" if waiting.pool.serving else "a replica to start"
        reason = f"Waiting for {awaited} in the {waiting.pool.name} pool"
        if reason != self._reason and (notice := self._notice(reason)):
            responses.append(notice)
        self._reason = reason
        return responses

    async def _acknowledgement(self, waiting: Waiting) -> Any:
        """Returns the job's first response, or None if that is not yet known."""
        answer = await self._validate()
        if answer is None and waiting.pool.wake_seconds:
            return pb.AnalyzeResponse(started=pb.JobStarted())
        if hasattr(answer, "accepted"):
            answer.accepted.queue_position = waiting.position
        return answer

    async def _validate(self) -> Any:
        """Sends the request to be validated now. The queue's size bounds how many do this."""
        replicas = [replica for pool in self._pools for replica in pool.serving]
        # Replicas that are still starting are a last resort, since they may be gone.
        replicas = replicas or [replica for pool in self._pools for replica in pool.reachable]
        if not replicas:
            return None
        question = copy.copy(self._request)
        question.validate_only = True
        replica = random.choice(replicas)
        call = replica.call(self._route.path, question, self._route.response_type.FromString)
        try:
            async with asyncio.timeout(_VALIDATION_SECONDS):
                (answer,) = [answer async for answer in call]
            return answer
        except TimeoutError:
            return None
        except grpc.aio.AioRpcError as failure:
            if is_from_servicer(failure) and failure.code() != grpc.StatusCode.UNAUTHENTICATED:
                raise error_from_rpc(failure) from None
            return None
        finally:
            call.cancel()

    def _notice(self, reason: str) -> Any:
        """Returns an event that gives the reason, or None if the job's stream has no such event."""
        response = self._route.response_type
        match self._route.method.name:
            case "Analyze":
                first = min(self._request.analyses, default=pb.ANALYSIS_GRADIENTS)
                return response(progress=pb.JobProgress(analysis=first, message=reason))
            case "Repair":
                return response(progress=pb.JobProgress(message=reason))
            case "TestConjecture":
                return response(progress=conjecture_pb2.ConjectureProgress(message=reason))
            case "RunWorkflow" | "ValidateWorkflow":
                data = value_to_proto({"message": reason}, "data")
                now = time.time()
                return response(
                    event=runner_pb2.WorkflowEvent(type="waiting", unix_seconds=now, data=data)
                )
        return None
