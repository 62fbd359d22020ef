"""Lays a schedule's states out in memory, and tabulates its matrices for the kernels.

Each bit of a state's index belongs to one qubit. A vector's lanes take the lowest bits, so a step
can use vectors only if it leaves those alone. Before one that would not, a copy moves the bits
that are needed last into their place.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.noise.cones import bit_count
from qassay_engine.noise.kernels import SLOTS, Readings, Runs, Sweep, Sweeps
from qassay_engine.noise.operations import Turn
from qassay_engine.noise.ordering import Schedule, Stage
from qassay_engine.noise.transfers import Letters
from qassay_engine.pauli import Pauli, PauliSum, bits
from qassay_engine.statevector.vectors import LANES

_LANE_BITS = LANES.bit_length() - 1
# _DIGITS[letters, letter] is the place of a letter among a set of them.
_DIGITS = np.bitwise_count(np.arange(16)[:, None] & (1 << np.arange(4)) - 1).astype(np.int64)

_Bit = tuple[int, int]
"""A qubit, and 0 or 1 for the lower or the higher bit of its digit."""


class Step(NamedTuple):
    """Step k takes state k to state k + 1 by sweep 2k. Sweep 2k + 1 is its transpose.

    Attributes:
        size: The entries of the state that it makes.
        varies: Whether it depends on an angle.
        traces: Whether it ignores some entries of the state that it is given.
        readings: The readings to take from the state that it makes.
    """

    size: int
    varies: bool
    traces: bool
    readings: range = range(0)


class Program(NamedTuple):
    """All that the kernels need to evaluate some observables on one cone, but for a tape.

    Attributes:
        strides: For each sweep, each idle bit's strides in the source and in the target.
    """

    steps: list[Step]
    sweeps: Sweeps
    runs: Runs
    readings: Readings
    turns: list[Turn]
    strides: list[list[tuple[int, int]]]


def compile_program(schedule: Schedule, observables: Sequence[PauliSum]) -> Program:
    """Returns a program whose result k sums the terms of observables[k] that the schedule reads."""
    uses = defaultdict(list)
    for output, observable in enumerate(observables):
        for pauli, coefficient in observable.items():
            uses[pauli].append((output, coefficient))
    compiler = _Compiler(schedule.stages)
    readings: list[tuple[int, int, float]] = []
    for stage in schedule.stages:
        compiler.apply(stage)
        first = len(readings)
        for pauli in stage.strings:
            index = compiler.index_of(pauli)
            readings += [(index, output, coefficient) for output, coefficient in uses[pauli]]
        compiler.steps[-1] = compiler.steps[-1]._replace(readings=range(first, len(readings)))
        compiler.trace_out(stage.traced)
    turns = [turn for run in compiler.runs for turn in run]
    runs = Runs(
        np.cumsum([0, *map(len, compiler.runs)]),
        np.array([turn.matrices for turn in turns], float).reshape(-1, 3, SLOTS),
        np.array([turn.angle.offset for turn in turns], float),
        np.array([turn.angle.scale for turn in turns], float),
        np.array([turn.angle.variable for turn in turns], np.int64),
    )
    indices, outputs, coefficients = map(np.array, zip(*readings, strict=True))
    found = Readings(indices, outputs, coefficients.astype(float))
    tables = compiler.tables
    return Program(compiler.steps, tables.finish(), runs, found, turns, tables.strides)


class _Matrix(NamedTuple):
    """Entries of a matrix, with rows and columns numbered by the bits that it acts on."""

    key: object  # Equal for equal matrices.
    rows: Integers
    columns: Integers
    slots: Integers
    weights: Floats


class _Compiler:
    """Follows the layout of the state from stage to stage."""

    def __init__(self, stages: list[Stage]) -> None:
        self.steps: list[Step] = []
        self.runs: list[tuple[Turn, ...]] = []
        self.tables = _Tables()
        self._layout: list[_Bit | None] = []  # From the lowest bit. None marks one traced out.
        self._letters: dict[int, int] = {}
        self._matrices: dict[object, _Matrix] = {}
        self._uses: defaultdict[int, deque[int]] = defaultdict(deque)
        for position, (operation, _, traced) in enumerate(stages):
            for qubit in (*operation.qubits, *traced):
                self._uses[qubit].append(position)

    def apply(self, stage: Stage) -> None:
        qubits, transfer, turns, inputs, outputs = stage.operation
        taken, made = _bits_of(qubits, inputs), _bits_of(qubits, outputs)
        idle = [bit for bit in self._layout if bit and bit not in taken]
        if self._layout[:_LANE_BITS] != idle[:_LANE_BITS] and len(idle) > _LANE_BITS:
            self._move_to_lanes(self._latest_first(idle)[:_LANE_BITS])
            idle = [bit for bit in self._layout if bit and bit not in taken]
        for qubit in qubits:
            self._uses[qubit].popleft()
        if len(idle) >= _LANE_BITS and self._layout[:_LANE_BITS] == idle[:_LANE_BITS]:
            layout = idle[: _LANE_BITS + 2] + made + idle[_LANE_BITS + 2 :]
        else:
            layout = self._latest_first(idle + made)
        if (key := (transfer, inputs, outputs)) not in self._matrices:
            rows, columns = _packed(transfer.rows, outputs), _packed(transfer.columns, inputs)
            self._matrices[key] = _Matrix(key, rows, columns, transfer.slots, transfer.weights)
        if turns:
            self.runs.append(turns)
        self._add_step(
            self._matrices[key], taken, made, layout, SLOTS * len(self.runs) * bool(turns)
        )
        self._letters.update(zip(qubits, outputs, strict=True))

    def index_of(self, pauli: Pauli) -> int:
        """Returns where the present state holds a string's expectation."""
        index = 0
        for qubit in bits(pauli.support):
            digit = int(_DIGITS[self._letters[qubit], pauli.letter_at(qubit)])
            index += sum(1 << self._layout.index((qubit, bit)) for bit in bits(digit))
        return index

    def trace_out(self, qubits: list[int]) -> None:
        """Makes later steps look only at the strings that have I on these qubits."""
        self._layout = [None if not bit or bit[0] in qubits else bit for bit in self._layout]

    def _latest_first(self, some_bits: list[_Bit]) -> list[_Bit]:
        def next_use(bit: _Bit) -> int:
            return self._uses[bit[0]][0] if self._uses[bit[0]] else 0

        return sorted(some_bits, key=next_use, reverse=True)

    def _move_to_lanes(self, lanes: list[_Bit]) -> None:
        others = [bit for bit in self._layout if bit and bit not in lanes]
        # Each block of the copy covers the old lanes and the new, and so whole cache lines.
        moved = lanes + [bit for bit in others if bit in self._layout[:_LANE_BITS]]
        indices = np.arange(1 << len(moved))
        copy = _Matrix(len(moved), indices, indices, 0 * indices, np.ones(len(indices)))
        self._add_step(copy, moved, moved, lanes + others, 0)

    def _add_step(
        self, matrix: _Matrix, taken: list[_Bit], made: list[_Bit], layout: list[_Bit], slot: int
    ) -> None:
        before = {bit: 1 << place for place, bit in enumerate(self._layout) if bit}
        after = {bit: 1 << place for place, bit in enumerate(layout)}
        idle = [(stride, after[bit]) for bit, stride in before.items() if bit not in taken]
        sources, targets = tuple(before[bit] for bit in taken), tuple(after[bit] for bit in made)
        self.tables.add(matrix, sources, targets, idle, slot)
        transpose = matrix._replace(key=(matrix.key,), rows=matrix.columns, columns=matrix.rows)
        self.tables.add(transpose, targets, sources, [pair[::-1] for pair in idle], slot)
        self.steps.append(Step(1 << len(layout), bool(slot), None in self._layout))
        self._layout = list(layout)


