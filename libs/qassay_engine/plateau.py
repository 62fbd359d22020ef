"""Tells a barren plateau from a fall that levels off or follows a power of the width.

The signal at each width is the gradient's mean squared length over the shot noise, which neither
dead weights nor the observable's normalization can change. Its *power* over some widths is the a
of the best n^(-a). That settles for a trainable ansatz, and grows with the width on a plateau.

Early widths cannot tell the two apart: a local cost falls exponentially until the circuit is wider
than its light cone. So a fall counts as a plateau only once levelling off could not save it, or
if no light cone limits it. Nor can they clear a circuit that deepens as it widens, since a local
cost falls exponentially with the depth, but only after its first few layers.
"""

import math
import sys
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from qassay_engine.wording import VANISHING_SHOTS, average_shots, shots_text

Verdict = Literal["barren_plateau", "polynomial", "inconclusive"]
_Growth = Literal["fixed", "logarithmic", "sublinear", "linear"]

_MIN_WIDTHS = 4
# A signal is known if its interval spans at most this factor.
_KNOWN_FACTOR = 4
# The power on a plateau, over the last doubling of the width. A global cost needs less.
_STEEP, _STEEP_IF_GLOBAL = 3.5, 2.0
# A power that gains less than this from one doubling to the next has settled.
_SETTLED_GAIN = 0.5
_GENTLE, _LEVEL = 3.0, 0.5
# Under this many qubits, only a nearly level signal at a fixed depth shows that all is well.
_NARROW = 12
# Wider circuits are tried until a gentle fall has held to here.
_WIDE = 32
# At a growing depth they are tried to here, where log n and √n have clearly parted.
_WIDEST = 128
_FEW_CARRIERS = 3
# A circuit that is deep for its width shows its fall by the first width, and stops at the second.
_DEEP_TELLS, _DEEP_ENOUGH = 16, 20
# A light cone that holds this share of the qubits cannot hide a fall for much longer.
_FILLED = 0.9
# The median start's shots pass the average's by this factor if rare starts carry the variance.
_RARE_FACTOR = 30
# A column of the table is called level if it follows a power no greater than this.
_FLAT = 0.25
# A wide sum of local terms takes many shots too, but its signal stays above this.
_FAINT_SIGNAL = 2.0**-6


class Measurement(NamedTuple):
    """What the gradients analysis found at one width.

    Attributes:
        low, high: The interval of the signal.
        live_count: The weights that move the cost.
        median_shots: The shots at the median start, if single starts were simulated.
        live_depth, cone_share: As in `gradients.shape.Shape`.
        term_weight: The qubits that all but the lightest terms of the observable act on.
        variance: The mean over all the weights, as a study's table shows it.
        squared_length: The sum of the variances, over the observable's scale.
        carrier_count: How many weights carry that sum: its square over the sum of their squares.
        variance_is_bound: Whether `variance` is only an end of its interval.
    """

    width: int
    low: float
    high: float
    live_count: int
    median_shots: float | None
    live_depth: float
    cone_share: float
    term_weight: int
    variance: float
    squared_length: float
    carrier_count: float = math.inf
    variance_is_bound: bool = False

    @property
    def is_known(self) -> bool:
        return 0 < self.high <= _KNOWN_FACTOR * self.low

    @property
    def signal(self) -> float:
        """The middle of the interval, or its top if that is all that is known."""
        return math.sqrt(self.low) * math.sqrt(self.high) if self.is_known else self.high

    @property
    def shots(self) -> float:
        """The shots for each derivative at the average start."""
        return average_shots(self.live_count, self.signal)

    @property
    def tells_something(self) -> bool:
        return self.is_known or (self.high > 0 and self.shots >= VANISHING_SHOTS)


class Judgement(NamedTuple):
    """A verdict with its sentence and its evidence. If it `is_final`, no wider size is needed."""

    verdict: Verdict
    summary: str
    reason: str
    is_final: bool = False


class _Power(NamedTuple):
    """The power over some widths, with twice its standard error."""

    value: float
    error: float
    first: int
    last: int

    def __str__(self) -> str:
        return f"n^{round(-self.value, 1) + 0:g} from {self.first} to {self.last} qubits"


def judge(measured: Sequence[Measurement]) -> Judgement:
    """Returns what the measurements of one series say. They are in order of width."""
    telling = [point for point in measured if point.tells_something]
    # What was a plateau at some width stays one, whatever wider sizes do.
    for end in range(_MIN_WIDTHS, len(telling) + 1):
        found = _plateau(_without_idle_bounds(telling[:end]))
        if found and (found.is_final or end == len(telling)):
            return found
    known = [point for point in measured if point.is_known]
    if found := _too_faint(telling, known):
        return found
    if fault := _too_few(known, len(measured)):
        return inconclusive(fault)
    early, late = _powers(known)
    reason = f"The signal-to-noise ratio goes as {early}, and as {late}."
    if found := _trainable(known, reason) or _deepening(known, reason):
        return found
    return inconclusive(
        f"From {known[0].width} to {known[-1].width} qubits, a fall that will level off cannot be "
        "told from a barren plateau.",
        reason,
    )


