"""Loads the gateway's TLS certificate for its WebSocket and gRPC servers."""

import ssl
from pathlib import Path

import grpc

from qassay_engine.errors import QassayError
from qassay_gateway.settings import GatewaySettings

_VARIABLES = "QASSAY_TLS_CERT_FILE and QASSAY_TLS_KEY_FILE"


def read_certificate(
    settings: GatewaySettings,
) -> tuple[grpc.ServerCredentials, ssl.SSLContext] | None:
    """Returns it for gRPC and for WebSockets, or None if the gateway serves plain text.

    Raises:
        QassayError: `invalid_setting`.
    """
    chain, key = settings.tls_cert_file, settings.tls_key_file
    if not (chain or key):
        return None
    if not (chain and key):
        raise QassayError("invalid_setting", f"TLS needs both {_VARIABLES}.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # A threaded client, such as that of `websockets`, can lose its connection if TLS 1.3's
    # tickets arrive while it writes. Sockets last long, so resuming a session would save little.
    context.num_tickets = 0
    pair = _read(key, "QASSAY_TLS_KEY_FILE"), _read(chain, "QASSAY_TLS_CERT_FILE")
    try:
        context.load_cert_chain(chain, key, password="")  # None would prompt for one.
    except ssl.SSLError as error:
        fault = (
            "the key is another certificate's"
            if error.reason == "KEY_VALUES_MISMATCH"
            else "OpenSSL cannot use them. Check that they are not swapped"
        )
        raise QassayError(
            "invalid_setting",
            f"{_VARIABLES} must name a PEM certificate and its unencrypted key, in that order. "
            f"They name {chain} and {key}, but {fault}.",
        ) from None
    return grpc.ssl_server_credentials([pair]), context


def _read(path: Path, variable: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        message = f"Cannot read {variable}, {path}: {error.strerror}."
        raise QassayError("invalid_setting", message) from None
