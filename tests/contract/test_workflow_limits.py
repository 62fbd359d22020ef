"""What a workflow job may use, and that ending one leaves nothing behind."""

import contextlib
import socket

import grpc
import pytest

from qassay import QassayError
from qassay.files.workflow_files import read_workflow
from qassay.v1.runner_pb2 import ValidateWorkflowRequest
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_wire.status import error_from_rpc
from qassay_wire.workflows import run_request
from support.runner_calls import run_script
from support.sandboxed_workflows import INPUT, before_quantum, client_of, refusal_of, write_workflow
from support.servers import is_gone, start_server, wait_until

TOKEN = "not-a-real-token"
SLEEPS = before_quantum('ctx.emit("asleep")\ntime.sleep(50)')
WIDE = """
    circuit = QuantumCircuit({qubits})
    for layer in range({layers}):
        circuit.rx(0.1, circuit.qubits)
        circuit.cx(circuit.qubits[:-1], circuit.qubits[1:])
    circuit.measure_all()
    ctx.backend.run(circuit)
"""


@pytest.fixture(scope="module")
def tight():
    with start_server(
        "runner",
        environment={"QSOLVE_IBM_TOKEN": TOKEN},
        workflow_slots=1,
        workflow_memory_mib=400,
        workflow_disk_mib=2,
        workflow_message_mib=1,
        executor_memory_mib=400,
        script_output_mib=1,
        script_threads=8,
    ) as server:
        yield server


@contextlib.contextmanager
def sleeping(server, folder, validate=False):
    """Yields the call of a job whose workflow has fallen asleep."""
    request = run_request(INPUT, target="", params={})
    request.workflow.CopyFrom(read_workflow(folder))
    with server.channel() as channel:
        stub = RunnerServiceStub(channel)
        validation = ValidateWorkflowRequest(workflow=request.workflow)
        call = stub.ValidateWorkflow(validation) if validate else stub.RunWorkflow(request)
        next(step for step in call if step.event.type == "asleep")
        yield call


@pytest.mark.parametrize(
    ("code", "resources", "error_code", "advice"),
    [
        ("while True: pass", {"timeout_s": 1}, "wall_limit", "resources.timeout_s"),
        (WIDE.format(qubits=22, layers=400), {"timeout_s": 1}, "wall_limit", "limit of 1 s"),
        ("bytearray(300 << 20)", {"memory_mb": 256}, "out_of_memory", "resources.memory_mb"),
        ("bytearray(500 << 20)", {}, "out_of_memory", "QASSAY_WORKFLOW_MEMORY_MIB"),
        (WIDE.format(qubits=26, layers=1), {}, "out_of_memory", "QASSAY_EXECUTOR_MEMORY_MIB"),
        ("open('f', 'wb').write(bytes(3 << 20))", {}, "disk_limit", "QASSAY_WORKFLOW_DISK_MIB"),
        ("while True: print('x' * 9999)", {}, "output_limit", "QASSAY_SCRIPT_OUTPUT_MIB"),
        ("seen = 'x' * (2 << 20)", {}, "output_limit", "QASSAY_WORKFLOW_MESSAGE_MIB"),
        (
            "import threading\nfor _ in range(9): threading.Timer(50, print).start()\n"
            "time.sleep(50)",
            {},
            "thread_limit",
            "QASSAY_SCRIPT_THREADS",
        ),
        ("ctx.backend.run(bell(), shots=100_001)", {}, "workflow_limit", "100,000 shots"),
        (WIDE.format(qubits=27, layers=1), {}, "workflow_limit", "at most 26"),
        ("os._exit(3)", {}, "worker_crashed", "exited with status 3"),
    ],
    ids=[
        *("time", "executor-time", "memory", "memory-cap", "executor-memory", "disk", "prints"),
        *("message", "threads", "shots", "width", "exit"),
    ],
)
def test_a_limit_ends_the_run(tight, tmp_path, code, resources, error_code, advice):
    error = refusal_of(tight, write_workflow(tmp_path, before_quantum(code), resources=resources))
    assert (error.code, advice in error.message) == (error_code, True), error.message
    wait_until(lambda: not tight.workers())