def telling_widths(measured: Sequence[Measurement]) -> list[int]:
    """Returns widths that should settle what these measurements could not."""
    known = [point for point in measured if point.is_known]
    first = min(point.width for point in measured)
    last = known[-1].width if known else first
    widest = _WIDE
    # Outside the Pauli class a deep circuit needs a statevector, and shows its fall by 16 qubits.
    if len(known) > 2 and all(point.low < point.high for point in known):
        widest = _DEEP_TELLS if _deepens(known) or _halvings(known[-2:]) >= 0.75 else _WIDE
    if len(known) > 2 and last >= _WIDE and _growth(known) != "fixed":
        widest = _WIDEST
    if len(known) < len(measured) and first > 8:
        first = last = 4  # Narrower sizes have a signal to measure.
    while widest <= last or widest < 2 * first:
        widest = 3 * widest // 2 if widest & widest - 1 == 0 else 4 * widest // 3
    step = widest // (4 if widest <= 24 else 8)
    return sorted({width for width in range(step, widest + 1, step) if width >= first})


def _plateau(points: Sequence[Measurement]) -> Judgement | None:
    if _too_few(points, len(points)):
        return None
    wide, last = _spans(points)[1], points[-1]
    # Angles that many gates share can keep a global cost's gradient long on average.
    is_global = last.term_weight >= max(1.4 * wide[0].term_weight, 2) and (
        _slope(wide, [point.squared_length for point in wide]) <= -_LEVEL
    )
    series = [points]
    # A global cost's mean is carried by rare starts, and its median shows the fall sooner.
    if is_global and all(point.median_shots for point in points):
        series.insert(0, list(map(_at_median, points)))
    for one in series:
        early, late = _powers(one)
        steep = _STEEP_IF_GLOBAL if is_global else _STEEP
        if late.value - late.error < steep or late.value - early.value < _SETTLED_GAIN:
            continue
        shots, rate = one[-1].shots, _halvings(_spans(one)[1])
        is_steady = _halvings(one[-3:]) >= 0.7 * rate
        is_unlimited = is_global or (_deepens(points) and last.width > 8)
        # A steady fall is two or three qubits from vanishing, and cannot level off that fast.
        is_near = shots >= VANISHING_SHOTS / 10
        if shots >= VANISHING_SHOTS or (is_steady and (is_unlimited or is_near)):
            # A normalization that grows with the width can hide the fall from the table.
            is_shown = _slope(wide, [point.variance for point in wide]) <= -_STEEP_IF_GLOBAL
            subject = "Gradients" if is_shown else "Against the shot noise, gradients"
            return Judgement(
                "barren_plateau",
                f"{subject} fall exponentially from {points[0].width} to {last.width} qubits: the "
                f"mark of a barren plateau. Each added qubit takes about {2**rate:.2g} times the "
                f"shots, and {_cost(last)}.",
                f"The signal-to-noise ratio goes as {early}, and as {late}: ever more steeply.",
                is_final=shots >= VANISHING_SHOTS / 3 or (is_unlimited and is_near),
            )
    return None


def _too_faint(telling: Sequence[Measurement], known: Sequence[Measurement]) -> Judgement | None:
    """Finds a signal that has stopped falling, or been lost, where no budget could resolve it."""
    if len(telling) < 2:
        return None
    first, last = telling[0], telling[-1]
    if last.shots < VANISHING_SHOTS or last.signal > _FAINT_SIGNAL:
        return None
    if first.width <= 8 and first.shots >= VANISHING_SHOTS / 10:
        return None  # The width is not the cause.
    if len(known) > 1 and _power(known[-3:]).value > _LEVEL + _power(known[-3:]).error:
        return None
    if not last.is_known and len(known) > 1:
        return None  # A level signal would not have been lost.
    return Judgement(
        "barren_plateau",
        f"Gradients lie too low for a shot budget to resolve by {last.width} qubits: a barren "
        f"plateau, even if they fall no further. {_cost(last).capitalize()}.",
        f"From {shots_text(VANISHING_SHOTS)} shots for each derivative, gradients have vanished.",
        is_final=True,
    )


