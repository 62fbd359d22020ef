"""The audit's own count of a memory's layers and rounds, by running errors forwards in Stim."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

import numpy as np
import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.audit.reading import Layer, basis_of, qubits_of

_GATE, _PAIR, _MEASURE, _RESET = "gate", "pair", "measure", "reset"


def crowded_layer(layers: list[Layer]) -> str | None:
    """Names a qubit that takes two steps in one layer, other than to start or to end."""
    histories: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for at, layer in enumerate(layers):
        for instruction in layer:
            for qubit, step in _steps(instruction):
                histories[qubit][at].append(step)
    for qubit, history in histories.items():
        first, last = min(history), max(history)
        for at, steps in history.items():
            kinds = set(steps) - {""}
            steps = [step for step in steps if step]
            if (at == first and kinds <= {_GATE, _RESET}) or (
                at == len(layers) - 1 and _PAIR not in kinds
            ):
                continue
            free = {_GATE, _RESET} if at == 0 else set()
            if at == last and _MEASURE in kinds:
                free.add(_GATE)
            while steps and steps[0] in free:
                steps.pop(0)
            then_resets = set(steps[1:]) <= {_RESET} and not kinds.isdisjoint({_MEASURE, _RESET})
            one_step = len(steps) <= 1 or set(steps) == {_GATE}
            if not (one_step or (then_resets and steps[0] in (_MEASURE, _RESET))):
                return f"Layer {at + 1} uses qubit {qubit} twice: a TICK is missing."
    return None


def rescheduled(layers: list[Layer]) -> list[Layer]:
    """Moves the gates around a qubit's collapse to layers of their own, if any layer is crowded."""
    if not crowded_layer(layers):
        return layers
    result = layers[:1]
    for layer in layers[1:]:
        histories = defaultdict(list)
        for qubit, step in (use for instruction in layer for use in _steps(instruction)):
            histories[qubit].append(step)
        parts: list[Layer] = [[], [], []]
        # The part that each qubit's next gate goes to. Any other qubit's stays in the middle.
        part_of = {qubit: 0 for qubit, steps in histories.items() if _is_one_collapse(steps)}
        for instruction in layer:
            if {step for _, step in _steps(instruction)} == {_GATE}:
                for qubit in qubits_of(instruction):
                    gate = stim.CircuitInstruction(instruction.name, [qubit])
                    parts[part_of.get(qubit, 1)].append(gate)
            else:
                parts[1].append(instruction)
                part_of |= {qubit: 2 for qubit in qubits_of(instruction) if qubit in part_of}
        result += filter(None, parts)
    return result


def _is_one_collapse(steps: list[str]) -> bool:
    """Returns whether a measurement, resets or both are all there is between some gates."""
    inner = [index for index, step in enumerate(steps) if step != _GATE]
    if not inner or steps[inner[0]] not in (_MEASURE, _RESET):
        return False
    return set(steps[inner[0] + 1 : inner[-1] + 1]) <= {_RESET}


def _steps(instruction: stim.CircuitInstruction) -> list[tuple[int, str]]:
    """Returns each use of a qubit. Classical control is a use, but not a step."""
    gate, qubits = stim.gate_data(instruction.name), qubits_of(instruction)
    if gate.is_two_qubit_gate:
        pairs = [
            [t.value for t in pair if t.is_qubit_target] for pair in instruction.target_groups()
        ]
        return [(qubit, _PAIR if len(pair) == 2 else "") for pair in pairs for qubit in pair]
    steps = [_MEASURE] if gate.produces_measurements else []
    if gate.is_reset:
        steps.append(_RESET)
    return [(qubit, step) for qubit in qubits for step in steps or [_GATE]]


