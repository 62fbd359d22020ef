"""Conditions on measured bits, as alternatives that exclude each other.

An alternative gives some variables a value each, so it can become the controls of a gate. Since
no two hold at once, a conditional gate is that gate once for each alternative.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import TypeVar

from qassay_engine.errors import QassayError

Alternative = tuple[tuple[int, bool], ...]
Condition = tuple[Alternative, ...]

ALWAYS: Condition = ((),)
NEVER: Condition = ()
MAX_TESTED_BITS = 12

_MAX_ALTERNATIVES = 512
_Item = TypeVar("_Item")


def variable(number: int) -> Condition:
    return (((number, True),),)


def merged(pairs: Iterable[tuple[int, bool]]) -> Alternative | None:
    """Returns the alternative that needs all of these values, or None if two contradict."""
    distinct = set(pairs)
    return tuple(sorted(distinct)) if len(dict(distinct)) == len(distinct) else None


def both(first: Condition, second: Condition) -> Condition:
    found = (merged(a + b) for a in first for b in second)
    return _limited([alternative for alternative in found if alternative is not None])


def negation(condition: Condition) -> Condition:
    """Returns the opposite condition.

    Examples:
        >>> negation(both(variable(3), variable(5)))
        (((3, False),), ((3, True), (5, False)))
    """

    def opposite(pairs: Alternative) -> Condition:
        return tuple((*pairs[:k], (name, not value)) for k, (name, value) in enumerate(pairs))

    return reduce(both, map(opposite, condition), ALWAYS)


def choice(test: Condition, if_true: Condition, if_false: Condition) -> Condition:
    """Returns what is `if_true` where the test holds, and `if_false` elsewhere."""
    otherwise = both(negation(test), if_false) if if_false else NEVER
    return _limited([*both(test, if_true), *otherwise])


def matching(patterns: Sequence[str], bits: Sequence[Condition]) -> Condition:
    """Returns when some bits match any pattern of 0, 1 and -, given when each of them is 1."""
    found = NEVER
    for pattern in _limited(patterns):
        tests = (
            bit if wanted == "1" else negation(bit)
            for bit, wanted in zip(bits, pattern, strict=True)
            if wanted != "-"
        )
        holds = reduce(both, tests, ALWAYS)
        is_apart = not both(found, holds)
        found = _limited([*found, *holds]) if is_apart else choice(found, ALWAYS, holds)
    return found


def patterns_of(test: Callable[[Mapping[int, bool]], object], clbits: Sequence[int]) -> list[str]:
    """Returns patterns for the values of some bits at which a function is true.

    Raises:
        QassayError: `unsupported_gate` if there are too many bits to try every value.

    Examples:
        >>> patterns_of(lambda bits: bits[4] or bits[7], [4, 7, 9])
        ['01-', '1--']
    """
    if len(clbits) > MAX_TESTED_BITS:
        raise QassayError(
            "unsupported_gate",
            f"A condition reads {len(clbits)} measured bits, and the most is {MAX_TESTED_BITS}. "
            "Test fewer at once.",
        )

    def endings(values: dict[int, bool]) -> list[str]:
        if len(values) == len(clbits):
            return [""] if test(values) else []
        zero, one = (endings(values | {clbits[len(values)]: bit}) for bit in (False, True))
        if zero == one:
            return [f"-{rest}" for rest in zero]
        return [f"0{rest}" for rest in zero] + [f"1{rest}" for rest in one]

    return endings({})


def _limited(alternatives: Sequence[_Item]) -> tuple[_Item, ...]:
    if len(alternatives) > _MAX_ALTERNATIVES:
        raise QassayError(
            "unsupported_gate",
            f"A condition on measured bits has over {_MAX_ALTERNATIVES} cases. Test fewer bits at "
            "once, or branch on each in turn.",
        )
    return tuple(alternatives)
