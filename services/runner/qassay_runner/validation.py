"""Checks a request, and strips its byte-order mark, before any of it reaches a sandbox."""

from pathlib import PurePosixPath

from qassay.v1.runner_pb2 import (
    CANDIDATE_TASK_QUANTUM_CIRCUIT,
    CANDIDATE_TASK_STIM_CIRCUIT,
    BuildCandidateRequest,
    Source,
)
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import QASM_LANGUAGES, check_qasm_size, is_qasm
from qassay_wire.candidates import check_entry, check_program
from qassay_wire.limits import MAX_CODE_BYTES, MAX_FILES_BYTES, MAX_NAME_BYTES
from qassay_wire.text import without_byte_order_mark

_MAX_ENTRIES = 1000
_MAX_PATH_BYTES = 512
_MAX_CALLS = 64
_MAX_ARGUMENTS = 16


def accept_source(source: Source) -> None:
    """Refuses a source that cannot be laid out in a folder and run.

    Raises:
        QassayError: `invalid_request` or `unsupported_language`.
    """
    if not source.code.strip():
        raise _invalid("The code is blank. Send a script that builds a circuit.")
    if is_qasm(source):
        check_qasm_size(source.code)
    elif (size := len(source.code.encode())) > MAX_CODE_BYTES:
        raise _invalid(
            f"The code may have at most {MAX_CODE_BYTES:,} bytes, but has {size:,}. "
            "Move its data into files beside it."
        )
    if source.language in ("qsharp", "stim"):
        raise QassayError(
            "unsupported_language",
            f"Circuits cannot be read from {source.language} code. Write the circuit in Python.",
        )
    if source.language not in ("", "python", *QASM_LANGUAGES):
        raise _invalid(
            f"The language {source.language[:40]!r} is unknown. Use 'python', or leave it out: "
            "OpenQASM, which can be analysed and linted but not run, is recognised by its text."
        )
    if source.filename and not _is_name(source.filename):
        raise _invalid(
            f"The filename must be one name of at most {MAX_NAME_BYTES} bytes, "
            f"with no folder, but is {source.filename[:80]!r}."
        )
    _validate_files(source)
    if not is_qasm(source):  # Its reader skips the mark, and counts it in columns.
        source.code = without_byte_order_mark(source.code)


def accept_candidate(request: BuildCandidateRequest) -> None:
    """Raises `invalid_request` unless the request says what to run and what it must return."""
    check_program(request.program)
    check_entry(request.entry)
    if request.task not in (CANDIDATE_TASK_QUANTUM_CIRCUIT, CANDIDATE_TASK_STIM_CIRCUIT):
        raise _invalid("`task` is not set. Say what the entry must return.")
    if not 1 <= len(request.calls) <= _MAX_CALLS or any(
        len(call.arguments) > _MAX_ARGUMENTS for call in request.calls
    ):
        raise _invalid(
            f"`calls` must list 1 to {_MAX_CALLS} calls of at most {_MAX_ARGUMENTS} arguments."
        )
    request.program = without_byte_order_mark(request.program)


def _validate_files(source: Source) -> None:
    files: set[str] = set()
    folders: set[str] = set()
    if source.folder:
        _check_path(source.folder, "The script's folder")
    script = PurePosixPath(source.folder, source.filename or "script.py")
    folders.update(map(str, script.parents[:-1]))
    for file in source.files:
        _check_path(file.path, "A file's path")
        if file.path in files:
            raise _invalid(f"The file {file.path[:80]!r} is sent twice. Send it once.")
        files.add(file.path)
        folders.update(map(str, PurePosixPath(file.path).parents[:-1]))
        if len(files) + len(folders) > _MAX_ENTRIES:
            raise _invalid(f"At most {_MAX_ENTRIES} files and folders may be sent. Send fewer.")
    if clashes := folders & {*files, str(script)}:
        raise _invalid(f"{min(clashes)[:80]!r} is both a file and a folder. Rename one.")
    if (size := sum(len(file.content) for file in source.files)) > MAX_FILES_BYTES:
        raise _invalid(
            f"The files may hold at most {MAX_FILES_BYTES >> 20} MiB in all, "
            f"but hold {size:,} bytes. Send only what the script reads."
        )


def _check_path(path: str, what: str) -> None:
    parts = path.split("/") if len(path.encode()) <= _MAX_PATH_BYTES else [""]
    if not all(_is_name(part) and not part.startswith(".") for part in parts):
        raise _invalid(
            f"{what} must be relative and at most {_MAX_PATH_BYTES} bytes, with no "
            f"part that is empty or starts with a dot, but is {path[:80]!r}."
        )


def _is_name(name: str) -> bool:
    return (
        name not in ("", ".", "..")
        and len(name.encode()) <= MAX_NAME_BYTES
        and not {"/", "\0"} & set(name)
    )


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_request", message)
