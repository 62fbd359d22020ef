"""Reads a circuit, for the Lie analysis, as generators and fixed rotations in time order."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.circuit import Circuit
from qassay_engine.lie.binary import anticommutation_rows
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits, support_of

_MOST_CONTROLS = 10
# Their anticommutation graph takes 200 MB.
_MOST_ROTATIONS_COMPARED = 40_000
_LARGEST_JACOBIAN = 4_000_000
_ROUNDING = 1e-13


class TooLargeError(Exception):
    """The generators cannot be written down. The message says why."""


class FixedRotation(NamedTuple):
    """The rotation exp(-i angle axis / 2)."""

    axis: Pauli
    angle: float


LieStep = PauliSum | FixedRotation
"""A sum H of commuting strings stands for exp(-i t H / 2), with t free."""


def circuit_steps(lowered: LoweredCircuit, budget: TimeBudget) -> tuple[list[LieStep], str | None]:
    """Returns steps whose product can be any unitary that the rotations can be.

    Returns:
        The steps; and, if they can be more than the rotations can, why.

    Raises:
        TooLargeError: A gate has too many controls, or the circuit too many rotations.
        OutOfTimeError: The budget is spent.
    """
    circuit = lowered.circuit
    rotations = [part for rotation in lowered.rotations for part in _expand(rotation, circuit)]
    uses = Counter(r.angle.variable for r in rotations if r.angle.variable is not None)
    reason = None
    if not _vary_independently(list(uses), circuit):
        reason = (
            "Some angles are functions of the same parameters and may not vary independently, "
            "so each is given its own generator."
        )
    if max(uses.values(), default=1) == 1:
        groups = [[index] for index in range(len(rotations))]
    else:
        groups, split = _gather(rotations, axis_graph([r.axis for r in rotations], budget), budget)
        if split is not None:
            reason = (
                f"The rotations that share an angle with {circuit.gates[split].describe()} do not "
                "commute or cannot be brought together, so each gate is given its own generator."
            )
    return [step for group in groups for step in _merge([rotations[i] for i in group])], reason


def axis_graph(axes: Sequence[Pauli], budget: TimeBudget) -> list[int]:
    """Returns the anticommutation graph of the axes of a circuit's rotations."""
    if len(axes) > _MOST_ROTATIONS_COMPARED:
        raise TooLargeError(
            f"The circuit has {len(axes):,} rotations. With shared parameters or fixed "
            f"non-Clifford gates the limit is {_MOST_ROTATIONS_COMPARED:,}. Use fewer layers."
        )
    return anticommutation_rows(axes, support_of(axes).bit_length(), budget)


def _expand(rotation: Rotation, circuit: Circuit) -> list[Rotation]:
    if not rotation.controls:
        return [rotation] if rotation.axis != IDENTITY else []
    if len(rotation.controls) > _MOST_CONTROLS:
        raise TooLargeError(
            f"There are {len(rotation.controls)} controls on "
            f"{circuit.gates[rotation.gate_index].describe()}. The limit is {_MOST_CONTROLS}."
        )
    return rotation.without_controls()


def _vary_independently(variables: Sequence[int], circuit: Circuit) -> bool:
    """Whether their Jacobian is seen to have full rank, so that they fill an open set."""
    expressions = circuit.expressions
    nodes = [variable for variable in variables if variable >= expressions.parameter_count]
    if not nodes:
        return True
    needed = {p for node in nodes for p in expressions.parameters_of(Angle(0.0, 1.0, node))}
    free = sorted(needed - set(variables))
    if len(nodes) > len(free) or len(nodes) * expressions.variable_count > _LARGEST_JACOBIAN:
        return False
    rng = np.random.default_rng(0)
    for low, high in (0.2, 0.9), (1.1, 2.0), (0.0, math.tau):
        point = rng.uniform(low, high, (1, expressions.parameter_count))
        values = np.repeat(expressions.evaluate(point), len(nodes), axis=0)
        seeds = np.zeros_like(values)
        seeds[np.arange(len(nodes)), nodes] = 1
        jacobian = expressions.pull_back(values, seeds)[:, free]
        if np.isfinite(jacobian).all():
            singular = np.linalg.svd(jacobian, compute_uv=False)
            if singular[-1] > 1e-9 * max(1.0, singular[0]):
                return True
    return False


