"""Finds evaluators. Each is a module or package here, named for its kind, with `EVALUATOR`."""

import functools
import importlib
import pkgutil
from typing import Any

from qassay_discovery.judging.interface import Evaluator
from qassay_engine.errors import QassayError


@functools.cache
def kinds() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def find_evaluator(kind: str) -> Evaluator[Any]:
    """Returns the evaluator of a kind, or raises `unknown_evaluator`."""
    if kind not in kinds():
        raise QassayError(
            "unknown_evaluator",
            f"There is no evaluator {kind!r:.60}. Choose from {', '.join(kinds())}.",
        )
    evaluator: Evaluator[Any] = importlib.import_module(f"{__name__}.{kind}").EVALUATOR
    return evaluator
