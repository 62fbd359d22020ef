"""Launches the GPU kernels that follow a noisy program's tape at one batch of points."""

import numpy as np
from scipy import sparse

from qassay_engine.arrays import Floats
from qassay_engine.gpu.card import Card
from qassay_engine.gpu.plan import COPY_BITS, THREADS
from qassay_engine.noise import kernels, tapes
from qassay_engine.noise.kernels import CLEAR, INJECT, READ, SLOTS, SWEEP_WITH_DERIVATIVES, Sweep
from qassay_engine.noise.program import Program

_THREAD_BITS = THREADS.bit_length() - 1


class LoadedProgram:
    """A program whose tables are on a card. The CPU multiplies out each run of turns.

    Args:
        differentiate: Whether to take the derivatives of the results' sum.
        usable_bytes: A gradient keeps as many states as fit, which changes no number.
    """

    def __init__(
        self,
        card: Card,
        program: Program,
        output_count: int,
        usable_bytes: int,
        *,
        differentiate: bool,
    ) -> None:
        steps, sweeps, self._runs, readings, turns, strides = program
        self._card, self._differentiate = card, differentiate
        if differentiate:
            least, most = tapes.gradient_floats(steps)
            self.room = min(most, max(least, usable_bytes // 8))
            self.tape = tapes.gradient_tape(steps, self.room)
        else:
            self.room, self.tape = tapes.value_floats(steps), tapes.value_tape(steps)
        self._headers = list(map(Sweep._make, sweeps.headers.tolist()))
        self._first_strides = np.cumsum([0, *map(len, strides)]).tolist()
        pairs = np.array([pair for own in strides for pair in own], np.int64)
        self._tables = list(map(card.upload, (sweeps.rows, sweeps.entries, sweeps.weights, pairs)))
        self._indices, self._coefficients = map(
            card.upload, (readings.indices, readings.coefficients)
        )
        self._reading_count = len(readings.indices)
        self._to_outputs = sparse.csr_array(
            (readings.coefficients, (np.arange(self._reading_count), readings.outputs)),
            shape=(self._reading_count, output_count),
        )
        self._slot_count = SLOTS * len(self._runs.starts)
        self._turns = np.empty((len(turns), 3, SLOTS))
        self._most_blocks = max(_block_count(len(own)) for own in strides)

    @property
    def bytes_per_point(self) -> int:
        others = 2 * self._slot_count + self._reading_count + SLOTS * self._most_blocks
        return 8 * (self.room + others)

    def run(self, values: Floats) -> Floats:
        """Returns each point's results, and then any derivatives by each of its values."""
        card, count, room = self._card, len(values), self.room
        on_host = np.zeros((count, self._slot_count))
        kernels.multiply_runs(self._runs, values, on_host, self._turns)
        slots, by_slot = card.upload(on_host), card.empty(count, self._slot_count)
        arenas, found = card.empty(count, room), card.empty(count, self._reading_count)
        partials = card.empty(count, SLOTS, self._most_blocks)
        shared = arenas, room, *self._tables, slots, self._slot_count, partials
        card.launch_each("fill_entries", arenas, count, 1, room, 0, 1)  # The state of no qubits.
        card.launch_each("fill_entries", by_slot, count, self._slot_count, self._slot_count, 0, 0)
        for action, item, source, target, state in self.tape.tolist():
            if action == READ:
                read = self._reading_count, arenas, room, source, self._indices, item
                card.launch_each("read_entries", found, count, state - item, *read)
            elif action == INJECT:
                added = room, target, self._indices, self._coefficients, item
                card.launch_each("inject_entries", arenas, count, state - item, *added)
            elif action == CLEAR:
                card.launch_each("fill_entries", arenas, count, item, room, target, 0)
            else:
                sweep, (first, end) = self._headers[item], self._first_strides[item : item + 2]
                matrix = sweep.first_row, sweep.end_row, sweep.first_slot, first, end - first
                blocks = _block_count(end - first)
                card.launch("sweep_noisy", count * blocks, *shared, *matrix, source, target, state)
                if action == SWEEP_WITH_DERIVATIVES:
                    card.add_up(partials, SLOTS, blocks, by_slot, sweep.first_slot)
        results: Floats = card.download(found) @ self._to_outputs
        if not self._differentiate:
            return results
        derivatives = np.zeros(values.shape)
        by_run = card.download(by_slot)
        kernels.differentiate_runs(self._runs, values, on_host, by_run, self._turns, derivatives)
        return np.hstack([results, derivatives])


def _block_count(idle_bits: int) -> int:
    """Returns a point's blocks, as `sweep_noisy` counts them."""
    outer_bits = max(idle_bits - _THREAD_BITS, 0)
    return 1 << (outer_bits - COPY_BITS if outer_bits >= COPY_BITS else outer_bits)
