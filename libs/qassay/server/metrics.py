"""Publishes this process's Prometheus metrics."""

from prometheus_client import start_http_server

from qassay_engine.errors import QassayError


def serve_metrics(host: str, port: int) -> int:
    """Serves `/metrics` until the process ends, and returns the bound port.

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
    return server.server_port
