"""Measures a circuit's size, before transpiling and in the gates `cx rz sx x`."""

import functools
import threading
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import generate_preset_pass_manager

from qsolve._circuits.portable import STANDARD_GATES
from qsolve._circuits.shapes import Floats, Shape, operation, with_slices

# A pass manager holds the state of the circuit that it is working on.
_transpiling = threading.Lock()


@functools.cache
def basis_pass_manager() -> Any:
    """Returns the one pass manager. Making it takes longer than running a small circuit."""
    return generate_preset_pass_manager(
        optimization_level=1, basis_gates=["cx", "rz", "sx", "x", "if_else"], seed_transpiler=0
    )


def depth_and_cx_count(circuit: QuantumCircuit) -> tuple[int, int]:
    """Returns the depth and cx count after transpiling, without a coupling map."""
    with _transpiling:
        compiled = basis_pass_manager().run(circuit)
    return _depth(compiled), _cx_count(compiled)


def _depth(circuit: QuantumCircuit) -> int:
    """Returns `circuit.depth()`, which spends most of its time making an object for each gate."""
    if "if_else" in circuit.count_ops():
        return int(circuit.depth())
    depths = dict.fromkeys([*circuit.qubits, *circuit.clbits], 0)
    for item in circuit.data:
        bits = item.qubits + item.clbits
        reached = max(map(depths.__getitem__, bits), default=0) + (item.name != "barrier")
        for bit in bits:
            depths[bit] = reached
    return max(depths.values())


def _cx_count(circuit: QuantumCircuit) -> int:
    branches = (item.operation.blocks for item in circuit.get_instructions("if_else"))
    own: int = circuit.count_ops().get("cx", 0)
    return own + sum(max(map(_cx_count, bodies)) for bodies in branches)


def multi_qubit_gates(shape: Shape, numbers: Floats, rounds: int) -> int:
    """Counts multi-qubit gates after `rounds` of decomposition."""
    size = 0
    for step, place in with_slices(shape):
        if len(step.qubits) < 2 or step.name == "barrier":
            continue
        if not rounds or step.name == "if_else":
            size += 1
        elif step.name == "block":
            size += multi_qubit_gates(step.bodies[0], numbers[place], rounds - 1)
        elif step.name in STANDARD_GATES:
            size += _standard_size(step.name, step.width, rounds)
        else:
            size += _decomposed_size(operation(step, numbers[place]).definition, rounds - 1)
    return size


@functools.cache
def _standard_size(name: str, angle_count: int, rounds: int) -> int:
    definition = STANDARD_GATES[name](*np.ones(angle_count)).definition
    return 1 if definition is None else _decomposed_size(definition, rounds - 1)


def _decomposed_size(circuit: QuantumCircuit, rounds: int) -> int:
    return int(circuit.decompose(reps=rounds).num_nonlocal_gates())
