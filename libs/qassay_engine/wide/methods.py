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
from qassay_engine.wide.network import simulator as network
from qassay_engine.wide.states.chain import MatrixProductSimulator
from qassay_engine.wide.states.graph import BeliefSimulator
from qassay_engine.wide.strings import simulator as strings

EXACT_METHODS: dict[str, Callable[[Cost, Limits], ExactSimulator]] = {
    "algebra": strings.ClosedStrings,
    "tensor_networks": network.NetworkSimulator,
}
"""In the order in which they are tried."""

TRUNCATING_METHODS: dict[str, Callable[[Cost], TruncatingSimulator]] = {
    "truncated_pauli_strings": strings.TruncatedStrings,
    "matrix_product_state": MatrixProductSimulator,
    "belief_propagation": BeliefSimulator,
}


def warm_up_wide_methods() -> None:
    """Compiles their kernels, or loads them from the cache."""
    strings.warm_up()
    network.warm_up()


def truncating_simulators(cost: Cost) -> dict[str, TruncatingSimulator]:
    """Returns those that can take the cost at all."""
    found = {}
    for engine, make in TRUNCATING_METHODS.items():
        with contextlib.suppress(TooCostlyError):
            found[engine] = make(cost)
    return found
