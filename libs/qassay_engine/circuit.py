"""A circuit as a flat list of named gates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Complexes
from qassay_engine.errors import QassayError

PAULI_ROTATION = "pauli_rotation"
MATRIX = "unitary"
STATE = "state_preparation"
CHANNEL = "channel"


class Gate(NamedTuple):
    """One gate, after blocks are expanded.

    Attributes:
        name: A key of `gates.STANDARD_GATES`, or PAULI_ROTATION, MATRIX, STATE or CHANNEL.
        qubits: The gate's own qubits, in Qiskit's order.
        angles: Its angles, likewise.
        controls: Further qubits, each with the value that it must have.
        inverse: Whether the inverse is meant.
        letters: For PAULI_ROTATION, one of IXYZ for each qubit.
        array: For MATRIX the unitary, for STATE the amplitudes; `qubits[j]` is bit j of
            an index. A STATE is the first gate on its qubits, and has no controls. For
            CHANNEL it is the real transfer matrix that `channels` defines. A channel has no
            angles or controls. One for a readout's error comes last, and need not be positive.
        source_index: The position of the top-level instruction that it came from.
        line: The line of the user's script that added it, if known.
        is_readout: Whether it is the channel of a readout's error.
    """

    name: str
    qubits: tuple[int, ...]
    angles: tuple[Angle, ...] = ()
    controls: tuple[tuple[int, bool], ...] = ()
    inverse: bool = False
    letters: str = ""
    array: Complexes | None = None
    source_index: int = 0
    line: int | None = None
    is_readout: bool = False

    @property
    def label(self) -> str:
        """The name that users see, such as `RY`, `CRZ` or `RXZY`."""
        name = f"r{self.letters}" if self.name == PAULI_ROTATION else self.name
        name = {"u1": "p", "cu1": "cp", "id": "i"}.get(name, name)
        return ("c" * len(self.controls) + name).upper()

    @property
    def all_qubits(self) -> tuple[int, ...]:
        return (*(qubit for qubit, _ in self.controls), *self.qubits)

    def describe(self) -> str:
        """Returns words that let a user find the gate."""
        if self.is_readout:
            return f"the readout error of qubit {self.qubits[0]}"
        place = f"on line {self.line}" if self.line else f"in instruction {self.source_index}"
        return f"the channel {place}" if self.name == CHANNEL else f"the {self.label} gate {place}"


@dataclass(frozen=True)
class Circuit:
    """Gates in time order, applied to |0…0⟩. Qubit q is bit q of a basis state's index.

    The parameters are the weights, then a data input for each of `input_ranges`.
    """

    qubit_count: int
    parameters: tuple[str, ...]
    expressions: Expressions
    gates: tuple[Gate, ...]
    input_ranges: tuple[tuple[float, float], ...] = ()

    @property
    def weight_count(self) -> int:
        return len(self.parameters) - len(self.input_ranges)

    def parameter_uses(self) -> Iterator[tuple[int, Gate, int]]:
        """Yields (gate index, gate, parameter) for each parameter of each angle."""
        for index, gate in enumerate(self.gates):
            for angle in gate.angles:
                for parameter in self.expressions.parameters_of(angle):
                    yield index, gate, parameter

    def require_parameters(self) -> int:
        """Returns the number of parameters, or raises `no_parameters` if there are none."""
        if not self.parameters:
            raise QassayError(
                "no_parameters",
                "The circuit has no free parameters, so nothing can train. Give its rotations "
                "Qiskit Parameters or SymPy symbols as angles, and analyse it before binding them. "
                "A QNode needs an argument with requires_grad=True. In OpenQASM, multiples of π/4 "
                "stay fixed: start with `OPENQASM 3.0;` and declare each as `input float NAME;`.",
            )
        return len(self.parameters)

    def active_qubits(self) -> int:
        """Returns the mask of the qubits that some gate touches."""
        touched = {qubit for gate in self.gates if gate.name != "id" for qubit in gate.all_qubits}
        return sum(1 << qubit for qubit in touched)