def _gather(
    rotations: Sequence[Rotation], rows: Sequence[int], budget: TimeBudget
) -> tuple[list[list[int]], int | None]:
    """Reorders commuting rotations so that those with one variable stand together.

    A group may go once every earlier rotation that anticommutes with a member has gone. Groups that
    wait for each other, or for themselves, are broken up into their gates.

    Returns:
        Groups of positions, in their new order; and the index of a gate that was split off, if any.
    """
    by_variable: dict[int, int] = {}
    for index, rotation in enumerate(rotations):
        if (variable := rotation.angle.variable) is not None:
            by_variable[variable] = by_variable.get(variable, 0) | 1 << index
    group_of = [
        1 << index if r.angle.variable is None else by_variable[r.angle.variable]
        for index, r in enumerate(rotations)
    ]
    groups, split = [], None
    pending = (1 << len(rotations)) - 1
    waiting: list[tuple[int, int]] = []
    waiting_members = 0
    while pending:
        budget.check("Reading the generators")
        wanted = waiting[-1][1] & pending if waiting else pending
        if not wanted:
            group, _ = waiting.pop()
            waiting_members ^= group
            pending ^= group
            groups.append(list(bits(group)))
            continue
        group = group_of[next(bits(wanted))]
        if not group & waiting_members:
            before = 0
            for index in bits(group):
                before |= rows[index] & (1 << index) - 1
            waiting.append((group, before))
            waiting_members |= group
            continue
        while waiting_members & group:
            stuck, _ = waiting.pop()
            waiting_members ^= stuck
            for piece in _pieces(stuck, rotations, rows):
                for index in bits(piece):
                    group_of[index] = piece
                if piece != stuck and split is None:
                    split = rotations[next(bits(stuck))].gate_index
    return groups, split


def _pieces(group: int, rotations: Sequence[Rotation], rows: Sequence[int]) -> Iterator[int]:
    """Splits a group into runs of consecutive, commuting rotations from one gate."""
    piece = 0
    for index in bits(group):
        follows = piece.bit_length() == index
        same_gate = follows and rotations[index - 1].gate_index == rotations[index].gate_index
        if piece and (not same_gate or rows[index] & piece):
            yield piece
            piece = 0
        piece |= 1 << index
    yield piece


def _merge(group: Sequence[Rotation]) -> list[LieStep]:
    """Returns commuting rotations with one variable as a generator, then what is left over.

    Offsets in proportion to the scales only shift the variable. Any others are fixed rotations.
    """
    if len(group) == 1:
        axis, angle = group[0].axis, group[0].angle
        return [
            FixedRotation(axis, angle.offset) if angle.variable is None else {axis: angle.scale}
        ]
    angles: dict[Pauli, list[Angle]] = {}
    for rotation in group:
        angles.setdefault(rotation.axis, []).append(rotation.angle)
    floor = _ROUNDING * max(abs(rotation.angle.scale) for rotation in group)
    scales = {axis: math.fsum(a.scale for a in own) for axis, own in angles.items()}
    offsets = {axis: math.fsum(a.offset for a in own) for axis, own in angles.items()}
    generator = {axis: scale for axis, scale in scales.items() if abs(scale) > floor}
    fixed: list[LieStep] = [
        FixedRotation(axis, offset) for axis, offset in offsets.items() if offset
    ]
    if not generator:
        return fixed
    largest = max(generator, key=lambda axis: abs(generator[axis]))
    shift = offsets[largest] / scales[largest]
    if all(abs(offsets[axis] - shift * scales[axis]) < _ROUNDING for axis in angles):
        return [generator]
    return [generator, *fixed]
