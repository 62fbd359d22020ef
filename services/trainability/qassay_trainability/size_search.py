"""Finds the names that set a script's width and depth, by building it at other values."""

import asyncio
import itertools
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay_engine.errors import QassayError
from qassay_server.problems.script_claims import settable_of
from qassay_trainability.job_context import JobContext
from qassay_wire.sizes import MAX_STUDY_DEPTH, names_a_depth

SERVER_CODES = {"server_unavailable", "unauthenticated"}
"""The codes of errors that are the server's fault, and not the script's."""

_MAX_TRIED = 8
# A smaller circuit is quicker to build, and some scripts take only even or only odd sizes.
_STEPS = (-1, 1, -2, 2, 4)
_FACTORS = (Fraction(1, 2), Fraction(2), Fraction(1, 4))
_MAX_MULTIPLE = 128
_MAX_FAILURES = 3


class WidthRule(NamedTuple):
    """The width is `slope * value**power + offset`, where `value` is what `name` is set to.

    With no power, each step of the value doubles: `2**value` takes the place of `value**power`.
    """

    name: str
    slope: int = 1
    power: int | None = 1
    offset: int = 0

    def width(self, value: int) -> int:
        return int(self.slope * (value**self.power if self.power else 2**value) + self.offset)

    def value_for(self, width: int) -> int:
        """Returns the least value that gives at least this width.

        Examples:
            >>> WidthRule("pairs", slope=2, offset=1).value_for(6)
            3
        """
        return next(value for value in itertools.count(1) if self.width(value) >= width)

    def describe(self) -> str:
        text = {1: self.name, 2: f"{self.name}²", None: f"2^{self.name}"}[self.power]
        if self.slope != 1:
            text = f"{self.slope} × {text}"
        if self.offset:
            text += f" {'+' if self.offset > 0 else '-'} {abs(self.offset)}"
        return text


class _BuiltSize(NamedTuple):
    width: int
    weight_count: int
    byte_count: int


