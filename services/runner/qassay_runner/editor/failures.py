"""Turns a script's error into the `ScriptFailure`, with a traceback, that the editor shows."""

import os
import traceback
from pathlib import Path

import qassay_runner
from qassay.v1.editor_pb2 import ScriptFailure
from qassay.v1.runner_pb2 import Source
from qassay_engine.errors import QassayError
from qassay_runner.scripts.failures import encodable

_MAX_TRACEBACK_LENGTH = 20_000
_OURS = str(Path(qassay_runner.__file__).parent)
_FRAMEWORK_NAMES = {"cirq": "cirq", "cudaq": "cuda-q", "qsharp": "qsharp"}


def describe_failure(error: QassayError, source: Source, folder: str) -> ScriptFailure:
    """Returns an error with the traceback of the exception behind it, if there is one."""
    failure = ScriptFailure(code=error.code, message=encodable(error.message), line=error.line)
    cause = error.__cause__ or error.__context__
    if cause:
        failure.traceback = _traceback(cause, source.filename or "script.py", folder)
    # A dotted name is missing from a package that is installed.
    if isinstance(cause, ModuleNotFoundError) and (name := str(cause.name or ".")).isidentifier():
        failure.code, failure.dependency = "missing_dependency", name
        if name in _FRAMEWORK_NAMES:
            failure.framework = _FRAMEWORK_NAMES[name]
    return failure


def _traceback(error: BaseException, filename: str, folder: str) -> str:
    """Formats a traceback with the script named `<string>`, whose last line the app marks."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(_OURS)]
    text = "".join(summary.format())
    # Python also gives that name to what `eval` and dataclasses compile.
    text = text.replace('File "<string>"', 'File "<generated>"').replace(folder + os.sep, "")
    text = text.replace(f'File "{filename}"', 'File "<string>"')
    if len(text) > _MAX_TRACEBACK_LENGTH:
        half = _MAX_TRACEBACK_LENGTH // 2
        text = f"{text[:half]}\n...\n{text[-half:]}"
    return encodable(text)
