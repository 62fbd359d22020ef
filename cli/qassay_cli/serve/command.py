"""The command `qassay serve`, which runs a server until it is stopped."""

from pathlib import Path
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
    remote: Annotated[
        str | None,
        typer.Option(
            metavar="grpcs://HOST:PORT",
            help="Run only a gateway, and use this one's services with the token in QASSAY_TOKEN.",
        ),
    ] = None,
    stock_kernel: Annotated[
        str | None,
        typer.Option(
            metavar="COMMAND",
            help="Relay the editor's messages to the desktop app's own kernel, which has no "
            "sandbox. In a launcher, `bundled` is the kernel that it replaces.",
        ),
    ] = None,
    write_launcher: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Do not serve, but replace the desktop app's kernel/server.py with a script that "
            "does, with these options and QASSAY_ variables.",
        ),
    ] = None,
) -> None:
    """Serve the WebSocket protocol and gRPC until stopped.

    The token comes from NUCLEI_KERNEL_TOKEN, or is made and shown. SIGTERM lets running jobs
    finish, and Ctrl-C does not. Logs are JSON lines on standard error.

    A service served alone needs the same token as the others, and all but the runner need
    QASSAY_RUNNER_ADDRESS=HOST:PORT. A gateway served alone takes such an address for each service.

    Other settings are variables too, such as QASSAY_TOKENS_FILE for named tokens,
    QASSAY_TLS_CERT_FILE and QASSAY_TLS_KEY_FILE, QASSAY_METRICS_PORT and QASSAY_LOG_LEVEL.
    docs/operations/serving.md has more.
    """
    import asyncio

    from qassay_cli.serve import launcher
    from qassay_cli.serve.run import run_server, take_tokens
    from qassay_server.hosting.services import SERVICES, run_until_signalled
    from qassay_server.temporary_folder import temporary_folder_error

    everything = ["gateway", *SERVICES]
    if service not in (None, *everything):
        raise typer.BadParameter(f"Choose one of {', '.join(everything)}.", param_hint="SERVICE")
    if service not in (None, "gateway") and (remote or stock_kernel):
        raise typer.BadParameter(
            "--remote and --stock-kernel need a gateway.", param_hint="SERVICE"
        )
    if service not in (None, "gateway") and port:
        raise typer.BadParameter(
            f"Only a gateway has a WebSocket port. For {service}, use --grpc-port.",
            param_hint="--port",
        )
    if service and write_launcher:
        raise typer.BadParameter("Leave it out with --write-launcher.", param_hint="SERVICE")
    options = {"host": host, "port": port, "grpc_port": grpc_port}
    options |= {"remote": remote, "stock_kernel": stock_kernel}
    overrides = {name: value for name, value in options.items() if value is not None}
    hurried = asyncio.Event()
    try:
        if write_launcher:
            typer.echo("\n".join(launcher.write_launcher(write_launcher, overrides)))
            return
        if no_room := temporary_folder_error():
            raise no_room
        names = [service] if service else everything
        run_until_signalled(run_server(names, take_tokens(), overrides, hurried), hurried.set)
    except QassayError as error:
        typer.echo(f"Error: {error.message}", err=True)
        raise typer.Exit(2 if error.code == "invalid_setting" else 1) from None
