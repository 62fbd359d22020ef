"""Runs a script under a watcher, recovers from its failures, and stops it when it is idle."""

import ast
import builtins
import contextlib
import signal
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.machinery import SourceFileLoader
from types import FrameType
from typing import Any

from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS, circuit_framework, hooks, optimizers
from qassay_frontends.hooks import Function
from qassay_frontends.syntax_trees import variables_in
from qassay_runner.problems.guessing import global_circuits
from qassay_runner.problems.watcher import ScriptWatcher, StopScript
from qassay_runner.scripts import text
from qassay_runner.scripts.instrumenting import IGNORE, LOOP, TEST, instrument
from qassay_runner.scripts.overrides import Overrides
from qassay_runner.scripts.running import Script, after_frameworks, is_clean_exit
from qassay_runner.scripts.text import COST_GLOBAL

# Reading and answering need the rest of the script's time.
_RUNNING_SHARE, _READING_SHARE = 0.8, 0.95
_TICK_SECONDS = 0.05
_GRACE_SECONDS = 0.3
_DRAWING_PACKAGES = ("matplotlib", "seaborn", "PIL", "IPython", "qiskit.visualization", "networkx")


class WatchedRun:
    """One watched run.

    Attributes:
        missed_line: Where the script failed or was stopped short of a call that may train.
    """

    def __init__(self, script: Script, watcher: ScriptWatcher, seconds: float | None) -> None:
        """`seconds` is when the script will be killed, if it will."""
        self._script, self._watcher, self._seconds = script, watcher, seconds
        self._began = time.monotonic()
        self._statements: Sequence[ast.stmt] = ()
        self._has_ended = self._has_failed = self._has_ignored = False
        self.missed_line: int | None = None

    @contextlib.contextmanager
    def run(self, overrides: Overrides) -> Iterator[None]:
        """Runs the script, and keeps its frameworks watched while its problem is read.

        Raises:
            QassayError: `compile_error`, or `execution_error` if it raised before its problem was
                complete.
            MemoryError: It ran out of memory.
        """
        self._install_hooks()
        with self._ticking():
            try:
                with overrides.applied():
                    self._execute(overrides)
            except StopScript:
                pass
            finally:
                self._has_ended, self._watcher.is_stopping = True, False
            yield

    def _install_hooks(self) -> None:
        after_frameworks(lambda reader: reader.watch(self._watcher))
        optimizers.watch(self._watcher)
        hooks.intercept(SourceFileLoader, "source_to_code", self._compile_module)
        hooks.substitute(builtins, LOOP, self._watcher.script_loop)
        hooks.substitute(builtins, TEST, self._force_test)
        hooks.substitute(builtins, IGNORE, self._may_ignore)

    def _compile_module(
        self, original: Function, loader: Any, data: Any, path: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if isinstance(data, bytes) and self._watcher.is_users_file(str(path)):
            tree, flow = ast.parse(data, path), self._watcher.control_flow
            data = instrument(tree, str(path), flow, uses_numba=b"numba" in data)
        return original(loader, data, path, *args, **kwargs)

    def _execute(self, overrides: Overrides) -> None:
        script, filename = self._script, str(self._script.path)
        if tree := text.parse_script(script.code, filename):
            flow, uses_numba = self._watcher.control_flow, "numba" in script.code
            instrument(overrides.rewrite(tree), filename, flow, uses_numba=uses_numba)
            self._statements = tree.body
        compiled = text.compile_script(script.code, filename, tree)
        while True:
            try:
                exec(compiled, script.namespace)
            except BaseException as error:
                is_fatal = isinstance(error, MemoryError) and not self._watcher.trainings
                if is_fatal or isinstance(error, StopScript):
                    raise
                if is_clean_exit(error) or not (rest := self._rest_after(error)):
                    return
                self._statements = rest
                compiled = compile(ast.Module(rest, []), filename, "exec", dont_inherit=True)
            else:
                return

    def _rest_after(self, error: BaseException) -> list[ast.stmt]:
        """Returns the statements worth going on with, and unsets what the failed one was to set.

        Raises:
            QassayError: The script's problem was not complete.
        """
        script, watcher = self._script, self._watcher
        failure = script.failure(error)
        places = traceback.walk_tb(error.__traceback__)
        own = [place for place in places if watcher.is_users_file(place[0].f_code.co_filename)]
        line = own[0][1] if own else 0
        failed, *later = _from_line(self._statements, line) or [ast.Pass(lineno=0, end_lineno=0)]
        ahead = watcher.lookahead.lines(str(script.path))
        inner = watcher.lookahead.may_train(frame for frame, _ in reversed(own[1:]))
        # A script may fail because something was cut short.
        is_our_doing = watcher.has_cut and not inner and max(ahead, default=0) <= line
        is_complete = is_our_doing or (
            not isinstance(error, SystemExit) and self._is_complete([failed, *later])
        )
        if not (watcher.trainings or is_complete):
            raise failure
        if not self._has_failed:
            self._has_failed = True
            self._note_failure(failure, "what it had done until then was kept")
        changed = _changed_by(failed, script.namespace)
        if COST_GLOBAL in changed:
            raise failure
        for name in changed:  # Whatever uses it then fails too, and takes no stale value.
            script.namespace.pop(name, None)
        reached = {number for training in watcher.trainings for number in training.place.stack}
        lost = (n for n in ahead if line <= n <= (failed.end_lineno or 0) and n not in reached)
        self.missed_line = self.missed_line or next(lost, line if inner else None)
        return later if later and max(ahead, default=0) >= later[0].lineno else []

    def _is_complete(self, unfinished: Sequence[ast.stmt]) -> bool:
        """Returns whether a script that has not trained has a circuit, and can add nothing."""
        namespace = self._script.namespace
        has_circuit = self._watcher.uses or any(
            found.outline.parameters for found in global_circuits(self._script)
        )
        names = {name for statement in unfinished for name in _names(statement)}
        is_idle = not any(
            name == COST_GLOBAL or _is_quantum(name) or _is_quantum(_home(namespace.get(name)))
            for name in names
        )
        first = min((statement.lineno for statement in unfinished), default=0)
        may_train = any(n >= first for n in self._watcher.lookahead.lines(str(self._script.path)))
        return bool(has_circuit and names and is_idle and not may_train)

    def _force_test(self, value: object) -> object:
        """Overrides a condition on a skipped training's result, if it hides a later training."""
        watcher = self._watcher
        if not (watcher.has_cut and watcher.trainings and watcher.is_listening):
            return value
        frames = watcher.users_frames()
        wanted = watcher.control_flow.outcome_that_trains(frames) if frames else None
        if wanted is None or bool(value) == wanted:
            return value
        note = (
            f"A test{self._script.place(watcher.place(frames).line)} is of a training that was cut "
            "short, and was taken to go the way that trains on."
        )
        if note in self._script.notes:  # A function that calls itself would never end.
            return value
        self._script.notes.append(note)
        return wanted

    def _may_ignore(self) -> bool:
        """Returns whether a failed print or plot may be ignored, and notes the first one."""
        error = sys.exception()
        if error is None or isinstance(error, MemoryError) or self._watcher.is_probing:
            return self._watcher.is_probing
        modules = (f.f_globals.get("__name__") for f, _ in traceback.walk_tb(error.__traceback__))
        is_drawing = any(str(module).startswith(_DRAWING_PACKAGES) for module in modules)
        if not (is_drawing or self._watcher.has_cut):
            return False
        if not self._has_ignored:
            self._has_ignored = True
            self._note_failure(self._script.failure(error), "it went on without that output")
        return True

    def _note_failure(self, failure: QassayError, outcome: str) -> None:
        cause = failure.message.partition(": ")[2] if failure.line else failure.message
        place = self._script.place(failure.line)
        self._script.notes.append(
            f"The script raised{place} ({cause.removesuffix('.'):.200}), and {outcome}."
        )

    @contextlib.contextmanager
    def _ticking(self) -> Iterator[None]:
        if self._seconds is None:
            yield
            return
        signal.signal(signal.SIGALRM, self._tick)
        set_timer = partial(signal.setitimer, signal.ITIMER_REAL)
        set_timer(self._seconds * _RUNNING_SHARE, _TICK_SECONDS)
        self._watcher.trainings.on_added = partial(set_timer, _TICK_SECONDS, _TICK_SECONDS)
        try:
            yield
        finally:
            set_timer(0)

    def _tick(self, _: int, frame: FrameType | None) -> None:
        """Stops the script when it has nothing more to show, or before it would be killed."""
        script, watcher, now = self._script, self._watcher, time.monotonic()
        share = (now - self._began) / (self._seconds or 1)
        if watcher.is_reading:
            if share > _READING_SHARE:
                raise StopScript
            return
        frames = watcher.users_frames(frame)
        if self._has_ended or not frames:
            return
        if not watcher.is_stopping:
            ahead = watcher.lookahead.may_train(frames)
            if watcher.trainings:
                is_idle = not (ahead or watcher.is_in_training_loop)
                is_done = is_idle and now - watcher.trainings.last_added > _GRACE_SECONDS
            else:
                unfinished = _from_line(self._statements, frames[-1].f_lineno)
                if not (self._is_complete(unfinished) or (watcher.has_cut and not ahead)):
                    return
                is_done = False
            if not (is_done or share > _RUNNING_SHARE):
                return
            if ahead and COST_GLOBAL in script.code and COST_GLOBAL not in script.namespace:
                return
            line = watcher.place(frames).line
            watcher.is_stopping, place = True, script.place(line)
            self.missed_line = self.missed_line or (line if ahead else None)
            script.notes.append(f"The script was still running{place}, and was stopped.")
        raise StopScript


def _from_line(statements: Sequence[ast.stmt], line: int) -> list[ast.stmt]:
    """Returns the top-level statement at a line, and all after it. An `if` is looked into."""
    for place, statement in enumerate(statements):
        if line <= (statement.end_lineno or 0):
            if isinstance(statement, ast.If) and line >= statement.body[0].lineno:
                inner = _from_line(statement.body, line) or _from_line(statement.orelse, line)
                return [*inner, *statements[place + 1 :]]
            return list(statements[place:])
    return []


def _names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.name
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def _changed_by(statement: ast.stmt, namespace: dict[str, Any]) -> set[str]:
    """Returns the names that a statement might have set or changed, had it run."""
    changed = {getattr(statement, "name", ""), *variables_in(statement, ast.Store)}
    for node in ast.walk(statement):
        match node:
            case ast.alias(name, asname):
                changed.add(asname or name.partition(".")[0])
            case ast.Attribute(ast.Name(name)) | ast.Subscript(ast.Name(name)):
                is_write = isinstance(node.ctx, ast.Store)
                if is_write or circuit_framework(namespace.get(name)):
                    changed.add(name)
    return changed


def _home(value: Any) -> str:
    """Returns the name of the module that a value, or its type, comes from."""
    if isinstance(value, type(sys)):
        return value.__name__
    is_definition = isinstance(value, type | type(_home))
    return str((value if is_definition else type(value)).__module__)


def _is_quantum(module: str) -> bool:
    return module.startswith(("__main__", *FRONT_ENDS))
