"""Finds the depth at which noise leaves a circuit's first layer with no gradient to resolve.

Past that depth more layers add nothing that can be trained, even where relaxation keeps the last
few alive. A circuit is made deeper by repeating it with fresh weights, and shallower by dropping
its first gates.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import CHANNEL, STATE, Circuit, Gate
from qassay_engine.cost import AnyCost, NoisyCost, cost_of
from qassay_engine.draws import Spread, draw_parameters, spread_of
from qassay_engine.errors import QassayError
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.gradients.rates import weight_rates
from qassay_engine.lowering import lower
from qassay_engine.noise_effects.layers import Layer
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_engine.wording import VANISHING_SHOTS

NO_GROWTH = "This noise does not grow with the depth, so no depth ends training."
NOT_COMPUTED = "The depth at which this noise ends training could not be computed"

_TRIES = 4
_DRAWS = 32
# For each depth that is tried: its gates and channels, and its predicted time.
_MAX_GATES, _MAX_SECONDS = 12_000, 1.5
# On more qubits than this, the observable spreads as the circuit deepens, and the fall quickens.
# Each try is then only so many times deeper than the last.
_NARROW, _WIDE_STEP = 12, 2.5
# A depth counts as measured if one within this factor of it was simulated.
_NEAR = 1.5


class DepthLimit(NamedTuple):
    """Where training ends.

    Attributes:
        multiple: The depth, as a multiple of the circuit's own.
        is_measured: Whether a depth near it was simulated.
        ideal_shots: The first layer's shots at that depth without noise, if they were found.
    """

    multiple: float
    is_measured: bool
    ideal_shots: float | None


def depth_limit(
    cost: NoisyCost,
    ideal_circuit: Circuit,
    first: Layer,
    ideal_shots: float,
    noise: float,
    settings: GradientSettings,
    resources: Resources,
) -> DepthLimit | str:
    """Returns where the first layer's shots reach those of a vanishing gradient, or why not.

    Args:
        ideal_circuit: The circuit without noise, which keeps its resets and measurements.
        first: The first layer under noise.
        ideal_shots: Its shots without noise.
        noise: σ², the variance of a cost from one shot.
    """
    goal, body = math.log(VANISHING_SHOTS), _Body(_with_fixed_inputs(cost.circuit, settings))
    ideal, own = math.log(ideal_shots), min(math.log(first.shots), 4 * goal)
    # A circuit of no depth is taken to need the ideal shots, and its readout's share of the rest.
    heights = {0.0: ideal + max(own - ideal, 0) * body.readout_share, 1.0: own}
    most = _MAX_GATES / body.length
    for attempt in range(_TRIES if body.can_repeat else 0):
        # Weak noise is lost in the sampling error, so the first try goes by the error rates.
        is_weak = len(heights) == 2 and own - heights[0] < 1 and own < goal
        guess = 1 + (goal - own) / body.decay if is_weak else _crossing(heights, goal)
        multiple = min(guess or math.inf, most, max(heights) * body.largest_step)
        if any(1 / 1.2 < tried / multiple < 1.2 for tried in heights) or multiple == most < 1:
            break
        step = resources.between(attempt / (_TRIES + 1), (attempt + 1) / (_TRIES + 1))
        deeper, spread = body.repeated(multiple, cost.observable, spread_of(settings.init))
        if signal := _first_signal(deeper, spread, len(first.weights), settings.seed, step):
            heights[multiple] = math.log(4 * noise / signal)
        else:
            most = multiple / 3
    if not body.decay:
        return NO_GROWTH
    found = _crossing(heights, goal) if max(heights.values()) - heights[0] >= 0.1 else None
    if not found or found <= 0:
        if (deepest := max(heights)) == 1:
            return f"{NOT_COMPUTED}, as no deeper circuit could be simulated."
        return (
            f"{NOT_COMPUTED}: the first layer's gradient shows no steady fall up to {deepest:,.1f} "
            "times this depth, which is the most that was simulated."
        )
    is_measured, signal = any(1 / _NEAR < tried / found < _NEAR for tried in heights), None
    if is_measured and body.can_repeat and found <= _NEAR * most:
        deeper, spread = body.repeated(found, cost.observable, spread_of(settings.init))
        step = resources.between(_TRIES / (_TRIES + 1), 1)
        is_noise = noise_test(ideal_circuit)
        kept = tuple(gate for gate in deeper.circuit.gates if not is_noise(gate))
        lowered = lower(replace(deeper.circuit, gates=kept), [CHANNEL])
        ideal_cost = cost_of(lowered, deeper.observable)
        signal = _first_signal(ideal_cost, spread, len(first.weights), settings.seed, step)
    return DepthLimit(found, is_measured, 4 * noise / signal if signal else None)


def _crossing(heights: dict[float, float], goal: float) -> float | None:
    """Returns where a line through the two points nearest the goal reaches it, if it rises."""
    points = sorted(heights.items())
    end = next((k for k, (_, height) in enumerate(points) if height >= goal), len(points) - 1)
    (x0, y0), (x1, y1) = points[max(end, 1) - 1], points[max(end, 1)]
    return x0 + (goal - y0) * (x1 - x0) / (y1 - y0) if y1 > y0 else None


def _with_fixed_inputs(circuit: Circuit, settings: GradientSettings) -> Circuit:
    """Returns the circuit with one draw of the data in every angle that depends on no weight."""
    if not circuit.input_ranges:
        return circuit
    expressions = circuit.expressions
    [values] = expressions.evaluate(draw_parameters(circuit, 1, settings.init, settings.seed))

    def fixed(angle: Angle) -> Angle:
        if angle.variable is None or expressions.parameters_of(angle)[0] < circuit.weight_count:
            return angle
        return Angle(angle.offset + angle.scale * float(values[angle.variable]))

    gates = (gate._replace(angles=tuple(map(fixed, gate.angles))) for gate in circuit.gates)
    return replace(circuit, gates=tuple(gates))


class _Body:
    """A circuit as its preparation, the gates that can be repeated, and its readout.

    Attributes:
        length: How many of those gates and channels there are.
        readout_share: The readout's part of all the error rates.
        decay: Roughly how much one copy's errors add to the logarithm of the shots.
    """

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, gates = circuit, circuit.gates
        start = next(k for k, gate in enumerate(gates) if _has_variable(gate))
        end = len(gates)
        while gates[end - 1].is_readout:
            end -= 1
        middle = gates[start:end]
        self._head = *gates[:start], *(gate for gate in middle if gate.name == STATE)
        self._gates = [gate for gate in middle if gate.name != STATE]
        self._tail = gates[end:]
        self.length = len(self._gates)
        inside = math.fsum(error_rate(gate) for gate in self._gates if gate.name == CHANNEL)
        at_readout = math.fsum(map(error_rate, self._tail))
        self.decay, self.readout_share = 2 * inside, at_readout / (inside + at_readout or 1)
        variables = (angle.variable or 0 for gate in gates for angle in gate.angles)
        self.can_repeat = inside > 0 and max(variables) < circuit.weight_count
        is_narrow = circuit.active_qubits().bit_count() <= _NARROW
        self.largest_step = math.inf if is_narrow else _WIDE_STEP

    def repeated(
        self, multiple: float, observable: PauliSum, spread: Spread
    ) -> tuple[NoisyCost, Spread]:
        """Returns the last gates of many copies, with the weights numbered in order of use."""
        count = self.length
        numbers: dict[tuple[int, int], int] = {}
        gates = []
        for position in range(-max(round(multiple * count), 1), 0):
            copy, gate = position // count, self._gates[position % count]
            angles = tuple(
                angle
                if angle.variable is None
                else angle._replace(
                    variable=numbers.setdefault((copy, angle.variable), len(numbers))
                )
                for angle in gate.angles
            )
            gates.append(gate._replace(angles=angles) if angles else gate)
        if spread.center is not None:
            spread = spread._replace(center=spread.center[[k for _, k in numbers]])
        circuit = replace(
            self._circuit,
            parameters=tuple(map(str, range(len(numbers)))),
            expressions=Expressions(len(numbers)),
            gates=(*self._head, *gates, *self._tail),
            input_ranges=(),
        )
        return NoisyCost(circuit, observable), spread


def error_rate(channel: Gate) -> float:
    """Returns a channel's infidelity: for a Pauli channel, the chance that it does anything."""
    assert channel.array is not None
    return 1 - float(np.trace(channel.array)) / len(channel.array)


