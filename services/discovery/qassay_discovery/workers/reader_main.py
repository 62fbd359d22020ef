"""Hashes and mutates programs, and hashes circuits, in a worker process.

It is small, so that these workers start and fork quickly. It must not import gRPC.
"""

import hashlib
import json

from qassay.v1.discovery_pb2 import MutateRequest
from qassay.v1.runner_pb2 import BuildCandidateResponse
from qassay_discovery.workers.program_key import program_key
from qassay_engine.errors import QassayError
from qassay_server.workers.child import Send
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_server.workers.task_loop import serve_tasks


def warm_up(depth: str) -> None:
    if depth == "full":
        import qassay_discovery.mutator.mutants  # noqa: F401


def handler(request: bytes, send: Send) -> None:
    serve_tasks({"key": _key, "mutate": _mutate, "outline": _outline}, request, send)


def _key(task: LimitedTask, send: Send) -> None:
    """Sends the key, or else the fault. Bad syntax is common, and should not end the worker."""
    try:
        send(json.dumps([program_key(task.request.decode())]).encode())
    except QassayError as error:
        send(json.dumps([error.code, error.message, error.line]).encode())


def _mutate(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.mutator.mutants import mutate

    if mutations := mutate(MutateRequest.FromString(task.request)).SerializeToString():
        send(mutations)


def _outline(task: LimitedTask, send: Send) -> None:
    """Sends a hash of the artifacts that leaves their source lines out, and then those lines."""
    built, lines = BuildCandidateResponse.FromString(task.request), []
    for artifact in built.artifacts:
        for instruction in artifact.circuit.instructions:
            lines.append(instruction.line)
            instruction.ClearField("line")
    digest = hashlib.sha256(built.SerializeToString(deterministic=True)).hexdigest()
    send(json.dumps([digest, lines]).encode())
