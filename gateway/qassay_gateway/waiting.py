"""What a job's caller is told while the job has no slot."""

import time
from typing import Any

from qassay._mapping.values import value_to_proto
from qassay.server.pools.delivery import Waiting
from qassay.v1 import conjecture_pb2, runner_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay_gateway.routes import Route


def waiting_response(route: Route, request: Any, waiting: Waiting) -> Any:
    """Returns an event that says why the job waits, or None if its stream has no such event."""
    pool = waiting.pool
    reason = "a free slot in" if pool.serving else "a replica to start in"
    words = f"Waiting for {reason} the {pool.name} pool"
    match route.method.name:
        case "Analyze":
            first = min(request.analyses, default=pb.ANALYSIS_GRADIENTS)
            return pb.AnalyzeResponse(progress=pb.JobProgress(analysis=first, message=words))
        case "TestConjecture":
            return route.response_type(progress=conjecture_pb2.ConjectureProgress(message=words))
        case "RunWorkflow" | "ValidateWorkflow":
            data = value_to_proto({"message": words}, "data")
            event = runner_pb2.WorkflowEvent(type="waiting", unix_seconds=time.time(), data=data)
            return route.response_type(event=event)
    return None
