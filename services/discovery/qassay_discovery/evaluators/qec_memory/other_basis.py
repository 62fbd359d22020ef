"""Decides whether a memory would also protect the basis that it does not store.

A circuit prepares and reads one basis, so its own detectors and observables cannot tell. With its
ends removed, its conjugates must pass the tests that its observables pass: they are checked in as
many rounds, and no fewer than d faults flip one unseen. The last round is taken to be free of
noise, since it stands in for the readout of the other basis.
"""

from collections import Counter, defaultdict
from itertools import accumulate, product
from typing import NamedTuple

from qassay_discovery.evaluators.qec_memory.distance import distance_among, reachable
from qassay_discovery.evaluators.qec_memory.effects import Symptoms
from qassay_discovery.evaluators.qec_memory.layers import LayeredCircuit, OperationKind
from qassay_discovery.evaluators.qec_memory.opening import OpenMemory, open_memory
from qassay_discovery.evaluators.qec_memory.searches import Mechanism
from qassay_engine.errors import QassayError

_NONE: Symptoms = frozenset()


class _Faults(NamedTuple):
    """All that can go wrong in an open memory.

    Attributes:
        earliest: The first moment at which one fault can have these symptoms.
        edges: The two simplest of X, Y and Z on each qubit, at every moment.
        checks: The detectors that are fired by an error that lasts until the outputs.
        at_input: The errors on the inputs.
        three_bases: Whether some result reads X of each input, some Y and some Z.
    """

    earliest: dict[Symptoms, int]
    edges: list[Mechanism]
    checks: set[int]
    at_input: set[Symptoms]
    three_bases: bool


def find_weakness(circuit: LayeredCircuit, d: int, rounds: int) -> str | None:
    """Says why the other basis is not protected to distance `d`, or returns None if it is."""
    try:
        memory = open_memory(circuit)
        if memory is None:
            return "the circuit destroys the logical phase"
        faults = _list_faults(memory)
    except QassayError:
        return "errors in the other basis spread too far to follow"
    conjugates = (1 << memory.conjugate_count) - 1
    depths = _depths(faults, conjugates)
    checked, needed = _round_count(depths), rounds
    if faults.three_bases or rounds < 3:
        # A code that measures X, Y and Z in turn checks no basis in every round.
        needed = min(rounds, max(_round_count(_depths(faults, ~conjugates)), rounds // 3, 1))
    if checked < needed:
        return f"errors in the other basis are checked in {checked} of {rounds} rounds"
    if any(max(own, default=-1) < 0 for own in faults.at_input):
        return "some error on a data qubit reaches no check"

    detectors, measured_in = memory.circuit.detectors, memory.circuit.measured_in
    before_last = (detector for detector, depth in depths.items() if depth == checked - 1)
    end = min((measured_in[detectors[detector][-1]] for detector in before_last), default=-1)
    early = faults.at_input | {own for own, moment in faults.earliest.items() if moment <= end}
    errors = {_mechanism(own, conjugates): None for own in sorted(early, key=sorted)}
    weight = distance_among([*errors], faults.edges, memory.conjugate_count, d, enough=d).weight
    if weight is not None and weight < d:
        return f"the fault distance of the other basis is {weight}, not {d}"
    return None


def _list_faults(memory: OpenMemory) -> _Faults:
    circuit, effects = memory.circuit, memory.effects()
    earliest: dict[Symptoms, int] = {}
    edges: set[Symptoms] = set()
    lasting: set[Symptoms] = set()
    qubits = sorted(circuit.qubits)[:-1]  # The last is the spare.

    def paulis(qubit: int) -> tuple[Symptoms, ...]:
        x, z = effects.symptoms[2 * qubit : 2 * qubit + 2]
        return _NONE, x, z, x ^ z

    for at in effects.rewind():
        if not at:
            break
        pairs = (op.qubits for op in circuit.layers[at - 1] if op.kind is OperationKind.PAIR)
        for a, b in (pair for own in pairs for pair in zip(own[::2], own[1::2], strict=True)):
            earliest.update((p ^ q, at) for p, q in product(paulis(a), paulis(b)))
        for qubit in qubits:
            own = paulis(qubit)
            earliest.update(dict.fromkeys(own, at))
            edges.update(sorted(own, key=len)[1:3])
            for error in (2 * qubit, 2 * qubit + 1):
                if effects.flips[error].bit_length() > len(circuit.measured_in):
                    lasting.add(effects.symptoms[error])
    at_input = {own for qubit in memory.inputs for own in paulis(qubit)[1:]}
    results = (1 << len(circuit.measured_in)) - 1
    flips = ([own & results for own in effects.flips[2 * q : 2 * q + 2]] for q in memory.inputs)
    three_bases = all(x & z and x & ~z and z & ~x for x, z in flips)
    checks = set().union(*lasting)
    return _Faults(earliest, [*map(_mechanism, edges)], checks, at_input, three_bases)


def _mechanism(symptoms: Symptoms, observables: int = -1) -> Mechanism:
    flipped = sum(1 << ~symptom for symptom in symptoms if symptom < 0)
    return Mechanism(frozenset(s for s in symptoms if s >= 0), flipped & observables)


def _depths(faults: _Faults, observables: int) -> dict[int, int]:
    """Returns the round of each check that guards some observables.

    That is the fewest faults that lead to it from the input, so it does not depend on the schedule.
    """
    sector = reachable(faults.edges, (e for e in faults.edges if e.observables & observables))
    neighbours: dict[int, set[int]] = defaultdict(set)
    for edge in faults.edges:
        for detector in edge.detectors:
            neighbours[detector] |= edge.detectors
    depths: dict[int, int] = {}
    frontier, depth = sector & set().union(*faults.at_input), 1
    while frontier:
        depths |= dict.fromkeys(frontier, depth)
        frontier = {b for a in frontier for b in neighbours[a] if b not in depths}
        depth += 1
    return {detector: depth for detector, depth in depths.items() if detector in faults.checks}


def _round_count(depths: dict[int, int]) -> int:
    """Returns the last round from which there are still as many checks as the first round has."""
    sizes = Counter(depths.values())
    rounds = sorted(sizes, reverse=True)
    totals = accumulate(sizes[depth] for depth in rounds)
    return next((depth for depth, n in zip(rounds, totals, strict=True) if n >= sizes[1]), 0)
