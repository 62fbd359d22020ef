"""Compares a saved `trainability_result` with its rerun, value by value.

The saved side may have been edited into any shape. Tolerances come only from the rerun.
"""

import math
import sys
from typing import Any, TypeAlias

from qassay._results.verification import RELATIVE_TOLERANCE, Difference
from qassay._views.base import Json
from qassay.analyses import records
from qassay.analyses.record import UNIT_ROUNDING, ComparedNumber
from qassay_engine.observable import parse_observable
from qassay_wire.observables import shown_terms

_Path: TypeAlias = tuple[str | int, ...]

MISSING = "(missing)"

# They say where and when a job ran, which a rerun cannot confirm.
_CIRCUMSTANCES = {
    ("job_id",),
    ("elapsed_ms",),
    *(("provenance", key) for key in ("created_at", "kernel", "analyses_fingerprint")),
    *(("provenance", key) for key in ("backend", "gpu")),
    # A script may draw this without a seed, and no number depends on it.
    *(("provenance", key) for key in ("starting_point", "starting_point_order")),
    ("provenance", "unopened_files"),
    # They tell how far the script got in its time. Those that a verdict rests on are premises too.
    ("provenance", "assumptions"),
}
# A simulation's statement gives its time.
_TIMED = {"elapsed_ms", "statement"}
_RULES = [record.verification for record in records().values()]
# The keys of these are data, so a new release adds none.
_MAPS = {"results", "errors", "params", *(key for rules in _RULES for key in rules.maps)}
_CONCLUSIONS = {"code_sha256", *(key for rules in _RULES for key in rules.conclusions)}
# The first format has these, so a file that lacks one has lost it.
_NEVER_NEW = {"finding", "verdict", "variance_mean", "code_sha256", "warnings", "fits", "points"}


class MessageMatch:
    """What comparing two messages found.

    Args:
        other_software: Whether the two ran on different releases, so that fields may be new.
        other_backend: Whether a GPU ran any part of either.

    Attributes:
        new_fields: The fields that only the rerun has.
    """

    def __init__(
        self, saved: Json, rerun: Json, *, other_software: bool, other_backend: bool
    ) -> None:
        self.number_count, self.largest_deviation = 0, 0.0
        self.new_fields: dict[str, None] = {}
        self._found: list[tuple[_Path, Any, Any]] = []
        self._rerun, self._other_software = rerun, other_software
        self._ignored = {*_TIMED, "backend"} if other_backend else _TIMED
        provenance = rerun["provenance"]
        terms = parse_observable(shown_terms(provenance["observable"]), provenance["n_qubits"])
        self._cost_rounding = UNIT_ROUNDING * sum(map(abs, terms.values()))
        self._compare(saved, rerun, ())

    @property
    def differences(self) -> list[Difference]:
        """Conclusions come first, and then the values nearest the top of the message."""
        found = sorted(self._found, key=lambda one: (one[0][-1] not in _CONCLUSIONS, len(one[0])))
        return [Difference(_dotted(path), brief(a), brief(b)) for path, a, b in found]

    def _compare(self, saved: Any, rerun: Any, path: _Path) -> None:
        if isinstance(saved, dict) and isinstance(rerun, dict):
            self._compare_objects(saved, rerun, path)
        elif isinstance(saved, list) and isinstance(rerun, list) and len(saved) == len(rerun):
            for index, pair in enumerate(zip(saved, rerun, strict=True)):
                self._compare(*pair, (*path, index))
        elif type(saved) in (int, float) and type(rerun) in (int, float):
            self.number_count += 1
            if saved != rerun and not self._is_close(saved, rerun, path):
                self._found.append((path, saved, rerun))
        elif type(saved) is not type(rerun) or saved != rerun:
            self._found.append((path, saved, rerun))

    def _compare_objects(self, saved: Json, rerun: Json, path: _Path) -> None:
        has_fields = _MAPS.isdisjoint(path[-1:]) and "params" not in path
        for key in rerun | saved:
            inner = (*path, key)
            ignored = has_fields and path[:1] == ("results",) and key in self._ignored
            if ignored or inner in _CIRCUMSTANCES:
                continue
            if key in saved and key in rerun:
                self._compare(saved[key], rerun[key], inner)
            elif key in rerun and has_fields and rerun[key] in (None, [], ""):
                continue
            elif key in rerun and has_fields and self._other_software and key not in _NEVER_NEW:
                self.new_fields[".".join(part for part in inner if isinstance(part, str))] = None
            else:
                self._found.append((inner, saved.get(key, MISSING), rerun.get(key, MISSING)))

    def _is_close(self, saved: float, rerun: float, path: _Path) -> bool:
        if isinstance(rerun, int) or path[0] != "results" or not abs(saved) <= sys.float_info.max:
            return False
        gap = abs(saved - rerun)
        if gap <= self._rounding(abs(rerun), path):
            return True
        if gap > RELATIVE_TOLERANCE * abs(rerun):
            return False
        self.largest_deviation = max(self.largest_deviation, gap / abs(rerun))
        return True

    def _rounding(self, size: float, path: _Path) -> float:
        """Returns how far another processor may move a value that is nearly zero."""
        name = str(path[1])
        number = ComparedNumber(self._rerun["results"][name], path[2:], size, self._cost_rounding)
        return records()[name].verification.rounding(number) if name in records() else 0


def brief(value: Any) -> Any:
    """Returns a value that JSON can hold in a line."""
    if isinstance(value, list):
        return f"(an array of {len(value):,})"
    if isinstance(value, dict):
        return f"({value['code']})" if isinstance(value.get("code"), str) else "(an object)"
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _dotted(path: _Path) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
