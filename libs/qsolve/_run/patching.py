"""Refuses workflow code that patches the SDK.

It stops only a plain patch. Code in the same process can always hide a subtler one, which is then
no different from a dishonest `evaluate`.
"""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from qsolve._errors import ResultRefused


@contextmanager
def forbid_patching(packages: Collection[str]) -> Iterator[None]:
    """Puts back any function or class of these packages that is replaced meanwhile.

    Raises:
        ResultRefused: One was replaced.
    """
    modules = [m for name, m in list(sys.modules.items()) if name.partition(".")[0] in packages]
    classes = [
        value
        for module in modules
        for value in list(vars(module).values())
        if isinstance(value, type) and value.__module__ == module.__name__
    ]
    originals = [
        (owner, name, value)
        for owner in (*modules, *classes)
        for name, value in list(vars(owner).items())
        if callable(value) and not name.startswith("__pydantic")
    ]
    try:
        yield
    finally:
        replaced = [row for row in originals if vars(row[0]).get(row[1]) is not row[2]]
        for owner, name, value in replaced:
            setattr(owner, name, value)
    if replaced:
        owner, name, _ = replaced[0]
        raise ResultRefused(
            f"The workflow is refused: it replaces {getattr(owner, '__name__', '')}.{name}. "
            "Workflow code must not alter the qsolve package."
        )
