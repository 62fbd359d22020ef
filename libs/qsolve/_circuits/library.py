"""Rebuilds the gates of Qiskit's library that compile better than their definitions do.

They leave a sandbox as plain blocks. Rebuilding them keeps a circuit's gate count equal to the one
that Qiskit gives for the original.
"""

import functools
import json
from collections.abc import Callable
from typing import Any

from qiskit.circuit import Gate, Operation, QuantumCircuit, library
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, Pauli, SparsePauliOp
from qiskit.synthesis import LieTrotter

EVOLUTION = "PauliEvolution"

_STANDARD = library.get_standard_gate_name_mapping()
# Each rotation's Pauli string, with the letter of its first qubit rightmost.
_AXES = {"rx": "X", "ry": "Y", "rz": "Z", "rxx": "XX", "ryy": "YY", "rzz": "ZZ", "rzx": "XZ"}
_BASIS_CHANGES = frozenset(("h", "sx", "sxdg", "s", "sdg", "cx"))
# The attributes of a gate that its constructor takes, in order.
_ARGUMENTS: dict[Any, tuple[str, ...]] = {
    library.FullAdderGate: ("num_state_qubits",),
    library.HalfAdderGate: ("num_state_qubits",),
    library.IntegerComparatorGate: ("num_qubits", "value", "geq"),
    library.MCMTGate: ("base_gate", "num_ctrl_qubits", "num_target_qubits", "ctrl_state"),
    library.ModularAdderGate: ("num_state_qubits",),
    library.MultiplierGate: ("num_state_qubits", "num_result_qubits"),
    library.QFTGate: ("num_qubits",),
}
_MAKERS: dict[str, Callable[..., Gate]] = {kind.__name__: kind for kind in _ARGUMENTS} | {
    "IntegerComparatorGate": lambda width, *rest: library.IntegerComparatorGate(width - 1, *rest),
    "MCMTGate": lambda base, *rest: library.MCMTGate(_standard_gate(*base), *rest),
}


def recipe(operation: Operation) -> str:
    """Returns an operation's name or, for a gate that `from_recipe` can make, its arguments.

    Examples:
        >>> recipe(library.MultiplierGate(2, 3))
        'MultiplierGate[2, 3]'
    """
    if (attributes := _ARGUMENTS.get(type(operation))) is None:
        return str(operation.name)
    values = (getattr(operation, attribute) for attribute in attributes)
    plain = [[v.name, *map(float, v.params)] if isinstance(v, Gate) else int(v) for v in values]
    return type(operation).__name__ + json.dumps(plain)


def from_recipe(text: str) -> Gate | None:
    """Returns the gate that a `recipe` describes, or None. Any block may have such a name."""
    kind, bracket, arguments = text.partition("[")
    if kind not in _MAKERS:
        return None
    try:
        return _MAKERS[kind](*json.loads(bracket + arguments))
    except (QiskitError, ArithmeticError, LookupError, TypeError, ValueError):
        return None


def _standard_gate(name: str, *angles: float) -> Gate:
    return _STANDARD[name].base_class(*angles)


class _AsDefined(LieTrotter):  # type: ignore[misc]
    """A product formula whose plain circuit is given, with whatever options made it."""

    def __init__(self, definition: QuantumCircuit) -> None:
        super().__init__()
        self._definition = definition

    def synthesize(self, evolution: Gate) -> QuantumCircuit:
        return self._definition.copy()


def as_evolution(definition: QuantumCircuit) -> Gate | None:
    """Returns an equal `PauliEvolutionGate`, or None unless this is only Pauli rotations."""
    gates = [item for item in definition.data if item.name != "barrier"]
    wiring = tuple((g.name, tuple(definition.find_bit(q).index for q in g.qubits)) for g in gates)
    if not (axes := _rotation_axes(definition.num_qubits, wiring)):
        return None
    halves = [item.params[0] / 2 for item in gates if item.name in _AXES]
    operator = SparsePauliOp(axes, halves)
    return library.PauliEvolutionGate(operator, 1.0, synthesis=_AsDefined(definition))


@functools.lru_cache(maxsize=256)
def _rotation_axes(width: int, wiring: tuple[tuple[str, tuple[int, ...]], ...]) -> list[Pauli]:
    """Moves the Clifford gates to the end, and returns the rotations' axes if they then cancel."""
    identity = Clifford(QuantumCircuit(width))
    axes, frame, pending = [], identity, QuantumCircuit(width)
    for name, qubits in wiring:
        if name in _BASIS_CHANGES:
            pending.append(_STANDARD[name], qubits)
        elif name in _AXES:
            frame, pending = frame.compose(pending), QuantumCircuit(width)
            axes.append(Pauli(_AXES[name]).apply_layout(list(qubits), width).evolve(frame))
        else:
            return []
    return axes if frame.compose(pending) == identity else []
