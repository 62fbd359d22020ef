"""Works out a scaling study's widths and depths, in the same way for client and service."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal

from qassay.v1.trainability_pb2 import ScalingSettings
from qassay_engine.formulas import depth_at
from qassay_wire.limits import MAX_OPTION_NAME_LENGTH
from qassay_wire.observables import named_qubits
from qassay_wire.values import invalid

USUAL_WIDTHS = range(2, 7)
MAX_STUDY_WIDTH = 1024
MAX_STUDY_DEPTH = 64
MAX_CHOSEN_BYTES = 4 << 20
"""A study that chooses its widths stops before a circuit and observable of this size."""

# The widths are even, since many ansätze pair their qubits.
_LADDER = (4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 128)
_LADDER_MULTIPLES = (1, 1.25, 1.5, 2, 3, 4)
# Growth beyond this power of the width is taken to be exponential.
_HIGHEST_POWER = 4

_DEPTH_NAME = re.compile(r"layer|depth|reps|repetition|^[pl]$", re.IGNORECASE)


def resolve_scaling(given: ScalingSettings) -> ScalingSettings:
    """Returns a study's settings with every field set and in range.

    Raises:
        QassayError: `invalid_request` for a name or a formula that cannot be used.
    """
    scaling = ScalingSettings(
        qubit_counts=_clamped(given.qubit_counts or USUAL_WIDTHS, 2, MAX_STUDY_WIDTH)[:12],
        layer_counts=_clamped(given.layer_counts or [4], 1, MAX_STUDY_DEPTH)[:4],
        qubit_param=_name(given, "qubit_param", "n_qubits"),
        layer_param=_name(given, "layer_param", "n_layers"),
    )
    if scaling.qubit_param == scaling.layer_param:
        raise invalid("scaling.qubit_param", "and `scaling.layer_param` must differ")
    if given.HasField("depth"):
        scaling.depth = given.depth.strip()
        scaling.layer_counts[:] = sorted({depth_at(scaling.depth, n) for n in scaling.qubit_counts})
        if set(given.layer_counts) not in (set(), set(scaling.layer_counts)):
            raise invalid(
                "scaling.depth", "takes the place of `scaling.layers`. Give only one of them"
            )
    return scaling


def study_sizes(
    widths: Sequence[int], depths: Sequence[int], formula: str
) -> list[tuple[int, int]]:
    """Returns each point's width and depth, series by series. A formula replaces `depths`."""
    if formula:
        return [(width, depth_at(formula, width)) for width in widths]
    return [(width, depth) for depth in depths for width in widths]


def asks_for_depths(given: ScalingSettings) -> bool:
    return bool(given.layer_counts) or given.HasField("depth")


def names_a_depth(name: str) -> bool:
    """Returns whether people give this name to a number of layers.

    Examples:
        >>> [names_a_depth(name) for name in ("N_LAYERS", "reps", "p", "n_features")]
        [True, True, True, False]
    """
    return _DEPTH_NAME.search(name) is not None


def widths_for(observable: str, usual: Sequence[int]) -> list[int]:
    """Returns the usual widths, or wider ones if the observable does not fit the first.

    The wider ones keep to the usual step, and span the twofold range that a verdict needs.

    Examples:
        >>> widths_for("preset:tfim(h=2)", range(2, 7)), widths_for("Z0*Z1 - X2", range(2, 7))
        ([2, 3, 4, 5, 6], [3, 4, 5, 6, 7])
        >>> widths_for("z9", range(2, 7)), widths_for("Z0 X4", (4, 6, 8, 10))
        ([10, 13, 16, 19, 22], [6, 8, 10, 12])
    """
    needed = max(named_qubits(observable), default=0) + 1
    if not usual[0] < needed <= MAX_STUDY_WIDTH:
        return list(usual)
    unit = usual[1] - usual[0]
    first = needed + -needed % unit
    step = unit * -(-first // (unit * (len(usual) - 1)))
    return sorted({min(first + step * k, MAX_STUDY_WIDTH) for k in range(len(usual))})


def ladder_for(observable: str) -> list[int]:
    """Returns the widths that a study climbs when the caller names none.

    Examples:
        >>> ladder_for("preset:tfim")[:4], ladder_for("Z0 X8")[:4], ladder_for("Z49 Z50")
        ([4, 6, 8, 10], [10, 12, 16, 20], [52, 66, 78, 104, 156, 208])
    """
    needed = max(named_qubits(observable), default=0) + 1
    if needed <= 16 or needed > MAX_STUDY_WIDTH:
        return [width for width in _LADDER if width >= min(needed, 16)]
    widths = (2 * math.ceil(math.ceil(needed / 2) * multiple) for multiple in _LADDER_MULTIPLES)
    return _clamped(list(widths), 2, MAX_STUDY_WIDTH)


def extrapolated(amounts: Mapping[int, float], width: int) -> float:
    """Returns what an amount, such as a circuit's size, will be at a greater width.

    Examples:
        >>> round(extrapolated({4: 16, 8: 64}, 16)), round(extrapolated({12: 2**12, 16: 2**16}, 20))
        (256, 1048576)
    """
    if len(amounts) < 2:
        return 0.0
    (first, earlier), (last, later) = sorted(amounts.items())[-2:]
    growth = math.log(max(later / earlier, 1))
    steps = math.log(width / last) / math.log(last / first)
    if growth > _HIGHEST_POWER * math.log(last / first):
        steps = (width - last) / (last - first)
    return later * math.exp(min(growth * steps, 100))


def _clamped(sizes: Sequence[int], low: int, high: int) -> list[int]:
    return sorted({min(max(size, low), high) for size in sizes})


def _name(given: ScalingSettings, field: Literal["qubit_param", "layer_param"], usual: str) -> str:
    name: str = getattr(given, field) if given.HasField(field) else usual
    if not name.isidentifier() or len(name) > MAX_OPTION_NAME_LENGTH:
        rule = f"must be an identifier of at most {MAX_OPTION_NAME_LENGTH} characters"
        raise invalid(f"scaling.{field}", rule)
    return name
