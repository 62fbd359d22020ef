"""Expands PennyLane's operations into steps, whose angles are numbers or symbols."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from autograd.tracer import Box
from pennylane import ops

from qassay.v1.circuit_pb2 import DIRECTIVE_BARRIER, DIRECTIVE_COLLAPSE, DIRECTIVE_RESET, Condition
from qassay_frontends import steps
from qassay_frontends.kraus import check_channel_width, kraus_matrix, pauli_flip
from qassay_frontends.pennylane.observables import all_commute, pauli_terms
from qassay_frontends.pennylane.tapes import HOLDS_ARRAY
from qassay_frontends.refusals import (
    MAX_DEPTH,
    check_matrix_width,
    real_number,
    refuse,
    too_deep,
    too_large,
)
from qassay_frontends.steps import NAMED_ROTATIONS, GateStep
from qassay_frontends.symbols import Symbol, Untraceable
from qassay_wire.conditions import patterns_of
from qassay_wire.limits import MAX_GATES, MAX_MATRIX_QUBITS

_STANDARD = {
    **{qml.X: "x", qml.Y: "y", qml.Z: "z", qml.Hadamard: "h", qml.S: "s", qml.T: "t"},
    **{qml.SX: "sx", qml.SWAP: "swap", qml.ISWAP: "iswap", qml.U2: "u2", qml.U3: "u"},
    **{qml.RX: "rx", qml.RY: "ry", qml.RZ: "rz", qml.PhaseShift: "p", qml.U1: "p"},
    **{qml.IsingXX: "rxx", qml.IsingYY: "ryy", qml.IsingZZ: "rzz"},
}
_MAX_CHECKED_QUBITS = 6
_MAX_GENERATED_QUBITS = 4


class ArrayOfParameters(Untraceable):
    """A state's amplitudes or a gate's matrix depend on parameters."""

    def __init__(self, action: str, operation: Any) -> None:
        super().__init__(action)
        self.array = operation.data[0] if isinstance(operation, HOLDS_ARRAY) else None


class TrainedStrength(Untraceable):
    """A channel's strength depends on parameters."""


