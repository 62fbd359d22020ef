"""Sectors and energies in words, and where a run ends. The client uses this, so it has no NumPy."""

from collections.abc import Mapping

DEFINITE_SHARE = 0.99
"""A run ends in a sector if its state is at least this likely to be found there."""

_MAX_SHORT_LENGTH = 60


def is_string(name: str) -> bool:
    """Returns whether a quantity is a Pauli string, and not a count."""
    return name[0] in "XYZ"


def sector_text(values: Mapping[str, float], *, short: bool = False) -> str:
    """Returns a sector as users write it. A `short` text may only count the last quantities.

    Examples:
        >>> sector_text({"Z0*Z1": 1, "Sz": -0.5, "N": 3})
        'N = 3, Sz = -1/2, Z0*Z1 = +1'
    """
    names = sorted(values, key=lambda name: (is_string(name), name))
    parts = [f"{name} = {_value_text(name, values[name])}" for name in names]
    kept = len(parts)
    while short and kept > 1 and len(", ".join(parts[:kept])) > _MAX_SHORT_LENGTH:
        kept -= 1
    return ", ".join(parts[:kept]) + (f" and {len(parts) - kept} more" if parts[kept:] else "")


def ending_text(values: Mapping[str, float], shares: Mapping[str, float]) -> str:
    """Says where a run ends, given each quantity's likeliest value and its probability.

    Examples:
        >>> ending_text({"N": 3, "Sz": 0.5}, {"N": 1, "Sz": 0.62})
        'N = 3, with a mixture of Sz (62% at 1/2)'
    """
    definite = {name: value for name, value in values.items() if shares[name] >= DEFINITE_SHARE}
    mixed = [
        f"{name} ({int(100 * shares[name] + 1e-6)}% at {_value_text(name, values[name])})"
        for name in sorted(values, key=lambda name: (is_string(name), name))
        if name not in definite
    ]
    mixture = "a mixture of " + " and of ".join(mixed[:2]) + (", and more" if mixed[2:] else "")
    if not definite:
        return mixture
    return sector_text(definite, short=True) + (f", with {mixture}" if mixed else "")


def share_in(
    sector: Mapping[str, float], values: Mapping[str, float], shares: Mapping[str, float]
) -> float:
    """Returns a lower bound on the probability of finding a run's state in a sector."""
    if any(values.get(name) != value for name, value in sector.items()):
        return 0.0
    return max(1 - sum(1 - shares[name] for name in sector), 0.0)


def energy_in_sector(energy: float, share: float, lowest: float | None) -> float | None:
    """Returns the energy that a run is judged by, or None if it does not end in the sector.

    What little lies outside the sector is taken to have the `lowest` energy of all, so that a leak
    never passes for progress.
    """
    if share < DEFINITE_SHARE:
        return None
    return energy if lowest is None else lowest + (energy - lowest) / share


def _value_text(name: str, value: float) -> str:
    if is_string(name):
        return f"{value:+.0f}"
    return f"{2 * value:.0f}/2" if value % 1 else f"{value + 0.0:.0f}"
