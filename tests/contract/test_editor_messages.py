"""The editor's messages: their replies, their order and their errors."""

import platform
import re

import pytest
import qiskit

from qassay_gateway.messages import MAX_WAITING_REQUESTS
from support.gateway_client import open_client
from support.servers import is_gone, start_server, wait_until

QISKIT = "from qiskit import QuantumCircuit\n"
BELL = QISKIT + "qc = QuantumCircuit(2)\nqc.h(0)\nqc.cx(0, 1)\n"
FREE = BELL + "from qiskit.circuit import Parameter\nqc.rx(Parameter('a'), 0)\n"
NOISY = "import sys\nprint('out é')\nprint('err', file=sys.stderr)\n"
SLEEPER = "import time\nprint('asleep')\nopen('started', 'w')\ntime.sleep(100)\n"
FENCE = "hardware_jobs"


@pytest.fixture
def client(server):
    with open_client(server.ws_url, server.token) as opened:
        yield opened


def replies(client, kind, **fields):
    client.send(kind, **fields)
    client.send("hardware_list_jobs")
    return client.until(FENCE)[:-1]


def outline(messages):
    """Returns each reply's type, with `!` for null data, or an error's code."""
    return " ".join(
        m.get("code") or m["type"] + "!" * (m.get("data", True) is None) for m in messages
    )


def test_the_start_up_messages_and_those_of_typing_raise_no_error(client):
    for kind, reply in {
        "hardware_connected_providers": {"type": "hardware_connected_providers", "providers": []},
        "hardware_list_jobs": {"type": "hardware_jobs", "jobs": []},
        "hardware_list_backends": {"type": "hardware_backends", "backends": []},
        "lint": {"type": "lint_result", "diagnostics": []},
        "format": {"type": "format_result", "formatted": None},
    }.items():
        assert client.ask(kind, code=BELL, language="python") == reply
    environment = client.ask("environment")
    assert environment.keys() == {"type", "python", "platform", "packages"}
    assert environment["python"] == platform.python_version()
    assert environment["packages"]["qiskit"] == qiskit.__version__
    assert "cudaq" not in environment["packages"]


@pytest.mark.parametrize("verb", ["connect", "set_credentials", "clear_credentials"])
def test_a_log_in_fails_and_its_credentials_are_never_logged(server, client, verb):
    answer = client.ask(f"hardware_{verb}", provider="ibm", credentials={"token": "hunter2"})
    assert answer == {"type": "hardware_connected", "provider": "ibm", "success": False}
    assert "hunter2" not in server.output("stderr")


@pytest.mark.parametrize(
    ("kind", "fields", "expected"),
    [
        ("parse", {"code": NOISY + BELL}, "output stderr snapshot"),
        ("parse", {}, "snapshot!"),
        ("parse", {"code": QISKIT}, "snapshot!"),
        ("parse", {"code": "x = ("}, "snapshot! compile_error"),
        ("parse", {"code": NOISY + BELL + "1 / 0"}, "output stderr snapshot! execution_error"),
        ("parse", {"code": "OPENQASM 3;\nqubit q;"}, "snapshot! unsupported_framework"),
        ("parse", {"code": 7}, "snapshot! invalid_request"),
        ("parse", {"code": "H 0", "language": "stim"}, "snapshot! unsupported_framework"),
        ("parse", {"code": "use q", "language": "qsharp"}, "snapshot! missing_dependency"),
        ("execute", {"code": NOISY + BELL}, "output stderr snapshot result"),
        ("execute", {"code": "\ufeff" + BELL.replace("\n", "\r\n")}, "snapshot result"),
        ("execute", {}, "snapshot! unsupported_framework result!"),
        ("execute", {"code": "print(1)"}, "output snapshot! unsupported_framework result!"),
        ("execute", {"code": QISKIT}, "snapshot! no_circuit result!"),
        ("execute", {"code": "x = ("}, "compile_error result!"),
        ("execute", {"code": BELL + "qc.h(2)"}, "snapshot! execution_error result!"),
        ("execute", {"code": "import os\nos._exit(3)"}, "snapshot! execution_error result!"),
        ("execute", {"code": "import cudaq"}, "snapshot! missing_dependency result!"),
        ("execute", {"language": "qsharp"}, "snapshot! missing_dependency result!"),
        ("execute", {"language": "stim"}, "snapshot! unsupported_framework result!"),
        ("execute", {"code": BELL, "language": "cobol"}, "invalid_request result!"),
        ("execute", {"code": FREE}, "snapshot simulation_error result!"),
        ("execute", {"code": BELL.replace("(2)", "(25)")}, "snapshot simulation_error result!"),
        ("execute", {"code": BELL + "qc.rx(1e999, 0)"}, "snapshot simulation_error result!"),
        (
            "execute",
            {"code": BELL + "for _ in range(16): qc = qc.compose(qc)"},
            "snapshot! adapter_error result!",
        ),
        ("execute", {"code": BELL, "shots": 0}, "invalid_request result!"),
        ("execute", {"code": BELL, "shots": 1_000_001}, "invalid_request result!"),
        ("run_python", {"code": NOISY + BELL}, "output stderr python_result"),
        ("run_python", {}, "python_result"),
        ("run_python", {"code": "print(1); 1 / 0"}, "output execution_error python_result"),
    ],
)
def test_replies_come_in_order_with_their_phase(client, kind, fields, expected):
    answers = replies(client, kind, **fields)
    assert outline(answers) == expected
    for answer in answers:
        if answer["type"] == "error":
            assert answer["phase"] == {"run_python": "python"}.get(kind, kind)
            assert answer["message"] and None not in answer.values()
        elif "text" in answer:
            assert answer.get("phase") == ("parse" if kind == "parse" else None)
        elif kind == "run_python":
            assert answer["success"] == ("error" not in expected)
    if "stderr" in expected:
        assert [answer["text"] for answer in answers[:2]] == ["out é\n", "err\n"]


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("x = 1\ny = (\n", 2),
        ("def f():\n    return 1 / 0\n\nf()\n", 2),
        (BELL + "qc.h(5)\n", 5),
        ("\n\neval('1 / 0')\n", 3),
        ("try:\n    1 / 0\nexcept Exception:\n    raise ValueError('\\ud800' + 'x' * 10**6)\n", 4),
        ("import sys\nsys.exit(2)\n", 2),
    ],
)
def test_the_tracebacks_last_string_frame_is_the_line_at_fault(client, code, line):
    traceback = replies(client, "run_python", code=code)[0]["traceback"]
    assert re.findall(r'File "<string>", line (\d+)', traceback)[-1] == str(line)
    assert "qassay_runner" not in traceback and "scratch" not in traceback


