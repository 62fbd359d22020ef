"""Compares a claimed record, whose values may be missing or mistyped, with the true values."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from qassay_discovery.judging.checks import rounding_of

_NOISE = 1e-12  # In a number that should be 0, from another machine.

# These hold wording, or numbers that follow the program's layout.
_UNCHECKED = {"summary", "honesty", "gradient_map", "classification"}


def claimed(claim: Any, *path: str) -> Any:
    """Returns the value at a path of keys, or None."""
    for key in path:
        claim = claim.get(key) if isinstance(claim, Mapping) else None
    return claim


def differences(claim: Any, truth: Any, place: str) -> Iterator[str]:
    """Yields a sentence for each value that the claim has and that is not the true one."""
    if claim is None:
        return
    if isinstance(truth, Mapping) and isinstance(claim, Mapping):
        pairs = [(claim.get(k), v, f"{place}.{k}") for k, v in truth.items() if k not in _UNCHECKED]
    elif isinstance(truth, list | tuple) and isinstance(claim, list) and len(claim) == len(truth):
        pairs = [(claim[i], value, f"{place}[{i}]") for i, value in enumerate(truth)]
    else:
        if claim != truth and not _is_close(claim, truth):
            said, true = json.dumps(claim), json.dumps(truth)
            yield f"The record gives `{place}` as {said:.80}, but it is {true:.80}."
        return
    for pair in pairs:
        yield from differences(*pair)


def _is_close(claim: Any, truth: Any) -> bool:
    if not (isinstance(claim, int | float) and isinstance(truth, int | float)):
        return False
    slack = rounding_of(claim) + 1e-9 * abs(truth) + _NOISE
    return bool(truth - slack <= claim <= truth + slack)
