"""Runs the server of `qassay serve`: listens, warms up, and lets work finish when stopped.

It is here because it joins the gateway to the services, which no library may import.
"""

import asyncio
import contextlib
import difflib
import gc
import logging
import os
import pkgutil
import resource
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from qassay_engine.errors import QassayError
from qassay_server.grpc.server import GrpcServer
from qassay_server.grpc.tokens import TOKEN_LENGTHS, Tokens
from qassay_server.hosting.services import SERVICES, host_services, private_socket
from qassay_server.logs import configure_logs
from qassay_server.metrics import serve_metrics
from qassay_server.settings import ServerSettings

_logger = logging.getLogger("qassay.serve")

_REPLICA_GRACE_SECONDS = 1200
_LAPTOP_GRACE_SECONDS = 0.5
_QUIET_SECONDS = 3
_WANTED_OPEN_FILES = 65_536
_PREFIX = "QASSAY_"
_GATEWAY_SETTINGS = "qassay_gateway.settings:GatewaySettings"
_READ_ELSEWHERE = {"CA_FILE", "GPU_CACHE_DIR", "SERVICE_TOKEN", "TOKEN"}


class GivenTokens(NamedTuple):
    """The tokens that the environment gave: the owner's, the services', and a remote's."""

    owner: str | None
    service: str | None
    remote: str | None


def take_tokens() -> GivenTokens:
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
    return GivenTokens(owner, service, remote)


def unknown_variables(names: Iterable[str]) -> dict[str, str | None]:
    """Returns each `QASSAY_` name that no service reads, with the nearest that one does."""
    unknown = {n.removeprefix(_PREFIX) for n in names if n.startswith(_PREFIX)} - _READ_ELSEWHERE
    known = set(_READ_ELSEWHERE)
    for settings in (*(row.settings for row in SERVICES.values()), _GATEWAY_SETTINGS):
        if unknown:  # Most processes need not import the others' settings.
            known.update(map(str.upper, pkgutil.resolve_name(settings).model_fields))
            unknown = {name for name in unknown if name.upper() not in known}
    return {_PREFIX + name: _nearest(name, known) for name in sorted(unknown)}


def _nearest(name: str, known: set[str]) -> str | None:
    return next((_PREFIX + match for match in difflib.get_close_matches(name, known)), None)


class _ListeningProcess(NamedTuple):
    """A process that has bound its ports, and is not yet warm.

    Attributes:
        servers: Its gRPC servers. The last is the one that callers reach.
        drain: Takes the seconds that running work may go on for.
        ready_line: What it prints once it can be used.
        details: The fields of the `listening` log record.
        pages: What the metrics port serves beside the metrics, by path.
        for_app: Whether the desktop app started it. The app waits 20 s for the ready line,
            and 1.5 s for the exit.
    """

    servers: list[GrpcServer]
    drain: Callable[[float], Awaitable[None]]
    ready_line: str
    details: dict[str, object]
    pages: dict[str, Callable[[], object]]
    for_app: bool = False


async def run_server(
    names: list[str], given: GivenTokens, overrides: dict[str, Any], hurried: asyncio.Event
) -> None:
    """Serves until cancelled, and then waits for running work, up to the grace period.

    Args:
        names: The services to host, which may include `gateway`.
        overrides: The settings that options gave, which outrank the environment's.
        hurried: Ends the wait for running work at once.
    """
    settings = ServerSettings.load(**overrides)
    configure_logs(settings.log_level)
    for variable, nearest in unknown_variables(os.environ).items():
        _logger.warning("unknown setting ignored", extra={"variable": variable, "nearest": nearest})
    _allow_many_sockets()
    has_gateway = "gateway" in names
    has_callers = given.owner or settings.tokens_file or (given.service and not has_gateway)
    if not has_callers:
        given = given._replace(owner=secrets.token_hex(32))
    opening = (
        _listen_as_gateway(names, given, overrides, has_callers=bool(has_callers))
        if has_gateway
        else _listen_as_replica(names[0], given, overrides)
    )
    async with opening as process:
        await _open_side_ports(process, settings)
        ready_line = process.ready_line
        if not has_callers:
            ready_line += f"\nNUCLEI_KERNEL_TOKEN is not set, so the token is {given.owner}"
        await _warm_up(process, ready_line)
        grace = settings.grace_seconds
        if grace is None:
            usual = _REPLICA_GRACE_SECONDS if len(names) == 1 else _LAPTOP_GRACE_SECONDS
            grace = 0 if process.for_app else usual
        try:
            await asyncio.Future()
        finally:
            _logger.info("stopping", extra={"grace_seconds": grace})
            # Neither is cancelled, since gRPC's shutdown does not survive that.
            steps = asyncio.ensure_future(process.drain(grace)), asyncio.create_task(hurried.wait())
            await asyncio.wait(steps, return_when=asyncio.FIRST_COMPLETED)


