"""How long a local simulation takes, and how many threads it may use."""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

from qsolve._cgroups import usable_cores
from qsolve._threads import thread_pools

__all__ = [
    "RUN_OVERHEAD_S",
    "S_PER_CIRCUIT",
    "S_PER_GATE_AMPLITUDE",
    "S_PER_SHOT",
    "S_PER_TRANSPILE",
    "sim_threads",
    "simulator_threads",
    "statevector_seconds",
]

S_PER_GATE_AMPLITUDE = 1.8e-9
S_PER_CIRCUIT = 0.012
S_PER_SHOT = 2e-6
S_PER_TRANSPILE = 0.15
RUN_OVERHEAD_S = 20.0

_THREADED_FROM_QUBITS = 15
_THREAD_EFFICIENCY = 0.7


def sim_threads() -> int:
    """Returns `QSOLVE_SIM_THREADS` if it is a positive integer, else the usable cores.

    Those are the cores that this process may run on, as far as its container's CPU quota allows.
    """
    setting = os.environ.get("QSOLVE_SIM_THREADS", "").strip()
    if setting.isdecimal() and int(setting) > 0:
        return int(setting)
    return _usable_cores_during(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _usable_cores_during(second: int) -> int:
    """Reading the quota takes as long as a small circuit, so it is read once a second."""
    return usable_cores()


@contextmanager
def simulator_threads() -> Iterator[None]:
    """Lets OpenMP use `sim_threads()` threads, where a run otherwise allows it one."""
    with thread_pools().select(user_api="openmp").limit(limits=sim_threads()):
        yield


def statevector_seconds(
    qubits: int, gates: float, circuits: float = 1, shots: float = 0, threads: int | None = None
) -> float:
    """Returns the predicted seconds to simulate circuits of this size.

    Args:
        qubits: Each circuit's width.
        gates: Each circuit's gate count.
        circuits: How many there are.
        shots: The shots of each.
        threads: By default `sim_threads()`. They help from 15 qubits up.

    Examples:
        >>> round(statevector_seconds(20, 1000, threads=1), 3)
        1.899
    """
    work = S_PER_GATE_AMPLITUDE * gates * 2.0**qubits
    if qubits >= _THREADED_FROM_QUBITS:
        work /= 1 + _THREAD_EFFICIENCY * ((threads or sim_threads()) - 1)
    return circuits * (work + S_PER_CIRCUIT + S_PER_SHOT * shots)
