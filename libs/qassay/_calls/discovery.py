"""The client's side of the calls about candidates. `Client` describes the arguments."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, NamedTuple

import grpc

from qassay._calls.arguments import Config, Program, Stage
from qassay._calls.connection import Connection
from qassay._results.evaluation import Audit, Evaluation, EvaluatorDescription, Mutation
from qassay.files.source import read_code
from qassay.v1 import discovery_pb2 as pb
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_wire.discovery import audit_request, evaluate_request, mutate_request, read_program
from qassay_wire.protocol import to_json
from qassay_wire.secrets import without_secrets
from qassay_wire.status import error_from_rpc
from qassay_wire.values import invalid

# Enough to keep a pool of replicas busy, and well within one caller's share of a queue.
_BATCH_WINDOW = 64
_BUSY_PAUSE_SECONDS = 0.5


class Task(NamedTuple):
    """What candidates are scored on."""

    evaluator: str
    config: Config
    entry: str
    stage: Stage = "full"

    def message(self, program: Program, seed: Any) -> dict[str, Any]:
        """Returns the protocol's JSON for one candidate."""
        return {
            "program": _text(program),
            "evaluator": {"kind": self.evaluator, "config": self.config},
            "seed": seed,
            "entry": self.entry,
            "stage": self.stage,
        }


def list_evaluators(connection: Connection) -> list[EvaluatorDescription]:
    with _stub(connection) as stub:
        response = stub.ListEvaluators(pb.ListEvaluatorsRequest())
    return [EvaluatorDescription(**to_json(evaluator)) for evaluator in response.evaluators]


def evaluate(
    connection: Connection, task: Task, program: Program, seed: int, timeout: float | None
) -> Evaluation:
    request = evaluate_request(task.message(program, seed))
    with _stub(connection) as stub:
        return _record(stub, request, timeout)


def evaluate_many(
    connection: Connection,
    task: Task,
    programs: Sequence[Program],
    seed: int | Sequence[int],
    on_record: Callable[[int, Evaluation], None] | None,
) -> list[Evaluation]:
    if isinstance(programs, str | os.PathLike):
        raise invalid("programs", "must be a list of programs. For one, call `evaluate`")
    programs = list(programs)
    seeds = list(seed) if hasattr(seed, "__iter__") else [seed] * len(programs)
    if len(seeds) != len(programs):
        raise invalid("seed", f"lists {len(seeds)} seeds for {len(programs)} programs")
    # A faulty request is refused now, and not after hours of others' scores.
    requests = [evaluate_request(message) for message in map(task.message, programs, seeds)]
    records: dict[int, Evaluation] = {}
    # The channel closes first, which ends the calls that the threads are waiting on.
    with ThreadPoolExecutor(_BATCH_WINDOW) as threads, _stub(connection) as stub:
        indices = {threads.submit(_patient_record, stub, r): i for i, r in enumerate(requests)}
        try:
            for finished in as_completed(indices):
                record = records[indices[finished]] = finished.result()
                if on_record:
                    on_record(indices[finished], record)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    return [records[index] for index in range(len(requests))]


def audit(
    connection: Connection,
    program: Program,
    evaluation: Evaluation | Mapping[str, Any],
    config: Config,
    entry: str,
    timeout: float | None,
) -> Audit:
    claim = evaluation.model_dump() if isinstance(evaluation, Evaluation) else evaluation
    match claim:
        case {"evaluation": {"evaluator": {"kind": str(kind)}} as record}:
            pass
        case {"evaluator": {"kind": str(kind)}} as record:
            pass
        case _:
            raise invalid("evaluation", "must be a record that names its `evaluator.kind`")
    message = Task(kind, config, entry).message(program, record.get("seed", 0))
    request = audit_request(message | {"evaluation": record})
    with _stub(connection) as stub:
        *_, last = stub.Audit(request, timeout=timeout)
    return Audit(**to_json(last.audit))


def mutate(connection: Connection, program: Program, seed: int, count: int) -> list[Mutation]:
    request = mutate_request({"program": _text(program), "seed": seed, "count": count})
    with _stub(connection) as stub:
        return [Mutation(**to_json(mutation)) for mutation in stub.Mutate(request).mutations]


def program_key(connection: Connection, program: Program) -> str:
    request = pb.GetProgramKeyRequest(program=read_program(_text(program)))
    with _stub(connection) as stub:
        return stub.GetProgramKey(request).program_key


@contextlib.contextmanager
def _stub(connection: Connection) -> Iterator[DiscoveryServiceStub]:
    with connection.channel("runner", "discovery") as channel:
        yield DiscoveryServiceStub(channel)


def _text(program: Program) -> str:
    if isinstance(program, os.PathLike):
        return read_code(program)
    if isinstance(program, str) and program.endswith(".py") and "\n" not in program:
        raise invalid("program", f"is source text. To name a file, pass Path({program!r:.200})")
    return without_secrets(program) if isinstance(program, str) else program


def _record(
    stub: DiscoveryServiceStub, request: pb.EvaluateRequest, timeout: float | None
) -> Evaluation:
    *_, last = stub.Evaluate(request, timeout=timeout)
    return Evaluation(**to_json(last.evaluation))


def _patient_record(stub: DiscoveryServiceStub, request: pb.EvaluateRequest) -> Evaluation:
    while True:
        try:
            return _record(stub, request, None)
        except grpc.RpcError as failure:
            if error_from_rpc(failure).code != "discovery_busy":
                raise
        time.sleep(_BUSY_PAUSE_SECONDS)
