"""Reads a job's circuit with its data inputs, and the distribution of its weights."""

import numpy as np

from qassay.v1 import trainability_pb2 as pb
from qassay.v1.gradients_pb2 import INIT_CUSTOM, INIT_SMALL
from qassay_engine.circuit import Circuit
from qassay_engine.draws import Spread, spread_of
from qassay_engine.errors import QassayError
from qassay_trainability.data_inputs import FilledInputs
from qassay_wire.inputs import ParameterNames, listed_names, read_with_inputs
from qassay_wire.operations import Program


def read_program(
    request: pb.AnalyzeRequest,
    filled: FilledInputs | None,
    *,
    holding: bool,
    uses_data: bool,
    needs_weights: bool,
) -> tuple[Program, list[pb.DataInput]]:
    """Returns the circuit's operations, and its inputs. `holding` fixes each at one value.

    With `uses_data`, those that are `filled` are the last parameters instead.

    Raises:
        QassayError: The circuit is at fault, or the inputs do not fit it or leave no weight.
    """
    settings = request.settings
    entries = [*settings.inputs, *(filled.settings() if filled else ())]
    last = filled.names if filled and uses_data else ()
    program, inputs = read_with_inputs(
        request.circuit, entries, settings.seed, holding=holding, last=last
    )
    if needs_weights and inputs and len(program.parameters) == len(program.input_ranges):
        raise QassayError(
            "no_parameters",
            "Every parameter is marked as an input, so nothing can train: "
            f"{listed_names(request.circuit.parameters)}. Mark only those that hold data.",
        )
    return program, inputs


def read_init(circuit: Circuit, settings: pb.Settings) -> Spread:
    """Returns how to draw this circuit's weights.

    Raises:
        QassayError: `invalid_request` if the settings have a point that does not fit them.
    """
    if settings.init != INIT_CUSTOM:
        return spread_of("small" if settings.init == INIT_SMALL else "uniform")
    given = settings.initialization
    bounds = (given.range.low, given.range.high) if given.HasField("range") else None
    if not given.around:
        return Spread(bounds, given.deviation)
    weights = ParameterNames(circuit.parameters[: circuit.weight_count], "weight")
    center = np.full(circuit.weight_count, np.nan)
    for entry in given.around:
        center[weights.match(entry.name, len(entry.values))] = entry.values
    if missing := [circuit.parameters[k] for k in np.flatnonzero(np.isnan(center))]:
        raise QassayError(
            "invalid_request",
            "The point must give every weight a value, and has none for "
            f"{listed_names(missing)}. Add them, or mark them as inputs.",
        )
    return Spread(bounds, given.deviation, center)
