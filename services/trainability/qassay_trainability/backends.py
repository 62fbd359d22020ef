"""Runs an analysis on the GPU or the CPU, as its settings ask. Only workers may start CUDA."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_engine.gpu.backend import Gpu
from qassay_engine.resources import Resources
from qassay_trainability.tasks import AnalysisTask

_GPU_CODES = ("backend_unavailable", "out_of_memory")


def run_on_backend(
    run: Callable[[Resources], pb.AnalysisResults], resources: Resources, task: AnalysisTask
) -> tuple[pb.AnalysisResults, pb.Provenance | None]:
    """Returns the results, and what to add to the provenance if the GPU was used or failed."""
    backend = task.request.settings.backend
    is_optional = backend == pb.BACKEND_AUTO
    if not (backend == pb.BACKEND_CUPY or (is_optional and find_spec("cupy"))):
        return run(resources), None
    gpu = Gpu(task.gpu_min_seconds if is_optional else None)
    try:
        results = run(replace(resources, gpu=gpu))
    except QassayError as error:
        if not (is_optional and gpu.asked and error.code in _GPU_CODES):
            raise
        warning = f"The CPU was used in place of the GPU. {error.message}"
    else:
        if gpu.card is None:
            return results, None
        described = pb.Gpu(**gpu.card.description._asdict())
        return results, pb.Provenance(backend=pb.BACKEND_CUPY, gpu=described)
    # From the start, so that no result mixes the two.
    return run(resources), pb.Provenance(warnings=[warning])


def backend_used(resources: Resources) -> str:
    """Returns where the analysis that has just used these resources ran."""
    return "cupy" if resources.gpu and resources.gpu.was_used else "numpy"
