"""The simulators' threads, and their predicted time."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from qassay_server.resources import usable_cores
from qsolve import sim
from qsolve.backends import get_backend


@pytest.mark.parametrize(("setting", "threads"), [("3", 3), ("0", None), ("-2", None), ("x", None)])
def test_sim_threads_follows_a_positive_setting(monkeypatch, setting, threads):
    monkeypatch.setenv("QSOLVE_SIM_THREADS", setting)
    assert sim.sim_threads() == (threads or usable_cores())


def test_simulator_threads_lifts_the_openmp_limit_for_a_while(monkeypatch):
    def limits():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}

    monkeypatch.setenv("QSOLVE_SIM_THREADS", "3")
    get_backend("sim-cpu")
    with threadpool_limits(1):
        with sim.simulator_threads():
            assert limits() == {3}
        assert limits() == {1}


@pytest.mark.parametrize(("qubits", "speedup"), [(14, 1), (15, 3.1)])
def test_threads_shorten_the_predicted_time_from_15_qubits(qubits, speedup):
    expected = 2 * (1.8e-9 * 100 * 2**qubits / speedup + 0.012 + 0.002)
    assert sim.statevector_seconds(qubits, 100, 2, 1000, threads=4) == pytest.approx(expected)
