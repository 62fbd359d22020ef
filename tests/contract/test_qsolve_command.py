"""The `qsolve` command's output and exit codes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import qsolve
from qsolve._cli import app
from qsolve._terminal import event_printer
from support.toy_workflow import quantum_returning, write_toy

EXAMPLE = ("toy", "-i", "toy/examples/two.json")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, result.stdout


def installed(*arguments, cwd="."):
    command = [Path(sys.executable).with_name("qsolve"), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)


def test_a_new_workflow_passes_check():
    assert invoke("init", "demo") == (0, "Created demo\n")
    done = installed("check", cwd="demo")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("OK demo v0.1.0\nNo problems found\n")
    assert "fake:fez@1.6" in done.stdout
    assert done.stdout.endswith("\nALL GATES PASSED\n")


def test_init_takes_a_summary_and_a_parent_and_overwrites_nothing():
    assert invoke("init", "demo", "--summary", "Mine", "--directory", "sub")[0] == 0
    assert qsolve.load_workflow("sub/demo").manifest.summary == "Mine"
    assert invoke("init", "demo", "--directory", "sub")[0] == 1
    assert invoke("init", "Not A Slug")[0] == 1


def test_the_version_is_bare():
    assert invoke("--version") == (0, f"{qsolve.__version__}\n")


@pytest.mark.parametrize(
    ("examples", "name", "code", "start"),
    [
        ([], "toy", 0, "OK toy v1.2.3\n"),
        (["schemas/output.json"], "toy", 1, "Example schemas/output.json: Invalid input at <root>"),
        ([], "T", 1, "Invalid workflow: name: "),
    ],
)
def test_validate(tmp_path, examples, name, code, start):
    write_toy(tmp_path, name=name, inputs={"schema": "schemas/input.json", "examples": examples})
    exit_code, stdout = invoke("validate", "toy")
    assert exit_code == code
    assert stdout.startswith(start)


def test_lint_fails_on_errors_only_and_then_stops_check(tmp_path):
    root = write_toy(tmp_path)
    (root / "README.md").unlink()
    code, stdout = invoke("lint", "toy")
    assert (code, stdout[:12]) == (0, "WARNING W060")
    assert stdout.endswith("0 error(s), 1 warning(s)\n")
    (root / ".env").touch()
    code, stdout = invoke("check", "toy")
    assert code == 1
    assert "\nERROR E012 " in stdout
    assert stdout.endswith("1 error(s), 1 warning(s)\n")
    code, stdout = invoke("lint", "toy", "--json")
    assert (code, [finding["code"] for finding in json.loads(stdout)]) == (1, ["E012", "W060"])


def test_run_shows_a_mismatch_and_still_succeeds(tmp_path):
    body = quantum_returning("Outcome([0, 1], -2)") + "def summary(self, q, r): return 'a\\x1b[2J'"
    write_toy(tmp_path, body, objective={"label": "Cost", "unit": "EUR", "decimals": 1})
    code, stdout = invoke("run", *EXAMPLE, "--seed", "4", "-p", "shots=12", "--out", "out.json")
    words = " ".join(stdout.split())
    assert code == 0
    assert "Cost (quantum) -2.0 EUR Cost (baseline) -3.0 EUR Gap 33.33%" in words
    assert "Uncertainty not estimated by the workflow" in words
    assert "Shots 12 Time " in words
    assert words.endswith(r"a\x1b[2J")
    saved = qsolve.RunOutput.model_validate_json(Path("out.json").read_text())
    assert (saved.provenance.seed, saved.provenance.params) == (4, {"shots": 12})


@pytest.mark.parametrize(
    ("command", "key"),
    [
        (("run", *EXAMPLE, "--json"), "provenance"),
        (("estimate", *EXAMPLE, "-p", "shots=5"), "shots_on_target"),
        (("test", "toy", "--json"), "gates"),
    ],
)
def test_json_is_alone_on_standard_output(tmp_path, command, key):
    write_toy(tmp_path, "def size(self): return print('chatter') or 2")
    assert key in json.loads(invoke(*command)[1])


@pytest.mark.parametrize("command", ["run", "estimate"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*EXAMPLE, "-p", "shots=many"), "Error: parameter 'shots' must be an int, got 'many'"),
        (("toy", "-i", "gone.json"), "Error: gone.json cannot be read"),
        (("toy", "-i", "toy/README.md"), "Error: toy/README.md is not usable JSON"),
        (("toy", "-i", "toy/schemas/output.json"), "Error: Invalid input at <root>"),
        (("gone", "-i", "toy/examples/two.json"), "Error: no qsolve.yaml"),
    ],
)
def test_an_expected_error_is_one_line_and_exits_1(tmp_path, command, arguments, message):
    write_toy(tmp_path)
    code, stdout = invoke(command, *arguments)
    assert (code, stdout.count("\n")) == (1, 1)
    assert stdout.startswith(message)


@pytest.mark.parametrize("arguments", [("toy",), (*EXAMPLE, "-p", "shots"), (*EXAMPLE, "-p", "=1")])
def test_bad_usage_exits_2(tmp_path, arguments):
    write_toy(tmp_path)
    assert invoke("run", *arguments)[0] == 2


def test_a_crash_in_workflow_code_prints_a_traceback(tmp_path):
    write_toy(tmp_path, "def reference(self, ctx): raise ValueError('mine')")
    done = installed("run", *EXAMPLE)
    assert done.returncode == 1
    heading, first_frame, *_ = done.stderr.splitlines()
    assert heading.startswith("Traceback") and "toy/src/workflow.py" in first_frame
    assert done.stderr.endswith("ValueError: mine\n")


def test_failed_gates_exit_1_and_are_still_saved(tmp_path):
    write_toy(tmp_path)
    code, stdout = invoke("test", "toy", "--target", "abacus", "--out", "report.json")
    report = json.loads(Path("report.json").read_text())
    assert (code, report["passed"], report["target"]) == (1, False, "abacus")
    assert report["cases"][0]["error"] in stdout
    assert stdout.endswith("\nFAILED\n")


def test_a_malformed_case_makes_the_workflow_invalid(tmp_path):
    write_toy(tmp_path, cases=[{"expect": {"max_gaps": 1}}])
    code, stdout = invoke("test", "toy")
    assert code == 1
    assert stdout.startswith("Invalid workflow: cases.0.expect.max_gaps: unknown key")


@pytest.mark.parametrize("command", ["run", "estimate"])
@pytest.mark.parametrize(
    ("body", "beginning"),
    [
        (
            "def __init__(self, input, _): input['wieghts']",
            "KeyError at toy/src/workflow.py, line 12",
        ),
        ("import networkz", "ModuleNotFoundError at toy/src/workflow.py, line 12"),
        ("def size(self)", '  File "{}/toy/src/workflow.py", line 12'),
    ],
)
def test_a_fault_in_loading_is_traced_to_its_line(tmp_path, command, body, beginning):
    write_toy(tmp_path, body)
    done = CliRunner().invoke(app, [command, *EXAMPLE], catch_exceptions=False)
    assert done.exit_code == 1
    assert done.stderr.startswith(beginning.format(tmp_path))


def test_a_fault_in_the_manifest_names_that_file(tmp_path):
    write_toy(tmp_path, params=[])
    assert invoke("run", *EXAMPLE)[1].endswith("spelling (in toy/qsolve.yaml)\n")


def test_samples_in_the_wrong_form_earn_a_warning(tmp_path):
    write_toy(tmp_path, quantum_returning("Outcome([1, 1], -3.0, samples={'00': 9, '11': 7})"))
    assert "Warning: 2 of method bell's 2 samples were ignored." in invoke("run", *EXAMPLE)[1]


@pytest.mark.parametrize("watched", [True, False])
def test_a_terminal_is_shown_stages_and_a_few_events(capsys, monkeypatch, watched):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    show = event_printer()
    for step in range(3):
        show({"type": "train", "t": 0, "step": step})
    show({"type": "stage", "t": 0, "stage": "compare"})
    assert capsys.readouterr().err == ("train step=0\nstage=compare\n" if watched else "")


def test_lint_names_the_line(tmp_path):
    write_toy(tmp_path, "def size(self)")
    assert "(src/workflow.py, line 12)\n" in invoke("lint", "toy")[1]
