"""Evaluates observables on a noisy circuit, whole or by light cones, at many parameter points."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from qassay_engine.angle_checks import check_results
from qassay_engine.arrays import Floats, Integers
from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.noise import tapes
from qassay_engine.noise.cones import NoisyCones
from qassay_engine.noise.fusion import fuse
from qassay_engine.noise.kernels import NoisyWorkspace, make_noisy_workspace, run_tape
from qassay_engine.noise.operations import operations_of, oversized_gate
from qassay_engine.noise.ordering import Schedule, schedule
from qassay_engine.noise.program import Program, compile_program
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import GpuBatches

MAX_NOISY_QUBITS = 13
"""The most qubits that a noisy state may hold at once. It then takes 512 MiB."""

# Splits are compared at this many points. Planning a cone takes this much Python time for each
# of its stages, and a string may join one of the latest few cones.
_NOMINAL_POINTS = 200
_PLANNING_SECONDS = 2e-4
_RECENT_CONES = 8
_LEAST_SAVED_SECONDS = 0.1

TOO_WIDE = "The noisy state cannot be simulated"

_SECONDS_PER_POINT = 2e-7
_BATCH_SECONDS = 0.02
_BATCH_FLOATS = 1 << 21
_NO_DERIVATIVES = np.zeros((0, 0))


class NoisyDeviceWorkspace(Protocol):
    """Memory on a GPU, with its own way to follow a program."""

    def run_noisy(
        self, program: Program, seconds: float, values: Floats, results: Floats, derivatives: Floats
    ) -> None: ...


AnyNoisyWorkspace = NoisyWorkspace | NoisyDeviceWorkspace


def too_wide_text(obstacle: str | None) -> str:
    """Returns the refusal of a noisy state, with what can be done about it."""
    return (
        f"{TOO_WIDE}: {obstacle}. Use fewer layers, a more local observable, or fewer qubits: up "
        f"to {MAX_NOISY_QUBITS - 1} nearly always fit."
    )


class NoisySimulator:
    """Some observables on a noisy circuit. Threads may share it, each with its own workspace.

    Args:
        lowered: From `lower(circuit, [CHANNEL])`.
        observables: Their constant terms are left out of every result.
        switches: See `operations_of`.

    Attributes:
        parts: A schedule for each state that is simulated. This is the cheapest split that was
            found, which does not depend on the number of points.
    """

    def __init__(
        self,
        lowered: LoweredCircuit,
        observables: Sequence[PauliSum],
        switches: dict[int, int] | None = None,
    ) -> None:
        self._circuit: Circuit = lowered.circuit
        self._observables = observables
        self._variable_count = lowered.circuit.expressions.variable_count + len(switches or {})
        self._oversized = oversized_gate(lowered)
        self._gradient_tapes: dict[int, list[Integers]] = {}
        self.parts: list[Schedule] = []
        if not self._oversized:
            cones = NoisyCones(operations_of(lowered, switches), lowered.circuit.qubit_count)
            strings = dict.fromkeys(p for terms in observables for p in terms if p != IDENTITY)
            self.parts = _cheapest_split(cones, list(filter(cones.may_be_nonzero, strings)))

    @cached_property
    def width(self) -> int:
        """The most qubits in any one state. Two qubits with one letter besides I count as one."""
        if self._oversized:
            return len(self._oversized.all_qubits)
        return max((-(-part.peak_bits // 2) for part in self.parts), default=0)

    @property
    def index_bits(self) -> int:
        """The most bits in the index of a state's entry."""
        return 2 * self.width

    @cached_property
    def seconds(self) -> float:
        """The predicted time of one gradient. A value takes about a third of that."""
        if self._oversized:
            return math.inf
        return _SECONDS_PER_POINT + sum(part.seconds for part in self.parts)

    @property
    def obstacle(self) -> str | None:
        """A clause that says why it cannot run, or None if it can."""
        if self._oversized:
            return f"{self._oversized.describe()} acts on {self.width} qubits at once"
        if self.width > MAX_NOISY_QUBITS:
            return f"it needs {self.width} qubits at once, and holds at most {MAX_NOISY_QUBITS}"
        return None

    def too_wide_error(self) -> QassayError:
        return QassayError("too_many_qubits", too_wide_text(self.obstacle))

    def batches(
        self, shared_bytes: int, resources: Resources, *, derivatives: bool = True
    ) -> "NoisyBatches":
        """Plans the threads and memory for `run`.

        Args:
            shared_bytes: What the caller will allocate for the points and results.
            derivatives: Whether the workspaces must have room for derivatives.

        Raises:
            QassayError: `too_many_qubits` or `out_of_memory`. No state is allocated by then.
        """
        if self.obstacle:
            raise self.too_wide_error()
        programs = self._programs
        if derivatives:
            sizes = [tapes.gradient_floats(program.steps) for program in programs]
        else:
            sizes = [(tapes.value_floats(program.steps),) * 2 for program in programs]
        least, most = map(max, zip((1, 1), *sizes, strict=True))
        floats_per_point = 3 * self._variable_count + len(self._observables)
        seconds = self.seconds / max(len(programs), 1) ** 0.5
        size = max(int(min(_BATCH_SECONDS / seconds, _BATCH_FLOATS / floats_per_point, 256)), 1)
        other_floats = size * floats_per_point + 80 * self._turn_count
        shared_bytes += sum(table.nbytes for program in programs for table in program.sweeps)
        resources = resources.fitting(
            shared_bytes=shared_bytes,
            thread_bytes=8 * (least + other_floats),
            advice="Use fewer qubits or samples, or a machine with more memory.",
        )
        room = (resources.memory_bytes - shared_bytes) // (8 * resources.thread_count)
        arena_floats = min(most, room - other_floats)
        if derivatives:
            self._tapes(arena_floats)  # Written once here, and not by every thread.
        on_gpu = GpuBatches(self.index_bits, self.seconds, floats_per_point + 32 * self._turn_count)
        return NoisyBatches(arena_floats, self._turn_count, size, resources, on_gpu)

    def run(
        self, work: AnyNoisyWorkspace, values: Floats, derivatives: Floats | None = None
    ) -> Floats:
        """Returns expectations[point, observable] at values[point, variable].

        Args:
            derivatives: If given, derivatives[point, variable] gains those of the results' sum.

        Raises:
            QassayError: `invalid_angle` if an angle is undefined at a point.
            ValueError: The workspace or the values were made for something smaller.
        """
        if values.shape[1] != self._variable_count:
            raise ValueError(f"Expected {self._variable_count} variables, got {values.shape[1]}.")
        values = np.ascontiguousarray(values, float)
        results = np.zeros((len(values), len(self._observables)))
        out = _NO_DERIVATIVES if derivatives is None else derivatives
        if isinstance(work, NoisyWorkspace):
            chosen = self._value_tapes if derivatives is None else self._tapes(len(work.arena))
            if len(work.arena) < self._value_floats or len(work.turns) < self._turn_count:
                raise ValueError("The workspace is too small. Take it from this plan's `batches`.")
            for tape, (_, sweeps, runs, readings, *_) in zip(chosen, self._programs, strict=True):
                run_tape(tape, sweeps, runs, readings, work, values, results, out)
        else:
            for part, program in zip(self.parts, self._programs, strict=True):
                work.run_noisy(program, part.seconds, values, results, out)
        turns = (turn for program in self._programs for turn in program.turns)
        return check_results(results, self._circuit, turns, values)

    @cached_property
    def _programs(self) -> list[Program]:
        if self.obstacle:
            raise self.too_wide_error()
        return [compile_program(part, self._observables) for part in self.parts]

    @cached_property
    def _value_floats(self) -> int:
        return max((tapes.value_floats(program.steps) for program in self._programs), default=1)

    @cached_property
    def _turn_count(self) -> int:
        return max((len(program.turns) for program in self._programs), default=0)

    @cached_property
    def _value_tapes(self) -> list[Integers]:
        return [tapes.value_tape(program.steps) for program in self._programs]

    def _tapes(self, arena_floats: int) -> list[Integers]:
        if arena_floats not in self._gradient_tapes:
            parts = [program.steps for program in self._programs]
            if any(arena_floats < tapes.gradient_floats(steps)[0] for steps in parts):
                raise ValueError("The workspace has no room for derivatives.")
            written = [tapes.gradient_tape(steps, arena_floats) for steps in parts]
            self._gradient_tapes[arena_floats] = written
        return self._gradient_tapes[arena_floats]


