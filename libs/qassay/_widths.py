"""The widths of a scaling study whose caller chose none."""

import re
from collections.abc import Sequence

MAX_STUDY_WIDTH = 1024


def widths_for(observable: str, usual: Sequence[int]) -> list[int]:
    """Returns the usual widths, or if the first is too narrow for the observable, wider ones.

    They are as many, in multiples of the usual step, and span the twofold range of a verdict.

    Examples:
        >>> widths_for("preset:tfim(h=2)", range(2, 7)), widths_for("Z0*Z1 - X2", range(2, 7))
        ([2, 3, 4, 5, 6], [3, 4, 5, 6, 7])
        >>> widths_for("z9", range(2, 7)), widths_for("Z0 X4", (4, 6, 8, 10))
        ([10, 13, 16, 19, 22], [6, 8, 10, 12])
    """
    indices = re.findall(r"[IXYZ]([0-9]{1,6})", observable, re.IGNORECASE)
    needed = max(map(int, indices), default=0) + 1
    if not usual[0] < needed <= MAX_STUDY_WIDTH:
        return list(usual)
    unit = usual[1] - usual[0]
    first = needed + -needed % unit
    step = unit * -(-first // (unit * (len(usual) - 1)))
    return sorted({min(first + step * k, MAX_STUDY_WIDTH) for k in range(len(usual))})
