"""What a front end returns for one of its framework's circuits: the whole of it, or an outline."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from qassay.v1.circuit_pb2 import Circuit


class CircuitReading(NamedTuple):
    """A circuit as a message, with what else its framework says about it.

    Attributes:
        qubits: The framework's own names for the qubits, in the order of their indices.
        observable: Returns the text of the observable that it measures, if any, or raises
            `invalid_observable`.
        warnings: Reasons to doubt that it is the circuit that was meant.
        readout_count: How many expectation values that observable is the mean of.
        layout: For a transpiled circuit, the index at which each of the original's qubits ends.
        data: The parameters that a library made to hold data.
        mixers: The operators that were given as QAOA mixers, and so cannot be the cost.
        noise: Names any noise of its device that could not be read into the circuit.
        qubit_numbers: The script's own number for each qubit, if that may not be its index.
        values: The script's value for each parameter, if the circuit is a function of numbers.
    """

    circuit: "Circuit"
    qubits: Sequence[object] = ()
    observable: Callable[[], str] = str
    warnings: Sequence[str] = ()
    readout_count: int = 0
    layout: Sequence[int] = ()
    data: Sequence[str] = ()
    mixers: Sequence[object] = ()
    noise: str = ""
    qubit_numbers: Sequence[int] = ()
    values: Sequence[float] = ()


class Outline(NamedTuple):
    """What is known of a script's circuit without reading its gates.

    Attributes:
        parameters: Objects that are equal in two circuits only if those share a parameter.
        is_part: Whether the script built it into another circuit.
        is_data: Whether all its parameters hold data, as a feature map's do.
        transpiled_width: Its width, if it was laid out on a device.
    """

    parameters: frozenset[object]
    is_part: bool = False
    is_data: bool = False
    transpiled_width: int = 0