def noise_test(ideal: Circuit) -> Callable[[Gate], bool]:
    """Returns a test of whether a gate is noise, as the ideal circuit's own channels are not."""

    def matrix_of(gate: Gate) -> bytes:
        return np.asarray(gate.array).tobytes()

    own = {matrix_of(gate) for gate in ideal.gates if gate.name == CHANNEL}
    return lambda gate: gate.name == CHANNEL and not (own and matrix_of(gate) in own)


def _has_variable(gate: Gate) -> bool:
    return any(angle.variable is not None for angle in gate.angles)


def _first_signal(
    cost: AnyCost, spread: Spread, count: int, seed: int, resources: Resources
) -> float | None:
    """Returns E[u²] over the first `count` live weights, unless that is too costly to find."""
    quick = GradientSettings(_DRAWS, seed, spread, "sampling", _MAX_SECONDS, _DRAWS)
    try:
        found = analyze_gradients(cost, quick, resources)
    except QassayError:
        # It is too slow, too large or too short, though the circuit itself was not.
        return None
    rates = weight_rates(cost, spread, seed).summed
    live = np.flatnonzero(found.is_live & (rates > 0))[:count]
    squares = [found.variances[k].value or found.variances[k].low for k in live]
    return (
        float(np.mean((squares + found.means[live] ** 2) / rates[live] ** 2)) if squares else None
    )
