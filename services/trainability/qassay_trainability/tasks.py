"""The request that the service sends to a worker."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from qassay.v1.trainability_pb2 import AnalyzeRequest


class AnalysisTask(NamedTuple):
    """One step of a call.

    Attributes:
        kind: `inspect` is answered by an InspectResponse, `describe` by the part of a
            Provenance that depends on the circuit, and `analyze` by AnalyzeResponse
            events: any progress, any provenance about the GPU, then one partial. `try_gpu` has
            an empty request, and no answer but an error. `device` is answered by the Device that
            the settings' noise names, and `repair` by the JSON of one step of a repair.
        request: With a circuit, resolved settings and, to analyze, one analysis.
        thread_count: The most threads to run.
        memory_bytes: The most memory to plan for.
        gpu_min_seconds: The setting of that name.
        seconds: The wall time that a job may take.
        step: For `repair`, the step's name and then its arguments.
    """

    kind: Literal["inspect", "describe", "analyze", "device", "try_gpu", "repair"]
    request: AnalyzeRequest
    thread_count: int = 1
    memory_bytes: int = 0
    gpu_min_seconds: float = 0
    seconds: float = 0
    step: Sequence[Any] = ()
