"""Finds the replicas behind a pool's address."""

import asyncio
import socket
from pathlib import Path

from qassay_engine.errors import QassayError
from qassay_wire.channels import TLS_SCHEME, tls_credentials

_FILE_SCHEME = "file:"
_UNRESOLVED = ("unix:", TLS_SCHEME)


def check_address(address: str, variable: str) -> None:
    """Raises `invalid_setting` unless the address has a form that `find_replicas` reads."""
    if address.startswith(_FILE_SCHEME):
        return
    for entry in _entries(address):
        host, _, port = entry.rpartition(":")
        if entry.startswith(TLS_SCHEME):
            tls_credentials()  # Refuses a QASSAY_CA_FILE that cannot be read.
        is_port = port.isdecimal() and len(port) <= 5 and int(port) <= 65535
        if not (entry.startswith(_UNRESOLVED) or (host and "/" not in host and is_port)):
            raise QassayError(
                "invalid_setting",
                f"{variable} holds {entry!r}. Write host:port with a port up to 65535, several of "
                f"those with commas, {TLS_SCHEME}host:port, or {_FILE_SCHEME}PATH for a file that "
                "lists them.",
            )


async def find_replicas(address: str) -> set[str]:
    """Returns a gRPC target for each replica. A name stands for all of its IP addresses.

    Raises:
        OSError: The answer is not known just now.
    """
    if address.startswith(_FILE_SCHEME):
        path = Path(address.removeprefix(_FILE_SCHEME))
        address = await asyncio.to_thread(path.read_text, "utf-8-sig", "replace")
    found = await asyncio.gather(*map(_resolve, _entries(address)))
    return set().union(*found)


def _entries(text: str) -> list[str]:
    """Splits a list, without its comments.

    Examples:
        >>> _entries("a:1, dns:///b:2  # spare\\r\\n\\nc:3")
        ['a:1', 'b:2', 'c:3']
    """
    listed = (line.partition("#")[0].replace(",", " ") for line in text.splitlines())
    return [entry.removeprefix("dns:///") for line in listed for entry in line.split()]


async def _resolve(entry: str) -> set[str]:
    if entry.startswith(_UNRESOLVED):
        return {entry}
    host, _, port = entry.rpartition(":")
    try:
        answers = await asyncio.get_running_loop().getaddrinfo(
            host.strip("[]"), None, type=socket.SOCK_STREAM
        )
    except UnicodeError:
        return set()
    except socket.gaierror as error:
        if error.errno == socket.EAI_AGAIN:
            raise
        return set()  # As for a headless Service that has no pods.
    hosts = {str(answer[4][0]) for answer in answers}
    return {f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host in hosts}
