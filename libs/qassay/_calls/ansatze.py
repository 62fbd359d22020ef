"""The methods of `Client` that analyse, compare, repair and lint ansätze."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from qassay._calls.arguments import AnalyzeOptions, Ansatz, Observable
from qassay._calls.connection import Connection

if TYPE_CHECKING:
    from qassay import Analysis, Comparison, LintReport, Repairs


class AnsatzMethods:
    _connection: Connection

    def analyze(
        self, ansatz: Ansatz, observable: Observable = None, **options: Unpack[AnalyzeOptions]
    ) -> "Analysis":
        """Tells whether an ansatz will train. It takes, returns and raises as `qassay.analyze`."""
        _check_names(options, "analyze")
        services = _services_for(ansatz, "trainability")
        self._connection.prepare(*services)
        from qassay._calls.analyze import build_request, follow_job
        from qassay.files.job_inputs import JobInputs

        request = build_request(ansatz, observable, options)
        with self._connection.channel(*services) as channel:
            progress, check = options.get("progress"), options.get("check", True)
            inputs = JobInputs(
                ansatz, options.get("params"), options.get("around"), options.get("data")
            )
            return follow_job(channel, request, progress, check, [inputs])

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
            ansatze: A list, a dict by label, or one script or function with `vary`.
            vary: Values to try for keys of `params`, such as `{"n_layers": [2, 4]}`.
            observable, options: As for `qassay.analyze`. The analyses are by default gradients,
                scaling, lie and training. If `settings` has `scaling.qubits` or `scaling.depth`,
                scripts and functions are compared at that study's widest size.

        Returns:
            The finding, and each ansatz's analysis or error.

        Raises:
            QassayError: The request is at fault or, with `check`, no ansatz gave any result.
        """
        _check_names(options, "compare")
        from qassay._calls.compare import compare

        return compare(self.analyze, ansatze, observable, vary or {}, options)

    def repair(
        self,
        ansatz: Ansatz,
        observable: Observable = None,
        *,
        time_limit: float | None = None,
        offers: Sequence[Mapping[str, float] | str | os.PathLike[str]] = (),
        **options: Unpack[AnalyzeOptions],
    ) -> "Repairs":
        """Looks for changes that cure vanishing gradients, and checks each on fresh seeds.

        Ctrl-C ends the search, and still returns what has been verified.

        Args:
            ansatz, observable, options: As for `qassay.analyze`. `analyses` and `check` have no
                effect.
            time_limit: When to stop, in seconds. By default 120.
            offers: Starts of your own to check too: dicts of weights by name, or files of them.

        Returns:
            The finding, and the repairs from best to worst. No file is written.

        Raises:
            QassayError: The request is at fault, or the ansatz's own gradients cannot be found.
        """
        _check_names(options, "repair")
        services = ["runner", "trainability"]  # The runner reads changed circuits too.
        self._connection.prepare(*services)
        from qassay._calls.analyze import build_request
        from qassay._calls.repair import follow_search, offered_start
        from qassay.files.job_inputs import JobInputs
        from qassay.v1.trainability_pb2 import RepairRequest

        request = RepairRequest(
            job=build_request(ansatz, observable, options | {"analyses": ["gradients"]}),
            time_limit_seconds=time_limit,
            offered_starts=map(offered_start, offers),
        )
        inputs = JobInputs(
            ansatz, options.get("params"), options.get("around"), options.get("data")
        )
        with self._connection.channel(*services) as channel:
            return follow_search(channel, request, options.get("progress"), inputs)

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

        Returns:
            The diagnostics, and how fully each rule was checked.

        Raises:
            QassayError: The script, circuit or observable is at fault, or a limit was reached.

        Examples:
            >>> from qassay import Client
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
        from qassay._calls.analyze import build_request
        from qassay._results.lint import LintReport
        from qassay.v1.lint_pb2 import LintCircuitRequest
        from qassay.v1.lint_pb2_grpc import LintServiceStub
        from qassay_wire.protocol import to_json

        options = AnalyzeOptions(params=params, circuit_variable=circuit_variable)
        job = build_request(ansatz, observable, options)
        request = LintCircuitRequest(
            source=job.source if job.HasField("source") else None,
            circuit=job.circuit if job.HasField("circuit") else None,
            observable=job.observable,
            budget_seconds=budget_seconds,
        )
        with self._connection.channel(*services) as channel:
            return LintReport(**to_json(LintServiceStub(channel).LintCircuit(request)))


def _check_names(options: AnalyzeOptions, method: str) -> None:
    if unknown := options.keys() - AnalyzeOptions.__annotations__.keys():
        known = ", ".join(AnalyzeOptions.__annotations__)
        raise TypeError(f"{method}() has no argument {min(unknown)!r}. It takes {known}.")


def _services_for(ansatz: Ansatz, service: str) -> list[str]:
    return ["runner", service] if isinstance(ansatz, str | os.PathLike) else [service]
