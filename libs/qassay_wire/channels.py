"""Opens gRPC channels that carry the token."""

import os
import ssl
import string
from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc

from qassay_engine.errors import QassayError
from qassay_wire.limits import MAX_MESSAGE_BYTES
from qassay_wire.request_ids import request_id_metadata

TOKEN_KEY = "authorization"
TLS_SCHEME = "grpcs://"

_OPTIONS = (
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", MAX_MESSAGE_BYTES),
    # A proxy named in the environment would see the token, and cannot reach a private socket.
    ("grpc.enable_http_proxy", 0),
    # By default a peer that comes back may go unnoticed for two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # With a connection of its own, a channel inherits neither another's backoff nor, after a
    # fork, the parent's socket.
    ("grpc.use_local_subchannel_pool", 1),
    # Notices a peer that vanished during a long job.
    ("grpc.keepalive_time_ms", 15_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)


def bearer(token: str) -> str:
    """Returns the metadata value for a token. Metadata must be printable ASCII.

    Examples:
        >>> bearer("a+b/é")
        'Bearer a+b/%C3%A9'
    """
    return "Bearer " + quote(token, safe=string.punctuation, errors="surrogateescape")


def open_channel(address: str, token: str) -> grpc.Channel:
    """Returns a blocking channel to `host:port`, `grpcs://host:port` or `unix:PATH`.

    It connects on first use.
    """
    if address.startswith(TLS_SCHEME):
        channel = grpc.secure_channel(address.removeprefix(TLS_SCHEME), tls_credentials(), _OPTIONS)
    else:
        channel = grpc.insecure_channel(address, _OPTIONS)
    return grpc.intercept_channel(channel, _AddToken(token))


def open_bare_aio_channel(address: str) -> grpc.aio.Channel:
    """Returns an asynchronous channel to such an address, whose calls need their own token."""
    if address.startswith(TLS_SCHEME):
        return grpc.aio.secure_channel(
            address.removeprefix(TLS_SCHEME), tls_credentials(), _OPTIONS
        )
    return grpc.aio.insecure_channel(address, _OPTIONS)


def open_aio_channel(address: str, token: str) -> grpc.aio.Channel:
    """Returns an asynchronous channel to `host:port` or `unix:PATH`. It connects on first use."""
    # An asynchronous interceptor serves only one kind of call.
    interceptors: list[Any] = [_AddTokenToUnary(token), _AddTokenToStream(token)]
    return grpc.aio.insecure_channel(address, _OPTIONS, interceptors=interceptors)


def tls_credentials() -> grpc.ChannelCredentials:
    """Trusts the authorities in QASSAY_CA_FILE, or else the public ones."""
    path = os.getenv("QASSAY_CA_FILE")
    try:
        if path:  # gRPC would take any file, and then fail as if no server were there.
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
        return grpc.ssl_channel_credentials(Path(path).read_bytes() if path else None)
    except OSError as error:
        message = f"Cannot read QASSAY_CA_FILE, {path}, as PEM certificates: {error.strerror}."
        raise QassayError("invalid_setting", message) from None


class _TokenCarrier:
    def __init__(self, token: str) -> None:
        self._entry = (TOKEN_KEY, bearer(token))

    def _signed(self, details: Any) -> Any:
        added = self._entry, *request_id_metadata()
        return details._replace(metadata=(*(details.metadata or ()), *added))


class _AddToken(
    _TokenCarrier,
    grpc.UnaryUnaryClientInterceptor,
    grpc.UnaryStreamClientInterceptor,
    grpc.StreamStreamClientInterceptor,
):
    def intercept_unary_unary(self, continuation: Any, details: Any, request: Any) -> Any:
        return continuation(self._signed(details), request)

    def intercept_unary_stream(self, continuation: Any, details: Any, request: Any) -> Any:
        return continuation(self._signed(details), request)

    def intercept_stream_stream(self, continuation: Any, details: Any, requests: Any) -> Any:
        return continuation(self._signed(details), requests)


class _AddTokenToUnary(_TokenCarrier, grpc.aio.UnaryUnaryClientInterceptor):
    async def intercept_unary_unary(self, continuation: Any, details: Any, request: Any) -> Any:
        return await continuation(self._signed(details), request)


class _AddTokenToStream(_TokenCarrier, grpc.aio.UnaryStreamClientInterceptor):
    async def intercept_unary_stream(self, continuation: Any, details: Any, request: Any) -> Any:
        return await continuation(self._signed(details), request)
