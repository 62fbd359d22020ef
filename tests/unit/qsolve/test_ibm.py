"""What `ibm:` sends through the real client, and what it does with jobs that it abandons."""

import signal
import threading
import time

import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qsolve import WorkflowError, run_workflow
from qsolve._metering.executor import Executor
from qsolve._targets import ibm
from qsolve.backends import ProviderJobFailed
from support.ibm_mock import Service
from support.qsolve_targets import ghz
from support.servers import wait_until
from support.toy_workflow import INPUT, write_toy

PENDING = {"status": "pending"}


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path)


@pytest.fixture
def backend(service):
    return ibm.IbmBackend(service.backend("ibm_mock"))


def corrected(register: str = "c") -> QuantumCircuit:
    bits = ClassicalRegister(2, register)
    circuit = QuantumCircuit(QuantumRegister(2), bits)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure(0, 0)
    with circuit.if_test((bits, 1)):
        circuit.x(1)
    circuit.measure(1, 1)
    return circuit


def test_control_flow_goes_in_a_job_without_decoupling_or_twirling(service, backend):
    samples = Executor(backend, seed=0).send([ghz(3), corrected(), ghz(1)], 100)
    assert [s.counts for s in samples] == [{"000": 100}, {"00": 100}, {"0": 100}]
    (static_id, static, _), (dynamic_id, dynamic, _) = service.programs
    assert [s.metadata["job_id"] for s in samples] == [static_id, dynamic_id, static_id]
    assert [s.metadata["quantum_seconds"] for s in samples] == [3, 3, 0]
    assert [s.metadata["error_suppression"] for s in samples] == [True, False, True]
    assert "delay" in static.items[0].circuit.count_ops()
    assert "delay" not in dynamic.items[0].circuit.count_ops()