@contextlib.asynccontextmanager
async def _listen_as_replica(
    name: str, given: GivenTokens, overrides: dict[str, Any]
) -> AsyncIterator[_ListeningProcess]:
    settings, token = ServerSettings.load(**overrides), _service_token(given)
    address = settings.listening_address(settings.grpc_port)
    tokens = Tokens({"service": token, "owner": given.owner}, settings.tokens_file)
    async with host_services([name], address, tokens, token, overrides) as server:
        ready_line = f"qassay {name} ready on {server.address}"
        yield _ListeningProcess([server], server.drain, ready_line, {"services": [name]}, {})


@contextlib.asynccontextmanager
async def _listen_as_gateway(
    names: list[str], given: GivenTokens, overrides: dict[str, Any], *, has_callers: bool
) -> AsyncIterator[_ListeningProcess]:
    """Opens the gateway. Any services among `names` listen on a private socket behind it."""
    from qassay_gateway.editor.stock_kernel import kernel_command
    from qassay_gateway.gateway import open_gateway
    from qassay_gateway.remote import check_remote, remote_addresses
    from qassay_gateway.settings import GatewaySettings

    settings, token = GatewaySettings.load(**overrides), _service_token(given)
    if settings.stock_kernel:
        kernel_command(settings)  # So that it is refused before anything listens.
    if settings.remote:
        overrides = overrides | remote_addresses(settings.remote, given.remote)
        names, token = ["gateway"], given.remote or token
    is_open = settings.insecure_dev and not has_callers
    if is_open:
        _logger.warning("NUCLEI_KERNEL_INSECURE_DEV is set, so WebSockets need no token")
    async with contextlib.AsyncExitStack() as stack:
        behind = []
        if services := [name for name in names if name in SERVICES]:
            inner = stack.enter_context(private_socket())
            overrides = overrides | {f"{name}_address": inner for name in services}
            hosting = host_services(services, inner, Tokens({"service": token}), token, overrides)
            behind.append(await stack.enter_async_context(hosting))
        settings = GatewaySettings.load(**overrides)
        opening = open_gateway(settings, given.owner, token, is_open=is_open)
        gateway = await stack.enter_async_context(opening)
        # Under the app, which would hide this error, each request shows it instead.
        if settings.remote and not settings.strict_port:
            await check_remote(gateway.router)
        yield _ListeningProcess(
            [*behind, gateway.grpc_server],
            gateway.drain,
            f"Nuclei kernel ready on {settings.scheme}://localhost:{gateway.port}",
            {"services": names, "port": gateway.port},
            {"/demand": gateway.demand},
            for_app=settings.strict_port,
        )


def _service_token(given: GivenTokens) -> str:
    return given.service or given.owner or secrets.token_hex(32)


async def _open_side_ports(process: _ListeningProcess, settings: ServerSettings) -> None:
    """Serves health and metrics where the settings ask for them, and logs every address."""
    outermost = process.servers[-1]
    details = process.details | {"grpc_address": outermost.address}
    if settings.health_port is not None:
        probed = settings.listening_address(settings.health_port)
        details["health_address"] = await outermost.serve_health(probed)
    if settings.metrics_port is not None:
        details["metrics_port"] = serve_metrics(settings.host, settings.metrics_port, process.pages)
    _logger.info("listening", extra=details)


async def _warm_up(process: _ListeningProcess, ready_line: str) -> None:
    if process.for_app:
        process.servers[0].accept_while_cold()
        print(ready_line, flush=True)
    # A full collection stops every call, and need not go through all that was imported.
    gc.freeze()
    notice = asyncio.get_running_loop().call_later(_QUIET_SECONDS, _explain_wait)
    try:
        for server in process.servers:
            await server.warm_up()
    finally:
        notice.cancel()
    if not process.for_app:
        print(ready_line, flush=True)
    _logger.info("ready")


def _explain_wait() -> None:
    note = "Calls wait until it is ready. A first start compiles kernels, which can take minutes."
    _logger.info("warming up", extra={"note": note})


def _allow_many_sockets() -> None:
    """Raises the usual limit of 1,024 open files, which is too few for a thousand sockets."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        wanted = _WANTED_OPEN_FILES if hard < 0 else min(_WANTED_OPEN_FILES, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
