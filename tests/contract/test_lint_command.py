"""`qassay lint`, on files and folders."""

import errno
import json
import os
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qassay_cli.main import app
from support.servers import (
    PATIENCE_SECONDS,
    QASSAY,
    outside_environment,
    start_server,
    without_waits,
)

# TRN003 for the whole circuit, shown on line 3; TRN004 three times on line 5; TRN005 on line 6.
SCRIPT = """\
from qiskit.circuit import Parameter, QuantumCircuit
qc = QuantumCircuit(params.get("n", 3))
qc.h(0); qc.h(0)
for q in range(qc.num_qubits):
    qc.rz(Parameter(f"z{q}"), q)
qc.ry(Parameter("a"), 0)
qc.ry(Parameter("b"), 0)
qc.rxx(Parameter("c"), 0, 1)
qc.ry(Parameter("d"), 2)
"""
ALL = ["3: TRN003", "5: TRN004", "6: TRN005"]
BROKEN = "import qiskit\n\nraise ValueError('100%\\n::error::x \\x1b[2J')\n"


@pytest.fixture(scope="module")
def server():
    with start_server() as running:
        yield running


@pytest.fixture
def lint(server, tmp_path, monkeypatch):
    """Writes files into a fresh working directory, and lints there."""
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments, token=server.token):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        command = ["lint", *arguments, "--server", server.grpc_address]
        return CliRunner().invoke(app, command, env={"QASSAY_TOKEN": token}, catch_exceptions=False)

    return run


def places(result):
    """Returns `path:line: CODE` of each line of text."""
    return [" ".join(line.split()[:2]) for line in result.stdout.splitlines()]


def test_with_no_server_it_prints_a_line_for_each_place_and_exits_1(tmp_path):
    (tmp_path / "a.py").write_text(SCRIPT)
    result = subprocess.run(
        [*QASSAY, "lint", "a.py", "-p", "n=4"],
        cwd=tmp_path,
        env=outside_environment(),
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    assert (result.returncode, places(result)) == (1, [f"a.py:{place}" for place in ALL])
    assert result.stdout.splitlines()[1].endswith("(3 more like it on this line)")
    note, totals = without_waits(result.stderr).splitlines()
    assert note.startswith("a.py: note: No cost was found, so it is assumed to be preset:local_z")
    assert totals == "6 findings in 1 script."


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        (["--select", "trn003, TRN005"], [0, 2]),
        (["--select", "TRN003", "--select", "TRN004"], [0, 1]),
        (["--select", "TRN", "--ignore", "TRN004"], [0, 2]),
        (["--select", "TRN004", "--ignore", "TRN"], [1]),
        (["--ignore", "TRN0"], []),
    ],
)
def test_select_and_ignore(lint, arguments, kept):
    result = lint({"a.py": SCRIPT}, "a.py", *arguments)
    assert (result.exit_code, places(result)) == (bool(kept), [f"a.py:{ALL[k]}" for k in kept])


@pytest.mark.parametrize(
    ("line", "comment", "kept"),
    [
        (3, "  # noqa", [1, 2]),
        (5, "  # type: ignore #NOQA:E501,trn004 on purpose", [0, 2]),
        (5, "  # noqa: TRN005", [0, 1, 2]),
        (5, "  # noqa: E501", [0, 1, 2]),
        (5, "  # noqa: TRN", [0, 1, 2]),
        (5, "; '# noqa'", [0, 1, 2]),
        (4, "  # noqa", [0, 1, 2]),
        (9, "\n# qassay: noqa", []),
        (9, "\n# qassay: noqa: TRN003, TRN005", [1]),
        (9, "\n'''\n# qassay: noqa\n'''", [0, 1, 2]),
    ],
)
def test_noqa_comments(lint, line, comment, kept):
    lines = SCRIPT.splitlines()
    lines[line - 1] += comment
    result = lint({"a.py": "\n".join(lines)}, "a.py")
    assert (result.exit_code, places(result)) == (bool(kept), [f"a.py:{ALL[k]}" for k in kept])


def test_a_noqa_after_the_closing_bracket_covers_the_statement(lint):
    script = SCRIPT.replace('qc.ry(Parameter("a"), 0)', 'qc.ry(\n    Parameter("a"), 0\n)  # noqa')
    assert places(lint({"a.py": script}, "a.py")) == [f"a.py:{place}" for place in ALL[:2]]


