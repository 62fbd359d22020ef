"""Lists the versions of the software that can change a run's result."""

import contextlib
import functools
import platform
from importlib import metadata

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
