"""Adds one of three noise models to a memory experiment's noiseless circuit.

A flip is Z in the X basis, and otherwise X. Empty layers, and qubits that no operation touches, get
no noise. The flip before a measurement changes the qubit, and not only the result. So a circuit may
measure its qubits after preparing them, and cancel the noise of preparation in its detectors.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.config import Noise
from qassay_discovery.evaluators.qec_memory.layers import LayeredCircuit, Operation, OperationKind


class _Channels(NamedTuple):
    """Stim's channels for each place, and the chances of a flip.

    Attributes:
        waiting: If set, replaces `idle` in a layer that measures or resets, on all other qubits.
    """

    single: str
    pair: Sequence[str]
    before_measurement: float
    after_reset: float
    idle: str
    waiting: str | None = None


def add_noise(circuit: LayeredCircuit, noise: Noise) -> stim.Circuit:
    channels = _channels(noise)
    # A parity is declared as soon as it is known, so that Stim can forget old measurements.
    parities = [("DETECTOR", own) for own in circuit.detectors]
    parities += [(f"OBSERVABLE_INCLUDE({k})", own) for k, own in enumerate(circuit.observables)]
    due = defaultdict(list)
    at = 0
    for name, own in parities:
        at = max(at, circuit.measured_in[own[-1]] if own else 0)
        due[at].append((name, own))
    # Stim starts each qubit in |0⟩. Leaving out the reset must not make that free of noise.
    lines = [f"X_ERROR({channels.after_reset}) {_spaced(circuit.unprepared_qubits)}"]
    measured = 0
    for at, layer in enumerate(circuit.layers):
        for operation in layer:
            lines += _noisy(operation, channels)
            if operation.measures:
                measured += len(operation.qubits)
        collapses = [op for op in layer if op.measures or op.resets]
        channel, busy = channels.idle, layer
        if channels.waiting and collapses:
            channel, busy = channels.waiting, collapses
        idle = circuit.qubits.difference(*(operation.qubits for operation in busy))
        lines.append(f"{channel} {_spaced(sorted(idle))}")
        lines += (f"{name} {_spaced(f'rec[{m - measured}]' for m in own)}" for name, own in due[at])
    return stim.Circuit("\n".join(lines))


def _channels(noise: Noise) -> _Channels:
    p = noise.p
    if noise.model == "uniform":
        return _Channels(f"DEPOLARIZE1({p})", [f"DEPOLARIZE2({p})"], p, p, f"DEPOLARIZE1({p})")
    if noise.model == "si1000":
        quiet = f"DEPOLARIZE1({p / 10})"
        return _Channels(quiet, [f"DEPOLARIZE2({p})"], 5 * p, 2 * p, quiet, f"DEPOLARIZE1({2 * p})")
    rare = p / (1 + noise.bias) / 2
    biased = f"PAULI_CHANNEL_1({rare}, {rare}, {p * noise.bias / (1 + noise.bias)})"
    return _Channels(biased, [f"DEPOLARIZE2({p / 10})", biased], p, p, biased)


def _noisy(operation: Operation, channels: _Channels) -> Iterator[str]:
    kind, name, qubits, lookback = operation
    targets = _spaced(qubits)
    yield "TICK"  # Without it, Stim strips noise in quadratic time as it fuses equal gates.
    flip = "Z_ERROR" if operation.basis == "X" else "X_ERROR"
    if operation.measures:
        yield f"{flip}({channels.before_measurement}) {targets}"
    if kind is not OperationKind.CLASSICALLY_CONTROLLED:
        yield f"{name} {targets}"
    elif lookback:  # Sweep bits are all 0.
        yield f"C{name} rec[-{lookback}] {targets}"
    if operation.resets:
        yield f"{flip}({channels.after_reset}) {targets}"
    elif not operation.measures:
        for channel in channels.pair if kind is OperationKind.PAIR else [channels.single]:
            yield f"{channel} {targets}"


def _spaced(targets: Iterable[object]) -> str:
    return " ".join(map(str, targets))
