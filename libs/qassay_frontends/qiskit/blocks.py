"""Expands a composite Qiskit operation into its parts, one level down."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import (
    AnnotatedOperation,
    BoxOp,
    ControlFlowOp,
    ControlModifier,
    ForLoopOp,
    IfElseOp,
    Parameter,
    ParameterExpression,
    QuantumCircuit,
    SwitchCaseOp,
    library,
)
from qiskit.quantum_info import Clifford, Operator
from qiskit.synthesis import ProductFormula, SuzukiTrotter, synth_permutation_basic

from qassay_frontends.qiskit.branches import choice_of
from qassay_frontends.steps import axis_rotations

Part = tuple[Any, Sequence[int], Sequence[int]]
"""An operation, its qubits and its classical bits."""

# For each projector of a SparseObservable: the gates that turn its state into a basis state,
# and that state.
_PROJECTORS: dict[str, tuple[tuple[Any, ...], int]] = {
    "0": ((), 0),
    "1": ((), 1),
    "+": ((library.HGate(),), 0),
    "-": ((library.HGate(),), 1),
    "r": ((library.SXGate(),), 0),
    "l": ((library.SXGate(),), 1),
}


class PauliRotation(NamedTuple):
    """exp(-i angle P / 2), with one letter of P for each qubit in turn."""

    letters: str
    angle: Any


class Body(NamedTuple):
    """The body of a composite operation. `parts` may be lazy, and is read once."""

    name: str
    qubit_count: int
    clbit_count: int
    parts: Iterable[Part]
    global_phase: Any = 0.0


def circuit_parts(circuit: QuantumCircuit) -> Iterator[Part]:
    """Yields a circuit's instructions, with bits as indices."""
    data = circuit.data  # Builds a blueprint circuit, which may add bits.
    qubits = {bit: index for index, bit in enumerate(circuit.qubits)}
    clbits = {bit: index for index, bit in enumerate(circuit.clbits)}
    for item in data:
        operation, own = item.operation, item.clbits
        if isinstance(operation, IfElseOp | SwitchCaseOp):
            choice = choice_of(operation, own)
            if choice and all(bit in clbits for bit in choice[1]):
                operation, own = choice
        yield operation, [qubits[q] for q in item.qubits], [clbits[c] for c in own]


def body_of(operation: Any) -> Body | None:
    """Returns the body of an operation, or None if it has none that always runs."""
    if isinstance(operation, ForLoopOp):
        return _unroll(operation)
    if isinstance(operation, BoxOp):
        return _from_circuit(operation, operation.body)
    if isinstance(operation, ControlFlowOp):
        return None
    if isinstance(operation, Clifford):
        return _from_circuit(operation, operation.to_circuit())
    kind = getattr(operation, "base_class", None)
    if kind is library.PermutationGate:
        return _from_circuit(operation, synth_permutation_basic(operation.pattern))
    if kind is library.PauliEvolutionGate and _is_plain_formula(operation.synthesis):
        return _product_formula(operation)
    if kind is library.HamiltonianGate and is_symbolic(operation):
        return _exact_evolution(operation)
    if kind is library.RVGate and is_symbolic(operation):
        turns = [(PauliRotation(*turn), [0], ()) for turn in axis_rotations(*operation.params)]
        return Body(operation.name, 1, 0, turns)
    definition = getattr(operation, "definition", None)
    return None if definition is None else _from_circuit(operation, definition)


def is_symbolic(operation: Any) -> bool:
    """Returns whether the operation lists a free parameter."""
    return any(
        isinstance(value, ParameterExpression) and value.parameters
        for value in getattr(operation, "params", ())
    )


def fixed_matrix(operation: Any) -> Any:
    """Returns the matrix of a gate, with evolutions at any depth as their product formulas."""
    if isinstance(operation, AnnotatedOperation):
        base = library.UnitaryGate(fixed_matrix(operation.base_op))
        return Operator(AnnotatedOperation(base, operation.modifiers)).data
    if hasattr(operation, "__array__") or getattr(operation, "definition", None) is None:
        return Operator(operation).data
    definition = operation.definition
    product = Operator(np.eye(2**operation.num_qubits))
    for inner, qubits, _ in circuit_parts(definition):
        if not getattr(inner, "_directive", False):
            product = product.compose(Operator(fixed_matrix(inner)), qargs=list(qubits))
    return product.data * np.exp(1j * float(definition.global_phase))