class _Tables:
    """Collects `Sweeps`. Sweeps with equal entries at equal offsets share them."""

    def __init__(self) -> None:
        self.strides: list[list[tuple[int, int]]] = []
        self._headers: list[Sweep] = []
        self._rows: list[Integers] = []
        self._entries: list[Integers] = []
        self._weights: list[Floats] = []
        self._jumps: list[tuple[int, int]] = []
        self._row_count = self._entry_count = 0
        self._first_rows: dict[object, int] = {}

    def add(
        self,
        matrix: _Matrix,
        sources: tuple[int, ...],
        targets: tuple[int, ...],
        idle: list[tuple[int, int]],
        first_slot: int,
    ) -> None:
        """Adds a sweep, given the strides of the matrix's bits and of the idle ones."""
        if (key := (matrix.key, sources, targets)) not in self._first_rows:
            self._first_rows[key] = self._row_count
            self._add_entries(matrix, sources, targets)
        self.strides.append(idle)
        uses_vectors = idle[:_LANE_BITS] == [(1 << bit, 1 << bit) for bit in range(_LANE_BITS)]
        idle = idle[_LANE_BITS:] if uses_vectors else idle
        near, far = [*idle, (0, 0), (0, 0)][:2]
        first_row = self._first_rows[key]
        self._headers.append(
            Sweep(
                uses_vectors=uses_vectors,
                first_row=first_row,
                end_row=first_row + (1 << len(targets)),
                first_slot=first_slot,
                block_count=1 << len(idle[2:]),
                first_jump=len(self._jumps),
                source_near=near[0],
                source_far=far[0],
                target_near=near[1],
                target_far=far[1],
            )
        )
        source_back = target_back = 0
        for source, target in [*idle[2:], (0, 0)]:
            self._jumps.append((source - source_back, target - target_back))
            source_back, target_back = source_back + source, target_back + target

    def finish(self) -> Sweeps:
        return Sweeps(
            np.array(self._headers, np.int64),
            np.concatenate(self._rows),
            np.concatenate(self._entries),
            np.concatenate(self._weights),
            np.array(self._jumps, np.int64),
        )

    def _add_entries(
        self, matrix: _Matrix, sources: tuple[int, ...], targets: tuple[int, ...]
    ) -> None:
        order = np.argsort(matrix.rows, kind="stable")
        counts = np.bincount(matrix.rows, minlength=1 << len(targets))
        ends = self._entry_count + np.cumsum(counts)
        self._rows.append(np.column_stack([_offsets(targets), ends - counts, ends]))
        offsets = _offsets(sources)[matrix.columns[order]]
        self._entries.append(np.column_stack([offsets, matrix.slots[order]]))
        self._weights.append(matrix.weights[order])
        self._row_count += len(counts)
        self._entry_count += len(order)


def _bits_of(qubits: tuple[int, ...], letters: Letters) -> list[_Bit]:
    pairs = zip(qubits, letters, strict=True)
    return [(qubit, bit) for qubit, own in pairs for bit in range(bit_count(own))]


def _packed(indices: Integers, letters: Letters) -> Integers:
    """Renumbers strings so that each qubit takes only the bits that its letters need."""
    packed, shift = np.zeros_like(indices), 0
    for k, own in enumerate(letters):
        packed |= _DIGITS[own, indices >> 2 * k & 3] << shift
        shift += bit_count(own)
    return packed


def _offsets(strides: tuple[int, ...]) -> Integers:
    """Returns the sum of each subset of the strides, in the order of the subsets' masks."""
    offsets = np.zeros(1 << len(strides), np.int64)
    for bit, stride in enumerate(strides):
        offsets[1 << bit : 2 << bit] = offsets[: 1 << bit] + stride
    return offsets