def _trainable(known: Sequence[Measurement], reason: str) -> Judgement | None:
    if not (enough := _width_that_clears(known)):
        return None
    (early, late), last = _powers(known), known[-1]
    summary = f"{_course(known)}: no sign of a barren plateau. {_cost(last).capitalize()}."
    vanishes = (last.median_shots or last.shots) >= VANISHING_SHOTS
    if _is_rare(last):
        outcome = "gradients vanish all the same" if vanishes else "gradients are far smaller"
        summary += f" Rare starts carry the variance, and at the median start {outcome}."
    elif vanishes:
        summary += " So gradients vanish all the same: a plateau is not the only cause."
    if last.carrier_count < min(_FEW_CARRIERS, last.live_count / 100):
        summary += (
            f" But that signal comes from only about {last.carrier_count:.0f} of the "
            f"{last.live_count:,} weights that move the cost, and the rest may lie on a plateau."
        )
    is_final = last.width >= enough and late.value - early.value <= _SETTLED_GAIN
    return Judgement("polynomial", summary, reason, is_final)


def _width_that_clears(known: Sequence[Measurement]) -> int | None:
    """Returns None unless the fall is gentle, and else the width to which that must last."""
    (early, late), recent, last = _powers(known), _power(known[-3:]), known[-1]
    gain, error = late.value - early.value, math.hypot(early.error, late.error)
    growth, depth = _growth(known), last.live_depth / last.width
    is_steady = gain <= 0.1 + error and late.error <= 1
    if last.width < _NARROW:
        return _WIDE if growth == "fixed" and late.value <= 1 and is_steady else None
    has_settled = gain <= _SETTLED_GAIN + error / 2 and recent.value <= late.value + 1 + error
    is_gentle = late.value + late.error <= _GENTLE or (last.width >= _WIDE and gain > -1)
    has_slowed = recent.value + recent.error <= min(late.value, _GENTLE) / 2
    holds = (has_settled and is_gentle) or (has_slowed and late.value > _GENTLE / 2)
    if growth == "fixed":
        # Terms on nearly every qubit have no light cone to outgrow, so their fall shows as early.
        is_global = last.term_weight >= _FILLED * last.width
        return (_DEEP_TELLS if is_global and is_steady else _WIDE) if holds else None
    if growth == "logarithmic":
        return _WIDEST if holds and last.width >= _WIDE else None
    if growth == "sublinear":
        return None
    # A circuit that is already deep would be falling steeply by now, and may still be nearing its
    # final power. So would a shallower one whose light cone has filled it, if its power is steady.
    is_slight = late.value + late.error <= _GENTLE / 2
    if last.width >= _DEEP_TELLS and (
        (depth >= 4 and (holds or is_slight))
        or (last.cone_share >= _FILLED and is_steady and is_slight)
    ):
        return _DEEP_ENOUGH
    return _WIDEST if holds and (depth >= 1.5 or (is_steady and last.width > _WIDE)) else None


def _deepening(known: Sequence[Measurement], reason: str) -> Judgement | None:
    """Explains why a wide circuit whose depth outgrows log n is not cleared."""
    last = known[-1]
    if last.width < _WIDE or _growth(known) not in ("sublinear", "linear"):
        return None
    return Judgement(
        "inconclusive",
        f"A barren plateau cannot be ruled out: the depth grows as about "
        f"n^{_depth_power(known):.1f}, which is faster than log n. Gradients that fall "
        f"exponentially with the depth then fall faster than any power of the width. "
        f"{_course(known)}. {_cost(last).capitalize()}.",
        reason,
        is_final=last.width >= _WIDEST,
    )


def _course(known: Sequence[Measurement]) -> str:
    """Says what the variances and the shots in a study's table do at its greatest widths."""
    wide = _spans(known)[1]
    if _power(known[-3:]).value < _power(wide).value - 1:
        wide = known[-3:]
    has_medians = all(point.median_shots for point in wide)
    counts = [(has_medians and point.median_shots) or point.shots for point in wide]
    variance, shots = _slope(wide, [point.variance for point in wide]), _slope(wide, counts)
    span = f"from {wide[0].width} to {wide[-1].width} qubits"
    if any(point.variance_is_bound for point in wide):
        return f"The count of shots {_trend(shots)} {span}"
    if max(abs(variance), abs(shots)) <= _FLAT:
        return f"Gradients level off {span}"
    course = f"The mean variance {_trend(variance)} {span}"
    return course if _is_rare(known[-1]) else f"{course}, and the count of shots {_trend(shots)}"


def _trend(slope: float) -> str:
    if abs(slope) <= _FLAT:
        return "is level"
    return f"{'grows' if slope > 0 else 'falls'} as about n^{round(slope, 1):g}"


