"""Runs simulators on a card, within a share of its memory, and checks what comes back."""

from collections.abc import Callable
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.errors import QassayError
from qassay_engine.gpu.card import Card, cuda_errors
from qassay_engine.gpu.noisy_program import LoadedProgram
from qassay_engine.gpu.plan import make_plan
from qassay_engine.gpu.program import BatchResults, LoadedPlan
from qassay_engine.noise.kernels import make_noisy_workspace, run_tape
from qassay_engine.noise.program import Program
from qassay_engine.statevector.batches import predicted_seconds
from qassay_engine.statevector.plan import batch_size, most_turns, state_entries
from qassay_engine.statevector.simulator import Simulator
from qassay_engine.statevector.terms import Terms
from qassay_engine.statevector.workspace import Workspace, make_workspace

# A batch of this size fills any card, so taking more would only starve other jobs.
_MOST_BYTES = 4 << 30
_SHARE_OF_FREE = 0.25
# The predicted CPU time to spend on repeating the card's work, and the memory.
_CHECK_SECONDS = 1.0
_CHECK_ENTRIES = 1 << 23
_TOLERANCE = 1e-9
_FAILURE = "The GPU failed", "Try again, or use the backend numpy."


class GpuWorkspace:
    """The counterpart of a CPU thread's workspace. Its methods are those of the CPU's kernels.

    Each pure state must keep its norm. The CPU also repeats one point of each circuit while that is
    cheap. If either check fails, a method raises `backend_unavailable`.
    """

    @cuda_errors(*_FAILURE)
    def __init__(self, card: Card) -> None:
        self._card = card
        self._usable_bytes = min(_MOST_BYTES, int(_SHARE_OF_FREE * card.free_bytes()))
        self._programs: WeakKeyDictionary[Simulator, LoadedPlan] = WeakKeyDictionary()
        self._noisy_programs: dict[tuple[int, bool], tuple[LoadedProgram, Program]] = {}
        self._check_seconds = _CHECK_SECONDS

    @cuda_errors(*_FAILURE)
    def costs_and_derivatives(
        self, simulator: Simulator, values: Floats, costs: Floats, derivatives: Floats
    ) -> None:
        """Sets costs[point, 0], and adds to derivatives[point, variable] unless that is empty."""
        program, cpu = self._prepare(simulator)
        variables, differentiate = program.plan.variables, derivatives.size > 0
        terms, own = simulator.terms, values.take(variables, axis=1)
        found = self._keeping_norms(
            program,
            0,
            lambda rows: program.costs(terms, own[rows], differentiate=differentiate),
            own,
        )
        costs[:] = found[:, :1]
        if differentiate:
            _add_columns(derivatives, variables, found[:, 1:])
        if cpu:
            cost, slopes = np.empty((1, 1)), np.zeros_like(derivatives[-1:])
            simulator.run_costs(cpu, values[-1:], cost, slopes)
            size = abs(terms.coefficients).sum()
            self._compare(found[-1, :1], cost[0], size)
            if differentiate:
                tables = program.plan.tables
                rates = np.bincount(tables.columns + 1, 2 * abs(tables.angles[:, 1]), 1)[1:]
                self._compare(found[-1, 1:], slopes[0, variables], size * rates)

    @cuda_errors(*_FAILURE)
    def matrix_elements(
        self, simulator: Simulator, terms: Terms, bras: Floats, kets: Floats, out: Floats
    ) -> None:
        """Sets out[point, k] to ⟨bra| X^x Z^z |ket⟩, up to a sign if there are `bras`."""
        program, cpu = self._prepare(simulator)
        left, right = (values.take(program.plan.variables, axis=1) for values in (bras, kets))
        out[:] = self._keeping_norms(
            program,
            len(terms.x),
            lambda rows: program.matrix_elements(terms, left[rows], right[rows]),
            right,
        )
        if cpu:
            expected = np.empty_like(out[-1:])
            simulator.run_elements(cpu, terms, bras[-1:], kets[-1:], expected)
            sign = np.copysign(1, out[-1] @ expected[0]) if len(bras) else 1
            self._compare(sign * out[-1], expected[0], 1.0)

    @cuda_errors(*_FAILURE)
    def run_noisy(
        self, program: Program, seconds: float, values: Floats, results: Floats, derivatives: Floats
    ) -> None:
        """Adds what `run_tape` does, for a program that takes one core `seconds` for a point."""
        differentiate, width = len(derivatives) > 0, results.shape[1]
        key = id(program), differentiate
        if is_new := key not in self._noisy_programs:
            # The program is kept too, so that no other can take its id.
            sizes = width, self._usable_bytes
            loaded = LoadedProgram(self._card, program, *sizes, differentiate=differentiate)
            self._noisy_programs[key] = loaded, program
        loaded, _ = self._noisy_programs[key]
        found = self._in_batches(
            loaded.bytes_per_point, lambda rows: loaded.run(values[rows]), len(values)
        )
        results += found[:, :width]
        if differentiate:
            derivatives += found[:, width:]
        if is_new and self._can_check(seconds, loaded.room // 2):
            _, sweeps, runs, readings, turns, _ = program
            own, slopes = np.zeros((1, width)), np.zeros_like(derivatives[-1:])
            cpu = make_noisy_workspace(loaded.room, len(turns))
            run_tape(loaded.tape, sweeps, runs, readings, cpu, values[-1:], own, slopes)
            size = abs(readings.coefficients).sum()
            self._compare(found[-1, :width], own[0], size)
            if differentiate:
                rates = np.bincount(runs.variables, abs(runs.scales), values.shape[1])
                self._compare(found[-1, width:], slopes[0], size * rates)

    def _can_check(self, seconds: float, entries: int) -> bool:
        """Returns whether the CPU is to repeat a point, and if so counts its time as spent."""
        if seconds > self._check_seconds or entries > _CHECK_ENTRIES:
            return False
        self._check_seconds -= seconds
        return True

    def _prepare(self, simulator: Simulator) -> tuple[LoadedPlan, Workspace | None]:
        """Returns the program and, if it is new and the CPU is to check it, memory for that."""
        if simulator in self._programs:
            return self._programs[simulator], None
        reduced = simulator.reduced
        program = self._programs[simulator] = LoadedPlan(self._card, make_plan(reduced))
        # One point costs as much as a whole batch.
        seconds = batch_size(reduced) * predicted_seconds(reduced, simulator.term_count)
        entries = state_entries(reduced)
        if not self._can_check(seconds, entries):
            return program, None
        return program, make_workspace(entries, most_turns(reduced))

    def _keeping_norms(
        self,
        program: LoadedPlan,
        string_count: int,
        run: Callable[[slice], BatchResults],
        values: Floats,
    ) -> Floats:
        def checked(rows: slice) -> Floats:
            results, norms = run(rows)
            self._check_norms(program, norms, values[rows])
            return results

        return self._in_batches(program.bytes_per_point(string_count), checked, len(values))

    def _in_batches(self, point_bytes: int, run: Callable[[slice], Floats], total: int) -> Floats:
        """Returns the results for all points. They do not depend on how those are divided."""
        results, start = [], 0
        while start < total:
            count = min(max(self._usable_bytes // point_bytes, 1), total - start)
            try:
                results.append(run(slice(start, start + count)))
            except MemoryError:  # Another job has taken what was free.
                if count == 1:
                    raise
                self._usable_bytes = count // 2 * point_bytes
            else:
                start += count
        return np.vstack(results)

    def _check_norms(self, program: LoadedPlan, norms: Floats, values: Floats) -> None:
        tables = program.plan.tables
        expected = tables.initial @ tables.initial
        if (abs(norms - expected) <= _TOLERANCE).all():
            return
        # An undefined angle is the circuit's fault, and the simulator reports it.
        with np.errstate(all="ignore"):
            padded = np.column_stack([values, np.zeros(len(values))])
            angles = tables.angles[:, 0] + tables.angles[:, 1] * padded[:, tables.columns]
        self._compare(norms, np.where(np.isfinite(angles).all(axis=1), expected, np.nan), 1.0)

    def _compare(self, found: Floats, expected: Floats, scale: Floats | float) -> None:
        with np.errstate(all="ignore"):
            wrong = np.isfinite(expected) & ~(abs(found - expected) <= _TOLERANCE * scale)
        if wrong.any():
            raise QassayError(
                "backend_unavailable",
                f"The {self._card.description.name} failed a check: it gave {found[wrong][0]} "
                f"where {expected[wrong][0]} is right, so none of its numbers are used. Use the "
                "backend numpy, and please report this with the output of `qassay doctor`.",
            )


def _add_columns(table: Floats, columns: Integers, addends: Floats) -> None:
    """Does table[:, columns] += addends by slices, since that would take longer than the card."""
    starts = np.flatnonzero(np.diff(columns, prepend=-2) != 1)
    for start, end in pairwise([*starts, len(columns)]):
        table[:, columns[start] : columns[end - 1] + 1] += addends[:, start:end]
