"""Splits a circuit into a hashable shape and its numbers, to store and compare it cheaply."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import (
    Barrier,
    CircuitInstruction,
    Clbit,
    Delay,
    Gate,
    Instruction,
    Measure,
    QuantumCircuit,
    Reset,
)
from qiskit.circuit.library import MCXGate, UnitaryGate

from qsolve._circuits.library import EVOLUTION, as_evolution, from_recipe
from qsolve._circuits.portable import BLOCK_SUFFIX, STANDARD_GATES, portable

Floats = NDArray[np.float64]

# The gates exp(-i angle G) whose angles do not count as part of a device circuit's shape.
ROTATIONS = frozenset(("rx", "ry", "rz", "p", "u1", "crx", "cry", "crz", "cp", "rxx", "ryy", "rzz"))
_MCX_BLOCK = re.compile(rf"mcx(?:_o(\d{{1,50}}))?{BLOCK_SUFFIX}")


class ShapeStep(NamedTuple):
    """One operation without its numbers.

    Attributes:
        name: A standard name, or `unitary`, `mcx`, `if_else` or `block`.
        width: How many of the circuit's numbers are its own, those of its bodies included.
        bodies: A block's definition, or the branches of an `if_else`.
        detail: A delay's length and unit, a condition's bits and value, the controls' state, or
            the `recipe` of the library gate that a block stands for.
    """

    name: str
    qubits: tuple[int, ...]
    clbits: tuple[int, ...] = ()
    width: int = 0
    bodies: tuple["Shape", ...] = ()
    detail: Any = None


class Shape(NamedTuple):
    """A circuit without its numbers, and without the names of its blocks and registers."""

    qubit_count: int
    clbit_count: int
    steps: tuple[ShapeStep, ...]


class SplitCircuit(NamedTuple):
    """A circuit of standard gates, measurements and barriers that is already `split`.

    Attributes:
        empty: A circuit with only its bits and registers.
    """

    shape: Shape
    numbers: Floats
    empty: QuantumCircuit


# Equal steps are one object, so a shape costs a pointer per operation.
_step = functools.lru_cache(maxsize=1 << 15)(ShapeStep)


def split(circuit: QuantumCircuit) -> tuple[Shape, Floats]:
    """Returns a portable circuit's shape, and its angles and matrix entries in time order."""
    numbers: list[float] = []
    return _shape(circuit, numbers), np.array(numbers, dtype=float)


def _shape(circuit: QuantumCircuit, numbers: list[float]) -> Shape:
    qubit = {bit: index for index, bit in enumerate(circuit.qubits)}.__getitem__
    clbit = {bit: index for index, bit in enumerate(circuit.clbits)}.__getitem__
    steps = []
    for item in circuit.data:
        name, qubits = item.name, tuple(map(qubit, item.qubits))
        if item.is_standard_gate():
            angles = item.params
            numbers += angles
            steps.append(_step(name, qubits, (), len(angles)))
            continue
        start = len(numbers)
        bodies: tuple[Shape, ...] = ()
        detail = None
        if name == "unitary":
            matrix = np.ascontiguousarray(item.operation.params[0], complex)
            numbers += matrix.view(float).ravel().tolist()
        elif name == "delay":
            detail = (item.operation.duration, item.operation.unit)
        elif name == "if_else":
            bits, value = item.operation.condition
            detail = (tuple(map(clbit, [bits] if isinstance(bits, Clbit) else bits)), int(value))
            bodies = tuple(_shape(body, numbers) for body in item.operation.blocks)
        elif name not in ("measure", "reset", "barrier"):
            name, bodies, detail = _block(item.operation, numbers)
        clbits = tuple(map(clbit, item.clbits))
        steps.append(_step(name, qubits, clbits, len(numbers) - start, bodies, detail))
    return Shape(circuit.num_qubits, circuit.num_clbits, tuple(steps))


