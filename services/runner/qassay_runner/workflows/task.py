"""What the server sends to each process of a workflow job, and what a driver sends back."""

import enum
from typing import Literal, NamedTuple

Role = Literal["sandbox", "run", "estimate", "validate"]

# The driver's error codes for a sandbox that hung up, or sent too long a frame. The server knows
# the cause and the limit, and words the error.
SANDBOX_LOST, OVERSIZED = "sandbox_lost", "oversized"


class WorkflowTask(NamedTuple):
    """The request inside a child's `SandboxTask`.

    Attributes:
        role: What it is to do. Only the role `sandbox` runs the workflow's code.
        confined: False for a driver that needs the network or a GPU.
        lint: Whether the files have yet to pass lint.
        message_bytes: The size of the largest frame that may leave a sandbox.
        spin: Whether the connection that carries circuits may poll for them before it sleeps.
        variables: Environment variables, which for an `ibm:` run's driver hold the token.
        request: A `Workflow` for a sandbox; else a `RunWorkflowRequest`, of which a validation
            uses only the files and the target.
    """

    role: Role
    confined: bool
    lint: bool
    message_bytes: int
    spin: bool
    variables: dict[str, str]
    request: bytes


class DriverTag(bytes, enum.Enum):
    """The first byte of each frame from a driver."""

    RESOURCES = b"r"  # Always the first. JSON: a run's `timeout_s` and `memory_mb`.
    EVENT = b"e"  # A WorkflowEvent.
    RESULT = b"o"  # Always the last: a RunOutput, an Estimate or a BenchmarkReport.
    # A validation asks for these with a RunWorkflowRequest, and is answered on its peer socket.
    RUN = b"R"
    ESTIMATE = b"E"
