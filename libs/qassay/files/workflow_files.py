"""Reads a workflow's folder into the message that carries it to a server."""

import os
from pathlib import Path

from qassay.v1.workflow_pb2 import Workflow, WorkflowFile
from qassay_engine.errors import QassayError
from qassay_wire.secret_files import withhold_secrets
from qsolve.host.files import OversizedError, Repository, has_secret_name, list_repository


def read_workflow(path: str | os.PathLike[str]) -> Workflow:
    """Returns the files that lint would look at. Nothing is run, and no link is followed.

    A symbolic link travels as a marker, and a file that lint refuses by its name as its size. Any
    other secret is replaced by a placeholder, in which lint finds the same kind of secret.

    Raises:
        QassayError: `invalid_request` if something cannot be read, or there is too much to send.
    """
    try:
        repository = list_repository(workflow_folder(path))
        files = _files(repository)
        files += [WorkflowFile(path=name, link=True) for name in repository.links]
    except OversizedError as error:
        raise QassayError("invalid_request", f"E011 {error}") from None
    except OSError as error:
        raise QassayError(
            "invalid_request", f"Cannot read {error.filename or path}: {error.strerror}."
        ) from None
    except UnicodeEncodeError as error:
        raise QassayError(
            "invalid_request", f"The name {error.object!r} is not UTF-8. Rename that file."
        ) from None
    return Workflow(files=files)


def workflow_folder(path: str | os.PathLike[str]) -> Path:
    """Returns the folder that is meant by a workflow's folder or by its manifest."""
    named = Path(path)
    return named.parent if named.name == "qsolve.yaml" and not named.is_dir() else named


def _files(repository: Repository) -> list[WorkflowFile]:
    sent = withhold_secrets(
        {name: repository.read(name) for name in repository.sizes if not has_secret_name(name)}
    )
    return [
        WorkflowFile(path=name, content=sent[name])
        if name in sent
        else WorkflowFile(path=name, withheld_bytes=size)
        for name, size in repository.sizes.items()
    ]
