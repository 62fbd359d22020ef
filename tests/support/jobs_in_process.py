"""A trainability worker's steps, without the processes around them."""

from qassay import Analysis
from qassay._calls.analyze import build_request
from qassay.v1 import trainability_pb2 as pb
from qassay_server.workers.codec import encode_task
from qassay_trainability.job_settings import resolve_settings
from qassay_trainability.tasks import AnalysisTask
from qassay_trainability.worker import handler
from qassay_wire.protocol import result_message


def analyze(circuit, observable, *analyses, **options):
    """Returns the `Analysis` of a Qiskit circuit, and raises the first error."""
    request = build_request(circuit, observable, {"analyses": analyses or ["gradients"], **options})
    request.settings.CopyFrom(resolve_settings(request.settings))
    request.settings.backend = pb.BACKEND_NUMPY
    if request.HasField("data"):
        request.data.inputs.extend(one.name for one in request.settings.inputs if not one.values)
    frames = []
    handler(encode_task(AnalysisTask("describe", request)), frames.append)
    result = pb.JobResult(provenance=pb.Provenance.FromString(frames[-1]))
    result.provenance.MergeFrom(
        pb.Provenance(settings=request.settings, backend=pb.BACKEND_NUMPY, circuit_sha256="")
    )
    for analysis in list(request.analyses):
        request.analyses[:] = [analysis]
        handler(encode_task(AnalysisTask("analyze", request, memory_bytes=1 << 30)), frames.append)
        result.results.MergeFrom(pb.AnalyzeResponse.FromString(frames[-1]).partial)
    return Analysis(result_message("job", result), {})


def script_circuit(path, variable, **params):
    """Runs one of our own scripts, and returns one of its globals."""
    found = {"params": params}
    exec(path.read_text(), found)
    return found[variable]
