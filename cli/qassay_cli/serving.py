"""The life of a long-running server: its tokens, its parts, its ready line and its drain."""

import asyncio
import contextlib
import logging
import os
import resource
import secrets
import sys
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from qassay.server.grpc_server import GrpcServer
from qassay.server.logs import configure_logs
from qassay.server.metrics import serve_metrics
from qassay.server.settings import ServerSettings
from qassay.server.tokens import TOKEN_LENGTHS, Tokens
from qassay_cli.hosting import SERVICES, host_services, private_socket
from qassay_engine.errors import QassayError

_logger = logging.getLogger("qassay.serve")

_REPLICA_GRACE_SECONDS = 1200
_LAPTOP_GRACE_SECONDS = 0.5
_WANTED_OPEN_FILES = 65_536


class Secrets(NamedTuple):
    """The tokens that the environment gave: the owner's, the services', and a remote's."""

    owner: str | None
    service: str | None
    remote: str | None


def take_secrets() -> Secrets:
    """Returns the tokens that were given, and hides them from child processes."""
    owner, source = os.environ.pop("NUCLEI_KERNEL_TOKEN", None), "NUCLEI_KERNEL_TOKEN"
    service = os.environ.pop("QASSAY_SERVICE_TOKEN", None)
    remote = os.environ.pop("QASSAY_TOKEN", "").strip() or None
    if os.environ.pop("NUCLEI_KERNEL_TOKEN_STDIN", None) == "1":
        owner, source = sys.stdin.readline().rstrip("\r\n"), "The first line of standard input"
    # A secret that was made from a file usually ends in a line break.
    service = service and service.strip()
    for token, place in ((owner, source), (service, "QASSAY_SERVICE_TOKEN")):
        if token is not None and len(token) not in TOKEN_LENGTHS:
            raise QassayError(
                "invalid_setting",
                f"{place} must be a token of 32 to 1,024 characters, but has {len(token)}. "
                "Make one with `openssl rand -hex 32`.",
            )
    return Secrets(owner, service, remote)


async def run_server(
    names: list[str], given: Secrets, overrides: dict[str, Any], hurried: asyncio.Event
) -> None:
    """Serves until cancelled, and then drains until it is done, out of time or hurried."""
    settings = ServerSettings.load(**overrides)
    configure_logs(settings.log_level)
    _allow_many_sockets()
    has_gateway, services = "gateway" in names, [name for name in names if name in SERVICES]
    remote, for_app = None, False
    if has_gateway:
        from qassay_gateway.editor.stock_kernel import kernel_command
        from qassay_gateway.gateway import open_gateway
        from qassay_gateway.remote import check_remote, remote_addresses
        from qassay_gateway.settings import GatewaySettings

        own = GatewaySettings.load(**overrides)
        # The desktop app waits 20 s for the ready line, and 1.5 s for the exit.
        remote, for_app = own.remote, own.strict_port
        if own.stock_kernel:
            kernel_command(own)  # So that it is refused before anything listens.
        if remote:
            services, overrides = [], overrides | remote_addresses(remote, given.remote)
    has_callers = given.owner or settings.tokens_file or (given.service and not has_gateway)
    owner = given.owner if has_callers else secrets.token_hex(32)
    service_token = (remote and given.remote) or given.service or owner or secrets.token_hex(32)
    address = settings.listening_address(settings.grpc_port)
    where: dict[str, object] = {"services": ["gateway"] if remote else names}
    pages: dict[str, Callable[[], object]] = {}
    async with contextlib.AsyncExitStack() as stack:
        servers: list[GrpcServer] = []
        if has_gateway and services:
            inner = stack.enter_context(private_socket())
            overrides = overrides | {f"{name}_address": inner for name in services}
            tokens = Tokens({"service": service_token})
            hosting = host_services(services, inner, tokens, service_token, overrides)
            servers.append(await stack.enter_async_context(hosting))
        if has_gateway:
            own = GatewaySettings.load(**overrides)
            is_open = own.insecure_dev and not has_callers
            if is_open:
                _logger.warning("NUCLEI_KERNEL_INSECURE_DEV is set, so WebSockets need no token")
            opening = open_gateway(own, owner, service_token, is_open=is_open)
            gateway = await stack.enter_async_context(opening)
            servers.append(gateway.front_door)
            drain, pages["/demand"], where["port"] = gateway.drain, gateway.demand, gateway.port
            ready_line = f"Nuclei kernel ready on {own.scheme}://localhost:{gateway.port}"
        else:
            tokens = Tokens({"service": service_token, "owner": owner}, settings.tokens_file)
            hosting = host_services(services, address, tokens, service_token, overrides)
            servers.append(await stack.enter_async_context(hosting))
            drain = servers[-1].drain
            ready_line = f"qassay {names[0]} ready on {servers[-1].address}"
        where["grpc_address"] = servers[-1].address
        if settings.health_port is not None:
            probed = settings.listening_address(settings.health_port)
            where["health_address"] = await servers[-1].serve_health(probed)
        if settings.metrics_port is not None:
            where["metrics_port"] = serve_metrics(settings.host, settings.metrics_port, pages)
        _logger.info("listening", extra=where)
        if not has_callers:
            ready_line += f"\nNUCLEI_KERNEL_TOKEN is not set, so the token is {owner}"
        if for_app:
            servers[0].accept_while_cold()
            print(ready_line, flush=True)
        elif remote:  # Under the app, which would hide this error, each request shows it instead.
            await check_remote(gateway.router)
        for server in servers:
            await server.warm_up()
        if not for_app:
            print(ready_line, flush=True)
        _logger.info("ready")
        usual = _REPLICA_GRACE_SECONDS if len(names) == 1 else _LAPTOP_GRACE_SECONDS
        grace = settings.grace_seconds
        await _serve_then_drain(
            drain, (0 if for_app else usual) if grace is None else grace, hurried
        )


async def _serve_then_drain(
    drain: Callable[[float], Awaitable[None]], grace: float, hurried: asyncio.Event
) -> None:
    try:
        await asyncio.Future()
    finally:
        _logger.info("stopping", extra={"grace_seconds": grace})
        await _first_of(drain(grace), hurried.wait())


async def _first_of(*steps: Awaitable[object]) -> None:
    """Leaves the others running, since gRPC's shutdown does not survive being cancelled."""
    await asyncio.wait(map(asyncio.ensure_future, steps), return_when=asyncio.FIRST_COMPLETED)


def _allow_many_sockets() -> None:
    """The usual limit of 1,024 open files is too few for a thousand sockets."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        wanted = _WANTED_OPEN_FILES if hard < 0 else min(_WANTED_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
