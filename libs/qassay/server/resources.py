"""How much of the machine this process may use. Containers hide that from the usual calls."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Returns how many cores can be kept busy, given CPU affinity and any cgroup quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    counts = [cores or 1]
    for group in _groups("cpu"):
        match _words(group, "cpu.max") or _words(group, "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota.isdigit():
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def available_memory() -> int:
    """Returns the bytes that can still be allocated, given free memory and any cgroup limit."""
    import psutil

    amounts = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        match _words(group, "memory.max", "memory.current") or _words(
            group, "memory.limit_in_bytes", "memory.usage_in_bytes"
        ):
            case [limit, used] if limit.isdigit():
                words = _words(group, "memory.stat")
                stat = dict(zip(words[::2], words[1::2], strict=True))
                # Use includes cached files, which the kernel drops before it kills anything.
                cache = stat.get("total_inactive_file", stat.get("inactive_file", "0"))
                amounts.append(int(limit) - int(used) + int(cache))
    return max(0, min(amounts))


def _groups(controller: str) -> Iterator[Path]:
    """Yields this process's cgroup and its ancestors, under version 1 or 2."""
    for line in _words(_MEMBERSHIP.parent, _MEMBERSHIP.name):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            mount = _MOUNT / controller if controllers else _MOUNT
            group = Path(path.lstrip("/"))
            yield from (mount / part for part in (group, *group.parents))


def _words(folder: Path, *names: str) -> list[str]:
    try:
        return [word for name in names for word in (folder / name).read_text().split()]
    except OSError:
        return []
