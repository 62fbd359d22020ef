"""Hooks on the transpiler, for a cost that compiles its circuit at every call.

Compiling merges angles, which hides which weight is which. So while a cost is probed, a noiseless
circuit is left as it is. Noise depends on the compiled gates, so then its angles are made free.
"""

import math
from typing import Any

import qiskit
from qiskit.circuit import ParameterVector, QuantumCircuit

from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.qiskit import lineage
from qassay_frontends.watching import Watcher

_MARK = "qassay_free_angles"
_MAX_KEPT = 64
_has_seen_noise = False


def note_noise() -> None:
    """Says that the script runs a circuit under noise."""
    global _has_seen_noise
    _has_seen_noise = True


def caveat_of(circuit: QuantumCircuit) -> str:
    is_freed = circuit.metadata.get(_MARK)
    return "with the circuit compiled once for all angles" if is_freed else ""


def watch(watcher: Watcher) -> None:
    global _has_seen_noise
    _has_seen_noise = False
    transpiler = _ProbeTranspiler(watcher)
    for owner in (qiskit, qiskit.compiler):
        hooks.intercept(owner, "transpile", transpiler.run, 0)
    for owner in (qiskit.transpiler.PassManager, qiskit.transpiler.StagedPassManager):
        hooks.intercept(owner, "run", transpiler.run, 1)


class _ProbeTranspiler:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._is_running = watcher, False
        # Each entry holds the call's arguments, so that no other object can take their ids.
        self._compiled: dict[object, tuple[Any, ParameterVector, QuantumCircuit]] = {}

    def run(self, place: int, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Stands in for a call whose argument at `place` is one circuit or several."""
        if self._is_running or not self._watcher.is_probing:
            return original(*args, **kwargs)
        circuits = args[place] if len(args) > place else kwargs.pop("circuits")
        if not place and len(args) < 3 and kwargs.get("seed_transpiler") is None:
            kwargs["seed_transpiler"] = 0
        others = (*args[:place], *args[place + 1 :], *kwargs.values())

        def compile_one(circuit: QuantumCircuit) -> Any:
            return original(*args[:place], circuit, *args[place + 1 :], **kwargs)

        def stand_in(circuit: QuantumCircuit) -> QuantumCircuit:
            if not _has_seen_noise:
                return circuit.copy()
            self._is_running = True
            try:
                return self._with_free_angles(circuit, compile_one, others)
            finally:
                self._is_running = False

        is_one = isinstance(circuits, QuantumCircuit)
        return stand_in(circuits) if is_one else list(map(stand_in, circuits))

    def _with_free_angles(
        self, circuit: QuantumCircuit, compile_one: Function, others: tuple[Any, ...]
    ) -> QuantumCircuit:
        vector = ParameterVector("qassay_angle", 0)
        values: list[float] = []
        free = _freed(circuit, vector, values)
        shape = [(item.name, item.qubits, item.clbits, str(item.params)) for item in free.data]
        call = [repr(one) if isinstance(one, str | int | list) else id(one) for one in others]
        is_plain = all(item.is_standard_gate() or not item.params for item in free.data)
        key = repr((shape, call, [p.uuid for p in circuit.parameters])) if is_plain else object()
        if key not in self._compiled:
            if len(self._compiled) >= _MAX_KEPT:
                self._compiled.clear()
            self._compiled[key] = others, vector, compile_one(free)
        _, vector, compiled = self._compiled[key]
        bound = compiled.assign_parameters(dict(zip(vector, values, strict=True)), strict=False)
        bound.metadata = {**circuit.metadata, _MARK: bool(values)}
        return lineage.without_origin(bound)


def _freed(circuit: QuantumCircuit, vector: ParameterVector, values: list[float]) -> QuantumCircuit:
    """Returns a copy with a new parameter for each angle that is no multiple of π/4.

    Blocks are expanded, since their own numbers need not be the angles inside them.
    """
    free = circuit.copy_empty_like()
    free.global_phase = 0
    for item in circuit.data:
        operation = item.operation
        if item.is_standard_gate() and item.params:
            angles = list(item.params)
            for place, angle in enumerate(angles):
                if isinstance(angle, float) and abs(math.remainder(angle, math.pi / 4)) > 1e-12:
                    vector.resize(len(vector) + 1)
                    values.append(angle)
                    angles[place] = vector[-1]
            operation = operation.to_mutable()
            operation.params = angles
        elif not item.is_standard_gate() and _is_block(operation):
            inner = _freed(operation.definition, vector, values)
            free.compose(inner, item.qubits, item.clbits, inplace=True)
            continue
        free.append(operation, item.qubits, item.clbits, copy=False)
    return free


def _is_block(operation: Any) -> bool:
    has_angles = all(isinstance(value, float) for value in operation.params)
    is_gates = operation.name not in ("quantum_channel", "initialize", "state_preparation")
    return has_angles and is_gates and getattr(operation, "definition", None) is not None
