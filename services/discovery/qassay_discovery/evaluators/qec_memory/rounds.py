"""Counts the rounds of checks that a circuit's logical qubit really goes through.

At any moment the *carriers* are the qubits of the minimal sets of errors that flip an observable
and fire no detector. A *round* runs from a moment until every carrier has been through a two-qubit
gate and been *seen*: an error on it would have flipped a measurement of a detector that it fires.
Rounds count while they share no such measuring layer, and until the results reveal the logical
value. Layers that measure anything else therefore add nothing.

In a skewed schedule one end of the code starts a round before the other end has finished the last.
So rounds are also counted for each of the first carriers alone, and the least of those counts.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from qassay_discovery.evaluators.qec_memory.effects import ErrorEffects, Symptoms
from qassay_discovery.evaluators.qec_memory.layers import LayeredCircuit


@dataclass(frozen=True)
class Lifetime:
    """What the logical qubit goes through.

    Attributes:
        rounds: Exact if fewer than were asked for.
        rounds_with_readout: Likewise, counting also those that lack the two-qubit gates.
        widest: The most detectors that a one-qubit error fires.
    """

    rounds: int
    rounds_with_readout: int
    widest: int


class _RoundSpan(NamedTuple):
    """The layers in which the last and the first of one moment's carriers are seen.

    For one carrier alone, `first` is the moment itself.
    """

    last: int
    first: int
    entangled: bool


def trace_lifetime(circuit: LayeredCircuit, rounds: int) -> Lifetime:
    """Follows the logical qubit, which should last for `rounds`."""
    # Unless rounds overlap, each starts right after a measurement or reset.
    starts = {0} | {
        at + 1
        for at, layer in enumerate(circuit.layers)
        if any(operation.measures or operation.resets for operation in layer)
    }
    lifetime = _trace(circuit, starts)
    if lifetime.rounds >= rounds:
        return lifetime
    return _trace(circuit, set(range(len(circuit.layers))))


def _trace(circuit: LayeredCircuit, moments: set[int]) -> Lifetime:
    effects = ErrorEffects(circuit)
    spans = []
    own_spans = defaultdict(list)
    birth: list[tuple[Symptoms, int]] = []
    first_carriers: list[int] = []
    for at in effects.rewind():
        if at not in moments:
            continue
        if not (carriers := carriers_of(effects.symptoms, len(circuit.observables), effects)):
            continue
        birth = [*zip(effects.symptoms, effects.flips, strict=True)]
        first_carriers = carriers
        seen = [_seen_in(circuit, effects, qubit) for qubit in carriers]
        for qubit, last in zip(carriers, seen, strict=True):
            if effects.next_pair[qubit] <= last < len(circuit.layers):
                own_spans[qubit].append(_RoundSpan(last, at, True))
        if (last := max(seen)) < len(circuit.layers):
            entangled = all(effects.next_pair[qubit] <= last for qubit in carriers)
            spans.append(_RoundSpan(last, min(seen), entangled))
    if not spans:
        return Lifetime(0, 0, effects.widest)
    revealed = _revealed_in(circuit, effects, birth)
    spans = [span for span in spans if span.first <= revealed]
    together = _most_disjoint(span for span in spans if span.entangled)
    alone = min(
        _most_disjoint(span for span in own_spans[qubit] if span.last <= revealed)
        for qubit in first_carriers
    )
    return Lifetime(max(together, alone), _most_disjoint(spans), effects.widest)


def carriers_of(errors: list[Symptoms], observable_count: int, effects: ErrorEffects) -> list[int]:
    """Returns the qubits whose `errors` a chain of linear dependencies ties to an observable."""
    observables = [frozenset([~k]) for k in range(observable_count)]
    basis: dict[int, tuple[Symptoms, int]] = {}
    groups: list[int] = []
    effects.spend(len(errors))
    for index, symptoms in enumerate(errors + observables):
        if not symptoms:
            continue
        members = 1 << index
        while symptoms and (pivot := max(symptoms)) in basis:
            symptoms ^= basis[pivot][0]
            members ^= basis[pivot][1]
            effects.spend(1 + len(symptoms))
        if symptoms:
            basis[pivot] = symptoms, members
        else:
            effects.spend(len(groups))
            # Groups are disjoint, so their sum is their union.
            merged = members | sum(group for group in groups if group & members)
            groups = [group for group in groups if not group & members] + [merged]
    tied = sum(group for group in groups if group >> len(errors))
    return [qubit for qubit in range(len(errors) // 2) if tied >> 2 * qubit & 3]


def _seen_in(circuit: LayeredCircuit, effects: ErrorEffects, qubit: int) -> int:
    """Returns the layer in which a qubit is next seen, or else the number of layers."""
    x, z = effects.symptoms[2 * qubit : 2 * qubit + 2]
    x_flips, z_flips = effects.flips[2 * qubit : 2 * qubit + 2]
    last = len(circuit.measured_in) - 1
    layer = len(circuit.layers)
    for symptoms, flips in ((x, x_flips), (z, z_flips), (x ^ z, x_flips ^ z_flips)):
        for own in (circuit.detectors[symptom] for symptom in symptoms if symptom >= 0):
            effects.spend(len(own))
            flipped = next(m for m in own if flips >> (last - m) & 1)
            layer = min(layer, circuit.measured_in[flipped])
    return layer


def _revealed_in(
    circuit: LayeredCircuit, effects: ErrorEffects, birth: list[tuple[Symptoms, int]]
) -> int:
    """Returns the first layer whose results show every logical flip made at the qubit's birth."""
    # From the top bit down: detectors, measurements from the first, observables. Elimination
    # then leaves the undetected errors that put off flipping any result for longest.
    low = len(circuit.observables)
    high = low + len(circuit.measured_in)
    vectors = [gauge << low for gauge in effects.gauges] + [
        flips << low | sum(1 << (high + s if s >= 0 else ~s) for s in symptoms)
        for symptoms, flips in birth
    ]
    basis: dict[int, int] = {}
    for vector in vectors:
        while (top := vector.bit_length()) in basis:
            vector ^= basis[top]
            effects.spend(1 + top // 4096)
        if vector:
            basis[top] = vector
    top = min(top for top, vector in basis.items() if vector & ((1 << low) - 1))
    return circuit.measured_in[high - top] if top <= high else -1


def _most_disjoint(spans: Iterable[_RoundSpan]) -> int:
    count, end = 0, -1
    for span in sorted(spans):
        if span.first > end:
            count, end = count + 1, span.last
    return count
