"""The frameworks that scripts may use. None is imported until a script or a zygote asks for it."""

import contextlib
import importlib.metadata

from qassay_frontends import FRONT_ENDS

DEFAULT, *EXTRAS = FRONT_ENDS


def versions() -> dict[str, str]:
    """Returns the version of each framework that is installed, and of each language."""
    found = {"openqasm2": "2.0", "openqasm3": "3.0"}
    for name, front_end in FRONT_ENDS.items():
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[name] = importlib.metadata.version(front_end.distribution)
    return found
