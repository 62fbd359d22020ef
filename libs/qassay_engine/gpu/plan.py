"""Schedules a reduced circuit's rotations into the tables that kernels.cu follows.

As on the CPU, the state is a real vector, and a *turn* rotates its pairs of entries (u, u ^ x) in
a direction given by the parity of u & z. A *sweep* is one launch and one pass over the card's
memory: each block copies a *tile*, a coset of the span of the sweep's x masks, to shared memory.
A *round* is one pass over the tile: each thread *holds* a coset of a smaller span in registers,
and applies all the round's turns to it.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qassay_engine.angles import Angle
from qassay_engine.arrays import Floats, Integers
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import Pauli, bits
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.spans import PauliGroup, Span
from qassay_engine.statevector.plan import initial_state, needs_complex
from qassay_engine.statevector.turns import turn_of

TILE_BITS = 12
"""Three blocks, each with a tile of the state and of its adjoint, fit an H100's multiprocessor."""

HELD_BITS = 5
"""A thread holds 32 entries of each, in 128 of its 168 registers."""

THREADS = 1 << TILE_BITS - HELD_BITS

COPY_BITS = 2
"""In a noisy sweep, a thread applies the matrix four times for each reading of its entries."""

_INDEX_BITS = 32
_WARP_BITS = 5
_BANK_BITS = 4
_SWEEP_LOOKAHEAD = 384
_ROUND_LOOKAHEAD = 48
# A turn that needs only a quarter of the state is cheaper in a smaller sweep.
_LEVELS_PER_SWEEP = 2

Table = NDArray[np.uint32]


class Sweep(NamedTuple):
    """The leading fields of the struct. The state has 2^outer_bits tiles once it is done."""

    first_round: int
    end_round: int
    first_turn: int
    turn_count: int
    outer_bits: int
    earlier_size: int  # Before it, the entries from here on are 0, and are not stored.


class CardTables(NamedTuple):
    """The arrays that go to the card. The first four hold the structs of those names."""

    sweeps: Table
    rounds: Table
    turns: Table
    controls: Table
    initial: Floats
    angles: Floats  # [turn]: the pairs turn by offset + scale · value.
    columns: Integers  # [turn]: the place of its variable in `GpuPlan.variables`, or -1.
    uses: Integers  # The turns that have a variable, by column.
    starts: Integers  # Where each column's begin.


class GpuPlan(NamedTuple):
    """A circuit whose state has `size` entries, and which reads only `variables`."""

    size: int
    variables: Integers
    sweeps: list[Sweep]
    tables: CardTables


class _PairTurn(NamedTuple):
    x: int
    z: int
    angle: Angle
    controls: tuple[tuple[int, bool], ...]  # (z, whether its parity must be odd)
    level: int
    strings: list[Pauli]


def make_plan(reduced: ReducedCircuit) -> GpuPlan:
    """Returns the plan. A state smaller than a tile is padded with zeros."""
    complex_state = needs_complex(reduced)
    state_bits = max(reduced.qubit_count + complex_state, TILE_BITS)
    # The last turns need the whole state, so sweeps are filled from the end.
    pending: deque[_PairTurn] = deque()
    for level, rotation in zip(reduced.levels, reduced.rotations, strict=True):
        pending.extendleft(_turns(rotation, max(level + complex_state, TILE_BITS), complex_state))
    groups = [_take_sweep(pending)]
    while pending:
        groups.append(_take_sweep(pending))

    builder = _GpuPlanBuilder(initial_state(reduced, complex_state), complex_state)
    for tile, turns in reversed(groups[1:]):
        builder.add_sweep(tile, turns, TILE_BITS)
    builder.add_sweep(*groups[0], state_bits)
    return builder.finish()


def _turns(rotation: Rotation, level: int, complex_state: bool) -> list[_PairTurn]:
    x, z, sign, _, controls, _ = turn_of(rotation, complex_state)
    strings = [Pauli(x, z), *(Pauli(z=mask) for mask, _ in controls)]
    # A turn may negate the entries that it acts on. Under controls that would show, so it is
    # done in two halves.
    count = 2 if controls else 1
    return [
        _PairTurn(x, z, rotation.angle.times(sign / 2 / count), controls, level, strings)
    ] * count


def _take_sweep(pending: deque[_PairTurn]) -> tuple[Span, list[_PairTurn]]:
    """Takes turns that are listed last first. Returns their span, and them in time order."""
    tile = Span()
    tile.pad_to(_WARP_BITS)  # So that a warp reads 256 consecutive bytes.
    top = pending[0].level if pending else 0

    def admit(turn: _PairTurn) -> bool:
        x = turn.x >> _WARP_BITS << _WARP_BITS
        return turn.level > top - _LEVELS_PER_SWEEP and _extend(tile, x, TILE_BITS)

    return tile, _take(pending, admit, _SWEEP_LOOKAHEAD)[::-1]


