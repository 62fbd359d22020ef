"""The client's side of a conjecture's test."""

from collections.abc import Mapping
from typing import Any

from qassay._calls.arguments import Progress
from qassay._calls.connection import Connection
from qassay._results.conjecture import ConjectureReport
from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub
from qassay_engine.errors import QassayError
from qassay_wire.discovery import conjecture_request
from qassay_wire.protocol import to_json


def run_conjecture(
    connection: Connection, conjecture: Mapping[str, Any], seed: int, progress: Progress | None
) -> ConjectureReport:
    request = conjecture_request(conjecture, seed)
    with connection.channel("discovery") as channel:
        for event in DiscoveryServiceStub(channel).TestConjecture(request):
            if progress and event.HasField("progress"):
                progress("conjecture", event.progress.fraction, event.progress.message)
    outcome = to_json(event.outcome)
    result = outcome.pop("result")
    if result is None:
        raise QassayError(**outcome["error"])
    return ConjectureReport(**outcome, **result)


def fetch_schema(connection: Connection) -> dict[str, Any]:
    """Returns the protocol's `discovery_conjecture_schema_result` message."""
    with connection.channel("discovery") as channel:
        schema = DiscoveryServiceStub(channel).GetConjectureSchema(pb.GetConjectureSchemaRequest())
    return {"type": "discovery_conjecture_schema_result", **to_json(schema)}
