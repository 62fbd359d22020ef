"""Says for each RPC which pool and lane (kind of slot) serve it, and whether it may run twice."""

import math
import re
from collections.abc import Callable
from typing import Any

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message_factory import GetMessageClass

from qassay.v1 import discovery_pb2, lint_pb2, runner_pb2, trainability_pb2
from qassay_server.grpc.server import VALIDATION_LANE
from qsolve.host.files import CASES_FILE

SERVICES = {
    "discovery": discovery_pb2.DESCRIPTOR.services_by_name["DiscoveryService"],
    "lint": lint_pb2.DESCRIPTOR.services_by_name["LintService"],
    "runner": runner_pb2.DESCRIPTOR.services_by_name["RunnerService"],
    "trainability": trainability_pb2.DESCRIPTOR.services_by_name["TrainabilityService"],
}

_GPU_CASE = re.compile(rb"""^[^#\n]*target["']?:[ \t"']{0,40}sim-gpu""", re.MULTILINE)
# Someone is waiting for these, and would rather be refused than answered late.
_INTERACTIVE_LANES = {"inspect", "lint", "script", "edit", "parse", "facts", VALIDATION_LANE}
_INTERACTIVE_WAIT_SECONDS = 10
_LANES: dict[str, str | Callable[[Any], str]] = {
    "Analyze": "analysis",
    "Audit": "audit",
    "BindCandidate": "round",
    "BuildCandidate": "candidate",
    "BuildCircuit": lambda request: "job_script" if request.for_job else "script",
    "EstimateWorkflow": "workflow",
    "Evaluate": "evaluation",
    "ExecuteScript": "execute",
    "GetConjectureSchema": "edit",
    "GetEnvironment": "facts",
    "GetIsolation": "script",
    "GetProgramKey": "edit",
    "ImproveCircuit": "round",
    "Inspect": "inspect",
    "LintCircuit": lambda request: "slow_lint" if request.budget_seconds else "lint",
    "LintWorkflow": "slow_lint",
    "ListEvaluators": "edit",
    "Mutate": "edit",
    "ParseScript": "parse",
    "Repair": "analysis",
    "RunScript": "execute",
    "RunWorkflow": "workflow",
    "TestConjecture": "conjecture",
    "ValidateWorkflow": "workflow",
}


class Route:
    """One RPC. Its `label`, such as `RunnerService/BuildCircuit`, is for metrics and logs."""

    def __init__(self, service: str, method: MethodDescriptor) -> None:
        self.service, self.method = service, method
        self.path = f"/{method.containing_service.full_name}/{method.name}"
        self.label = f"{method.containing_service.name}/{method.name}"
        self.request_type: Any = GetMessageClass(method.input_type)
        self.response_type: Any = GetMessageClass(method.output_type)

    @property
    def busy_code(self) -> str:
        if self.method.name == "TestConjecture":
            return "conjecture_busy"
        # In the WebSocket protocol, lint is part of the trainability phase.
        return "trainability_busy" if self.method.name == "LintCircuit" else f"{self.service}_busy"

    def lane(self, request: Any) -> str:
        if only_validates(request):
            return VALIDATION_LANE
        lane = _LANES[self.method.name]
        return lane if isinstance(lane, str) else lane(request)

    def wait_seconds(self, request: Any) -> float:
        return _INTERACTIVE_WAIT_SECONDS if self.lane(request) in _INTERACTIVE_LANES else math.inf

    def device(self, request: Any) -> str:
        """Returns `cpu`, `gpu`, `qpu`, or `any` if a GPU is optional."""
        if only_validates(request):
            return "any"
        if self.method.name in ("Analyze", "Repair"):
            backend = getattr(request, "job", request).settings.backend
            if backend == trainability_pb2.BACKEND_CUPY:
                return "gpu"
            left_open = (trainability_pb2.BACKEND_UNSPECIFIED, trainability_pb2.BACKEND_AUTO)
            return "any" if backend in left_open else "cpu"
        if self.method.name in ("RunWorkflow", "ValidateWorkflow"):
            if request.target.startswith("ibm:"):
                return "qpu"
            # A case may name a target of its own, though lint keeps that from being IBM's.
            files = request.workflow.files if self.method.name == "ValidateWorkflow" else ()
            cases = b"".join(file.content for file in files if file.path == CASES_FILE)
            return "gpu" if request.target == "sim-gpu" or _GPU_CASE.search(cases) else "cpu"
        return "cpu"

    def repeatable(self, request: Any) -> bool:
        """Returns False for a job that may spend time on a quantum computer."""
        return self.device(request) != "qpu"


def only_validates(request: Any) -> bool:
    return bool(getattr(request, "validate_only", False))


ROUTES = {
    method.name: Route(name, method)
    for name, service in SERVICES.items()
    for method in service.methods
}