class SizeSearch:
    """Tries the whole numbers among a script's options, constants and keys of `params`.

    `built` is one run of the script that worked.
    """

    def __init__(self, source: Source, built: BuildCircuitResponse, context: JobContext) -> None:
        self._source, self._context = source, context
        self._own = _shape(built)
        self._slots = asyncio.Semaphore(context.thread_count)
        self._seen: dict[tuple[str, int], _BuiltSize | None] = {}
        # A key of `params` that nobody set has a value that only the script knows.
        self._values: dict[str, int | None] = dict.fromkeys(built.sweepable_params)
        given = {name: source.params[name] for name in self._values if name in source.params}
        for name, value in (settable_of(built) | given).items():
            if value.HasField("integer"):
                self._values[name] = value.integer
            else:
                self._values.pop(name, None)

    async def rule_for(self, name: str) -> WidthRule:
        """Returns how a name that the caller chose sets the width, or else that it is the width."""
        return await self._width_rule(name) or WidthRule(name)

    async def width(self, usual: str, other_than: str) -> WidthRule:
        """Returns how the width is set: by `usual` if that works, or else by the only other.

        Raises:
            QassayError: `fixed_width` if no name sets it, or `ambiguous_width` if several do.
        """
        if usual in self._values and (rule := await self._width_rule(usual)):
            return rule
        own = self._own.width
        others = self._candidates(own + 1, {usual, other_than})
        others.sort(key=lambda name: (self._values[name] != own, names_a_depth(name)))
        # A script may also read `params` in a way that its text does not show.
        names = others[:_MAX_TRIED]
        if "params" in self._source.code:
            names.append(usual)
        rules = [rule for rule in await asyncio.gather(*map(self._width_rule, names)) if rule]
        if chosen := [rule for rule in rules if rule.name == usual or len(rules) == 1]:
            return chosen[0]
        if rules:
            raise QassayError(
                "ambiguous_width",
                "Several of the script's numbers set its width. Choose one: "
                f"{self._flags((rule.name for rule in rules), 'qubit_param')}.",
            )
        raise QassayError("fixed_width", self._why_fixed(usual, others))

    async def depth(self, other_than: str) -> str | None:
        """Returns the name that adds weights and no qubits, or None if there is none.

        Raises:
            QassayError: `ambiguous_depth` if there are several, and their names do not decide.
        """
        names = self._candidates(MAX_STUDY_DEPTH, {other_than})
        likely = [name for name in names if names_a_depth(name)]
        for group in (likely, [name for name in names if name not in likely]):
            deepens = await asyncio.gather(*map(self.deepens, group[:_MAX_TRIED]))
            found = list(itertools.compress(group, deepens))
            if len(found) > 1:
                raise QassayError(
                    "ambiguous_depth",
                    "Several of the script's numbers could be its depth. Choose one: "
                    f"{self._flags(found, 'layer_param')}.",
                )
            if found:
                return found[0]
        return None

    def _candidates(self, most: int, excluded: set[str]) -> list[str]:
        return [
            name
            for name, value in self._values.items()
            if name.isidentifier() and name not in excluded and (value is None or 0 < value <= most)
        ]

    async def _width_rule(self, name: str) -> WidthRule | None:
        shapes = await self._observe(name, 2)
        if len({shape.width for shape in shapes.values()}) < 2:
            return None
        if all(shape.width == value for value, shape in shapes.items()):
            return WidthRule(name)
        # Any two points lie on a line, so a third tells a line from a curve.
        points = [(value, shape.width) for value, shape in (await self._observe(name, 3)).items()]
        return next(filter(None, (_fit(name, power, points) for power in (1, 2, None))), None)

    async def deepens(self, name: str) -> bool:
        """Returns whether a larger value of a name adds weights and no qubits."""
        shapes = [shape for _, shape in sorted((await self._observe(name, 2)).items())]
        return len(shapes) == 2 and (
            shapes[0].width == shapes[1].width and shapes[0].weight_count < shapes[1].weight_count
        )

    async def adds_gates(self, name: str) -> bool:
        """Returns whether a name changes the circuit's size, or cannot be seen not to."""
        sizes = [shape.byte_count for shape in (await self._observe(name, 2)).values()]
        return len(sizes) < 2 or sizes[0] != sizes[1]

    async def _observe(self, name: str, count: int) -> dict[int, _BuiltSize]:
        """Returns what is built at up to `count` values of a name, its own among them."""
        own = self._values.get(name)
        shapes = {own: self._own} if own else {}
        for values in _other_values(own or 3):
            failures = 0
            for value in values:
                if len(shapes) >= count or failures == _MAX_FAILURES:
                    break
                if shape := await self._build(name, value):
                    shapes[value] = shape
                else:
                    failures += 1
        return shapes

    async def _build(self, name: str, value: int) -> _BuiltSize | None:
        if (name, value) not in self._seen:
            try:
                async with self._slots:
                    built = await self._context.build(with_params(self._source, {name: value}))
                self._seen[name, value] = _shape(built)
            except QassayError as error:
                if error.code in SERVER_CODES:
                    raise
                self._seen[name, value] = None
        return self._seen[name, value]

    def _flags(self, names: Iterable[str], setting: str) -> str:
        return "; ".join(
            f"-s scaling.{setting}={name:.64}"
            + ("" if self._values[name] is None else f" (now {self._values[name]})")
            for name in names
        )

    def _why_fixed(self, usual: str, others: Sequence[str]) -> str:
        message = (
            f"The script builds {self._own.width} qubits, and no option or top-level constant was "
            "found to resize it."
        )
        if usual in self._values:
            others = [usual, *others]
        if failed := sorted({name for (name, _), shape in self._seen.items() if not shape}):
            message += f" It failed at other values of {', '.join(failed)}."
        if others:
            message += f" To insist on one: {self._flags(others[:_MAX_TRIED], 'qubit_param')}."
        return (
            f"{message} For a scaling study, take every size from one such constant, or from "
            f"params['{usual}']."
        )


def with_params(source: Source, values: Mapping[str, int]) -> Source:
    """Returns a copy of the source with these among its `params`."""
    copy = Source()
    copy.CopyFrom(source)
    for name, value in values.items():
        copy.params[name].integer = value
    return copy


def _other_values(own: int) -> tuple[list[int], list[int]]:
    """Returns the nearby values to try, and then those for a tree, which takes only powers.

    Examples:
        >>> _other_values(8)
        ([7, 9, 6, 10, 12], [4, 16, 2])
    """
    multiples = [own * factor for factor in _FACTORS if own * factor <= _MAX_MULTIPLE]
    nearby = [own + step for step in _STEPS if own + step > 0]
    return nearby, [int(value) for value in multiples if value.denominator == 1]


def _shape(built: BuildCircuitResponse) -> _BuiltSize:
    weight_count = len(built.circuit.parameters) - len(built.inputs)
    return _BuiltSize(built.circuit.qubit_count, weight_count, built.circuit.ByteSize())


def _fit(name: str, power: int | None, points: Sequence[tuple[int, int]]) -> WidthRule | None:
    """Returns the rule of this power that gives each value's width, if whole numbers make one."""
    (first, first_width), (second, second_width) = points[:2]
    curve = WidthRule(name, power=power).width
    slope = Fraction(second_width - first_width, curve(second) - curve(first))
    rule = WidthRule(name, int(slope), power, first_width - int(slope) * curve(first))
    return rule if slope >= 1 and all(rule.width(v) == width for v, width in points) else None
