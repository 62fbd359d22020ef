"""The client's methods for ansätze."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from qassay._calls.arguments import AnalyzeOptions, Ansatz, Observable, Progress
from qassay._calls.connection import Connection

if TYPE_CHECKING:
    from qassay import Analysis, Comparison, LintReport, Verification


class AnsatzMethods:
    _connection: Connection

    def analyze(
        self, ansatz: Ansatz, observable: Observable = None, **options: Unpack[AnalyzeOptions]
    ) -> "Analysis":
        """Tells whether an ansatz will train. It takes, returns and raises as `qassay.analyze`."""
        _check_names(options, "analyze")
        services = _services_for(ansatz, "trainability")
        self._connection.prepare(*services)
        from qassay._calls.analyze import build_request, follow_job, input_lister

        request = build_request(ansatz, observable, options)
        with self._connection.channel(*services) as channel:
            progress, check = options.get("progress"), options.get("check", True)
            return follow_job(channel, request, progress, check, input_lister(ansatz, options))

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

    def verify(
        self,
        result: "Analysis | Comparison | str | os.PathLike[str]",
        *,
        progress: Progress | None = None,
    ) -> "Verification":
        """Reruns a result from the request in it, and says whether it holds.

        Args:
            result: An analysis or a comparison, or the path of a saved one.
            progress: As for `qassay.analyze`.

        Returns:
            What differs, and the likely causes. It is true if nothing does.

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
        from qassay._calls.lint import call_lint, lint_request

        request = lint_request(ansatz, observable, params, circuit_variable, budget_seconds)
        with self._connection.channel(*services) as channel:
            return call_lint(channel, request)


def _check_names(options: AnalyzeOptions, method: str) -> None:
    if unknown := options.keys() - AnalyzeOptions.__annotations__.keys():
        known = ", ".join(AnalyzeOptions.__annotations__)
        raise TypeError(f"{method}() has no argument {min(unknown)!r}. It takes {known}.")


def _services_for(ansatz: Ansatz, service: str) -> list[str]:
    return ["runner", service] if isinstance(ansatz, str | os.PathLike) else [service]
