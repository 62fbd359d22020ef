"""Explains why a rerun differs from the saved result: an edit, a limit, software or hardware."""

import hashlib
from collections.abc import Iterator

from qassay._views.base import Json, nested
from qassay.analyses import records
from qassay_wire.limits import LIMIT_CODES

_REQUEST_ECHOES = ("provenance.settings", "provenance.params")


def software_changes(saved: Json, rerun: Json) -> list[str]:
    before, now = saved["provenance"], rerun["provenance"]
    changes = [
        f"{name} {nested(before, 'kernel', name)!s:.40} is now {version}"
        for name, version in now["kernel"].items()
        if version and nested(before, "kernel", name) not in (None, version)
    ]
    if nested(before, "analyses_fingerprint") != now["analyses_fingerprint"]:
        changes.append("qassay's engine has changed")
    elif nested(before, "evidence") is None:
        changes.append("qassay has come to record how it finds the problem")
    return changes


def hardware(message: Json) -> str:
    if nested(message, "provenance", "backend") != "cupy":
        return "the CPU"
    return f"a GPU ({nested(message, 'provenance', 'gpu', 'name')!s:.60})"


def likely_causes(saved: Json, request: Json, rerun: Json, paths: list[str]) -> list[str]:
    """Returns the evident causes of differences at `paths`, or else the only ones that remain."""
    return list(_evident_causes(saved, request, rerun, paths)) or [_remaining_cause(paths)]


def _evident_causes(saved: Json, request: Json, rerun: Json, paths: list[str]) -> Iterator[str]:
    code = nested(request, "source", "code")
    recorded_hash = nested(saved, "provenance", "code_sha256")
    if code and hashlib.sha256(code.encode()).hexdigest() != recorded_hash:
        yield "The file was edited: its script does not match its recorded hash."
        return
    # Another release may have other defaults.
    if any(path.startswith(_REQUEST_ECHOES) for path in paths) and not software_changes(
        saved, rerun
    ):
        yield "The file was edited: its request and its recorded settings or params disagree."
        return
    if "provenance.circuit_sha256" in paths and not code:
        yield "The file was edited: its circuit does not match its recorded hash."
        return
    if "provenance.circuit_sha256" in paths and software_changes(saved, rerun):
        yield (
            "The same script gave another circuit. Other software may read it differently, as "
            "the changelog would say, or the script is not deterministic."
        )
    elif "provenance.circuit_sha256" in paths:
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
    """Returns whether any difference is in an analysis that ran out of time or memory."""
    limited = [
        name
        for name, record in records().items()
        if nested(message, "errors", name, "code") in LIMIT_CODES
        or record.verification.was_cut_short(nested(message, "results", name))
    ]
    return any(path.startswith(f"results.{name}") for name in limited for path in paths)


def _remaining_cause(paths: list[str]) -> str:
    edited = "The file was edited: its circuit, settings, software and backend are the rerun's."
    for name, record in records().items():
        chaotic = tuple(f"results.{name}.{field}" for field in record.verification.chaotic_fields)
        if sum(path.startswith(chaotic) for path in paths) > 1:
            return (
                f"{edited} Or this is another type of processor, whose rounding {name} amplifies."
            )
    return edited
