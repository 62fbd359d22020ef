"""Workflow lint through the lint service, the client and `qassay lint`."""

import json
import subprocess
from dataclasses import astuple
from pathlib import Path

import grpc
import pytest
from typer.testing import CliRunner

import qassay
from qassay.files.workflow_files import read_workflow
from qassay.v1.lint_pb2 import LintWorkflowRequest
from qassay.v1.lint_pb2_grpc import LintServiceStub
from qassay_cli.main import app
from qassay_engine.errors import QassayError
from qsolve.lint import lint_workflow
from support import lint_workflows as repo
from support.lint_workflows import AWS_KEY, TRIPS, Link, write
from support.servers import (
    PATIENCE_SECONDS,
    QASSAY,
    is_gone,
    outside_environment,
    start_server,
    wait_until,
    without_waits,
)

# If it were run as a script, it would be reported as failed.
FAULTY = {
    **repo.code("import qiskit, torch, pandas\nimport socket\n1 / 0\n"),
    **repo.schema({"pattern": "a"}),
    "README.md": None,
}
PLACES = [
    "w/out.json:1: E021",
    "w/src/helper.py:1: E040",
    "w/src/helper.py:1: E040",
    "w/src/helper.py:2: W041",
    "w/qsolve.yaml:1: W060",
]
# Checking this example takes 2^90 steps.
ENDLESS = {
    "in.json": json.dumps({"properties": {"n": {"allOf": [{"$ref": "#"}] * 2}}}),
    "example.json": '{"n": ' * 90 + "1" + "}" * 90,
}


@pytest.fixture(scope="module")
def server():
    with start_server(lint_workflow_memory_mb=256) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as connected:
        yield connected


@pytest.fixture
def lint(server, tmp_path, monkeypatch):
    """Runs the command in a fresh working directory that holds the faulty workflow `w`."""
    monkeypatch.chdir(tmp_path)
    write(Path("w"), FAULTY)

    def run(*arguments):
        command = ["lint", *arguments, "--server", server.grpc_address]
        environment = {"QASSAY_TOKEN": server.token}
        return CliRunner().invoke(app, command, env=environment, catch_exceptions=False)

    return run


def places(result):
    return [" ".join(line.split()[:2]) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    "changes",
    [
        *(pytest.param(changes, id=code) for code, _, changes in TRIPS),
        {".env": f"A=1\nB={AWS_KEY}"},
        {".env": AWS_KEY, "qsolve.yaml": "{"},
        {"big.pem": 21 << 20},
        {"qsolve.yaml": Link("copy.yaml"), "copy.yaml": repo.CLEAN["qsolve.yaml"]},
        {"example.json": Link("out.json")},
    ],
)
def test_the_service_finds_what_lint_finds_in_place(client, tmp_path, changes):
    root = write(tmp_path, changes)
    through_server = list(map(astuple, client.lint_workflow(root)))
    assert through_server == list(map(astuple, lint_workflow(root))) != []


def test_a_path_that_leaves_the_folder_is_an_invalid_argument(server):
    request = LintWorkflowRequest(workflow={"files": [{"path": "../escaped"}]})
    with server.channel() as channel, pytest.raises(grpc.RpcError) as refusal:
        LintServiceStub(channel).LintWorkflow(request)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "'../escaped' could leave" in refusal.value.details()
    assert not list(server.folder.rglob("escaped"))


def test_code_that_needs_too_much_memory_to_parse_is_a_finding(client, tmp_path):
    [found] = client.lint_workflow(write(tmp_path, repo.code("a;" * 1_000_000)))
    assert (found.code, "too large" in found.message) == ("E031", True)


def test_cancelling_kills_the_worker_and_removes_its_files(server, tmp_path):
    request = LintWorkflowRequest(workflow=read_workflow(write(tmp_path, ENDLESS)))
    wait_until(lambda: not server.workers())
    with server.channel() as channel:
        call = LintServiceStub(channel).LintWorkflow.future(request)
        wait_until(lambda: list(server.folder.glob("tmp/*/src/workflow.py")))
        [worker] = server.workers()
        call.cancel()
    wait_until(lambda: is_gone(worker) and not list(server.folder.glob("tmp/*/src")))


def test_a_private_server_stops_an_endless_lint(tmp_path, monkeypatch):
    monkeypatch.setenv("QASSAY_LINT_WORKFLOW_SECONDS", "0.5")
    with qassay.Client() as client, pytest.raises(QassayError) as refusal:
        client.lint_workflow(write(tmp_path, ENDLESS))
    assert refusal.value.code == "wall_limit"


