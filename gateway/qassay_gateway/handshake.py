"""Decides who may use a socket: first by its HTTP headers, then by the token."""

import asyncio
import hmac
import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

from websockets.asyncio.server import ServerConnection
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from qassay_gateway.settings import GatewaySettings
from qassay_server.grpc.tokens import Tokens
from qassay_server.metrics import record_call

TIMEOUT_SECONDS = 3.0
MAX_FIRST_FRAME_BYTES = 8192
MAX_WAITING_SOCKETS = 32
UNAUTHORIZED = 4401

Identify = Callable[[], str | None]
"""Returns the name of a socket's token, or None once that has been withdrawn."""

_TOO_MANY = 4429
_APP_ORIGINS = {"tauri://localhost", "http://tauri.localhost", "https://tauri.localhost"}
_DEV_ORIGINS = {"http://localhost:5173", "http://127.0.0.1:5173"}


class Handshake:
    """The checks for every socket of one gateway. With no tokens, only headers are checked."""

    def __init__(self, settings: GatewaySettings, port: int, tokens: Tokens | None) -> None:
        own = f"[{settings.host}]" if ":" in settings.host else settings.host
        names = {"localhost", "127.0.0.1", "[::1]", own.lower()} - {"0.0.0.0", "[::]"}
        self._own_hosts = {f"{name}:{port}" for name in names}
        self._allowed_hosts = {host.lower() for host in settings.allowed_hosts}
        self._origins = _APP_ORIGINS | _DEV_ORIGINS if settings.dev else _APP_ORIGINS
        self._tokens = tokens
        self._waiting = 0

    def check_headers(self, socket: ServerConnection, request: Request) -> Response | None:
        """Refuses web pages, which can reach localhost directly or through DNS rebinding."""
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        if len(hosts) != 1 or not self._accepts_host(hosts[0].lower()):
            reason = "This Host is not allowed. Connect to localhost, or set QASSAY_ALLOWED_HOSTS."
        elif len(origins) > 1 or not self._origins.issuperset(origins):
            reason = "This Origin is not allowed. Connect without an Origin header."
        else:
            return None
        return socket.respond(HTTPStatus.FORBIDDEN, reason + "\n")

    async def authenticate(self, socket: ServerConnection) -> Identify | None:
        """Answers the first frame, or closes the socket and returns None."""
        if (tokens := self._tokens) is None:
            return lambda: "owner"
        outcome = await self._answer_first_frame(socket, tokens)
        if isinstance(outcome, str):
            return lambda: tokens.name_of(outcome)
        code = "handshake_busy" if outcome[0] == _TOO_MANY else "unauthenticated"
        record_call("gateway", "WebSocket/authenticate", None, code)
        await socket.close(*outcome)
        return None

    def _accepts_host(self, host: str) -> bool:
        name, _, port = host.rpartition(":")
        any_port = port.isdigit() and name in self._allowed_hosts
        return any_port or host in self._own_hosts or host in self._allowed_hosts

    async def _answer_first_frame(
        self, socket: ServerConnection, tokens: Tokens
    ) -> str | tuple[int, str]:
        """Returns the accepted token, or the code and reason to close with."""
        if self._waiting >= MAX_WAITING_SOCKETS:
            return _TOO_MANY, "too many unauthenticated connections"
        self._waiting += 1
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                frame = await socket.recv()
        except TimeoutError:
            return UNAUTHORIZED, "authentication required"
        finally:
            self._waiting -= 1
        if len(frame if isinstance(frame, bytes) else frame.encode()) > MAX_FIRST_FRAME_BYTES:
            return CloseCode.MESSAGE_TOO_BIG, "message too big"
        accepted = _accept(frame, tokens)
        if accepted is None:
            return UNAUTHORIZED, "authentication failed"
        token, reply = accepted
        await socket.send(json.dumps(reply))
        return token


def _accept(frame: str | bytes, tokens: Tokens) -> tuple[str, dict[str, str]] | None:
    """Returns the token of, and the answer to, a valid `authenticate` frame, or else None."""
    try:
        message: Any = json.loads(frame) if isinstance(frame, str) else None
    except (ValueError, RecursionError):
        return None
    match message:
        case {"type": "authenticate", "token": str(token)} if tokens.name_of(token):
            pass
        case _:
            return None
    nonce = message.get("nonce")
    if nonce is None:
        return token, {"type": "authenticated"}
    if not isinstance(nonce, str) or not 16 <= len(nonce) <= 256:
        return None
    return token, {"type": "authenticated", "proof": proof_of(token, nonce)}


def proof_of(token: str, nonce: str) -> str:
    """Returns the HMAC that proves to a client that the server knows the token too."""
    key, text = (part.encode(errors="surrogatepass") for part in (token, nonce))
    return hmac.digest(key, text, "sha256").hex()
