"""Decides which of a script's options or constants to set, to get a given width and depth."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source
from qassay_engine.errors import QassayError
from qassay_engine.formulas import depth_at
from qassay_trainability.departures import Departure
from qassay_trainability.job_context import JobContext
from qassay_trainability.size_search import SizeSearch, WidthRule, with_params
from qassay_wire.sizes import asks_for_depths


class DepthRule(NamedTuple):
    """How a script's depth is set.

    Attributes:
        name: What takes the depth.
        kept: The value of the script's own constant, if that is to be left alone.
        is_read: Whether the script is known to use the name.
    """

    name: str
    kept: int | None = None
    is_read: bool = True


class Resizer:
    """One job's script, and the names that resize it. Each is looked for once, on first need."""

    def __init__(self, source: Source, built: BuildCircuitResponse, context: JobContext) -> None:
        self.source, self._built = source, built
        # The request's own settings tell what the caller named and asked for.
        self._given, self._usual = context.request.settings, context.settings.scaling
        self._search = SizeSearch(source, built, context)

    async def width_rule(self) -> WidthRule:
        """Raises `fixed_width` or `ambiguous_width` if no one name sets the width."""
        name = self._usual.qubit_param
        if name in self._built.sweepable_params:
            return WidthRule(name)
        if self._given.scaling.HasField("qubit_param"):
            return await self._search.rule_for(name)
        return await self._search.width(name, self._usual.layer_param)

    async def depth_rule(self, width_name: str) -> DepthRule:
        """Raises `ambiguous_depth` if depths are asked for and several names could take them."""
        name = self._usual.layer_param
        asked = asks_for_depths(self._given.scaling) or self._given.size.HasField("layer_count")
        if name in self._built.sweepable_params:
            return DepthRule(name)
        if name in self._built.settable:
            if asked:
                return DepthRule(name)
            own = self._built.settable[name].integer
            return DepthRule(name, own, True) if 0 < own < 2**31 else DepthRule(name, 0, False)
        # A script whose text does not show that it reads its width may read its depth likewise.
        is_hidden = width_name not in {*self._built.sweepable_params, *self._built.settable}
        if is_hidden and await self._search.deepens(name):
            return DepthRule(name)
        if asked and not self._given.scaling.HasField("layer_param"):
            found = await self._search.depth(width_name)
            if found:
                return DepthRule(found)
        return DepthRule(name, is_read=False)

    async def params_for(
        self, size: pb.Size, taken: Container[str]
    ) -> tuple[dict[str, int], list[Departure]]:
        """Returns the `params` that give this size, and what of it cannot be set.

        The names in `taken` keep the values that they have.
        """
        values, departures, width_name = {}, [], self._usual.qubit_param
        width = self._built.circuit.qubit_count
        if size.HasField("qubit_count"):
            try:
                rule = await self.width_rule()
            except QassayError as error:
                if error.code not in ("fixed_width", "ambiguous_width"):
                    raise
                if width != size.qubit_count:
                    departures.append(
                        Departure(
                            f"at the script's own width of {width} in place of {size.qubit_count}",
                            f"The width is the script's own, and not {size.qubit_count}. {error}",
                        )
                    )
            else:
                width_name = rule.name
                if rule.name not in taken:
                    values[rule.name] = rule.value_for(size.qubit_count)
                    width = rule.width(values[rule.name])
        if depth := size.layer_count or (self._usual.depth and depth_at(self._usual.depth, width)):
            depth_rule = await self.depth_rule(width_name)
            if depth_rule.name not in taken:
                values[depth_rule.name] = depth
            if not depth_rule.is_read:
                departures.append(
                    Departure(
                        "at the script's own depth",
                        f"Nothing was found to set the script's depth, so it may not be {depth}.",
                    )
                )
        return values, departures


def resized(source: Source, width: WidthRule, depth: DepthRule, size: tuple[int, int]) -> Source:
    """Returns a copy of the source that asks for this width and depth."""
    values = {width.name: width.value_for(size[0])}
    if depth.kept is None:
        values[depth.name] = size[1]
    return with_params(source, values)


def reachable_widths(rule: WidthRule, wanted: Sequence[int]) -> list[int]:
    """Moves each width up to one that the script can build, and past the one before it.

    Examples:
        >>> reachable_widths(WidthRule("pairs", slope=2), [2, 3, 4, 12])
        [2, 4, 6, 12]
    """
    widths = [0]
    for width in wanted:
        widths.append(rule.width(rule.value_for(max(width, widths[-1] + 1))))
    return widths[1:]
