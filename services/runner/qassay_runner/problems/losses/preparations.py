"""Rewrites the start of a row's circuit as rotations, so that rows differ only in their angles.

That serves data that is put in as bits, by X gates, or as a state's amplitudes.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from qassay.v1 import circuit_pb2 as pb
from qassay_engine.arrays import Complexes
from qassay_frontends.watching import BoundCircuit
from qassay_runner.problems.problem import unreadable

_MAX_STATE_QUBITS = 8


def as_rotations(bound: BoundCircuit) -> BoundCircuit:
    """Returns a circuit with the same state, which starts with an RY on every qubit.

    Raises:
        QassayError: `unsupported_cost` if it has noise, which other gates would change.
    """
    circuit = pb.Circuit()
    circuit.CopyFrom(bound.reading.circuit)
    if circuit.HasField("noise_model"):
        raise unreadable("puts its data in as bits or amplitudes under a model of noise")
    flips, count = np.zeros(circuit.qubit_count), 0
    states: list[tuple[list[int], Complexes]] = []
    for instruction in circuit.instructions:
        if (steps := _preparing_steps(circuit, instruction, instruction.qubits)) is None:
            break
        if any(qubit in prepared for prepared, _ in states for qubit in instruction.qubits):
            break
        for step, qubits in steps:
            if step.HasField("state"):
                states.append(
                    (qubits, np.add(step.state.real, 1j * np.array(step.state.imaginary)))
                )
            else:
                flips[qubits] += step.gate == "x"
        count += 1
    start = [_turn("ry", qubit, np.pi * (flip % 2)) for qubit, flip in enumerate(flips)]
    start += (turn for qubits, amplitudes in states for turn in _state_turns(qubits, amplitudes))
    instructions = [*start, *bound.reading.circuit.instructions[count:]]
    del circuit.instructions[:]
    circuit.instructions.extend(instructions)
    _drop_unused_definitions(circuit)
    return bound._replace(reading=bound.reading._replace(circuit=circuit))


def drop_idle_turns(circuit: pb.Circuit) -> None:
    """Removes the rotations at the start of a circuit that turn by 0 in every row."""
    for place in reversed(range(len(circuit.instructions))):
        instruction = circuit.instructions[place]
        is_ours = instruction.gate in ("ry", "rz") and instruction.part_of == -1
        if is_ours and instruction.angles[0] == pb.Angle(constant=0):
            del circuit.instructions[place]
        elif is_ours:
            instruction.ClearField("part_of")


def _preparing_steps(
    circuit: pb.Circuit, instruction: pb.Instruction, qubits: Sequence[int]
) -> list[tuple[pb.Instruction, list[int]]] | None:
    """Returns its X gates and states, each with its qubits, unless it does anything else."""
    if instruction.control_states or instruction.inverse or instruction.HasField("condition"):
        return None
    if instruction.HasField("state") or instruction.gate in ("x", "id"):
        return [(instruction, list(qubits))]
    if not instruction.HasField("definition"):
        return None
    found = []
    for inner in circuit.definitions[instruction.definition].instructions:
        if (steps := _preparing_steps(circuit, inner, [qubits[q] for q in inner.qubits])) is None:
            return None
        found += steps
    has_state = any(step.HasField("state") for step, _ in found)
    return None if has_state and len(found) > 1 else found


def _state_turns(qubits: Sequence[int], amplitudes: Complexes) -> Iterator[pb.Instruction]:
    """Yields the rotations of Möttönen et al., Quantum Inf. Comput. 5, 467 (2005)."""
    if len(qubits) > _MAX_STATE_QUBITS:
        raise unreadable(f"puts its data into the amplitudes of over {_MAX_STATE_QUBITS} qubits")
    is_real, levels = not amplitudes.imag.any(), []
    sizes = amplitudes.real if is_real else abs(amplitudes)
    phases = np.zeros(len(sizes)) if is_real else np.angle(amplitudes)
    for _ in qubits:
        levels.append((2 * np.arctan2(sizes[1::2], sizes[::2]), phases[1::2] - phases[::2]))
        sizes, phases = np.hypot(sizes[::2], sizes[1::2]), (phases[::2] + phases[1::2]) / 2
    for place in reversed(range(len(qubits))):
        controls = qubits[place + 1 :]
        for gate, angles in zip(("ry", "rz"), levels[place], strict=True):
            for index, angle in enumerate(angles.tolist()):
                turn = _turn(gate, qubits[place], angle)
                turn.qubits[:0] = controls
                turn.control_states.extend(bool(index >> j & 1) for j in range(len(controls)))
                yield turn


def _turn(gate: str, qubit: int, angle: float) -> pb.Instruction:
    """Returns a rotation, with the mark that `drop_idle_turns` looks for."""
    return pb.Instruction(gate=gate, qubits=[qubit], angles=[pb.Angle(constant=angle)], part_of=-1)


def _drop_unused_definitions(circuit: pb.Circuit) -> None:
    places: dict[int, int] = {}
    kept: list[pb.Definition] = []

    def renumber(instructions: Sequence[pb.Instruction]) -> None:
        for instruction in instructions:
            if instruction.HasField("definition"):
                if (old := instruction.definition) not in places:
                    definition = pb.Definition()
                    definition.CopyFrom(circuit.definitions[old])
                    renumber(definition.instructions)
                    places[old] = len(kept)
                    kept.append(definition)
                instruction.definition = places[old]

    renumber(circuit.instructions)
    del circuit.definitions[:]
    circuit.definitions.extend(kept)
