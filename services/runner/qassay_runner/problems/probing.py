"""Calls a script's objective with chosen results in place of its simulations."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from qassay_engine.arrays import Floats
from qassay_frontends.random_states import RandomStates
from qassay_frontends.watching import (
    CircuitRun,
    FlatObjective,
    OutcomeReadout,
    Outcomes,
    Readout,
    Simulation,
    StateReadout,
)
from qassay_frontends.weights import plain_array
from qassay_runner.problems.problem import unreadable

T = TypeVar("T")

MAX_DENSE_QUBITS = 22
# Scripts look outcomes up by name, so a few qubits are always given every one of theirs.
_MAX_FILLED_QUBITS = 6
_MAX_EVALUATIONS = 200_000
# Multiples of these are exact in single precision, so an angle that is a weight reads as one.
_FINE_GRID, _WIDE_GRID = 2.0**-22, 2.0**-20


class Interruption(BaseException):
    """Ends a call from inside. Scripts that catch every `Exception` let it pass."""


class TrainsInside(Interruption):
    """The function that was being probed runs a training of its own."""


class ProbedCall:
    """Answers the simulations of one call of an objective.

    Args:
        values: One for each evaluation, or None for any that will do.
        known: Returns an earlier description of the simulation at some index, if one will do.
        after_each: May interrupt the call.

    Attributes:
        simulations: Those that were asked for, in order.
        was_asked: Whether any was, even one that could not be described.
    """

    def __init__(
        self,
        values: Sequence[Any] | None = None,
        known: Callable[[int], Simulation | None] = lambda _: None,
        after_each: Callable[["ProbedCall"], None] = lambda _: None,
    ) -> None:
        self.simulations: list[Simulation] = []
        self._values, self._known, self._after_each = values, known, after_each
        self._count, self.was_asked = 0, False

    @property
    def evaluations(self) -> list[CircuitRun]:
        return [one for simulation in self.simulations for one in simulation.evaluations]

    def answer(self, run: Callable[[], Any], describe: Callable[[], Simulation]) -> Any:
        self.was_asked = True
        simulation = self._known(len(self.simulations)) or describe()
        self.simulations.append(simulation)
        first, self._count = self._count, self._count + len(simulation.evaluations)
        if self._count > (_MAX_EVALUATIONS if self._values is None else len(self._values)):
            raise _unsteady()
        self._after_each(self)
        if simulation.build is None:
            return run()
        if self._values is None:
            return any_result(simulation)
        return simulation.build(self._values[first : self._count])


class ProbeSwitch:
    """Decides whether a simulation is now answered by a probe, watched, or simply run.

    Attributes:
        is_passive: Whether calls come from inside a library, and simply run.
        namespaces: Returns the globals of the modules that may compute a loss.
    """

    def __init__(self, namespaces: Callable[[], list[dict[str, Any]]]) -> None:
        self.namespaces = namespaces
        self.probe: ProbedCall | None = None
        self.is_passive = False

    def passively(self, run: Callable[[], T]) -> T:
        was_passive, self.is_passive = self.is_passive, True
        try:
            return run()
        finally:
            self.is_passive = was_passive

    def probing(self, probe: ProbedCall, run: Callable[[], T]) -> T:
        before, self.probe, self.is_passive = (self.probe, self.is_passive), probe, False
        try:
            return run()
        finally:
            self.probe, self.is_passive = before


class Prober:
    """Calls one objective repeatedly, after a first call that shows what it simulates.

    Attributes:
        point: The first call's weights. They all differ, and lie from 1/4 to 1/2.
        result: What the objective returned there.
        evaluations: What it asked for.
        precision: The relative rounding error of its arithmetic.
    """

    def __init__(
        self, switch: ProbeSwitch, objective: FlatObjective, first: ProbedCall | None = None
    ) -> None:
        self.objective, self._switch, self.namespaces = objective, switch, switch.namespaces
        self.draws = np.random.default_rng(0)
        self._scripts_draws = RandomStates()
        steps = self.draws.choice(int(0.25 / _FINE_GRID), len(objective.start), replace=False)
        self.point: Floats = 0.25 + _FINE_GRID * steps
        self._last_point: Floats | None = None
        first = first or ProbedCall()
        self.result = self._call(first, self.point)
        self._simulations, self.evaluations = first.simulations, first.evaluations
        self.precision = objective.precision
        if "32" in str(getattr(self.result, "dtype", "")):
            self.precision = max(self.precision, float(np.finfo(np.float32).eps))

    @property
    def is_probing(self) -> bool:
        """Whether the call that is being made gets chosen readouts, and not real ones."""
        return not self._switch.is_passive

    def of(self, objective: FlatObjective) -> "Prober":
        """Returns a prober of another objective of the same script."""
        return Prober(self._switch, objective)

    def wide_point(self) -> Floats:
        """Returns weights from all of [0, 2π)."""
        steps = self.draws.integers(int(2 * np.pi / _WIDE_GRID), size=len(self.point))
        return np.asarray(_WIDE_GRID * steps, dtype=float)

    def value(self, values: Sequence[Any], point: Floats | None = None) -> float:
        """Returns the objective at chosen readouts, by default at new weights to avoid caches."""
        if point is None:
            point = self.point + self.draws.random() / 4
        return number(self.result_at(values, point))

    def result_at(self, values: Sequence[Any], point: Floats) -> Any:
        """Returns whatever the objective does at chosen readouts and weights."""
        probe = ProbedCall(values, self._known)
        result = self._call(probe, point)
        if len(probe.simulations) != len(self._simulations):
            raise _unsteady()
        return result

    def evaluations_at(self, point: Floats) -> list[CircuitRun]:
        probe = ProbedCall()
        self._call(probe, point)
        if len(probe.evaluations) != len(self.evaluations):
            raise _unsteady()
        return probe.evaluations

    def evaluation_at(self, index: int, point: Floats) -> CircuitRun:
        """Returns one of `evaluations_at(point)`, without waiting for the others."""
        ends = np.cumsum([len(simulation.evaluations) for simulation in self._simulations])
        wanted = int(np.searchsorted(ends, index, side="right"))

        def known(place: int) -> Simulation | None:
            # A later readout of a state takes its circuit from that state's description.
            own = self._simulations[place]
            has_state = any(isinstance(one.readout, StateReadout) for one in own.evaluations)
            return None if place == wanted or has_state else own

        def stop_when_found(probe: ProbedCall) -> None:
            if len(probe.simulations) > wanted:
                raise _ReachedIndex

        probe = ProbedCall(None, known, stop_when_found)
        with contextlib.suppress(_ReachedIndex):
            self._call(probe, point)
        if len(probe.evaluations) != ends[wanted]:
            raise _unsteady()
        return probe.evaluations[index]

    def real_value(self, point: Floats) -> float:
        """Returns the objective as the script's own simulator gives it."""
        self._scripts_draws.restore()  # A circuit that draws its gates must draw the same ones.
        return number(self._switch.passively(lambda: self.objective.call(point)))

    def _known(self, place: int) -> Simulation:
        if place >= len(self._simulations):
            raise _unsteady()
        return self._simulations[place]

    def _call(self, probe: ProbedCall, point: Floats) -> Any:
        if point is self._last_point:  # An objective may remember its last result.
            self._call(ProbedCall(None, self._known), point + 1 / 8)
        self._last_point = point
        return self._switch.probing(probe, lambda: self.objective.call(point))