class Timeline:
    """Follows errors from the start of each layer to the results that they flip.

    A row is an integer with one bit for each injected error: X on each qubit, then Z, then others.
    """

    def __init__(self, layers: list[Layer]) -> None:
        self._layers = [_without_opening_resets(layers[0]), *layers[1:]]
        self._circuits = [stim.Circuit("\n".join(map(str, layer))) for layer in self._layers]
        self._width = max(circuit.num_qubits for circuit in self._circuits)
        counts = [circuit.num_measurements for circuit in self._circuits]
        self._layer_of = [at for at, count in enumerate(counts) for _ in range(count)]
        self.measuring_layers = sum(map(bool, counts))
        self._paired = [
            sum({1 << q for each in layer for q, step in _steps(each) if step == _PAIR})
            for layer in layers
        ]
        flat = [instruction for layer in layers for instruction in layer]
        self._detectors = [
            _odd(made + target.value for target in instruction.targets_copy())
            for instruction, made in zip(
                flat, accumulate(each.num_measurements for each in flat), strict=True
            )
            if instruction.name == "DETECTOR"
        ]

    def lifespan(self) -> list[int]:
        """Returns the layers before which the logical qubit exists."""
        return [*self._windows]

    def readings(self) -> dict[int, list[list[int]]]:
        """Returns the results that read X, Y and Z of each qubit that first holds the logical."""
        if not self._windows:
            return {}
        start, n = min(self._windows), self._width
        # In a skewed schedule a qubit may meet a check before the last one is prepared.
        born = np.zeros(n, dtype=np.int64)
        for at, layer in enumerate(self._layers[:start]):
            born[[q for each in layer if _collapses(each) for q in qubits_of(each)]] = at + 1
        simulator = _simulator(n, 0)
        for at, layer in enumerate(self._layers):
            for block, pauli in enumerate("XZ" if at <= start else ""):
                mask = np.eye(n, 2 * n, block * n, dtype=np.bool_) & (born == at)[:, None]
                simulator.broadcast_pauli_errors(pauli=pauli, mask=mask)
            for instruction in layer:
                simulator.do(instruction)
                if stim.gate_data(instruction.name).is_reset:
                    # Stim keeps the part of an error that a reset makes harmless, unless both go.
                    for name in ("R", "RX"):
                        simulator.do(stim.CircuitInstruction(name, qubits_of(instruction)))
        results, _, _ = _rows(simulator)
        return {
            qubit: [
                [m for m, row in results.items() if (row >> qubit & 1, row >> n + qubit & 1) == by]
                for by in ((0, 1), (1, 1), (1, 0))
            ]
            for qubit in self._windows[start]
        }

    def always_holds(self, qubit: int) -> bool:
        """Returns whether a qubit holds the logical for as long as that exists."""
        return all(qubit in found for found in self._windows.values())

    @cached_property
    def _windows(self) -> dict[int, dict[int, tuple[int, int]]]:
        return {at: found for at in range(len(self._layers)) if (found := self._sightings(at))}

    def count_rounds(self) -> int:
        """Counts rounds of checks on the logical's qubits: all at once, or each alone if more."""
        if not (windows := self._windows):
            return 0
        revealed, never = self._revealed(min(windows)), len(self._layers)
        together = [
            (last, min(seen for seen, _ in found.values()))
            for found in windows.values()
            if max(paired for _, paired in found.values())
            <= (last := max(seen for seen, _ in found.values()))
            < never
        ]
        alone = (
            [
                (found[qubit][0], at)
                for at, found in windows.items()
                if qubit in found and found[qubit][1] <= found[qubit][0] <= revealed
            ]
            for qubit in windows[min(windows)]
        )
        return max(
            _most_disjoint(together, revealed), min(_most_disjoint(own, revealed) for own in alone)
        )

    def _sightings(self, start: int) -> dict[int, tuple[int, int]]:
        """Returns the layers in which each of the logical's qubits is next seen, and coupled."""
        n = self._width
        simulator = self._inject(start, n, y_errors=True)
        for circuit in self._circuits[start:]:
            simulator.do(circuit)
        results, detectors, observables = _rows(simulator)
        parts = (1 << 2 * n) - 1
        tied = _tied_columns(
            [row & parts for row in detectors.values()]
            + [row & parts | 1 << 2 * n + k for k, row in observables.items()],
            2 * n,
        )
        carriers = (tied | tied >> n) & ((1 << n) - 1)
        seen: dict[int, int] = defaultdict(int)
        for detector, row in detectors.items():
            for measurement in self._detectors[detector]:
                both = row & results.get(measurement, 0)
                seen[self._layer_of[measurement]] |= (both | both >> n | both >> 2 * n) & carriers
        later = range(start, len(self._layers))
        return {
            qubit: (
                next((at for at in later if seen[at] >> qubit & 1), later.stop),
                next((at for at in later if self._paired[at] >> qubit & 1), later.stop),
            )
            for qubit in range(n)
            if carriers >> qubit & 1
        }

    def _revealed(self, start: int) -> int:
        """Returns the first layer by which the results determine every observable."""
        collapses = sum(
            len(qubits_of(each)) for layer in self._layers for each in layer if _collapses(each)
        )
        simulator = self._inject(start, collapses, y_errors=False)
        column = 2 * self._width
        for instruction in (each for layer in self._layers[start:] for each in layer):
            simulator.do(instruction)
            if _collapses(instruction):
                # The Pauli that a qubit has just collapsed to does nothing, yet it flips frames.
                qubits = qubits_of(instruction)
                mask = np.zeros((self._width, simulator.batch_size), dtype=np.bool_)
                mask[qubits, column + np.arange(len(qubits))] = True
                simulator.broadcast_pauli_errors(pauli=basis_of(instruction), mask=mask)
                column += len(qubits)
        results, detectors, observables = _rows(simulator)
        pivots: dict[int, int] = {}

        def reduced(row: int) -> int:
            while row.bit_length() in pivots:
                row ^= pivots[row.bit_length()]
            return row

        unknown = [*observables.values()]
        timed = [(-1, row) for row in detectors.values()]
        for at, row in timed + [(self._layer_of[m], row) for m, row in results.items()]:
            if rest := reduced(row):
                pivots[rest.bit_length()] = rest
                unknown = [*filter(None, map(reduced, unknown))]
                if not unknown:
                    return at
        raise AssertionError("Observables are parities of results.")

    def _inject(self, start: int, spare: int, *, y_errors: bool) -> stim.FlipSimulator:
        n = self._width
        simulator = _simulator(n, spare)
        for circuit in self._circuits[:start]:
            simulator.do(circuit)
        for block, pauli in enumerate("XZY" if y_errors else "XZ"):
            mask = np.eye(n, simulator.batch_size, block * n, dtype=np.bool_)
            simulator.broadcast_pauli_errors(pauli=pauli, mask=mask)
        return simulator


