"""The limits that a run keeps even outside a sandbox."""

import gc
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

from qsolve import WorkflowError, run_workflow
from support.toy_workflow import INPUT, quantum_returning, write_toy


def hoarding(then):
    return f"""
    def quantum(self, ctx):
        self.hoard = np.ones(300 << 20, dtype="u1")
        {then}
    """


@pytest.mark.parametrize(
    "then", ["ctx.emit('step'); 1 / 0", "self.sample(ctx); 1 / 0", "return Outcome(None, 0)"]
)
def test_memory_is_checked_at_events_dispatches_and_returns(tmp_path, then):
    root = write_toy(tmp_path, hoarding(then), resources={"memory_mb": 256})
    gc.collect()  # An earlier test's garbage, freed during the run, would hide the growth.
    with pytest.raises(WorkflowError, match="memory limit of 256 MB"):
        run_workflow(root, INPUT)


def test_memory_within_the_limit_is_allowed(tmp_path):
    root = write_toy(tmp_path, hoarding("return Outcome(None, 7)"), resources={"memory_mb": 512})
    assert run_workflow(root, INPUT).result.objective == 7


def waiting(step):
    """A classical method, whose errors are otherwise survivable, that takes far too long."""
    return f"""
    def classical_all_zero(self, ctx):
        for _ in range(2000):
            time.sleep(0.01)
            {step}
        sys.exit("never stopped")
    """


def test_on_the_main_thread_the_time_limit_interrupts_any_python(tmp_path):
    root = write_toy(tmp_path, waiting("pass"), resources={"timeout_s": 1})
    with pytest.raises(WorkflowError, match="time limit"):
        run_workflow(root, INPUT)
    assert signal.getsignal(signal.SIGALRM) == signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


def test_on_another_thread_the_time_limit_is_checked_at_events(tmp_path):
    root = write_toy(tmp_path, waiting("ctx.emit('step')"), resources={"timeout_s": 1})
    with ThreadPoolExecutor() as pool, pytest.raises(WorkflowError, match="time limit"):
        pool.submit(run_workflow, root, INPUT).result()


def test_the_callers_alarm_is_left_alone(tmp_path):
    earlier = signal.signal(signal.SIGALRM, print)
    try:
        run_workflow(write_toy(tmp_path), INPUT)
        assert signal.getsignal(signal.SIGALRM) is print
    finally:
        signal.signal(signal.SIGALRM, earlier)


def test_a_run_that_expects_to_overrun_is_refused(tmp_path):
    body = """
    def estimate(self, target):
        return Estimate(qubits=2, circuits_on_target=1, shots_on_target=200, runtime_s=100)
    """
    assert run_workflow(write_toy(tmp_path, body, resources={"timeout_s": 120}), INPUT)
    with pytest.raises(WorkflowError, match="estimated to take 120 s, over the time limit of 119"):
        run_workflow(write_toy(tmp_path, body, resources={"timeout_s": 119}), INPUT)


@pytest.mark.parametrize(
    ("call", "cause"),
    [("bell(), shots=100_001", "100,000"), ("QuantumCircuit(25).tensor(bell())", "26")],
)
def test_shots_and_width_are_limited(tmp_path, call, cause):
    with pytest.raises(WorkflowError, match=cause):
        run_workflow(write_toy(tmp_path, f"def quantum(self, ctx): ctx.backend.run({call})"), INPUT)


def test_methods_run_with_one_native_thread_and_the_caller_keeps_its_own(tmp_path):
    pools = "{'pools': __import__('threadpoolctl').threadpool_info()}"
    root = write_toy(tmp_path, quantum_returning(f"Outcome(None, 0, details={pools})"))
    before = threadpool_info()
    during = run_workflow(root, INPUT).provenance.solver["details"]["pools"]
    assert {pool["num_threads"] for pool in during} == {1}
    assert all(pool in threadpool_info() for pool in before)
