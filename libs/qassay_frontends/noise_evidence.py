"""Finds the line of a user's file that shows its noise."""

from qassay.v1 import problem_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit, Instruction


def noise_evidence(circuit: Circuit, simulation_line: int | None = None) -> pb.Evidence:
    """Points at the call of a noisy simulator, or else at the circuit's first channel."""
    noisy_blocks: set[int] = set()

    def has_channel(instruction: Instruction) -> bool:
        is_block = instruction.HasField("definition") and instruction.definition in noisy_blocks
        return is_block or instruction.HasField("channel")

    for index, definition in enumerate(circuit.definitions):
        if any(map(has_channel, definition.instructions)):
            noisy_blocks.add(index)
    line = next((item.line for item in circuit.instructions if has_channel(item)), None)
    if circuit.HasField("noise_model") or not line:
        line = simulation_line
    return pb.Evidence(part=pb.PROBLEM_PART_NOISE, origin=pb.ORIGIN_READ, line=line)
