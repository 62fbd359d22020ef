"""Brings a result from an earlier release up to date, so that nothing else need know of those."""

import re
from typing import Any

from qassay._views.base import Json, nested


def migrated(results: Json) -> Json:
    """Returns a message's `results` as this release would give them.

    The argument is not changed, so an old file saves as it was. It may have been edited into any
    shape, and what is not recognised is left for the caller to refuse.
    """
    results = dict(results)
    if isinstance(gradients := results.get("gradients"), dict):
        is_exact = nested(gradients, "interval", "ppe_method") == "pauli_propagation_exact"
        results["gradients"] = _with_number_kind(gradients, is_exact)
    if isinstance(points := nested(results, "scaling", "points"), list):
        points = [_with_number_kind(point, _has_equal_bounds(point)) for point in points]
        results["scaling"] = results["scaling"] | {"points": points}
    point = nested(results, "training", "best_point")
    if isinstance(point, dict) and "best_point_order" not in results["training"]:
        ordered = _in_circuit_order(point, nested(gradients, "per_parameter"))
        results["training"] = results["training"] | {"best_point": ordered}
    return results


def _with_number_kind(result: Any, is_exact: bool) -> Any:
    """Before results stated their kind, the only kinds were these three."""
    match result:
        case {"number_kind": _}:
            pass
        case {"interval_kind": "bootstrap"}:
            return {**result, "number_kind": "sampled"}
        case {"interval_kind": "truncation"}:
            return {**result, "number_kind": "exact" if is_exact else "bounded"}
    return result


def _has_equal_bounds(point: Any) -> bool:
    match nested(point, "variance_ci95"):
        case [low, high]:
            return bool(low == high)
    return False


def _in_circuit_order(point: Json, gradient_rows: Any) -> Json:
    """Orders a point that was saved with its names sorted as text, as far as its result tells."""
    rows = gradient_rows if isinstance(gradient_rows, list) else []
    listed = [str(nested(row, "name")) for row in rows]
    if set(listed) == point.keys():
        return {name: point[name] for name in listed}

    def place(name: str) -> tuple[str, list[int]]:
        vector, _, indices = name.partition("[")
        return vector, [int(index) for index in re.findall(r"[0-9]{1,9}", indices)]

    return {name: point[name] for name in sorted(point, key=place)}
