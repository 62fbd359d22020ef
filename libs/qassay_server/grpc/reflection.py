"""Server reflection, by which tools such as grpcurl learn the protos."""

from collections.abc import Iterable
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import FileDescriptor
from grpc_reflection.v1alpha import reflection


def enable_reflection(server: grpc.aio.Server, services: Iterable[str]) -> None:
    """Lists the services by their full names, and describes anything in a loaded proto."""
    pool: Any = _PoolWithMembers()
    reflection.enable_server_reflection([*services, reflection.SERVICE_NAME], server, pool)


class _PoolWithMembers:
    """Extends the default descriptor pool to find methods and enum values by name."""

    def __getattr__(self, name: str) -> Any:
        return getattr(descriptor_pool.Default(), name)

    def FindFileContainingSymbol(self, symbol: str) -> FileDescriptor:
        find = descriptor_pool.Default().FindFileContainingSymbol
        try:
            file: FileDescriptor = find(symbol)
        except KeyError:
            file = find(symbol.rpartition(".")[0])
        return file
