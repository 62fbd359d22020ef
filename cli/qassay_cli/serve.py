"""`qassay serve`: the long-running server."""

from typing import Annotated

import typer

from qassay_engine.errors import QassayError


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

    The token comes from NUCLEI_KERNEL_TOKEN, or is made and shown. SIGTERM lets running jobs
    finish, and Ctrl-C does not.
    """
    import asyncio

    from qassay_cli.hosting import SERVICES, run_until_signalled
    from qassay_cli.serving import run_server, take_secrets

    everything = ["gateway", *SERVICES]
    if service not in (None, *everything):
        raise typer.BadParameter(f"Choose one of {', '.join(everything)}.", param_hint="SERVICE")
    options = {"host": host, "port": port, "grpc_port": grpc_port}
    overrides = {name: value for name, value in options.items() if value is not None}
    hurried = asyncio.Event()
    try:
        names = [service] if service else everything
        run_until_signalled(run_server(names, take_secrets(), overrides, hurried), hurried.set)
    except QassayError as error:
        typer.echo(f"Error: {error.message}", err=True)
        raise typer.Exit(2 if error.code == "invalid_setting" else 1) from None
