"""However a run on `ibm:` ends, its job is cancelled and named. IBM is a mock in every process."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from qassay import QassayError
from support.ibm_mock import Service, mocking_environment
from support.sandboxed_workflows import INPUT, before_quantum, client_of, write_workflow
from support.servers import PATIENCE_SECONDS, outside_environment, start_server, wait_until

TARGET = "ibm:ibm_mock"
QSOLVE = [sys.executable, "-c", "from qsolve._cli import main; main()"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("ibm")


@pytest.fixture
def ibm(home):
    """Returns the mock, which has no jobs yet and will keep each in its queue."""
    for pattern in ("*.job", "*.cancelled", "stall"):
        for path in home.glob(pattern):
            path.unlink()
    (home / "hold").touch()
    return Service(home)


@pytest.fixture(scope="module")
def runner(home):
    settings = {"allow_ibm": 1, "grace_seconds": 0, "preload": ""}
    with start_server("runner", environment=mocking_environment(home), **settings) as server:
        yield server


def queued(call, *arguments, **options):
    """Starts a call of the client, and returns its future once it has been told of a job."""
    seen = []
    future = ThreadPoolExecutor(1).submit(
        call, *arguments, target=TARGET, on_event=seen.append, **options
    )
    wait_until(lambda: future.done() or any(event["type"] == "provider_job" for event in seen))
    return future


def by_role(runner):
    """Returns the driver and the first sandbox, which are forked in that order."""
    return sorted(runner.workers(), key=lambda process: (process.create_time(), process.pid))[:2]


def assert_cancelled_and_named(ibm, text):
    (job_id,) = ibm.submitted()
    assert ibm.cancelled() == {job_id}
    assert job_id in text


def test_the_time_limit_of_a_sandboxed_case(runner, ibm, tmp_path):
    for timeout_s in (2, 6, 20, 60):  # A busy machine may need longer to get as far as a job.
        folder = write_workflow(tmp_path, resources={"timeout_s": timeout_s})
        (case,) = client_of(runner).test(folder, target=TARGET).cases
        if ibm.submitted():
            break
    assert "timeout_s" in case.error
    assert_cancelled_and_named(ibm, case.error)


@pytest.mark.parametrize("victim", ["driver", "sandbox"])
def test_a_process_of_a_sandboxed_run_that_dies(runner, ibm, tmp_path, victim):
    future = queued(client_of(runner).run, write_workflow(tmp_path), INPUT)
    by_role(runner)[victim == "sandbox"].kill()
    assert_cancelled_and_named(ibm, future.exception().message)


def test_ctrl_c_in_the_client(runner, ibm, tmp_path, caplog):
    def interrupt(event):
        if event["type"] == "provider_job":
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        client_of(runner).run(write_workflow(tmp_path), INPUT, target=TARGET, on_event=interrupt)
    wait_until(ibm.cancelled)
    assert_cancelled_and_named(ibm, caplog.text)


def test_a_sandboxed_workflow_can_catch_a_failed_job_and_go_on(runner, ibm, tmp_path):
    code = """
    from qsolve.backends import ProviderJobFailed
    try:
        ctx.backend.run(bell())
    except ProviderJobFailed as error:
        seen = str(error)
    """
    future = queued(client_of(runner).run, write_workflow(tmp_path, before_quantum(code)), INPUT)
    (job_id,) = ibm.submitted()
    ibm.job_cancel(job_id)
    (ibm.folder / "hold").unlink()
    assert job_id in future.result().result.answer["seen"]
    assert ibm.cancelled() == {job_id}


def test_a_server_that_stops(runner, ibm, tmp_path):
    """It comes after the other tests of this server."""
    future = queued(client_of(runner).test, write_workflow(tmp_path))
    runner.process.terminate()
    assert runner.process.wait(PATIENCE_SECONDS) == 0
    assert isinstance(future.exception(), QassayError)
    assert_cancelled_and_named(ibm, future.exception().message)
    assert [record["job_id"] for record in runner.logged("provider job stopped")][-1:] == [
        *ibm.submitted()
    ]


@pytest.mark.parametrize(
    ("number", "is_answered"), [(signal.SIGTERM, True), (signal.SIGKILL, False)]
)
def test_a_signal_to_the_qsolve_command(ibm, tmp_path, number, is_answered):
    """If IBM has not answered the submission, the job must be found without its id."""
    if not is_answered:
        (ibm.folder / "stall").touch()
    with subprocess.Popen(
        [*QSOLVE, "test", write_workflow(tmp_path), "--target", TARGET],
        env=outside_environment() | mocking_environment(ibm.folder) | {"PYTHONHASHSEED": "0"},
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        wait_until(lambda: ibm.submitted() or command.poll() is not None)
        command.send_signal(number)
        _, stderr = command.communicate(timeout=PATIENCE_SECONDS)
    assert command.returncode == -number
    assert_cancelled_and_named(ibm, stderr)