class TapeReader:
    """Reads the operations of one tape, in time order."""

    def __init__(self, places: Mapping[Any, int], *, free_states: bool) -> None:
        """With `free_states`, real amplitudes become rotations, and may depend on parameters."""
        self._places, self._free_states = places, free_states
        self._touched: set[int] = set()
        self._count = 0
        self.clbits: dict[Any, int] = {}  # The classical bit of each `qml.measure`.

    def condition_of(self, operation: Any) -> tuple[Any, Condition | None]:
        """Returns an operation without any `qml.cond` around it, and that condition."""
        tests = []
        while isinstance(operation, ops.Conditional):
            tests.append(operation.meas_val)
            operation = operation.base
        if not tests:
            return operation, None
        measurements = [item for test in tests for item in test.measurements]
        if not self.clbits.keys() >= set(measurements):
            raise refuse(
                "qml.cond tests a measurement that the circuit has not made. Make it first."
            )

        def holds(bits: Mapping[int, bool]) -> bool:
            return all(
                test.processing_fn(*(int(bits[self.clbits[item]]) for item in test.measurements))
                for test in tests
            )

        clbits = sorted({self.clbits[item] for item in measurements})
        return operation, Condition(clbits=clbits, patterns=patterns_of(holds, clbits))

    def read(self, operation: Any) -> list[GateStep]:
        """Returns an operation's steps.

        Raises:
            QassayError: `unsupported_gate`.
            Untraceable: It does something with a parameter that has no derivative here.
        """
        qubits = self._qubits(operation.wires)
        is_fresh = self._touched.isdisjoint(qubits)
        if type(operation) is ops.MidMeasure:
            found = self._measurement(operation, qubits)
        elif self._free_states and is_fresh and _prepares_real_state(operation):
            found = steps.real_state(_amplitudes(operation), qubits[::-1])
        elif isinstance(operation, qml.StatePrep) and is_fresh and not _is_free(operation):
            state = operation.state_vector()
            state = state.toarray() if operation.is_sparse else qml.math.toarray(state)
            found = [GateStep("state", np.ravel(state), qubits[::-1])]
        else:
            found = self._steps(operation, 0, is_controlled=False)
        for step in found:
            if step.kind != "directive" and (step.kind, step.value) != ("gate", "id"):
                self._touched.update(step.qubits)
        self._count += len(found)
        if self._count > MAX_GATES:
            raise too_large()
        return found

    def _measurement(self, operation: Any, qubits: tuple[int, ...]) -> list[GateStep]:
        if operation.postselect is not None:
            raise refuse(
                "qml.measure postselects, which makes the cost a ratio of two means. Only the "
                "mean over all outcomes can be analysed, so remove `postselect`."
            )
        clbit = self.clbits.setdefault(operation, len(self.clbits))
        found = [GateStep("directive", DIRECTIVE_COLLAPSE, qubits, clbits=(clbit,))]
        return (
            [*found, GateStep("directive", DIRECTIVE_RESET, qubits)] if operation.reset else found
        )

    def _qubits(self, wires: Sequence[Any]) -> tuple[int, ...]:
        for wire in wires:
            if wire not in self._places:
                raise refuse(
                    f"A gate uses the wire {wire!r:.60}, which the device lacks. Add it to the "
                    "device's `wires`."
                )
        return tuple(self._places[wire] for wire in wires)

    def _steps(self, operation: Any, depth: int, is_controlled: bool) -> list[GateStep]:
        found = self._expanded(operation, depth, is_controlled)
        return steps.as_one_gate(found) if len(found) > 1 and _is_one_gate(operation) else found

    def _expanded(self, operation: Any, depth: int, is_controlled: bool) -> list[GateStep]:
        if depth > MAX_DEPTH:
            raise too_deep()
        kind = type(operation)
        if kind in _STANDARD:
            angles = tuple(map(_real, operation.data))
            return [GateStep("gate", _STANDARD[kind], self._qubits(operation.wires), angles)]
        if isinstance(operation, ops.Controlled):
            inner = self._steps(operation.base, depth + 1, is_controlled=True)
            states = map(bool, operation.control_values)
            qubits = self._qubits(operation.control_wires)
            return list(map(_widened, steps.controlled(inner, zip(qubits, states, strict=True))))
        if isinstance(operation, ops.Adjoint):
            return steps.powered(self._steps(operation.base, depth + 1, is_controlled), -1)
        if isinstance(operation, ops.Pow) and float(operation.z).is_integer():
            inner = self._steps(operation.base, depth + 1, is_controlled)
            return steps.powered(inner, int(operation.z))
        if (found := self._special(operation, depth, is_controlled)) is not None:
            return found
        if operation.has_decomposition:
            parts = operation.decomposition()
            if is_controlled:
                _check_phase(operation, parts)
            found = []
            for part in parts:
                found += self._steps(part, depth + 1, is_controlled)
                if len(found) > MAX_GATES:
                    raise too_large()
            return found
        return self._matrix(operation)

    def _special(self, operation: Any, depth: int, is_controlled: bool) -> list[GateStep] | None:
        """Returns the steps of what is better not decomposed, or has no decomposition.

        A gate such as an excitation is decomposed, because that is what a device would run. Its
        Cliffords cost a simulation nothing, unless they are controlled.
        """
        kind, qubits = type(operation), self._qubits(operation.wires)
        if kind is qml.Identity:
            return [GateStep("gate", "id", (qubit,)) for qubit in qubits]
        if kind in (qml.Barrier, qml.Snapshot, qml.WireCut):
            return [GateStep("directive", DIRECTIVE_BARRIER, qubits)]
        if isinstance(operation, ops.MidMeasure):
            raise refuse("A measurement is read only in the Z basis, and outside any operator.")
        if isinstance(operation, ops.Conditional):
            return [GateStep("unsupported", operation.name[:80], qubits)]
        if isinstance(operation, qml.operation.Channel):
            return _channel(operation, qubits)
        if isinstance(operation, qml.StatePrep | qml.MottonenStatePreparation):
            if _is_free(operation):
                raise ArrayOfParameters(
                    "prepares a state whose amplitudes are parameters, on wires in use", operation
                )
        elif kind is qml.SpecialUnitary:
            return self._special_unitary(operation)
        elif kind is qml.SelectPauliRot:
            axis = {operation.wires[-1]: operation.hyperparameters["rot_axis"]}
            turns = [self._rotation(axis, _real(angle)) for angle in operation.data[0]]
            return steps.as_one_gate(steps.selected(turns, qubits[-2::-1]))
        elif kind is qml.GlobalPhase:
            return [steps.phase(-_real(operation.data[0]))]
        elif kind in (qml.PauliRot, qml.MultiRZ):
            word = operation.hyperparameters.get("pauli_word", "Z" * len(qubits))
            letters = dict(zip(operation.wires, word, strict=True))
            return [self._rotation(letters, _real(operation.data[0]))]
        elif kind is qml.QubitUnitary:
            return self._matrix(operation)
        elif kind is ops.Pow and operation.has_matrix:
            return None if operation.has_decomposition else self._matrix(operation)
        elif isinstance(operation, ops.Exp):
            time = _real(operation.coeff * -1j)
            if gate := _gate_generated_by(operation.base):
                equal = type(gate)(float(gate.data[0]) * time, wires=gate.wires)
                return self._expanded(equal, depth + 1, is_controlled)
            return self._evolution(operation.base, time, exact=True)
        elif _has_own_generator(operation) and (is_controlled or not operation.has_decomposition):
            return self._evolution(operation.generator(), _real(operation.data[0]), exact=False)
        return None

    def _special_unitary(self, operation: Any) -> list[GateStep]:
        if len(operation.wires) == 1:
            turns = steps.axis_rotations(*(-2 * _real(weight) for weight in operation.data[0]))
            return [self._rotation({operation.wires[0]: axis}, angle) for axis, angle in turns]
        if _is_free(operation):
            raise refuse(
                "SpecialUnitary on several wires is no product of rotations by formulas of its "
                "weights, so it cannot be differentiated. qml.ArbitraryUnitary takes as many "
                "weights and is read, though its variances are another ansatz's."
            )
        return self._matrix(operation)

    def _evolution(self, generator: Any, time: Any, exact: bool) -> list[GateStep] | None:
        """Returns exp(i time generator). Unless `exact`, only if its Pauli terms commute."""
        terms = pauli_terms(generator)
        if all_commute(terms):
            return [self._rotation(word, -2 * _real(c) * time) for word, c in terms.items()]
        if not exact:
            return None
        if _is_free(generator) or len(generator.wires) > MAX_MATRIX_QUBITS:
            raise refuse(
                "The exact evolution under terms that do not commute is read only for fixed "
                f"coefficients on up to {MAX_MATRIX_QUBITS} qubits. Use qml.TrotterProduct."
            )
        matrix = qml.math.toarray(qml.matrix(generator))
        if not np.allclose(matrix, matrix.conj().T):
            raise refuse("An evolution's generator is not Hermitian. Make its coefficients real.")
        energies, basis = np.linalg.eigh(matrix)
        angles = [float(energy) * time for energy in energies]
        return steps.eigenphases(basis, angles, self._qubits(generator.wires)[::-1])

    def _rotation(self, word: Mapping[Any, str], angle: Any) -> GateStep:
        kept = {wire: letter for wire, letter in word.items() if letter != "I"}
        letters, qubits = "".join(kept.values()), self._qubits(list(kept))
        if not letters:
            return steps.phase(angle * -0.5)
        if letters in NAMED_ROTATIONS:
            return GateStep("gate", f"r{letters.lower()}", qubits, (angle,))
        return GateStep("pauli_rotation", letters, qubits, (angle,))

    def _matrix(self, operation: Any) -> list[GateStep]:
        name, qubits = operation.name[:80], self._qubits(operation.wires)
        if not (operation.has_matrix or operation.has_sparse_matrix):
            return [GateStep("unsupported", name, qubits)]
        if _is_free(operation):
            raise ArrayOfParameters(
                f"gives {name} a matrix that is computed from parameters", operation
            )
        check_matrix_width(name, len(qubits))
        matrix = qml.math.toarray(qml.matrix(operation))
        identity = np.eye(2 ** len(qubits))
        if matrix.shape != identity.shape or not np.allclose(
            matrix @ matrix.conj().T, identity, atol=1e-6
        ):
            raise refuse(f"The gate '{name}' is not a unitary matrix on qubits. Check its entries.")
        # PennyLane's first wire is the highest bit of an index, and ours is the lowest.
        return [GateStep("matrix", matrix, qubits[::-1])]


