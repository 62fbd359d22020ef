"""The audit's own noise, sampling and fault distance for a memory experiment."""

from collections.abc import Iterable
from functools import cached_property, partial

import numpy as np
import pymatching
import stim  # type: ignore[import-untyped]
from scipy.cluster.hierarchy import DisjointSet

from qassay_discovery.evaluators.qec_memory.audit.limits import within_limits
from qassay_discovery.evaluators.qec_memory.audit.reading import Layer, basis_of, qubits_of
from qassay_discovery.evaluators.qec_memory.config import Noise, QecConfig, Shots

SEARCH_S = 120.0

_WIDEST_DECODABLE = 16
_SMALL_CIRCUIT = 10**7
_SMALL_GRAPH = 1000


def with_noise(layers: list[Layer], noise: Noise) -> stim.Circuit:
    p, si1000, biased = noise.p, noise.model == "si1000", noise.model == "biased_z"
    lines = []

    def add(channel: str, arguments: Iterable[float], qubits: Iterable[int]) -> None:
        lines.append(f"{channel}({','.join(map(str, arguments))}) {' '.join(map(str, qubits))}")

    def disturb(qubits: Iterable[int]) -> None:
        if biased:
            z = p * noise.bias / (noise.bias + 1)
            add("PAULI_CHANNEL_1", [(p - z) / 2, (p - z) / 2, z], qubits)
        else:
            add("DEPOLARIZE1", [p / 10 if si1000 else p], qubits)

    used = {q for layer in layers for instruction in layer for q in qubits_of(instruction)}
    add("X_ERROR", [2 * p if si1000 else p], _never_prepared(layers))
    for layer in layers:
        touched: set[int] = set()
        collapsed: set[int] = set()
        for instruction in layer:
            gate, qubits = stim.gate_data(instruction.name), qubits_of(instruction)
            touched.update(qubits)
            flip = "Z_ERROR" if basis_of(instruction) == "X" else "X_ERROR"
            if gate.produces_measurements:
                add(flip, [5 * p if si1000 else p], qubits)
            lines.append(f"{instruction}\nTICK")  # Stim is slow to fuse equal gates.
            if gate.is_reset:
                add(flip, [2 * p if si1000 else p], qubits)
            if gate.is_reset or gate.produces_measurements:
                collapsed.update(qubits)
            elif gate.is_unitary:
                groups = [
                    [t.value for t in g if t.is_qubit_target] for g in instruction.target_groups()
                ]
                paired = [q for group in groups if len(group) == 2 for q in group]
                add("DEPOLARIZE2", [p / 10 if biased else p], paired)
                disturb(qubits if biased else [group[0] for group in groups if len(group) == 1])
        if si1000 and collapsed:
            add("DEPOLARIZE1", [2 * p], sorted(used - collapsed))
        else:
            disturb(sorted(used - touched))
    return stim.Circuit("\n".join(lines))


def _never_prepared(layers: list[Layer]) -> list[int]:
    """Returns the qubits whose first use is a gate."""
    starts_with_gate: dict[int, bool] = {}
    for instruction in (each for layer in layers for each in layer):
        for qubit in qubits_of(instruction):
            starts_with_gate.setdefault(qubit, stim.gate_data(instruction.name).is_unitary)
    return sorted(qubit for qubit, gate_first in starts_with_gate.items() if gate_first)


