"""Typed views of conserved quantities and sectors."""

from qassay._views.base import View


class Sector(View):
    """The states in which some conserved quantities have given values.

    Attributes:
        text, values: Those values in words, and by name: `N`, `Sz`, or a string such as `X0*X1`.
        dimension: The number of independent states.
    """

    text: str
    values: dict[str, float]
    dimension: int


class Symmetry(View):
    """A quantity that the observable conserves.

    Attributes:
        name, meaning: Its name, and its definition in words.
        kept_value: Its value in every state of the ansatz, or None if the ansatz changes it.
    """

    name: str
    meaning: str
    kept_value: float | None


class EndSector(View):
    """Where one restart's best state lies.

    Attributes:
        text: The sector, or the mixture, in words.
        values, shares: Each conserved quantity's likeliest value, and that value's probability.
    """

    text: str
    values: dict[str, float]
    shares: dict[str, float]
