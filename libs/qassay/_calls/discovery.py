"""The methods of `Client` that score, audit and mutate candidates, and test conjectures."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qassay._calls.arguments import Config, Program, Progress, Stage
from qassay._calls.connection import Connection
from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qassay import Audit, ConjectureReport, Evaluation, EvaluatorDescription, Mutation, Target
    from qassay.v1.discovery_pb2 import EvaluateRequest
    from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub

_SERVICES = ("runner", "discovery")
# This many calls keep a pool of replicas busy, and are well within one caller's share of a queue.
_MAX_CALLS_AT_ONCE = 64
_BUSY_PAUSE_SECONDS = 0.5


class DiscoveryMethods:
    _connection: Connection

    def evaluators(self) -> "list[EvaluatorDescription]":
        """Lists the kinds that `evaluate` takes, each with its config's schema and defaults."""
        self._connection.prepare(*_SERVICES)
        from qassay._results.evaluation import EvaluatorDescription
        from qassay.v1.discovery_pb2 import ListEvaluatorsRequest
        from qassay_wire.protocol import to_json

        with self._stub() as stub:
            response = stub.ListEvaluators(ListEvaluatorsRequest())
        return [EvaluatorDescription(**to_json(evaluator)) for evaluator in response.evaluators]

    def read_target(
        self,
        target: Any,
        evaluator: str | None = None,
        config: Config = None,
        *,
        coupling: Any = None,
        device: str | None = None,
        big_endian: bool = False,
    ) -> "Target":
        """Returns the evaluator and the config that ask for your own state, unitary or Hamiltonian.

        Args:
            target: Amplitudes or a matrix; a circuit or gate; a Pauli operator; a name such as
                `toffoli` or `ghz4`; or the path of a file with any of those. A script runs in the
                sandbox, and `FILE:NAME` picks one of its variables. With None, the config says all.
            evaluator: By default the target's own. That of a circuit is `unitary_synthesis`.
            config: Any other settings.
            coupling: `line`, `ring`, or the pairs of qubits that a gate may join.
            device: A fake device whose coupling map to use, such as `fake:torino`.
            big_endian: Whether qubit 0 is the first bit of an array's index and the first letter
                of a Pauli label, as in Cirq and PennyLane. By default it is the last, as in Qiskit.

        Returns:
            A value for `target` in other calls, which then need not read it again.

        Raises:
            QassayError: The target cannot be read, or could mean two things. The evaluator checks
                its numbers later.

        Examples:
            >>> from qassay import Client
            >>> Client().read_target("Z0*Z1 - 0.5*X2").config
            {'hamiltonian': {'kind': 'pauli', 'pauli': 'Z0*Z1 - 0.5*X2', 'n_qubits': 3}}
        """
        from qassay._calls.targets import read_target

        return read_target(
            self._connection, target, evaluator, config, coupling, device, big_endian
        )

    def evaluate(
        self,
        program: Program,
        evaluator: str | None = None,
        config: Config = None,
        *,
        target: Any = None,
        coupling: Any = None,
        device: str | None = None,
        seed: int = 0,
        stage: Stage = "full",
        entry: str = "build",
        timeout: float | None = None,
    ) -> "Evaluation":
        """Scores a candidate. Whatever the candidate does, the result is a record.

        Args:
            program: Python source, which runs in the sandbox; OpenQASM; or a `Path` to either.
            evaluator: `state_synthesis`, `unitary_synthesis`, `vqe_ground_state`, `qec_memory` or
                `trainability_frontier`. By default the target's own, or else the first.
            config: What differs from that evaluator's defaults.
            target, coupling, device: As for `read_target`.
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
            >>> with Client() as client:
            ...     client.evaluate(bell, target="ghz2").fitness
            9.9
        """
        self._connection.prepare(*_SERVICES)
        from qassay_wire.discovery import evaluate_request

        asked = self.read_target(target, evaluator, config, coupling=coupling, device=device)
        request = evaluate_request(_candidate_json(program, asked, seed, entry, stage))
        with self._stub() as stub:
            return _answering(asked, _evaluate(stub, request, timeout))

    def evaluate_many(
        self,
        programs: Sequence[Program],
        evaluator: str | None = None,
        config: Config = None,
        *,
        target: Any = None,
        coupling: Any = None,
        device: str | None = None,
        seed: int | Sequence[int] = 0,
        stage: Stage = "full",
        entry: str = "build",
        on_record: "Callable[[int, Evaluation], None] | None" = None,
    ) -> "list[Evaluation]":
        """Scores candidates side by side. A busy server is waited for.

        Args:
            programs: Each as for `evaluate`.
            evaluator, config, target, coupling, device, stage, entry: As for `evaluate`.
            seed: One for all, or one for each program.
            on_record: Called with each program's index and record, as they finish.

        Returns:
            The records, in the programs' order.

        Raises:
            QassayError: The request is at fault.
        """
        self._connection.prepare(*_SERVICES)
        from concurrent.futures import ThreadPoolExecutor, as_completed

        from qassay_wire.discovery import evaluate_request
        from qassay_wire.values import invalid

        if isinstance(programs, str | os.PathLike):
            raise invalid("programs", "must be a list of programs. For one, call `evaluate`")
        programs = list(programs)
        seeds = list(seed) if hasattr(seed, "__iter__") else [seed] * len(programs)
        if len(seeds) != len(programs):
            raise invalid("seed", f"lists {len(seeds)} seeds for {len(programs)} programs")
        asked = self.read_target(target, evaluator, config, coupling=coupling, device=device)
        # A faulty request is refused now, and not after hours of scoring the others.
        requests = [
            evaluate_request(_candidate_json(program, asked, own_seed, entry, stage))
            for program, own_seed in zip(programs, seeds, strict=True)
        ]
        records: dict[int, Evaluation] = {}
        # The channel closes first, which ends the calls that the threads are waiting on.
        with ThreadPoolExecutor(_MAX_CALLS_AT_ONCE) as pool, self._stub() as stub:
            indices = {pool.submit(_evaluate_when_free, stub, r): i for i, r in enumerate(requests)}
            try:
                for finished in as_completed(indices):
                    record = records[indices[finished]] = _answering(asked, finished.result())
                    if on_record:
                        on_record(indices[finished], record)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
        return [records[index] for index in range(len(requests))]

    def audit(
        self,
        program: Program,
        evaluation: "Evaluation | Mapping[str, Any]",
        config: Config = None,
        *,
        target: Any = None,
        coupling: Any = None,
        device: str | None = None,
        entry: str = "build",
        timeout: float | None = None,
    ) -> "Audit":
        """Runs a candidate afresh, and checks its record on an independent oracle.

        Args:
            evaluation: The record, or its JSON. It names the evaluator and the seed. A record that
                `evaluate` returned also keeps its target and config, which are the defaults.
            program, config, target, coupling, device, entry, timeout: As given to `evaluate`.

        Returns:
            The checks, and a `verdict` of `consistent`, `exploit` or `inconclusive`.

        Raises:
            QassayError: The request is at fault, or `timeout` passed.
        """
        self._connection.prepare(*_SERVICES)
        from qassay._results.evaluation import Audit, Evaluation
        from qassay_wire.discovery import audit_request
        from qassay_wire.protocol import to_json
        from qassay_wire.values import invalid

        match evaluation.model_dump() if isinstance(evaluation, Evaluation) else evaluation:
            case {"evaluation": {"evaluator": {"kind": str(kind)}} as record}:
                pass
            case {"evaluator": {"kind": str(kind)}} as record:
                pass
            case _:
                raise invalid("evaluation", "must be a record that names its `evaluator.kind`")
        if target is None and config is None and isinstance(evaluation, Evaluation):
            target = evaluation._target
        asked = self.read_target(target, kind, config, coupling=coupling, device=device)
        if record.get("question") and not asked.config.keys() & {"target", "hamiltonian"}:
            raise invalid("target", "is missing. Give the one that this record was scored for")
        message = _candidate_json(program, asked, record.get("seed", 0), entry, "full")
        request = audit_request(message | {"evaluation": record})
        with self._stub() as stub:
            *_, last = stub.Audit(request, timeout=timeout)
        return Audit(**to_json(last.audit))

    def mutate(
        self, program: Program, *, seed: int = 0, count: int = 1, cancel_gates: bool = False
    ) -> "list[Mutation]":
        """Makes random edits of a program. Nothing is run.

        Edits stay between `# EVOLVE-BLOCK-START` and `# EVOLVE-BLOCK-END`, if those are there.

        Args:
            program: As for `evaluate`.
            seed: Chooses the edits.
            count: How many mutants to make, from 1 to 64.
            cancel_gates: Whether the first is to lack the pairs of gates that undo each other.

        Returns:
            Up to `count` different mutants.

        Raises:
            QassayError: The program or its markers are at fault.
        """
        self._connection.prepare(*_SERVICES)
        from qassay._results.evaluation import Mutation
        from qassay_wire.discovery import mutate_request
        from qassay_wire.protocol import to_json

        request = mutate_request({"program": program_text(program), "seed": seed, "count": count})
        request.cancel_gates = cancel_gates
        with self._stub() as stub:
            return [Mutation(**to_json(mutation)) for mutation in stub.Mutate(request).mutations]

    def program_key(self, program: Program) -> str:
        """Returns a hash of a program that ignores its comments and layout.

        It is the `program_key` of that program's records, so a search can skip what it has scored.
        """
        self._connection.prepare(*_SERVICES)
        from qassay.v1.discovery_pb2 import GetProgramKeyRequest
        from qassay_wire.discovery import read_program

        request = GetProgramKeyRequest(program=read_program(program_text(program)))
        with self._stub() as stub:
            return stub.GetProgramKey(request).program_key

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
        from qassay._results.conjecture import ConjectureReport
        from qassay_wire.discovery import conjecture_request
        from qassay_wire.protocol import to_json

        request = conjecture_request(conjecture, seed)
        with self._stub(["discovery"]) as stub:
            for event in stub.TestConjecture(request):
                if progress and event.HasField("progress"):
                    progress("conjecture", event.progress.fraction, event.progress.message)
        outcome = to_json(event.outcome)
        result = outcome.pop("result")
        if result is None:
            raise QassayError(**outcome["error"])
        return ConjectureReport(**outcome, **result)

    def conjecture_schema(self) -> dict[str, Any]:
        """Returns what a conjecture may say: a `discovery_conjecture_schema_result` message."""
        self._connection.prepare("discovery")
        from qassay.v1.conjecture_pb2 import GetConjectureSchemaRequest
        from qassay_wire.protocol import to_json

        with self._stub(["discovery"]) as stub:
            schema = stub.GetConjectureSchema(GetConjectureSchemaRequest())
        return {"type": "discovery_conjecture_schema_result", **to_json(schema)}

    @contextlib.contextmanager
    def _stub(self, services: Sequence[str] = _SERVICES) -> Iterator["DiscoveryServiceStub"]:
        from qassay.v1.discovery_pb2_grpc import DiscoveryServiceStub

        with self._connection.channel(*services) as channel:
            yield DiscoveryServiceStub(channel)


