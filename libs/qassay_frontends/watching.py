"""The types in which a front end's hooks report a running script to the runner.

A simulator's hook describes each call as a `Simulation`, and an optimizer's hook describes the
function to minimize as an `FlatObjective`. Both report to the runner's `Watcher`.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from types import FrameType
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from qassay_engine.arrays import Floats
from qassay_frontends.hooks import Function, intercept
from qassay_frontends.readings import CircuitReading

T = TypeVar("T")

TrainingKind = Literal["minimizer", "step", "derivative"]
"""What one call does: a whole training, one step of it, or only a derivative."""


class MeanReadout(NamedTuple):
    """A readout of one observable, whose text a function returns. Its value is a float."""

    observable: Callable[[], str]


class OutcomeReadout(NamedTuple):
    """A readout of some qubits in the Z basis, exact or by shots. Its value is `Outcomes`.

    A number past the circuit's qubits stands for a bit that was measured before its qubit changed.
    """

    qubits: tuple[int, ...]
    shots: int | None = None


class StateReadout(NamedTuple):
    """A readout of some qubits' state. Its value is amplitudes, with `qubits[j]` as bit j."""

    qubits: tuple[int, ...]


class OpaqueReadout(NamedTuple):
    """A readout whose value cannot be made up. Its name is used in messages."""

    name: str


Readout = MeanReadout | OutcomeReadout | StateReadout | OpaqueReadout
WHOLE_MATRIX = OpaqueReadout("the circuit's whole matrix")


class Outcomes(NamedTuple):
    """Distinct outcomes as rows of bits, and their probabilities.

    Column j is the readout's qubit j. With shots, each probability is a whole number of them.
    """

    bits: NDArray[np.uint8]
    probabilities: Floats

    def vector(self) -> Floats:
        """Returns every probability, with column j as bit j of the index."""
        vector = np.zeros_like(self.probabilities, shape=1 << self.bits.shape[1])
        vector[self.bits @ (1 << np.arange(self.bits.shape[1]))] = self.probabilities
        return vector

    def counts(self, shots: int) -> NDArray[np.int64]:
        counts: Any = self.probabilities * shots
        return counts if is_traced(counts) else np.rint(counts).astype(np.int64)  # type: ignore[no-any-return]

    def samples(self, shots: int) -> NDArray[np.uint8]:
        return np.repeat(self.bits, self.counts(shots), axis=0)


def is_traced(values: Any) -> bool:
    """Returns whether readouts record a loss's formula, and so must not be made floats."""
    return np.asarray(values).dtype == object


def as_readouts(values: Any, kind: type = float) -> Any:
    """Returns means as an array of a kind, unless they are traced."""
    return (
        np.stack([v.reshape(()) for v in values]) if is_traced(values) else np.array(values, kind)
    )


class BoundCircuit(NamedTuple):
    """A circuit, and a value for each of its parameters."""

    reading: CircuitReading
    values: Sequence[float] = ()


class CircuitRun(NamedTuple):
    """One readout of one circuit. It holds copies, so the script may go on to change its own.

    Attributes:
        framework: The front end's name.
        source: The script's own circuit, before any parameters were bound.
        qubit_count, gate_count: Its size, as far as that is known without reading it.
        bound: Reads the circuit. Evaluations of one circuit at one point share this function.
        readout: What is read.
        named_values: Returns the numbers that the script passed in, by the names of the parameters
            or arguments that took them.
        marked_values: Returns the names of those that are marked as trainable.
        traced: For a circuit that is a function, reads it with some of those as parameters.
        noise: Names the noise that the simulator adds, if any. `bound` has it in the circuit.
        spread: The error of the simulator's result, as a fraction of the readout's range.
        mixed_spread: Its further error if the state is mixed, as after a channel or a reset. It
            is 1 if the simulator then draws one outcome, or cannot be asked in good time.
        caveat: A clause that says how the noise may differ from the simulator's, if it may.
        is_costly: Whether it would take long to simulate, however narrow it is.
        is_stand_in: Whether it was meant for hardware, and its device only stands in for that.
        is_random: Whether its gates are drawn anew at each call.
    """

    framework: str
    source: Any
    qubit_count: int
    gate_count: int
    bound: Callable[[], BoundCircuit]
    readout: Readout
    named_values: Callable[[], Mapping[str, float]] = dict
    marked_values: Callable[[], Set[str]] = set
    traced: Callable[[Set[str]], BoundCircuit] | None = None
    noise: str = ""
    spread: float = 0.0
    mixed_spread: float = 1.0
    caveat: str = ""
    is_costly: bool = False
    is_stand_in: bool = False
    is_random: bool = False