def test_a_folder_gives_its_qiskit_scripts_and_a_failure_stops_no_other(lint):
    files = {
        "a_broken.py": BROKEN,
        "b_syntax.py": "import qiskit\n(",
        "deep/good.py": SCRIPT,
        "library.py": "import qiskit\n",
        "other.py": "'''\nimport qiskit\n'''\n1 / 0",
        "env/pyvenv.cfg": "",
        **dict.fromkeys(["env/x.py", ".git/x.py", ".hidden.py", "notes.txt"], BROKEN),
    }
    result = lint(files, ".", "deep/good.py", "--select", "TRN005")
    assert places(result) == [
        "a_broken.py:3: execution_error",
        "b_syntax.py:2: compile_error",
        "deep/good.py:6: TRN005",
    ]
    assert "\x1b" not in result.stdout
    assert "Passed over 1" in result.stderr
    named = lint({}, "library.py")
    assert (named.exit_code, places(named)) == (1, ["library.py:1: no_circuit"])


def test_skipped_rules_are_mentioned_unless_unwanted(lint):
    script = "from qiskit.circuit import Parameter, library\nqc = library.efficient_su2(4)\n"
    files = {"a.py": script + "qc = qc.assign_parameters([Parameter('t')] * 32)"}
    assert "skipped TRN002" in lint(files, "a.py").stderr
    assert "skipped" not in lint(files, "a.py", "--ignore", "TRN002").stderr


def test_json_lists_every_finding_and_failure(lint):
    rows = json.loads(lint({"a.py": SCRIPT, "b.py": BROKEN}, ".", "--format", "json").stdout)
    assert [(row["path"], row["line"], row["code"]) for row in rows] == [
        ("a.py", 3, "TRN003"),
        *[("a.py", 5, "TRN004")] * 3,
        ("a.py", 6, "TRN005"),
        ("b.py", 3, "execution_error"),
    ]


def test_the_json_flag_prints_the_protocols_message_for_the_chosen_circuit_and_cost(lint):
    script = SCRIPT + "other = QuantumCircuit(5); other.rx(Parameter('x'), 0)"
    arguments = "--json", "--circuit", "qc", "-o", "Z1", "--select", "TRN003"
    message = json.loads(lint({"a.py": script}, "a.py", *arguments).stdout)
    assert (message["type"], message["path"]) == ("trainability_lint_result", "a.py")
    assert (message["summary"]["n_qubits"], message["summary"]["observable"]) == (3, "Z1")
    assert [(row["code"], row["line"]) for row in message["diagnostics"]] == [("TRN003", None)]


def test_sarif_escapes_paths_and_messages_and_reports_failures_apart(lint):
    files = {"a b#.py": SCRIPT.replace("z{q}", "[{q}]({{0}})"), "b.py": BROKEN}
    log = json.loads(lint(files, ".", "--format", "sarif").stdout)
    [run] = log["runs"]
    result = run["results"][1]
    assert log["version"] == "2.1.0"
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "TRN004"
    assert result["level"] == "note"
    assert result["message"]["text"].startswith(r"\[0\]({{0}}) ")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b%23.py"},
        "region": {"startLine": 5},
    }
    [invocation] = run["invocations"]
    assert not invocation["executionSuccessful"]
    assumed, failed = invocation["toolExecutionNotifications"]
    assert (assumed["level"], failed["level"]) == ("note", "error")
    assert "assumed to be preset:local_z" in assumed["message"]["text"]


def test_github_annotations_keep_users_text_on_their_own_line(lint):
    files = {"a,b:c.py": BROKEN, "d.py": SCRIPT}
    error, notice = lint(files, ".", "--format", "github", "--select", "TRN005").stdout.splitlines()
    assert error.startswith("::error file=a%2Cb%3Ac.py,line=3,title=execution_error ")
    assert "100%25%0A::error::x" in error
    assert notice.startswith("::notice file=d.py,line=6,title=TRN005 ")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--select", "TRN008"], "Choose from TRN001"),
        (["--ignore", "E501"], "Choose from TRN001"),
        (["--select", ","], "at least one"),
        (["--format", "xml"], "sarif"),
        (["--json", "--format", "sarif"], "either"),
        (["--budget", "0"], "above 0"),
        (["-p", "n"], "NAME=VALUE"),
        (["missing.py"], "does not exist"),
    ],
)
def test_bad_usage_exits_2_with_advice(lint, arguments, advice):
    result = lint({"a.py": SCRIPT}, "a.py", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert advice in result.stderr


def test_a_wrong_token_is_one_error_and_no_scripts_fault(lint):
    result = lint({"a.py": SCRIPT, "b.py": SCRIPT}, ".", token="w" * 32)
    assert (result.exit_code, result.stdout, result.stderr.count("Error")) == (1, "", 1)


def test_a_folder_that_cannot_be_read_fails_the_lint(lint, monkeypatch):
    scandir = os.scandir

    def refuse(path):
        """Permissions would not stop root."""
        if os.fspath(path).endswith("locked"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    result = lint({"locked/a.py": BROKEN}, ".", "--format", "json")
    [row] = json.loads(result.stdout)
    assert (result.exit_code, row["path"], row["severity"]) == (1, "locked", "error")
    assert row["title"] == "Folder not linted" and "Permission denied" in row["message"]
