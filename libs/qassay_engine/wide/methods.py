"""The methods for wide circuits, each under its name in the proto's enum `Engine`."""

import contextlib
from collections.abc import Callable

from qassay_engine.cost import Cost
from qassay_engine.wide.interface import (
    ExactSimulator,
    Limits,
    TooCostlyError,
    TruncatingSimulator,
)

EXACT_METHODS: dict[str, Callable[[Cost, Limits], ExactSimulator]] = {}
"""In the order in which they are tried."""

TRUNCATING_METHODS: dict[str, Callable[[Cost], TruncatingSimulator]] = {}


def truncating_simulators(cost: Cost) -> dict[str, TruncatingSimulator]:
    """Returns those that can take the cost at all."""
    found = {}
    for engine, make in TRUNCATING_METHODS.items():
        with contextlib.suppress(TooCostlyError):
            found[engine] = make(cost)
    return found