class Simulation(NamedTuple):
    """One call of a simulator.

    Attributes:
        evaluations: What it asks for.
        build: Makes its result from a value for each of those. None if one is `OpaqueReadout`.
    """

    evaluations: Sequence[CircuitRun]
    build: Callable[[Sequence[Any]], Any] | None


class FlatObjective(NamedTuple):
    """A function that a script minimizes or differentiates, as one of a flat vector.

    Attributes:
        name: The function's own, for messages.
        call: Returns what the function does at some weights.
        weight_names: How the script would write each.
        start: Their values as the script passed them.
        precision: The relative rounding error of their type.
        bounds: The least and the greatest value that the optimizer may give any of them.
    """

    name: str
    call: Callable[[Floats], Any]
    weight_names: Sequence[str]
    start: Floats
    precision: float
    bounds: tuple[float, float] = (-math.inf, math.inf)


class Watcher(Protocol):
    """The runner, as hooks see it. Each method's `run` makes the call that the script meant."""

    @property
    def is_passive(self) -> bool:
        """Whether calls come from inside a library, and need not be reported."""

    @property
    def is_probing(self) -> bool:
        """Whether simulations are being answered with chosen values, and not run."""

    @property
    def inputs(self) -> Sequence[str]:
        """The names or patterns that the request marks as inputs."""

    @property
    def activity(self) -> int:
        """A count that grows with every simulation and training step."""

    def simulate(self, run: Callable[[], T], describe: Callable[[], Simulation]) -> T: ...

    def train(
        self,
        kind: TrainingKind,
        run: Callable[[], T],
        objective: Callable[[], FlatObjective],
        skip: Callable[[Any], T],
    ) -> T:
        """Reads a training, and cuts it short.

        Args:
            objective: Returns what is trained.
            skip: Makes the call's result from the objective's value, without training. It gives
                `weights.nudged` weights, or derivatives of zero.
        """

    def shorten(self, run: Callable[[], T], quick: Callable[[], tuple[T, bool]]) -> T:
        """Cuts short a model's many simulations, which show nothing that the model does not.

        Args:
            quick: Returns a result in place of the call's, and whether it is made up.
        """

    def refuse(self, reason: str, run: Callable[[], T]) -> T:
        """Notes a training that cannot be read. The reason follows the words `The script`."""

    def show(self, framework: str, name: str, read: Callable[[], CircuitReading]) -> None:
        """Notes a library's model, which has a circuit, an observable and data."""

    def loop(self, items: Iterable[T]) -> Iterator[T]:
        """Yields the items of a loop until its iterations show nothing new."""

    def users_frames(self) -> Sequence[FrameType]:
        """Returns the frames of the user's own code, innermost first."""


def hook_simulator(watcher: Watcher, owner: Any, name: str, describe: Function) -> None:
    """Reports calls of a simulator's function. `describe` makes a `Simulation` of the arguments."""

    def simulate(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        run = partial(original, *args, **kwargs)
        return watcher.simulate(run, partial(describe, *args, **kwargs))

    intercept(owner, name, simulate)


def joined(parts: Sequence[Simulation], finish: Callable[[list[Any]], Any]) -> Simulation:
    """Returns several simulations as one, whose result `finish` makes from a list of theirs."""

    def build(values: Sequence[Any]) -> Any:
        pending = iter(values)
        return finish([make([next(pending) for _ in found]) for found, make in parts if make])

    evaluations = [one for part in parts for one in part.evaluations]
    return Simulation(evaluations, build if all(part.build for part in parts) else None)


class RecentStates:
    """Remembers the last few simulated states, to trace a later readout back to its circuit."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Any, Any]] = deque(maxlen=8)

    def remember(self, array: Any, origin: Any) -> None:
        self._entries.appendleft((array, origin))

    def origin(self, array: Any) -> Any:
        """Returns what was remembered with this very array, or a reshaping of it, or else None."""
        if not (isinstance(array, np.ndarray) and array.flags.c_contiguous):
            return None
        matches = (
            origin
            for known, origin in self._entries
            if known.size == array.size and np.may_share_memory(known, array)
        )
        return next(matches, None)
