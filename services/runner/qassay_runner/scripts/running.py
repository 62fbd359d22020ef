"""Sets up a script's globals, seeds and line tracking, and runs it. Only for the sandbox."""

import contextlib
import linecache
import os
import random
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS, hooks, lines
from qassay_frontends.notebooks import as_script, place_name
from qassay_runner.scripts import layout, text
from qassay_runner.scripts.failures import execution_error
from qassay_wire.protocol import params_from_proto


@dataclass
class Script:
    """A script that is about to run, or has.

    Attributes:
        code: Its text; for a notebook, that of its cells.
        path: Where it lies.
        root: The folder that holds it and every file sent with it.
        namespace: Its globals.
        notes: Sentences for the user on what was replaced or skipped.
    """

    code: str
    path: Path
    root: Path
    namespace: dict[str, Any]
    notes: list[str]

    def place(self, line: int | None) -> str:
        """Returns words such as ` on line 3` or ` in cell 2, line 1`, or none for no line."""
        name = place_name(self.code, line) if line else ""
        return name and f" {'on' if name.startswith('line') else 'in'} {name}"

    def failure(self, error: BaseException) -> QassayError:
        return execution_error(error, self.path, self.root, self.code)


@contextlib.contextmanager
def script_context(source: Source, seed: int) -> Iterator[Script]:
    """Yields a script with a new `__main__`, seeded generators and its frameworks' lines tracked.

    The working directory must hold the script and its files.
    """
    code = as_script(source.code)
    path, root = layout.script_and_root(source)
    linecache.cache[str(path)] = len(code), None, code.splitlines(keepends=True), str(path)
    random.seed(seed)
    high, low = divmod(seed % 2**64, 2**32)
    np.random.seed([low, high] if high else low)
    lines.forget_frames()
    converted = Source(code=code, filename=source.filename, folder=source.folder)
    converted.files.extend(type(file)(path=file.path) for file in source.files)
    with hooks.scope(), layout.main_module(converted) as namespace:
        hooks.on_exit(partial(os.chdir, path.parent))
        after_frameworks(lambda reader: reader.track_script(str(path)))
        namespace["params"] = params_from_proto(source.params)
        namespace["record_metric"] = _record_metric
        yield Script(code, path, root, namespace, [])


@contextlib.contextmanager
def run_script(source: Source, seed: int, record_metric: Any) -> Iterator[Script]:
    """Runs all of a script, unwatched, and yields it while its modules are still set up.

    Raises:
        QassayError: `compile_error` or `execution_error`, from the script's own exception.
        MemoryError: The script ran out of memory.
    """
    with script_context(source, seed) as script:
        script.namespace["record_metric"] = record_metric
        compiled = text.compile_script(script.code, str(script.path))
        try:
            exec(compiled, script.namespace)
        except MemoryError:
            raise
        except BaseException as error:
            if not is_clean_exit(error):
                raise script.failure(error) from error
        yield script


def is_clean_exit(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)


def after_frameworks(callback: hooks.Function) -> None:
    """Calls a function with each front end's reader, once the script imports its framework."""
    for name in FRONT_ENDS:
        hooks.after_import(name, partial(lambda own, _: callback(FRONT_ENDS[own].reader), name))


def _record_metric(name: str, value: object) -> None:
    """Accepts a metric, for scripts that also run where metrics are kept."""
