"""Connects the client to a named server, or to a private one that it starts on demand."""

import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from qassay._calls.forks import NO_FORK, forkable_channel
from qassay_engine.errors import QassayError
from qassay_server.hosting.private_process import LocalServer, local_server

if TYPE_CHECKING:
    import grpc

# A server's socket closes a moment before its process can be waited for.
_DYING_SECONDS = 2


class Connection:
    """Holds channels and private servers until it is closed.

    A forked process starts private servers of its own. Its parent's may be closed at any time,
    and would refuse the jobs of a pool that has more workers than it has slots.
    """

    def __init__(self, server: str | None, token: str | None) -> None:
        self._server = server
        self._token = token or os.getenv("QASSAY_TOKEN") or os.getenv("NUCLEI_KERNEL_TOKEN") or ""
        self._stack = contextlib.ExitStack()
        # By the process that started them, and their services.
        self._hosts: dict[tuple[int, frozenset[str]], LocalServer] = {}
        if server and "://" in server and not server.startswith(("unix:", "dns:", "grpcs://")):
            raise QassayError(
                "invalid_request",
                "The server must be a gRPC address such as localhost:9770, or with TLS "
                f"grpcs://lab.example.org:9770, not {server!r}.",
            )
        if server and not self._token:
            raise QassayError(
                "unauthenticated", "A server needs its token. Set QASSAY_TOKEN to it."
            )

    def prepare(self, *services: str) -> LocalServer | None:
        """Starts a private server if one is needed, without waiting for it.

        Call this before importing gRPC, so that both processes load at once.
        """
        # Otherwise gRPC may print a line of its own when a server closes the connection.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
        if self._server:
            return None
        # A fork would keep a starting server's pipes open, and so keep this thread waiting.
        with NO_FORK:
            for (owner, hosted), host in self._hosts.items():
                if owner == os.getpid() and hosted.issuperset(services) and not host.ending():
                    return host
            host = self._stack.enter_context(local_server(services))
            self._hosts[os.getpid(), frozenset(services)] = host
            return host

    @contextlib.contextmanager
    def channel(self, *services: str) -> Iterator["grpc.Channel"]:
        """Yields a channel to the services. Leaving cancels its calls, and so kills their jobs.

        Raises:
            QassayError: In place of any failed call's `grpc.RpcError`.
        """
        host = self.prepare(*services)
        import grpc

        from qassay_wire.status import error_from_rpc

        address, token = (host.address, host.token) if host else (self._server or "", self._token)
        with forkable_channel(address, token) as channel:
            try:
                yield channel
            except grpc.RpcError as failure:
                error = error_from_rpc(failure)
                if host and error.code == "server_unavailable":
                    ending = host.ending(_DYING_SECONDS) or "could not be reached"
                    error = QassayError(
                        error.code,
                        f"The private server {ending} during the call. Try again, which starts "
                        "a new one.",
                    )
                    host.kill()
                raise error from None

    def close(self) -> None:
        """Stops the private servers. A later call starts another."""
        with NO_FORK:
            self._hosts.clear()
            servers = self._stack.pop_all()
        servers.close()
