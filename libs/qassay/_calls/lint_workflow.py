"""The client's side of one workflow's lint."""

import os
from typing import TYPE_CHECKING

from qassay._calls.connection import Connection

if TYPE_CHECKING:
    from qsolve.lint import Finding


def lint_workflow(connection: Connection, path: str | os.PathLike[str]) -> "list[Finding]":
    """Returns what `qsolve.lint.lint_workflow` would, from the lint service.

    Args:
        connection: The way to the service.
        path: The workflow's folder, or its `qsolve.yaml`.

    Raises:
        QassayError: The folder cannot be read or is too large to send, or the call failed.
    """
    connection.prepare("lint")
    from qassay.files.workflow_files import read_workflow, workflow_folder
    from qassay.v1.lint_pb2 import LintWorkflowRequest
    from qassay.v1.lint_pb2_grpc import LintServiceStub
    from qsolve.host.files import Repository
    from qsolve.host.runs import finding, in_order, scan_for_secrets

    workflow = read_workflow(path)
    with connection.channel("lint") as channel:
        response = LintServiceStub(channel).LintWorkflow(LintWorkflowRequest(workflow=workflow))
    findings = [finding(f.code, f.message, f.path, f.line or None) for f in response.findings]
    # The server never saw what these files hold, so they are scanned here.
    withheld = {file.path: file.withheld_bytes for file in workflow.files if file.withheld_bytes}
    at_home = Repository(workflow_folder(path), withheld, [])
    for name in withheld.keys() & {found.path for found in findings if found.code == "E012"}:
        findings += scan_for_secrets(at_home, name)
    return in_order(findings)
