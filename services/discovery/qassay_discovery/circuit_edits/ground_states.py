"""The search for an ansatz that trains to a Hamiltonian's ground state.

The evaluator trains from random angles, so a parent's angles say nothing of a child's score.
Each edit is therefore judged by the evaluator's own training.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from random import Random

from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay.v1.discovery_pb2 import Mutation
from qassay_discovery.circuit_edits.problem import Problem
from qassay_discovery.circuit_edits.skeleton import Pair
from qassay_discovery.inverse_pairs import without_pairs
from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.errors import QassayError
from qassay_engine.pauli import bits
from qassay_engine.repair.openqasm import can_be_written, to_openqasm

Gates = list[Gate]
# A round tries at least this many edits, and more until it has used about this many microseconds.
_LEAST_TRIES, _ROUND_WORK = 6, 4e6
# The axes of the rotations on a pair's two qubits, and whether a second CX follows them. Between
# two CX gates, Y on the target turns about ZY, Y on the control YX, X there XX, and Z there ZZ.
_REAL_BLOCKS = (("yy", False), ("yy", False), ("yy", True), (" y", True), ("y ", True))
_COMPLEX_BLOCKS = ((" z", True), ("x ", True), ("xz", True), ("zx", False), ("xx", False))


class GroundStateProblem(Problem):
    def start(self) -> Mutation:
        if self.trial.artifacts:
            return self._mutation(self._parent(), [], "the given circuit")
        axes = "yz" if self._is_complex else "y"
        turns = [(axis, qubit) for axis in axes for qubit in range(self.qubit_count)]
        gates = [_turn(axis, qubit, k) for k, (axis, qubit) in enumerate(turns)]
        return self._mutation(gates, [], "a rotation of each qubit")

    def improve(self, rng: Random) -> Iterator[Mutation]:
        seeds = rng.getrandbits(63), rng.getrandbits(63)
        best, operators, work, tries = self._parent(), list[str](), 0.0, 0
        fitnesses = [self._fitness(best, seed) for seed in seeds]
        while tries < _LEAST_TRIES or work < _ROUND_WORK:
            operator, edited = self._edit(best, rng)
            tries, work = tries + 1, work + self._work(edited)
            edited = without_pairs(edited, _share_a_qubit, _are_the_same_cx)
            # A second seed is spent only on an edit that the first finds better.
            if (first := self._fitness(edited, seeds[0])) > sum(fitnesses) / 2:
                both, work = [first, self._fitness(edited, seeds[1])], work + self._work(edited)
                if sum(both) > sum(fitnesses):
                    best, fitnesses = edited, both
                    operators.append(operator)
                    yield self._mutation(best, operators, f"edit {tries}: {operator}")

    def check(self, circuit: QuantumCircuit) -> tuple[str, str, float]:
        terms = []
        for pauli, coefficient in self.config.hamiltonian.terms().items():
            qubits = list(bits(pauli.support))
            letters = "".join("IXYZ"[pauli.letter_at(q)] for q in qubits)
            terms.append((letters, qubits, coefficient))
        hamiltonian = SparsePauliOp.from_sparse_list(terms, self.qubit_count)
        return "Statevector", "energy", Statevector(circuit).expectation_value(hamiltonian).real

    def trained_circuit(self) -> Circuit:
        circuit: Circuit = self.scoring.ansatz.circuit
        return circuit

    @cached_property
    def _is_complex(self) -> bool:
        return any((p.x & p.z).bit_count() % 2 for p in self.config.hamiltonian.terms())

    def _parent(self) -> Gates:
        if not can_be_written(self.given):
            raise QassayError(
                "invalid_program",
                "Each angle of the starting circuit must be linear in one parameter. Rewrite it, "
                "or search from a program.",
            )
        return list(self.given.gates)

    def _edit(self, gates: Gates, rng: Random) -> tuple[str, Gates]:
        used = sorted({a.variable for g in gates for a in g.angles if a.variable is not None})
        fresh, drawn = max(used, default=-1) + 1, rng.random()
        place = rng.choice((len(gates), rng.randint(0, len(gates))))
        kinds = _REAL_BLOCKS + _COMPLEX_BLOCKS * (self._is_complex or rng.random() < 0.2)
        if drawn < 0.2 and len(used) > 1:
            dropped = rng.choice(used)
            return "remove_block", [
                g for g in gates if all(a.variable != dropped for a in g.angles)
            ]
        if drawn < 0.3 and gates:
            rest = gates.copy()
            moved = rest.pop(rng.randrange(len(rest)))
            if len(moved.qubits) == 2 and rng.random() < 0.5:
                return "remove_block", rest
            return "move_block", [*rest[:place], moved, *rest[place:]]
        new: Gates = []
        if drawn < 0.4 or not self.edges:
            axis = rng.choice("xyz" if self._is_complex else "y")
            qubits = rng.choice((range(self.qubit_count), [rng.randrange(self.qubit_count)]))
            new = [_turn(axis, qubit, fresh + qubit) for qubit in qubits]
        else:
            axes, is_closed = rng.choice(kinds)
            pairs = self._layer(rng) if drawn < 0.65 else [self._pair(rng)]
            for k, pair in enumerate(pairs):
                turns = [
                    _turn(a, q, fresh + 2 * k + j)
                    for j, (a, q) in enumerate(zip(axes, pair, strict=True))
                    if a != " "
                ]
                new += [Gate("cx", pair), *turns, *[Gate("cx", pair)] * is_closed]
        return "insert_block", [*gates[:place], *new, *gates[place:]]

    def _pair(self, rng: Random) -> Pair:
        a, b = rng.choice(rng.choice((self.edges, self._interacting)))
        return rng.choice(((a, b), (b, a)))

    def _layer(self, rng: Random) -> list[Pair]:
        """Returns about one pair for each qubit, as a ladder or as bricks."""
        pairs = self._interacting[: self.qubit_count]
        pairs = rng.choice((pairs, pairs[::2] + pairs[1::2]))
        return rng.choice((pairs, [(b, a) for a, b in reversed(pairs)]))

    @cached_property
    def _interacting(self) -> list[Pair]:
        """The edges that a term acts on, or else all. Those between near numbers come first."""
        supports = {pauli.support for pauli in self.config.hamiltonian.terms()}
        joined = [(a, b) for a, b in self.edges if any(s >> a & s >> b & 1 for s in supports)]
        return sorted(joined or self.edges, key=lambda pair: pair[1] - pair[0])

    def _fitness(self, gates: Gates, seed: int) -> float:
        record = self.score(self._mutation(gates, [], "").program, seed)
        return record.fitness if record.HasField("fitness") else -math.inf

    def _work(self, gates: Gates) -> float:
        training = self.config.training
        updates = (training.steps * training.restarts * len(gates)) << self.qubit_count
        return float(10_000 + 300 * len(gates) + updates / 1000)

    def _mutation(self, gates: Gates, operators: Sequence[str], words: str) -> Mutation:
        numbers: dict[int | None, int | None] = {None: None}
        for angle in (angle for gate in gates for angle in gate.angles):
            numbers.setdefault(angle.variable, len(numbers) - 1)
        renumbered = tuple(
            gate._replace(
                angles=tuple(a._replace(variable=numbers[a.variable]) for a in gate.angles)
            )
            for gate in gates
        )
        names = tuple(f"theta[{k}]" for k in range(len(numbers) - 1))
        program = to_openqasm(Circuit(self.qubit_count, names, Expressions(len(names)), renumbered))
        return Mutation(program=program, operators=dict.fromkeys(operators), description=words)


def _turn(axis: str, qubit: int, parameter: int) -> Gate:
    return Gate(f"r{axis}", (qubit,), (Angle(0.0, 1.0, parameter),))


def _share_a_qubit(gate: Gate, other: Gate) -> bool:
    return not {*gate.all_qubits}.isdisjoint(other.all_qubits)


def _are_the_same_cx(gate: Gate, other: Gate) -> bool:
    return gate.label == other.label == "CX" and gate.qubits == other.qubits
