"""Turns a result that an undefined angle has spoilt into an error that names the cause."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.errors import QassayError


class AngleUse(Protocol):
    """An angle that was simulated, with the gate that it came from."""

    @property
    def angle(self) -> Angle: ...

    @property
    def gate_index(self) -> int: ...


def check_results(
    results: Floats, circuit: Circuit, uses: Iterable[AngleUse], *value_tables: Floats
) -> Floats:
    """Returns the results if they are finite, and else raises `invalid_angle`."""
    if np.isfinite(results.sum()):
        return results
    undefined = set(np.nonzero(~np.isfinite(np.vstack(value_tables)))[1].tolist())
    varying = [use for use in uses if use.angle.variable is not None]
    at_fault = max(varying, key=lambda use: use.angle.variable in undefined)
    gate = circuit.gates[at_fault.gate_index]
    raise QassayError(
        "invalid_angle",
        f"The angle of {gate.describe()} is not a finite real number at some of the "
        "random parameter values. Rewrite it so that it is defined at all of them.",
        line=gate.line,
    )


def check_gradients(gradients: Floats, circuit: Circuit) -> Floats:
    """Returns gradients[point, parameter] if the weights' are usable, or raises `invalid_angle`."""
    # Statistics take fourth powers of these.
    if not (usable := (np.abs(gradients[:, : circuit.weight_count]) < 1e70).all(axis=0)).all():
        raise QassayError(
            "invalid_angle",
            f"The derivative by {circuit.parameters[usable.argmin()]} is undefined or huge at "
            "some of the random parameter values. Rewrite the angles that use it.",
        )
    return gradients
