"""The gateway's certificate, for both doors."""

import ssl
from typing import NamedTuple

import grpc

from qassay_engine.errors import QassayError
from qassay_gateway.settings import GatewaySettings

_VARIABLES = "QASSAY_TLS_CERT_FILE and QASSAY_TLS_KEY_FILE"


class Certificate(NamedTuple):
    grpc: grpc.ServerCredentials
    sockets: ssl.SSLContext


def read_certificate(settings: GatewaySettings) -> Certificate | None:
    """Returns None if the gateway serves plain text.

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
    try:
        pair = key.read_bytes(), chain.read_bytes()
        context.load_cert_chain(chain, key, password="")  # Or else it would prompt for one.
    except OSError as error:
        raise QassayError(
            "invalid_setting",
            f"{_VARIABLES} must name a PEM certificate and its unencrypted key: {error}.",
        ) from None
    return Certificate(grpc.ssl_server_credentials([pair]), context)
