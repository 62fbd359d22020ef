"""Checks a workflow message's paths, writes it to a folder, and converts lint's findings."""

from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from qassay.v1 import workflow_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_wire.limits import MAX_NAME_BYTES
from qsolve.host.files import MAX_DEPTH, MAX_LISTED_BYTES, MAX_LISTED_ENTRIES, SKIP_DIRS

if TYPE_CHECKING:
    from qsolve.lint import Finding

_MAX_PATH_BYTES = 1024
_SEVERITIES = {"error": pb.WORKFLOW_SEVERITY_ERROR, "warning": pb.WORKFLOW_SEVERITY_WARNING}


def write_workflow(workflow: pb.Workflow, folder: Path) -> None:
    """Writes a workflow into an empty folder, so that lint finds there what it would at home.

    A link is made to point at itself, so it leads nowhere. A withheld file becomes as many
    zeros. Nothing is written unless the whole message is valid.

    Raises:
        QassayError: `invalid_request`, naming the path or the limit.
    """
    validate_workflow(workflow)
    for file in workflow.files:
        target = folder / file.path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            if file.HasField("link"):
                target.symlink_to(target.name)
                continue
            with target.open("xb") as stream:
                stream.write(file.content)
                if file.withheld_bytes:
                    stream.truncate(file.withheld_bytes)
        except FileExistsError:  # Some file systems take `A` and `a` for one name.
            raise _refusal(file.path, "clashes with another. Rename one of them") from None


def validate_workflow(workflow: pb.Workflow) -> None:
    """Refuses a workflow that `write_workflow` would, without touching the disk.

    Raises:
        QassayError: `invalid_request`.
    """
    # Whether each path that is taken is a folder.
    taken: dict[PurePosixPath, bool] = {}
    total = 0
    for file in workflow.files:
        path = _checked_path(file.path)
        if path in taken and not taken[path]:
            raise _refusal(file.path, "is sent twice. Send it once")
        for name, is_folder in [(path, False), *((parent, True) for parent in path.parents[:-1])]:
            if taken.setdefault(name, is_folder) != is_folder:
                raise _refusal(str(name), "is both a file and a folder. Rename one")
        if file.withheld_bytes < 0:
            raise _refusal(file.path, "has a negative size. Send its true size")
        total += len(file.content) + file.withheld_bytes
        if len(taken) > MAX_LISTED_ENTRIES or total > MAX_LISTED_BYTES:
            raise QassayError(
                "invalid_request",
                f"A request may carry {MAX_LISTED_ENTRIES:,} files and folders and "
                f"{MAX_LISTED_BYTES >> 20} MiB, but this has at least {len(taken):,} and "
                f"{total:,} bytes. Leave out what a run does not need.",
            )


def finding_to_proto(finding: "Finding") -> pb.WorkflowFinding:
    """Returns the message for one of `qsolve.lint`'s findings."""
    fields: dict[str, Any] = vars(finding) | {"severity": _SEVERITIES[finding.severity]}
    return pb.WorkflowFinding(**fields)


def _checked_path(path: str) -> PurePosixPath:
    if len(path.encode()) > _MAX_PATH_BYTES or path.count("/") >= MAX_DEPTH:
        raise _refusal(
            path, f"is over {_MAX_PATH_BYTES:,} bytes or {MAX_DEPTH} parts long. Shorten it"
        )
    for part in path.split("/"):
        if part in ("", ".", "..") or "\0" in part:
            raise _refusal(
                path,
                "could leave the workflow's folder. Make it relative, with no NUL and no part "
                "that is empty, '.' or '..'",
            )
        if len(part.encode()) > MAX_NAME_BYTES:
            raise _refusal(path, f"has a name of over {MAX_NAME_BYTES} bytes. Shorten it")
        # Lint does not look there, so such a file could run unchecked.
        if part in SKIP_DIRS:
            raise _refusal(path, f"lies in {part!r}, which is no part of a workflow. Leave it out")
    return PurePosixPath(path)


def _refusal(path: str, fault: str) -> QassayError:
    return QassayError("invalid_request", f"The path {path[:80]!r} {fault}.")
