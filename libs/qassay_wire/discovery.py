"""Builds discovery's gRPC requests from JSON. A value out of range is refused, never clamped."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from qassay.v1 import discovery_pb2 as pb
from qassay.v1.conjecture_pb2 import TestConjectureRequest
from qassay.v1.evaluation_pb2 import Evaluation
from qassay_engine.errors import QassayError
from qassay_wire.candidates import check_entry, check_program
from qassay_wire.limits import MAX_CONJECTURE_SEED
from qassay_wire.protocol import from_json
from qassay_wire.values import checked_text, invalid, value_to_proto

CIRCUIT_EVALUATORS = ("state_synthesis", "unitary_synthesis", "vqe_ground_state")
"""The evaluators that take one circuit of gates, which can be edited as data and bound."""

CANCEL_GATES = "cancel_gates"
"""The operator of the mutant that `MutateRequest.cancel_gates` asks for."""

_MAX_MUTANTS = 64
_MAX_CONJECTURE_DEPTH = 18  # Well past the deepest valid predicate.
_MAX_SEED = 2**63 - 1
# An audit checks only these keys of a record, so the others may have any shape.
_CLAIMS = (
    *("status", "fitness", "objectives", "descriptors", "metrics"),
    *("guardrails", "rejection", "failure", "evaluator", "seed", "stage"),
)


def evaluate_request(message: Mapping[str, Any]) -> pb.EvaluateRequest:
    request = from_json({"stage": message.get("stage")}, pb.EvaluateRequest)
    request.candidate.CopyFrom(_candidate(message))
    return request


def audit_request(message: Mapping[str, Any]) -> pb.AuditRequest:
    candidate, record = _candidate(message), message.get("evaluation")
    if not isinstance(record, Mapping) or record.get("status") is None:
        raise invalid("evaluation", "must be the evaluator's record, with its `status`")
    claims = {key: record.get(key) for key in _CLAIMS}
    return pb.AuditRequest(candidate=candidate, evaluation=from_json(claims, Evaluation))


def mutate_request(message: Mapping[str, Any]) -> pb.MutateRequest:
    count = 1 if message.get("count") is None else message["count"]
    checked = {
        "program": read_program(message.get("program")),
        "seed": read_seed(message.get("seed")),
        "count": _read_integer(count, "count", 1, _MAX_MUTANTS),
    }
    return from_json({**message, **checked}, pb.MutateRequest)


def improve_request(message: Mapping[str, Any], *, start: bool) -> pb.ImproveCircuitRequest:
    """Takes a candidate's JSON. A search that starts from nothing has an empty program."""
    if not (start and message.get("program") == ""):
        return pb.ImproveCircuitRequest(parent=_candidate(message), start=start)
    parent = _candidate({**message, "program": "none"})
    parent.ClearField("program")
    return pb.ImproveCircuitRequest(parent=parent, start=True)


def bind_request(message: Mapping[str, Any], angles: Sequence[float]) -> pb.BindCandidateRequest:
    return pb.BindCandidateRequest(candidate=_candidate(message), angles=angles)


def conjecture_request(conjecture: Any, seed: Any) -> TestConjectureRequest:
    seed = read_seed(0 if seed is None else seed, MAX_CONJECTURE_SEED)
    try:
        value = value_to_proto(_sendable(conjecture, 0), "conjecture")
    except QassayError as error:
        raise QassayError("invalid_conjecture", error.message, path="conjecture") from None
    return TestConjectureRequest(conjecture=value, seed=seed)


def read_program(program: Any) -> str:
    check_program(checked_text(program, "program"))
    return str(program)


def read_seed(seed: Any, maximum: int = _MAX_SEED) -> int:
    return _read_integer(seed, "seed", 0, maximum)


def _read_integer(number: Any, key: str, minimum: int, maximum: int) -> int:
    whole: Any = int(number) if isinstance(number, float) and number.is_integer() else number
    is_integer = isinstance(whole, numbers.Integral) and not isinstance(whole, bool)
    if not (is_integer and minimum <= whole <= maximum):
        raise invalid(key, f"must be an integer from {minimum} to {maximum:,}")
    return int(whole)


def _sendable(value: Any, depth: int) -> Any:
    """Replaces what no `Value` can hold by another invalid value, which the server then locates."""
    if isinstance(value, Mapping | list | tuple) and depth >= _MAX_CONJECTURE_DEPTH:
        return None
    if isinstance(value, Mapping):
        return {key: _sendable(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_sendable(item, depth + 1) for item in value]
    if isinstance(value, int) and abs(value) > _MAX_SEED:
        return 1e19 if value > 0 else -1e19
    return [] if isinstance(value, float) and not math.isfinite(value) else value


def _candidate(message: Mapping[str, Any]) -> pb.Candidate:
    evaluator, entry = message.get("evaluator"), message.get("entry")
    if not isinstance(evaluator, Mapping):
        raise invalid("evaluator", "must be an object with a `kind` and perhaps a `config`")
    if entry is not None:
        check_entry(checked_text(entry, "entry"))
    kind = checked_text(evaluator.get("kind"), "evaluator.kind")
    program, seed = read_program(message.get("program")), read_seed(message.get("seed"))
    try:
        config = value_to_proto(evaluator.get("config"), "config")
    except QassayError as error:
        raise QassayError("invalid_config", error.message) from None
    return pb.Candidate(
        run_id=message.get("run_id", ""),
        candidate_id=message.get("candidate_id", ""),
        evaluator=pb.EvaluatorChoice(kind=kind, config=config),
        program=program,
        entry=entry or "",
        seed=seed,
    )
