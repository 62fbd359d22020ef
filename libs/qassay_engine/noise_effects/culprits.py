"""Names the gates and qubits whose noise costs most."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.cost import NoisyCost
from qassay_engine.draws import draw_parameters
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.noise.blame import BlamePlan
from qassay_engine.noise_effects.depth import error_rate, noise_test
from qassay_engine.pauli import bits, support_of
from qassay_engine.resources import Resources

READOUT = "readout"

_Groups = dict[tuple[str, tuple[int, ...]], list[int]]

_LISTED = 8
_DRAWS, _FEWEST_DRAWS = 64, 8
# Past these, effects are not simulated: channels, qubits, and predicted seconds.
_MAX_CHANNELS, _MAX_QUBITS, _MAX_SECONDS = 5000, 26, 2.0


class Culprit(NamedTuple):
    """All the noise of one gate on some qubits, or with no label all the noise on one qubit.

    Attributes:
        channel_count: How many channels that is.
        line: The first line of the script that adds one.
        share: Its part of the effects of all its kind.
        change: The root mean square, over starts, of how much the cost would change without it.
    """

    label: str
    qubits: tuple[int, ...]
    channel_count: int
    line: int | None
    share: float
    change: float | None


class Culprits(NamedTuple):
    """The worst of each kind. Unless they were simulated, shares go by error rates alone."""

    gates: list[Culprit]
    qubits: list[Culprit]
    is_simulated: bool


def find_culprits(
    cost: NoisyCost, ideal: Circuit, settings: GradientSettings, resources: Resources
) -> Culprits:
    """Ranks the noise. The channels of `ideal` stand for resets and measurements, and are none."""
    gates = cost.circuit.gates
    labels = _labels(gates, noise_test(ideal))
    changes = _changes(cost, list(labels), settings, resources)
    effects = _error_rates(cost, list(labels))[None] if changes is None else changes
    by_gate: _Groups = defaultdict(list)
    by_qubit: _Groups = defaultdict(list)
    for column, (index, label) in enumerate(labels.items()):
        by_gate[label, tuple(sorted(gates[index].qubits))].append(column)
        for qubit in gates[index].qubits:
            by_qubit["", (qubit,)].append(column)
    channels = [gates[index] for index in labels]
    parts = np.array([len(channel.qubits) for channel in channels])
    is_simulated = changes is not None
    return Culprits(
        _worst(by_gate, effects, channels, is_simulated),
        _worst(by_qubit, effects / parts, channels, is_simulated),
        is_simulated,
    )


def _is_channel(gate: Gate) -> bool:
    return gate.name == CHANNEL


def _labels(gates: Sequence[Gate], is_noise: Callable[[Gate], bool]) -> dict[int, str]:
    """Returns for each noise channel's position the gate that it follows, or what else it is."""
    latest: dict[int, Gate] = {}
    labels = {}
    for index, gate in enumerate(gates):
        if not _is_channel(gate):
            latest.update(dict.fromkeys(gate.all_qubits, gate))
        elif is_noise(gate):
            cause = latest.get(gate.qubits[0])
            if cause and cause.source_index == gate.source_index:
                labels[index] = cause.label
            else:
                labels[index] = READOUT if gate.is_readout else CHANNEL
    return labels


def _changes(
    cost: NoisyCost, channels: list[int], settings: GradientSettings, resources: Resources
) -> Floats | None:
    """Returns changes[start, channel] from leaving each out, unless that would take too long."""
    circuit = cost.circuit
    if len(channels) > _MAX_CHANNELS or circuit.active_qubits().bit_count() > _MAX_QUBITS:
        return None
    plan = BlamePlan(cost, channels)
    if plan.obstacle or _FEWEST_DRAWS * plan.seconds > _MAX_SECONDS:
        return None
    count = int(min(_DRAWS, _MAX_SECONDS / plan.seconds))
    points = draw_parameters(circuit, count, settings.init, settings.seed)
    changes = np.empty((count, len(channels)))

    def fill(work: Any, rows: slice) -> None:
        changes[rows] = plan.changes(work, points[rows])

    plan.batches(changes.nbytes, resources).run(fill, count, "Finding the costliest gates")
    return changes


def _error_rates(cost: NoisyCost, channels: list[int]) -> Floats:
    """Returns each channel's error rate, or 0 if no chain of gates joins it to the observable."""
    gates, reached = cost.circuit.gates, set(bits(support_of(cost.observable)))
    rates, known = np.zeros(len(gates)), {}
    for index in reversed(range(len(gates))):
        if reached.isdisjoint(qubits := gates[index].all_qubits):
            continue
        reached.update(qubits)
        if _is_channel(gate := gates[index]):
            if id(gate.array) not in known:  # Equal channels share one array.
                known[id(gate.array)] = error_rate(gate)
            rates[index] = known[id(gate.array)]
    return rates[channels]


def _worst(
    groups: _Groups,
    effects: Floats,
    channels: Sequence[Gate],
    is_simulated: bool,
) -> list[Culprit]:
    sizes = {
        key: float(np.sqrt(np.mean(effects[:, columns].sum(axis=1) ** 2)))
        for key, columns in groups.items()
    }
    total = sum(sizes.values())
    # Rounding keeps equal effects in the circuit's order on any processor.
    shares = {key: round(size / total, 9) for key, size in sizes.items() if size > 1e-9 * total}
    return [
        Culprit(
            *key,
            channel_count=len(groups[key]),
            line=next(filter(None, (channels[column].line for column in groups[key])), None),
            share=sizes[key] / total,
            change=sizes[key] if is_simulated else None,
        )
        for key in sorted(shares, key=lambda key: -shares[key])[:_LISTED]
    ]
