"""Records calls, and publishes this process's Prometheus metrics."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from qassay_engine.errors import QassayError

_logger = logging.getLogger("qassay.calls")

_CALLS = Counter("qassay_calls", "Finished calls, by outcome.", ["role", "method", "code"])
_RUNNING = Gauge("qassay_calls_running", "Calls in progress.", ["role", "method"])
_SECONDS = Histogram(
    "qassay_call_seconds",
    "Wall time of finished calls.",
    ["role", "method"],
    buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600),
)


@contextlib.contextmanager
def recorded(role: str, method: str, caller: str | None) -> Iterator[None]:
    """Counts, times and logs a call, whose outcome is whatever it raises.

    Args:
        role: `gateway` or `service`.
        method: Such as `RunnerService/BuildCircuit`.
        caller: The name of its token, if that was accepted.
    """
    began, code = time.monotonic(), "ok"
    try:
        with _RUNNING.labels(role, method).track_inprogress():
            yield
    except asyncio.CancelledError:
        code = "cancelled"
        raise
    except Exception as failure:
        code = failure.code if isinstance(failure, QassayError) else internal_code(method)
        raise
    finally:
        record_call(role, method, caller, code, time.monotonic() - began)


def record_call(role: str, method: str, caller: str | None, code: str, seconds: float = 0) -> None:
    """Counts and logs a call that has ended, such as one that was refused before it began."""
    _CALLS.labels(role, method, code).inc()
    _SECONDS.labels(role, method).observe(seconds)
    outcome = {"code": code, "seconds": round(seconds, 4)}
    _logger.info("call ended", extra={"role": role, "method": method, "caller": caller, **outcome})


def internal_code(method: str) -> str:
    """Returns the code for a fault of our own in a method, such as `runner_internal`."""
    return method.partition("/")[0].removesuffix("Service").lower() + "_internal"


def serve_metrics(host: str, port: int, json_pages: Mapping[str, Callable[[], object]]) -> int:
    """Serves `/metrics` until the process ends, and returns the bound port.

    Args:
        json_pages: By path, what else to serve. These are called on another thread.

    Raises:
        QassayError: The address cannot be bound.
    """
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise QassayError(
            "address_unavailable",
            f"Cannot serve metrics on {host}:{port}: {error.strerror}. "
            "Choose another QASSAY_METRICS_PORT.",
        ) from None
    metrics = server.get_app()
    assert metrics

    def answer(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not (page := json_pages.get(request["PATH_INFO"])):
            return metrics(request, start_response)
        start_response("200 OK", [("Content-Type", "application/json")])
        return [json.dumps(page()).encode()]

    server.set_app(answer)
    return server.server_port
