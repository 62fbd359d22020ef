"""Publishes this process's Prometheus metrics."""

import json
from collections.abc import Callable, Iterable, Mapping
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import start_http_server

from qassay_engine.errors import QassayError


def serve_metrics(host: str, port: int, json_pages: Mapping[str, Callable[[], object]]) -> int:
    """Serves `/metrics` until the process ends, and returns the bound port.

    Args:
        host, port: Where to listen.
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
