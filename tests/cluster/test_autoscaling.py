"""The real HPA controller scales each pool on two real gateways' demand, and leaves the others.

`stand_ins` says what is not real.
"""

import contextlib
import os
import time
from unittest import mock

import pytest

from cluster.manifests import render
from cluster.pods import Lab
from cluster.stand_ins import STABILIZATION_SECONDS, Metrics, autoscaler_of
from cluster.tools import ROOT
from qassay.files.workflow_files import read_workflow
from qassay.v1 import runner_pb2, runner_pb2_grpc, trainability_pb2_grpc
from qassay.v1 import trainability_pb2 as pb
from qassay_wire.channels import open_channel
from support.servers import START_SECONDS, wait_until

IDLE = {"runner-cpu": 2, "runner-gpu": 0, "trainability-cpu": 2, "trainability-gpu": 0}
# It holds a slot for a known time, however fast the machine is.
SLOW_SCRIPT = """\
import time
from qiskit.circuit import Parameter, QuantumCircuit
time.sleep(10)
qc = QuantumCircuit(1)
qc.ry(Parameter("t"), 0)
"""


@pytest.fixture(scope="module")
def lab(kernels):
    with Lab("gpu", kernels) as lab:
        for pod in [lab.start(name) for name in 2 * ("gateway", "runner-cpu", "trainability-cpu")]:
            pod.wait_until_started()
        yield lab


@pytest.fixture(scope="module", autouse=True)
def metrics(plane, lab, tmp_path_factory):
    plane.apply(render("gpu"))
    scalers = plane.get("scaledobjects")
    with Metrics(plane, lab, scalers) as metrics:
        metrics.start(tmp_path_factory.mktemp("metrics"))
        plane.apply(autoscaler_of(scalers[name]) for name in IDLE)
        plane.start_controllers()
        metrics.adopt("runner-cpu")
        metrics.adopt("trainability-cpu")
        # A Deployment is born with one replica, so this already takes the GPU pools to zero.
        wait_until(lambda: counts(plane) == IDLE and is_reading_every_metric(plane))
        yield metrics


@pytest.fixture
def channels(lab):
    """One to each gateway. Closing them cancels their jobs."""
    with (
        mock.patch.dict(os.environ, QASSAY_CA_FILE=str(lab.certificate)),
        contextlib.ExitStack() as stack,
    ):
        addresses = (f"grpcs://{pod.address}:9770" for pod in lab.pods["gateway"])
        yield [stack.enter_context(open_channel(address, lab.token)) for address in addresses]


def counts(plane):
    deployments = plane.get("deployments")
    return {name: deployments[name]["spec"]["replicas"] for name in IDLE}


def is_reading_every_metric(plane):
    """An HPA that reads nothing would hold its pool too."""
    for autoscaler in plane.get("horizontalpodautoscalers").values():
        read = [metric["type"] for metric in autoscaler["status"].get("currentMetrics") or []]
        if read != [metric["type"] for metric in autoscaler["spec"]["metrics"]]:
            return False
    return True


def watch_until(plane, pool, count):
    """Returns once a pool has a count. Until then, every other must stay as it is when idle."""

    def has_arrived():
        now = counts(plane)
        assert now | {pool: IDLE[pool]} == IDLE
        time.sleep(0.2)
        return now[pool] == count

    wait_until(has_arrived)
    assert is_reading_every_metric(plane)


def analyze(channel, backend):
    request = pb.AnalyzeRequest(
        source=runner_pb2.Source(code=SLOW_SCRIPT),
        observable="Z0",
        analyses=[pb.ANALYSIS_GRADIENTS],
        settings=pb.Settings(backend=backend),
    )
    return trainability_pb2_grpc.TrainabilityServiceStub(channel).Analyze(
        request, timeout=START_SECONDS
    )


def simulate_on_a_gpu(channel):
    workflow = read_workflow(ROOT / "examples" / "workflows" / "spread-out-sites")
    request = runner_pb2.ValidateWorkflowRequest(workflow=workflow, target="sim-gpu")
    return runner_pb2_grpc.RunnerServiceStub(channel).ValidateWorkflow(
        request, timeout=START_SECONDS
    )


@pytest.mark.parametrize(
    ("pool", "send"),
    [
        ("trainability-gpu", lambda channel: analyze(channel, pb.BACKEND_CUPY)),
        ("runner-gpu", simulate_on_a_gpu),
    ],
    ids=["trainability-gpu", "runner-gpu"],
)
def test_a_gpu_pool_wakes_grows_and_sleeps_while_the_others_hold(plane, channels, pool, send):
    """No GPU replica ever starts, so the jobs wait until they are cancelled."""
    first, second = channels
    jobs = [send(first)]
    watch_until(plane, pool, 1)
    jobs += [send(first), send(second)]
    watch_until(plane, pool, 3)
    time.sleep(2 * STABILIZATION_SECONDS)
    assert counts(plane) == IDLE | {pool: 3}
    assert all(job.cancel() for job in jobs)
    watch_until(plane, pool, 0)


def test_the_cpu_pool_grows_and_shrinks_while_the_others_hold(plane, channels, metrics):
    """Either gateway's four jobs alone would fit the idle pool."""
    jobs = [analyze(channel, pb.BACKEND_AUTO) for channel in 4 * channels]
    wait_until(lambda: metrics.demand("trainability-cpu") == 8)
    watch_until(plane, "trainability-cpu", 4)
    watch_until(plane, "trainability-cpu", 2)
    for job in jobs:
        (row,) = list(job)[-1].result.results.gradients.per_parameter
        assert row.variance == pytest.approx(0.5)
