"""Limits the system calls that this process can make. Linux only.

Whatever is not listed fails with EPERM. The list does not lean on any Landlock feature
beyond ABI 1, so an older kernel is as safe as a new one.
"""

import contextlib
import ctypes
import errno
import fcntl
import functools
import mmap
import os
import socket
import struct
import tempfile
import termios
from collections.abc import Iterator

from qassay_server.linux import LIBC

_ALLOWED = """
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 lseek sendfile
    close dup dup2 dup3 pipe pipe2 eventfd2 fsync fdatasync ftruncate fadvise64
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2
    readlink readlinkat getdents getdents64 getcwd chdir fchdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2
    brk munmap mremap mprotect msync mincore mbind get_mempolicy
    futex set_robust_list set_tid_address rseq membarrier sched_yield sched_getaffinity getcpu
    sched_getparam sched_getscheduler sched_get_priority_max sched_get_priority_min
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait
    sendto recvfrom getsockname getpeername getsockopt shutdown
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait
    sigaltstack restart_syscall alarm getitimer setitimer pause
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage
    getpid getppid gettid getuid geteuid getgid getegid getgroups getresuid getresgid
    getrlimit getrandom uname sysinfo exit exit_group
"""
# Calls that do nothing, and the error number that they return.
_ANSWERED = {
    # Their arguments lie in memory, where a filter cannot look. libc falls back to older calls.
    **dict.fromkeys(("clone3", "openat2"), errno.ENOSYS),
    # Landlock does not guard a file's metadata. With these answers, shutil's copies still work.
    **dict.fromkeys(("chmod", "fchmod", "fchmodat"), 0),
    **dict.fromkeys(("listxattr", "llistxattr"), errno.ENOTSUP),
    # Nor does it guard locks, which could hold up other processes on any readable file. A script
    # has its scratch folder to itself, so HDF5 and SQLite lose nothing if their locks are not real.
    "flock": 0,
    # A solver that cannot pin its threads, as CPLEX does, may say only that it found no solution.
    "sched_setaffinity": 0,
}
_LOCK_COMMANDS = ("SETLK", "SETLKW", "OFD_SETLK", "OFD_SETLKW")

# Stands for the process id, which is not known until after the fork.
_OWN_PID = 0x7EADBEE7
_INT = 0xFFFFFFFF
# VM, FS, FILES, SIGHAND and THREAD: one table of open files, which the server can watch.
_THREAD_FLAGS = 0x10F00
_NAMESPACE_FLAGS = 0x7E020000
_SOCKET_TYPE = 0xF
_PR_SET_NAME, _PR_GET_NAME, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 15, 16, 22, 38
_SECCOMP_MODE_FILTER = 2
_BINARY_TREE = 2
_INSTRUCTION_BYTES = 8

_Test = tuple[int, int, int]  # The argument's position, a mask, and the masked value.


def _conditions() -> Iterator[tuple[str, list[_Test]]]:
    """Yields calls that are allowed when all their tests pass."""
    yield "clone", [(0, _THREAD_FLAGS | _NAMESPACE_FLAGS, _THREAD_FLAGS)]
    # Shared anonymous memory stays allocated when most of it is unmapped, beyond RLIMIT_AS's count.
    for flag in (mmap.MAP_SHARED, mmap.MAP_ANONYMOUS):
        yield "mmap", [(3, flag, 0)]
    for call in ("kill", "tgkill"):
        yield call, [(0, _INT, _OWN_PID)]
    for pid in (0, _OWN_PID):
        yield "prlimit64", [(0, _INT, pid)]
    # asyncio wakes itself through a pair. Unlike a datagram socket, a stream cannot be re-aimed.
    yield "socketpair", [(0, _INT, socket.AF_UNIX), (1, _SOCKET_TYPE, socket.SOCK_STREAM)]
    # Before ABI 3, Landlock lets O_TRUNC empty any file that is not opened for writing.
    for call, flags in (("open", 1), ("openat", 2)):
        yield call, [(flags, os.O_ACCMODE | os.O_TRUNC, os.O_RDONLY)]
        yield call, [(flags, os.O_ACCMODE, os.O_WRONLY)]
        yield call, [(flags, os.O_ACCMODE, os.O_RDWR)]
    # Not F_SETOWN or FIOSETOWN, which have the kernel signal another process.
    for name in ("DUPFD", "DUPFD_CLOEXEC", "GETFD", "SETFD", "GETFL", "SETFL", "GETLK"):
        yield "fcntl", [(1, _INT, getattr(fcntl, f"F_{name}"))]
    for request in (termios.FIONBIO, termios.FIONREAD, termios.FIOCLEX, termios.FIONCLEX):
        yield "ioctl", [(1, _INT, request)]
    for option in (_PR_SET_NAME, _PR_GET_NAME):
        yield "prctl", [(0, _INT, option)]
    # The ordinary advice is below 32; above it lie calls that poison memory.
    yield "madvise", [(2, _INT & ~31, 0)]


@functools.cache
def compile_filter() -> bytes | None:
    """Returns the filter as a BPF program, or None if the system has no libseccomp."""
    try:
        import pyseccomp
    except (ImportError, OSError, RuntimeError):
        return None
    rules = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    rules.set_attr(pyseccomp.Attr.ACT_BADARCH, pyseccomp.KILL_PROCESS)
    # As it loads a filter, the kernel runs it for every call's number. A tree makes that quick.
    with contextlib.suppress(OSError):  # It needs libseccomp 2.5.
        rules.set_attr(pyseccomp.Attr.CTL_OPTIMIZE, _BINARY_TREE)

    def add(action: int, call: str, tests: list[_Test]) -> None:
        # An old libseccomp does not know the newest calls, which then stay refused.
        if pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, call) != -1:
            checks = (pyseccomp.Arg(at, pyseccomp.MASKED_EQ, mask, to) for at, mask, to in tests)
            rules.add_rule(action, call, *checks)

    for call in _ALLOWED.split():
        add(pyseccomp.ALLOW, call, [])
    for call, tests in _conditions():
        add(pyseccomp.ALLOW, call, tests)
    for call, number in _ANSWERED.items():
        add(pyseccomp.ERRNO(number), call, [])
    for name in _LOCK_COMMANDS:
        add(pyseccomp.ERRNO(0), "fcntl", [(1, _INT, getattr(fcntl, f"F_{name}"))])
    # Setting given times does nothing either. `touch` gives none, and must fail to go on to create.
    rules.add_rule(pyseccomp.ERRNO(0), "utimensat", pyseccomp.Arg(2, pyseccomp.NE, 0))
    with tempfile.TemporaryFile() as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def restrict_calls(program: bytes) -> None:
    """Applies a compiled filter to this thread and all that it starts.

    Raises:
        OSError: The kernel refused.
    """
    program = program.replace(struct.pack("=I", _OWN_PID), struct.pack("=I", os.getpid()))
    header = _Program(len(program) // _INSTRUCTION_BYTES, program)
    for arguments in (
        (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
        (_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, ctypes.addressof(header), 0, 0),
    ):
        if LIBC.prctl(*map(ctypes.c_ulong, arguments)) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
