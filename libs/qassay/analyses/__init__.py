"""The client's side of each analysis: its typed view, its text, its page and its figures.

Each module here but `record` ends with one `RECORD`, which `records` finds. The command's help
imports this file, so it must stay quick to import.
"""

import functools
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qassay.analyses.record import ResultRecord

# What `all` stands for. The protocol fixes this, so a new analysis does not join it.
ALL_ANALYSES = ("gradients", "scaling", "lie", "expressibility", "entanglement", "landscape")


@functools.cache
def records() -> "dict[str, ResultRecord[Any]]":
    """Returns each record by its module's name: first `ALL_ANALYSES`, then the rest by name."""
    import pkgutil

    others = sorted({module.name for module in pkgutil.iter_modules(__path__)} - {"record"})
    return {name: import_module(f"{__name__}.{name}").RECORD for name in (*ALL_ANALYSES, *others)}
