"""The cost and gradient of blocks on a graph: one sweep of updates, and one of their adjoints."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from math import expm1, isqrt, log1p

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.cost import Cost
from qassay_engine.pauli import IDENTITY, bits
from qassay_engine.wide.interface import Limits, TooCostlyError, Truncated
from qassay_engine.wide.states.blocks import Block, letter_at
from qassay_engine.wide.states.messages import Measurement, Term
from qassay_engine.wide.states.network import Graph, Network, Update, edge
from qassay_engine.wide.states.unitaries import BlockUnitaries

# At special points, such as zero, derivatives lead out of the space that the state's bonds span.
# Moving every angle by about this much gives those directions weights far above rounding, so
# that the bonds keep them, and it changes a derivative by no more than such a move does.
_NUDGE, _NUDGE_ERROR = 1e-7, 1e-6


class NetworkSimulator:
    """A `TruncatingSimulator` for blocks that all lie on a graph's bonds.

    Args:
        sites: The site of each qubit that is measured.
        blocks: Fused, and with sites in place of qubits.
        graph: As for `Measurement`.
        bonds: The largest bond at each level.
        measurement: The kind of measurement that suits the graph.
    """

    def __init__(
        self,
        cost: Cost,
        sites: Mapping[int, int],
        blocks: Sequence[Block],
        graph: Graph,
        *,
        bonds: Sequence[int],
        measurement: Callable[[Graph, Sequence[Term]], Measurement] = Measurement,
    ) -> None:
        self.level_count = len(bonds)
        self._bonds, self._graph = bonds, graph
        self._constant = cost.observable.get(IDENTITY, 0.0)
        terms = [
            ({sites[qubit]: letter_at(pauli, qubit) for qubit in bits(pauli.support)}, coefficient)
            for pauli, coefficient in cost.observable.items()
            if pauli != IDENTITY
        ]
        self._measurement = measurement(graph, terms)
        # Block k prepares site k, and the blocks on pairs follow.
        starts = {block.qubits[0]: block for block in blocks if len(block.qubits) == 1}
        ordered = [starts.get(site, Block((site,), [])) for site in range(len(graph))]
        ordered += [block for block in blocks if len(block.qubits) == 2]
        self._sites = [block.qubits for block in ordered]
        self._unitaries = BlockUnitaries(ordered)

    def describe(self, level: int) -> str:
        return f"bonds of up to {self._bonds[level]}"

    def gradient(self, values: Floats, level: int, limits: Limits) -> Truncated:
        scales = self._unitaries.largest_scales(len(values))
        nudges = np.random.default_rng(0).uniform(-0.5, 0.5, len(values))
        nudges = _NUDGE * (nudges + np.copysign(0.5, nudges)) / np.where(scales, scales, np.inf)
        angles = self._unitaries.angles(values + nudges)
        if not np.isfinite(angles).all():
            return Truncated(np.nan, np.full(len(values), np.nan), 0.0, 0.0)
        unitaries = self._unitaries.unitaries(angles)
        run = _Run(self._graph, self._sites, unitaries, self._bonds[level], self._measurement)
        run.forward(limits, self._unitaries.seconds)
        measured = self._measurement.measure(run.network)
        adjoints = run.backward(measured.adjoints)
        derivatives = self._unitaries.derivatives(angles, unitaries, adjoints, len(values))
        cost = self._constant + measured.value - float(derivatives @ nudges)
        discarded = abs(expm1(run.log_kept))
        errors = measured.other_error, _NUDGE_ERROR
        return Truncated(cost, derivatives, discarded, run.seconds, *errors)


class _Run:
    """The updates at one point. Those that memory cannot hold are repeated from checkpoints.

    Attributes:
        log_kept: The logarithm of the squared norm that truncation left.
        seconds: The predicted time of the whole gradient, once `forward` has returned.
    """

    def __init__(
        self,
        graph: Graph,
        sites: Sequence[tuple[int, ...]],
        unitaries: Complexes,
        max_bond: int,
        measurement: Measurement,
    ) -> None:
        self._sites, self._unitaries, self._max_bond = sites, unitaries, max_bond
        self._measurement = measurement
        self.network = Network.of_product(graph, unitaries[: len(graph), ::2, 0])
        self.log_kept = self.seconds = 0.0
        # At this length, all the checkpoints take about as much memory as one stretch's updates.
        length = 1 + isqrt(len(sites) * len(graph)) // 2
        blocks = range(len(graph), len(sites))
        self._stretches = [blocks[k : k + length] for k in range(0, len(blocks), length)]
        self._checkpoints: list[Network] = []
        self._updates: dict[range, list[Update]] = {}

    def forward(self, limits: Limits, other_seconds: float) -> None:
        """Applies every block, or raises `TooCostlyError` once a limit is in sight."""
        self.seconds = other_seconds
        site_count = len(self.network.tensors)
        remaining = Counter(edge(*pair) for pair in self._sites[site_count:])
        costs: dict[range, tuple[float, int]] = {}
        needed_bytes = self._foresee(remaining, limits)
        for stretch in self._stretches:
            self._checkpoints.append(self.network.copy())
            self._updates[stretch] = []
            repeat_seconds, size = 0.0, 0
            for block in stretch:
                pair = self._sites[block]
                forward, backward = self.network.update_seconds(*pair)
                update = self.network.apply(pair, self._unitaries[block], self._max_bond)
                self._updates[stretch].append(update)
                self.log_kept += log1p(-update.discarded)
                self.seconds += forward + backward
                remaining[edge(*pair)] -= 1
                repeat_seconds += forward
                size += sum(array.nbytes for array in (*update.before, *update.duals))
                costs[stretch] = repeat_seconds, size
                if block % (1 + site_count // 4) == 0 or self.seconds > limits.seconds:
                    needed_bytes = self._foresee(remaining, limits)
                while needed_bytes + sum(size for _, size in costs.values()) > limits.memory_bytes:
                    oldest = next(iter(costs))
                    if oldest == stretch:
                        raise self._over("memory")
                    self.seconds += costs.pop(oldest)[0]
                    del self._updates[oldest]
        self._foresee(remaining, limits)
        self.seconds += self._measurement.seconds_and_bytes(self.network)[0]

    def backward(self, network: Network) -> Complexes:
        """Returns the unitaries' adjoints, given those of the final tensors."""
        adjoints = np.zeros_like(self._unitaries)
        for stretch in reversed(self._stretches):
            start = self._checkpoints.pop()
            updates = self._updates.pop(stretch, None) or [
                start.apply(self._sites[block], self._unitaries[block], self._max_bond)
                for block in stretch
            ]
            for block in reversed(stretch):
                adjoints[block] = network.pull_back(updates.pop())
        for site, tensor in enumerate(network.tensors):
            adjoints[site, ::2, 0] = tensor.ravel()
        return adjoints

    def _foresee(self, remaining: Counter[tuple[int, int]], limits: Limits) -> int:
        """Checks the limits as if no bond grew further, and returns the bytes besides updates."""
        seconds, size = self._measurement.seconds_and_bytes(self.network)
        seconds += sum(n * sum(self.network.update_seconds(*pair)) for pair, n in remaining.items())
        if self.seconds + seconds > limits.seconds:
            raise self._over("time")
        # Measuring holds three copies of the network, and an update some of one tensor.
        sizes = [tensor.nbytes for tensor in self.network.tensors]
        size += 3 * sum(sizes) + 24 * max(sizes, default=0)
        size += sum(tensor.nbytes for network in self._checkpoints for tensor in network.tensors)
        if size > limits.memory_bytes:
            raise self._over("memory")
        return size

    def _over(self, resource: str) -> TooCostlyError:
        return TooCostlyError(f"bonds of up to {self._max_bond} would take too much {resource}")
