"""Why a rerun may differ from the saved run."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from qassay._results.verification import Difference
from qassay._verify.matching import Json

LIMIT_CODES = ("wall_limit", "out_of_memory", "runner_busy")

_REQUEST_ECHOES = tuple(f"provenance.{key}" for key in ("settings", "params"))


def read(data: Any, *keys: str) -> Any:
    """Returns a nested value, or None if the data has some other shape."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def software_changes(saved: Json, rerun: Json) -> list[str]:
    before, now = saved["provenance"], rerun["provenance"]
    changes = [
        f"{name} {read(before, 'kernel', name)!s:.40} is now {version}"
        for name, version in now["kernel"].items()
        if version and read(before, "kernel", name) not in (None, version)
    ]
    if read(before, "analyses_fingerprint") != now["analyses_fingerprint"]:
        changes.append("qassay's engine has changed")
    elif read(before, "evidence") is None:
        changes.append("qassay has come to record how it finds the problem")
    return changes


def hardware(message: Json) -> str:
    if read(message, "provenance", "backend") != "cupy":
        return "the CPU"
    return f"a GPU ({read(message, 'provenance', 'gpu', 'name')!s:.60})"


def likely_causes(
    saved: Json, request: Json, rerun: Json, differences: Sequence[Difference]
) -> list[str]:
    """Returns those that the two records show, or else what is left."""
    return list(_evident_causes(saved, request, rerun, [found.path for found in differences])) or [
        _remaining_cause(differences)
    ]


def _evident_causes(saved: Json, request: Json, rerun: Json, paths: list[str]) -> Iterator[str]:
    code = read(request, "source", "code")
    if code and hashlib.sha256(code.encode()).hexdigest() != read(
        saved, "provenance", "code_sha256"
    ):
        yield "The file was edited: its script does not match its recorded hash."
        return
    if any(path.startswith(_REQUEST_ECHOES) for path in paths):
        yield "The file was edited: its request and its recorded settings or params disagree."
        return
    if "provenance.circuit_sha256" in paths and not code:
        yield "The file was edited: its circuit does not match its recorded hash."
        return
    if "provenance.circuit_sha256" in paths:
        yield (
            "The same script built another circuit, so it is not deterministic, or a file sent "
            "with it was edited. Seed every generator that it makes, and use no clock."
        )
    elif "provenance.observable" in paths:
        yield "The observable is another one: it was edited, or the script is not deterministic."
    if _met_limit(saved, paths) or _met_limit(rerun, paths):
        yield (
            "A run was cut short by its time or memory, which depend on the machine. What it did "
            "not reach is neither confirmed nor refuted."
        )
    if changes := software_changes(saved, rerun):
        yield f"The software differs, unless the file was edited: {'; '.join(changes)}."
    if hardware(saved) != hardware(rerun):
        yield f"The backend differs: it ran on {hardware(saved)}, and now on {hardware(rerun)}."


def _met_limit(message: Json, paths: list[str]) -> bool:
    points = read(message, "results", "scaling", "points")
    errors = [(name, read(message, "errors", name)) for name in read(message, "errors")]
    if isinstance(points, list):
        errors += [("scaling", read(point, "error")) for point in points]
    limited = {name for name, error in errors if read(error, "code") in LIMIT_CODES}
    lie = read(message, "results", "lie")
    if read(lie, "reason") in ("time_budget", "memory_limit") or "time budget" in str(
        read(lie, "prediction_note")
    ):
        limited.add("lie")
    return any(path.startswith(f"results.{name}") for name in limited for path in paths)


def _remaining_cause(differences: Sequence[Difference]) -> str:
    edited = "The file was edited: its circuit, settings, software and backend are the rerun's."
    if sum(found.path.startswith("results.training.curves") for found in differences) > 1:
        return f"{edited} Or this is another type of processor, whose rounding training amplifies."
    return edited
