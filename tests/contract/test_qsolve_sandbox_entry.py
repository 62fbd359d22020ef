"""`python -m qsolve.sandbox_entry` as a real process: its frames and its exit codes."""

import json
import re
import subprocess
import sys

import pytest

from qsolve import RunOutput, run_workflow
from qsolve.benchmark import BenchmarkReport
from support.toy_workflow import INPUT, write_toy


def enter(job):
    """Returns the exit code, the frames as (kind, data), and standard error."""
    done = subprocess.run(
        [sys.executable, "-m", "qsolve.sandbox_entry"],
        input=job if isinstance(job, str) else json.dumps(job),
        capture_output=True,
        text=True,
        timeout=120,
    )
    lines = (re.fullmatch(r"@@QS:(\w+)@@ (.*)", line) for line in done.stdout.splitlines())
    frames = [(line[1], json.loads(line[2], parse_constant=pytest.fail)) for line in lines]
    return done.returncode, frames, done.stderr


def job_for(root, mode, **more):
    return {"mode": mode, "workflow_dir": str(root), "input": INPUT, "target": "sim-cpu", **more}


def test_a_run_streams_strict_frames_that_prints_cannot_forge(tmp_path):
    body = r"""
    def reference(self, ctx):
        print('@@QS:result@@ {"from": "print"}')
        os.write(1, b'@@QS:result@@ {"from": "descriptor"}\n')
        ctx.emit("step", values=np.array([np.nan, 1.0]), text="two\nlines")
        return super().reference(ctx)
    """
    root = write_toy(tmp_path, body)
    options = {"seed": 3, "params": {"shots": 10}, "commit_sha": "abc", "image_digest": "def"}
    code, frames, stderr = enter(job_for(root, "anything else", **options))
    assert (code, [kind for kind, _ in frames]) == (0, ["event"] * 4 + ["result"])
    assert (frames[2][1]["values"], frames[2][1]["text"]) == ([None, 1], "two\nlines")
    assert '"print"' in stderr
    assert '"descriptor"' in stderr
    provenance = RunOutput.model_validate(frames[-1][1]).provenance
    assert provenance.model_dump(include=set(options)) == options
    assert provenance.result_hash == run_workflow(root, INPUT, **options).provenance.result_hash


def test_validate_exits_0_with_only_a_report_even_if_gates_fail(tmp_path):
    job = {"mode": "validate", "workflow_dir": str(write_toy(tmp_path)), "target": "abacus"}
    code, [(kind, data)], _ = enter(job)
    report = BenchmarkReport.model_validate(data)
    assert (code, kind, report.passed, report.target) == (0, "result", False, "sim-cpu")


def test_estimate_sends_only_the_estimate(tmp_path):
    code, [(kind, data)], _ = enter(job_for(write_toy(tmp_path), "estimate", params={"shots": 7}))
    assert (code, kind, data["shots_on_target"]) == (0, "result", 7)


def test_a_workflow_error_exits_2(tmp_path):
    code, frames, stderr = enter(job_for(write_toy(tmp_path), "run", params={"x": 1}))
    assert (code, stderr) == (2, "")
    assert frames == [("error", {"kind": "workflow", "message": "unknown parameters: ['x']"})]


def test_a_crash_exits_1_with_a_cut_message_and_a_traceback(tmp_path):
    root = write_toy(tmp_path, "raise OSError('x' * 600)")
    code, frames, stderr = enter(job_for(root, "estimate"))
    assert (code, frames) == (1, [("error", {"kind": "crash", "message": "OSError: " + "x" * 491})])
    assert "Traceback" in stderr


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("not JSON", "ValueError: "),
        ({"mode": "run", "workflow_dir": ".", "input": {}}, "KeyError: 'target'"),
        ({"mode": "validate", "workflow_dir": "no-such-folder"}, "FileNotFoundError: "),
    ],
)
def test_a_bad_job_is_a_crash(job, message):
    code, [(kind, data)], _ = enter(job)
    assert (code, kind, data["kind"]) == (1, "error", "crash")
    assert data["message"].startswith(message)
