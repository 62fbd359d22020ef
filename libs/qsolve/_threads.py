"""Limits the thread pools of native libraries, such as OpenMP and BLAS."""

import functools
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

from qsolve._cgroups import usable_cores

_POOL_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limits native thread pools to one thread, which fixes summation order.

    A library that is first imported meanwhile reads the limit from the environment, and keeps it.
    """
    with _variables(dict.fromkeys(_POOL_VARIABLES, "1")), thread_pools().limit(limits=1):
        yield


@contextmanager
def loading_within_quota() -> Iterator[None]:
    """Limits an OpenMP library that is first imported in this block to the usable cores.

    It would otherwise start a thread for each of the host's cores, whatever a container's CPU
    quota. A limit that is set later holds only for the thread that sets it.
    """
    with _variables({"OMP_NUM_THREADS": os.getenv("OMP_NUM_THREADS") or str(usable_cores())}):
        yield


@contextmanager
def _variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def thread_pools() -> ThreadpoolController:
    """Returns the pools of the libraries that are loaded now."""
    return _find_pools(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _find_pools(module_count: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import brings a new one."""
    return ThreadpoolController()
