"""The Python client, `Client`, and the one-call function `analyze`.

Methods that call a service are inherited from `qassay._calls`. Those here build on such calls.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, Unpack

from qassay._calls.ansatze import AnsatzMethods
from qassay._calls.arguments import AnalyzeOptions, Ansatz, Config, Observable, Program, Progress
from qassay._calls.connection import Connection
from qassay._calls.discovery import DiscoveryMethods
from qassay._calls.workflows import WorkflowMethods

if TYPE_CHECKING:
    from qassay import Analysis, Comparison, SearchProgress, SearchResult, Verification


class Client(AnsatzMethods, WorkflowMethods, DiscoveryMethods):
    """Calls a qassay server. Use it in a `with` block, or else `close` it. Threads may share it.

    The process may fork at any time. A fork that calls starts a private server of its own.

    Any call raises `QassayError` if the server is busy or gone, or refuses the token.

    Args:
        server: A gRPC address, such as `localhost:9770`, or with TLS `grpcs://host:9770`. By
            default the client starts a private server on first use, and keeps it warm.
        token: That server's token; by default QASSAY_TOKEN, or else NUCLEI_KERNEL_TOKEN.

    Raises:
        QassayError: `server` is no gRPC address, or there is no token for it.
    """

    def __init__(self, server: str | None = None, *, token: str | None = None) -> None:
        self._connection = Connection(server, token)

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

    def search(
        self,
        program: Program | None = None,
        evaluator: str | None = None,
        config: Config = None,
        *,
        target: Any = None,
        coupling: Any = None,
        device: str | None = None,
        database: str | os.PathLike[str],
        seed: int = 0,
        entry: str = "build",
        time_limit: float | None = None,
        max_evaluations: int | None = None,
        patience: int = 2,
        progress: "Callable[[SearchProgress], None] | None" = None,
    ) -> "SearchResult":
        """Searches for a better circuit, then confirms, audits and checks the best.

        A first Ctrl-C ends the search and still returns a result. A second one is raised.

        Args:
            program: Python to evolve, or OpenQASM to start from. By default the search starts
                from the target's reference circuit, or from nothing.
            evaluator, config, target, coupling, device, entry: As for `evaluate`.
            database: The search's SQLite file, which is resumed if it exists. The champion's
                files and a picture of the front go beside it.
            seed: Decides every choice.
            time_limit, max_evaluations: When to stop, counting earlier runs on the same file.
                With neither, it stops after 240 seconds.
            patience: Unless it evolves Python, it also stops after this many rounds with no gain.
            progress: Called as it starts, after each evaluation or round, and before confirming.

        Returns:
            The champion, if any score was confirmed, and the front of quality against cost.

        Raises:
            QassayError: The request is at fault, the starting program has no score, the file is
                in use or is not this search's, or the server or the disk failed.
        """
        self._connection.prepare("runner", "discovery")
        from pathlib import Path

        from qassay._search.outputs import protect_inputs
        from qassay._search.runs import read_limits
        from qassay._search.steps import run_search
        from qassay.files.saved import search_files
        from qassay_engine.errors import QassayError

        limits, path = read_limits(time_limit, max_evaluations, patience), Path(database)
        if program is None and target is None and evaluator is None and not config:
            raise QassayError("invalid_request", "Give a target to search for, or a program.")
        read: list[str | os.PathLike[str]] = [program] if isinstance(program, os.PathLike) else []
        read += [target] if isinstance(target, str | os.PathLike) else []
        protect_inputs(search_files(path), read)
        asked = self.read_target(target, evaluator, config, coupling=coupling, device=device)
        show = progress or (lambda _: None)
        return run_search(self, program, asked, entry, seed, path, limits, show)

    def close(self) -> None:
        """Stops the private server, if there is one. A later call starts another."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def starting_client(server: str | None, *services: str) -> Client:
    """Returns a client whose private server is starting, so that it loads during slow imports."""
    client = Client(server)
    client._connection.prepare(*services)
    return client


def analyze(
    ansatz: Ansatz, observable: Observable = None, **options: Unpack[AnalyzeOptions]
) -> "Analysis":
    """Tells whether an ansatz will train. No server needs to be running.

    For many calls, one `Client` saves starting a private server each time.

    Args:
        ansatz: A circuit with free parameters, a tape, or `functools.partial(qnode, *arguments)`;
            OpenQASM text; or the path of a script, notebook or OpenQASM file. Or a function of
            the width, or of the width and depth, that returns such a circuit or a pair of it and
            its observable. The function is called in this process.
        observable: Text such as `"Z0*Z1 - 0.5*X2"` or `"preset:tfim"`, or an operator of the
            circuit's framework. By default the script's `nuclei_observable` or the cost that it
            trains, a QNode's `expval`, or else `preset:local_z`, which is said to be assumed.
        analyses: Any of gradients (the default), scaling, lie, expressibility, entanglement,
            landscape and training; `all` is the first six. Scaling needs a script or a function.
        samples: Random draws for a sampled variance: 16 to 4096, by default 200.
        seed: Seeds every random choice. By default 0.
        init: How weights start: `uniform` in [0, 2π), the default; a range, as `(-1, 1)` or
            `"-pi..pi"`; a standard deviation, as `"normal:0.3"`; or `small`, which is 0.1.
        around: A point that those draws are added to, `small` ones by default. It is values in
            order, a dict of them by name, the path of a file of either, or `"script"` for the
            script's own starting point.
        inputs: The parameters that hold data, by name, vector or pattern. In a dict, each has
            fixed values, a range such as `"-1..1"`, or None for [0, 2π).
        data: Rows whose features fill the inputs in order: a CSV file's path, a data frame, a
            dict of columns, an array of rows, or a pair `(X, y)`.
        label: The name of the column of `data` that holds the labels, or the labels themselves.
        loss: `mse` or `cross-entropy`, between the observable's mean and those labels. By default
            the second for text or a few whole numbers, and else the first.
        noise: `"depolarizing:P1,P2"`; `"fake:DEVICE[@SCALE]"` or a Qiskit backend, onto which the
            circuit is routed; an Aer `NoiseModel`; or `"none"`. By default the script's own.
        method: `auto`, the default; `sampling`; or `ppe` for Pauli propagation.
        settings: Any other settings, such as `{"scaling": {"qubits": [4, 6, 8, 10]}}`.
        params: Values for a script's options, top-level constants and global `params`, or for a
            function's arguments. Without `n_qubits` or a default of its own, a function is
            analysed at the scaling study's largest size.
        circuit_variable: The script's variable that holds the circuit, or as text the number of
            one of its trainings, from 1.
        progress: Called with the analysis's name, the fraction done and a few words.
        check: Whether to raise if every analysis fails, as by default, or to return the errors.

    Returns:
        The analyses that finished, and why any other did not.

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