class _ReachedIndex(Interruption):
    pass


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Keeps calls that the script did not make from printing, or using up its random draws."""
    with (
        RandomStates(),
        contextlib.redirect_stdout(_Discard()),
        contextlib.redirect_stderr(_Discard()),
        warnings.catch_warnings(action="ignore"),
        np.errstate(all="ignore"),
    ):
        yield


def is_number(result: Any) -> bool:
    try:
        array = plain_array(result)
    except Exception:  # It is a ragged list, or a library's placeholder.
        return False
    return bool(array.size == 1 and array.dtype.kind in "fiuc")


def number(result: Any) -> float:
    if not is_number(result):
        raise unreadable("has a cost that does not always return one number")
    return float(plain_array(result).real.item())


def any_result(simulation: Simulation) -> Any:
    """Returns a result that a script can go on with, without simulating."""
    assert simulation.build
    return simulation.build([any_value(one.readout) for one in simulation.evaluations])


def any_value(readout: Readout) -> Any:
    if isinstance(readout, OutcomeReadout):
        return mixture(readout, np.zeros((1, len(readout.qubits)), np.uint8), np.ones(1))
    if isinstance(readout, StateReadout):
        _require_dense(readout)
        size = 1 << len(readout.qubits)
        return np.full(size, size**-0.5, dtype=complex)
    return 0.5


def free_share(readout: OutcomeReadout) -> float:
    """Returns the probability that `mixture` puts on the outcomes that it is given."""
    size, shots = 1 << len(readout.qubits), readout.shots
    if len(readout.qubits) > _MAX_FILLED_QUBITS or (shots and shots < 4 * size):
        return 1.0
    return 1 - size / shots if shots else 0.5


def mixture(readout: OutcomeReadout, bits: Any, weights: Floats) -> Outcomes:
    """Returns distinct outcomes with about these weights, and for a few qubits all others too."""
    if not readout.shots:
        _require_dense(readout)
    share, width = free_share(readout), len(readout.qubits)
    shares = weights / weights.sum() * share
    if readout.shots:
        shares = np.diff(np.rint(np.cumsum(shares) * readout.shots), prepend=0) / readout.shots
    if share == 1:
        return Outcomes(bits[shares > 0], shares[shares > 0])
    vector = Outcomes(bits, shares).vector() + (1 - share) / (1 << width)
    return Outcomes(bit_rows(np.arange(1 << width), width), vector)


def bit_rows(indices: Any, width: int) -> Any:
    return (indices[:, None] >> np.arange(width) & 1).astype(np.uint8)


def snapped(value: float, error: float) -> float:
    """Returns a number with far fewer digits, if one lies within the error of this one.

    Examples:
        >>> snapped(0.1 + 0.2, 1e-15), snapped(1e-17, 1e-15), snapped(2 / 3, 1e-15) == 2 / 3
        (0.3, 0.0, True)
    """
    short = round(float(value), int(-np.log10(error)) - 2) if error else value
    return short + 0.0 if abs(short - value) <= error else float(value)


def _require_dense(readout: OutcomeReadout | StateReadout) -> None:
    if len(readout.qubits) > MAX_DENSE_QUBITS:
        raise unreadable(
            f"makes its cost from every amplitude of {len(readout.qubits)} qubits, and the most "
            f"that can be followed is {MAX_DENSE_QUBITS}"
        )


def _unsteady() -> Exception:
    return unreadable("has a cost that runs other circuits from one call to the next")
