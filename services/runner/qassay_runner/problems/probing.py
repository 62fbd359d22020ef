"""Calls an objective with chosen readouts in place of its simulations."""

import contextlib
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from qassay_engine.arrays import Floats
from qassay_frontends.draws import Draws, same_draws_after
from qassay_frontends.watching import (
    Distribution,
    Evaluation,
    Objective,
    Outcomes,
    Readout,
    Simulation,
    State,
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


class Probe:
    """Answers the simulations of one call.

    Attributes:
        simulations: Those that were asked for, in order.
        was_asked: Whether any was, even one that could not be described.
    """

    def __init__(
        self,
        values: Sequence[Any] | None = None,
        known: Callable[[int], Simulation | None] = lambda _: None,
        after_each: Callable[["Probe"], None] = lambda _: None,
    ) -> None:
        """Args:
        values: One for each evaluation, or None for any that will do.
        known: Returns the description of the simulation at some place, if it need not be made anew.
        after_each: May interrupt the call.
        """
        self.simulations: list[Simulation] = []
        self._values, self._known, self._after_each = values, known, after_each
        self._count, self.was_asked = 0, False

    @property
    def evaluations(self) -> list[Evaluation]:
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


class Stage:
    """Says what becomes of a simulation that is asked for now.

    Attributes:
        probe: What answers it, if anything does.
        is_passive: Whether it is a library's own business, and simply runs.
    """

    def __init__(self) -> None:
        self.probe: Probe | None = None
        self.is_passive = False

    def passively(self, run: Callable[[], T]) -> T:
        was_passive, self.is_passive = self.is_passive, True
        try:
            return run()
        finally:
            self.is_passive = was_passive

    def probing(self, probe: Probe, run: Callable[[], T]) -> T:
        before, self.probe, self.is_passive = (self.probe, self.is_passive), probe, False
        try:
            return run()
        finally:
            self.probe, self.is_passive = before


class Prober:
    """One objective, and what it asks for at one point.

    Attributes:
        point: That point. Its weights all differ, and lie from 1/4 to 1/2.
        result: What the objective returned there.
        evaluations: What it asked for.
        precision: The relative rounding error of its arithmetic.
    """

    def __init__(self, stage: Stage, objective: Objective, first: Probe | None = None) -> None:
        self.objective, self._stage = objective, stage
        self.draws = np.random.default_rng(0)
        self._scripts_draws = Draws()
        steps = self.draws.choice(int(0.25 / _FINE_GRID), len(objective.start), replace=False)
        self.point: Floats = 0.25 + _FINE_GRID * steps
        self._last_point: Floats | None = None
        first = first or Probe()
        self.result = self._call(first, self.point)
        self._simulations, self.evaluations = first.simulations, first.evaluations
        self.precision = objective.precision
        if "32" in str(getattr(self.result, "dtype", "")):
            self.precision = max(self.precision, float(np.finfo(np.float32).eps))

    def wide_point(self) -> Floats:
        """Returns weights from all of [0, 2π)."""
        steps = self.draws.integers(int(2 * np.pi / _WIDE_GRID), size=len(self.point))
        return np.asarray(_WIDE_GRID * steps, dtype=float)

    def value(self, values: Sequence[Any], point: Floats | None = None) -> float:
        """Returns the objective at chosen readouts, by default at new weights, to miss caches."""
        probe = Probe(values, self._known)
        if point is None:
            point = self.point + self.draws.random() / 4
        result = self._call(probe, point)
        if len(probe.simulations) != len(self._simulations):
            raise _unsteady()
        return number(result)

    def evaluations_at(self, point: Floats) -> list[Evaluation]:
        probe = Probe()
        self._call(probe, point)
        if len(probe.evaluations) != len(self.evaluations):
            raise _unsteady()
        return probe.evaluations

    def evaluation_at(self, index: int, point: Floats) -> Evaluation:
        """Returns one of `evaluations_at(point)`, without waiting for the others."""
        ends = np.cumsum([len(simulation.evaluations) for simulation in self._simulations])
        wanted = int(np.searchsorted(ends, index, side="right"))

        def known(place: int) -> Simulation | None:
            # A later readout of a state takes its circuit from that state's description.
            own = self._simulations[place]
            has_state = any(isinstance(one.readout, State) for one in own.evaluations)
            return None if place == wanted or has_state else own

        def stop_when_found(probe: Probe) -> None:
            if len(probe.simulations) > wanted:
                raise _Found

        probe = Probe(None, known, stop_when_found)
        with contextlib.suppress(_Found):
            self._call(probe, point)
        if len(probe.evaluations) != ends[wanted]:
            raise _unsteady()
        return probe.evaluations[index]

    def real_value(self, point: Floats) -> float:
        """Returns the objective as the script's own simulator gives it."""
        self._scripts_draws.restore()  # A circuit that draws its gates must draw the same ones.
        return number(self._stage.passively(lambda: self.objective.call(point)))

    def _known(self, place: int) -> Simulation:
        if place >= len(self._simulations):
            raise _unsteady()
        return self._simulations[place]

    def _call(self, probe: Probe, point: Floats) -> Any:
        if point is self._last_point:  # An objective may remember its last result.
            self._call(Probe(None, self._known), point + 1 / 8)
        self._last_point = point
        return self._stage.probing(probe, lambda: self.objective.call(point))


class _Found(Interruption):
    pass


class _Discard(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


@contextlib.contextmanager
def unnoticed() -> Iterator[None]:
    """Keeps calls that the script did not make from printing, or using up its random draws."""
    with (
        same_draws_after(),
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
    if isinstance(readout, Distribution):
        return mixture(readout, np.zeros((1, len(readout.qubits)), np.uint8), np.ones(1))
    if isinstance(readout, State):
        _require_dense(readout)
        size = 1 << len(readout.qubits)
        return np.full(size, size**-0.5, dtype=complex)
    return 0.5


def free_share(readout: Distribution) -> float:
    """Returns the probability that `mixture` puts on the outcomes that it is given."""
    size, shots = 1 << len(readout.qubits), readout.shots
    if len(readout.qubits) > _MAX_FILLED_QUBITS or (shots and shots < 4 * size):
        return 1.0
    return 1 - size / shots if shots else 0.5


def mixture(readout: Distribution, bits: Any, weights: Floats) -> Outcomes:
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


def _require_dense(readout: Distribution | State) -> None:
    if len(readout.qubits) > MAX_DENSE_QUBITS:
        raise unreadable(
            f"makes its cost from every amplitude of {len(readout.qubits)} qubits, and the most "
            f"that can be followed is {MAX_DENSE_QUBITS}"
        )


def _unsteady() -> Exception:
    return unreadable("has a cost that runs other circuits from one call to the next")
