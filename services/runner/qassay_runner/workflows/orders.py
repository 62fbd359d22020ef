"""What the server and the processes of a workflow job tell each other."""

import enum
import json
from typing import Literal, NamedTuple, Self

Part = Literal["guest", "run", "estimate", "validate"]

# The driver's error codes for a sandbox that hung up, or sent too long a frame. The server knows
# the cause and the limit, and words the error.
SANDBOX_LOST, OVERSIZED = "sandbox_lost", "oversized"


class Orders(NamedTuple):
    """The request inside a child's `Job`.

    Attributes:
        part: What it is to do. Only a guest runs the workflow's code.
        confined: False for a trusted worker that needs the network or a GPU.
        lint: Whether the files have yet to pass lint.
        message_bytes: The size of the largest frame that may leave a sandbox.
        watch: Whether the link that carries circuits may stay awake between them.
        variables: Environment variables, which for an `ibm:` run's driver hold the token.
        request: A `Workflow` for a guest; else a `RunWorkflowRequest`, of which a validation
            uses only the files and the target.
    """

    part: Part
    confined: bool
    lint: bool
    message_bytes: int
    watch: bool
    variables: dict[str, str]
    request: bytes

    def encode(self) -> bytes:
        return json.dumps(self[:-1]).encode() + b"\n" + self.request

    @classmethod
    def decode(cls, data: bytes) -> Self:
        head, _, request = data.partition(b"\n")
        return cls._make([*json.loads(head), request])


class Tag(bytes, enum.Enum):
    """The first byte of each frame from a trusted worker."""

    RESOURCES = b"r"  # Always the first. JSON: a run's `timeout_s` and `memory_mb`.
    EVENT = b"e"  # A WorkflowEvent.
    RESULT = b"o"  # Always the last: a RunOutput, an Estimate or a BenchmarkReport.
    # A validation asks for these with a RunWorkflowRequest, and is answered on its peer socket.
    RUN = b"R"
    ESTIMATE = b"E"
