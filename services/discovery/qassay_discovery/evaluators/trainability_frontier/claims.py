"""Reads a claimed record, in which any value may be missing or of the wrong type."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

# Wording, and numbers that follow the program's layout.
_UNCHECKED = {"summary", "honesty", "gradient_map", "classification"}


def claimed(claim: Any, *path: str) -> Any:
    """Returns the value at a path of keys, or None."""
    for key in path:
        claim = claim.get(key) if isinstance(claim, Mapping) else None
    return claim


def differences(
    claim: Any, truth: Any, place: str, *, relative: float = 1e-6, absolute: float = 1e-4
) -> Iterator[str]:
    """Yields a sentence for each value that the claim has and that is not the true one."""
    if claim is None:
        return
    if isinstance(truth, Mapping) and isinstance(claim, Mapping):
        pairs = [(claim.get(k), v, f"{place}.{k}") for k, v in truth.items() if k not in _UNCHECKED]
    elif isinstance(truth, list | tuple) and isinstance(claim, list) and len(claim) == len(truth):
        pairs = [(claim[i], value, f"{place}[{i}]") for i, value in enumerate(truth)]
    else:
        close = _is_number(claim) and _is_number(truth)
        if claim != truth and not (close and _within(claim, truth, relative, absolute)):
            said, true = json.dumps(claim), json.dumps(truth)
            yield f"The record gives `{place}` as {said:.80}, but it is {true:.80}."
        return
    for pair in pairs:
        yield from differences(*pair, relative=relative, absolute=absolute)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _within(claim: float, truth: float, relative: float, absolute: float) -> bool:
    slack = absolute + relative * abs(truth)
    return truth - slack <= claim <= truth + slack
