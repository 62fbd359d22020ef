"""Binds the gateway's ports, and writes the files in which local scripts find them."""

import contextlib
import errno
import json
import logging
import os
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qassay_engine.errors import QassayError
from qassay_gateway.settings import GatewaySettings

logger = logging.getLogger(__name__)

# A free IPv4 port may be taken on IPv6.
_ANY_PORT_ATTEMPTS = 10


def bind_sockets(settings: GatewaySettings) -> list[socket.socket]:
    """Returns listening sockets that share one port: two for `localhost`, if IPv6 is there.

    Raises:
        QassayError: `address_unavailable`.
    """
    ports = settings.candidate_ports
    for port in ports if settings.port else [0] * _ANY_PORT_ATTEMPTS:
        try:
            return bind_port(settings.host, port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                message = f"Cannot listen on {settings.host}: {error.strerror}. Check --host."
                raise QassayError("address_unavailable", message) from None
    taken = f"Port {ports[0]} is" if len(ports) == 1 else f"Ports {ports[0]} to {ports[-1]} are"
    raise QassayError(
        "address_unavailable", f"{taken} in use on {settings.host}. Choose another with --port."
    )


def choose_grpc_port(settings: GatewaySettings) -> int:
    """Returns the gRPC port, or 0 for any free one if another gateway has the usual ports."""
    may_move = len(settings.candidate_ports) > 1 and "grpc_port" not in settings.model_fields_set
    usual = settings.port, settings.grpc_port
    if may_move and all(_is_taken(settings.host, port) for port in usual):
        logger.warning("gRPC port in use, so taking any free one", extra={"port": usual[1]})
        return 0
    return settings.grpc_port


def _is_taken(host: str, port: int) -> bool:
    try:
        for listener in bind_port(host, port):
            listener.close()
    except OSError as error:
        return error.errno == errno.EADDRINUSE
    return False


def bind_port(host: str, port: int) -> list[socket.socket]:
    """Returns the listening sockets for one port, or raises `OSError`."""
    address = "127.0.0.1" if host == "localhost" else host
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    everywhere = address == "::" and socket.has_dualstack_ipv6()
    first = _listen((address, port), family=family, dualstack_ipv6=everywhere)
    if host != "localhost":
        return [first]
    try:
        second = _listen(("::1", first.getsockname()[1]), family=socket.AF_INET6)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            return [first]
        # A client that resolved `localhost` to IPv6 would send its token to the other program.
        first.close()
        raise
    return [first, second]


def _listen(address: tuple[str, int], **options: Any) -> socket.socket:
    listener = socket.create_server(address, **options)
    # Connections inherit this, and asyncio sets it only for listeners of its own. Without it, a
    # message that follows another closely waits 40 ms for the first one's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def runtime_files(settings: GatewaySettings, port: int, token: str | None) -> Iterator[None]:
    """Keeps `kernel-<port>.json` and `kernel.json` in the runtime folder, for their owner only."""
    url = f"{settings.scheme}://localhost:{port}"
    content = json.dumps({"url": url, "port": port, "pid": os.getpid(), "token": token})
    written = []
    try:
        folder = settings.runtime_dir.expanduser()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in (f"kernel-{port}.json", "kernel.json"):
            with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as draft:
                draft.write(content)
            written.append(Path(draft.name).replace(folder / name))
    except (OSError, RuntimeError) as error:  # Such as a read-only or missing home folder.
        logger.warning("runtime files not written", extra={"reason": str(error)})
    try:
        yield
    finally:
        for path in written:
            # A newer gateway may have taken over `kernel.json`.
            with contextlib.suppress(OSError):
                if path.read_bytes() == content.encode():
                    path.unlink()
