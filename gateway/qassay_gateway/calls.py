"""The WebSocket requests that one unary RPC answers, by their type."""

from collections.abc import Callable
from typing import NamedTuple

from google.protobuf.message import Message

from qassay.v1.conjecture_pb2 import GetConjectureSchemaRequest
from qassay.v1.discovery_pb2 import GetProgramKeyRequest, ListEvaluatorsRequest
from qassay.v1.lint_pb2 import LintCircuitRequest
from qassay.v1.trainability_pb2 import InspectRequest
from qassay_gateway.messages import Json, read_script_request
from qassay_wire.discovery import mutate_request, read_program

# Protocol v1.3 lists exactly these. Any other still scores a candidate that names it.
_PROTOCOL_EVALUATORS = "qec_memory", "state_synthesis", "trainability_frontier", "vqe_ground_state"


class UnaryCall(NamedTuple):
    """An RPC's name, the type of the reply that holds its response, and its request's reader."""

    method: str
    reply_type: str
    read: Callable[[Json], Message]


CALLS = {
    "trainability_inspect": UnaryCall(
        "Inspect", "trainability_inspected", lambda sent: read_script_request(sent, InspectRequest)
    ),
    "trainability_lint": UnaryCall(
        "LintCircuit",
        "trainability_lint_result",
        lambda sent: read_script_request(sent, LintCircuitRequest),
    ),
    "discovery_evaluators": UnaryCall(
        "ListEvaluators",
        "discovery_evaluators_result",
        lambda _: ListEvaluatorsRequest(kinds=_PROTOCOL_EVALUATORS),
    ),
    "discovery_mutate": UnaryCall("Mutate", "discovery_mutations", mutate_request),
    "discovery_program_key": UnaryCall(
        "GetProgramKey",
        "discovery_program_key_result",
        lambda sent: GetProgramKeyRequest(program=read_program(sent.get("program"))),
    ),
    "discovery_conjecture_schema": UnaryCall(
        "GetConjectureSchema",
        "discovery_conjecture_schema_result",
        lambda _: GetConjectureSchemaRequest(),
    ),
}
