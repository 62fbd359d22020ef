"""The audit's own search for proof that a memory protects only the basis that it stores.

It leaves the circuit's ends in place, and looks for either of two witnesses. Finding none proves
nothing, so the audit disputes only a claim to protect both bases.
"""

from collections import Counter, defaultdict

import numpy as np
import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.audit.duration import Timeline
from qassay_discovery.evaluators.qec_memory.audit.reading import Layer, qubits_of

_MOST_MOMENTS = 32
_MOST_TRIES = 30
_WORK_PER_MOMENT = 500_000


def unchecked_qubit(timeline: Timeline, layers: list[Layer], rounds: int) -> str | None:
    """Names a data qubit whose checks in a second basis are missing, or rarer than in the first."""
    # A result is named by its qubit, and by the two-qubit gates that came before it there. So an
    # ancilla that is only read again makes no new check.
    names, couplings = [], Counter[int]()
    for instruction in (each for layer in layers for each in layer):
        if instruction.num_measurements:
            names += [(qubit, couplings[qubit]) for qubit in qubits_of(instruction)]
        elif stim.gate_data(instruction.name).is_two_qubit_gate:
            couplings.update(qubits_of(instruction))
    readings = timeline.readings()
    if readings and all(sum(map(bool, results)) < 2 for results in readings.values()):
        return "No data qubit is checked in a second basis."
    for qubit in filter(timeline.always_holds, readings):
        checks = ({names[result] for result in own} for own in readings[qubit])
        repeats = [max(Counter(by for by, _ in own).values(), default=0) for own in checks]
        third, second, first = sorted(repeats)
        # An ancilla that is not reset, or that changes its role, shows an error every other round.
        if not third and second < (rounds if first >= rounds else max(first - 1, 1)):
            return f"Qubit {qubit} is checked in a second basis {second} times in {rounds} rounds."
    return None


def light_phase_error(
    timeline: Timeline, layers: list[Layer], d: int, rng: np.random.Generator
) -> str | None:
    """Names a moment at which errors on under `d` qubits act as an observable's own operator.

    That operator times any detectors' fires no check, and changes the logical phase. Only the
    middle third of the memory is searched, since a code may be incomplete near its ends.
    """
    alive = timeline.lifespan()
    moments = alive[len(alive) // 3 : 2 * len(alive) // 3 + 1][:_MOST_MOMENTS]
    circuit = stim.Circuit("".join("TICK\n" + "".join(f"{i}\n" for i in own) for own in layers))
    detectors: dict[int, list[np.ndarray]] = defaultdict(list)
    observables: dict[int, list[np.ndarray]] = defaultdict(list)
    for target, slices in circuit.detecting_regions(ticks=moments).items():
        for moment, operator in slices.items():
            found = observables if target.is_logical_observable_id() else detectors
            found[moment].append(np.stack(operator.to_numpy(), axis=1))
    for moment, logicals in sorted(observables.items()):
        operators = np.array(detectors[moment] + logicals)
        for _ in range(min(_MOST_TRIES, 1 + _WORK_PER_MOMENT // len(operators) ** 2)):
            shuffled = operators[:, rng.permutation(operators.shape[1])]
            if 0 < (weight := _reduced_weight(shuffled, len(logicals))) < d:
                return f"Before layer {moment + 1}, a phase error of weight {weight} goes unseen."
    return None


def _reduced_weight(operators: np.ndarray, logical_count: int) -> int:
    """Clears all that the other operators can from the last ones, and returns the least weight."""
    packed = np.packbits(operators.reshape(len(operators), -1), axis=1, bitorder="little")
    rows = [int.from_bytes(row.tobytes(), "little") for row in packed]
    pivots: dict[int, int] = {}
    for row in rows[:-logical_count]:
        while row.bit_length() in pivots:
            row ^= pivots[row.bit_length()]
        if row:
            pivots[row.bit_length()] = row
    x_bits = int("01" * operators.shape[1], 2)
    weights = []
    for row in rows[-logical_count:]:
        for top in sorted(pivots, reverse=True):
            if row >> top - 1 & 1:
                row ^= pivots[top]
        weights.append(((row | row >> 1) & x_bits).bit_count())
    return min(filter(None, weights), default=0)
