"""Starts the desktop app's own ("stock") kernel as a child process, and connects to it."""

import asyncio
import contextlib
import json
import os
import re
import secrets
import shlex
import shutil
import signal
import sys
from collections.abc import AsyncIterator

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException

from qassay_engine.errors import QassayError
from qassay_gateway.handshake import proof_of
from qassay_gateway.listeners import bind_port
from qassay_gateway.settings import GatewaySettings
from qassay_server.scratch_folders import ScratchFolder

# The app runs another service there, and it is the first port that a kernel falls back to.
_RESERVED_PORT = 9743
_READY = re.compile(rb"Nuclei kernel ready on ws://localhost:(\d{1,5})\s*")
_START_SECONDS = 60
_HANDSHAKE_SECONDS = 12
_STOP_SECONDS = 0.3
_POLL_SECONDS = 0.5
_TAIL_BYTES = 1000
# Executes the kernel in a way that ends it even if the gateway is killed.
_LAUNCHER = (
    "import os, sys; from qassay_server.linux import die_with_parent; "
    "die_with_parent(int(sys.argv[1])); os.execvp(sys.argv[2], sys.argv[2:])"
)


def kernel_command(settings: GatewaySettings) -> list[str]:
    """Returns the words of `settings.stock_kernel`.

    Raises:
        QassayError: `invalid_setting` if it is no command, or others could run code through it.
    """
    if not settings.loopback_only or settings.tokens_file or settings.allowed_hosts:
        raise QassayError(
            "invalid_setting",
            "A stock kernel runs code outside the sandbox, so only a gateway for one user relays "
            "to it. Listen on localhost, with neither QASSAY_TOKENS_FILE nor "
            "QASSAY_ALLOWED_HOSTS, or leave out --stock-kernel.",
        )
    with contextlib.suppress(ValueError):
        words = shlex.split(settings.stock_kernel or "")
        if words and shutil.which(words[0]):
            return words
    raise QassayError(
        "invalid_setting",
        "--stock-kernel must be a command, such as 'venv/bin/python kernel/server.py', "
        f"but {settings.stock_kernel!r} names no program that can be run.",
    )


class StockKernel:
    """Starts on first use, and again if it has ended. Always call `stop`."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._port: asyncio.Future[int] | None = None
        self._task: asyncio.Task[None] | None = None
        self._token = ""

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[ClientConnection]:
        """Yields a new authenticated socket to the kernel.

        Raises:
            QassayError: `server_unavailable`.
        """
        if not (self._port and self._task) or self._task.done():
            self._port = asyncio.get_running_loop().create_future()
            self._token = secrets.token_hex(32)
            self._task = asyncio.create_task(self._run(self._port))
        token, port = self._token, await asyncio.shield(self._port)
        async with contextlib.AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(_HANDSHAKE_SECONDS):
                    # No pings: a kernel that is running code may not answer them.
                    upstream = await connect(
                        f"ws://localhost:{port}",
                        proxy=None,
                        compression=None,
                        max_size=None,
                        ping_interval=None,
                        close_timeout=_STOP_SECONDS,
                    )
                    stack.push_async_callback(upstream.close)
                    await _authenticate(upstream, token)
            except (OSError, ValueError, WebSocketException) as error:
                raise _unavailable(f"failed the handshake: {error!r:.200}") from None
            yield upstream

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self, port: asyncio.Future[int]) -> None:
        """Runs the kernel until it ends, and gives `port` its port or its failure to start."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                folder = str(stack.enter_context(ScratchFolder()).path)
                with contextlib.ExitStack() as reserved:
                    with contextlib.suppress(OSError):  # Then the app holds it already.
                        for listener in bind_port("localhost", _RESERVED_PORT):
                            reserved.enter_context(listener)
                    process = await self._spawn(folder)
                    stack.push_async_callback(_end, process)
                    assert process.stdout
                    port.set_result(await _read_port(process.stdout))
                # What it prints may quote code or credentials, so none of it is logged.
                while process.returncode is None and not process.stdout.at_eof():
                    # Its own children may keep the pipe open after it has ended.
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_SECONDS):
                            await process.stdout.read(1 << 16)
        except (QassayError, OSError, ValueError) as error:
            if not port.done():
                ours = isinstance(error, QassayError)
                port.set_exception(error if ours else _unavailable(f"did not start: {error!r}"))

    async def _spawn(self, folder: str) -> asyncio.subprocess.Process:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("QASSAY_", "NUCLEI_KERNEL_"))
        }
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _LAUNCHER, str(os.getpid()), *self._command),
            env=inherited | {"NUCLEI_KERNEL_TOKEN_STDIN": "1", "NUCLEI_RUNTIME_DIR": folder},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        assert process.stdin
        process.stdin.write(f"{self._token}\n".encode())
        return process


async def _read_port(output: asyncio.StreamReader) -> int:
    tail = b""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            async for line in output:
                if not (ready := _READY.fullmatch(line)):
                    tail = (tail + line)[-_TAIL_BYTES:]
                elif int(ready[1]) == _RESERVED_PORT:
                    raise _unavailable(f"took port {_RESERVED_PORT}, which the app needs.")
                else:
                    return int(ready[1])
    raise _unavailable(f"printed no ready line. Its last words: {tail.decode(errors='replace')}")


async def _authenticate(upstream: ClientConnection, token: str) -> None:
    nonce = secrets.token_hex(32)
    await upstream.send(json.dumps({"type": "authenticate", "token": token, "nonce": nonce}))
    match json.loads(await upstream.recv()):
        case {"type": "authenticated", "proof": proof} if proof == proof_of(token, nonce):
            return
    raise _unavailable("gave no proof that it knows its token.")


async def _end(process: asyncio.subprocess.Process) -> None:
    """Ends the kernel and whatever it started."""
    try:
        with contextlib.suppress(ProcessLookupError, PermissionError, TimeoutError):
            os.killpg(process.pid, signal.SIGTERM)
            await asyncio.wait_for(process.wait(), _STOP_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    with contextlib.suppress(TimeoutError):  # A process in another group may hold its pipe.
        await asyncio.wait_for(process.wait(), _STOP_SECONDS)


def _unavailable(fault: str) -> QassayError:
    return QassayError("server_unavailable", f"The stock kernel {fault}")
