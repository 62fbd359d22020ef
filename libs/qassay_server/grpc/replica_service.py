"""Tells gateways whether this replica is serving, and how many calls it takes at once."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping

from qassay.v1 import replica_pb2 as pb
from qassay.v1 import replica_pb2_grpc


class ReplicaService(replica_pb2_grpc.ReplicaServiceServicer):
    name = "qassay.v1.ReplicaService"

    def __init__(self, slots: Mapping[str, int]) -> None:
        self._status = pb.WatchReplicaResponse(replica_id=secrets.token_hex(8), slot_counts=slots)
        self._changed = asyncio.Event()
        self._draining = False

    def serve(self) -> None:
        self._status.serving = True
        self._announce()

    def drain(self) -> None:
        self._draining = True
        self._announce()

    async def WatchReplica(
        self, request: pb.WatchReplicaRequest, context: object
    ) -> AsyncIterator[pb.WatchReplicaResponse]:
        while not self._draining:
            changed = self._changed
            yield self._status
            await changed.wait()

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
