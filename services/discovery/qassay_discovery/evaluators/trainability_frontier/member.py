"""A circuit family's member at one size, and what the frontier's scorer measures on it."""

from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

from qassay_discovery.circuits.features import circuit_features
from qassay_discovery.evaluators.trainability_frontier.stripping import LoweredGate, strip
from qassay_engine.circuit import Circuit
from qassay_engine.lie import LieSummary, summarize_lie
from qassay_engine.lowering import LoweredCircuit, lower, move_cliffords


class FamilyMember:
    """The circuit for one size. All but `lowered` need it to be in the Pauli class."""

    def __init__(self, size: int, circuit: Circuit) -> None:
        self.size, self.circuit = size, circuit

    @cached_property
    def lowered(self) -> LoweredCircuit:
        return lower(self.circuit)

    @cached_property
    def steps(self) -> list[LoweredGate]:
        return strip(self.lowered)

    @cached_property
    def stripped(self) -> LoweredCircuit:
        """The steps, lowered. Its signs may differ from the circuit's."""
        rotations = [rotation for step in self.steps for rotation in step.rotations]
        return move_cliffords(self.circuit, (), rotations)

    @cached_property
    def stripped_features(self) -> dict[str, Any]:
        return circuit_features(replace(self.circuit, gates=tuple(s.gate for s in self.steps)), 1)

    @cached_property
    def algebra(self) -> LieSummary:
        """Generators that are single strings need no list, so this is exact at any size."""
        return summarize_lie(self.lowered, time_budget_s=inf)
