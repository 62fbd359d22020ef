"""Answers `BuildCircuit` by running a script under a watcher. Only for the sandbox."""

import re
import sys
import time

from qassay.v1.runner_pb2 import BuildCircuitRequest, BuildCircuitResponse
from qassay_engine.errors import QassayError
from qassay_frontends.notebooks import place_name
from qassay_frontends.qasm.text import is_qasm
from qassay_frontends.readings import CircuitReading
from qassay_frontends.targets import circuit_target
from qassay_runner.problems.answer import ResponseWriter
from qassay_runner.problems.choosing import choose_problem
from qassay_runner.problems.targets import choose_target
from qassay_runner.problems.watched_run import WatchedRun
from qassay_runner.problems.watcher import ScriptWatcher
from qassay_runner.scripts import text
from qassay_runner.scripts.failures import encodable
from qassay_runner.scripts.overrides import Overrides
from qassay_runner.scripts.running import script_context
from qassay_runner.scripts.stand_ins import install_stand_ins
from qassay_wire.protocol import params_from_proto, params_to_proto


def build_circuit(
    request: BuildCircuitRequest, seconds: float | None = None
) -> BuildCircuitResponse:
    """Runs a script and reads what it trains. OpenQASM is only read.

    Args:
        request: The working directory must hold its script and files.
        seconds: When this process will be killed, if it will.

    Raises:
        QassayError: The script failed, or has no problem that can be read.
        MemoryError: It ran out of memory.
    """
    source = request.source
    if is_qasm(source):
        from qassay_frontends.qasm.problem import read_problem

        response = read_problem(source)
        if request.target:
            reading = CircuitReading(response.circuit, values=response.starting_point)
            return circuit_target(response.framework, reading)
        return response
    began = time.monotonic()
    try:
        return _run_watched(request, seconds, no_shortcuts=False)
    except _FailedAfterShortcut:
        left = seconds and max(seconds - (time.monotonic() - began), 0.001)
        return _run_watched(request, left, no_shortcuts=True)


class _FailedAfterShortcut(Exception):
    """The script raised before it trained, perhaps because something was cut short."""


def _run_watched(
    request: BuildCircuitRequest, seconds: float | None, *, no_shortcuts: bool
) -> BuildCircuitResponse:
    source = request.source
    overrides = Overrides(params_from_proto(source.params))
    with script_context(source, request.seed) as script:
        install_stand_ins(script.notes.append)
        watcher = ScriptWatcher(
            script, source.circuit_variable, request.inputs, no_shortcuts=no_shortcuts
        )
        run = WatchedRun(script, watcher, seconds)
        try:
            with run.run(overrides):
                if request.target:
                    return choose_target(script, watcher, request)
                problem = choose_problem(script, watcher, request, run.missed_line)
                response = ResponseWriter(script, problem, request.observable).write()
        except QassayError as error:
            if error.code == "execution_error" and watcher.has_cut and not no_shortcuts:
                _forget_modules(watcher)
                raise _FailedAfterShortcut from None
            raise _in_cells(error, script.code) from error.__cause__
    response.sweepable_params.extend(map(encodable, text.sweepable_params(script.code)))
    for name, value in params_to_proto(overrides.settable).items():
        response.settable[name].CopyFrom(value)
    return response


def _forget_modules(watcher: ScriptWatcher) -> None:
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name != "__main__" and watcher.is_users_file(str(file)):
            del sys.modules[name]


def _in_cells(error: QassayError, code: str) -> QassayError:
    """Names a notebook's cell in place of the line that an error starts with."""
    message = re.sub(
        r"^Line (\d+)", lambda m: place_name(code, int(m[1])).capitalize(), error.message
    )
    return QassayError(error.code, encodable(message), error.line, error.column)
