"""Hooks on Qiskit's `Statevector`, `DensityMatrix` and `Operator`, which simulate circuits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.quantum_info import DensityMatrix, Operator, Pauli, SparsePauliOp, Statevector

from qassay_engine.errors import QassayError
from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.qiskit.reading import evaluation_of, expectation_of, simulator_of
from qassay_frontends.watching import (
    WHOLE_MATRIX,
    BoundCircuit,
    CircuitRun,
    OutcomeReadout,
    RecentStates,
    Simulation,
    StateReadout,
    Watcher,
    as_readouts,
)

# Copies of a circuit inherit this attribute.
_HAS_MIXED_START = "_qassay_has_mixed_start"
_MIXED_START = "a mixed state that no circuit or channel made"
_MAX_MATRIX_QUBITS = 4
_ROUNDING = 1e-10


def watch(watcher: Watcher, states: RecentStates) -> None:
    library = _StateHooks(watcher, states)
    for kind in (Statevector, DensityMatrix):
        hooks.replace(kind, "from_instruction", library.preparing)
        hooks.replace(kind, "evolve", library.evolving)
        hooks.intercept(kind, "expectation_value", library.read, _expectation)
        hooks.intercept(kind, "probabilities", library.read, _probabilities)
        hooks.intercept(kind, "sample_memory", library.read, _samples)
    hooks.replace(DensityMatrix, "__init__", library.converting)
    hooks.replace(Operator, "__init__", library.taking_matrix)


class _StateHooks:
    def __init__(self, watcher: Watcher, states: RecentStates) -> None:
        self._watcher, self._states = watcher, states

    def preparing(self, original: Function) -> Function:
        def from_instruction(instruction: Any) -> Any:
            if self._watcher.is_passive or not isinstance(instruction, QuantumCircuit):
                return original(instruction)
            kind = original.__self__  # type: ignore[attr-defined]
            return self._simulate(kind, instruction, lambda: original(instruction))

        return from_instruction

    def converting(self, original: Function) -> Function:
        def create(state: Any, data: Any, *args: Any, **kwargs: Any) -> None:
            original(state, data, *args, **kwargs)
            if self._watcher.is_passive or not isinstance(data, Statevector):
                return
            if (circuit := self._states.origin(data.data)) is not None:
                self._states.remember(state.data, circuit)

        return create

    def evolving(self, original: Function) -> Function:
        def evolve(state: Any, other: Any, qargs: Any = None) -> Any:
            if self._watcher.is_passive or (step := _step(state, other)) is None:
                return original(state, other, qargs)
            before = self._states.origin(state.data)
            if before is not None and simulator_of(before):
                before = None  # The simulator's noise must not follow the gates that come after.
            if before is None and abs(state.data.flat[0]) == 1 and qargs is None:
                circuit = step
            else:
                circuit = (_preparation(state) if before is None else before).compose(step, qargs)
            return self._simulate(type(state), circuit, lambda: original(state, other, qargs))

        return evolve

    def _simulate(self, kind: type, circuit: QuantumCircuit, run: Callable[[], Any]) -> Any:
        def describe() -> Simulation:
            found = evaluation_of(circuit, (), StateReadout(_qubits(circuit, None)))
            found = _of_kind(found, kind, circuit)
            return Simulation([found], lambda values: kind(Statevector(values[0].copy())))

        state = self._watcher.simulate(run, describe)
        self._states.remember(state.data, circuit.copy())
        return state

    def read(
        self, describe: Function, original: Function, state: Any, /, *args: Any, **kwargs: Any
    ) -> Any:
        """Reports a readout of a state. `describe` takes the state's circuit in its place."""
        run = partial(original, state, *args, **kwargs)
        circuit = None if self._watcher.is_passive else self._states.origin(state.data)
        if circuit is None:
            return run()

        def described() -> Simulation:
            evaluations, build = describe(circuit, *args, **kwargs)
            return Simulation([_of_kind(one, type(state), circuit) for one in evaluations], build)

        return self._watcher.simulate(run, described)

    def taking_matrix(self, original: Function) -> Function:
        def create(operator: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
            if not (self._watcher.is_probing and isinstance(data, QuantumCircuit)):
                return original(operator, data, *args, **kwargs)
            return self._watcher.simulate(
                partial(original, operator, data, *args, **kwargs),
                lambda: Simulation([evaluation_of(data, (), WHOLE_MATRIX)], None),
            )

        return create


def _of_kind(evaluation: CircuitRun, kind: type, circuit: QuantumCircuit) -> CircuitRun:
    """A density matrix averages over channels and resets, where a statevector draws one outcome."""
    if vars(circuit).get(_HAS_MIXED_START):
        evaluation = evaluation._replace(bound=_refuse_mixed_start, noise=_MIXED_START)
    return evaluation._replace(mixed_spread=0.0) if issubclass(kind, DensityMatrix) else evaluation


def _step(state: Any, other: Any) -> QuantumCircuit | None:
    """Returns what a state is evolved by as a circuit, or None if it is not followed."""
    if isinstance(other, QuantumCircuit):
        return other
    if not (isinstance(state, DensityMatrix) and state.num_qubits):
        return None
    if not isinstance(other, Instruction):
        if hasattr(other, "to_quantumchannel"):
            other = other.to_quantumchannel()
        if hasattr(other, "is_cptp"):
            is_followed = other.is_cptp()
        else:
            other = Operator(other)
            is_followed = other.num_qubits <= _MAX_MATRIX_QUBITS and other.is_unitary()
        if not is_followed:
            return None
        other = other.to_instruction()
    circuit = QuantumCircuit(other.num_qubits)
    circuit.append(other, circuit.qubits)
    return circuit


def _preparation(state: Any) -> QuantumCircuit:
    circuit = QuantumCircuit(state.num_qubits)
    if isinstance(state, DensityMatrix):
        if abs(state.purity() - 1) > _ROUNDING:
            vars(circuit)[_HAS_MIXED_START] = True
            return circuit
        if state.data[0, 0] == 1:
            return circuit
        state = state.to_statevector()
    circuit.prepare_state(state.data, normalize=True)
    return circuit


def _refuse_mixed_start() -> BoundCircuit:
    raise QassayError(
        "unsupported_noise",
        f"DensityMatrix.evolve is given {_MIXED_START}. Start from a pure state, and add the "
        "noise by evolving it with a Kraus channel.",
    )


def _expectation(circuit: QuantumCircuit, oper: Any, qargs: Any = None) -> Simulation:
    if not isinstance(oper, SparsePauliOp | Pauli):
        oper = SparsePauliOp.from_operator(Operator(oper), atol=1e-14, rtol=0)
    readout = expectation_of(SparsePauliOp(oper), qargs, circuit.num_qubits)
    kind = np.float64 if isinstance(oper, Pauli) else np.complex128
    return Simulation(
        [evaluation_of(circuit, (), readout)], lambda values: as_readouts(values, kind)[0]
    )


def _qubits(circuit: QuantumCircuit, qargs: Sequence[int] | None) -> tuple[int, ...]:
    return tuple(range(circuit.num_qubits) if qargs is None else qargs)


def _probabilities(circuit: QuantumCircuit, qargs: Any = None, decimals: Any = None) -> Simulation:
    found = evaluation_of(circuit, (), OutcomeReadout(_qubits(circuit, qargs)))
    return Simulation([found], lambda values: values[0].vector())


def _samples(circuit: QuantumCircuit, shots: int, qargs: Any = None) -> Simulation:
    def build(values: Sequence[Any]) -> Any:
        labels = ["".join(map(str, row[::-1])) for row in values[0].bits]
        return np.repeat(labels, values[0].counts(shots))

    readout = OutcomeReadout(_qubits(circuit, qargs), shots)
    return Simulation([evaluation_of(circuit, (), readout, spread=shots**-0.5)], build)
