"""Unrolls a Stim circuit into layers, and checks that no qubit takes two steps in one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from qassay_discovery.evaluators.qec_memory.listing import (
    ANNOTATIONS,
    GATES,
    StimLine,
    StimListing,
    refusal,
)

_PRICES = {"SWAP": 3, "II": 0}
_CONTROLLED_PAULI = re.compile("[XYZ]?C[XYZ]")


class OperationKind(StrEnum):
    """What an operation does. The letters spell a qubit's uses within a layer."""

    SINGLE = "u"
    PAIR = "t"
    CLASSICALLY_CONTROLLED = ""
    MEASURE = "m"
    RESET = "r"
    MEASURE_RESET = "mr"


# One step: a gate (a run of one-qubit gates is one), or a measurement with its reset.
_STEP = re.compile("u*|t|m?r*")
_PREPARATION = re.compile("[ur]*")
_READOUT = re.compile("u*mr*")
_ROTATED_COLLAPSE = re.compile("u+(?:mr*|r+)u*|(?:mr*|r+)u+")


class Operation(NamedTuple):
    """An instruction that acts on qubits.

    Attributes:
        name: For a classically controlled gate, the Pauli that it applies.
        lookback: How many measurements ago that gate's control was made. None for a sweep bit.
    """

    kind: OperationKind
    name: str
    qubits: tuple[int, ...]
    lookback: int | None = None

    @property
    def measures(self) -> bool:
        return self.kind in (OperationKind.MEASURE, OperationKind.MEASURE_RESET)

    @property
    def resets(self) -> bool:
        return self.kind in (OperationKind.RESET, OperationKind.MEASURE_RESET)

    @property
    def basis(self) -> str:
        return self.name[-1] if self.name[-1] in "XY" else "Z"


@dataclass(frozen=True)
class LayeredCircuit:
    """A circuit without its loops, coordinates and empty layers.

    Attributes:
        qubits: Those that some operation touches.
        measured_in: The layer of each measurement.
        detectors, observables: The measurements of each, ascending.
    """

    layers: list[list[Operation]]
    qubits: frozenset[int]
    measured_in: list[int]
    detectors: list[list[int]]
    observables: list[list[int]]

    @property
    def measuring_layer_count(self) -> int:
        return len(set(self.measured_in))

    @property
    def two_qubit_gates(self) -> int:
        """The price of the two-qubit gates, in CX gates."""
        return sum(
            len(qubits) // 2 * _PRICES.get(name, 1 if _CONTROLLED_PAULI.fullmatch(name) else 2)
            for layer in self.layers
            for kind, name, qubits, _ in layer
            if kind is OperationKind.PAIR
        )

    @property
    def unprepared_qubits(self) -> list[int]:
        """The qubits that are used before any reset or measurement."""
        first = {
            qubit: operation
            for layer in reversed(self.layers)
            for operation in reversed(layer)
            for qubit in operation.qubits
        }
        return sorted(q for q, use in first.items() if not (use.resets or use.measures))


def unroll(listing: StimListing) -> LayeredCircuit:
    """Unrolls a listing that is within the size limits."""
    layers: list[list[Operation]] = [[]]
    measured_in: list[int] = []
    detectors = []
    observables: dict[int, set[int]] = defaultdict(set)

    def measurement(lookback: int) -> int:
        if not 0 < lookback <= len(measured_in):
            raise refusal(f"rec[-{lookback}] is used after only {len(measured_in)} measurements.")
        return len(measured_in) - lookback

    def parity(line: StimLine) -> set[int]:
        odd: set[int] = set()
        for target in line.targets:
            odd ^= {measurement(_lookback(target))}
        return odd

    for step in _steps(listing):
        if isinstance(step, Operation):
            if step.lookback is not None:
                measurement(step.lookback)
            layers[-1].append(step)
            if step.measures:
                measured_in += [len(layers) - 1] * len(step.qubits)
        elif step.name == "TICK" and layers[-1]:
            layers.append([])
        elif step.name == "DETECTOR":
            detectors.append(sorted(parity(step)))
        elif step.name == "OBSERVABLE_INCLUDE" and step.arguments:
            observables[int(step.arguments)] ^= parity(step)
    return LayeredCircuit(
        [layer for layer in layers if layer],
        frozenset(q for layer in layers for operation in layer for q in operation.qubits),
        measured_in,
        detectors,
        [sorted(observables[index]) for index in sorted(observables)],
    )


