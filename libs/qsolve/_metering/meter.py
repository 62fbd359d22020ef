"""Records every circuit that a run sends, compactly, and gives statistics on them."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from qiskit import QuantumCircuit

from qsolve._circuits.distributions import Distribution, from_bit_strings
from qsolve._circuits.shapes import (
    Floats,
    Shape,
    SplitCircuit,
    build,
    has_library_gates,
    restored,
    split,
    step_names,
)
from qsolve._metering.ideals import WIDE_QUBITS, from_probabilities, measured_qubits
from qsolve._metering.readout import Readout
from qsolve._metering.statistics import depth_and_cx_count, multi_qubit_gates
from qsolve._results import CircuitStats
from qsolve._targets.dispatch import SampleResult

_T = TypeVar("_T")
_LARGEST = 20
_SPREAD = 20
_KEPT_PROBABILITIES = 1 << 23


def evenly_spaced(items: Sequence[_T], count: int) -> list[_T]:
    """Returns at most `count` evenly spaced items.

    Examples:
        >>> evenly_spaced(range(10), 4)
        [0, 2, 5, 7]
    """
    if len(items) <= count:
        return list(items)
    # In floating point, as in Qsolve: exact arithmetic picks other items for some lengths.
    return [items[int(i * (len(items) / count))] for i in range(count)]


class ShapeFamily:
    """What the circuits of one shape have in common. `read` is its `measured_qubits`."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.read = measured_qubits(shape)
        present = step_names(shape)
        self.branches = "if_else" in present
        self.has_library_gates = has_library_gates(shape)
        self.has_matrices = "unitary" in present
        self.size: int | None = None
        self.gate_count = sum(step.name not in ("barrier", "measure") for step in shape.steps)
        self.touched = len({q for s in set(shape.steps) if s.name != "barrier" for q in s.qubits})

    @functools.cached_property
    def flips(self) -> int:
        """The classical bits that final X gates flip, as readout twirling does."""
        odd: set[int] = set()
        for step in self.shape.steps:
            if step.name not in ("barrier", "measure"):
                odd = odd ^ {*step.qubits} if step.name == "x" else odd - {*step.qubits}
        return sum(1 << bit for bit, qubit in enumerate(self.read or ()) if qubit in odd)


@dataclass(eq=False, slots=True)
class DistinctCircuit:
    """A circuit that was sent once or more.

    Attributes:
        whole: The circuit itself, only if its shape cannot rebuild it.
        ideal: Its exact distribution, only if the target gave that with the counts.
    """

    family: ShapeFamily
    numbers: Floats
    whole: QuantumCircuit | None = None
    ideal: Distribution | None = None
    dispatches: list[int] = field(default_factory=list)

    def size(self) -> int:
        """Returns the number of multi-qubit gates after two rounds of decomposition."""
        family = self.family
        if family.size is not None:
            return family.size
        size = multi_qubit_gates(family.shape, self.numbers, rounds=2)
        if not family.has_matrices:
            family.size = size
        return size

    def circuit(self) -> QuantumCircuit:
        return build(self.family.shape, self.numbers) if self.whole is None else self.whole


class PendingCircuit(NamedTuple):
    """A circuit about to run, and what the meter keeps of it."""

    source: QuantumCircuit | SplitCircuit
    family: ShapeFamily
    numbers: Floats

    def circuit(self) -> QuantumCircuit:
        """Returns a copy for the target, without what cannot cross from a sandbox."""
        source, family, numbers = self
        if isinstance(source, SplitCircuit):
            return build(*source)
        has_library = family.has_library_gates
        copy = restored(source, family.shape, numbers) if has_library else source.copy()
        copy.global_phase, copy.metadata = 0, {}
        return copy


class Dispatch(NamedTuple):
    """One run of a circuit.

    Attributes:
        counts: None unless the circuit is scorable.
        readout: The target's errors: empty if it has none, and None if they are unknown.
    """

    distinct: DistinctCircuit
    shots: int
    counts: Distribution | None
    readout: Readout | None


class Meter:
    """Keeps shapes, numbers and counts, and no circuits."""

    def __init__(self) -> None:
        self.dispatches: list[Dispatch] = []
        self.shots = 0
        self.routed_two_qubit_gates = 0
        self._families: dict[Shape, ShapeFamily] = {}
        self._distinct: dict[tuple[ShapeFamily, bytes], DistinctCircuit] = {}
        self._kept_probabilities = 0

    @property
    def distinct(self) -> list[DistinctCircuit]:
        """The distinct circuits, in the order that they were first sent."""
        return list(self._distinct.values())

    def prepare(self, circuit: QuantumCircuit | SplitCircuit) -> PendingCircuit:
        shape, numbers = circuit[:2] if isinstance(circuit, SplitCircuit) else split(circuit)
        if (family := self._families.get(shape)) is None:
            family = self._families[shape] = ShapeFamily(shape)
        return PendingCircuit(circuit, family, numbers)

    def wants_probabilities(self, outgoing: PendingCircuit) -> bool:
        """Returns whether a circuit's ideal would be slow to compute later, and can be kept."""
        shape = outgoing.family.shape
        return (
            outgoing.family.read is not None
            and shape.qubit_count >= WIDE_QUBITS
            and self._kept_probabilities + 2**shape.clbit_count <= _KEPT_PROBABILITIES
        )

    def record(
        self,
        outgoing: PendingCircuit,
        shots: int,
        sample: SampleResult,
        probabilities: Floats | None,
    ) -> None:
        """Adds a circuit that ran, as the next dispatch."""
        _, family, numbers = outgoing
        clbit_count = family.shape.clbit_count
        # Adding 0 turns -0.0 into 0.0.
        key = family, hashlib.sha256((numbers.round(12) + 0.0).tobytes()).digest()
        if (distinct := self._distinct.get(key)) is None:
            distinct = DistinctCircuit(
                family, numbers, outgoing.circuit() if family.branches else None
            )
            self._distinct[key] = distinct
            if probabilities is not None:
                distinct.ideal = from_probabilities(probabilities, clbit_count)
                self._kept_probabilities += len(distinct.ideal.weights)
        counts = from_bit_strings(sample.counts, clbit_count) if family.read else None
        errors = sample.metadata.get("readout", [])
        known = errors is not None and None not in errors and len(errors) in (0, clbit_count)
        readout = tuple((up, down) for up, down in errors) if known else None
        distinct.dispatches.append(len(self.dispatches))
        self.dispatches.append(Dispatch(distinct, shots, counts, readout))
        self.shots += shots
        routed = sample.metadata.get("two_qubit_gates") or 0
        self.routed_two_qubit_gates = max(self.routed_two_qubit_gates, routed)

    def repeats_a_circuit(self) -> bool:
        return len(self._distinct) < len(self.dispatches)

    def stats(self) -> CircuitStats:
        """Returns the totals, and the greatest depth and cx count among up to 40 circuits."""
        by_size = sorted(self.distinct, key=lambda distinct: -distinct.size())
        chosen = by_size[:_LARGEST] + evenly_spaced(by_size[_LARGEST:], _SPREAD)
        depths, gates = zip(*(depth_and_cx_count(d.circuit()) for d in chosen), strict=True)
        return CircuitStats(
            qubits=max(distinct.family.touched for distinct in by_size),
            depth=max(depths),
            two_qubit_gates=max(gates),
            circuits=len(self.dispatches),
            shots=self.shots,
        )
