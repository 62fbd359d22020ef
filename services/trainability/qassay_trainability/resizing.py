"""Decides which of a script's options or constants to set, to get a given width and depth."""

import re
from collections.abc import Container, Sequence
from typing import NamedTuple

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.runner_pb2 import BuildCircuitResponse, Source, Value
from qassay_engine.errors import QassayError
from qassay_engine.formulas import depth_at
from qassay_trainability.departures import Departure
from qassay_trainability.job_context import JobContext
from qassay_trainability.size_search import SizeSearch, WidthRule
from qassay_wire.sizes import MAX_STUDY_WIDTH, asks_for_depths


class DepthRule(NamedTuple):
    """How a script's depth is set.

    Attributes:
        name: What takes the depth.
        is_read: Whether the script is known to use the name.
        given: The name's value in the run that worked, if that is known.
        own: Its value if the caller sets nothing, if that is known.
    """

    name: str
    is_read: bool = True
    given: int | None = None
    own: int | None = None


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

    async def depth_rule(self, width_name: str, *, is_needed: bool = False) -> DepthRule:
        """Raises `ambiguous_depth` if depths are asked for and several names could take them.

        Args:
            is_needed: Whether to search as if the caller had asked for depths.
        """
        name = self._usual.layer_param
        asked = asks_for_depths(self._given.scaling) or self._given.size.HasField("layer_count")
        asked = asked or is_needed
        given = _whole(self.source.params.get(name))
        if name in self._built.sweepable_params:
            own = _default_in(self.source.code, name)
            return DepthRule(name, await self._search.adds_gates(name), given or own, own)
        if name in self._built.settable:
            value = _whole(self._built.settable[name])
            return DepthRule(name, asked or bool(value), value, None if given else value)
        # A script whose text does not show that it reads its width may read its depth likewise.
        is_hidden = width_name not in {*self._built.sweepable_params, *self._built.settable}
        if is_hidden and await self._search.deepens(name):
            return DepthRule(name, given=given)
        if asked and not self._given.scaling.HasField("layer_param"):
            found = await self._search.depth(width_name)
            if found:
                own = _whole(self._built.settable.get(found)) or _default_in(
                    self.source.code, found
                )
                return DepthRule(found, given=own, own=own)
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


def _whole(value: Value | None) -> int | None:
    return value.integer if value is not None and 0 < value.integer < 2**31 else None


def _default_in(code: str, name: str) -> int | None:
    """Returns the last number that the script's text gives as a key's default in `params`.

    Examples:
        >>> _default_in("depth = params.get('n_layers', 100)", "n_layers")
        100
    """
    found = re.findall(rf"""\bparams\.get\(\s*["']{name}["']\s*,\s*([1-9]\d{{0,8}})\s*\)""", code)
    return int(found[-1]) if found else None


def reachable_widths(rule: WidthRule, wanted: Sequence[int]) -> list[int]:
    """Moves each width up to one that the script can build, and past the one before it.

    Widths that this moves far beyond a study's limit are left out.

    Examples:
        >>> reachable_widths(WidthRule("pairs", slope=2), [2, 3, 4, 12])
        [2, 4, 6, 12]
    """
    widths = [0]
    for width in wanted:
        widths.append(rule.width(rule.value_for(max(width, widths[-1] + 1))))
    return [width for width in widths[1:] if width <= 2 * MAX_STUDY_WIDTH]
