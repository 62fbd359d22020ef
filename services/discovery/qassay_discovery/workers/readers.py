"""Has workers read programs, circuits and slow configs, so no input can stall the server."""

import asyncio
import json
from typing import Any, NamedTuple

from qassay.v1.discovery_pb2 import MutateRequest, MutateResponse
from qassay.v1.runner_pb2 import BuildCandidateResponse
from qassay_discovery.cache import Cache
from qassay_discovery.settings import DiscoverySettings
from qassay_discovery.workers.program_key import text_key
from qassay_engine.errors import QassayError
from qassay_server.workers.limited_tasks import LimitedTask
from qassay_server.workers.pool import WorkerPool

_MEMORY_BYTES = 1 << 30
_READ_CPU_SECONDS, _READ_SECONDS = 5, 30
_MUTATE_CPU_SECONDS, _MUTATE_SECONDS = 45, 55
_COMPLETE_CPU_SECONDS, _COMPLETE_SECONDS = 20, 55
_KEPT_COMPLETIONS = 16
_LIMITS = ("cpu_limit", "wall_limit", "out_of_memory")


class CircuitOutline(NamedTuple):
    """A candidate's circuits, split into what they are and where the program wrote them.

    Attributes:
        digest: The same for equal circuits, whatever program built them.
        lines: The program's line for each instruction of each circuit, or 0 if unknown.
    """

    digest: str
    lines: list[int]


class ReaderPool:
    """Each call waits for a worker, and raises as `WorkerPool.run_task` does."""

    def __init__(self, settings: DiscoverySettings) -> None:
        self.pool = WorkerPool("qassay_discovery.workers.reader_main", warm_up=settings.warm_up)
        # One program comes back to be validated, screened, scored in full and confirmed.
        self._recent_keys: Cache[str] = Cache(2 * settings.discovery_queue, max_bytes=0)
        self._completions: Cache[bytes] = Cache(_KEPT_COMPLETIONS, max_bytes=0)
        # Mutants and configs can take long, and must not hold up the keys that evaluations await.
        self._key_slots, self._mutate_slots, self._complete_slots = (
            asyncio.Semaphore(max(2, settings.evaluation_slots)) for _ in range(3)
        )

    async def program_key(self, program: str) -> str:
        """Returns the key of a program's syntax tree, or raises `invalid_program`."""
        task = LimitedTask("key", program.encode(), _READ_CPU_SECONDS, _READ_SECONDS, _MEMORY_BYTES)
        try:
            async with self._key_slots:
                first, *rest = json.loads(await self.pool.ask(task))
        except QassayError as error:
            if error.code not in _LIMITS:
                raise
            raise QassayError(
                "invalid_program", "The program takes too long to parse. Simplify it."
            ) from None
        if rest:
            raise QassayError(first, *rest)
        return str(first)

    async def any_key(self, program: str) -> str:
        """Returns the key of the syntax tree, or else of the text."""
        text = text_key(program)
        if not (key := self._recent_keys.get(text)):
            try:
                key = await self.program_key(program)
            except QassayError as error:
                if error.code != "invalid_program":
                    return text
                key = text
            self._recent_keys.put(text, key, 0)
        return key

    async def mutate(self, request: MutateRequest) -> MutateResponse:
        body = request.SerializeToString()
        task = LimitedTask("mutate", body, _MUTATE_CPU_SECONDS, _MUTATE_SECONDS, _MEMORY_BYTES)
        try:
            async with self._mutate_slots:
                return MutateResponse.FromString(await self.pool.ask(task))
        except QassayError as error:
            if error.code not in _LIMITS:
                raise
            raise QassayError(
                "mutation_failed",
                "The program takes too long to mutate. Shorten it, or ask for fewer mutants.",
            ) from None

    async def complete(self, kind: str, config: dict[str, Any]) -> Any:
        """Returns an evaluator's config as `Config.completed` does, or raises `invalid_config`."""
        body = json.dumps([kind, config]).encode()
        limits = _COMPLETE_CPU_SECONDS, _COMPLETE_SECONDS, _MEMORY_BYTES
        try:
            async with self._complete_slots:
                # A search's first candidates come together, and most wait here for the first.
                found = self._completions.get(body)
                found = found or await self.pool.ask(LimitedTask("complete", body, *limits))
        except QassayError as error:
            if error.code not in _LIMITS:
                raise
            raise QassayError(
                "invalid_config", "The config takes too long to read. Use a shorter circuit."
            ) from None
        self._completions.put(body, found, 0)
        return json.loads(found)

    async def read_qasm(self, program: str) -> BuildCandidateResponse:
        """Returns what a runner would for an OpenQASM candidate. The caller holds a slot."""
        task = LimitedTask(
            "qasm", program.encode(), _READ_CPU_SECONDS, _READ_SECONDS, _MEMORY_BYTES
        )
        return BuildCandidateResponse.FromString(await self.pool.ask(task))

    async def outline(self, artifacts: bytes) -> CircuitOutline:
        """Outlines a `BuildCandidateResponse` with only artifacts. The caller holds a slot."""
        task = LimitedTask("outline", artifacts, _READ_SECONDS, _READ_SECONDS, _MEMORY_BYTES)
        return CircuitOutline(*json.loads(await self.pool.ask(task)))
