"""The threads, memory and GPU that an analysis may use, and where it reports its progress."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from qassay_engine.errors import QassayError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Accelerator(Protocol):
    """A device that can simulate, such as `gpu.backend.Gpu`."""

    card: Any  # None until the device has been used.

    def takes(self, index_bits: int, seconds: float) -> bool: ...

    def free_bytes(self) -> int: ...

    def workspace(self) -> Any: ...


@dataclass(frozen=True)
class Resources:
    """Limits for one analysis. No result depends on the number of threads.

    Attributes:
        thread_count: The most threads to run.
        memory_bytes: The most memory to allocate.
        progress: Called with the fraction done and a few words, from any thread.
        gpu: Where states may go in place of the CPU.
        seconds: The wall time after which the job will be stopped.
    """

    thread_count: int = 1
    memory_bytes: int = 4 << 30
    progress: Callable[[float, str], None] = lambda fraction, message: None
    gpu: Accelerator | None = None
    seconds: float = 1200.0

    def between(self, start: float, end: float) -> "Resources":
        """Returns resources for a step that takes the progress from `start` to `end`."""
        return replace(
            self, progress=lambda done, words: self.progress(start + done * (end - start), words)
        )

    def fitting(self, *, shared_bytes: int, thread_bytes: int, advice: str) -> "Resources":
        """Returns these resources with only as many threads as the memory holds.

        Raises:
            QassayError: `out_of_memory` if it does not hold one.
        """
        room = (self.memory_bytes - shared_bytes) // max(thread_bytes, 1)
        if room < 1:
            raise QassayError(
                "out_of_memory",
                f"This analysis needs {(shared_bytes + thread_bytes) / 2**20:,.0f} MiB of memory "
                f"and {self.memory_bytes / 2**20:,.0f} MiB is available. {advice}",
            )
        return replace(self, thread_count=min(self.thread_count, room))

    def map(
        self, function: Callable[[_Item], _Result], items: Iterable[_Item], activity: str
    ) -> Iterator[_Result]:
        """Yields the function of each item in order, computed on the threads."""
        pending = list(items)
        self.progress(0.0, activity)
        with ThreadPoolExecutor(self.thread_count) as pool:
            results = (pool.map if self.thread_count > 1 else map)(function, pending)
            for done, result in enumerate(results, 1):
                self.progress(done / len(pending), activity)
                yield result
