"""Draws Qiskit circuits, and simulates them with Aer."""

import itertools
import numbers
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    ControlFlowOp,
    ControlledGate,
    Gate,
    Instruction,
    ParameterExpression,
    Store,
)
from qiskit.quantum_info import Pauli

from qassay.v1.editor_pb2 import Snapshot
from qassay_runner.editor.bloch import probabilities_and_bloch
from qassay_runner.editor.gates import add_gate, check_size
from qassay_runner.editor.outcome import MAX_STATE_QUBITS, SimulatedState

BINDING = "circuit.assign_parameters(values)"


def draw(circuit: QuantumCircuit) -> Snapshot:
    """Returns a gate for each entry of `circuit.data`."""
    instructions = circuit.data  # A blueprint circuit is built only now.
    check_size(len(instructions))
    snapshot = Snapshot(
        framework="qiskit", qubit_count=circuit.num_qubits, classical_bit_count=circuit.num_clbits
    )
    places = {qubit: place for place, qubit in enumerate(circuit.qubits)}
    free: dict[Any, int] = {}
    for instruction in instructions:
        operation, qubits = instruction.operation, [places[qubit] for qubit in instruction.qubits]
        read = instruction.clbits if isinstance(operation, ControlFlowOp) else ()
        layer = max((free.get(bit, 0) for bit in (*instruction.qubits, *read)), default=0)
        free |= dict.fromkeys((*instruction.qubits, *instruction.clbits), layer + 1)
        controls = getattr(operation, "num_ctrl_qubits", 0)
        add_gate(snapshot, operation.name, qubits, controls, _angles(operation), layer)
    return snapshot


def parameter_names(circuit: QuantumCircuit) -> list[str]:
    # A loop's variable counts as a parameter, but has its values.
    loops = {step.operation.params[1] for step in circuit.data if step.name == "for_loop"}
    return [parameter.name for parameter in circuit.parameters if parameter not in loops]


def simulate(circuit: QuantumCircuit, shots: int, seed: int) -> SimulatedState:
    from qiskit_aer import AerSimulator  # Drawing must not pay for this import.

    simulator, width = AerSimulator(method="statevector"), circuit.num_qubits
    unrolled, target = _open_custom_gates(circuit), simulator.target
    # The transpiler takes longer to load than most circuits take to run.
    if unrolled.has_control_flow_op() or unrolled.count_ops().keys() - target.operation_names:
        unrolled = transpile(unrolled, target=target, optimization_level=0, seed_transpiler=0)
    body, finals = _split_off_final_measurements(unrolled)
    program, varies = _without_idle_resets(unrolled, body)
    measures = bool(finals) or _measures(program)
    if not varies or width <= MAX_STATE_QUBITS:
        program.save_statevector(label="state")
    if varies:  # Only Aer sees every shot's state, so it must take the means.
        program.save_probabilities(program.qubits, label="probabilities")
        for place, axis in itertools.product(range(width), "XYZ"):
            program.save_expectation_value(Pauli(axis), [place], label=f"{axis}{place}")
    for instruction in finals:
        program.append(instruction, copy=False)
    runs = shots if measures or varies else 1
    result = simulator.run(program, shots=runs, seed_simulator=seed).result()
    if not result.success:
        raise RuntimeError(result.status)
    data = result.data()
    counts = _by_register(data["counts"], circuit) if measures else None
    if varies:
        bloch = [[data[f"{axis}{place}"] for axis in "XYZ"] for place in range(width)]
        return SimulatedState(data.get("state"), data["probabilities"], bloch, counts, shots)
    state = np.asarray(data["state"])
    probabilities, vectors = probabilities_and_bloch(state)
    return SimulatedState(state, probabilities, vectors[::-1], counts, 0)


def _angles(operation: Any) -> list[Any]:
    """Returns none for an operation that holds a matrix, a state or blocks."""
    values = [
        value.numeric()
        if isinstance(value, ParameterExpression) and not value.parameters
        else value
        for value in getattr(operation, "params", ())
    ]
    are_angles = all(isinstance(value, numbers.Real | ParameterExpression) for value in values)
    return values if are_angles else []


def _open_custom_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Aer and the transpiler go by names, and would take a user's block `swap` for their own."""
    opened = circuit.copy_empty_like()
    for step in circuit.data:
        operation = step.operation
        kind = getattr(operation, "base_class", type(operation))
        is_custom = kind in (Gate, ControlledGate, Instruction) or not kind.__module__.startswith(
            ("qiskit.", "qiskit_aer.")
        )
        if isinstance(operation, ControlFlowOp):
            blocks = [_open_custom_gates(block) for block in operation.blocks]
            opened.append(step.replace(operation=operation.replace_blocks(blocks)), copy=False)
        elif is_custom and (parts := getattr(operation, "definition", None)) is not None:
            opened.compose(_open_custom_gates(parts), step.qubits, step.clbits, inplace=True)
        elif is_custom and hasattr(operation, "__array__"):
            opened.unitary(operation.to_matrix(), step.qubits)
        else:
            opened.append(step, copy=False)
    return opened


def _split_off_final_measurements(circuit: QuantumCircuit) -> tuple[list[Any], list[Any]]:
    """Returns the instructions that act, and the measurements that nothing later depends on."""
    body, finals = [], []
    needed: set[Any] = set()
    for instruction in reversed(circuit.data):
        bits = {*instruction.qubits, *instruction.clbits}
        if instruction.name in ("barrier", "delay") or instruction.name.startswith("save_"):
            continue
        if instruction.name == "measure" and needed.isdisjoint(bits):
            finals.append(instruction)
            continue
        body.append(instruction)
        needed |= bits
        # These may read bits that they do not list.
        if isinstance(instruction.operation, ControlFlowOp | Store):
            needed.update(circuit.clbits)
    return body[::-1], finals[::-1]


def _without_idle_resets(like: QuantumCircuit, body: list[Any]) -> tuple[QuantumCircuit, bool]:
    """Returns the instructions as a circuit, and whether its state may differ between shots."""
    program, varies = like.copy_empty_like(), False
    touched: set[Any] = set()
    for instruction in body:
        is_first = touched.isdisjoint(instruction.qubits)
        if is_first and instruction.name == "reset":  # It would make Aer run each shot anew.
            continue
        is_certain = is_first and instruction.name == "initialize"
        varies |= not (is_certain or isinstance(instruction.operation, Gate))
        touched.update(instruction.qubits)
        program.append(instruction, copy=False)
    return program, varies


def _measures(circuit: QuantumCircuit) -> bool:
    return any(
        step.name == "measure" or any(map(_measures, getattr(step.operation, "blocks", ())))
        for step in circuit.data
    )


def _by_register(counts: dict[str, int], circuit: QuantumCircuit) -> dict[str, int]:
    """Turns Aer's hexadecimal keys into bit strings, as `get_counts` writes them."""
    is_tiled = [bit for register in circuit.cregs for bit in register] == circuit.clbits
    sizes = [len(register) for register in circuit.cregs] if is_tiled else [circuit.num_clbits]
    ends = np.cumsum([0, *filter(None, reversed(sizes))]).tolist()
    spelled = {}
    for key, count in counts.items():
        bits = f"{int(key, 16):0{circuit.num_clbits}b}"
        spelled[" ".join(bits[start:end] for start, end in itertools.pairwise(ends))] = count
    return spelled
