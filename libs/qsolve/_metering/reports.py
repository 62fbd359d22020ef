"""Checks the arguments of `report_mitigation`, and keeps them compactly."""

import json
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from qsolve._circuits.distributions import Distribution, without_spaces
from qsolve._errors import WorkflowError
from qsolve._plain import plain

MAX_METHODS = 100
MAX_METHOD_LENGTH = 1000
MAX_STEPS_BYTES = 1_000_000


@dataclass(eq=False, slots=True)
class MitigationReport:
    """A workflow's claim about some dispatches. `steps` is JSON text, or empty for none."""

    dispatches: tuple[int, ...]
    distribution: Distribution
    methods: tuple[str, ...]
    kept: float | None
    steps: str

    @property
    def claimed_share(self) -> float:
        return 1.0 if self.kept is None else self.kept


def check_report(
    sent_count: int, circuits: Any, distribution: Any, methods: Any, kept: Any, steps: Any
) -> tuple[tuple[int, ...], dict[str, float], tuple[str, ...], float | None, str]:
    """Returns a report's fields as JSON data, or raises `WorkflowError`."""
    indices = _items(circuits, "circuits")
    if not indices:
        raise _refusal("circuits is empty; cite the dispatch index of at least one circuit")
    for index in indices:
        if not (_is(index, numbers.Integral) and 0 <= index < sent_count):
            raise _refusal(
                f"circuit {index!r:.60} was not sent; cite the 'dispatch' in a result's metadata "
                f"({sent_count} sent so far)"
            )
    if kept is not None and not (_is(kept, numbers.Real) and 0 <= kept <= 1):
        raise _refusal(f"kept must be a share between 0 and 1, got {kept!r:.60}")
    return (
        tuple(dict.fromkeys(map(int, indices))),
        _weights(distribution),
        _methods(methods),
        None if kept is None else float(kept),
        _steps(steps),
    )


def _refusal(reason: str) -> WorkflowError:
    return WorkflowError(f"report_mitigation: {reason}.")


def _is(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def _items(value: Any, name: str) -> list[Any]:
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        raise _refusal(f"{name} must be a list, not {type(value).__name__}")
    return list(value)


def _weights(distribution: Any) -> dict[str, float]:
    if not isinstance(distribution, Mapping):
        raise _refusal("distribution must map bit strings to weights")
    try:
        keys, values = list(map(str, distribution)), list(map(float, distribution.values()))
    except (TypeError, ValueError, OverflowError):
        raise _refusal("the distribution's weights must be finite numbers") from None
    if not all(map(math.isfinite, values)) or min(values, default=0) < 0:
        raise _refusal("weights must be finite and not negative; clip a quasi-distribution at 0")
    weights = dict(zip(keys, values, strict=True))
    if len(weights) < len(keys) or " " in "".join(keys):
        weights = without_spaces(zip(keys, values, strict=True))
    if not 0 < sum(weights.values()) < math.inf:
        raise _refusal("the distribution's weights must have a positive, finite sum")
    return weights


def _methods(methods: Any) -> tuple[str, ...]:
    if isinstance(methods, str):
        methods = [methods]
    listed = _items(() if methods is None else methods, "methods")
    names = tuple(dict.fromkeys(map(str, listed)))
    if len(names) > MAX_METHODS or any(len(name) > MAX_METHOD_LENGTH for name in names):
        raise _refusal(f"give at most {MAX_METHODS} methods of {MAX_METHOD_LENGTH} characters")
    return names


def _steps(steps: Any) -> str:
    listed = _items(() if steps is None else steps, "steps")
    if not all(isinstance(step, Mapping) for step in listed):
        raise _refusal("each step must be a dictionary")
    try:
        text = json.dumps(plain(listed))
    except RecursionError as error:
        raise _refusal(f"steps must be JSON data ({error})") from None
    if len(text) > MAX_STEPS_BYTES:
        raise _refusal(f"steps may take {MAX_STEPS_BYTES:,} bytes as JSON, got {len(text):,}")
    return text if listed else ""
