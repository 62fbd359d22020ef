"""`qassay serve`: the long-running server."""

import os
import secrets
import sys
from typing import Annotated, Any

import typer

from qassay_engine.errors import QassayError

_TOKEN_LENGTHS = range(32, 1025)


def serve(
    service: Annotated[
        str | None,
        typer.Argument(
            help="Only this one: gateway, discovery, lint, runner or trainability.",
            show_default="all",
        ),
    ] = None,
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="localhost")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The WebSocket port; 0 for any.", show_default="9742"),
    ] = None,
    grpc_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The gRPC port; 0 for any.", show_default="9770"),
    ] = None,
) -> None:
    """Serve the WebSocket protocol and gRPC until stopped.

    The token comes from NUCLEI_KERNEL_TOKEN, or is made and shown.
    """
    from qassay_cli.hosting import SERVICES, run_until_signalled

    everything = ["gateway", *SERVICES]
    if service not in (None, *everything):
        raise typer.BadParameter(f"Choose one of {', '.join(everything)}.", param_hint="SERVICE")
    options = {"host": host, "port": port, "grpc_port": grpc_port}
    overrides = {name: value for name, value in options.items() if value is not None}
    try:
        run_until_signalled(_serve([service] if service else everything, _take_token(), overrides))
    except QassayError as error:
        typer.echo(f"Error: {error.message}", err=True)
        raise typer.Exit(2 if error.code == "invalid_setting" else 1) from None


def _take_token() -> str | None:
    """Returns the token that was given, if any, and hides it from child processes."""
    token = os.environ.pop("NUCLEI_KERNEL_TOKEN", None)
    os.environ.pop("QASSAY_TOKEN", None)
    source = "NUCLEI_KERNEL_TOKEN"
    if os.environ.pop("NUCLEI_KERNEL_TOKEN_STDIN", None) == "1":
        token, source = sys.stdin.readline().rstrip("\r\n"), "The first line of standard input"
    if token is not None and len(token) not in _TOKEN_LENGTHS:
        raise QassayError(
            "invalid_setting",
            f"{source} must be a token of 32 to 1,024 characters, but has {len(token)}. "
            "Make one with `openssl rand -hex 32`.",
        )
    return token


async def _serve(names: list[str], given_token: str | None, overrides: dict[str, Any]) -> None:
    import asyncio
    import contextlib
    import logging

    from qassay.server.logs import configure_logs
    from qassay.server.metrics import serve_metrics
    from qassay.server.settings import ServerSettings
    from qassay_cli.hosting import SERVICES, host_services

    settings = ServerSettings.load(**overrides)
    configure_logs(settings.log_level)
    logger = logging.getLogger("qassay.serve")
    token = given_token or secrets.token_hex(32)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    services = [name for name in names if name in SERVICES]
    async with contextlib.AsyncExitStack() as stack:
        hosted = await stack.enter_async_context(
            host_services(services, f"{host}:{settings.grpc_port}", token, overrides)
        )
        where: dict[str, object] = {"services": names, "grpc_address": hosted.server.address}
        ready_line = f"qassay {names[0]} ready on {hosted.server.address}"
        if settings.metrics_port is not None:
            where["metrics_port"] = serve_metrics(settings.host, settings.metrics_port)
        if "gateway" in names:
            from qassay_gateway.server import serve_gateway
            from qassay_gateway.settings import GatewaySettings

            gateway = GatewaySettings.load(**overrides)
            is_open = gateway.insecure_dev and not given_token
            if is_open:
                logger.warning("NUCLEI_KERNEL_INSECURE_DEV is set, so WebSockets need no token")
            channels = hosted.channel_to("trainability"), hosted.channel_to("lint")
            where["port"] = await stack.enter_async_context(
                serve_gateway(gateway, None if is_open else token, *channels)
            )
            ready_line = f"Nuclei kernel ready on ws://localhost:{where['port']}"
        logger.info("listening", extra=where)
        await hosted.server.warm_up()
        typer.echo(ready_line)
        if not given_token:
            typer.echo(f"NUCLEI_KERNEL_TOKEN is not set, so the token is {token}")
        logger.info("ready")
        stack.callback(logger.info, "stopping")
        await asyncio.Future()
