"""Removes a memory's preparation and readout, so that what is left could hold any logical state.

The *inputs* are the qubits that carry the logical value just before their first two-qubit gate, and
the *outputs* are those that carry it just after their last. Between them lies a channel. A
*conjugate* is a Pauli on the outputs that passes through that channel, and anticommutes with an
observable: it is what a memory in the other basis would read.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from qassay_discovery.evaluators.qec_memory.effects import ErrorEffects, Symptoms
from qassay_discovery.evaluators.qec_memory.layers import LayeredCircuit, Operation, OperationKind
from qassay_discovery.evaluators.qec_memory.rounds import carriers_of


@dataclass(frozen=True)
class OpenMemory:
    """A memory without its ends.

    Attributes:
        circuit: Its detectors compare every check that is measured, declared or not, with a perfect
            input. Its observables are the conjugates, and then the original ones.
        ending: The observables that each error on an output flips, by its index in `ErrorEffects`.
    """

    circuit: LayeredCircuit
    inputs: list[int]
    ending: dict[int, Symptoms]
    conjugate_count: int

    def effects(self) -> ErrorEffects:
        """Starts a walk, in which errors on outputs have the bits of `flips` above the results."""
        effects = ErrorEffects(self.circuit)
        for bit, (error, symptoms) in enumerate(self.ending.items(), len(self.circuit.measured_in)):
            effects.symptoms[error], effects.flips[error] = symptoms, 1 << bit
        return effects


def open_memory(circuit: LayeredCircuit) -> OpenMemory | None:
    """Returns None if some observable has no conjugate, since the circuit dephases it."""
    inputs, ending = _ends(circuit)
    body = _without_ends(circuit, inputs, {error // 2 for error in ending})
    detectors, flows = _parities(OpenMemory(body, inputs, ending, 0))
    count, errors = len(body.measured_in), [*ending]

    conjugates = []
    paired: dict[int, Symptoms] = {}
    for flow in flows:
        # The flow's Pauli is flipped by X where it has a Z, and by Z where it has an X.
        flipping = {errors[result - count] for result in flow if result >= count}
        clashes: Symptoms = frozenset()
        for error in flipping:
            clashes ^= ending[error ^ 1]
        while clashes and max(clashes) in paired:
            clashes ^= paired[max(clashes)]
        if clashes:
            paired[max(clashes)] = clashes
            conjugates.append((flipping, sorted(result for result in flow if result < count)))
    if len(frozenset().union(*paired.values())) < len(circuit.observables):
        return None
    ending = {
        error: frozenset(symptom - len(conjugates) for symptom in symptoms)
        | {~k for k, (flipping, _) in enumerate(conjugates) if error in flipping}
        for error, symptoms in ending.items()
    }
    observables = [results for _, results in conjugates] + body.observables
    body = replace(body, detectors=detectors, observables=observables)
    return OpenMemory(body, inputs, ending, len(conjugates))


def _ends(circuit: LayeredCircuit) -> tuple[list[int], dict[int, Symptoms]]:
    """Returns the inputs, and the observables that each error on an output flips."""
    effects = ErrorEffects(circuit)
    first, last, after = ([*effects.symptoms] for _ in range(3))
    met: set[int] = set()
    for at in effects.rewind():
        for qubit in (qubit for qubit, layer in enumerate(effects.next_pair) if layer == at):
            own = slice(2 * qubit, 2 * qubit + 2)
            first[own] = effects.symptoms[own]
            if qubit not in met:
                last[own] = after[own]
                met.add(qubit)
        after = [*effects.symptoms]
    inputs, outputs = (carriers_of(end, len(circuit.observables), effects) for end in (first, last))
    return inputs, {
        error: frozenset(symptom for symptom in last[error] if symptom < 0)
        for qubit in outputs
        for error in (2 * qubit, 2 * qubit + 1)
    }


def _without_ends(circuit: LayeredCircuit, inputs: list[int], outputs: set[int]) -> LayeredCircuit:
    """Drops all that comes before the inputs and after the outputs.

    A spare qubit takes their measurements, so that results keep their numbers. An empty layer goes
    first, so that a walk undoes the opening resets too.
    """
    spare = max(circuit.qubits) + 1
    waiting = set(inputs)
    pairs_left: dict[int, int] = defaultdict(int)
    for operation in (each for layer in circuit.layers for each in layer):
        for qubit in operation.qubits:
            pairs_left[qubit] += operation.kind is OperationKind.PAIR
    layers: list[list[Operation]] = [[]]
    for layer in circuit.layers:
        layers.append([])
        for operation in layer:
            if operation.kind is OperationKind.PAIR:
                waiting.difference_update(operation.qubits)
                for qubit in operation.qubits:
                    pairs_left[qubit] -= 1
                layers[-1].append(operation)
                continue
            qubits = [
                spare if q in waiting or (q in outputs and not pairs_left[q]) else q
                for q in operation.qubits
            ]
            layers[-1].append(operation._replace(qubits=tuple(qubits)))
    measured_in = [at + 1 for at in circuit.measured_in]
    return replace(circuit, layers=layers, qubits=circuit.qubits | {spare}, measured_in=measured_in)


def _parities(memory: OpenMemory) -> tuple[list[list[int]], list[set[int]]]:
    """Returns the detectors, and the flows: the other parities that only the input decides.

    The flows also hold perfect readings of the outputs, which are numbered after the results.
    """
    circuit = memory.circuit
    spare, count = max(circuit.qubits), len(circuit.measured_in)
    effects = memory.effects()
    for _ in effects.rewind():
        pass
    # Bit i of a result's vector is set if the i-th of those Paulis flips the result.
    fresh = (effects.flips[2 * qubit + 1] for qubit in circuit.qubits.difference(memory.inputs))
    random = _transposed([*effects.gauges, *fresh], count, effects)
    at_input = [effects.flips[2 * qubit + part] for qubit in memory.inputs for part in (0, 1)]
    reads = _transposed(at_input, count, effects)
    measured = [q for layer in circuit.layers for op in layer if op.measures for q in op.qubits]

    def is_valid(detector: list[int]) -> bool:
        total = 0
        for result in detector:
            total ^= random[result]
        return bool(detector) and not total and all(measured[each] != spare for each in detector)

    detectors = [*filter(is_valid, circuit.detectors)]
    declared = {detector[-1] for detector in detectors}
    basis: dict[int, tuple[int, set[int]]] = {}

    def completed(result: int) -> set[int] | None:
        """Returns a parity that ends with `result` and is not random, if there is one."""
        vector, members = random[result], {result}
        while vector.bit_length() in basis:
            other, others = basis[vector.bit_length()]
            vector, members = vector ^ other, members ^ others
            effects.spend(len(members) + vector.bit_length() // 4096)
        if vector:
            basis[vector.bit_length()] = vector, members
        return None if vector else members

    latest: dict[object, int] = {}
    for result, qubit in enumerate(measured):
        if qubit == spare:
            continue
        check = (random[result], reads[result]) if random[result] or reads[result] else qubit
        if result not in declared and (
            parity := {latest[check], result} if check in latest else completed(result)
        ):
            detectors.append(sorted(parity))
        latest[check] = result
    return detectors, [*filter(None, map(completed, range(count, count + len(memory.ending))))]


def _transposed(flips: list[int], count: int, effects: ErrorEffects) -> dict[int, int]:
    vectors: dict[int, int] = defaultdict(int)
    for index, own in enumerate(filter(None, flips)):
        for bit in _set_bits(own):
            effects.spend(1 + (index + bit) // 4096)
            vectors[count - 1 - bit if bit < count else bit] |= 1 << index
    return vectors


def _set_bits(number: int) -> Iterator[int]:
    while number:
        yield (bit := number.bit_length() - 1)
        number ^= 1 << bit
