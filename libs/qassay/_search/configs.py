"""Fills in and compares configs, so that two ways to write one resume the same search."""

from collections.abc import Mapping
from typing import Any


def with_defaults(defaults: Any, given: Any, *, to_compare: bool = False) -> Any:
    """Returns a config as plain JSON, with the defaults of what it leaves out.

    Args:
        to_compare: Whether to drop nulls, and to fill a given group that has a `kind` too. Its
            defaults are those of the default kind, so an evaluator may refuse the result.
    """
    if isinstance(given, Mapping):
        known = defaults if isinstance(defaults, dict) else {}
        known = known if to_compare or "kind" not in known else {}
        own = {
            key: with_defaults(known.get(key), value, to_compare=to_compare)
            for key, value in given.items()
            if value is not None or not to_compare
        }
        return known | own
    if isinstance(given, list | tuple):
        return [with_defaults(None, item) for item in given]
    return given.tolist() if hasattr(given, "tolist") else given


def difference(saved: Any, given: Any, key: str = "") -> str:
    """Returns words for the first place at which two unequal values differ."""
    if isinstance(saved, dict) and isinstance(given, dict):
        name = next(k for k in [*saved, *given] if saved.get(k, ...) != given.get(k, ...))
        return difference(saved.get(name), given.get(name), f"{key}.{name}")
    if isinstance(saved, list) and isinstance(given, list) and len(saved) == len(given):
        place = next(k for k, item in enumerate(saved) if item != given[k])
        return difference(saved[place], given[place], f"{key}[{place}]")
    return f"{key[1:] or 'it'} was {saved!r:.200}, not {given!r:.200}"
