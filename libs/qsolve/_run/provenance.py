"""Computes what a run's provenance records: its hashes, and the versions that can change it."""

import contextlib
import functools
import hashlib
import json
import platform
from importlib import metadata
from typing import Any

from qsolve._results import Result

# What runs and compiles circuits, and the numerical libraries that a workflow may import.
_DISTRIBUTIONS = (
    "qassay",
    "qiskit",
    "qiskit-aer",
    "qiskit-aer-gpu",
    "qiskit-ibm-runtime",
    "numpy",
    "scipy",
    "scikit-learn",
    "pyscf",
)


@functools.cache
def library_versions() -> dict[str, str]:
    """Returns the version of Python, and of each of those packages that is installed."""
    versions = {"python": platform.python_version()}
    for name in _DISTRIBUTIONS:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return dict(sorted(versions.items()))


def hash_data(data: Any) -> str:
    """Returns the hex SHA-256 of compact ASCII JSON with sorted keys and floats to 6 decimals.

    Examples:
        >>> hash_data({"b": 0.1 + 0.2, "a": 1}) == hash_data({"a": 1, "b": 0.3})
        True
    """
    text = json.dumps(_rounded(data), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def without_times(result: Result) -> dict[str, Any]:
    """Returns what `result_hash` covers: the result without its methods' running times."""
    data = result.model_dump(mode="json")
    for method in data["methods"]:
        method["seconds"] = None
    return data


def _rounded(data: Any) -> Any:
    if isinstance(data, float):
        return round(data, 6)
    if isinstance(data, dict):
        return {key: _rounded(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_rounded(value) for value in data]
    return data
