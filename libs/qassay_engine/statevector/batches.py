"""Spreads parameter points over threads or the GPU, within the memory allowed."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from qassay_engine.errors import QassayError
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.resources import Resources
from qassay_engine.statevector.limits import USUAL_QUBITS
from qassay_engine.statevector.plan import batch_size, most_turns, state_entries
from qassay_engine.statevector.simulator import AnyWorkspace
from qassay_engine.statevector.vectors import LANES
from qassay_engine.statevector.workspace import Workspace, make_workspace

_Task = Callable[[AnyWorkspace, slice], None]

# Rough figures for one current core. They are constants so that the choice of engine, and so
# the numbers, never depend on the machine or its load.
_SECONDS_PER_AMPLITUDE = 6e-10
_SECONDS_PER_ROTATION = 3e-8
SECONDS_PER_PRODUCT = 5e-11
"""The same for one multiplication and addition within a product of matrices."""

_BATCH_SECONDS = 0.02
_BATCH_FLOATS = 1 << 21
# The GPU's batches, in the CPU's seconds.
_GPU_BATCH_SECONDS = 200
_GPU_BATCH_FLOATS = 1 << 23


def predicted_seconds(reduced: ReducedCircuit, term_count: int = 0) -> float:
    """Returns roughly what one gradient costs."""
    amplitudes = sum(2.0 ** min(level, 200) for level in reduced.levels)
    amplitudes += (4 + term_count / 2) * 2.0 ** min(reduced.qubit_count, 200)
    return amplitudes * _SECONDS_PER_AMPLITUDE + len(reduced.levels) * _SECONDS_PER_ROTATION


def affordable_width(rotation_count: int, seconds: float) -> int:
    """Returns the most qubits on which a gradient of so many rotations is sure to fit the time."""
    return int(math.log2(seconds / _SECONDS_PER_AMPLITUDE / max(rotation_count, 1)))


class GpuBatches(NamedTuple):
    """A division of work for the GPU, into batches that are short enough to report progress.

    Attributes:
        index_bits: Those of the largest state.
        seconds: The predicted time of one point on one core.
        floats_per_point: What the host holds for each point of a batch.
    """

    index_bits: int
    seconds: float
    floats_per_point: int

    def size(self, count: int) -> int:
        most = min(_GPU_BATCH_SECONDS / self.seconds, _GPU_BATCH_FLOATS / self.floats_per_point)
        return max(min(int(most), count), 1)

    def is_taken(self, count: int, resources: Resources) -> bool:
        return bool(resources.gpu and resources.gpu.takes(self.index_bits, count * self.seconds))

    def run(
        self, task: Callable[[Any, slice], None], count: int, activity: str, resources: Resources
    ) -> None:
        assert resources.gpu
        resources.progress(0.0, "Starting the GPU")
        work, size = resources.gpu.workspace(), self.size(count)
        batches = (slice(start, min(start + size, count)) for start in range(0, count, size))
        one_thread = replace(resources, thread_count=1)
        for _ in one_thread.map(lambda rows: task(work, rows), batches, activity):
            pass


class Batches:
    """A division of work on some circuits into batches of points.

    Args:
        circuits: Every circuit that the workspaces must fit.
        variable_count: That of the circuits' `Expressions`.
        shared_bytes: What the caller will allocate for the points and results.

    Raises:
        QassayError: `out_of_memory`. Nothing large has been allocated by then.
    """

    def __init__(
        self,
        circuits: Sequence[ReducedCircuit],
        variable_count: int,
        shared_bytes: int,
        resources: Resources,
    ) -> None:
        self._entries = max(map(state_entries, circuits))
        self._rotation_count = max(map(most_turns, circuits))
        floats_per_point = 3 * variable_count + 1
        # Each circuit costs a batch some Python time, so many small ones get long batches.
        seconds = sum(map(predicted_seconds, circuits)) / len(circuits) ** 0.5
        size = int(min(_BATCH_SECONDS / seconds, _BATCH_FLOATS / floats_per_point, 256))
        self._unit = max(map(batch_size, circuits))
        self._size = max(size // self._unit, 1) * self._unit
        floats = 2 * self._entries + 4 * LANES * self._rotation_count
        self._thread_floats = floats + self._size * floats_per_point
        self._on_gpu = GpuBatches(
            max(circuit.qubit_count for circuit in circuits),
            sum(map(predicted_seconds, circuits)),
            floats_per_point,
        )
        self._circuits, self._shared_bytes, self._resources = circuits, shared_bytes, resources
        self._fitting(0 if resources.gpu else self._thread_floats)

    def workspace(self) -> Workspace:
        """Returns one thread's memory. A loop that calls on few points at a time keeps one."""
        return make_workspace(self._entries, self._rotation_count)

    def run(self, task: _Task, count: int, activity: str) -> None:
        """Calls `task` on slices that cover `count` points, each with its thread's workspace.

        Raises:
            QassayError: `too_many_qubits` if states past the usual width could not end in time.
                With a GPU, `out_of_memory` or `backend_unavailable`.
        """
        if (on_gpu := self._on_gpu).is_taken(count, self._resources):
            # The host keeps second copies of what goes to the card and comes back.
            floats = 2 * on_gpu.size(count) * on_gpu.floats_per_point
            on_gpu.run(task, count, activity, self._fitting(floats))
            return
        local = threading.local()

        def run_one(rows: slice) -> None:
            if not hasattr(local, "work"):
                local.work = self.workspace()
            task(local.work, rows)

        resources = self._fitting(self._thread_floats)
        width = max(circuit.qubit_count for circuit in self._circuits)
        # A state without its gradient takes a third of the time.
        seconds = count * sum(map(predicted_seconds, self._circuits)) / 3 / resources.thread_count
        if width > USUAL_QUBITS and seconds > resources.seconds:
            raise QassayError(
                "too_many_qubits",
                f"On {width} qubits, {count:,} states would take over {seconds:,.0f} s, and a job "
                f"may take {resources.seconds:,.0f}. Use fewer qubits or samples.",
            )
        for _ in resources.map(run_one, self._slices(count, resources.thread_count), activity):
            pass

    def _slices(self, count: int, thread_count: int) -> Iterator[slice]:
        """Yields batches that shrink towards the end, so that the threads finish together."""
        start, least = 0, self._size // 8 if thread_count > 1 else self._size
        while start < count:
            size = min(max((count - start) // (2 * thread_count), least), self._size)
            end = min(start + max(size // self._unit, 1) * self._unit, count)
            yield slice(start, end)
            start = end

    def _fitting(self, thread_floats: int) -> Resources:
        return self._resources.fitting(
            shared_bytes=self._shared_bytes,
            thread_bytes=8 * thread_floats,
            advice="Use fewer qubits or samples, or a machine with more memory.",
        )