def _block(block: Instruction, numbers: list[float]) -> tuple[str, tuple[Shape, ...], Any]:
    """Describes a block. One that truly is Qiskit's MCX or another library gate counts as that.

    Aer runs MCX in one step and the transpiler borrows idle qubits for it, and its definition
    allows neither.
    """
    own: list[float] = []
    body = _shape(block.definition, own)
    controls = block.num_qubits - 1
    if (named := _MCX_BLOCK.fullmatch(block.name)) and 3 <= controls <= 32:
        state = int(named[1] or 2**controls - 1)
        if state < 2**controls and (body, own) == _mcx_definition(controls, state):
            return "mcx", (), state
    numbers += own
    name = block.name.removesuffix(BLOCK_SUFFIX)
    is_library_gate = name == EVOLUTION or (
        name.endswith("]") and (body, own) == _library_definition(name, block.num_qubits)
    )
    return "block", (body,), name if is_library_gate else None


@functools.lru_cache(maxsize=256)
def _library_definition(name: str, width: int) -> tuple[Shape, list[float]] | None:
    if (gate := from_recipe(name)) is None or gate.num_qubits != width:
        return None
    numbers: list[float] = []
    return _shape(portable(gate.definition), numbers), numbers


@functools.lru_cache(maxsize=64)
def _mcx_definition(controls: int, state: int) -> tuple[Shape, list[float]]:
    numbers: list[float] = []
    return _shape(portable(MCXGate(controls, ctrl_state=state).definition), numbers), numbers


def with_slices(shape: Shape) -> Iterator[tuple[ShapeStep, slice]]:
    """Yields each step with the place of its numbers."""
    start = 0
    for step in shape.steps:
        yield step, slice(start, start + step.width)
        start += step.width


def step_names(shape: Shape) -> set[str]:
    """Returns the names of the steps, at any depth."""
    steps = set(shape.steps)
    return {step.name for step in steps}.union(
        *(step_names(b) for step in steps for b in step.bodies)
    )


def restored(circuit: QuantumCircuit, shape: Shape, numbers: Floats) -> QuantumCircuit:
    """Returns a copy of a circuit that was `split`, with Qiskit's library gates where it can."""
    if has_library_gates(shape) and "if_else" not in step_names(shape):
        return build(shape, numbers, like=circuit)
    return circuit.copy()


def has_library_gates(shape: Shape) -> bool:
    """Returns whether `build` gives any gate of Qiskit's library in place of a block."""
    return any(
        step.name == "mcx"
        or (step.name == "block" and (step.detail or has_library_gates(step.bodies[0])))
        for step in set(shape.steps)
    )


def build(shape: Shape, numbers: Floats, like: QuantumCircuit | None = None) -> QuantumCircuit:
    """Undoes `split` for a shape without `if_else`, on the bits and registers of `like`."""
    circuit = (
        QuantumCircuit(shape.qubit_count, shape.clbit_count)
        if like is None
        else like.copy_empty_like()
    )
    qubits, clbits = list(circuit.qubits), list(circuit.clbits)
    angles = numbers.tolist()
    for step, place in with_slices(shape):
        wires = [qubits[q] for q in step.qubits]
        if gate := STANDARD_GATES.get(step.name):
            # Several times quicker than making a Python object for the gate.
            item = CircuitInstruction.from_standard(gate._standard_gate, wires, angles[place])
        else:
            bits = [clbits[c] for c in step.clbits]
            item = CircuitInstruction(operation(step, numbers[place]), wires, bits)
        circuit._append(item)
    return circuit


def operation(step: ShapeStep, numbers: Floats) -> Instruction:
    """Returns the operation of a step that is not a standard gate, given its own numbers."""
    width = len(step.qubits)
    match step.name:
        case "measure":
            return Measure()
        case "reset":
            return Reset()
        case "barrier":
            return Barrier(width)
        case "delay":
            return Delay(*step.detail)
        case "mcx":
            return MCXGate(width - 1, ctrl_state=step.detail)
        case "unitary":
            return UnitaryGate(numbers.view(complex).reshape(2**width, -1), check_input=False)
    (body,) = step.bodies
    if step.detail == EVOLUTION and not step.clbits:
        if (evolution := as_evolution(build(body, numbers))) is not None:
            return evolution
    elif step.detail and (gate := from_recipe(step.detail)) is not None:
        return gate
    if step.clbits or step_names(body) & {"reset", "barrier", "delay"}:
        block = Instruction("steps" + BLOCK_SUFFIX, width, len(step.clbits), [])
    else:
        block = Gate("gates" + BLOCK_SUFFIX, width, [])
    block.definition = build(body, numbers)
    return block
