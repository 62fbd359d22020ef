"""Reads, hashes and mutates programs, hashes circuits and completes configs, in a worker.

It is small, so that these workers start and fork quickly. It must not import gRPC.
"""

import hashlib
import json

from qassay.v1.discovery_pb2 import MutateRequest
from qassay.v1.runner_pb2 import BuildCandidateResponse
from qassay_discovery.workers.program_key import program_key
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import starts_as_qasm
from qassay_server.workers.child import Send
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_server.workers.task_loop import serve_tasks


def warm_up(depth: str) -> None:
    if depth == "full":
        import qassay_discovery.mutator.mutants
        import qassay_discovery.workers.qasm_candidates  # noqa: F401


def handler(request: bytes, send: Send) -> None:
    actions = {"key": _key, "mutate": _mutate, "outline": _outline}
    serve_tasks(actions | {"qasm": _read_qasm, "complete": _complete}, request, send)


def _key(task: LimitedTask, send: Send) -> None:
    """Sends the key, or else the fault. Bad syntax is common, and should not end the worker."""
    program = task.request.decode()
    try:
        key = _qasm_key(program) if starts_as_qasm(program) else program_key(program)
        send(json.dumps([key]).encode())
    except QassayError as error:
        send(json.dumps([error.code, error.message, error.line]).encode())


def _qasm_key(program: str) -> str:
    """Hashes the circuit, so that comments and layout do not count here either."""
    from qassay_discovery.workers.qasm_candidates import read_candidate

    built = read_candidate(program)
    if built.HasField("failure"):
        raise QassayError("invalid_program", built.failure.message)
    return _digest_and_lines(built)[0]


def _read_qasm(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.workers.qasm_candidates import read_candidate

    send(read_candidate(task.request.decode()).SerializeToString())


def _complete(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.evaluators import find_evaluator

    kind, config = json.loads(task.request)
    send(json.dumps(find_evaluator(kind).config.read(config).completed().as_json()).encode())


def _mutate(task: LimitedTask, send: Send) -> None:
    from qassay_discovery.mutator.mutants import mutate

    if mutations := mutate(MutateRequest.FromString(task.request)).SerializeToString():
        send(mutations)


def _outline(task: LimitedTask, send: Send) -> None:
    send(json.dumps(_digest_and_lines(BuildCandidateResponse.FromString(task.request))).encode())


def _digest_and_lines(built: BuildCandidateResponse) -> tuple[str, list[int]]:
    """Takes the source lines out of the artifacts, and returns a hash of the rest with them."""
    lines = []
    for artifact in built.artifacts:
        for instruction in artifact.circuit.instructions:
            lines.append(instruction.line)
            instruction.ClearField("line")
    return hashlib.sha256(built.SerializeToString(deterministic=True)).hexdigest(), lines
