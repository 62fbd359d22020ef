"""Tells a circuit's data inputs from its weights, for the workers of lint and trainability."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count

from qassay.v1 import circuit_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay_engine.draws import draw_inputs
from qassay_engine.errors import QassayError
from qassay_wire.operations import Program, read_operations

_MAX_LISTED = 12


def read_with_inputs(
    given: circuit_pb2.Circuit,
    entries: Sequence[pb.InputSetting],
    seed: int,
    *,
    holding: bool,
    last: Sequence[str] = (),
) -> tuple[Program, list[pb.DataInput]]:
    """Returns the circuit's operations, and its inputs.

    Fixed inputs become constants. So do those with a range if `holding` is set, at one random draw;
    otherwise they become parameters after the weights. Those named in `last`, which must have
    ranges, are never held, and are the last parameters, in that order.

    Raises:
        QassayError: The circuit is at fault, or the inputs do not fit it.
    """
    inputs = _mark_inputs(given.parameters, entries, seed)
    if not inputs:
        return read_operations(given), []
    names = given.parameters
    by_name = {names[k]: k for k in inputs}
    filled = [by_name.pop(name) for name in last]
    drawn = [k for k in by_name.values() if inputs[k].HasField("range") and not holding] + filled
    kept = [k for k in range(len(names)) if k not in inputs] + drawn
    places = {k: place for place, k in enumerate(kept)}
    message = circuit_pb2.Circuit()
    message.CopyFrom(given)
    message.parameters[:] = [names[k] for k in kept]
    for expression in message.expressions:
        if expression.HasField("parameter") and expression.parameter in places:
            expression.parameter = places[expression.parameter]
        elif expression.HasField("parameter") and expression.parameter in inputs:
            expression.constant = inputs[expression.parameter].value
    ranges = tuple((inputs[k].range.low, inputs[k].range.high) for k in drawn)
    return replace(read_operations(message), input_ranges=ranges), list(inputs.values())


class ParameterNames:
    """Finds parameters by name, vector name or pattern, in that order. Errors say `noun`."""

    def __init__(self, names: Sequence[str], noun: str) -> None:
        self._names, self._noun = list(names), noun
        self._known: defaultdict[str, list[int]] = defaultdict(list)
        for k, name in enumerate(self._names):
            self._known[_vector(name)].append(k)
        self._known.update({name: [k] for k, name in enumerate(self._names)})

    def match(self, pattern: str, value_count: int) -> list[int]:
        """Returns the matches in order. They must number `value_count`, if that is over 1."""
        found = self._known.get(pattern) or self._matching(pattern)
        if not found:
            raise QassayError(
                "invalid_request",
                f"No {self._noun} matches {pattern!r:.60}. The circuit has "
                f"{listed_names(self._names) or 'none'}. Give a name, or a pattern with * or ?.",
            )
        if value_count > 1 and value_count != len(found):
            raise QassayError(
                "invalid_request",
                f"There are {value_count:,} values for {len(found):,} {self._noun}"
                f"{'s' if len(found) > 1 else ''}: "
                f"{listed_names([self._names[k] for k in found])}. "
                "Give one value for all, or one for each.",
            )
        return found

    def _matching(self, pattern: str) -> list[int]:
        glob = pattern.replace("[", "[[]")  # Brackets are part of a name.
        matches = re.compile(fnmatch.translate(glob)).match
        return list(compress(count(), map(matches, self._names)))


def _mark_inputs(
    names: Sequence[str], entries: Sequence[pb.InputSetting], seed: int
) -> dict[int, pb.DataInput]:
    if not entries:
        return {}
    parameters, inputs = ParameterNames(names, "parameter"), {}
    for entry in entries:
        for place, k in enumerate(parameters.match(entry.name, len(entry.values))):
            if entry.values:
                value = entry.values[place % len(entry.values)]
                inputs[k] = pb.DataInput(name=names[k], value=value)
            else:
                inputs[k] = pb.DataInput(name=names[k], range=entry.range)
    inputs = dict(sorted(inputs.items()))
    drawn = [found for found in inputs.values() if found.HasField("range")]
    ranges = tuple((found.range.low, found.range.high) for found in drawn)
    for found, value in zip(drawn, draw_inputs(1, ranges, seed)[0], strict=True):
        found.value = value
    return inputs


def _vector(name: str) -> str:
    return name.partition("[")[0]


def listed_names(names: Sequence[str]) -> str:
    """Names each vector by its first and last element.

    Examples:
        >>> listed_names(["x[0]", "x[1]", "x[2]", "gamma"])
        'x[0] to x[2], gamma'
    """
    vectors = defaultdict(list)
    for name in names:
        vectors[_vector(name)].append(name[:60])
    parts = [
        f"{members[0]} to {members[-1]}" if len(members) > 2 else ", ".join(members)
        for members in vectors.values()
    ]
    more = f" and {len(parts) - _MAX_LISTED:,} more" if len(parts) > _MAX_LISTED else ""
    return ", ".join(parts[:_MAX_LISTED]) + more
