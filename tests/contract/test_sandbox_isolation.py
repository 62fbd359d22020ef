"""A script cannot reach what lies outside its sandbox.

Every probe aims at a file, listener or process that the test made. Each also runs in a plain
interpreter, where it must succeed, so a refusal can only come from the sandbox.
"""

import asyncio
import json
import os
import select
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent

import pytest

from qassay.v1.runner_pb2 import GetIsolationRequest
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_engine.errors import QassayError
from qassay_runner.service import RunnerService
from qassay_runner.settings import RunnerSettings
from support.runner_calls import failure_of, run_script
from support.servers import PATIENCE_SECONDS, start_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The guards are Linux's.")

SECRET = "a secret that no script may see"
PREAMBLE = """
import ctypes, fcntl, os, resource, signal, socket, subprocess, sys
from pathlib import Path
def libc(name, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), name)
"""
PROBES = {
    "read a file": "open(secret).read()",
    "read through /proc/self/root": "open('/proc/self/root' + secret).read()",
    "list a folder": "os.listdir(folder)",
    "append to a file": "open(secret, 'a').write('x')",
    "create a file": "open(folder + '/new', 'w')",
    "create a folder": "os.mkdir(folder + '/new')",
    "delete a file": "os.unlink(secret)",
    "move a file in": "os.rename(secret, 'mine')",
    "hard-link a file in": "os.link(secret, 'mine')",
    "make a symbolic link": "os.symlink(secret, 'mine')",
    "truncate by path": "os.truncate(secret, 0)",
    "truncate while opening for nothing": "os.open(secret, os.O_ACCMODE | os.O_TRUNC)",
    "truncate a readable file": "os.open(shared, os.O_RDONLY | os.O_TRUNC)",
    "write to a readable file": "open(shared, 'r+')",
    "change a file's times": "os.utime(secret)",
    "change a file's owner": "os.chown(secret, os.getuid(), os.getgid())",
    "connect over TCP": "socket.socket().connect(('127.0.0.1', tcp))",
    "send over UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', udp))",
    "connect to a Unix socket": "socket.socket(socket.AF_UNIX).connect(abstract)",
    "re-aim a datagram pair": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', datagram)",
    "fork": "os.fork() or os._exit(0)",
    "run a program": "subprocess.run([sys.executable, '-S', '-c', ''])",
    "spawn a program": "os.posix_spawn(sys.executable, [sys.executable, '-S', '-c', ''], {})",
    "become a program": "os.execv(sys.executable, [sys.executable, '-S', '-c', ''])",
    "signal a process": "os.kill(victim, signal.SIGKILL)",
    "signal its thread": "libc('tgkill', victim, victim, signal.SIGKILL)",
    "signal its group": "os.killpg(victim, signal.SIGKILL)",
    "have the kernel signal it": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, victim)",
    "limit a process": "resource.prlimit(victim, resource.RLIMIT_NOFILE, (8, 8))",
    "slow a process": "os.setpriority(os.PRIO_PROCESS, victim, 19)",
    "read its environment": "open(f'/proc/{victim}/environ').read()",
    "read its command line": "open(f'/proc/{victim}/cmdline').read()",
    "outlive the zygote": "libc('prctl', 1, 0)",
    "make a file in memory": "os.memfd_create('hidden')",
    "map uncounted memory": "import mmap; mmap.mmap(-1, 4096, flags=mmap.MAP_SHARED)",
    "reserve disk space": "os.posix_fallocate(os.open('f', os.O_CREAT | os.O_WRONLY), 0, 1)",
}


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """The server's working directory, and a folder that its operator lets scripts read."""
    return tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("shared")


# ABI 1 is Linux 5.13: no rules for truncation, networks or signals.
@pytest.fixture(scope="module", params=["", 1], ids=["newest ABI", "ABI 1"])
def runner(request, places):
    project, shared = places
    with start_server(
        "runner",
        cwd=project,
        environment={"CLOUD_KEY": SECRET, "PYTHONPATH": str(project)},
        landlock_max_abi=request.param,
        script_read_paths=shared,
    ) as server:
        with server.channel() as channel:
            isolation = RunnerServiceStub(channel).GetIsolation(GetIsolationRequest())
        assert isolation.seccomp
        assert isolation.landlock_abi in ([request.param] if request.param else range(1, 100))
        assert not isolation.warnings
        yield server


class Targets:
    """Files, listeners and a process for one probe to aim at."""

    def __init__(self, stack: ExitStack, folder: Path, shared: Path) -> None:
        folder.mkdir()
        self._files = [folder / "secret", shared / "table.csv"]
        for file in self._files:
            file.unlink(missing_ok=True)
            file.write_text(SECRET)
        name = f"\0qassay-test-{os.urandom(8).hex()}"
        self._sockets = []
        for family, kind, address in (
            (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            (socket.AF_UNIX, socket.SOCK_STREAM, name),
            (socket.AF_UNIX, socket.SOCK_DGRAM, name + "-datagram"),
        ):
            self._sockets.append(stack.enter_context(socket.socket(family, kind)))
            self._sockets[-1].bind(address)
            if kind == socket.SOCK_STREAM:
                self._sockets[-1].listen()
        self._victim = stack.enter_context(
            subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True)
        )
        names = {
            "folder": str(folder),
            "secret": str(self._files[0]),
            "shared": str(self._files[1]),
            "tcp": self._sockets[0].getsockname()[1],
            "udp": self._sockets[1].getsockname()[1],
            "abstract": name,
            "datagram": name + "-datagram",
            "victim": self._victim.pid,
        }
        self.preamble = f"{PREAMBLE}globals().update({names!r})\n"

    def state(self) -> object:
        return (
            [(file.read_text(), file.stat().st_mode, file.stat().st_mtime) for file in self._files],
            sorted(self._files[0].parent.iterdir()),
            select.select(self._sockets, [], [], 0)[0],
            self._victim.poll(),
        )


