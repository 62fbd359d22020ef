"""Prints what became of a scenario's requests."""

from collections import Counter

from locust.stats import RequestStats, StatsEntry

_OUTCOMES = ("right", "refused", "wrong", "error")
_FAULTS_SHOWN = 10


def print_report(stats: RequestStats, seconds: float, cpu_seconds: float | None) -> bool:
    """Returns whether some answers were right, and none was wrong or an error."""
    titles = (*_OUTCOMES, "right/s", "p50 ms", "p95 ms", "p99 ms")
    print(f"{'':20}" + "".join(f"{title:>9}" for title in titles))
    entries = [entry for entry in stats.entries.values() if entry.num_requests]
    for name in sorted({entry.name for entry in entries}):
        _print_row(name, [entry for entry in entries if entry.name == name], seconds)
    counts = _print_row("all", entries, seconds)
    if counts["refused"]:
        print(
            "Refusals took {} ms at p50, {} at p95, {} at p99.".format(*_times(entries, "refused"))
        )
    if cpu_seconds is None:
        print("The server's CPU time was not measured.")
    elif counts["right"]:
        each = cpu_seconds / counts["right"]
        print(f"Server: {each:.4f} CPU seconds per request, so {1 / each:.1f} a second per core.")
    for error in list(stats.errors.values())[:_FAULTS_SHOWN]:
        print(f"FAILED: {error.occurrences} {error.method} in {error.name}: {error.error!r:.500}")
    if not counts["right"]:
        print("FAILED: no answer was right.")
    return bool(counts["right"]) and not stats.errors


def _print_row(name: str, entries: list[StatsEntry], seconds: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    for entry in entries:
        counts[entry.method] += entry.num_requests
    timing = ["-"] * 4
    if counts["right"] and seconds:
        timing = [f"{counts['right'] / seconds:.2f}", *_times(entries, "right")]
    cells = [*(counts[outcome] for outcome in _OUTCOMES), *timing]
    print(f"{name:20}" + "".join(f"{cell:>9}" for cell in cells))
    return counts


def _times(entries: list[StatsEntry], outcome: str) -> list[int]:
    together = StatsEntry(None, "", outcome)
    for entry in entries:
        if entry.method == outcome:
            together.extend(entry)
    return [round(together.get_response_time_percentile(share)) for share in (0.5, 0.95, 0.99)]
