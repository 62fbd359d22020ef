"""The SDK's exceptions as error codes, in which form they pass between a job's processes."""

from qassay_engine.errors import QassayError
from qsolve.host.runs import (
    LimitExceeded,
    QuantumNotAllowed,
    ResultRefused,
    WorkflowCrash,
    WorkflowError,
    describe,
)

# Only from the driver to a sandbox, whose workflow may catch `ProviderJobFailed`.
JOB_FAILED = "provider_job_failed"

_MAX_MESSAGE_LENGTH = 4000
_CRASHED = "workflow_crashed"
# Subclasses come first.
_EXCEPTIONS: dict[str, type[Exception]] = {
    "quantum_not_allowed": QuantumNotAllowed,
    "workflow_limit": LimitExceeded,
    "result_refused": ResultRefused,
    "workflow_error": WorkflowError,
}


def error_from_exception(exception: BaseException) -> QassayError:
    for code, kind in _EXCEPTIONS.items():
        if isinstance(exception, kind):
            return QassayError(code, _sendable(str(exception)))
    return QassayError(_CRASHED, _sendable(describe(exception)))


def exception_from_error(code: str, message: str) -> Exception:
    """Undoes `error_from_exception`. The server's own limits count as `LimitExceeded`."""
    other = LimitExceeded if code.endswith(("_limit", "_memory")) else WorkflowCrash
    return _EXCEPTIONS.get(code, other)(_sendable(message))


def _sendable(text: str) -> str:
    return text[:_MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
