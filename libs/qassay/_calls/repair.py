"""Builds the request of a search for repairs, and follows it to its end or to Ctrl-C."""

from collections.abc import Iterable, Mapping
from typing import Any

import grpc

from qassay._calls.arguments import Progress
from qassay._calls.parameter_options import parameter_settings
from qassay._results.repairs import Repairs
from qassay.files.job_inputs import JobInputs
from qassay.files.points import read_point
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.repair_pb2 import RepairChange
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_engine.errors import QassayError
from qassay_wire.protocol import from_json, to_json

_USUAL_DEVIATION = 0.1


def offered_start(point: Any) -> RepairChange:
    """Returns a dict of weights by name, or the path of a file of them, as a change."""
    start = point if isinstance(point, Mapping) else read_point(point)
    entries = parameter_settings(None, start, None)["initialization"]["around"]
    if not isinstance(start, Mapping) or any(len(entry["values"]) != 1 for entry in entries):
        raise QassayError(
            "invalid_request",
            "An offered start gives one number to each name, as the file of --angles does.",
        )
    named = {entry["name"]: entry["values"][0] for entry in entries}
    change = {"start": named, "start_order": [*named], "deviation": _USUAL_DEVIATION}
    return from_json(change, RepairChange)


def follow_search(
    channel: grpc.Channel, request: pb.RepairRequest, progress: Progress | None, inputs: JobInputs
) -> Repairs:
    """Returns the last result. Ctrl-C is raised only if there is none yet."""
    found, provenance = None, pb.Provenance()
    responses: Iterable[pb.RepairResponse] = TrainabilityServiceStub(channel).Repair(request)
    try:
        for response in responses:
            match response.WhichOneof("event"):
                case "progress" if progress:
                    progress("repair", response.progress.fraction, response.progress.message)
                case "provenance":
                    provenance = response.provenance
                case "partial":
                    found = response.partial
                case "result":
                    found = response.result
    except KeyboardInterrupt:
        if found is None:
            raise
    assert found is not None
    source = to_json(request.job.source) if request.job.HasField("source") else None
    return Repairs(to_json(found) | {"provenance": to_json(provenance)}, source, inputs)