def _is_rare(point: Measurement) -> bool:
    return (point.median_shots or 0) >= _RARE_FACTOR * point.shots


def inconclusive(fault: str, reason: str = "", *, is_final: bool = False) -> Judgement:
    """Returns no verdict. `fault` is a sentence that says why, and `reason` any evidence."""
    return Judgement(
        "inconclusive", f"Nothing can be concluded. {fault}", reason or fault, is_final
    )


def _too_few(points: Sequence[Measurement], tried: int) -> str | None:
    if len(points) < _MIN_WIDTHS:
        where = f"is too uncertain at {tried - len(points)} of the {tried}"
        fault = f"the variance {where}" if tried > len(points) else f"there are {tried}"
        return f"A verdict needs {_MIN_WIDTHS} widths, and {fault}."
    if points[-1].width < 2 * points[0].width:
        return "The largest width must be at least twice the smallest."
    return None


def _cost(point: Measurement) -> str:
    count = shots_text(point.median_shots or point.shots)
    about = "about" if point.is_known or point.median_shots else "at least"
    return f"at {point.width} qubits a derivative takes {about} {count} shots"


def _without_idle_bounds(points: Sequence[Measurement]) -> list[Measurement]:
    """Ends the series at its first bound, since later bounds say nothing more of the fall."""
    end = next((k + 1 for k, point in enumerate(points) if not point.is_known), len(points))
    return list(points[:end])


def _at_median(point: Measurement) -> Measurement:
    signal = 4 * point.live_count / (point.median_shots or math.inf)
    return point._replace(low=signal / 1.3, high=signal * 1.3)


def _growth(points: Sequence[Measurement]) -> _Growth:
    """Returns how the depth follows the width, over the last two doublings."""
    first, last = _spans(points)[0][0], points[-1]
    ratio = last.live_depth / first.live_depth
    # Qubits at the edges have fewer gates, so even a fixed depth grows a little at first.
    if ratio < 1.1 * (1 + 1 / first.width):
        return "fixed"
    if _depth_power(points) >= 0.75:
        return "linear"
    is_logarithmic = ratio <= 1.15 * math.log(last.width) / math.log(max(first.width, 2))
    return "logarithmic" if is_logarithmic else "sublinear"


def _depth_power(points: Sequence[Measurement]) -> float:
    early, late = _spans(points)
    both = [*early, *late[1:]]
    return _slope(both, [point.live_depth for point in both])


def _deepens(points: Sequence[Measurement]) -> bool:
    """Returns whether the depth grows in proportion to the width, over the last doubling too."""
    wide = _spans(points)[1]
    return _growth(points) == "linear" and _slope(wide, [p.live_depth for p in wide]) >= 0.55


def _spans(points: Sequence[Measurement]) -> tuple[Sequence[Measurement], Sequence[Measurement]]:
    """Returns the last two doublings of the width, or the halves of a shorter range."""

    def nearest(width: float, choices: range) -> int:
        return min(choices, key=lambda k: abs(math.log(points[k].width / width)))

    first = nearest(points[-1].width / 4, range(len(points) - 2))
    middle = nearest(
        math.sqrt(points[first].width * points[-1].width), range(first + 1, len(points) - 1)
    )
    return points[first : middle + 1], points[middle:]


def _powers(points: Sequence[Measurement]) -> tuple[_Power, _Power]:
    early, late = _spans(points)
    return _power(early), _power(late)


def _power(points: Sequence[Measurement]) -> _Power:
    widths = [math.log2(point.width) for point in points]
    errors = [math.log2(p.high / p.low) / 2 if p.is_known else 0 for p in points]
    influences = _influences(widths)
    value = -_slope(points, [point.signal for point in points])
    error = math.hypot(*(w * e for w, e in zip(influences, errors, strict=True)))
    return _Power(value, error, points[0].width, points[-1].width)


def _slope(points: Sequence[Measurement], values: Sequence[float]) -> float:
    """Returns the a of the n^a that best fits one positive value for each point."""
    influences = _influences([math.log2(point.width) for point in points])
    logs = (math.log2(max(value, sys.float_info.min)) for value in values)
    return sum(w * log for w, log in zip(influences, logs, strict=True))


def _halvings(points: Sequence[Measurement]) -> float:
    """Returns how many times the shots double with each added qubit."""
    influences = _influences([point.width for point in points])
    return sum(w * math.log2(p.shots) for w, p in zip(influences, points, strict=True))


def _influences(xs: Sequence[float]) -> list[float]:
    """Returns each height's weight in the slope of the least-squares line."""
    mean = fmean(xs)
    total = sum((x - mean) ** 2 for x in xs)
    return [(x - mean) / total for x in xs]
