"""Reads a worker's task as a feature map. Any parameter may turn out to be a feature."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from qassay.v1 import trainability_pb2 as pb
from qassay_engine.draws import Spread, draw_points
from qassay_engine.feature_maps.feature_map import FeatureMap
from qassay_engine.feature_maps.roles import MarkedInputs, find_roles
from qassay_trainability.analysis_record import AnalysisInput
from qassay_wire.circuits import not_unitary
from qassay_wire.inputs import listed_names, read_with_inputs
from qassay_wire.noisy_circuits import ideal_circuit
from qassay_wire.operations import read_operations


class MapReading:
    """A feature map, and where its rows come from.

    Attributes:
        names: Those of the features.
        source: The task's data set, or else a range to draw each feature from.
        premises: The clauses that the finding's first sentence must carry.

    Raises:
        QassayError: The circuit is not unitary, or as `find_roles` and `FeatureMap` do.
    """

    def __init__(self, given: AnalysisInput, request: pb.AnalyzeRequest) -> None:
        twin, settings = ideal_circuit(read_operations(request.circuit), None), given.settings
        if obstacle := twin.obstacle or twin.measurement:
            raise not_unitary(obstacle, "the kernel analysis compares pure states")
        self._parameters, self._given = twin.circuit.parameters, given
        places = {name: k for k, name in enumerate(self._parameters)}
        _, listed = read_with_inputs(request.circuit, settings.inputs, settings.seed, holding=False)
        inputs = {places[one.name]: one for one in listed}
        ranges = {k: (v.range.low, v.range.high) for k, v in inputs.items() if v.HasField("range")}
        # The worker's own circuit has its weights first, and any data set's columns last.
        known = [places[name] for name in given.lowered.circuit.parameters]
        self._weights = known[: given.lowered.circuit.weight_count]
        filled = known[-len(given.data.columns) :] if given.data else []
        held = np.zeros(len(places))
        held[list(inputs)] = [one.value for one in listed]
        held[self._weights] = _held_weights(given.init, len(self._weights), settings.seed)
        drawn = [k for k in ranges if k not in filled]
        marked = MarkedInputs(filled, drawn, [k for k in inputs if k not in ranges])
        self._roles = roles = find_roles(twin.circuit, marked, held, given.resources)
        self._drawn = drawn
        self.feature_map = FeatureMap(twin.circuit, roles.features, held)
        self.names = [self._parameters[k] for k in roles.features]
        if len(drawn) == len(roles.features):  # A mirror may have passed on their marks.
            ranges = {k: ranges[marked] for k, marked in zip(roles.features, drawn, strict=True)}
        self._ranges = tuple(ranges.get(k, (0, 2 * math.pi)) for k in roles.features)
        self.source = given.data or self._ranges
        self.premises = [] if given.data else ["on rows that are drawn at random"]
        if roles.is_assumed:
            self.premises.append(f"assuming that the features are {listed_names(self.names)}")
        if self._in_use(self._weights) and given.init.center is None:
            self.premises.append("for one draw of its weights")

    def method(self, row_count: int) -> Iterator[str]:
        """Yields sentences that say where the rows came from, and what the other parameters are."""
        data, init, names = self._given.data, self._given.init, listed_names(self.names)
        if data and row_count == data.row_count:
            yield f"Exact, over all {row_count:,} rows, which fill {names}."
        elif data:
            yield f"Sampled, from {row_count:,} of the {data.row_count:,} rows, which fill {names}."
        else:
            is_alike = len(set(self._ranges)) == 1
            spread = Spread(self._ranges[0]).describe() if is_alike else "uniform in its range"
            yield f"Sampled, from {row_count:,} drawn rows of {names}, each {spread}."
        if mirrored := [self._parameters[k] for k in self._roles.mirrored]:
            yield f"The circuit undoes its embedding with {listed_names(mirrored)}, as was checked."
        if weights := self._in_use(self._weights):
            place = f"one draw, each {init.describe()}" if init.center is None else "their start"
            yield f"The weights {weights} are held at {place}."
        if inputs := self._in_use(self._drawn):
            yield f"The inputs {inputs} are held at one draw."

    def _in_use(self, parameters: Sequence[int]) -> str:
        """Names those of the parameters that are held, and that the feature map depends on."""
        expressions = self.feature_map.circuit.expressions
        angles = (angle for gate in self.feature_map.gates for angle in gate.angles)
        used = {k for angle in angles for k in expressions.parameters_of(angle)}
        used.difference_update(self._roles.features, self._roles.mirrored)
        return listed_names([self._parameters[k] for k in parameters if k in used])


def _held_weights(init: Spread, count: int, seed: int) -> Sequence[float]:
    point = draw_points(1, count, init, seed)[0] if init.center is None else init.center
    return list(point)
