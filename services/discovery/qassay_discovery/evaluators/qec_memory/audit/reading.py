"""The audit's own reading of a Stim circuit, through Stim's objects and not its text."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.config import QecConfig
from qassay_engine.errors import QassayError

Layer = list[stim.CircuitInstruction]

_DEEPEST = 32
_LIMITS = {
    "instructions": 2_000_000,
    "targets": 4_000_000,
    "qubits times layers": 8_000_000,
    "measurements": 100_000,
    "detectors": 200_000,
}
_MOST_OBSERVABLES = 256
_ANNOTATIONS = ("DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS", "TICK")


def parse(text: str) -> stim.Circuit:
    """Raises ValueError or IndexError if the text is not a circuit."""
    depth = 0
    for token in re.finditer(r"[{}]|#[^\n]*|\[[^\n\]]*", text):
        depth += (token[0] == "{") - (token[0] == "}")
        if depth > _DEEPEST:
            raise ValueError(f"REPEAT blocks nest over {_DEEPEST} deep.")
    return stim.Circuit(text.lstrip("\ufeff") + "\n").without_tags()


def qubits_of(instruction: stim.CircuitInstruction) -> list[int]:
    if instruction.name in _ANNOTATIONS:
        return []
    return [target.value for target in instruction.targets_copy() if target.is_qubit_target]


def basis_of(collapse: stim.CircuitInstruction) -> str:
    return collapse.name.lstrip("MR") or "Z"


class ParsedCircuit:
    """One circuit. Each check returns what is wrong with it, or None."""

    def __init__(self, circuit: stim.Circuit, config: QecConfig) -> None:
        self.circuit, self._config = circuit, config
        self._names: set[str] = set()
        self._empty_repeats = 0
        self._written = [*self._walk(circuit, 1)]

    def noise(self) -> str | None:
        for instruction, _ in self._written:
            gate = stim.gate_data(instruction.name)
            channel = gate.is_noisy_gate and not gate.produces_measurements
            if channel or (gate.produces_measurements and instruction.gate_args_copy()):
                return f"{gate.name} brings its own noise."
        return None

    def forbidden_gates(self) -> str | None:
        for name in sorted(self._names):
            aliases = stim.gate_data(name).aliases
            if not any(allowed.upper() in aliases for allowed in self._config.allowed_gates):
                return f"{name} is not among the allowed gates."
        return self._unmodelled()

    def excess(self) -> str | None:
        if self.circuit.num_qubits > self._config.max_qubits:
            return f"It spans {self.circuit.num_qubits} qubits, over {self._config.max_qubits}."
        for what, limit in _LIMITS.items():
            if self.sizes[what] > limit:
                return f"Unrolled, it has over {limit:,} {what}."
        return None

    def bad_observables(self) -> str | None:
        includes = [each for each, _ in self._written if each.name == "OBSERVABLE_INCLUDE"]
        if not all(t.is_measurement_record_target for i in includes for t in i.targets_copy()):
            return "An observable has a Pauli target, which is read without noise."
        declared = 1 + max((each.gate_args_copy()[0] for each in includes), default=0)
        if declared != len({each.gate_args_copy()[0] for each in includes if each.targets_copy()}):
            return "There is no observable, or one has no measurement target."
        return f"It has {declared:.0f} observables." if declared > _MOST_OBSERVABLES else None

    @cached_property
    def sizes(self) -> Counter[str]:
        sizes = Counter(instructions=self._empty_repeats)
        for instruction, times in self._written:
            sizes["instructions"] += times
            sizes["targets"] += times * len(instruction.targets_copy())
            sizes["measurements"] += times * instruction.num_measurements
            sizes[instruction.name if instruction.name in _ANNOTATIONS else "operations"] += times
        layers = min(sizes["TICK"] + 1, sizes["operations"])
        sizes["qubits times layers"] = layers * self.circuit.num_qubits
        sizes["detectors"] = sizes["DETECTOR"]
        return sizes

    @cached_property
    def two_qubit_gates(self) -> int:
        total = 0
        for instruction, times in self._written:
            name = instruction.name
            if stim.gate_data(name).is_two_qubit_gate and name != "II":
                price = 3 if name == "SWAP" else 2 if "SWAP" in name or "SQRT" in name else 1
                pairs = instruction.target_groups()
                total += times * price * sum(all(t.is_qubit_target for t in p) for p in pairs)
        return total

    @cached_property
    def layers(self) -> list[Layer]:
        """Returns the layers that touch a qubit. Annotations in others join a neighbour."""
        if self.excess() or self.bad_observables() or self._unmodelled():
            raise QassayError("invalid_circuit", "An earlier check failed, so this cannot run.")
        layers: list[Layer] = [[]]
        active = False
        for instruction in self.circuit.without_noise().flattened():
            assert isinstance(instruction, stim.CircuitInstruction)
            if instruction.name != "TICK":
                layers[-1].append(instruction)
                active = active or bool(qubits_of(instruction))
            elif active:
                layers.append([])
                active = False
        if not active and len(layers) > 1:
            layers[-2:] = [layers[-2] + layers[-1]]
        return layers

    def _unmodelled(self) -> str | None:
        for gate in map(stim.gate_data, sorted(self._names.difference(_ANNOTATIONS, ["REPEAT"]))):
            if (gate.produces_measurements and not gate.is_single_qubit_gate) or (
                gate.is_unitary and gate.takes_pauli_targets
            ):
                return f"No noise model has a rule for {gate.name}."
        return None

    def _walk(
        self, block: stim.Circuit, times: int
    ) -> Iterator[tuple[stim.CircuitInstruction, int]]:
        self._empty_repeats += 0 if len(block) else times
        for item in block:
            self._names.add(item.name)
            if isinstance(item, stim.CircuitRepeatBlock):
                yield from self._walk(item.body_copy(), times * item.repeat_count)
            else:
                yield item, times
