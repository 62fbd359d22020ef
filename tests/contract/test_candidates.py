"""Whatever a candidate does in the sandbox, one response comes back.

Every candidate here stops by itself even if its limit fails to stop it.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from qassay.v1 import runner_pb2 as pb
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_wire.status import error_from_rpc
from support.discovery_calls import GHZ, before_ghz
from support.servers import PATIENCE_SECONDS, start_server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The guards are Linux's.")

STIM = pb.CANDIDATE_TASK_STIM_CIRCUIT
SLEEP = "\nimport time; time.sleep(50)"
LOOP = "\nimport time\nend = time.time() + 50\nwhile time.time() < end: pass"
FORGE = """
import os, struct
from qassay.v1.runner_pb2 import BuildCandidateResponse as Response
def forge(kind, body):
    os.write(3, struct.pack("!BQ", kind, len(body)) + body)
def answer(**fields):
    forge(0, Response(**fields).SerializeToString())
    forge(1, b"")
    os._exit(0)
"""
FAILURES = {
    "bad syntax": ("\ndef build(:", "compile_error", "Line 2"),
    "null byte": ("\0", "compile_error", "null bytes"),
    "deep nesting": ("x = " + "-" * 100_000 + "1", "compile_error", "nested too deeply"),
    "no entry": ("if __name__ == '__main__':\n def build(n): pass", "entry_missing", "build"),
    "entry is no function": ("build = 3", "entry_missing", "build"),
    "error at the top": ("\n\nparams", "entry_raised", "Line 3: NameError"),
    "error in the entry": ("def build(n):\n 1 / 0", "entry_raised", "Line 2, in build(3): Zero"),
    "wrong signature": ("def build(): pass", "entry_raised", "in build(3): TypeError"),
    "exit": ("import sys\ndef build(n): sys.exit(0)", "entry_raised", "SystemExit"),
    "recursion": ("def build(n): return build(n)", "entry_raised", "RecursionError"),
    "surrogate": ("raise ValueError('\\ud800' * 10**6)", "entry_raised", "ValueError: \\ud800"),
    "unprintable error": (
        "class Odd(Exception):\n def __str__(self): raise self\nraise Odd",
        "entry_raised",
        "Line 3: Odd",
    ),
    "fork": ("import os; os.fork()", "entry_raised", "PermissionError"),
    "no return": ("def build(n): pass", "bad_return_type", "returned None"),
    "wrong framework": (
        "import stim\nbuild = lambda n: stim.Circuit()",
        "bad_return_type",
        "Qiskit",
    ),
    "broken circuit": (
        GHZ.replace("return qc", "qc._data = [None]; return qc"),
        "conversion_failed",
        "build(3)",
    ),
    "silent exit": ("import os; os._exit(0)", "worker_no_output", "status 0"),
    "closed descriptors": (before_ghz("import os; os.closerange(0, 99)"), "worker_no_output", ""),
    "abort": ("import os; os.abort()", "worker_killed", "signal 6"),
    "memory bomb": ("x = [bytearray(1 << 28) for _ in range(3)]", "worker_killed", "256 MiB"),
    "full disk": ("open('f', 'wb').truncate(1 << 40)", "worker_killed", "disk limit"),
    "huge circuit": (
        GHZ.replace(
            "qc.h(0)", "qc.name = 'x' * (2 << 20); qc.h(0); qc.append(qc.copy(), range(n))"
        ),
        "response_too_large",
        "QASSAY_CANDIDATE_RESULT_MIB",
    ),
    "raw flood": (
        "import os\nfor _ in range(9999): os.write(1, bytes(9999))",
        "response_too_large",
        "printed",
    ),
    "garbage": (FORGE + "forge(0, b'\\xff' * 9); forge(1, b'')" + SLEEP, "worker_bad_output", ""),
    "forged error": (
        FORGE + """forge(2, b'["runner_busy", "x", null, null]')""" + SLEEP,
        "worker_bad_output",
        "something other",
    ),
    "forged fault": (FORGE + """forge(4, b'["", ""]')""" + SLEEP, "worker_bad_output", "other"),
    "forged failure": (FORGE + "answer(failure={'code': 'manager_error'})", "protocol_error", ""),
    "too few": (FORGE + "answer()", "protocol_error", "one circuit per call"),
    "wrong kind": (FORGE + "answer(artifacts=[{'stim_text': 'H 0'}])", "protocol_error", ""),
}


@pytest.fixture(scope="module")
def runner():
    limits = {"memory_mib": 256, "result_mib": 1, "cpu_seconds": 1, "seconds": 4}
    settings = {f"candidate_{name}": value for name, value in limits.items()}
    with start_server("runner", script_output_mib=1, **settings) as server:
        yield server


def build(server, program, sizes=(3,), task=pb.CANDIDATE_TASK_QUANTUM_CIRCUIT, entry="build"):
    calls = [pb.EntryCall(arguments=[size]) for size in sizes]
    request = pb.BuildCandidateRequest(program=program, entry=entry, calls=calls, task=task)
    with server.channel() as channel:
        return RunnerServiceStub(channel).BuildCandidate(request, timeout=PATIENCE_SECONDS)


def lines_of(response):
    return [instruction.line for instruction in response.artifacts[0].circuit.instructions]


@pytest.mark.parametrize("name", FAILURES)
def test_a_fault_of_the_candidates_is_a_failure_with_a_code(runner, name):
    program, code, words = FAILURES[name]
    response = build(runner, program)
    assert (response.failure.code, len(response.artifacts)) == (code, 0), response.failure
    assert words in response.failure.message and len(response.failure.message) < 10_000
    assert len(build(runner, GHZ).artifacts) == 1


def test_limits_on_time_keep_what_was_printed(runner):
    start = "import sys; print('out', end=''); print('err', file=sys.stderr)"
    deaf = "\nimport signal; signal.signal(signal.SIGXCPU, signal.SIG_IGN)"
    with ThreadPoolExecutor(3) as threads:
        responses = list(
            threads.map(lambda end: build(runner, start + end), [SLEEP, LOOP, deaf + LOOP])
        )
    slept, looped, ignored = (response.failure for response in responses)
    assert slept.code == "worker_timeout" and "QASSAY_CANDIDATE_SECONDS" in slept.message
    # On a crowded machine, wall time runs out first.
    assert {looped.code, ignored.code} <= {"worker_killed", "worker_timeout"}
    assert looped.code == "worker_timeout" or "1 s of CPU time" in looped.message
    assert {(response.stdout, response.stderr) for response in responses} == {("out", "err\n")}
    wait_until(lambda: not runner.workers() and not list(runner.folder.glob("tmp/*/scratch")))


def test_the_file_runs_once_and_each_call_is_written_down_at_once(runner):
    program = """
        from qiskit import QuantumCircuit
        print(__name__)
        shared = QuantumCircuit(5)
        def grow(n):
            shared.x(n)
            return shared
    """
    response = build(runner, before_ghz(program), sizes=(4, 2), entry="grow")
    assert [len(artifact.circuit.instructions) for artifact in response.artifacts] == [1, 2]
    assert response.stdout == "candidate\n"


def test_a_flood_of_prints_is_cut_and_does_no_harm(runner):
    program = "import sys\nfor _ in range(3000): print('é' * 999)\nsys.stderr.write('\\ud800')"
    response = build(runner, before_ghz(program))
    kept, _, note = response.stdout.rpartition("\n")
    assert len(response.artifacts) == 1 and "truncated" in note
    assert kept.rstrip("\ufffd").encode() == (("é" * 999 + "\n") * 40).encode()[:65_536]
    assert response.stderr == "\\ud800"


def test_a_candidate_cannot_forge_its_isolation(runner):
    forged = "answer(artifacts=[{'refusal': 'x' * 9999}], isolation={'landlock_abi': 99})"
    response = build(runner, FORGE + forged)
    assert response.isolation == build(runner, GHZ).isolation
    assert 0 < len(response.artifacts[0].refusal) < 9999


@pytest.mark.parametrize(
    "statement",
    [
        "import socket",
        "from urllib.request import urlopen",
        "import subprocess",
        "__import__('ctypes')",
        "import importlib; importlib.import_module('multiprocessing.pool')",
        "exec('import qiskit_ibm_runtime', {})",
    ],
)
def test_imports_that_reach_outside_are_blocked(runner, statement):
    failure = build(runner, before_ghz(statement)).failure
    assert failure.code == "entry_raised" and "is blocked" in failure.message


def test_libraries_keep_working(server):
    program = """
        import dataclasses, inspect, stim, numpy.ctypeslib, scipy.special
        from qiskit import QuantumCircuit, transpile
        @dataclasses.dataclass
        class Point:
            x: "int"
        def nothing(): pass
        print(inspect.getsource(nothing), transpile(QuantumCircuit(1), basis_gates=["u"]).size())
    """
    assert build(server, before_ghz(program)).stdout == "def nothing(): pass\n 0\n"


def test_a_candidate_that_transpiles_finds_the_plugins_loaded(server):
    program = """
        import sys
        from qiskit import QuantumCircuit, transpile
        print("qiskit.transpiler.preset_passmanagers.builtin_plugins" in sys.modules)
        qc = QuantumCircuit(3)
        qc.ccx(0, 1, 2)
        for level in range(4):
            ops = transpile(qc, basis_gates=["cx", "u"], optimization_level=level).count_ops()
            print(ops["cx"])
    """
    assert build(server, before_ghz(program)).stdout.split() == ["True", *"6666"]


def test_no_two_runs_draw_alike(runner):
    program = """
        import random, numpy
        from qiskit.quantum_info.operators.random import DEFAULT_RNG
        print(random.random(), numpy.random.random(), DEFAULT_RNG.random())
    """
    first, second = (build(runner, before_ghz(program)).stdout.split() for _ in range(2))
    assert len({*first, *second}) == 6


def test_files_as_people_save_them_give_the_same_lines(runner):
    clean = "# -*- coding: latin-1 -*-\nprint('é')\n" + GHZ
    saved = build(runner, "\ufeff" + clean.replace("\n", "\r\n"))
    assert saved == build(runner, clean)
    assert (saved.stdout, lines_of(saved)) == ("é\n", [7, 9, 9])


def test_stim_circuits_come_back_as_text(runner):
    program = "import stim\ndef build(n): return stim.Circuit('H 0') * n"
    assert build(runner, program, task=STIM).artifacts[0].stim_text == "REPEAT 3 {\n    H 0\n}"
    assert build(runner, "def build(n): return 'H 0'", task=STIM).failure.code == "bad_return_type"


def test_cirq_circuits_come_back_with_their_lines(runner):
    pytest.importorskip("cirq")
    program = """\
import cirq, sympy
def build(n):
    a, b = cirq.LineQubit.range(2)
    circuit = cirq.Circuit(cirq.H(a))
    circuit.append(cirq.ry(sympy.Symbol("t"))(b).controlled_by(a))
    return circuit.freeze()
"""
    response = build(runner, program)
    assert [i.gate for i in response.artifacts[0].circuit.instructions] == ["h", "cry"]
    assert lines_of(response) == [4, 5]


def test_a_circuit_that_cannot_be_written_is_a_refusal(runner):
    response = build(runner, GHZ.replace("qc.h(0)", "qc.rx(float('inf'), 0)"))
    assert not response.HasField("failure") and "Line 5" in response.artifacts[0].refusal


@pytest.mark.parametrize(
    "fields",
    [{"program": " "}, {"program": "#" * 400_001}, {"entry": "a.b"}, {"sizes": ()}, {"task": 0}],
    ids=lambda fields: next(iter(fields)),
)
def test_a_bad_request_is_refused(runner, fields):
    with pytest.raises(grpc.RpcError) as caught:
        build(runner, **{"program": GHZ, **fields})
    assert error_from_rpc(caught.value).code == "invalid_request"