def _from_circuit(operation: Any, body: QuantumCircuit) -> Body:
    parts = list(circuit_parts(body))
    # A body may be narrower, as when it has no use for the last ancillas.
    if body.num_qubits > operation.num_qubits:
        raise ValueError(f"the definition has {body.num_qubits} qubits, more than the gate")
    width = operation.num_qubits, operation.num_clbits
    return Body(operation.name, *width, parts, body.global_phase)


def shared_flip(gate: library.MCMTGate) -> Body:
    """Returns X on several targets as Qiskit compiles it: the controls act on only one of them."""
    first = gate.num_ctrl_qubits
    chain: list[Part] = [
        (library.CXGate(), [qubit, qubit + 1], ()) for qubit in range(first, gate.num_qubits - 1)
    ]
    flip = library.MCXGate(first, ctrl_state=gate.ctrl_state), range(first + 1), ()
    return Body(gate.name, gate.num_qubits, 0, [*chain[::-1], flip, *chain])


def loop_counters(circuit: QuantumCircuit) -> set[Any]:
    """Returns the parameters that a circuit's `for` loops count with, at any depth."""
    counters, pending = set(), [circuit]
    while pending:
        block = pending.pop()
        for item in block.data if block.has_control_flow_op() else ():
            if item.is_control_flow():
                pending += item.operation.blocks
                if isinstance(item.operation, ForLoopOp):
                    counters.add(item.operation.params[1])
    return counters


def _unroll(loop: ForLoopOp) -> Body | None:
    values, variable, body = loop.params
    if variable is not None and not isinstance(variable, Parameter):
        return None
    counted = variable is not None and body.has_parameter(variable)
    once = BoxOp(body)
    qubits, clbits = range(loop.num_qubits), range(loop.num_clbits)
    parts = (
        (BoxOp(body.assign_parameters({variable: value})) if counted else once, qubits, clbits)
        for value in values
    )
    return Body(loop.name, loop.num_qubits, loop.num_clbits, parts)


def _is_plain_formula(synthesis: Any) -> bool:
    return (
        isinstance(synthesis, SuzukiTrotter)
        and type(synthesis).synthesize is ProductFormula.synthesize
        and synthesis.atomic_evolution is None
    )


def _product_formula(gate: library.PauliEvolutionGate) -> Body:
    parts: list[Part] = []
    phase = 0.0
    for letters, qubits, angle in gate.synthesis.expand(gate):
        if letters:
            parts += _evolve_term(letters, qubits, angle)
        else:
            phase -= angle / 2
    return Body(gate.name, gate.num_qubits, 0, parts, phase)


def _evolve_term(letters: str, qubits: Sequence[int], angle: Any) -> list[Part]:
    """Returns exp(-i angle T / 2) for a product T of Paulis and projectors, which are controls."""
    factors = list(zip(letters, qubits, strict=True))
    controls = [(qubit, *_PROJECTORS[c]) for c, qubit in factors if c in _PROJECTORS]
    if not controls:
        return [(PauliRotation(letters, angle), qubits, ())]
    paulis = "".join(c for c in letters if c not in _PROJECTORS)
    targets = [qubit for c, qubit in factors if c not in _PROJECTORS]
    core = PauliRotation(paulis, angle) if paulis else library.GlobalPhaseGate(-angle / 2)
    state = sum(value << place for place, (_, _, value) in enumerate(controls))
    controlled = AnnotatedOperation(core, ControlModifier(len(controls), state))
    turns = [(gate, qubit) for qubit, gates, _ in controls for gate in gates]
    return [
        *((gate, [qubit], ()) for gate, qubit in turns),
        (controlled, [qubit for qubit, _, _ in controls] + targets, ()),
        *((gate.inverse(), [qubit], ()) for gate, qubit in turns),
    ]


def _exact_evolution(gate: library.HamiltonianGate) -> Body:
    """Returns exp(-i t H) as one phase for each eigenvector of H."""
    hamiltonian, time = gate.params
    energies, basis = np.linalg.eigh(hamiltonian)
    qubits = range(gate.num_qubits)
    phases = (
        AnnotatedOperation(
            library.GlobalPhaseGate(-float(energy) * time), ControlModifier(len(qubits), index)
        )
        for index, energy in enumerate(energies)
    )
    gates = itertools.chain(
        [library.UnitaryGate(basis.conj().T)], phases, [library.UnitaryGate(basis)]
    )
    return Body(gate.name, len(qubits), 0, ((inner, qubits, ()) for inner in gates))
