"""Adds a verdict's premises, such as an assumed cost, to its first sentence."""

import re
from collections.abc import Sequence
from itertools import groupby

from qassay_engine.wording import CANNOT_TRAIN

HOW_TO_NAME_THE_COST = "Name the one that you train with -o, or as nuclei_observable in the script."

NAME_AN_OBSERVABLE = "To analyse the mean of an observable in its place, name one with -o"

OWN_LOSS = "for the script's own loss"
"""How the premise of a script's loss starts."""

NOTHING_MOVES = f"Every gradient is zero: nothing moves the assumed cost. {HOW_TO_NAME_THE_COST}"
"""What is said in place of `CANNOT_TRAIN` if the cost was assumed."""

_ABOUT_COST = re.compile(
    r"\b(cost|loss|observable|that the output is|(that|its) output|class read)\b"
)
_FIRST_CLAUSE_END = re.compile(r"[:.](?=\s|$)|$")


def premise_clause(premises: Sequence[str]) -> str:
    """Returns the words to add to a sentence, with their comma, or none without premises.

    Examples:
        >>> premise_clause(["assuming A", "assuming B", "with C"])
        ', assuming A and assuming B, with C'
    """
    alike = groupby(premises, lambda premise: premise.partition(" ")[0])
    return "".join(f", {' and '.join(group)}" for _, group in alike)


def is_about_cost(text: str) -> bool:
    """Returns whether a premise or an assumption matters only where the cost does."""
    return _ABOUT_COST.search(text) is not None


def with_premises(text: str, premises: Sequence[str]) -> str:
    """Returns the text with the premises before its first colon or full stop.

    Examples:
        >>> with_premises("It is 0.5 here: see below.", ["assuming A", "assuming B"])
        'It is 0.5 here, assuming A and assuming B: see below.'
    """
    return _FIRST_CLAUSE_END.sub(lambda end: premise_clause(premises) + end[0], text, count=1)


def without_premises(text: str, premises: Sequence[str]) -> str:
    """Returns a finding as the engine worded it."""
    return text.replace(premise_clause(premises), "").replace(NOTHING_MOVES, CANNOT_TRAIN)
