"""Decides whether work goes to the GPU, and opens the card when it first does."""

import contextlib
import random
from collections.abc import Iterator, Sequence

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import Circuit
from qassay_engine.draws import draw_points
from qassay_engine.gpu.card import Card, cuda_errors
from qassay_engine.gpu.workspace import GpuWorkspace
from qassay_engine.lowering import Rotation
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.statevector.batches import predicted_seconds
from qassay_engine.statevector.simulator import Simulator

# A narrower state is mostly padding on the card, and the CPU keeps it in its cache.
_LEAST_QUBITS = 10
_USABLE_SHARE = 0.9
_TRIAL_QUBITS = 12
_TRIAL_PARAMETERS = 24


class Gpu:
    """Lets one analysis use the GPU: put it in `Resources`. Making one does not touch CUDA.

    Args:
        least_seconds: Work stays on the CPU if it is narrow, or predicted to take one core less
            than this. With None, every statevector goes to the GPU.

    Attributes:
        card: The card, once it has been opened and has passed a trial against the CPU.
        asked: Whether anything has tried to open the card, even if that failed.
    """

    def __init__(self, least_seconds: float | None = None) -> None:
        self.card: Card | None = None
        self.asked = False
        self._least_seconds = least_seconds

    def takes(self, circuits: Sequence[ReducedCircuit], point_count: int) -> bool:
        """Returns whether these are worth the card. That never depends on the machine's load."""
        return self._least_seconds is None or (
            max(circuit.qubit_count for circuit in circuits) >= _LEAST_QUBITS
            and point_count * sum(map(predicted_seconds, circuits)) >= self._least_seconds
        )

    def open(self) -> Card:
        """Returns the card. The process must not fork afterwards.

        Raises:
            QassayError: `backend_unavailable`, saying what is missing; or `out_of_memory`.
        """
        self.asked = True
        if self.card is None:
            card = Card()
            with _workspace(card) as work:
                _run_trial(work)
            self.card = card
        return self.card

    def free_bytes(self) -> int:
        """Returns the card's memory that a job may plan for. It raises as `open` does."""
        return int(_USABLE_SHARE * self.open().free_bytes())

    def workspace(self) -> contextlib.AbstractContextManager[GpuWorkspace]:
        """Returns a context for one thread's work on the card. It raises as `open` does."""
        return _workspace(self.open())


@contextlib.contextmanager
def _workspace(card: Card) -> Iterator[GpuWorkspace]:
    with cuda_errors("The GPU failed", "Try again, or use the backend numpy."):
        yield GpuWorkspace(card)


def trial_circuit() -> ReducedCircuit:
    """Returns a circuit with several tiles and sweeps, controls, and each kind of turn."""
    generator = random.Random(0)
    qubits = range(_TRIAL_QUBITS)
    # Strings on four qubits, which share a round and pair its entries in every way.
    axes = [Pauli(x, z) for x in reversed(range(16)) for z in (x & -x or 5, ~x & 15)]
    axes += [Pauli(1 << q, 1 << q) for q in qubits]
    axes += [Pauli(1 << q, generator.getrandbits(_TRIAL_QUBITS)) for q in qubits]
    axes += [Pauli(*(generator.getrandbits(_TRIAL_QUBITS) for _ in "xz")) for _ in qubits]
    rotations = [
        Rotation(axis, Angle(0.3, 1.5, k % _TRIAL_PARAMETERS), 0) for k, axis in enumerate(axes)
    ]
    controls = tuple((sign, Pauli(z=1 << q)) for sign, q in ((1, 0), (-1, 5), (-1, 11)))
    rotations.insert(-5, Rotation(Pauli(x=1 << 7), Angle(0.0, 2.0, 0), 0, controls))
    return ReducedCircuit([], rotations)


def _run_trial(work: GpuWorkspace) -> None:
    """Runs every kernel. The workspace compares each new simulator's answers with the CPU's."""
    reduced = trial_circuit()
    circuit = Circuit(_TRIAL_QUBITS, (), Expressions(_TRIAL_PARAMETERS), ())
    strings = [Pauli(z=0x801), Pauli(z=0x1F0), Pauli(0x820, 0x003), Pauli(0x001, 0x601)]
    observable = dict(zip(strings, (1.0, -0.7, 0.5, 0.3), strict=True))
    points = draw_points(2, _TRIAL_PARAMETERS, "uniform", 0)
    first, second = (Simulator(circuit, reduced, observable) for _ in range(2))
    first.costs_adding_derivatives(work, points, np.zeros_like(points))
    second.expectations(work, points, strings)
