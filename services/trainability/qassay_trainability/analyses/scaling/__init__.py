"""The scaling analysis: how the gradient variance falls as the ansatz widens."""

from typing import Any

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_trainability.analysis_record import NOISE, ServedAnalysis
from qassay_wire.sizes import resolve_scaling

_MAX_SENT_SIZES = 48
_MAX_SENT_COUNT = 4096


def _check_sent_sizes(request: pb.AnalyzeRequest) -> None:
    """Raises `invalid_request` if the request's `sizes` cannot make a study."""
    sizes = request.sizes
    counts = [size.qubit_count for size in sizes]
    counts += [size.layer_count for size in sizes if size.HasField("layer_count")]
    faults = {
        "go with a `circuit`, and a script is resized by the server": request.HasField("source"),
        f"may number up to {_MAX_SENT_SIZES}": len(sizes) > _MAX_SENT_SIZES,
        f"need widths and depths from 1 to {_MAX_SENT_COUNT}": not all(
            0 < count <= _MAX_SENT_COUNT for count in counts
        ),
        "each need either a `circuit` or an `error`": any(
            size.HasField("circuit") == size.HasField("error") for size in sizes
        ),
    }
    if sizes and (fault := next((text for text, found in faults.items() if found), None)):
        raise QassayError("invalid_request", f"`sizes` {fault}.")


async def _run(context: Any, reading: Any) -> Any:
    # Workers load this record, and must not import gRPC as the study does.
    from qassay_trainability.analyses.scaling.study import run_study

    return await run_study(context, reading)


ANALYSIS = ServedAnalysis(
    name="scaling",
    settings=lambda given: pb.Settings(scaling=resolve_scaling(given.scaling)),
    run=_run,
    check_request=_check_sent_sizes,
    by_default=True,
    extra_operations=NOISE,
    own_sizes=True,
)
