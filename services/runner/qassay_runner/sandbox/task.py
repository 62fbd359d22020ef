"""The task that the server sends to a sandbox: what to run, and how to confine itself first."""

from typing import NamedTuple


class SandboxTask(NamedTuple):
    """One child's work and limits.

    Attributes:
        subject: What it runs: a `script`, a `candidate`, an editor's `program` and so on.
        scratch: The empty folder that it may write in.
        seconds: The wall time after which it is killed.
        cpu_seconds: The CPU time that it may use, or None if only wall time counts.
        memory_bytes: The address space that it may add.
        file_bytes: The size of the largest file that it may write.
        read_paths: What it may read beyond Python and the system's libraries.
        landlock_max_abi: The newest Landlock ABI to use, or None for the kernel's.
        guards: The Landlock ABI and seccomp state without which it must not run a script.
        request: What to run, serialized. If empty, it only reports its isolation.
    """

    subject: str
    scratch: str
    seconds: float
    cpu_seconds: int | None
    memory_bytes: int
    file_bytes: int
    read_paths: list[str]
    landlock_max_abi: int | None
    guards: list[int]
    request: bytes
