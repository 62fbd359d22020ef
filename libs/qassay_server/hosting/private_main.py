"""A private server: `python -m qassay_server.hosting.private_main PARENT_PID SERVICE...`.

It reads a token from standard input, listens on a private socket and prints one line of
JSON: `ready` with the address, or an error's `code` and `message`. It stops when standard
input closes, when its parent ends, or on SIGTERM.
"""

import asyncio
import contextlib
import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence

from qassay_engine.errors import QassayError
from qassay_server.hosting.record import find_service
from qassay_server.logs import configure_logs
from qassay_server.temporary_folder import temporary_folder_error
from qassay_server.workers.launch import launch_ahead
from qassay_wire.ci_commands import escape_ci_commands

_PARENT_POLL_SECONDS = 0.5
_WARM_UP = "minimal"


async def _serve(names: Sequence[str], token: str, parent: int) -> None:
    from qassay_server.grpc.tokens import Tokens
    from qassay_server.hosting.services import SERVICES, host_services, private_socket
    from qassay_server.settings import ServerSettings

    _quieten_logs(ServerSettings.load().log_level if os.getenv("QASSAY_LOG_LEVEL") else None)
    with private_socket() as address:
        overrides = {"host": "localhost", "warm_up": _WARM_UP}
        if "discovery" not in names and {"lint", "trainability"} & set(names):
            overrides["preload"] = ""  # The first file says which framework is needed, if any.
        # Nothing is sent to another server, whatever the environment names.
        overrides |= {f"{name}_address": address for name in SERVICES}
        async with host_services(
            names, address, Tokens({"owner": token}), token, overrides
        ) as server:
            gc.freeze()
            gc.enable()
            # A script can run while another service is still warming up.
            _say(ready=address)
            watching = asyncio.create_task(_stop_when_abandoned(parent))
            with contextlib.suppress(QassayError):  # Calls will meet it again, and report it.
                await server.warm_up()
            await watching


async def _stop_when_abandoned(parent: int) -> None:
    closed = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, closed.set)
    # The parent's own forks may keep the pipe open after it has gone.
    while os.getppid() == parent and not closed.is_set():
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(closed.wait(), _PARENT_POLL_SECONDS)
    asyncio.get_running_loop().remove_reader(sys.stdin)
    signal.raise_signal(signal.SIGTERM)
    await asyncio.Future()


def _quieten_logs(level: str | None) -> None:
    """Unless a level is asked for, shows only the warning that a guard is missing."""
    if level:
        configure_logs(level)
        return
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("qassay.isolation"))
    logging.basicConfig(format="Warning: %(message)s", handlers=[handler])
    logging.captureWarnings(True)


def _say(**fields: str) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), json.dumps(fields).encode() + b"\n")


def main(parent: str, *names: str) -> int:
    """Hosts the named services until abandoned, and returns the exit status."""
    gc.disable()  # Until the imports are done: they make little garbage.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    for name in ("NUCLEI_KERNEL_TOKEN", "QASSAY_TOKEN", "QASSAY_SERVICE_TOKEN"):
        os.environ.pop(name, None)
    if not (token := sys.stdin.readline().strip()):
        return 2
    escape_ci_commands()  # Its logs appear in the command's output.
    try:
        if no_room := temporary_folder_error():
            raise no_room
        for record in map(find_service, names):
            if record.slow_zygote:  # It takes longer to load than all that is left here.
                launch_ahead(record.slow_zygote, _WARM_UP)
        from qassay_server.hosting.services import run_until_signalled

        run_until_signalled(_serve(names, token, int(parent)))
    except QassayError as error:
        _say(code=error.code, message=error.message)
        return 1
    except Exception as error:  # Most likely a broken installation.
        cause = f"{type(error).__name__}: {error}"
        _say(code="server_unavailable", message=f"The local server failed to start. {cause}")
        return 1
    return 0


if __name__ == "__main__":
    # The caller is waiting, and an orderly shutdown of the interpreter has nothing left to do.
    os._exit(main(*sys.argv[1:]))
