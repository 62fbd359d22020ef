"""`qassay run` and `qassay test`."""

import json
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from qassay_cli.main import app
from qsolve import RunOutput, run_workflow
from support.sandboxed_workflows import INPUT, before_quantum, write_workflow
from support.servers import QASSAY, outside_environment

SAVED = Path(__file__).parent.parent / "saved" / "workflow_run_v1.json"


@pytest.fixture
def qassay(server):
    def invoke(command, folder, *options):
        given = ["-i", folder / "example.json"] if command == "run" else []
        arguments = [command, folder, *given, *options, "--server", server.grpc_address]
        return CliRunner().invoke(
            app, [*map(str, arguments)], env={"QASSAY_TOKEN": server.token}, catch_exceptions=False
        )

    return invoke


def test_a_run_needs_no_server_and_saves_its_result(tmp_path):
    folder, out = write_workflow(tmp_path), tmp_path / "out.json"
    options = ["-i", folder / "example.json", "--seed", "3", "-p", "rounds=2", "--out", out]
    done = subprocess.run(
        [*QASSAY, "run", folder, *options],
        env=outside_environment(),
        capture_output=True,
        text=True,
    )
    local = run_workflow(folder, INPUT, seed=3, params={"rounds": 2})
    assert done.returncode == 0, done.stderr
    assert local.provenance.result_hash in done.stdout and "stage=run" in done.stderr

    saved = json.loads(out.read_text())
    assert saved["format_version"] == 1 and saved["provenance"]["params"] == {"rounds": 2}
    assert saved.keys() == json.loads(SAVED.read_text()).keys()


def test_a_saved_run_still_opens():
    assert RunOutput.model_validate_json(SAVED.read_text()).result.objective == -3


def test_json_is_alone_on_standard_output(qassay, tmp_path):
    done = qassay("run", write_workflow(tmp_path, before_quantum("print('hello')")), "--json")
    assert RunOutput.model_validate_json(done.stdout).provenance.shots == 100
    assert done.exit_code == 0


def test_a_noisy_run_shows_its_quality_and_is_not_called_exact(qassay, tmp_path):
    samples = "[{'solution': best.solution, 'p': 0.25}, {'solution': [0, 0], 'p': 0.75}]"
    body = f"best = super().quantum(ctx); return Outcome(best.solution, -3, samples={samples})"
    folder, out = write_workflow(tmp_path, f"def quantum(self, ctx): {body}"), tmp_path / "out.json"
    text = " ".join(qassay("run", folder, "--target", "fake:manila", "--out", out).stdout.split())
    scores = RunOutput.model_validate_json(out.read_text()).result.quality.mitigation
    assert f"Fidelity {scores.fidelity_raw:.3f}" in text and "p_reference 25%" in text
    assert "Uncertainty not estimated" in text


def test_an_estimate(qassay, tmp_path):
    done = qassay("run", write_workflow(tmp_path, before_quantum("os._exit(1)")), "--estimate")
    assert done.exit_code == 0 and "Shots 100" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("return self.reference(ctx)", "sent no circuit"),
        ("super().quantum(ctx); return Outcome([0, 1], -3)", "claimed -3, its solution gives -2"),
    ],
)
def test_a_result_that_does_not_stand_exits_with_1(qassay, tmp_path, body, fault):
    done = qassay("run", write_workflow(tmp_path, f"def quantum(self, ctx): {body}"))
    assert done.exit_code == 1 and fault in done.stderr and "Warning: " in done.stdout


@pytest.mark.parametrize(
    ("methods", "exit_code"),
    [
        ("def summary(self, *_): return '[red]\\x1b[2J'", 0),
        (before_quantum("ctx.emit('stage', stage='[red]\\x1b[2J')"), 0),
        (before_quantum("raise RuntimeError('[red]\\x1b[2J')"), 1),
    ],
    ids=["summary", "event", "error"],
)
def test_a_workflows_text_stays_text(qassay, tmp_path, methods, exit_code):
    done = qassay("run", write_workflow(tmp_path, methods))
    assert "[red]\\x1b[2J" in done.output and "Traceback" not in done.output
    assert done.exit_code == exit_code


def test_an_error_as_json(qassay, tmp_path):
    done = qassay("run", write_workflow(tmp_path), "-p", "layers=1", "--json")
    error = json.loads(done.stdout)
    assert (error["code"], error["message"]) == ("workflow_error", "unknown parameters: ['layers']")
    assert done.exit_code == 1


def test_bad_usage_exits_with_2(qassay, tmp_path):
    folder = write_workflow(tmp_path)
    for options in (["-p", "rounds"], ["--out", folder / "example.json"], ["--out", "/no/such"]):
        assert qassay("run", folder, *options).exit_code == 2


@pytest.mark.parametrize(("floor", "verdict"), [(0.5, "ALL GATES PASSED"), (1.0, "FAILED")])
def test_the_gates_decide_the_exit_status(qassay, tmp_path, floor, verdict):
    case = {"name": "a", "input": INPUT, "expect": {"min_fidelity": floor}}
    out = tmp_path / "report.json"
    folder = write_workflow(tmp_path, cases=[case])
    done = qassay("test", folder, "--target", "fake:manila", "--out", out)
    assert done.stdout.splitlines()[-1] == verdict
    assert json.loads(out.read_text())["passed"] == (done.exit_code == 0) == (floor < 1)
