"""`qassay serve` and `qassay doctor`, as an operator meets them."""

import dataclasses
import json
import signal
import socket
import subprocess
import sys

import grpc
import psutil
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest
from grpc_reflection.v1alpha.reflection_pb2_grpc import ServerReflectionStub
from prometheus_client.parser import text_string_to_metric_families
from websockets.sync.client import connect

from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from support.process_clusters import fetch
from support.runner_calls import BELL, failure_of, request_for, run_script
from support.servers import (
    PATIENCE_SECONDS,
    QASSAY,
    is_gone,
    outside_environment,
    start_server,
    wait_until,
)


def qassay(*arguments, **environment):
    return subprocess.run(
        [*QASSAY, *arguments],
        env={**outside_environment(), **environment},
        input="",
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def test_the_ready_line_is_all_that_is_printed_and_everything_is_serving(server):
    assert server.output("stdout") == f"Nuclei kernel ready on {server.ws_url}\n"
    with grpc.insecure_channel(server.grpc_address, [("grpc.enable_http_proxy", 0)]) as channel:
        for name in ("", "qassay.v1.RunnerService", "qassay.v1.TrainabilityService"):
            answer = HealthStub(channel).Check(HealthCheckRequest(service=name))
            assert answer.status == HealthCheckResponse.SERVING
        with pytest.raises(grpc.RpcError) as caught:
            ProtoReflectionDescriptorDatabase(channel).get_services()
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
        assert "no token" in caught.value.details()
        assert "`authorization: Bearer TOKEN`" in caught.value.details()


def test_reflection_describes_the_services(server):
    with server.channel() as channel:
        reflection = ProtoReflectionDescriptorDatabase(channel)
        assert {"qassay.v1.RunnerService", "qassay.v1.TrainabilityService"} < {
            *reflection.get_services()
        }
        file = reflection.FindFileContainingSymbol("qassay.v1.RunnerService")
        assert file.name == "qassay/v1/runner.proto"


@pytest.mark.parametrize(
    ("symbol", "file"),
    [
        ("qassay.v1.LintService.LintCircuit", "qassay/v1/lint.proto"),
        ("qassay.v1.InspectRequest.source", "qassay/v1/trainability.proto"),
        ("qassay.v1.Backend.BACKEND_CUPY", "qassay/v1/trainability.proto"),
        ("google.rpc.ErrorInfo", "google/rpc/error_details.proto"),
        ("qassay.v1.NoService.Inspect", None),
    ],
)
def test_reflection_finds_whatever_grpcurl_can_describe(server, symbol, file):
    question = ServerReflectionRequest(file_containing_symbol=symbol)
    with server.channel() as channel:
        (answer,) = ServerReflectionStub(channel).ServerReflectionInfo(iter([question]))
    files = answer.file_descriptor_response.file_descriptor_proto
    assert (FileDescriptorProto.FromString(files[0]).name if files else None) == file


def test_metrics_count_calls_by_outcome(server):
    def count(code):
        families = text_string_to_metric_families(fetch(server.metrics_url))
        labels = {"role": "service", "method": "RunnerService/BuildCircuit", "code": code}
        samples = (sample for family in families for sample in family.samples)
        return sum(s.value for s in samples if (s.name, s.labels) == ("qassay_calls_total", labels))

    before = count("ok"), count("execution_error")
    run_script(server)
    failure_of(server, "1 / 0")
    wait_until(lambda: (count("ok") - 1, count("execution_error") - 1) == before, seconds=20)


def test_a_token_from_stdin_works_and_no_log_holds_a_token_or_code():
    token, wrong = "t" * 40, "w" * 40
    variables = {"NUCLEI_KERNEL_TOKEN_STDIN": "1"}
    with start_server(environment=variables, stdin=f"{token}\n", log_level="debug") as started:
        server = dataclasses.replace(started, token=token)
        assert failure_of(started).code == "unauthenticated"
        assert failure_of(dataclasses.replace(started, token=wrong)).code == "unauthenticated"
        failure_of(server, "print('confidential', flush=True); raise ValueError('confidential')")
        failure_of(server, "import os; print('confidential', flush=True); os.abort()")
        with connect(server.ws_url, proxy=None) as client:
            client.send(json.dumps({"type": "authenticate", "token": token}))
            assert json.loads(client.recv())["type"] == "authenticated"
            client.send(json.dumps({"type": "trainability_inspect", "code": "confidential" + BELL}))
            assert json.loads(client.recv())["code"] == "execution_error"
        calls = server.logged("call ended")
        assert {"unauthenticated", "execution_error", "worker_crashed"} == {
            c["code"] for c in calls
        }
        for secret in (token, wrong, started.token, "confidential"):
            assert secret not in server.output("stderr")
        for zygote in server.zygotes():
            assert not {token, started.token} & {*zygote.environ().values()}


def test_a_token_is_made_and_shown_if_none_is_set():
    with start_server("runner", environment={"NUCLEI_KERNEL_TOKEN": None}) as server:
        wait_until(lambda: server.logged("ready"))
        ready_line, token_line = server.output("stdout").splitlines()
        assert ready_line == f"qassay runner ready on {server.grpc_address}"
        run_script(dataclasses.replace(server, token=token_line.split()[-1]))


def test_services_in_separate_processes_find_each_other(server):
    shared = {"NUCLEI_KERNEL_TOKEN": server.token}
    with (
        start_server("trainability", environment=shared, runner_address=server.grpc_address) as mid,
        start_server(
            "gateway",
            environment=shared,
            trainability_address=mid.grpc_address,
            lint_address=server.grpc_address,
            runner_adress=server.grpc_address,
        ) as front,
        connect(front.ws_url, proxy=None) as client,
    ):
        client.send(json.dumps({"type": "authenticate", "token": server.token}))
        client.recv()
        client.send(json.dumps({"type": "trainability_inspect", "code": BELL}))
        assert json.loads(client.recv())["n_qubits"] == 2
        client.send(json.dumps({"type": "trainability_lint", "code": BELL}))
        assert json.loads(client.recv())["summary"]["n_qubits"] == 2
        assert (len(mid.zygotes()), len(front.zygotes())) == (1, 0)
        (warning,) = front.logged("unknown setting ignored")
        assert warning["nearest"] == "QASSAY_RUNNER_ADDRESS"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_in_the_middle_of_a_script_leaves_no_process(number):
    if number == signal.SIGKILL and sys.platform != "linux":
        pytest.skip("Only Linux kills children with their parent.")
    with start_server("runner", grace_seconds=0.1) as server, server.channel() as channel:
        code = "import time; open('started', 'w'); time.sleep(100)"
        call = RunnerServiceStub(channel).BuildCircuit.future(request_for(code))
        wait_until(lambda: list(server.folder.glob("tmp/*/scratch/started")))
        family = psutil.Process(server.pid).children(recursive=True)
        server.process.send_signal(number)
        status = server.process.wait(20)
        wait_until(lambda: all(map(is_gone, family)), seconds=20)
        assert call.code() == grpc.StatusCode.UNAVAILABLE
        if number == signal.SIGTERM:
            assert (status, list((server.folder / "tmp").iterdir())) == (0, [])
            assert server.logged("stopping")


@pytest.mark.parametrize(
    ("service", "environment", "advice"),
    [
        ("runner", {"NUCLEI_KERNEL_TOKEN": "short"}, "32 to 1,024 characters"),
        ("runner", {"NUCLEI_KERNEL_TOKEN_STDIN": "1"}, "standard input"),
        ("runner", {"QASSAY_SCRIPT_SECONDS": "soon"}, "QASSAY_SCRIPT_SECONDS"),
        ("gateway", {}, "QASSAY_TRAINABILITY_ADDRESS"),
        ("oracle", {}, "Choose one of"),
    ],
)
def test_bad_usage_exits_2_with_advice(service, environment, advice):
    result = qassay("serve", service, "--port", "0", "--grpc-port", "0", **environment)
    assert (result.returncode, result.stdout) == (2, "")
    assert advice in result.stderr
    assert "Traceback" not in result.stderr


def test_a_service_alone_takes_no_websocket_port():
    result = qassay("serve", "runner", "--port", "9771", "--grpc-port", "0")
    assert (result.returncode, "use --grpc-port" in result.stderr) == (2, True)


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = str(taken.getsockname()[1])
        result = qassay("serve", "runner", "--host", "127.0.0.1", "--grpc-port", port)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: Cannot listen for gRPC on 127.0.0.1:{port}.")


@pytest.mark.skipif(sys.platform != "linux", reason="The guards are Linux's.")
def test_doctor_reports_the_isolation_really_in_force():
    healthy = qassay("doctor", "--json")
    report = json.loads(healthy.stdout)
    assert (healthy.returncode, report["missing"], report["isolation"]["seccomp"]) == (0, [], True)
    assert report["isolation"]["landlock_abi"] >= 1
    weakened = qassay("doctor", QASSAY_LANDLOCK_MAX_ABI="0")
    assert weakened.returncode == 1
    assert "Missing: Landlock is not in force" in weakened.stdout
    assert "QASSAY_ALLOW_UNCONFINED" in weakened.stdout
