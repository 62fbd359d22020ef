"""Sectors and energies in words, and where a run ends. The client uses this, so it has no NumPy."""

from collections.abc import Mapping

DEFINITE_SHARE = 0.99
"""A run ends at a quantity's value if its state is at least this likely to have it."""

_MAX_SHORT_LENGTH = 60


def is_string(name: str) -> bool:
    """Returns whether a quantity is a Pauli string, and not a count."""
    return name[0] in "XYZ"


def sector_text(values: Mapping[str, float], *, short: bool = False) -> str:
    """Returns a sector as users write it. A `short` text leaves out parts of a long one.

    Examples:
        >>> sector_text({"Z0*Z1": 1, "Sz": -0.5, "N": 3})
        'N = 3, Sz = -1/2, Z0*Z1 = +1'
    """
    names = sorted(values, key=lambda name: (is_string(name), name))
    parts = [f"{short_name(k) if short else k} = {_value_text(k, values[k])}" for k in names]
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
        f"{short_name(k)} ({int(100 * shares[k] + 1e-6)}% at {_value_text(k, values[k])})"
        for k in sorted(values, key=lambda name: (is_string(name), name))
        if k not in definite
    ]
    mixture = "a mixture of " + " and of ".join(mixed[:2]) + (", and more" if mixed[2:] else "")
    if not definite:
        return mixture
    return sector_text(definite, short=True) + (f", with {mixture}" if mixed else "")


def share_in(
    sector: Mapping[str, float], values: Mapping[str, float], shares: Mapping[str, float]
) -> float:
    """Returns a lower bound on a state's probability in a sector, or 0 unless it ends there."""
    if any(values.get(k) != value or shares[k] < DEFINITE_SHARE for k, value in sector.items()):
        return 0.0
    return max(1 - sum(1 - shares[name] for name in sector), 0.0)


def energy_in_sector(energy: float, share: float, lowest: float | None) -> float | None:
    """Returns the energy that a run is judged by, or None if it does not end in the sector.

    What little lies outside the sector is taken to have the `lowest` energy of all, so that a leak
    never passes for progress.
    """
    if not share:
        return None
    return energy if lowest is None else lowest + (energy - lowest) / share


def short_name(name: str) -> str:
    """Returns a long string of one letter on successive qubits by its ends.

    Examples:
        >>> short_name("X1*X2*X3*X4*X5*X6"), short_name("X1*X2*X3*X4*X5*X7")
        ('X1*…*X6', 'X1*X2*X3*X4*X5*X7')
    """
    factors = name.split("*")
    if len(factors) <= 4:
        return name
    run = [f"{name[0]}{int(factors[0][1:]) + k}" for k in range(len(factors))]
    return f"{factors[0]}*…*{factors[-1]}" if factors == run else name


def _value_text(name: str, value: float) -> str:
    if is_string(name):
        return f"{value:+.0f}"
    return f"{2 * value:.0f}/2" if value % 1 else f"{value + 0.0:.0f}"