@pytest.mark.parametrize(
    ("shots", "executed"), [(1, 1), (10, 10), (100, 100), (1000, 1000), (4000, 4000), (1009, 1010)]
)
def test_twirling_gives_the_shots_that_were_asked_for(service, backend, shots, executed):
    (sample,) = Executor(backend, seed=0).send([ghz(2)], shots)
    ((_, program, _),) = service.programs
    assert (sample.shots, program.items[0].size() * program.shots) == (shots, executed)
    assert program.items[0].size() >= min(shots // 128, 16)


def test_a_batch_of_over_ten_million_executions_becomes_several_jobs(service, backend):
    samples = Executor(backend, seed=0).send([ghz(1)] * 100 + [ghz(2)], 100_000)
    assert [len(program.items) for _, program, _ in service.programs] == [100, 1]
    assert [options["max_execution_time"] for *_, options in service.programs] == [6918, 87]
    assert [s.counts for s in samples[-2:]] == [{"0": 100_000}, {"00": 100_000}]


@pytest.mark.parametrize(
    ("usages", "seconds", "is_final"),
    [
        ([PENDING, PENDING, {"status": "complete", "qpu_charge_time_seconds": 7}], 7, True),
        ([PENDING | {"qpu_charge_time_seconds": 2}], 2, False),
        ([PENDING | {"qpu_charge_time_seconds": 0}], None, False),
        ([None], None, False),
    ],
)
def test_usage_that_ibm_is_still_counting_never_reads_zero(
    service, backend, monkeypatch, usages, seconds, is_final
):
    monkeypatch.setattr(ibm, "_USAGE_POLL_SECONDS", 0.001, raising=False)
    monkeypatch.setattr(ibm, "_USAGE_WAIT_SECONDS", 60 if is_final else 0.05, raising=False)
    service.usages = usages
    (sample,) = Executor(backend, seed=0).send([ghz(2)], 64)
    assert sample.metadata["quantum_seconds"] == seconds
    assert sample.metadata["quantum_seconds_final"] == is_final


@pytest.mark.parametrize("name", ["values", "size", "self", "two words", "class"])
def test_a_register_may_have_a_name_that_ibm_results_cannot_hold(service, backend, name):
    circuit = corrected(name)
    circuit.add_register(ClassicalRegister(0, "empty"))
    (sample,) = Executor(backend, seed=0).send([circuit], 10)
    assert sample.counts == {"00": 10}
    (sent,) = service.programs[0][1].items
    assert [(register.name != name, register.size) for register in sent.circuit.cregs] == [
        (True, 2)
    ]


def test_a_timeout_cancels_and_names_every_job_of_the_batch(service, backend):
    (service.folder / "hold").touch()
    with pytest.raises(TimeoutError) as caught:
        backend.collect(backend.submit([ghz(2), corrected()], 10, [0, 1]), 0.01)
    assert len(service.submitted()) == 2
    assert service.cancelled() == service.submitted()
    assert all(f"{job_id} was cancelled" in str(caught.value) for job_id in service.submitted())


def test_a_refused_job_cancels_the_rest_of_its_batch(service, backend, monkeypatch):
    def accept_only_one(*arguments, **options):
        if service.programs:
            raise OSError("No route for t0ken.")
        return Service._run(service, *arguments, **options)

    monkeypatch.setenv("QSOLVE_IBM_TOKEN", "t0ken")
    service._run = accept_only_one
    with pytest.raises(ProviderJobFailed, match="No route for <token>") as caught:
        backend.submit([ghz(2), corrected()], 10, [0, 1])
    (job_id,) = service.cancelled()
    assert job_id in str(caught.value)


def test_a_job_that_cannot_be_cancelled_is_not_said_to_be(service, backend):
    def fail(job_id):
        raise OSError("The network is down.")

    (service.folder / "hold").touch()
    service.job_cancel = fail
    with pytest.raises(TimeoutError, match="could not be cancelled") as caught:
        backend.collect(backend.submit([ghz(2)], 10, [0]), 0.01)
    assert service.programs[0][0] in str(caught.value)
    (service.folder / "hold").unlink()


def test_ctrl_c_before_ibm_has_answered_a_submission_cancels_the_job(service, backend, caplog):
    def interrupt():
        wait_until(service.submitted)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.05)
        (service.folder / "stall").unlink()

    (service.folder / "stall").touch()
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        backend.sample(ghz(2), 10, 0)
    (job_id,) = service.cancelled()
    assert f"{job_id} was cancelled" in caplog.text


def test_a_run_that_fails_cancels_the_job_of_another_thread(service, backend, tmp_path):
    body = f"""
    def quantum(self, ctx):
        import contextlib, glob, threading

        def sample():
            with contextlib.suppress(Exception):
                self.sample(ctx)

        threading.Thread(target=sample).start()
        while not glob.glob("{service.folder}/*.job"):
            time.sleep(0.01)
        raise WorkflowError("It went wrong.")
    """
    (service.folder / "hold").touch()
    try:
        with pytest.raises(WorkflowError, match="It went wrong") as caught:
            run_workflow(write_toy(tmp_path, body), INPUT, backend=backend)
    finally:
        (service.folder / "hold").unlink()
    (job_id,) = service.cancelled()
    assert f"{job_id} was cancelled" in str(caught.value)


def test_ctrl_c_cancels_what_a_pool_of_threads_waits_for_and_sends_no_more(
    service, backend, tmp_path, caplog
):
    body = f"""
    def quantum(self, ctx):
        import glob, signal
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            futures = [pool.submit(self.sample, ctx) for _ in range(3)]
            while not glob.glob("{service.folder}/*.job"):
                time.sleep(0.01)
            signal.raise_signal(signal.SIGINT)
            futures[-1].result()
    """
    (service.folder / "hold").touch()
    with pytest.raises(KeyboardInterrupt):
        run_workflow(write_toy(tmp_path, body, resources={"timeout_s": 60}), INPUT, backend=backend)
    (job_id,) = service.submitted()
    assert service.cancelled() == {job_id}
    assert f"{job_id} was cancelled" in caplog.text
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
