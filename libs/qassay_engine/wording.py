"""Words that the engine's findings share with the code that shows them. It needs no NumPy."""

import re

CANNOT_TRAIN = "This ansatz cannot train: no parameter moves the cost."
"""The finding if every gradient is zero."""

NOT_CONVERGED = "Nothing can be concluded: the simulation is truncated, and has not converged."
"""The finding of any analysis whose estimated error is too large."""

REPAIR_ADVICE = "`qassay repair` looks for a cure, and checks that it works."
"""What follows a poor verdict."""

SMALL_SHOTS, VANISHING_SHOTS = 1e4, 1e6
"""From these shots for each derivative, a gradient is said to be small, and to vanish."""


def average_shots(live_count: int, signal_to_noise: float) -> float:
    """Returns the shots for each derivative at the average start, with a random state's noise."""
    return 4 * live_count / signal_to_noise


def rounded_shots(count: float) -> float:
    """Returns a count of shots as it is shown, to two digits."""
    return float(f"{count:.2g}")


def shots_text(count: float | None) -> str:
    """Returns a count of shots as text.

    Examples:
        >>> shots_text(12345), shots_text(1.84e7), shots_text(None)
        ('12,000', '1.8e7', 'unknown')
    """
    if count is None:
        return "unknown"
    return f"{rounded_shots(count):,.0f}" if count < 1e7 else re.sub(r"e\+0?", "e", f"{count:.1e}")
