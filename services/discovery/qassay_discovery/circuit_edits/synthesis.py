"""The search for a circuit that makes a state or a unitary."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector, process_fidelity, state_fidelity

from qassay.v1.discovery_pb2 import Mutation
from qassay_discovery.circuit_edits.gate_sets import ENTANGLER_NAMES, GateSet
from qassay_discovery.circuit_edits.improving import SynthesisRound, SynthesisTask
from qassay_discovery.circuit_edits.problem import Problem, bound_gates
from qassay_discovery.circuit_edits.routing import routed
from qassay_discovery.circuit_edits.skeleton import Skeleton
from qassay_discovery.circuit_edits.tidying import tidy
from qassay_discovery.circuit_edits.translating import skeleton_of, to_qiskit
from qassay_discovery.circuit_edits.walks import Walker, WorkCounter
from qassay_discovery.circuit_edits.writing import candidate_text
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.counting.prices import depth, hidden_t_count, t_count, two_qubit_gates
from qassay_engine.counting.spelling import plain_spelling
from qassay_engine.errors import QassayError
from qassay_wire.candidates import MAX_PROGRAM_BYTES

# The evaluator forgives 1e-12, and its own rounding needs some of that.
_ROUNDING = 1e-13


class SynthesisProblem(Problem):
    def start(self) -> Mutation:
        found = self._given_start()
        if len(found.program) > MAX_PROGRAM_BYTES:
            raise QassayError(
                "invalid_request",
                f"In the allowed gates the circuit takes {len(found.program):,} bytes, and a "
                f"candidate may have {MAX_PROGRAM_BYTES:,}. Give its matrix or its amplitudes as "
                "the target, or search for a part of it.",
            )
        return found

    def improve(self, rng: Random) -> Iterator[Mutation]:
        gates = self._trained(self.given)
        for found in SynthesisRound(self._task, rng, WorkCounter()).run(
            self._skeleton(gates), gates
        ):
            if len((mutation := self._mutation(*found)).program) <= MAX_PROGRAM_BYTES:
                yield mutation

    def check(self, circuit: QuantumCircuit) -> tuple[str, str, float]:
        target = self.config.target.columns
        if self.config.target.IS_STATE:
            fidelity = state_fidelity(
                Statevector(circuit), Statevector(target[:, 0]), validate=False
            )
            return "Statevector", "fidelity", fidelity
        return "Operator", "fidelity", process_fidelity(Operator(circuit), Operator(target))

    def tidied(self, gates: Sequence[Gate]) -> Sequence[Gate]:
        task, skeleton = self._task, self._skeleton(gates)
        walker = Walker(task.target, 1, task.edges, task.gate_set.axes, Random(0), WorkCounter())
        if not walker.can_fit(len(skeleton.blocks)):
            return gates
        spelled = task.gate_set.spell(tidy(skeleton, walker, task.gate_set, 2e6))
        if spelled is None or not all(map(self._is_allowed, spelled)):
            return gates
        measures = task.price, two_qubit_gates, len
        return spelled if all(size(spelled) <= size(gates) for size in measures) else gates

    @cached_property
    def _task(self) -> SynthesisTask:
        config = self.config
        gate_set = GateSet(config.allowed_gates, counts_t=config.cost == "t_count")
        price = {"two_qubit_gates": two_qubit_gates, "depth": depth}.get(config.cost, _all_t_gates)
        # A little is held back, so that the evaluator's own rounding cannot turn a hit to a miss.
        tolerance = (1 - config.threshold) * (1 - 1e-6) + _ROUNDING
        target = np.asarray(config.target.columns)
        return SynthesisTask(target, tolerance, self.edges, gate_set, config.cost, price)

    def _given_start(self) -> Mutation:
        if self.trial.artifacts:
            gates = self._trained(self.given)
        elif reference := self.config.target.reference:
            gates = [part for gate in reference.circuit.gates for part in plain_spelling(gate)]
        else:
            return self._empty_start()
        if all(map(self._is_allowed, gates)):
            return self._mutation(gates, [], "the given circuit")
        placed = routed(self._skeleton(gates), self.edges)
        if placed is None or (spelled := self._task.gate_set.spell(placed)) is None:
            return self._empty_start()
        return self._mutation(spelled, ["decompose"], "the given circuit, in the allowed gates")

    def _empty_start(self) -> Mutation:
        if self.qubit_count > 1 and not self._task.gate_set.entangler:
            raise QassayError(
                "invalid_config",
                f"A search needs one of {', '.join(ENTANGLER_NAMES)} in `allowed_gates`. Add one, "
                "or search from a program.",
            )
        return self._mutation([], [], "the empty circuit")

    def _trained(self, circuit: Circuit) -> list[Gate]:
        if not circuit.parameters:
            return list(circuit.gates)
        effort = self.config.optimize_parameters
        training = self.scoring.train(effort.restarts, effort.steps, self.trial.seed)
        return bound_gates(circuit, training.points[training.winner])

    def _is_allowed(self, gate: Gate) -> bool:
        qubits = sorted(gate.all_qubits)
        is_coupled = all((a, b) in self.edges for a in qubits for b in qubits if a < b)
        return is_coupled and gate.label in self.config.allowed_gates

    def _skeleton(self, gates: Sequence[Gate]) -> Skeleton:
        return skeleton_of(to_qiskit(gates, self.qubit_count))

    def _mutation(self, gates: Sequence[Gate], operators: list[str], words: str) -> Mutation:
        program = candidate_text(gates, self.qubit_count)
        return Mutation(program=program, operators=operators, description=words)


def _all_t_gates(gates: Sequence[Gate]) -> int:
    return t_count(gates) + hidden_t_count(gates)
