"""Runs a user's script and returns the circuit that it built. Call it only in the sandbox."""

import contextlib
import importlib
import os
import random
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np
import qiskit

from qassay._frontends.qiskit import circuit_to_proto, observable_to_text
from qassay._protocol import params_from_proto
from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse
from qassay_engine.errors import QassayError
from qassay_runner import lines, script_text

_UNREAD_FRAMEWORKS = {"cirq": "Cirq", "pennylane": "PennyLane"}
_MAX_MESSAGE_LENGTH = 1000


def preload() -> None:
    """Readies a process that will be forked for each script. It starts no thread."""
    os.environ["MPLBACKEND"] = "Agg"
    importlib.import_module("numpy.random")
    lines.install_hooks()


def build_circuit(request: BuildCircuitRequest) -> BuildCircuitResponse:
    """Runs the script as `__main__`. The working directory must hold it and its files.

    Raises:
        QassayError: `compile_error`, `execution_error`, `no_circuit` or `unsupported_gate`.
        MemoryError: The script ran out of memory.
    """
    source = request.source
    path = Path(source.filename or "script.py").absolute()
    code = source.code.removeprefix("\ufeff")
    compiled = script_text.compile_script(code, str(path))
    random.seed(request.seed)
    high, low = divmod(request.seed % 2**64, 2**32)
    np.random.seed([low, high] if high else low)
    lines.track_script(str(path))
    # Gates may define themselves lazily, so the script's world stays up until they are read.
    with _main_module(path) as namespace:
        namespace.update(params=params_from_proto(source.params), record_metric=_record_metric)
        _execute(compiled, namespace, path, code)
        circuits = {
            name: value
            for name, value in list(namespace.items())
            if isinstance(name, str) and issubclass(type(value), qiskit.QuantumCircuit)
        }
        variable = source.circuit_variable or _default_variable(circuits)
        if variable not in circuits:
            raise QassayError("no_circuit", _explain_absence(code, variable, list(circuits)))
        circuit = circuits[variable]
        try:
            circuit_lines = lines.instruction_lines(circuit)
        except MemoryError:
            raise
        except Exception as error:  # A blueprint circuit checks its settings only now.
            raise _execution_error(error, path) from None
        response = BuildCircuitResponse(
            circuit=circuit_to_proto(circuit, circuit_lines),
            framework="qiskit",
            circuit_variable=variable,
            circuit_variables=circuits,
            sweepable_params=map(_encodable, script_text.sweepable_params(code)),
            versions={"qiskit": qiskit.__version__},
        )
        _declare_observable(response, namespace.get("nuclei_observable"))
    return response


def _record_metric(name: str, value: object) -> None:
    """Accepts a metric, for scripts that also run where metrics are kept."""


@contextlib.contextmanager
def _main_module(path: Path) -> Iterator[dict[str, Any]]:
    """Yields the globals of a new `__main__`, set up as by `python path`."""
    module = ModuleType("__main__")
    module.__file__ = str(path)
    previous = sys.modules["__main__"], sys.argv, sys.path
    sys.modules["__main__"], sys.argv, sys.path = module, [path.name], [str(path.parent), *sys.path]
    importlib.invalidate_caches()
    try:
        yield vars(module)
    finally:
        sys.modules["__main__"], sys.argv, sys.path = previous


def _execute(compiled: CodeType, namespace: dict[str, Any], path: Path, code: str) -> None:
    try:
        exec(compiled, namespace)
    except MemoryError:
        raise
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return
        if isinstance(error, ModuleNotFoundError) and error.name in _UNREAD_FRAMEWORKS:
            raise QassayError("no_circuit", _not_read_yet(error.name)) from None
        if type(error) is KeyError and (
            key := str(*error.args[:1])
        ) in script_text.sweepable_params(code):
            error.add_note(f"If that is a key of `params`, set it, as with -p {key}=4.")
        raise _execution_error(error, path) from None


def _execution_error(error: BaseException, path: Path) -> QassayError:
    """Returns the traceback's last line, placed at the innermost line of the user's file."""
    folder = f"{path.parent}{os.sep}"
    line, helper = None, ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        filename = frame.f_code.co_filename
        if filename == str(path):
            line, helper = number, ""
        elif filename.startswith(folder):
            helper = f" (in {filename}, line {number})"
    if isinstance(error, SyntaxError):
        summary = f"{type(error).__name__}: {error}"
    else:
        summary = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        summary += ". The script gets no command-line arguments, and must end with status 0."
    where = f"Line {line}: " if line else ""
    message = f"{where}{summary:.{_MAX_MESSAGE_LENGTH}}{helper}".replace(folder, "")
    return QassayError("execution_error", _encodable(message), line)


def _default_variable(circuits: dict[str, Any]) -> str:
    for name, circuit in reversed(circuits.items()):
        # A blueprint circuit that lacks a setting cannot be built.
        with contextlib.suppress(ValueError, AttributeError, qiskit.QiskitError):
            if circuit.num_parameters:
                return name
    return next(reversed(circuits), "")


def _explain_absence(code: str, variable: str, found: list[str]) -> str:
    if found:
        return f"No global named '{variable:.80}' holds a circuit. Choose {', '.join(found):.500}."
    for package in sorted(script_text.imported_packages(code) & _UNREAD_FRAMEWORKS.keys()):
        return _not_read_yet(package)
    message = "The script left no QuantumCircuit in a global variable."
    unused, used = script_text.top_level_functions(code)
    if unused:
        return (
            f"{message} It never calls {unused[-1]:.80}(), and no function is called for it. "
            f"Add a line such as `circuit = {unused[-1]:.80}(...)`."
        )
    if used:
        return (
            f"{message} If a function such as {used[-1]:.80}() builds the circuit, return it and "
            "assign the result at the top level."
        )
    return f"{message} Assign it to a name of its own, as in `circuit = QuantumCircuit(2)`."


def _not_read_yet(package: str) -> str:
    return f"{_UNREAD_FRAMEWORKS[package]} circuits are not read yet. Build the circuit in Qiskit."


def _declare_observable(response: BuildCircuitResponse, declared: object) -> None:
    # A bad declaration is no failure here, because the request may name another observable.
    try:
        if declared is not None and (text := observable_to_text(declared)):
            response.observable = _encodable(text)
            response.observable_qubit_count = getattr(declared, "num_qubits", 0)
    except QassayError as error:
        response.observable_error = f"nuclei_observable: {error.message}"


def _encodable(text: str) -> str:
    """Escapes lone surrogates, which a message cannot carry."""
    return text.encode(errors="backslashreplace").decode()
