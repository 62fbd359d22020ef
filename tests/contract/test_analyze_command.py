import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from qassay_cli.main import app
from support.servers import QASSAY, is_gone, outside_environment, wait_until, without_waits

CASES = Path(__file__).parent.parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())

SCRIPT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
qc = QuantumCircuit(params.get("n", 2))
qc.rz(Parameter("idle\\x1b[2J"), 0)
qc.ry(Parameter("[bold]w"), 0)
"""


@pytest.fixture
def analyze(server, tmp_path):
    def run(*arguments, code=SCRIPT, file="ansatz.py", local=False):
        (tmp_path / "ansatz.py").write_text(code)
        done = server.command(
            "analyze",
            file,
            *arguments,
            *([] if local else ["--server", server.grpc_address]),
            cwd=tmp_path,
        )
        assert "Traceback" not in done.stderr
        return done

    return run


def test_help_cuts_no_summary_short():
    listed = (
        CliRunner()
        .invoke(app, ["--help"], terminal_width=60)
        .stdout.partition("Tell whether an ansatz will train:")[2]
    )
    assert "analyze" in listed
    assert "..." not in listed


def test_there_are_twelve_cases():
    assert len(EXPECTED) == 12


@pytest.mark.parametrize("name", EXPECTED)
def test_real_scripts_give_their_known_variances(analyze, name):
    case = EXPECTED[name]
    done = analyze("-o", case["observable"], "--samples", "4096", "--json", file=CASES / name)
    message = json.loads(done.stdout)
    assert (done.returncode, message["provenance"]["n_qubits"]) == (0, case["n_qubits"])
    rows = message["results"]["gradients"]["per_parameter"]
    for row, variance, error in zip(rows, case["variances"], case["stderr"], strict=True):
        low, high = row["variance_ci95"]
        combined = ((high - low) / 3.92) ** 2 + error**2
        assert abs(row["variance"] - variance) <= 5 * combined**0.5 + 1e-12


def test_the_table_leads_with_the_finding_and_names_lines(analyze):
    done = analyze("-o", "Z0", local=True)
    assert done.returncode == 0
    assert done.stdout.startswith("Gradients are healthy")
    rows = [line.split() for line in done.stdout.splitlines()]
    assert ["[bold]w", "0.5", "(exact)", "5", 'qc.ry(Parameter("[bold]w"),', "0)"] in rows
    assert ["idle\\x1b[2J", "0", "(no", "effect)", "4"] in [row[:5] for row in rows]
    assert "\x1b" not in done.stdout
    assert "  Gate costs     2 gates, 0 CX, depth 2\n" in done.stdout


def test_options_reach_the_job_and_out_saves_it(analyze, tmp_path):
    done = analyze(
        *("-p", "n=3", "-a", "landscape", "-a", "Gradients", "--seed", "5", "--init", "small"),
        *("--set", "landscape.resolution=11", "--circuit", "qc", "--json", "--out", "r.json"),
    )
    message = json.loads(done.stdout)
    assert (message["type"], list(message["results"])) == (
        "trainability_result",
        ["gradients", "landscape"],
    )
    assert message["provenance"]["params"] == {"n": 3}
    assert message["results"]["gradients"]["init"] == "small"
    assert message["results"]["landscape"]["seed"] == 5
    assert len(message["results"]["landscape"]["values"][0]) == 11
    saved = json.loads((tmp_path / "r.json").read_text())
    assert saved.items() >= {**message, "format_version": 1}.items()
    assert saved["request"]["source"]["code"] == SCRIPT


@pytest.mark.parametrize(
    ("ending", "code"), [("qc.h(", "compile_error"), ("qc.h(7)", "execution_error")]
)
def test_a_faulty_script_is_reported_at_its_line(analyze, ending, code):
    done = analyze("--json", code=SCRIPT + ending)
    assert done.returncode == 1
    assert without_waits(done.stderr).startswith("ansatz.py:6: ")
    assert json.loads(done.stdout).items() >= {"type": "error", "code": code, "line": 6}.items()


def test_a_faulty_observable_is_marked_at_its_column(analyze):
    done = analyze("-o", "Z0 Q1")
    assert "column 3" in done.stderr
    assert done.stderr.endswith("  Z0 Q1\n     ^\n")


def test_a_range_of_widths_is_told_how_to_list_them():
    done = CliRunner().invoke(app, ["analyze", __file__, "-s", "scaling.qubits=4..10"])
    assert (done.exit_code, "with commas, as in 4,6,8" in done.stderr) == (2, True)


def test_a_failed_analysis_exits_with_one(analyze):
    done = analyze("--json", "--method", "ppe", "--init", "small")
    message = json.loads(done.stdout)
    assert (done.returncode, message["status"]) == (1, "failed")
    assert message["errors"]["gradients"]["code"] == "ppe_not_applicable"


@pytest.mark.parametrize(
    "arguments",
    [
        ["-p", "n"],
        ["-a", "everything"],
        ["--method", "guess"],
        ["--set", "sample=5"],
        ["--out", "ansatz.py"],
        ["--out", "missing/r.json"],
    ],
)
def test_bad_usage_exits_with_two_and_loses_nothing(analyze, tmp_path, arguments):
    done = analyze(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert (tmp_path / "ansatz.py").read_text() == SCRIPT


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_leaves_nothing_running():
    example = CASES.parents[1] / "examples" / "ising_ansatz.py"
    arguments = ["-p", "n_qubits=22", "-p", "n_layers=30", "--init", "small", "--samples", "4096"]
    screen, terminal = pty.openpty()
    environment = outside_environment() | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(
        [*QASSAY, "analyze", example, *arguments], stderr=terminal, env=environment
    ) as command:
        os.close(terminal)
        shown = b""
        while b"gradients: " not in shown:
            shown += os.read(screen, 4096)
        family = psutil.Process(command.pid).children(recursive=True)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
    os.close(screen)
    assert b"%" in shown
    wait_until(lambda: all(map(is_gone, family)))
