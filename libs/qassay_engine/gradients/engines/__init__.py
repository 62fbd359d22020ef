"""The gradient engines. Each module here defines `ENGINE`, and is found without being listed."""

import importlib
import pkgutil

from qassay_engine.gradients.interface import GradientEngine


def all_engines() -> tuple[GradientEngine, ...]:
    """Returns every engine, in order of rank."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    engines = [importlib.import_module(name).ENGINE for name in names]
    return tuple(sorted(engines, key=lambda engine: engine.rank))
