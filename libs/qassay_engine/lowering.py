"""Lowers named gates to the form that every analysis shares: Pauli rotations, then a Clifford."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import pi
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import MATRIX, PAULI_ROTATION, STATE, Circuit, Gate
from qassay_engine.clifford import Clifford
from qassay_engine.errors import QassayError
from qassay_engine.gates import STANDARD_GATES, Factor
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum, bits
from qassay_engine.synthesis import unitary_factors

# c controls become 2^c plain rotations. Past this many, keeping them is cheaper.
_MAX_EXPANDED_CONTROLS = 2
_CLIFFORD_TOLERANCE = 1e-12
_GATE_NAMES = {*STANDARD_GATES, PAULI_ROTATION, MATRIX, STATE}


class Rotation(NamedTuple):
    """exp(-i angle P / 2), acting only where each control string has its given sign.

    Attributes:
        axis: P. It is the identity only for a controlled phase.
        angle: In radians.
        gate_index: The gate that it came from.
        controls: (sign, string) pairs, which commute with P and with each other. Only
            gates with three or more controls have any.
    """

    axis: Pauli
    angle: Angle
    gate_index: int
    controls: tuple[tuple[int, Pauli], ...] = ()

    @property
    def quarter_turns(self) -> int | None:
        """The angle in units of π/2 if this is a fixed Clifford, else None."""
        if self.controls or self.angle.variable is not None:
            return None
        turns = round(self.angle.offset / (pi / 2))
        # Past some size every float is close to a multiple, whatever the gate really does.
        exact = abs(turns) < 1000 and abs(self.angle.offset - turns * pi / 2) < _CLIFFORD_TOLERANCE
        return turns if exact else None

    def without_controls(self) -> list["Rotation"]:
        """Returns it as commuting plain rotations: each control is (1 ± string) / 2."""
        terms = [(self.axis, 0.5 ** len(self.controls))]
        for sign, string in self.controls:
            for axis, weight in list(terms):
                power, product = axis.times(string)
                terms.append((product, weight * sign * (1 - power)))
        return [
            Rotation(p, self.angle.times(w), self.gate_index) for p, w in terms if p != IDENTITY
        ]


class PreparedState(NamedTuple):
    """Qubits that start in a superposition; `qubits[j]` is bit j of an amplitude's index."""

    qubits: tuple[int, ...]
    amplitudes: Complexes
    gate_index: int


@dataclass(frozen=True)
class LoweredCircuit:
    """A circuit, up to global phase, as: prepared states, then rotations, then one Clifford.

    Attributes:
        circuit: The named gates that it came from.
        prepared: The qubits that do not start in |0⟩.
        rotations: In time order; none is a fixed Clifford.
        clifford: Every fixed Clifford, moved to the end.
        local_rotations: The same unitary with the Cliffords left in place as rotations,
            so that each acts only on its own gate's qubits.
    """

    circuit: Circuit
    prepared: tuple[PreparedState, ...]
    rotations: tuple[Rotation, ...]
    clifford: Clifford
    local_rotations: tuple[Rotation, ...]

    def pull_back(self, observable: PauliSum) -> PauliSum:
        """Returns what measuring `observable` amounts to straight after the rotations."""
        images = (self.clifford.pull_back(pauli) for pauli in observable)
        return {p: sign * c for (sign, p), c in zip(images, observable.values(), strict=True)}


def unknown_operation(circuit: Circuit, known: Collection[str] = ()) -> Gate | None:
    """Returns the first operation that is neither a gate nor named in `known`, if there is one."""
    names = _GATE_NAMES.union(known)
    return next((gate for gate in circuit.gates if gate.name not in names), None)


def require_gates(circuit: Circuit, known: Collection[str] = ()) -> None:
    """Raises `unsupported_gate` if there is an `unknown_operation`."""
    if unknown := unknown_operation(circuit, known):
        message = f"This analysis cannot take {unknown.describe()}. Remove it."
        raise QassayError("unsupported_gate", message, line=unknown.line)


def lower(circuit: Circuit, extra_operations: Collection[str] = ()) -> LoweredCircuit:
    """Returns the circuit's lowered form.

    Args:
        extra_operations: The names of operations other than gates, such as channels, that the
            caller honours itself. They give no rotations, and stay in `circuit.gates`.

    Raises:
        QassayError: `unsupported_gate` for any other operation that is not a gate.
    """
    require_gates(circuit, extra_operations)
    prepared: list[PreparedState] = []
    local: list[Rotation] = []
    fixed: dict[object, list[Rotation]] = {}  # Each layer repeats its gates without angles.
    for index, gate in enumerate(circuit.gates):
        if gate.name in extra_operations:
            continue
        if gate.array is None and not gate.angles:
            key = gate.name, gate.qubits, gate.controls, gate.inverse
            if key not in fixed:
                fixed[key] = gate_rotations(gate, index)
            local += [Rotation(r.axis, r.angle, index, r.controls) for r in fixed[key]]
            continue
        if gate.name != STATE:
            local += gate_rotations(gate, index)
            continue
        assert gate.array is not None
        occupied = np.flatnonzero(gate.array)
        if len(occupied) == 1:
            flipped = sum(1 << gate.qubits[j] for j in bits(int(occupied[0])))
            local.append(Rotation(Pauli(x=flipped), Angle(pi), index))
        else:
            prepared.append(PreparedState(gate.qubits, gate.array, index))
    return move_cliffords(circuit, prepared, local)


def move_cliffords(
    circuit: Circuit, prepared: Sequence[PreparedState], local: Sequence[Rotation]
) -> LoweredCircuit:
    """Returns the lowered form whose `local_rotations` are these."""
    clifford = Clifford(circuit.qubit_count)
    rotations = []
    for rotation in local:
        if (turns := rotation.quarter_turns) is not None:
            clifford.append(rotation.axis, turns)
            continue
        sign, axis = clifford.pull_back(rotation.axis)
        images = ((wanted, *clifford.pull_back(string)) for wanted, string in rotation.controls)
        controls = tuple((wanted * flip, string) for wanted, flip, string in images)
        rotations.append(Rotation(axis, rotation.angle.times(sign), rotation.gate_index, controls))
    return LoweredCircuit(circuit, tuple(prepared), tuple(rotations), clifford, tuple(local))


def gate_rotations(gate: Gate, index: int) -> list[Rotation]:
    if gate.name == PAULI_ROTATION:
        factors = [Factor(gate.letters, tuple(range(len(gate.qubits))), gate.angles[0])]
    elif gate.name == MATRIX:
        assert gate.array is not None
        factors = unitary_factors(gate.array)
    else:
        factors = STANDARD_GATES[gate.name].factors(*gate.angles)
    if gate.inverse:
        factors = [factor._replace(angle=factor.angle.times(-1)) for factor in reversed(factors)]
    return [rotation for factor in factors for rotation in _factor_rotations(factor, gate, index)]


def _factor_rotations(factor: Factor, gate: Gate, index: int) -> list[Rotation]:
    axis = Pauli.from_letters(factor.letters, [gate.qubits[j] for j in factor.targets])
    controls = [*gate.controls, *((gate.qubits[j], True) for j in factor.controls)]
    signs = tuple((-1 if value else 1, Pauli(z=1 << qubit)) for qubit, value in controls)
    rotation = Rotation(axis, factor.angle, index, signs)
    return [rotation] if len(signs) > _MAX_EXPANDED_CONTROLS else rotation.without_controls()