def test_with_no_server_a_clean_workflow_exits_0(tmp_path):
    result = subprocess.run(
        [*QASSAY, "lint", "."],
        cwd=write(tmp_path),
        env=outside_environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert without_waits(result.stderr) == "No findings in 1 workflow.\n"


@pytest.mark.parametrize(
    "paths", [["w"], ["."], ["w/qsolve.yaml"], ["w/src"], ["w/src/helper.py"], [".", "w", "w/src"]]
)
def test_every_way_to_name_a_workflow_lints_it_once_and_runs_nothing(lint, paths):
    result = lint(*paths)
    assert (result.exit_code, places(result)) == (1, PLACES)
    assert without_waits(result.stderr) == "5 findings in 1 workflow.\n"


def test_a_link_to_a_workflows_script_is_not_run_either(lint):
    Path("script.py").symlink_to("w/src/helper.py")
    assert places(lint("script.py")) == PLACES


def test_scripts_and_workflows_share_a_folder_and_a_failure_stops_no_other(lint):
    Path("a.py").write_text("import qiskit\nqc = qiskit.QuantumCircuit(1)\nqc.h(0)")
    write(Path("deep/clean"))
    write(Path("huge"), {"data.bin": 1 << 36})
    result = lint(".")
    assert places(result) == ["a.py:3: TRN007", "huge/qsolve.yaml:1: invalid_request", *PLACES]
    assert "'data.bin'" in result.stdout
    assert result.stderr.endswith(
        "6 findings in 1 script and 2 workflows. 1 could not be linted.\n"
    )


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        (["--select", "w"], [3, 4]),
        (["--select", "E04,W060"], [1, 2, 4]),
        (["--ignore", "E", "--ignore", "W041"], [4]),
        (["--select", "TRN"], []),
    ],
)
def test_select_and_ignore(lint, arguments, kept):
    result = lint("w", *arguments)
    assert (result.exit_code, places(result)) == (bool(kept), [PLACES[k] for k in kept])


def test_a_comment_silences_a_warning_but_no_error(lint):
    write(Path("v"), repo.code("import socket  # noqa: W041\nimport torch  # noqa\nimport pickle"))
    assert places(lint("v")) == ["v/src/helper.py:2: E040", "v/src/helper.py:3: W041"]


def test_json_has_a_row_for_each_finding(lint):
    rows = json.loads(lint("w", "--format", "json").stdout)
    assert ["{path}:{line}: {code}".format(**row) for row in rows] == PLACES
    assert rows[0]["message"].startswith("At #/pattern: ")
    assert (rows[3]["severity"], rows[3]["title"]) == ("warning", "Risky import or call")


def test_the_json_flag_prints_the_sdks_findings(lint):
    message = json.loads(lint("w", "--json").stdout)
    findings = [found.as_dict() | {"line": found.line} for found in lint_workflow("w")]
    assert message == {"type": "workflow_lint_result", "path": "w", "findings": findings}


def test_sarif_points_at_each_rule_and_file(lint):
    [run] = json.loads(lint("w", "--format", "sarif").stdout)["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert [result["level"] for result in run["results"]] == ["error"] * 3 + ["warning"] * 2
    for result, place in zip(run["results"], PLACES, strict=True):
        where = result["locations"][0]["physicalLocation"]
        uri, line = where["artifactLocation"]["uri"], where["region"]["startLine"]
        assert f"{uri}:{line}: {rules[result['ruleIndex']]['id']}" == place


def test_every_sarif_rule_has_the_texts_that_github_requires(lint):
    """They are those of `reportingDescriptor` in GitHub's "SARIF support for code scanning"."""
    [run] = json.loads(lint("w", "--format", "sarif").stdout)["runs"]
    rules = run["tool"]["driver"]["rules"]
    assert {"TRN001", "E001", "W060"} <= {rule["id"] for rule in rules}
    for rule in rules:
        texts = {rule[key]["text"] for key in ("shortDescription", "fullDescription", "help")}
        assert len(texts) == 3 and all(0 < len(text) <= 1024 for text in texts)


def test_github_annotations(lint):
    lines = lint("w", "--format", "github").stdout.splitlines()
    assert lines[0].startswith("::error file=w/out.json,line=1,title=E021 ")
    assert lines[3].startswith("::warning file=w/src/helper.py,line=2,title=W041 ")
