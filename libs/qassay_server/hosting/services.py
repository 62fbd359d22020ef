"""Puts gRPC services together in one process, for `qassay serve` and a private server."""

import asyncio
import contextlib
import os
import pkgutil
import signal
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any

from qassay_server.grpc.server import GrpcServer, Service
from qassay_server.grpc.tokens import Tokens
from qassay_server.hosting.record import find_service
from qassay_server.pools.channel import PoolChannel
from qassay_server.scratch_folders import ScratchFolder, remove_abandoned
from qassay_server.settings import ServerSettings
from qassay_wire.channels import open_aio_channel

# A socket's whole path must fit in about 100 bytes.
_MAX_TEMP_PATH_BYTES = 60

# Each also has a `NAME_address` field in ServerSettings.
SERVICES = {name: find_service(name) for name in ("discovery", "lint", "runner", "trainability")}


@contextlib.asynccontextmanager
async def host_services(
    names: Sequence[str],
    address: str,
    tokens: Tokens,
    service_token: str,
    overrides: Mapping[str, Any],
) -> AsyncIterator[GrpcServer]:
    """Serves the named services, not yet warm, and stops them on the way out.

    Args:
        names: Keys of `SERVICES`.
        address: Where to listen.
        tokens: Who may call.
        service_token: What is presented to peers.
        overrides: Settings that win over the environment's.

    Raises:
        QassayError: A setting is wrong, or the address cannot be bound.
    """
    records = [SERVICES[name] for name in names]
    settings = [pkgutil.resolve_name(record.settings).load(**overrides) for record in records]
    slots = {
        lane: getattr(own, setting)
        for record, own in zip(records, settings, strict=True)
        for lane, setting in record.lanes.items()
    }
    async with contextlib.AsyncExitStack() as channels:
        server = GrpcServer(address, tokens, slots=slots)
        sweeping = asyncio.create_task(asyncio.to_thread(remove_abandoned))
        channels.push_async_callback(asyncio.wait, [sweeping])

        def channel_to(peer: str, own: ServerSettings) -> object:
            if peer in names:
                here = server.address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
                channel: Any = open_aio_channel(here, service_token)
            else:
                channel = PoolChannel(peer, own.address_of(peer), service_token)
            channels.push_async_callback(channel.close)
            return channel

        try:
            services: list[Service] = [
                pkgutil.resolve_name(record.service)(
                    own, *(channel_to(p, own) for p in record.peers)
                )
                for record, own in zip(records, settings, strict=True)
            ]
            await server.start(services)
            yield server
        finally:
            await server.stop()


@contextlib.contextmanager
def private_socket() -> Iterator[str]:
    """Yields a gRPC address that only this user can reach."""
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_TEMP_PATH_BYTES
    if not is_short:
        remove_abandoned("/tmp")
    with ScratchFolder(None if is_short else "/tmp") as folder:
        yield f"unix:{folder.path}/socket"


def run_until_signalled(
    work: Coroutine[Any, Any, None], hurry: Callable[[], None] = lambda: None
) -> None:
    """Runs `work`, and cancels it on the first SIGTERM, SIGINT or SIGHUP.

    Args:
        work: What to run.
        hurry: Called on every such signal but a first SIGTERM.
    """

    async def main() -> None:
        task = asyncio.create_task(work)

        def stop(number: int) -> None:
            if task.cancelling() or number != signal.SIGTERM:
                hurry()
            if not task.cancelling():  # A second cancellation would cut the clean-up short.
                task.cancel()

        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(number, stop, number)
        with contextlib.suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())
