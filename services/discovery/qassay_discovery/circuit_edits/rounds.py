"""A worker's answers to `ImproveCircuit` and `BindCandidate`, for each kind of problem."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np

from qassay.v1 import discovery_pb2 as pb
from qassay_discovery.circuit_edits.gate_sets import GateSet
from qassay_discovery.circuit_edits.ground_states import GroundStateProblem
from qassay_discovery.circuit_edits.problem import Problem
from qassay_discovery.circuit_edits.skeleton import X, Y, Z
from qassay_discovery.circuit_edits.synthesis import SynthesisProblem
from qassay_discovery.circuit_edits.walks import Walker, WorkCounter
from qassay_discovery.circuit_edits.writing import bound_circuit
from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.evaluators.vqe_ground_state.config import VqeConfig
from qassay_discovery.judging.interface import Evaluator, Trial


def warm_up() -> None:
    """Loads the kernels, and builds the tables of the default gates."""
    for kind in ("state_synthesis", "unitary_synthesis"):
        GateSet(find_evaluator(kind).config.read(None).allowed_gates)
    for columns in (1, 2):
        Walker(np.eye(2, columns, dtype=complex), 0, [], X | Y | Z, Random(0), WorkCounter()).grow()


def improve(
    evaluator: Evaluator[Any], trial: Trial[Any], *, is_start: bool
) -> Iterator[pb.ImproveCircuitResponse]:
    """Yields a search's first circuit, or else what one round makes of the trial's."""
    problem = _problem(evaluator, trial)
    mutations = [problem.start()] if is_start else problem.improve(Random(trial.seed))
    for mutation in mutations:
        yield pb.ImproveCircuitResponse(mutation=mutation)


def bind(
    evaluator: Evaluator[Any], trial: Trial[Any], angles: Sequence[float]
) -> pb.BindCandidateResponse:
    return bound_circuit(_problem(evaluator, trial), angles)


def _problem(evaluator: Evaluator[Any], trial: Trial[Any]) -> Problem:
    is_vqe = isinstance(trial.config, VqeConfig)
    return (GroundStateProblem if is_vqe else SynthesisProblem)(evaluator, trial)