def _simulator(n: int, spare: int) -> stim.FlipSimulator:
    return stim.FlipSimulator(
        batch_size=2 * n + spare, num_qubits=n, disable_stabilizer_randomization=True
    )


def _most_disjoint(windows: list[tuple[int, int]], latest: int) -> int:
    """Returns the most (end, start) windows that follow one another and start by `latest`."""
    ends = [-1]
    for end, start in sorted(windows):
        if ends[-1] < start <= latest:
            ends.append(end)
    return len(ends) - 1


def _without_opening_resets(layer: Layer) -> Layer:
    """Drops the first layer's opening resets, so that an error can come just after them."""
    kept = []
    begun: set[int] = set()
    for instruction in layer:
        if instruction.name in ("R", "RX", "RY"):
            later = [qubit for qubit in qubits_of(instruction) if qubit in begun]
            kept.append(stim.CircuitInstruction(instruction.name, later))
        else:
            begun.update(qubit for qubit, step in _steps(instruction) if step != _GATE)
            kept.append(instruction)
    return kept


def _collapses(instruction: stim.CircuitInstruction) -> bool:
    gate = stim.gate_data(instruction.name)
    return bool(gate.is_reset or gate.produces_measurements)


def _odd(items: Iterable[int]) -> list[int]:
    values, counts = np.unique(np.fromiter(items, dtype=np.int64), return_counts=True)
    return [int(value) for value in values[counts % 2 == 1]]


def _rows(simulator: stim.FlipSimulator) -> list[dict[int, int]]:
    """Returns the nonzero rows of the measurements, the detectors and the observables."""
    tables = (
        simulator.get_measurement_flips(bit_packed=True),
        simulator.get_detector_flips(bit_packed=True),
        simulator.get_observable_flips(bit_packed=True),
    )
    return [
        {int(i): int.from_bytes(t[i].tobytes(), "little") for i in np.flatnonzero(t.any(axis=1))}
        for t in tables
    ]


def _tied_columns(rows: list[int], first_marked: int) -> int:
    """Returns the columns that the reduced row echelon form links to one from `first_marked` on."""
    reduced: dict[int, int] = {}
    for row in rows:
        for pivot, other in reduced.items():
            if row & pivot:
                row ^= other
        if row:
            pivot = row & -row
            reduced = {p: r ^ row if r & pivot else r for p, r in reduced.items()} | {pivot: row}
    tied, before = -1 << first_marked, 0
    while tied != before:
        before = tied
        for row in reduced.values():
            if row & tied:
                tied |= row
    return tied & ((1 << first_marked) - 1)
