"""Puts a question to a gateway by either door, and returns the last response as JSON."""

import contextlib
import json
import os
import ssl
from typing import Any
from uuid import uuid4

import grpc
from websockets.sync.client import connect

from load.questions import Json, Question
from qassay_engine.errors import QassayError
from qassay_gateway.routes import ROUTES
from qassay_wire.channels import open_channel
from qassay_wire.protocol import to_json
from qassay_wire.status import error_from_rpc

PATIENCE_SECONDS = 300

# For each RPC: the type of its request, the type of its last reply, and the key of the answer.
_MESSAGES = {
    "Inspect": ("trainability_inspect", "trainability_inspected", None),
    "LintCircuit": ("trainability_lint", "trainability_lint_result", None),
    "Analyze": ("trainability_start", "trainability_result", None),
    "Mutate": ("discovery_mutate", "discovery_mutations", None),
    "Evaluate": ("discovery_evaluate", "discovery_evaluation", "evaluation"),
    "Audit": ("discovery_audit", "discovery_audit_result", "audit"),
    "TestConjecture": ("discovery_conjecture_test", "discovery_conjecture_result", None),
}


class GrpcDoor:
    """Any number of threads or greenlets may ask at once."""

    def __init__(self, address: str, token: str) -> None:
        self._channel = open_channel(address, token)

    def ask(self, question: Question) -> Json:
        route = ROUTES[question.method]
        # On the wire a unary call is a stream too. Under gevent, each unary call would hold one
        # of only ten threads, while all of a channel's streams share one.
        start = self._channel.unary_stream(
            route.path, route.request_type.SerializeToString, route.response_type.FromString
        )
        try:
            responses = [*start(question.request, timeout=PATIENCE_SECONDS)]
        except grpc.RpcError as failure:
            raise error_from_rpc(failure) from None
        if question.whole_stream:
            return {"responses": [*map(to_json, responses)]}
        return to_json(responses[-1])

    def close(self) -> None:
        self._channel.close()


class SocketDoor:
    """One socket, which takes one question at a time."""

    def __init__(self, url: str, token: str) -> None:
        options: dict[str, Any] = {"proxy": None, "max_size": None, "close_timeout": 1}
        if url.startswith("wss:"):
            options["ssl"] = ssl.create_default_context(cafile=os.getenv("QASSAY_CA_FILE"))
        with contextlib.ExitStack() as stack:
            self._socket = stack.enter_context(connect(url, **options))
            self._exchange({"type": "authenticate", "token": token}, "authenticated")
            self.close = stack.pop_all().close

    def ask(self, question: Question) -> Json:
        kind, last, key = _MESSAGES[question.method]
        fields = to_json(question.request)
        fields |= fields.pop("candidate", {})
        if question.method == "Analyze":
            fields |= {"job_id": uuid4().hex, "analyses": fields["analyses"] or None}
        if question.method == "TestConjecture":
            fields["job_id"] = uuid4().hex
        reply = self._exchange({"type": kind, **fields}, last)
        return reply[key] if key else reply

    def _exchange(self, message: Json, last: str) -> Json:
        self._socket.send(json.dumps(message))
        started, error = False, None
        while True:
            reply = json.loads(self._socket.recv(PATIENCE_SECONDS))
            started |= reply["type"].endswith("_started")
            if reply["type"] == "error":
                error = QassayError(reply.get("code", "invalid_request"), reply["message"])
            # A job that has started sends its result even after an error.
            if error and (reply["type"] == last or not started):
                raise error
            if reply["type"] == last:
                return reply
