"""Spreads parameter points over threads, within the memory allowed."""

import threading
from collections.abc import Callable, Sequence

from qassay_engine.reduction import ReducedCircuit
from qassay_engine.resources import Resources
from qassay_engine.statevector.kernels import Workspace
from qassay_engine.statevector.plan import WIDE_BITS, needs_complex
from qassay_engine.statevector.simulator import make_workspace, state_entries
from qassay_engine.statevector.vectors import LANES

# Rough figures for one current core. They are constants so that the choice of engine, and so
# the numbers, never depend on the machine or its load.
_SECONDS_PER_AMPLITUDE = 6e-10
_SECONDS_PER_ROTATION = 3e-8

_BATCH_SECONDS = 0.02
_BATCH_FLOATS = 1 << 21


def predicted_seconds(reduced: ReducedCircuit, term_count: int = 0) -> float:
    """Returns roughly what one gradient costs."""
    amplitudes = sum(2.0 ** min(level, 200) for level in reduced.levels)
    amplitudes += (4 + term_count / 2) * 2.0 ** min(reduced.qubit_count, 200)
    return amplitudes * _SECONDS_PER_AMPLITUDE + len(reduced.levels) * _SECONDS_PER_ROTATION


class Batches:
    """A division of work on some circuits into batches of points.

    Args:
        circuits: Every circuit that the workspaces must fit.
        variable_count: That of the circuits' `Expressions`.
        shared_bytes: What the caller will allocate for the points and results.
        resources: The limits.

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
        self._rotation_count = max(len(circuit.rotations) for circuit in circuits)
        floats_per_point = 3 * variable_count + 1
        # Each circuit costs a batch some Python time, so many small ones get long batches.
        seconds = sum(map(predicted_seconds, circuits)) / len(circuits) ** 0.5
        size = int(min(_BATCH_SECONDS / seconds, _BATCH_FLOATS / floats_per_point, 256))
        wide = all(c.qubit_count + needs_complex(c) >= WIDE_BITS for c in circuits)
        self._size = max(size, 1) if wide else max(size // LANES, 1) * LANES
        floats = 2 * self._entries + 4 * LANES * self._rotation_count
        self._resources = resources.fitting(
            shared_bytes=shared_bytes,
            thread_bytes=8 * (floats + self._size * floats_per_point),
            advice="Use fewer qubits or samples, or a machine with more memory.",
        )

    def run(self, task: Callable[[Workspace, slice], None], count: int, activity: str) -> None:
        """Calls `task` on slices that cover `count` points, each with its thread's workspace."""
        local = threading.local()

        def run_one(start: int) -> None:
            if not hasattr(local, "work"):
                local.work = make_workspace(self._entries, self._rotation_count)
            task(local.work, slice(start, min(start + self._size, count)))

        for _ in self._resources.map(run_one, range(0, count, self._size), activity):
            pass