def _take(
    pending: deque[_PairTurn], admit: Callable[[_PairTurn], bool], lookahead: int
) -> list[_PairTurn]:
    """Removes the turns that can move to the front and are admitted, at most one for a thread."""
    taken: list[_PairTurn] = []
    skipped: list[_PairTurn] = []
    passed = PauliGroup(_INDEX_BITS)
    while pending and len(skipped) < lookahead and len(taken) < THREADS:
        turn = pending.popleft()
        if all(map(passed.commutes_with, turn.strings)) and admit(turn):
            taken.append(turn)
        else:
            skipped.append(turn)
            for string in turn.strings:
                passed.add(string)
    pending.extendleft(reversed(skipped))
    return taken


def _extend(span: Span, vector: int, most_bits: int) -> bool:
    """Adds a vector to the span if there is room, and returns whether the span now has it."""
    if len(span.basis) < most_bits:
        span.add(vector)
    return span.coordinates(vector) is not None


class _GpuPlanBuilder:
    def __init__(self, initial: Floats, complex_state: bool) -> None:
        self._initial, self._complex_state = initial, complex_state
        self._size = len(initial)
        self._sweeps: list[Sweep] = []
        self._bases: list[list[int]] = []
        self._rounds: list[list[int]] = []
        self._turns: list[list[int]] = []
        self._controls: list[list[int]] = []
        self._angles: list[Angle] = []

    def add_sweep(self, tile: Span, turns: list[_PairTurn], least_bits: int) -> None:
        widths = [least_bits, self._size.bit_length() - 1, *(t.x.bit_length() for t in turns)]
        size = 1 << max(widths)
        tile.pad_to(TILE_BITS)
        basis = tile.basis + [1 << bit for bit in bits(size - 1 & ~tile.pivots)]
        first_round, first_turn = len(self._rounds), len(self._turns)
        pending = deque(turn._replace(x=_coordinates(tile, turn.x)) for turn in turns)
        while pending:
            self._add_round(pending, basis, first_turn)
        outer_bits = len(basis) - TILE_BITS
        self._sweeps.append(
            Sweep(first_round, len(self._rounds), first_turn, len(turns), outer_bits, self._size)
        )
        self._bases.append(basis + [0] * (_INDEX_BITS - len(basis)))
        self._size = size

    def finish(self) -> GpuPlan:
        driven = np.array([-1 if a.variable is None else a.variable for a in self._angles], int)
        variables = np.unique(driven[driven >= 0])
        columns = np.where(driven >= 0, np.searchsorted(variables, driven), -1)
        uses = np.argsort(columns, kind="stable")
        sweeps = [[*sweep, *basis] for sweep, basis in zip(self._sweeps, self._bases, strict=True)]
        tables = CardTables(
            sweeps=np.array(sweeps, np.uint32),
            rounds=np.array(self._rounds, np.uint32),
            turns=np.array(self._turns, np.uint32),
            controls=np.array(self._controls, np.uint32),
            initial=self._initial,
            angles=np.array([(a.offset, a.scale) for a in self._angles], float).reshape(-1, 2),
            columns=columns,
            uses=uses,
            starts=np.searchsorted(columns[uses], np.arange(len(variables) + 1)),
        )
        return GpuPlan(self._size, variables, self._sweeps, tables)

    def _add_round(self, pending: deque[_PairTurn], basis: list[int], first_turn: int) -> None:
        """Takes turns whose x is in the tile's coordinates. A controlled one goes alone."""
        held = Span()
        held.add(int(self._complex_state))  # Every diagonal turn needs it.
        first, first_control = len(self._turns) - first_turn, len(self._controls)

        def admit(turn: _PairTurn) -> bool:
            return not turn.controls and _extend(held, turn.x, HELD_BITS)

        if pending[0].controls:
            taken = [pending.popleft()]
            self._controls += [[_parities(z, basis), odd] for z, odd in taken[0].controls]
        else:
            taken = _take(pending, admit, _ROUND_LOOKAHEAD)
        held.pad_to(HELD_BITS)
        for turn in taken:
            z = _parities(turn.z, basis)
            held_x = 0 if turn.controls else _coordinates(held, turn.x)
            self._turns.append([turn.x, z, held_x, _SIGNS[_parities(z, held.basis)]])
            self._angles.append(turn.angle)
        ranges = [first, first + len(taken), first_control, len(self._controls)]
        self._rounds.append([*ranges, *_thread_vectors(held.basis), *held.basis])


def _thread_vectors(held: list[int]) -> list[int]:
    """Completes a basis of the tile, so that 16 neighbouring threads never share a bank."""
    span = Span()
    for vector in held:
        span.add(vector)
    high = [1 << bit for bit in range(_BANK_BITS, TILE_BITS)]
    for bit in range(_BANK_BITS):
        next(vector for vector in (0, *high) if span.add(vector | 1 << bit))
    span.pad_to(TILE_BITS)
    return span.basis[len(held) :]


def _coordinates(span: Span, vector: int) -> int:
    coordinates = span.coordinates(vector)
    assert coordinates is not None
    return coordinates


def _parities(z: int, vectors: Sequence[int]) -> int:
    """Returns the mask of the vectors that have odd parity under z."""
    return sum(((z & vector).bit_count() & 1) << bit for bit, vector in enumerate(vectors))


_SIGNS = [_parities(z, range(1 << HELD_BITS)) for z in range(1 << HELD_BITS)]