def test_a_workflow_is_told_its_memory_and_no_secret(tight, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text(TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"""
            import socket

            seen = [dict(os.environ), open("/proc/self/environ").read(), []]
            for attempt in (
                lambda: open({str(secret)!r}),
                lambda: socket.create_connection({listener.getsockname()}),
            ):
                try:
                    attempt()
                except PermissionError:
                    seen[2].append("refused")
        """
        output = client_of(tight).run(write_workflow(tmp_path, before_quantum(code)), INPUT)
    environment, _, attempts = output.result.answer["seen"]
    assert environment["QSOLVE_MEMORY_MB"] == "400"
    assert attempts == ["refused"] * 2
    assert TOKEN not in output.model_dump_json() and tight.token not in output.model_dump_json()


def test_ibm_targets_are_off_by_default(tight, tmp_path):
    # No device can have this name, so even a broken guard would call nobody.
    folder = write_workflow(tmp_path)
    assert refusal_of(tight, folder, target="ibm:no device").code == "target_refused"
    with pytest.raises(QassayError, match="QASSAY_ALLOW_IBM"):
        client_of(tight).test(folder, target="ibm:no device")


def test_a_case_that_meets_a_limit_fails_alone(tight, tmp_path):
    methods = before_quantum("bytearray(self.params['rounds'] << 20)")
    cases = [{"name": str(n), "input": INPUT, "params": {"rounds": n}} for n in (500, 1)]
    large, small = client_of(tight).test(write_workflow(tmp_path, methods, cases=cases)).cases
    assert large.error.startswith("LimitExceeded: The workflow ran out of memory")
    assert small.passed


def test_a_full_runner_refuses_workflows_and_still_runs_scripts(tight, tmp_path):
    folder = write_workflow(tmp_path, SLEEPS)
    with sleeping(tight, folder):
        assert refusal_of(tight, folder).code == "runner_busy"
        assert run_script(tight).circuit.qubit_count == 2


@pytest.mark.parametrize(("validate", "process_count"), [(False, 3), (True, 4)])
def test_cancelling_kills_every_process(tight, tmp_path, validate, process_count):
    wait_until(lambda: not tight.workers())
    with sleeping(tight, write_workflow(tmp_path, SLEEPS), validate) as call:
        processes = tight.workers()
        assert len(processes) == process_count
        call.cancel()
        wait_until(lambda: all(map(is_gone, processes)), seconds=30)
    wait_until(lambda: not list(tight.folder.glob("tmp/*/scratch")))
    assert client_of(tight).run(write_workflow(tmp_path), INPUT).result.objective == -3


def test_a_server_from_its_first_workflow_to_its_stop(tmp_path):
    """Its zygote starts late, its settings hold, and `ibm:` gets as far as wanting a token."""
    settings = {"workflow_seconds": 1.5, "validation_seconds": 1, "allow_ibm": 1}
    with start_server("runner", environment={"QSOLVE_IBM_TOKEN": None}, **settings) as server:
        folder = write_workflow(tmp_path, SLEEPS)
        assert len(server.zygotes()) == 1
        assert "QASSAY_WORKFLOW_SECONDS" in refusal_of(server, folder).message
        assert len(server.zygotes()) == 2
        with pytest.raises(QassayError, match="QASSAY_VALIDATION_SECONDS"):
            client_of(server).test(folder)
        assert "QSOLVE_IBM_TOKEN" in refusal_of(server, folder, target="ibm:ibm_fez").message

        with sleeping(server, folder) as call:
            processes = server.workers()
            server.process.terminate()
            with pytest.raises(grpc.RpcError) as caught:
                list(call)
        assert error_from_rpc(caught.value).code in ("server_unavailable", "wall_limit")
        assert server.process.wait(30) == 0
        assert all(map(is_gone, processes)) and not list(server.folder.glob("tmp/*"))
