"""The client's methods for candidates and conjectures."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qassay._calls.arguments import Config, Program, Progress, Stage
from qassay._calls.connection import Connection

if TYPE_CHECKING:
    from qassay import Audit, ConjectureReport, Evaluation, EvaluatorDescription, Mutation


class DiscoveryMethods:
    _connection: Connection

    def evaluators(self) -> "list[EvaluatorDescription]":
        """Lists the kinds that `evaluate` takes, each with its config's schema and defaults."""
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import list_evaluators

        return list_evaluators(self._connection)

    def evaluate(
        self,
        program: Program,
        evaluator: str,
        config: Config = None,
        *,
        seed: int = 0,
        stage: Stage = "full",
        entry: str = "build",
        timeout: float | None = None,
    ) -> "Evaluation":
        """Scores a candidate. Whatever the candidate does, the result is a record.

        Args:
            program: Python source, or a `Path` to it. It runs in the sandbox.
            evaluator: `state_synthesis`, `vqe_ground_state`, `qec_memory` or
                `trainability_frontier`.
            config: What differs from that evaluator's defaults.
            seed: Seeds the evaluator's draws, and never the program's.
            stage: `screen` is cheaper than `full`, and `confirm` more patient.
            entry: The function that builds the circuit.
            timeout: The most seconds to wait, beyond the server's own limits.

        Returns:
            A record whose `status` is `scored`, `rejected` or `failed`.

        Raises:
            QassayError: The request is at fault, or `timeout` passed.

        Examples:
            >>> from qassay import Client
            >>> bell = '''
            ... from qiskit import QuantumCircuit
            ... def build(n):
            ...     circuit = QuantumCircuit(n)
            ...     circuit.h(0)
            ...     circuit.cx(0, 1)
            ...     return circuit'''
            >>> target = {"target": {"kind": "ghz", "n_qubits": 2}}
            >>> with Client() as client:
            ...     client.evaluate(bell, "state_synthesis", target).fitness
            9.9
        """
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import Task, evaluate

        return evaluate(
            self._connection, Task(evaluator, config, entry, stage), program, seed, timeout
        )

    def evaluate_many(
        self,
        programs: Sequence[Program],
        evaluator: str,
        config: Config = None,
        *,
        seed: int | Sequence[int] = 0,
        stage: Stage = "full",
        entry: str = "build",
        on_record: "Callable[[int, Evaluation], None] | None" = None,
    ) -> "list[Evaluation]":
        """Scores candidates side by side. A busy server is waited for.

        Args:
            programs: Each as for `evaluate`.
            evaluator, config, stage, entry: As for `evaluate`.
            seed: One for all, or one for each program.
            on_record: Called with each program's index and record, as they finish.

        Returns:
            The records, in the programs' order.

        Raises:
            QassayError: The request is at fault.
        """
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import Task, evaluate_many

        task = Task(evaluator, config, entry, stage)
        return evaluate_many(self._connection, task, programs, seed, on_record)

    def audit(
        self,
        program: Program,
        evaluation: "Evaluation | Mapping[str, Any]",
        config: Config = None,
        *,
        entry: str = "build",
        timeout: float | None = None,
    ) -> "Audit":
        """Runs a candidate afresh, and checks its record on an independent oracle.

        Args:
            evaluation: The record, or its JSON. It names the evaluator and the seed.
            program, config, entry, timeout: As given to `evaluate`.

        Returns:
            The checks, and a `verdict` of `consistent`, `exploit` or `inconclusive`.

        Raises:
            QassayError: The request is at fault, or `timeout` passed.
        """
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import audit

        return audit(self._connection, program, evaluation, config, entry, timeout)

    def mutate(self, program: Program, *, seed: int = 0, count: int = 1) -> "list[Mutation]":
        """Makes random edits of a program. Nothing is run.

        Edits stay between `# EVOLVE-BLOCK-START` and `# EVOLVE-BLOCK-END`, if those are there.

        Args:
            program: As for `evaluate`.
            seed: Chooses the edits.
            count: How many mutants to make, from 1 to 64.

        Returns:
            Up to `count` different mutants.

        Raises:
            QassayError: The program or its markers are at fault.
        """
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import mutate

        return mutate(self._connection, program, seed, count)

    def program_key(self, program: Program) -> str:
        """Returns a hash of a program that ignores its comments and layout.

        It is the `program_key` of that program's records, so a search can skip what it has scored.
        """
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import program_key

        return program_key(self._connection, program)

    def conjecture(
        self, conjecture: Mapping[str, Any], *, seed: int = 0, progress: Progress | None = None
    ) -> "ConjectureReport":
        """Tests a claim about a family of circuits on members drawn from it.

        Args:
            conjecture: As `conjecture_schema` and `qassay conjecture --schema` describe.
            seed: Chooses the circuits.
            progress: Called with the step's name, `conjecture`, the fraction done and a few words.

        Returns:
            The verdict, with the evidence and any counterexamples.

        Raises:
            QassayError: The conjecture or seed is at fault, or the test failed before it had any
                evidence.
        """
        self._connection.prepare("discovery")
        from qassay._calls.conjecture import run_conjecture

        return run_conjecture(self._connection, conjecture, seed, progress)

    def conjecture_schema(self) -> dict[str, Any]:
        """Returns what a conjecture may say: a `discovery_conjecture_schema_result` message."""
        self._connection.prepare("discovery")
        from qassay._calls.conjecture import fetch_schema

        return fetch_schema(self._connection)
