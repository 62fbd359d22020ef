"""Finds the cores and memory that this process may use, within any container's limits."""

from qsolve.host.files import cgroups, read_words, usable_cores

__all__ = ["available_memory", "usable_cores"]


def available_memory() -> int:
    """Returns the bytes that can still be allocated, given free memory and any cgroup limit."""
    import psutil

    amounts = [psutil.virtual_memory().available]
    for group in cgroups("memory"):
        match read_words(group, "memory.max", "memory.current") or read_words(
            group, "memory.limit_in_bytes", "memory.usage_in_bytes"
        ):
            case [limit, used] if limit.isdigit():
                entries = read_words(group, "memory.stat")
                stat = dict(zip(entries[::2], entries[1::2], strict=True))
                # Use includes cached files, which the kernel drops before it kills anything.
                cache = stat.get("total_inactive_file", stat.get("inactive_file", "0"))
                amounts.append(int(limit) - int(used) + int(cache))
    return max(0, min(amounts))
