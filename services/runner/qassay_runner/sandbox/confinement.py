"""Confines this process for good: limits its resources, its files and its system calls."""

import ctypes
import io
import os
import resource
import signal
import socket
import struct
import sys
from collections.abc import Callable

from qassay.v1.runner_pb2 import GetIsolationResponse
from qassay_runner.sandbox.task import SandboxTask
from qassay_server.linux import LIBC

# Not `sys.platform` in place, so that a type checker on any system checks both branches.
_IS_LINUX = sys.platform == "linux"
if _IS_LINUX:
    from qassay_runner.sandbox import landlock, seccomp

_OPEN_FILES = 256
_ALL_PAGES, _DATA_PAGES = 0, 5  # Columns of /proc/self/statm.
_CAPABILITY_VERSION_3 = 0x20080522
_CAPABILITY_BYTES = 24
_NO_LANDLOCK = (
    "Landlock is not in force, so scripts can read and change this user's files; "
    "it needs Linux 5.13 or later with Landlock enabled."
)
_NO_SECCOMP = (
    "Seccomp is not in force, so scripts can use the network and start processes; "
    "it needs Linux and the libseccomp2 package."
)


def prepare() -> None:
    """Does in the zygote, once, the part that is the same for every child."""
    # Python ignores this signal. Dying of it is how the server learns which limit was met.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    if _IS_LINUX:
        _ = LIBC.capset, LIBC.prctl, LIBC.syscall  # Each is looked up on first use.
        landlock.library_grants()
        landlock.guarded_rights(None)
        seccomp.compile_filter()
    # Libraries look for configuration in the working directory as they load.
    os.chdir("/")


def confine(task: SandboxTask) -> GetIsolationResponse:
    """Confines this single-threaded process, and returns the guards that were seen to work.

    Raises:
        RuntimeError: The task has something to run, and those are not the guards that it names.
    """
    isolation = GetIsolationResponse()
    _limit_resources(task)
    if _IS_LINUX:
        _drop_capabilities()
        isolation.landlock_abi = _restrict_files(task)
        isolation.seccomp = _restrict_calls()
    if not isolation.landlock_abi:
        isolation.warnings.append(_NO_LANDLOCK)
    if not isolation.seccomp:
        isolation.warnings.append(_NO_SECCOMP)
    if task.request and [isolation.landlock_abi, isolation.seccomp] != task.guards:
        raise RuntimeError("A guard that worked when the runner started has failed.")
    return isolation


def limit_data(extra_bytes: int) -> None:
    """Caps what an unconfined driver may allocate. Unlike RLIMIT_AS, this leaves CUDA working."""
    if _IS_LINUX:
        _lower_limit(resource.RLIMIT_DATA, _memory_in_use(_DATA_PAGES) + extra_bytes)


def _restrict_files(task: SandboxTask) -> int:
    try:
        abi = landlock.restrict_files(task.scratch, task.read_paths, task.landlock_max_abi)
    except OSError:
        return 0
    return abi if _is_refused(lambda: os.close(os.open("/", os.O_RDONLY))) else 0


def _restrict_calls() -> bool:
    if not (program := seccomp.compile_filter()):
        return False
    try:
        seccomp.restrict_calls(program)
    except OSError:
        return False
    return _is_refused(lambda: socket.socket(socket.AF_UNIX).close())


def _is_refused(attempt: Callable[[], None]) -> bool:
    try:
        attempt()
    except PermissionError:
        return True
    return False


def _limit_resources(task: SandboxTask) -> None:
    limits = {
        resource.RLIMIT_FSIZE: task.file_bytes,
        resource.RLIMIT_NOFILE: _OPEN_FILES,
        # Unlike 0, a limit of 1 also keeps a dump from being piped to the system's collector.
        resource.RLIMIT_CORE: 1 if _IS_LINUX else 0,
    }
    if _IS_LINUX:
        limits[resource.RLIMIT_AS] = _memory_in_use(_ALL_PAGES) + task.memory_bytes
    for kind, limit in limits.items():
        _lower_limit(kind, limit)
    if task.cpu_seconds:
        # SIGXCPU says which limit was met. A child that catches it is killed a second later.
        _lower_limit(resource.RLIMIT_CPU, task.cpu_seconds, grace=1)


def _memory_in_use(column: int) -> int:
    with io.FileIO("/proc/self/statm") as file:
        return int(file.read().split()[column]) * resource.getpagesize()


def _lower_limit(kind: int, limit: int, grace: int = 0) -> None:
    _, ceiling = resource.getrlimit(kind)
    hard = limit + grace if ceiling == resource.RLIM_INFINITY else min(limit + grace, ceiling)
    resource.setrlimit(kind, (min(limit, hard), hard))


def _drop_capabilities() -> None:
    if LIBC.capset(struct.pack("=Ii", _CAPABILITY_VERSION_3, 0), bytes(_CAPABILITY_BYTES)) != 0:
        raise OSError(ctypes.get_errno(), "Capabilities could not be dropped.")
