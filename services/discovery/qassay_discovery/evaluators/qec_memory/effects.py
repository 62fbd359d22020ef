"""Finds what an error on each qubit would flip, by walking a Stim circuit backwards."""

import functools
from collections.abc import Iterator

import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.layers import LayeredCircuit, Operation, OperationKind
from qassay_discovery.evaluators.qec_memory.listing import refusal

MAX_WORK = 30_000_000

Symptoms = frozenset[int]
"""Detectors by their indices, and observable k as ~k."""

_NONE: Symptoms = frozenset()
_PARTS = {"X": (0,), "Z": (1,), "Y": (0, 1)}
_ANTICOMMUTING = {"X": (1,), "Z": (0,), "Y": (0, 1)}


class ErrorEffects:
    """The effects of errors at one moment. Index 2q is X on qubit q, and 2q + 1 is Z.

    Attributes:
        symptoms: What each error fires.
        flips: The measurements that each flips, with the circuit's last as bit 0.
        gauges: The flips of the Paulis that later resets and measurements make harmless.
        next_pair: The layer of each qubit's next two-qubit gate, or else the number of layers.
        widest: The most detectors that a one-qubit error fires, now or later.
    """

    def __init__(self, circuit: LayeredCircuit) -> None:
        width = max(circuit.qubits, default=0) + 1
        self.symptoms = [_NONE] * (2 * width)
        self.flips = [0] * (2 * width)
        self.gauges: list[int] = []
        self.next_pair = [len(circuit.layers)] * width
        self.widest = 0
        self._circuit = circuit
        self._work = 0
        self._result_symptoms: list[set[int]] = [set() for _ in circuit.measured_in]
        self._fed_forward: dict[int, int] = {}
        parities = [*enumerate(circuit.detectors)]
        for symptom, own in parities + [(~k, own) for k, own in enumerate(circuit.observables)]:
            for measurement in own:
                self._result_symptoms[measurement].add(symptom)

    def rewind(self) -> Iterator[int]:
        """Steps to just before each layer, last first, and yields its index.

        The resets that open the circuit count as coming before the first layer.
        """
        for at, layer in reversed([*enumerate(self._circuit.layers)]):
            for operation in reversed(layer if at else _without_opening_resets(layer)):
                self._undo(operation, at)
            yield at

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise refusal(
                "The error model is too large to build: errors spread over too many detectors or "
                "measurements. Keep each detector local in space and time."
            )

    def _undo(self, operation: Operation, at: int) -> None:
        kind, name, qubits, lookback = operation
        if kind is OperationKind.CLASSICALLY_CONTROLLED:
            if lookback:
                symptoms, flips = self._product([2 * qubits[0] + part for part in _PARTS[name]])
                control = len(self._result_symptoms) - lookback
                self._result_symptoms[control] ^= symptoms
                self._fed_forward[control] = self._fed_forward.get(control, 0) ^ flips
                self.spend(flips.bit_length() // 128)
        elif kind is OperationKind.SINGLE:
            for qubit in reversed(qubits):
                self._conjugate(name, (2 * qubit, 2 * qubit + 1))
        elif kind is OperationKind.PAIR:
            for a, b in zip(qubits[-2::-2], qubits[::-2], strict=True):
                self._conjugate(name, (2 * a, 2 * a + 1, 2 * b, 2 * b + 1))
                self.next_pair[a] = self.next_pair[b] = at
        else:
            for qubit in reversed(qubits):
                self._collapse(operation, qubit)

    def _conjugate(self, gate: str, errors: tuple[int, ...]) -> None:
        images = [(errors[i], self._product([errors[j] for j in js])) for i, js in _images(gate)]
        for error, (symptoms, flips) in images:
            self._set(error, symptoms, flips)

    def _collapse(self, operation: Operation, qubit: int) -> None:
        _, gauge = self._product([2 * qubit + part for part in _PARTS[operation.basis]])
        if gauge:
            self.gauges.append(gauge)
            self.spend(gauge.bit_length() // 128)
        if operation.resets:
            self._set(2 * qubit, _NONE, 0)
            self._set(2 * qubit + 1, _NONE, 0)
        if operation.measures:
            symptoms = self._result_symptoms.pop()
            measurement = len(self._result_symptoms)
            flips = 1 << (len(self._circuit.measured_in) - 1 - measurement)
            flips ^= self._fed_forward.pop(measurement, 0)
            for error in (2 * qubit + part for part in _ANTICOMMUTING[operation.basis]):
                self._set(error, self.symptoms[error] ^ symptoms, self.flips[error] ^ flips)

    def _product(self, errors: list[int]) -> tuple[Symptoms, int]:
        symptoms, flips = self.symptoms[errors[0]], self.flips[errors[0]]
        for error in errors[1:]:
            symptoms ^= self.symptoms[error]
            flips ^= self.flips[error]
        self.spend(len(symptoms))
        return symptoms, flips

    def _set(self, error: int, symptoms: Symptoms, flips: int) -> None:
        self.symptoms[error], self.flips[error] = symptoms, flips
        self.spend(len(symptoms) + flips.bit_length() // 4096)
        if len(symptoms) > self.widest:
            self.widest = max(self.widest, sum(symptom >= 0 for symptom in symptoms))


@functools.cache
def _images(gate: str) -> list[tuple[int, list[int]]]:
    """Returns each error that a gate changes, with the errors whose product it becomes."""
    tableau = stim.Tableau.from_named_gate(gate)
    outputs = [out(q) for q in range(len(tableau)) for out in (tableau.x_output, tableau.z_output)]
    images = [
        [2 * q + part for q in output.pauli_indices() for part in _PARTS["_XYZ"[output[q]]]]
        for output in outputs
    ]
    return [(error, image) for error, image in enumerate(images) if image != [error]]


def _without_opening_resets(layer: list[Operation]) -> list[Operation]:
    kept = []
    involved: set[int] = set()
    for operation in layer:
        if operation.kind is OperationKind.RESET:
            operation = operation._replace(qubits=tuple(involved.intersection(operation.qubits)))
        elif operation.kind is not OperationKind.SINGLE:
            involved.update(operation.qubits)
        kept.append(operation)
    return kept
