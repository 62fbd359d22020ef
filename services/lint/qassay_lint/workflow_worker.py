"""Lints a workflow's files in a worker process. It must not import gRPC."""

import contextlib
import resource
from collections.abc import Callable
from pathlib import Path

import psutil

from qassay.v1 import lint_pb2 as pb
from qassay_lint.tasks import WorkflowLintTask
from qassay_server.temporary_folder import temporary_folder_error
from qassay_server.workers.codec import decode_task
from qassay_wire.workflow_files import finding_to_proto, write_workflow
from qsolve.lint import lint_workflow


def warm_up(depth: str) -> None:
    """The imports above are all that a lint needs."""


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    request, folder, memory_bytes = decode_task(WorkflowLintTask, data)
    try:
        write_workflow(request.workflow, Path(folder))
    except OSError as error:
        raise temporary_folder_error(error) or error from None
    # Parsing Python can take hundreds of times the file's size.
    limit = psutil.Process().memory_info().vms + memory_bytes
    with contextlib.suppress(ValueError):  # A lower limit is in force, or the system has none.
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    findings = map(finding_to_proto, lint_workflow(folder))
    send(pb.LintWorkflowResponse(findings=findings).SerializeToString())