class NoisyExperiment:
    """A circuit under one noise model, and all that has been sampled from it."""

    def __init__(self, layers: list[Layer], config: QecConfig, rng: np.random.Generator) -> None:
        self.circuit = with_noise(layers, config.noise)
        self._correlated = config.correlated
        self.shots = self.failures = 0
        self._rng = rng
        self._targets = sum(len(each.targets_copy()) for layer in layers for each in layer)

    def fires_without_noise(self, shots: int) -> bool:
        """Raises ValueError if Stim cannot build the error model."""
        if self._targets * self.circuit.num_detectors > _SMALL_CIRCUIT:
            # The model can be as large as that product, so a fork finds out first.
            within_limits(self._try_model, SEARCH_S / 4, "Building the error model")
        _ = self.model
        sampler = self.circuit.without_noise().compile_detector_sampler(seed=self._seed())
        return bool(np.any(sampler.sample(shots, append_observables=True)))

    @cached_property
    def model(self) -> stim.DetectorErrorModel:
        return self.circuit.detector_error_model(approximate_disjoint_errors=True)

    @cached_property
    def errors(self) -> list[tuple[list[str], list[str]]]:
        """Returns the detectors and the observables of each error, as Stim writes them."""
        rows = (line.split() for line in str(self.model).splitlines() if line.startswith("error"))
        return [([t for t in r if t[0] == "D"], [t for t in r if t[0] == "L"]) for r in rows]

    @cached_property
    def widest(self) -> int:
        return max((len(detectors) for detectors, _ in self.errors), default=0)

    @cached_property
    def decomposed(self) -> stim.DetectorErrorModel:
        """Raises ValueError if the errors do not decompose."""
        if self.widest > _WIDEST_DECODABLE:
            raise ValueError(f"One error fires {self.widest} detectors.")
        return self.circuit.detector_error_model(
            decompose_errors=True, approximate_disjoint_errors=True
        )

    @cached_property
    def matching(self) -> pymatching.Matching:
        """Raises ValueError if the errors cannot be matched."""
        return pymatching.Matching(self.decomposed, enable_correlations=self._correlated)

    def sample(self, shots: int) -> None:
        sampler = self.circuit.compile_detector_sampler(seed=self._seed())
        step = 10**7 // (self.circuit.num_detectors + self.circuit.num_measurements) + 1
        for start in range(0, shots, step):
            events, truth = sampler.sample(min(step, shots - start), separate_observables=True)
            guesses = self.matching.decode_batch(events, enable_correlations=self._correlated)
            self.failures += int((guesses != truth).any(axis=1).sum())
        self.shots += shots

    def follow(self, plan: Shots) -> None:
        for total in stopping_points(plan):
            if self.failures < plan.max_errors:
                self.sample(total - self.shots)

    @cached_property
    def distance_bounds(self) -> tuple[int, int]:
        """Returns a lower and an upper bound by shortest paths. 0 stands for no path."""
        upper = self._shortest(self.model)
        if self.widest <= 2:
            return upper, upper
        sectors = DisjointSet(f"D{index}" for index in range(self.circuit.num_detectors))
        edges = self.matching.edges()
        for a, b, _ in edges:
            sectors.merge(f"D{a}", f"D{a if b is None else b}")
        lowers = []
        for k in range(self.circuit.num_observables):
            roots = {sectors[f"D{a}"] for a, _, edge in edges if k in edge["fault_ids"]}
            kept = {f"L{k}"}.union(*(sectors.subset(root) for root in roots))
            seen = {tuple(t for t in ds + ls if t in kept) for ds, ls in self.errors} - {()}
            if any(len(error) - (f"L{k}" in error) > 2 for error in seen):
                return 1, upper
            text = "\n".join(f"error(0.1) {' '.join(error)}" for error in seen)
            lowers.append(self._shortest(stim.DetectorErrorModel(text)))
        return min(filter(None, lowers), default=0), upper

    def search_distance(self) -> int:
        """Returns the weight that Stim's search finds, or 0 if it ends without an error."""

        def search() -> int:
            try:
                found = self.circuit.search_for_undetectable_logical_errors(
                    dont_explore_detection_event_sets_with_size_above=self.widest,
                    dont_explore_edges_with_degree_above=self.widest,
                    dont_explore_edges_increasing_symptom_degree=False,
                    canonicalize_circuit_errors=True,
                )
            except ValueError:
                return 0
            return len(found)

        return within_limits(search, SEARCH_S, "The exact search")

    def _shortest(self, model: stim.DetectorErrorModel) -> int:
        if model.num_detectors <= _SMALL_GRAPH:
            return _graphlike_weight(model)
        return within_limits(partial(_graphlike_weight, model), SEARCH_S, "The graphlike search")

    def _try_model(self) -> int:
        try:
            return self.widest
        except ValueError:
            return 0

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))


def stopping_points(plan: Shots) -> list[int]:
    """Returns the totals of shots at which sampling may stop."""
    totals = [plan.min]
    while totals[-1] < plan.max:
        totals.append(min(totals[-1] + int(np.clip(totals[-1] // 2, 2000, 50_000)), plan.max))
    return totals


def _graphlike_weight(model: stim.DetectorErrorModel) -> int:
    try:
        return len(model.shortest_graphlike_error(ignore_ungraphlike_errors=True))
    except ValueError:
        return 0
