"""The Python client. Its heavy imports wait until a private server is on its way."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypedDict, Unpack

from qassay._calls.connection import Connection

if TYPE_CHECKING:
    from functools import partial

    import cirq
    from pennylane.operation import Operator
    from pennylane.tape import QuantumScript
    from qiskit import QuantumCircuit
    from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

    from qassay._calls.discovery import Discovery
    from qassay._results.analysis import Analysis
    from qassay._results.comparison import Comparison
    from qassay._results.conjecture import ConjectureReport
    from qassay._results.evaluation import Audit, Evaluation, EvaluatorDescription, Mutation
    from qassay._results.lint import LintReport
    from qassay._verify.verification import Verification
    from qsolve import Estimate, RunOutput
    from qsolve.benchmark import BenchmarkReport
    from qsolve.events import Sink
    from qsolve.lint import Finding

Ansatz: TypeAlias = (
    "QuantumCircuit | cirq.AbstractCircuit | partial[Any] | QuantumScript | str | os.PathLike[str]"
)
Folder: TypeAlias = str | os.PathLike[str]
Observable: TypeAlias = "str | SparsePauliOp | SparseObservable | Pauli | _OtherOperator | None"
_OtherOperator: TypeAlias = "cirq.PauliSum | cirq.PauliString | Operator"
Program: TypeAlias = str | os.PathLike[str]
Stage: TypeAlias = Literal["screen", "full", "confirm"]


class AnalyzeOptions(TypedDict, total=False):
    """The keyword arguments of `analyze`, which describes them."""

    analyses: Sequence[str]
    samples: int | None
    seed: int | None
    init: str | tuple[float, float] | None
    around: Any
    inputs: Any
    method: Literal["auto", "sampling", "ppe"] | None
    settings: Mapping[str, Any] | None
    params: Mapping[str, Any] | None
    circuit_variable: str | None
    progress: Callable[[str, float, str], None] | None
    check: bool


class Client:
    """Calls a qassay server. Threads may share it.

    Args:
        server: A gRPC address, such as `localhost:9770`. By default the client starts a
            private server on first use, and keeps it warm until `close`.
        token: That server's token; by default QASSAY_TOKEN, or else NUCLEI_KERNEL_TOKEN.
    """

    def __init__(self, server: str | None = None, *, token: str | None = None) -> None:
        self._connection = Connection(server, token)

    def analyze(
        self, ansatz: Ansatz, observable: Observable = None, **options: Unpack[AnalyzeOptions]
    ) -> "Analysis":
        """Runs one job, as `qassay.analyze` does."""
        if unknown := options.keys() - AnalyzeOptions.__annotations__.keys():
            known = ", ".join(AnalyzeOptions.__annotations__)
            raise TypeError(f"analyze() has no argument {min(unknown)!r}. It takes {known}.")
        services = _services_for(ansatz, "trainability")
        self._connection.prepare(*services)
        from qassay._calls.analyze import build_request, follow_job

        request = build_request(ansatz, observable, options)
        with self._connection.channel(*services) as channel:
            return follow_job(channel, request, options.get("progress"), options.get("check", True))

    def compare(
        self,
        ansatze: "Ansatz | Sequence[Ansatz] | Mapping[str, Ansatz]",
        observable: Observable = None,
        *,
        vary: Mapping[str, Iterable[Any]] | None = None,
        **options: Unpack[AnalyzeOptions],
    ) -> "Comparison":
        """Trains and analyses several ansätze alike. One that fails does not lose the others.

        Args:
            ansatze: A list, a dict by label, or one script with `vary`.
            vary: Values to try for keys of a script's `params`, such as `{"n_layers": [2, 4]}`.
            observable, options: As for `qassay.analyze`. The analyses are by default gradients,
                scaling, lie and training. If `settings` has `scaling.qubits` or `scaling.depth`,
                scripts are compared at that study's widest size.

        Raises:
            QassayError: The request is at fault or, with `check`, no ansatz gave any result.
        """
        from qassay._calls.compare import compare

        return compare(self, ansatze, observable, vary or {}, options)

    def verify(
        self,
        result: "Analysis | Comparison | str | os.PathLike[str]",
        *,
        progress: Callable[[str, float, str], None] | None = None,
    ) -> "Verification":
        """Reruns a result, or a saved one, from the request in it, and says whether it holds.

        Raises:
            QassayError: `invalid_file`, or whatever stopped the rerun.
        """
        self._connection.prepare("runner", "trainability")
        from qassay._verify.rerun import verify

        return verify(self._connection, result, progress)

    def lint(
        self,
        ansatz: Ansatz,
        observable: Observable = None,
        *,
        params: Mapping[str, Any] | None = None,
        circuit_variable: str | None = None,
        budget_seconds: float | None = None,
    ) -> "LintReport":
        """Applies the rules TRN001 to TRN007. A script is run, in the sandbox.

        Args:
            ansatz, observable, params, circuit_variable: As for `qassay.analyze`.
            budget_seconds: The time for the rules; by default the server's, 0.35 s. The
                report's summary names those that it did not cover.

        Raises:
            QassayError: The script, circuit or observable is at fault, or a limit was reached.

        Examples:
            >>> from qiskit.circuit import Parameter, QuantumCircuit
            >>> circuit = QuantumCircuit(1)
            >>> _ = circuit.rz(Parameter("θ"), 0)
            >>> with Client() as client:
            ...     report = client.lint(circuit, "Z0", budget_seconds=30)
            >>> [found.code for found in report.diagnostics]
            ['TRN003', 'TRN004', 'TRN006']
        """
        services = _services_for(ansatz, "lint")
        self._connection.prepare(*services)
        from qassay._results.lint import call_lint, lint_request

        request = lint_request(ansatz, observable, params, circuit_variable, budget_seconds)
        with self._connection.channel(*services) as channel:
            return call_lint(channel, request)

    def lint_workflow(self, folder: Folder) -> "list[Finding]":
        """Returns what `qsolve.lint.lint_workflow` would. None of the workflow's code runs."""
        from qassay._calls.lint_workflow import lint_workflow

        return lint_workflow(self._connection, folder)

    def run(
        self,
        folder: Folder,
        input: Mapping[str, Any],
        *,
        target: str = "sim-cpu",
        params: Mapping[str, Any] | None = None,
        seed: int = 0,
        on_event: "Sink | None" = None,
    ) -> "RunOutput":
        """Runs a workflow in the sandbox, and checks its claims outside it.

        The arguments and the result are those of `qsolve.run_workflow`. A run that sent no circuit,
        or whose solution contradicts its claim, is returned with a warning that says so.

        Raises:
            QassayError: Lint found an error, the input or the workflow is at fault, its result was
                refused, or a limit was reached.
        """
        self._connection.prepare("runner")
        from qassay._calls.workflow_runs import run

        return run(self._connection, folder, input, target, params, seed, on_event)

    def estimate(
        self,
        folder: Folder,
        input: Mapping[str, Any],
        *,
        target: str = "sim-cpu",
        params: Mapping[str, Any] | None = None,
    ) -> "Estimate":
        """Returns what a workflow says that `run` would send. It raises as `run` does."""
        self._connection.prepare("runner")
        from qassay._calls.workflow_runs import estimate

        return estimate(self._connection, folder, input, target, params)

    def test(
        self, folder: Folder, *, target: str = "sim-cpu", on_event: "Sink | None" = None
    ) -> "BenchmarkReport":
        """Runs a workflow's cases, each as `run` would, and applies the gates.

        Args:
            folder: The workflow.
            target: For the cases that name none.
            on_event: Called with the events of each run.

        Raises:
            QassayError: Lint found an error, or a limit on the whole job was reached. A case that
                fails is part of the report.
        """
        self._connection.prepare("runner")
        from qassay._calls.workflow_runs import validate

        return validate(self._connection, folder, target, on_event)

    def evaluators(self) -> "list[EvaluatorDescription]":
        """Lists the kinds that `evaluate` takes, each with its config's schema and defaults."""
        return self._discovery().evaluators()

    def evaluate(
        self,
        program: Program,
        evaluator: str,
        config: Mapping[str, Any] | None = None,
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

        Raises:
            QassayError: The request is at fault, the server is busy or gone, or time ran out.

        Examples:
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
        return self._discovery().evaluate(program, evaluator, config, seed, stage, entry, timeout)

    def evaluate_many(
        self,
        programs: Sequence[Program],
        evaluator: str,
        config: Mapping[str, Any] | None = None,
        *,
        seed: int | Sequence[int] = 0,
        stage: Stage = "full",
        entry: str = "build",
        on_record: "Callable[[int, Evaluation], None] | None" = None,
    ) -> "list[Evaluation]":
        """Scores candidates side by side, and returns their records in order.

        A busy server is waited for. The arguments are those of `evaluate`, except:

        Args:
            seed: One for all, or one for each program.
            on_record: Called with each program's index and record, as they finish.
        """
        discovery = self._discovery()
        return discovery.evaluate_many(programs, evaluator, config, seed, stage, entry, on_record)

    def audit(
        self,
        program: Program,
        evaluation: "Evaluation | Mapping[str, Any]",
        config: Mapping[str, Any] | None = None,
        *,
        entry: str = "build",
        timeout: float | None = None,
    ) -> "Audit":
        """Runs a candidate afresh, and checks its record on an independent oracle.

        Args:
            evaluation: The record, or its JSON. It names the evaluator and the seed.
            program, config, entry, timeout: As given to `evaluate`.
        """
        return self._discovery().audit(program, evaluation, config, entry, timeout)

    def mutate(self, program: Program, *, seed: int, count: int = 1) -> "list[Mutation]":
        """Returns up to `count` different edits of a program, at most 64. Nothing is run.

        Edits stay between `# EVOLVE-BLOCK-START` and `# EVOLVE-BLOCK-END`, if those are there.
        """
        return self._discovery().mutate(program, seed, count)

    def program_key(self, program: Program) -> str:
        """Returns a hash of a program that ignores its comments and layout."""
        return self._discovery().program_key(program)

    def conjecture(
        self,
        conjecture: Mapping[str, Any],
        *,
        seed: int = 0,
        progress: Callable[[float, str], None] | None = None,
    ) -> "ConjectureReport":
        """Tests a claim about a family of circuits on members drawn from it.

        Args:
            conjecture: As `qassay conjecture --schema` describes.
            seed: Chooses the circuits.
            progress: Called with the fraction done and a few words.
        """
        self._connection.prepare("discovery")
        from qassay._results.conjecture import run_conjecture

        return run_conjecture(self._connection, conjecture, seed, progress)

    def _discovery(self) -> "Discovery":
        self._connection.prepare("runner", "discovery")
        from qassay._calls.discovery import Discovery

        return Discovery(self._connection)

    def close(self) -> None:
        """Stops the private server, if there is one."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _services_for(ansatz: Ansatz, service: str) -> list[str]:
    return ["runner", service] if isinstance(ansatz, str | os.PathLike) else [service]


def analyze(
    ansatz: Ansatz, observable: Observable = None, **options: Unpack[AnalyzeOptions]
) -> "Analysis":
    """Tells whether an ansatz will train. No server needs to be running.

    For many calls, one `Client` saves starting a private server each time.

    Args:
        ansatz: A Qiskit or Cirq circuit with free parameters; a PennyLane tape, or
            `functools.partial(qnode, *arguments)`; OpenQASM text; or the path of a file.
        observable: Text such as `"Z0*Z1 - 0.5*X2"` or `"preset:tfim"`, or an operator of the
            circuit's framework. By default the script's `nuclei_observable`, a QNode's `expval`,
            or else `preset:local_z`.
        analyses: Any of gradients (the default), scaling, lie, expressibility, entanglement,
            landscape and training. Scaling needs a script.
        samples: Random draws for a sampled variance: 16 to 4096, by default 200.
        seed: Seeds every random choice. By default 0.
        init: How weights start: `uniform` in [0, 2π), the default; a range, as `(-1, 1)` or
            `"-pi..pi"`; a standard deviation, as `"normal:0.3"`; or `small`, which is 0.1.
        around: A point that those draws are added to, `small` ones by default. It is values in
            order, a dict of them by name, or the path of a file of either.
        inputs: The parameters that hold data, by name, vector or pattern. In a dict, each has
            fixed values, a range such as `"-1..1"`, or None for [0, 2π).
        method: `auto`, the default; `sampling`; or `ppe` for Pauli propagation.
        settings: Any other settings, such as `{"scaling": {"qubits": [4, 6, 8, 10]}}`.
        params: A script's global `params`.
        circuit_variable: The script's global that holds the circuit.
        progress: Called with the analysis's name, the fraction done and a few words.
        check: Whether to raise if every analysis fails, as by default, or to return the errors.

    Raises:
        QassayError: The script, circuit, observable or settings are at fault, or a limit was
            reached. Its `code` and `message` say which.

    Examples:
        >>> from qiskit.circuit import Parameter, QuantumCircuit
        >>> circuit = QuantumCircuit(1)
        >>> _ = circuit.rx(Parameter("θ"), 0)
        >>> analyze(circuit, "Z0").gradients.variance_mean
        0.5
    """
    with Client() as client:
        return client.analyze(ansatz, observable, **options)
