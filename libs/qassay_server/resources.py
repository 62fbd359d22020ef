"""How much of the machine this process may use. Containers hide that from the usual calls."""

from qsolve.host.files import groups, usable_cores, words

__all__ = ["available_memory", "usable_cores"]


def available_memory() -> int:
    """Returns the bytes that can still be allocated, given free memory and any cgroup limit."""
    import psutil

    amounts = [psutil.virtual_memory().available]
    for group in groups("memory"):
        match words(group, "memory.max", "memory.current") or words(
            group, "memory.limit_in_bytes", "memory.usage_in_bytes"
        ):
            case [limit, used] if limit.isdigit():
                entries = words(group, "memory.stat")
                stat = dict(zip(entries[::2], entries[1::2], strict=True))
                # Use includes cached files, which the kernel drops before it kills anything.
                cache = stat.get("total_inactive_file", stat.get("inactive_file", "0"))
                amounts.append(int(limit) - int(used) + int(cache))
    return max(0, min(amounts))
