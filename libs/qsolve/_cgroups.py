"""Reads a container's CPU and memory limits, under cgroup version 1 or 2."""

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
    for group in cgroups("cpu"):
        match read_words(group, "cpu.max") or read_words(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        ):
            case [quota, period] if quota.isdigit():
                counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def cgroups(controller: str) -> Iterator[Path]:
    """Yields the folders of this process's cgroup and of its ancestors."""
    for line in read_words(_MEMBERSHIP.parent, _MEMBERSHIP.name):
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            # Controllers that share a mount, such as `cpu,cpuacct`, do not always have a link each.
            mounts = {_MOUNT / controller, _MOUNT / controllers} if controllers else {_MOUNT}
            group = Path(path.lstrip("/"))
            yield from (mount / part for mount in mounts for part in (group, *group.parents))


def read_words(folder: Path, *names: str) -> list[str]:
    """Returns the words of these files, or none if any cannot be read."""
    try:
        return [word for name in names for word in (folder / name).read_text().split()]
    except OSError:
        return []
