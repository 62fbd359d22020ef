"""The two simulators that carry Pauli strings: one keeps them all, and one drops the small."""

import numpy as np

from qassay_engine.angles import Expressions
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.cost import Cost
from qassay_engine.lowering import lower
from qassay_engine.pauli import Pauli
from qassay_engine.wide.interface import Limits, TooCostlyError, Truncated
from qassay_engine.wide.strings.recording import record
from qassay_engine.wide.strings.schedule import ROTATE, Schedule

# Recording may take the first of these times at once, and the rest evenly over its steps. Free
# fermions mix a few pairs for each qubit of the cut in a step, which the last allows at any size.
_TRIAL_SECONDS, _RECORDING_SECONDS, _SECONDS_PER_CUT_QUBIT = 0.15, 1.0, 3e-7
_MAX_CLOSED_STRINGS = 1 << 19
_POINT_SECONDS, _STEP_SECONDS, _ENTRY_SECONDS, _NAME_SECONDS = 3e-5, 5e-8, 3e-9, 2e-9
_CUTOFFS = [float(f"{digit}e-{power}") for power in range(2, 9) for digit in (3, 1)][1:]
# Where every angle is within this many radians of a quarter turn's multiple, the cutoffs shrink in
# proportion. They stop at the second number's share, which is still above rounding errors.
_NEAR_CLIFFORD, _LEAST_SHRINKING = 0.03, 1e-6
# At small angles the error stalls for several levels, at up to about this many dropped norms.
_DROPPED_NORMS = 2


class ClosedStrings:
    """An `ExactSimulator` for an observable that reaches few strings, whatever the angles.

    It records once which pairs of strings each rotation mixes, and replays that at each point.

    Raises:
        TooCostlyError: The strings are too many, or a gate has too many controls.
    """

    title = "evolution in the circuit's algebra"

    def __init__(self, cost: Cost, limits: Limits) -> None:
        self._schedule = schedule = Schedule(cost)
        step_count = len(schedule.kinds)
        paced = max(_RECORDING_SECONDS, _SECONDS_PER_CUT_QUBIT * schedule.cut_width * step_count)
        allowed = _TRIAL_SECONDS + np.linspace(0, paced, step_count + 1)
        turns = schedule.turns(np.zeros(cost.circuit.expressions.variable_count))
        recording = record(schedule, turns, 0.0, allowed, limits.memory_bytes, _MAX_CLOSED_STRINGS)
        self._tape = tape = recording.tape.pruned(schedule)
        self.thread_bytes = 16 * tape.name_count + 64 * step_count
        self.seconds = (
            _POINT_SECONDS
            + _STEP_SECONDS * step_count
            + _ENTRY_SECONDS * len(tape.entries)
            + _NAME_SECONDS * tape.name_count
        )
        if self.seconds > limits.seconds:
            raise TooCostlyError("the Pauli strings take too long to follow")

    def costs(self, values: Floats) -> Floats:
        schedule, tape = self._schedule, self._tape
        replays = (tape.replay(schedule, schedule.turns(point)) for point in values)
        return np.array([tape.cost(schedule, coefficients) for coefficients in replays])

    def gradients(self, values: Floats) -> tuple[Floats, Floats]:
        schedule, tape = self._schedule, self._tape
        costs, derivatives = np.empty(len(values)), np.empty(values.shape)
        for k, point in enumerate(values):
            turns = schedule.turns(point)
            coefficients = tape.replay(schedule, turns)
            costs[k] = tape.cost(schedule, coefficients)
            by_step = tape.derivatives(schedule, turns, coefficients)
            derivatives[k] = schedule.by_variable(by_step, len(point))
        return costs, derivatives


class TruncatedStrings:
    """A `TruncatingSimulator` that drops small branches, afresh at each point.

    A branch is small if its coefficient and its derivatives are, beside the largest term. So the
    derivatives converge with the cost, also where an angle is 0. `discarded` counts both too.

    Raises:
        TooCostlyError: A gate has too many controls.
    """

    title = "truncated Pauli propagation"
    level_count = len(_CUTOFFS)

    def __init__(self, cost: Cost) -> None:
        self._schedule = Schedule(cost)

    def describe(self, level: int) -> str:
        return f"strings down to {_CUTOFFS[level]:.0e} of the largest term".replace("e-0", "e-")

    def gradient(self, values: Floats, level: int, limits: Limits) -> Truncated:
        schedule = self._schedule
        turns = schedule.turns(values)
        if np.isnan(turns).any():
            return Truncated(np.nan, np.full(len(values), np.nan), 0.0, _POINT_SECONDS)
        allowed = np.full(len(schedule.kinds) + 1, float(limits.seconds))
        # The gradient may be as small as that distance. Without this, many levels in a row would
        # drop the same part of it, and so seem to have converged.
        distance = abs(turns[:, schedule.kinds == ROTATE]).min(axis=0).max(initial=0.0)
        cutoff = _CUTOFFS[level] * min(1.0, max(_LEAST_SHRINKING, distance / _NEAR_CLIFFORD))
        tape, coefficients, seconds, discarded = record(
            schedule, turns, cutoff, allowed, limits.memory_bytes
        )
        cost = tape.cost(schedule, coefficients)
        by_step = tape.derivatives(schedule, turns, coefficients)
        share = min(1.0, discarded / max(1.0, float(schedule.terms @ schedule.terms)))
        derivatives = schedule.by_variable(by_step, len(values))
        return Truncated(cost, derivatives, share, seconds, least_error=_DROPPED_NORMS * share**0.5)


def warm_up() -> None:
    """Compiles the kernels of both simulators, or loads them from the cache."""
    expressions = Expressions(parameter_count=1)
    circuit = Circuit(1, ("t",), expressions, (Gate("rx", (0,), (expressions.parameter(0),)),))
    simulator = ClosedStrings(Cost(lower(circuit), {Pauli(z=1): 1.0}), Limits(1.0, 1 << 30))
    simulator.gradients(np.zeros((1, 1)))