def _channel(operation: Any, qubits: tuple[int, ...]) -> list[GateStep]:
    name = operation.name[:80]
    if _is_free(operation) or any(isinstance(value, Box) for value in operation.data):
        raise TrainedStrength(f"sets the strength of the channel {name}, and only gates can train")
    if type(operation) is qml.PauliError:
        letters = operation.hyperparameters["operators"]
        return pauli_flip(letters, qubits, _real(operation.data[0]))
    check_channel_width(name, len(qubits))
    try:
        operators = [qml.math.toarray(matrix) for matrix in operation.kraus_matrices()]
    except ValueError as error:
        raise refuse(f"The channel {name} is not valid: {error!s:.200}") from None
    # PennyLane's first wire is the highest bit of an index, and ours is the lowest.
    return [GateStep("channel", kraus_matrix(name, operators, len(qubits)), qubits[::-1])]


def _widened(step: GateStep) -> GateStep:
    letters = step.kind == "gate" and steps.wide_rotation_letters(step.value, len(step.controls))
    return step._replace(kind="pauli_rotation", value=letters) if letters else step


def _is_one_gate(operation: Any) -> bool:
    """Returns whether it is one of PennyLane's gates, and not a template or a product."""
    while isinstance(operation, ops.Controlled | ops.Adjoint | ops.Pow):
        operation = operation.base
    is_own = type(operation).__module__.startswith("pennylane.ops.qubit.")
    return is_own and not isinstance(operation, qml.operation.StatePrepBase)


