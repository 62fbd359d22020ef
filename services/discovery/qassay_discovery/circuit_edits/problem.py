"""What a search over circuits needs to know of an evaluator's problem."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from random import Random
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qassay.v1.discovery_pb2 import Mutation
from qassay.v1.evaluation_pb2 import Evaluation
from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.circuit_edits.skeleton import Pair
from qassay_discovery.judging.interface import Evaluator, Trial
from qassay_discovery.judging.trials import score_trial
from qassay_engine.angles import Angle
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.program import read_program


class Problem(ABC):
    """An evaluator's config, with the circuit that a request names if it names one."""

    def __init__(self, evaluator: Evaluator[Any], trial: Trial[Any]) -> None:
        self.evaluator, self.trial, self.config = evaluator, trial, trial.config
        self.qubit_count: int = trial.config.qubit_count
        coupled = trial.config.edges
        self.edges: list[Pair] = list(
            combinations(range(self.qubit_count), 2) if coupled is None else coupled
        )

    @abstractmethod
    def start(self) -> Mutation:
        """Returns a circuit that the evaluator accepts, as near to the given one as may be."""

    @abstractmethod
    def improve(self, rng: Random) -> Iterator[Mutation]:
        """Yields what one round of edits makes of the given circuit."""

    @abstractmethod
    def check(self, circuit: QuantumCircuit) -> tuple[str, str, float]:
        """Returns which of Qiskit's classes measured a circuit, what it measured, and the value."""

    def trained_circuit(self) -> Circuit:
        """Returns the given circuit with the parameters that a record's `best_theta` is for."""
        return self.given

    def tidied(self, gates: Sequence[Gate]) -> Sequence[Gate]:
        """Returns trained gates, or others that do as well with fewer rotations."""
        return gates

    @cached_property
    def scoring(self) -> Any:
        return pkgutil.resolve_name(self.evaluator.scoring)(self.trial)

    @cached_property
    def given(self) -> Circuit:
        circuit: Circuit = self.scoring.candidate.circuit
        if circuit.qubit_count != self.qubit_count:
            raise QassayError(
                "invalid_program",
                f"The circuit has {circuit.qubit_count} qubits, and the problem has "
                f"{self.qubit_count}. Give a circuit as wide as the target.",
            )
        return circuit

    def score(self, program: str, seed: int) -> Evaluation:
        """Returns the evaluator's own record of an OpenQASM program."""
        artifacts = [Artifact(circuit=read_program(program).circuit)]
        return score_trial(self.evaluator, replace(self.trial, artifacts=artifacts, seed=seed))


def bound_gates(circuit: Circuit, point: Sequence[float]) -> list[Gate]:
    """Returns a circuit's gates with their angles fixed at these values of its parameters."""
    if len(point) != len(circuit.parameters):
        raise QassayError(
            "invalid_request",
            f"`angles` must hold {len(circuit.parameters)} values, and holds {len(point)}. Give "
            "the `best_theta` of this candidate's record.",
        )
    values = circuit.expressions.evaluate(np.array([point], float))[0].tolist()

    def fixed(angle: Angle) -> Angle:
        value = angle.offset + (
            0 if angle.variable is None else angle.scale * values[angle.variable]
        )
        if not np.isfinite(value):
            raise QassayError("invalid_request", "An angle is undefined at `angles`. Give others.")
        return Angle(value)

    return [gate._replace(angles=tuple(map(fixed, gate.angles))) for gate in circuit.gates]
