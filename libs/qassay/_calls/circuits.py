"""The calls by which a search has circuits edited and bound. Each takes a candidate's JSON."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

from qassay._calls.discovery import DiscoveryMethods
from qassay._results.evaluation import Mutation
from qassay.v1.discovery_pb2 import BindCandidateResponse
from qassay_wire.discovery import bind_request, improve_request
from qassay_wire.protocol import to_json


def improve_circuit(
    client: DiscoveryMethods,
    candidate: Mapping[str, Any],
    *,
    start: bool = False,
    timeout: float | None = None,
) -> Generator[Mutation, None, None]:
    """Yields the circuits of one round, as they are found. Closing it ends the round."""
    request = improve_request(candidate, start=start)
    with client._stub() as stub:
        for response in stub.ImproveCircuit(request, timeout=timeout):
            yield Mutation(**to_json(response.mutation))


def bind_candidate(
    client: DiscoveryMethods, candidate: Mapping[str, Any], angles: Sequence[float]
) -> BindCandidateResponse:
    request = bind_request(candidate, angles)
    with client._stub() as stub:
        response: BindCandidateResponse = stub.BindCandidate(request)
    return response
