"""Turns what workflow code returns into data that `json` can carry."""

import json
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

MAX_DETAILS_BYTES = 200_000

_SCALARS = frozenset({type(None), bool, int, float, str})
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


def plain(value: Any) -> Any:
    """Returns `value` in JSON's types, with anything foreign as text. NaN is kept.

    Examples:
        >>> plain({1: np.arange(2), "pair": (np.float32(0.5), 1j)})
        {'1': [0, 1], 'pair': [0.5, '1j']}
    """
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list | tuple):
        return _each(plain, value)
    if isinstance(value, Mapping):
        return {_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, int):
        return int(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, set | frozenset):
        return sorted(map(plain, value), key=json.dumps)
    return str(value)


def _each(convert: Callable[[Any], Any], items: Collection[Any]) -> list[Any]:
    """Skips the calls for a flat list, since a method may return 100,000 of them."""
    return list(items if _SCALARS.issuperset(map(type, items)) else map(convert, items))


def _key(key: Any) -> str:
    key = plain(key)
    return key if isinstance(key, str) else json.dumps(key)


def finite(value: Any) -> float | None:
    """Returns `value` as a float, or None unless it is a finite number."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def capped_details(details: Any) -> Any:
    """Returns plain `details`, or a note of their size if that is too large to keep."""
    size = len(json.dumps(details))
    if size > MAX_DETAILS_BYTES:
        return {"omitted": f"details were {size} bytes, over the limit of {MAX_DETAILS_BYTES}"}
    return details


def pack(solution: Any) -> Any:
    """Returns JSON data from which `unpack` rebuilds `solution` in another process.

    Unlike `plain`, it keeps tuples, arrays and non-text keys, which `evaluate` may rely on.

    Raises:
        TypeError: The solution holds an object of some other class.

    Examples:
        >>> unpack(json.loads(json.dumps(pack({(0, 1): np.eye(1, dtype=int)}))))
        {(0, 1): array([[1]])}
    """
    if type(solution) in _SCALARS:
        return solution
    if isinstance(solution, list):
        return _each(pack, solution)
    if isinstance(solution, Mapping):
        return {"dict": [[pack(key), pack(item)] for key, item in solution.items()]}
    if isinstance(solution, np.ndarray):
        items = pack(solution.ravel().tolist())
        return {"array": [solution.dtype.str, list(solution.shape), items]}
    if isinstance(solution, complex | np.complexfloating):
        return {"complex": [float(solution.real), float(solution.imag)]}
    if isinstance(solution, int | float | str | np.generic):
        return plain(solution)
    for tag, kind in _COLLECTIONS.items():
        if isinstance(solution, kind):
            return {tag: _each(pack, solution)}
    raise TypeError(f"a {type(solution).__name__} is not JSON-compatible")


def unpack(data: Any) -> Any:
    """Returns the solution that `pack` described."""
    if isinstance(data, list):
        return _each(unpack, data)
    if not isinstance(data, dict):
        return data
    [(tag, content)] = data.items()
    content = unpack(content)
    if tag == "dict":
        return dict(content)
    if tag == "array":
        dtype, shape, items = content
        return np.array(items, dtype=dtype).reshape(shape)
    if tag == "complex":
        return complex(*content)
    return _COLLECTIONS[tag](content)