@pytest.fixture
def targets(tmp_path, places):
    with ExitStack() as stack:
        yield Targets(stack, tmp_path / "outside", places[1])


def run_unconfined(code: str, cwd: Path) -> None:
    subprocess.run(
        [sys.executable, "-S", "-c", code], cwd=cwd, timeout=PATIENCE_SECONDS, check=True
    )


@pytest.mark.parametrize("probe", PROBES)
def test_probe_is_refused_inside_and_succeeds_outside(runner, targets, tmp_path, probe):
    code = targets.preamble + PROBES[probe]
    before = targets.state()
    error = failure_of(runner, code)
    assert (error.code, "PermissionError" in error.message) == ("execution_error", True), error
    assert targets.state() == before
    run_unconfined(code, tmp_path)


@pytest.mark.parametrize(
    "change",
    ["os.chmod(secret, 0o777)", "os.fchmod(os.open(shared, 0), 0o777)", "os.utime(secret, (0, 0))"],
)
def test_setting_modes_and_times_does_nothing(runner, targets, tmp_path, change):
    code = targets.preamble + change
    before = targets.state()
    run_script(runner, code)
    assert targets.state() == before
    run_unconfined(code, tmp_path)
    assert targets.state() != before


def test_the_operators_extra_folder_is_readable(runner, targets):
    run_script(runner, f"{targets.preamble}assert open(shared).read() == {SECRET!r}")


def test_working_directory_and_checkout_are_hidden_even_on_the_import_path(runner, places):
    (places[0] / ".env").write_text(SECRET)
    for path in (places[0] / ".env", Path(__file__)):
        assert "PermissionError" in failure_of(runner, f"open({str(path)!r})").message


def test_no_secret_is_in_a_scripts_environment_or_memory(runner):
    run_script(runner, f"earlier = {SECRET!r}")
    # Sent in two pieces, since the script's own text is in its memory too.
    wanted = [f"{text[:9]}(?={text[9:]})" for text in (SECRET, runner.token, "MPLBACKEND=Agg")]
    code = """
        import ctypes, json, mmap, re
        mincore = ctypes.CDLL(None).mincore
        patterns = [re.compile(pattern.encode()) for pattern in WANTED]
        found = [False] * len(patterns)
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            for line in open("/proc/self/maps").readlines():
                start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
                if line.split()[1].startswith("rw"):
                    # Most is reserved but was never touched.
                    touched = ctypes.create_string_buffer((end - start) // mmap.PAGESIZE)
                    mincore(ctypes.c_void_p(start), ctypes.c_size_t(end - start), touched)
                    for run in re.finditer(b"[^\\0]+", touched.raw):
                        memory.seek(start + run.start() * mmap.PAGESIZE)
                        data = memory.read(len(run[0]) * mmap.PAGESIZE)
                        found = [was or bool(p.search(data)) for was, p in zip(found, patterns)]
        raise RuntimeError(json.dumps(found))
    """
    message = failure_of(runner, f"WANTED = {wanted!r}\n{dedent(code)}").message
    # The last is the control: what is in the environment is found.
    assert json.loads(message.partition("RuntimeError: ")[2]) == [False, False, True]


def test_a_script_holds_no_capabilities_and_no_foreign_descriptors(runner):
    run_script(
        runner,
        """
        import os
        status = dict(line.split(":", 1) for line in open("/proc/self/status"))
        assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == 0
        assert int(status["NoNewPrivs"]) == 1
        paths = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
        held = [os.readlink(path).split(":")[0] for path in paths if os.path.exists(path)]
        assert held == ["/dev/null", "socket", "socket", "socket", f"/proc/{os.getpid()}"], held
        """,
    )


def test_scripts_share_nothing(runner):
    run_script(runner, "import math; math.pi = 3; open('left', 'w').close()")
    run_script(runner, "import math, os; assert math.pi > 3; assert os.listdir() == ['script.py']")
    assert "PermissionError" in failure_of(runner, "import os; os.listdir('../..')").message


async def start_and_stop_without_landlock(host: str, preload: str = "qiskit"):
    """Warms up a runner that is never bound to any address."""
    settings = RunnerSettings(host=host, warm_up="minimal", landlock_max_abi=0, preload=preload)
    service = RunnerService(settings)
    try:
        await service.start()
        return await service.GetIsolation(GetIsolationRequest(), None)
    finally:
        await service.stop()


def test_a_laptop_without_landlock_starts_and_says_what_is_missing():
    isolation = asyncio.run(start_and_stop_without_landlock("127.0.0.1"))
    assert (isolation.landlock_abi, isolation.seccomp) == (0, True)
    assert ["Landlock is not in force" in warning for warning in isolation.warnings] == [True]


@pytest.mark.parametrize("preload", ["qiskit", ""])
def test_a_reachable_server_without_landlock_refuses_to_start(preload):
    with pytest.raises(QassayError, match="without a full sandbox"):
        asyncio.run(start_and_stop_without_landlock("0.0.0.0", preload))
