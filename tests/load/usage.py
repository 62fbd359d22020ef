"""What a server costs, with all the processes under it."""

import contextlib

import psutil


def cpu_seconds(pid: int) -> float:
    """Returns the CPU time of a process tree, with that of the workers that have been reaped."""
    while True:
        before = _tree(pid)
        try:
            times = [process.cpu_times() for process in before]
        except psutil.NoSuchProcess:
            continue
        # A worker that is reaped meanwhile would count twice, or not at all.
        if _tree(pid) == before:
            return sum(t.user + t.system + t.children_user + t.children_system for t in times)


def mebibytes(pid: int) -> float:
    """Returns a process tree's memory, in which pages that forks share count once."""
    total = 0
    for process in _tree(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total / 2**20


def _tree(pid: int) -> set[psutil.Process]:
    return {psutil.Process(pid), *psutil.Process(pid).children(recursive=True)}