def test_a_missing_framework_is_named(client):
    error = replies(client, "execute", code="import cudaq")[1]
    assert (error["framework"], error["dependency"]) == ("cuda-q", "cudaq")


def test_a_run_is_in_the_sandbox(server, client):
    secret = server.folder / "runtime" / "kernel.json"
    for kind in ("parse", "execute", "run_python"):
        answers = replies(client, kind, code=f"print(open({str(secret)!r}).read())")
        assert "PermissionError" in next(a["message"] for a in answers if a["type"] == "error")


@pytest.mark.parametrize(
    ("kind", "phase", "closing"),
    [
        ("transpile", "transpile", "transpile_result!"),
        ("debug_trace", "debug", "debug_trace_result!"),
        ("qec_campaign_start", "qec_campaign", ""),
        ("qec_campaign_cancel", "qec_campaign", ""),
        ("agent_execute", "agent_execute", ""),
        *(
            (f"qec_{verb}", f"qec_{verb}", "")
            for verb in "generate snapshot materialize decode_sample estimate explain".split()  # noqa: SIM905
        ),
        *(
            (f"hardware_{verb}", None, "")
            for verb in ("submit", "status", "results", "cancel", "dismiss")
        ),
    ],
)
def test_the_other_types_are_refused_in_their_phase(client, kind, phase, closing):
    error, *rest = replies(client, kind, code=BELL, request_id="r")
    assert (error["type"], outline(rest)) == ("error", closing)
    if phase:
        assert (error["phase"], error["request_id"]) == (phase, "r")
    else:
        assert error.keys() == {"type", "message"}


def test_an_error_for_a_stray_frame_keeps_its_place(client):
    client.send("run_python", code="import time; time.sleep(0.1)")
    client.socket.send("{")
    assert outline(replies(client, "dance")) == "python_result error error"


def test_long_runs_hold_up_neither_parses_nor_the_lab_and_end_with_their_socket():
    with (
        start_server(execute_slots=1, parse_slots=1, parse_seconds=2) as server,
        open_client(server.ws_url, server.token) as typist,
    ):
        with open_client(server.ws_url, server.token) as sleeper:
            sleeper.send("execute", code=SLEEPER)
            wait_until(lambda: list(server.folder.glob("tmp/*/scratch/started")))
            (worker,) = server.workers()
            assert outline(replies(typist, "parse", code=BELL)) == "snapshot"
            assert outline(replies(typist, "parse", code=SLEEPER)) == "output snapshot! timeout"
            for _ in range(MAX_WAITING_REQUESTS + 1):
                sleeper.send("run_python")
            sleeper.send("discovery_evaluators")
            assert outline(sleeper.until("discovery_evaluators_result")[:-1]) == (
                "runner_busy python_result"
            )
            typist.send("run_python")
            wait_until(lambda: len(server.logged("request")) == 7)
            assert not is_gone(worker)
        assert typist.receive() == {"type": "python_result", "success": True}
        wait_until(lambda: is_gone(worker))
