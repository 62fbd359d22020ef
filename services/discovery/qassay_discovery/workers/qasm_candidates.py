"""Reads a candidate that is an OpenQASM program, as data. Only workers import this."""

from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.runner_pb2 import Artifact, BuildCandidateResponse
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.program import read_program

_MAX_CIRCUIT_BYTES = 4 << 20  # As much as a runner hands back by default.


def read_candidate(program: str) -> BuildCandidateResponse:
    """Answers as the runner does for Python. Its `input`s are the circuit's free parameters.

    The reader's warnings take the place of what a program prints to its standard error.
    """
    try:
        found = read_program(program)
    except QassayError as error:
        if error.code != "compile_error":
            return BuildCandidateResponse(artifacts=[Artifact(refusal=error.message)])
        return _failed(error.code, error.message)
    if found.circuit.ByteSize() > _MAX_CIRCUIT_BYTES:
        limit = f"{_MAX_CIRCUIT_BYTES >> 20} MiB"
        return _failed("response_too_large", f"The circuit is over {limit}. Use fewer gates.")
    warnings = "".join(f"{warning}\n" for warning in found.warnings)
    return BuildCandidateResponse(artifacts=[Artifact(circuit=found.circuit)], stderr=warnings)


def _failed(code: str, message: str) -> BuildCandidateResponse:
    return BuildCandidateResponse(failure=AnalysisError(code=code, message=message))
