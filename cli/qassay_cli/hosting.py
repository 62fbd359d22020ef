"""Puts gRPC services together in one process, for `qassay serve` and the one-off host."""

import asyncio
import contextlib
import pkgutil
import signal
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from typing import Any, NamedTuple

import grpc

from qassay._channel import open_aio_channel
from qassay.server.grpc_server import GrpcServer
from qassay.server.service import Service
from qassay.server.settings import ServerSettings
from qassay_engine.errors import QassayError


class _Row(NamedTuple):
    """How to make a service: `service(settings, a channel to each peer)`."""

    service: str
    settings: str
    peers: tuple[str, ...] = ()


# Named in text, so that a process imports only the services that it hosts.
# A service that others call also needs a `<name>_address` field in ServerSettings.
SERVICES = {
    "discovery": _Row(
        "qassay_discovery.service:DiscoveryService",
        "qassay_discovery.settings:DiscoverySettings",
        peers=("runner",),
    ),
    "lint": _Row(
        "qassay_lint.service:LintService", "qassay_lint.settings:LintSettings", peers=("runner",)
    ),
    "runner": _Row("qassay_runner.service:RunnerService", "qassay_runner.settings:RunnerSettings"),
    "trainability": _Row(
        "qassay_trainability.service:TrainabilityService",
        "qassay_trainability.settings:TrainabilitySettings",
        peers=("runner",),
    ),
}


class Hosted:
    """A listening server, and the way to any service from inside it."""

    def __init__(
        self, server: GrpcServer, names: Sequence[str], token: str, settings: ServerSettings
    ) -> None:
        self.server = server
        self._names, self._token, self._settings = names, token, settings
        self._channels: list[grpc.aio.Channel] = []

    def channel_to(self, peer: str) -> grpc.aio.Channel:
        """Returns a channel to a service, here or at the address that the settings give.

        Raises:
            QassayError: It is not here, and its address is not set.
        """
        own = self.server.address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
        address = own if peer in self._names else getattr(self._settings, f"{peer}_address")
        if not address:
            raise QassayError(
                "invalid_setting",
                f"The {peer} service is not in this process. "
                f"Set QASSAY_{peer.upper()}_ADDRESS to its host:port.",
            )
        self._channels.append(open_aio_channel(address, self._token))
        return self._channels[-1]

    async def stop(self) -> None:
        await self.server.stop(self._settings.grace_seconds)
        for channel in self._channels:
            await channel.close()


@contextlib.asynccontextmanager
async def host_services(
    names: Sequence[str], address: str, token: str, overrides: Mapping[str, Any]
) -> AsyncIterator[Hosted]:
    """Serves the named services, not yet warm, and stops them gracefully on the way out.

    Args:
        names: Keys of `SERVICES`.
        address: Where to listen.
        token: What callers must present, and what is presented to peers.
        overrides: Settings that win over the environment's.

    Raises:
        QassayError: A setting is wrong, or the address cannot be bound.
    """
    rows = [SERVICES[name] for name in names]
    settings = [pkgutil.resolve_name(row.settings).load(**overrides) for row in rows]
    shared = ServerSettings.load(**overrides)
    hosted = Hosted(GrpcServer(address, token), names, token, shared)
    try:
        peers = [[hosted.channel_to(peer) for peer in row.peers] for row in rows]
        services: list[Service] = [
            pkgutil.resolve_name(row.service)(own, *channels)
            for row, own, channels in zip(rows, settings, peers, strict=True)
        ]
        await hosted.server.start(services)
        yield hosted
    finally:
        await hosted.stop()


def run_until_signalled(work: Coroutine[Any, Any, None]) -> None:
    """Runs `work`, and cancels it on the first SIGTERM, SIGINT or SIGHUP."""

    async def main() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                # A second cancellation would cut the clean-up short.
                asyncio.get_running_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())
