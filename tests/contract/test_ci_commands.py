"""No user's text in the output of `qassay` or `qsolve` is an order to a CI runner."""

import io
import json
import os
import random
import re
import subprocess
import sys

import pytest

from qassay_wire.ci_commands import _EscapingStream
from qsolve import _scaffold
from qsolve._relay import CommandEscaper
from support.servers import QASSAY

QSOLVE = [sys.executable, "-c", "from qsolve._cli import main; main()"]
HOSTILE = "::error::a\n \t::error::b\r::error::c\n\u00a0::error::d ##[error]e ##vso[task.x]f"


def commands_in(output):
    """Returns the lines that ActionCommand.cs, in GitHub's actions/runner, would try to obey."""
    lines = re.split("[\r\n]", output)
    return [line for line in lines if line.lstrip().startswith("::") or "##[" in line]


def through_qassay(pieces):
    stream = _EscapingStream(target := io.BytesIO())
    stream.writelines(pieces)
    return target.getvalue()


def through_qsolve(pieces):
    return b"".join(map(CommandEscaper().escape, pieces))


@pytest.mark.parametrize("escape", [through_qassay, through_qsolve])
def test_text_is_escaped_however_it_is_split_and_json_keeps_its_value(escape):
    generator = random.Random(0)
    parts = [":", "::", "#", "##", "[", " ", 40 * " ", "\n", "\r", "\t", "\u3000", "\\", "x"]
    for _ in range(2000):
        text = "".join(generator.choices(parts, k=8))
        whole = escape([text.encode()])
        assert whole == escape([bytes([byte]) for byte in text.encode()])
        assert not commands_in(whole.decode())
        assert json.loads(escape([json.dumps(text, ensure_ascii=False).encode()])) == text
    ordinary = b"std::vector on [::1]:80\n## Title [1]\n: x[::2]"
    assert escape([ordinary]) == ordinary


@pytest.mark.parametrize(
    "arguments",
    [["lint", "."], ["lint", ".", "--json"], ["evaluate", "prints.py"], ["analyze", HOSTILE]],
    ids=["a file name", "JSON", "a candidate's prints", "bad usage"],
)
def test_qassay_prints_no_command(server, tmp_path, arguments):
    (tmp_path / "::error::##[error].qasm").write_text("OPENQASM 3; qubit q; nothing q;")
    (tmp_path / "prints.py").write_text(f"print({HOSTILE!r})\nraise ValueError({HOSTILE!r})")
    done = server.command(*arguments, "--server", server.grpc_address, cwd=tmp_path)
    assert "error::" in done.stdout + done.stderr
    assert not commands_in(done.stdout) + commands_in(done.stderr)
    if "--json" in arguments:
        assert json.loads(done.stdout)["path"] == "::error::##[error].qasm"


def test_the_github_format_gives_only_its_own_commands(server, tmp_path):
    (tmp_path / "::notice::.qasm").write_text("OPENQASM 3; qubit q; nothing q;")
    arguments = "lint", ".", "--format", "github", "--server", server.grpc_address
    done = server.command(*arguments, cwd=tmp_path)
    (command,) = commands_in(done.stdout) + commands_in(done.stderr)
    assert command.startswith("::error file=%3A%3Anotice%3A%3A.qasm,")


@pytest.mark.parametrize("ending", ["raise ValueError(TEXT)", "sys.stdout.flush(); os._exit(1)"])
def test_qsolve_prints_no_command_however_a_workflow_writes(tmp_path, ending):
    folder = _scaffold.create("loud", "It prints.", tmp_path)
    (folder / "src/workflow.py").write_text(
        f"import ctypes, os, sys\nTEXT = {HOSTILE!r}\nprint(TEXT)\n"
        "os.write(2, TEXT.encode())\nctypes.CDLL(None).puts(TEXT.encode())\n" + ending
    )
    example = next((folder / "examples").glob("*.json"))
    done = subprocess.run([*QSOLVE, "run", folder, "-i", example], capture_output=True, text=True)
    assert done.returncode == 1 and "error::d" in done.stdout and "error::d" in done.stderr
    assert not commands_in(done.stdout) + commands_in(done.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has /dev/full.")
@pytest.mark.parametrize("command", [QASSAY, QSOLVE], ids=["qassay", "qsolve"])
def test_output_that_is_lost_still_fails_the_command(command):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert subprocess.run([*command, "--version"], stdout=full, stderr=full).returncode


def test_a_relayed_terminal_is_still_a_terminal():
    program = (
        "import os, qsolve._escaped_output as output; "
        "output.escape_ci_commands(); print('::x', os.isatty(1))"
    )
    ours, theirs = os.openpty()
    subprocess.run([sys.executable, "-c", program], stdout=theirs, stderr=theirs, check=True)
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(ours, 100)
    os.close(ours)
    os.close(theirs)
    assert shown == b":\\u003ax True\r\n"
