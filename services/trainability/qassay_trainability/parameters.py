"""Tells a circuit's data inputs from its weights, and reads where the weights start."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count

import numpy as np

from qassay.server.circuits import circuit_from_proto
from qassay.v1 import circuit_pb2
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.gradients_pb2 import INIT_CUSTOM, INIT_SMALL
from qassay_engine.circuit import Circuit
from qassay_engine.draws import Init, Spread, draw_inputs
from qassay_engine.errors import QassayError

# These describe one function of the weights, so they cannot draw the inputs anew.
_HOLDING = {pb.ANALYSIS_LIE, pb.ANALYSIS_LANDSCAPE, pb.ANALYSIS_TRAINING}
_MAX_LISTED = 12


def read_circuit(request: pb.AnalyzeRequest) -> tuple[Circuit, list[str], list[pb.DataInput]]:
    """Returns the circuit as the request's analysis needs it, notes on it, and its inputs.

    Inputs that are fixed or held become constants. The rest follow the weights.

    Raises:
        QassayError: The circuit is at fault, or the inputs do not fit it.
    """
    inputs = _mark_inputs(request.circuit.parameters, request.settings)
    if not inputs:
        return *circuit_from_proto(request.circuit), []
    holding = not _HOLDING.isdisjoint(request.analyses)
    drawn = [k for k, found in inputs.items() if found.HasField("range") and not holding]
    names = request.circuit.parameters
    kept = [k for k in range(len(names)) if k not in inputs] + drawn
    places = {k: place for place, k in enumerate(kept)}
    message = circuit_pb2.Circuit()
    message.CopyFrom(request.circuit)
    message.parameters[:] = [names[k] for k in kept]
    for expression in message.expressions:
        if expression.HasField("parameter") and expression.parameter in places:
            expression.parameter = places[expression.parameter]
        elif expression.HasField("parameter") and expression.parameter in inputs:
            expression.constant = inputs[expression.parameter].value
    circuit, notes = circuit_from_proto(message)
    ranges = tuple((inputs[k].range.low, inputs[k].range.high) for k in drawn)
    return replace(circuit, input_ranges=ranges), notes, list(inputs.values())


def read_init(circuit: Circuit, settings: pb.Settings) -> Init | Spread:
    """Returns how to draw this circuit's weights.

    Raises:
        QassayError: `invalid_request` if the settings have a point that does not fit them.
    """
    if settings.init != INIT_CUSTOM:
        return "small" if settings.init == INIT_SMALL else "uniform"
    given = settings.initialization
    bounds = (given.range.low, given.range.high) if given.HasField("range") else None
    if not given.around:
        return Spread(bounds, given.deviation)
    weights = _Names(circuit.parameters[: circuit.weight_count], "weight")
    center = np.full(circuit.weight_count, np.nan)
    for entry in given.around:
        center[weights.match(entry.name, len(entry.values))] = entry.values
    if missing := [circuit.parameters[k] for k in np.flatnonzero(np.isnan(center))]:
        raise QassayError(
            "invalid_request",
            f"The point must give every weight a value, and has none for {_listed(missing)}. "
            "Add them, or mark them as inputs.",
        )
    return Spread(bounds, given.deviation, center)


class _Names:
    """Finds parameters by name, by their vector's name, or by pattern, in that order."""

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
                f"{_listed(self._names) or 'none'}. Give a name, or a pattern with * or ?.",
            )
        if value_count > 1 and value_count != len(found):
            raise QassayError(
                "invalid_request",
                f"There are {value_count:,} values for {len(found):,} {self._noun}"
                f"{'s' * (len(found) > 1)}: {_listed([self._names[k] for k in found])}. Give one "
                "value for all, or one for each.",
            )
        return found

    def _matching(self, pattern: str) -> list[int]:
        glob = pattern.replace("[", "[[]")  # Brackets are part of a name.
        matches = re.compile(fnmatch.translate(glob)).match
        return list(compress(count(), map(matches, self._names)))


def _mark_inputs(names: Sequence[str], settings: pb.Settings) -> dict[int, pb.DataInput]:
    if not settings.inputs:
        return {}
    parameters, inputs = _Names(names, "parameter"), {}
    for entry in settings.inputs:
        for place, k in enumerate(parameters.match(entry.name, len(entry.values))):
            if entry.values:
                value = entry.values[place % len(entry.values)]
                inputs[k] = pb.DataInput(name=names[k], value=value)
            else:
                inputs[k] = pb.DataInput(name=names[k], range=entry.range)
    if len(inputs) == len(names):
        raise QassayError(
            "no_parameters",
            f"Every parameter is marked as an input, so nothing can train: {_listed(names)}. "
            "Mark only those that hold data.",
        )
    inputs = dict(sorted(inputs.items()))
    drawn = [found for found in inputs.values() if found.HasField("range")]
    ranges = tuple((found.range.low, found.range.high) for found in drawn)
    for found, value in zip(drawn, draw_inputs(1, ranges, settings.seed)[0], strict=True):
        found.value = value
    return inputs


def _vector(name: str) -> str:
    return name.partition("[")[0]


def _listed(names: Sequence[str]) -> str:
    """Names each vector by its first and last element.

    Examples:
        >>> _listed(["x[0]", "x[1]", "x[2]", "gamma"])
        'x[0] to x[2], gamma'
    """
    vectors = defaultdict(list)
    for name in names:
        vectors[_vector(name)].append(name[:60])
    parts = [
        f"{members[0]} to {members[-1]}" if len(members) > 2 else ", ".join(members)
        for members in vectors.values()
    ]
    more = f" and {len(parts) - _MAX_LISTED:,} more" * (len(parts) > _MAX_LISTED)
    return ", ".join(parts[:_MAX_LISTED]) + more