def program_text(program: Program) -> str:
    """Returns a program's source without its secrets, reading it first if it is a path."""
    from qassay.files.source import read_code
    from qassay_wire.secrets import without_secrets
    from qassay_wire.values import invalid

    if isinstance(program, os.PathLike):
        return read_code(program)
    if isinstance(program, str) and program.endswith(".py") and "\n" not in program:
        raise invalid("program", f"is source text. To name a file, pass Path({program!r:.200})")
    return without_secrets(program) if isinstance(program, str) else program


def _candidate_json(
    program: Program, asked: "Target", seed: Any, entry: str, stage: Stage
) -> dict[str, Any]:
    return {
        "program": program_text(program),
        "evaluator": {"kind": asked.evaluator, "config": asked.config},
        "seed": seed,
        "entry": entry,
        "stage": stage,
    }


def _answering(asked: "Target", record: "Evaluation") -> "Evaluation":
    record = record.model_copy(update={"question": asked.question} if asked.question else {})
    record._target = asked
    return record


def _evaluate(
    stub: "DiscoveryServiceStub", request: "EvaluateRequest", timeout: float | None
) -> "Evaluation":
    from qassay._results.evaluation import Evaluation
    from qassay_wire.protocol import to_json

    *_, last = stub.Evaluate(request, timeout=timeout)
    return Evaluation(**to_json(last.evaluation))


def _evaluate_when_free(stub: "DiscoveryServiceStub", request: "EvaluateRequest") -> "Evaluation":
    import grpc

    from qassay_wire.status import error_from_rpc

    while True:
        try:
            return _evaluate(stub, request, None)
        except grpc.RpcError as failure:
            if error_from_rpc(failure).code != "discovery_busy":
                raise
        time.sleep(_BUSY_PAUSE_SECONDS)
