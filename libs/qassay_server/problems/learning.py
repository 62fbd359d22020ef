"""Decides which rows and which loss a job learns from: the request's, or else the script's."""

from collections.abc import Sequence
from typing import NamedTuple

from qassay.v1 import loss_pb2 as pb
from qassay.v1.data_pb2 import DataSet
from qassay.v1.runner_pb2 import BuildCircuitResponse
from qassay.v1.trainability_pb2 import InputSetting
from qassay_engine.errors import QassayError
from qassay_engine.labels import numeric_classes
from qassay_engine.observable import bounds_of, format_observable, merge_terms, parse_observable
from qassay_engine.pauli import IDENTITY
from qassay_server.problems import script_claims
from qassay_wire.data_sets import check_data_set, invalid_data
from qassay_wire.inputs import listed_names
from qassay_wire.loss_names import loss_title
from qassay_wire.text import cut


class LearningRequest(NamedTuple):
    """A request's data and loss, each of which may be unset."""

    data: DataSet | None = None
    loss: pb.Loss | None = None


def chosen_data(
    built: BuildCircuitResponse, given: DataSet | None, inputs: Sequence[InputSetting]
) -> DataSet | None:
    """Returns the rows, with the inputs that they fill.

    Raises:
        QassayError: `invalid_data`.
    """
    if given is None:
        if not built.HasField("data"):
            return None
        check_data_set(built.data)  # The script could have forged it.
        return built.data
    data = DataSet()
    data.CopyFrom(given)
    if not data.inputs:
        marked = [entry.name for entry in inputs if not entry.values]
        own = [entry.name for entry in script_claims.inputs_of(built)]
        data.inputs.extend(marked or ([] if built.inputs_are_derived else own))
    if not data.inputs and built.inputs_are_derived and built.inputs:
        raise invalid_data(
            "The script turns its data into angles, bits or amplitudes, so features may not take "
            "their place. If the columns hold those very numbers, name them, as with --input "
            f"{built.inputs[-1].name.partition('[')[0]:.40}."
        )
    if not data.inputs:
        raise invalid_data(
            f"No parameter is marked as an input, so the data has nothing to fill. "
            f"{_sizes(built, data)}Name the parameters that hold the features, as with --input x, "
            "and drop any stray column."
        )
    return data


def _sizes(built: BuildCircuitResponse, data: DataSet) -> str:
    """Returns a sentence that sets the columns beside the parameters, since one may be stray."""
    if not data.columns:
        return ""
    return (
        f"Its columns of features number {len(data.columns):,} ({listed_names(data.columns)}), "
        f"and the circuit's parameters {len(built.circuit.parameters):,}. "
    )


def given_loss(data: DataSet | None, loss: pb.Loss | None) -> tuple[pb.Loss, str]:
    """Returns the loss of a request's data or formulas, and the premise that names it.

    Raises:
        QassayError: `invalid_request` if it has a name and no labels to compare with.
    """
    loss = loss or pb.Loss()
    if loss.name not in pb.LossName.values() or (loss.name and loss.readouts):
        raise QassayError("invalid_request", "Give a loss a known name or formulas, and not both.")
    if not loss.readouts and (data is None or (loss.name and not data.labels)):
        raise QassayError(
            "invalid_request",
            "A named loss compares the circuit's output with labels. Give --data and --label.",
        )
    if data is None:
        return loss, "for the given loss"
    rows = rows_text(data)
    if loss.name or loss.readouts or not data.labels:
        return loss, f"for {loss_title(loss)} over {rows}"
    has_classes = data.classes or numeric_classes(data.labels)
    loss = pb.Loss(name=pb.LOSS_NAME_CROSS_ENTROPY if has_classes else pb.LOSS_NAME_MSE)
    return loss, f"assuming that the loss is {loss_title(loss)} over {rows}"


def reads_class_from_qubits(data: DataSet | None, loss: pb.Loss) -> bool:
    """Returns whether a named loss has too many classes for one observable to tell apart."""
    has_classes = data is not None and (data.classes or loss.name == pb.LOSS_NAME_CROSS_ENTROPY)
    return bool(data and has_classes and not loss.readouts and len(set(data.labels)) > 2)


def stretched_output(output: str, qubit_count: int, labels: Sequence[float]) -> str | None:
    """Returns the observable, scaled and shifted to the labels' range, unless it reaches them all.

    Raises:
        QassayError: `invalid_observable`.

    Examples:
        >>> stretched_output("Z0", 1, [10, 30]), stretched_output("Z0", 1, [0, 1])
        ('20 + 10*Z0', None)
    """
    terms = parse_observable(output, qubit_count)
    (low, high), least, most = bounds_of(terms), min(labels), max(labels)
    rounding = 1e-9 * max(abs(low), abs(high))
    if low == high or least == most or low - rounding <= least <= most <= high + rounding:
        return None
    factor = (most - least) / (high - low)
    scaled = [(pauli, factor * size) for pauli, size in terms.items() if pauli != IDENTITY]
    return format_observable(merge_terms([(IDENTITY, (least + most) / 2), *scaled]))


def rows_text(data: DataSet) -> str:
    count = "1 row" if len(data.rows) == 1 else f"{len(data.rows):,} rows"
    # A premise goes before a finding's first colon or full stop, so it must hold neither.
    name = cut(data.name, 40).replace(": ", " ").replace(". ", " ").strip(".: ")
    return f"{count} of {name}" if name else count


def classical_inputs(built: BuildCircuitResponse) -> list[InputSetting]:
    """Returns settings that fix the weights which only the script's own loss uses."""
    names = set(built.circuit.parameters)
    return [
        InputSetting(name=name, values=[0.0])
        for name in sorted(built.loss.classical_starts)
        if name in names
    ]