def _has_own_generator(operation: Any) -> bool:
    """Returns whether it is a small gate of PennyLane's that is exp(i angle generator)."""
    return (
        type(operation).__module__.startswith("pennylane.ops.qubit.")
        and len(operation.data) == 1
        and len(operation.wires) <= _MAX_GENERATED_QUBITS
        and operation.has_generator
    )


def _gate_generated_by(generator: Any) -> Any:
    """Returns exp(i generator) as the one gate, such as IsingXY, that PennyLane finds, or None."""
    if len(generator.wires) > _MAX_GENERATED_QUBITS or _is_free(generator):
        return None
    with qml.QueuingManager.stop_recording():
        whole = qml.exp(generator, 1j)
        if len(pauli_terms(generator)) < 2 or not whole.has_decomposition:
            return None
        (gate,) = whole.decomposition()
    return gate if _has_own_generator(gate) else None


def _prepares_real_state(operation: Any) -> bool:
    return (
        isinstance(operation, qml.StatePrep | qml.MottonenStatePreparation)
        and not getattr(operation, "is_sparse", False)
        and not np.iscomplexobj(operation.data[0])
    )


def _amplitudes(operation: Any) -> list[Any]:
    amplitudes = list(map(_real, operation.data[0]))
    if not _is_free(operation) and abs(math.hypot(*amplitudes) - 1) > 1e-6:
        raise refuse(
            "A state's amplitudes do not have norm 1 at all values of the weights. Divide them by "
            "their norm, or pass normalize=True."
        )
    return amplitudes


def _check_phase(operation: Any, parts: Sequence[Any]) -> None:
    """Refuses a decomposition that leaves out a phase, which a control makes visible."""
    wires = operation.wires
    if not operation.has_matrix or len(wires) > _MAX_CHECKED_QUBITS or _is_free(operation):
        return  # Free gates come here again, with numbers, when the trace is checked.
    if parts and set(qml.tape.QuantumScript(parts).wires) <= set(wires):
        product = qml.matrix(qml.tape.QuantumScript(parts), wire_order=wires)
        if np.abs(product - qml.matrix(operation)).max() > 1e-6:
            raise refuse(
                f"The gate '{operation.name:.80}' is controlled, but its decomposition is not "
                "exactly its matrix. Add the missing phase with qml.GlobalPhase."
            )


def _is_free(operation: Any) -> bool:
    return any(map(_holds_symbol, operation.data))


def _holds_symbol(value: Any) -> bool:
    """PennyLane's NumPy wraps each symbol in an array, which may then lie in another."""
    if getattr(value, "dtype", None) == np.dtype(object):
        return any(map(_holds_symbol, np.asarray(value).flat))
    return isinstance(value, Symbol)


def _real(value: Any) -> Any:
    """Returns an angle as a float or a symbol."""
    if isinstance(value, Box):
        raise refuse(
            "The script trains a weight that is not a real argument of the QNode. Pass it as one: "
            "a number, an array, or a list or dict of them."
        )
    if not isinstance(value, Symbol | float):
        array = np.asarray(value if isinstance(value, np.ndarray) else qml.math.toarray(value))
        if array.size != 1:
            raise refuse(f"A gate's angle is an array of shape {array.shape}. Give one number.")
        value = array.item()
        if isinstance(value, np.ndarray | Box):
            return _real(value)
    if isinstance(value, Symbol):
        if value.imaginary:
            raise Untraceable("makes a complex number of a parameter")
        return value
    # A real NaN is kept: the trace is checked at points where an angle may be undefined.
    return real_number(value) if value.imag else float(value.real)