class NoisyBatches:
    """A division of work into batches of points, as `statevector.batches.Batches` is."""

    def __init__(
        self,
        arena_floats: int,
        turn_count: int,
        size: int,
        resources: Resources,
        on_gpu: GpuBatches,
    ) -> None:
        self._arena_floats, self._turn_count = arena_floats, turn_count
        self._size, self._resources, self._on_gpu = size, resources, on_gpu

    def workspace(self) -> NoisyWorkspace:
        """Returns one thread's memory. A loop that calls on few points at a time keeps one."""
        return make_noisy_workspace(self._arena_floats, self._turn_count)

    def run(
        self, task: Callable[[AnyNoisyWorkspace, slice], None], count: int, activity: str
    ) -> None:
        """Calls `task` on slices that cover `count` points, each with its thread's workspace."""
        if self._on_gpu.is_taken(count, self._resources):
            self._on_gpu.run(task, count, activity, self._resources)
            return
        local = threading.local()
        size = max(min(self._size, -(-count // self._resources.thread_count)), 1)

        def run_one(start: int) -> None:
            if not hasattr(local, "work"):
                local.work = self.workspace()
            task(local.work, slice(start, min(start + size, count)))

        for _ in self._resources.map(run_one, range(0, count, size), activity):
            pass


def _cheapest_split(cones: NoisyCones, strings: list[Pauli]) -> list[Schedule]:
    """Returns one schedule for all the strings, or one for each cone if that is cheaper."""

    def plan(some: list[Pauli]) -> Schedule:
        return schedule(fuse(cones.trace(some)), some)

    def price(part: Schedule) -> float:
        if part.peak_bits > 2 * MAX_NOISY_QUBITS:
            return math.inf
        return _NOMINAL_POINTS * part.seconds + _PLANNING_SECONDS * len(part.stages)

    if not strings:
        return []
    groups = _by_support(strings)
    # A cone in the middle of a device tends to be the widest, and so settles the matter soonest.
    groups = groups[len(groups) // 2 :] + groups[: len(groups) // 2]
    first = plan(groups[0])
    if len(groups) == 1 or math.isinf(price(first)):
        return [first]
    whole, parts = plan(strings), [first]
    seconds_left = price(whole) - price(first)
    for members in groups[1:]:
        if seconds_left < _LEAST_SAVED_SECONDS:
            break
        parts.append(plan(members))
        if math.isinf(price(parts[-1])):
            return [min(whole, parts[-1], key=lambda part: part.peak_bits)]
        seconds_left -= price(parts[-1])
    return [whole] if seconds_left < _LEAST_SAVED_SECONDS else parts


def _by_support(strings: list[Pauli]) -> list[list[Pauli]]:
    """Groups each string with a recent one that acts on all its qubits, if there is one."""
    groups: list[list[Pauli]] = []
    for pauli in sorted(strings, key=lambda p: (p.support.bit_length(), -p.support.bit_count())):
        for members in groups[-_RECENT_CONES:]:
            if not pauli.support & ~members[0].support:
                members.append(pauli)
                break
        else:
            groups.append([pauli])
    return groups