def find_crowding(circuit: LayeredCircuit) -> str | None:
    """Names a layer that takes a qubit through two steps, which would spare others idle noise.

    The opening layer may prepare a qubit and then use it, and a change of basis may share a layer
    with a qubit's first reset or last measurement.
    """
    last_use = {q: at for at, layer in enumerate(circuit.layers) for op in layer for q in op.qubits}
    started: set[int] = set()
    for at, layer in enumerate(circuit.layers):
        uses = _uses(layer)
        for qubit, word in uses.items():
            if not (
                _STEP.fullmatch(word)
                or (qubit not in started and _PREPARATION.fullmatch(word))
                or (at == last_use[qubit] and _READOUT.fullmatch(word))
                or (at == 0 and _STEP.fullmatch(word.lstrip("ur")))
                or (at == len(circuit.layers) - 1 and OperationKind.PAIR not in word)
            ):
                names = [op.name for op in layer for q in op.qubits if q == qubit]
                return (
                    f"Layer {at + 1} uses qubit {qubit} more than once ({', '.join(names[:6])}), "
                    "which would spare the other qubits their idle noise. Put a TICK between them."
                )
        started.update(uses)
    return None


def separate_basis_changes(circuit: LayeredCircuit) -> LayeredCircuit:
    """Gives one-qubit gates beside a reset or measurement their own layer, after the first."""
    layers, places = circuit.layers[:1], [0]
    for layer in circuit.layers[1:]:
        rotated = {q for q, word in _uses(layer).items() if _ROTATED_COLLAPSE.fullmatch(word)}
        rotated -= {op.qubits[0] for op in layer if op.kind is OperationKind.CLASSICALLY_CONTROLLED}
        before, during, after = list[Operation](), list[Operation](), list[Operation]()
        collapsed: set[int] = set()
        for operation in layer:
            if operation.kind is not OperationKind.SINGLE:
                collapsed.update(operation.qubits)
                during.append(operation)
                continue
            for qubit in operation.qubits:
                part = during if qubit not in rotated else after if qubit in collapsed else before
                part.append(operation._replace(qubits=(qubit,)))
        places.append(len(layers) + bool(before))
        layers += filter(None, (before, during, after))
    return replace(circuit, layers=layers, measured_in=[places[at] for at in circuit.measured_in])


def _uses(layer: list[Operation]) -> dict[int, str]:
    uses: dict[int, str] = defaultdict(str)
    for operation in layer:
        for qubit in operation.qubits:
            uses[qubit] += operation.kind
    return uses


def _steps(listing: StimListing) -> list[Operation | StimLine]:
    blocks: list[list[Operation | StimLine]] = [[]]
    counts = []
    for line in listing.lines:
        if line.name == "REPEAT":
            blocks.append([])
            counts.append(int(line.targets[0]))
        elif line.name == "}":
            body = blocks.pop()
            blocks[-1] += body * counts.pop()
        elif line.name in ANNOTATIONS:
            blocks[-1].append(line)
        elif line.targets:
            blocks[-1] += _operations(line)
    return blocks[0]


def _operations(line: StimLine) -> Iterator[Operation]:
    gate = GATES[line.name]
    if not gate.is_two_qubit_gate:
        if gate.produces_measurements:
            kind = OperationKind.MEASURE_RESET if gate.is_reset else OperationKind.MEASURE
        else:
            kind = OperationKind.RESET if gate.is_reset else OperationKind.SINGLE
        # An inverted result is inverted in every shot, so no detector can tell.
        yield Operation(kind, line.name, tuple(int(t.lstrip("!")) for t in line.targets))
        return
    pairs = zip(line.targets[::2], line.targets[1::2], strict=True)
    for quantum, group in groupby(pairs, lambda pair: "".join(pair).isdigit()):
        if quantum:
            yield Operation(
                OperationKind.PAIR, line.name, tuple(int(q) for pair in group for q in pair)
            )
            continue
        for pair in group:
            # Each side of a controlled Pauli has a basis, and a bit can stand only for Z.
            bases = (line.name[0].replace("C", "Z"), line.name[-1])
            if any(b != "Z" and not t.isdigit() for b, t in zip(bases, pair, strict=True)):
                raise refusal(
                    f"{line.name} {' '.join(pair)} targets a bit, which can only control."
                )
            for basis, target, control in zip(bases, pair, reversed(pair), strict=True):
                if target.isdigit():
                    lookback = _lookback(control) if control.startswith("rec") else None
                    yield Operation(
                        OperationKind.CLASSICALLY_CONTROLLED, basis, (int(target),), lookback
                    )


def _lookback(record: str) -> int:
    return -int(record[4:-1])
