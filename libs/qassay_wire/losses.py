"""Reads a loss's message, which comes from a caller or a script, as the engine's type."""

from collections.abc import Sequence

import numpy as np

from qassay.v1 import loss_pb2 as pb
from qassay_engine.angles import Angle, Expressions
from qassay_engine.errors import QassayError
from qassay_engine.learning.loss import DataLoss, Formula
from qassay_engine.observable import parse_observable
from qassay_wire.limits import MAX_FORMULA_NODES, MAX_LOSS_TERMS, MAX_READOUTS
from qassay_wire.operations import read_expression


def read_loss(
    message: pb.Loss, weights: Sequence[str], qubit_count: int, row_count: int
) -> DataLoss:
    """Returns a loss that is given as formulas.

    Args:
        weights: The names of the circuit's weights, in order.

    Raises:
        QassayError: `invalid_loss` if it is malformed, too large or does not fit them, or
            `invalid_observable`.
    """
    _require(0 < len(message.readouts) <= MAX_READOUTS, f"needs 1 to {MAX_READOUTS} readouts")
    _require(
        len(message.row_kinds) == len(message.row_constants) == row_count,
        f"needs a kind and constants for each of its {row_count:,} rows",
    )
    _require(
        all(0 <= kind < len(message.row_formulas) for kind in message.row_kinds),
        "has a row whose kind is no index into `row_formulas`",
    )
    _require(
        len({len(row.values) for row in message.row_constants}) == 1,
        "needs as many constants for each row",
    )
    formulas = [*message.row_formulas, message.total]
    _require(
        sum(len(formula.expressions) for formula in formulas) <= MAX_FORMULA_NODES,
        f"may have {MAX_FORMULA_NODES:,} nodes in its formulas",
    )
    term_count, *others = {len(formula.results) for formula in message.row_formulas}
    _require(
        not others and 0 < term_count <= MAX_LOSS_TERMS and len(message.total.results) == 1,
        f"needs one total, and as many terms for each row, from 1 to {MAX_LOSS_TERMS}",
    )
    places = {name: place for place, name in enumerate(weights)}
    for name in message.weights:
        _require(
            name in places, f"uses {name!r:.60}, which is no weight. Do not mark it as an input"
        )
    _require(len(set(message.weights)) == len(message.weights), "names a weight twice")
    starts = dict(
        sorted((places[k], v) for k, v in message.classical_starts.items() if k in places)
    )
    _require(len(starts) < len(weights) or not weights, "has no weight that turns a gate")
    constants = np.array([list(row.values) for row in message.row_constants])
    _require(
        bool(np.isfinite([*constants.flat, *starts.values()]).all()), "has an undefined number"
    )
    variable_count = len(message.readouts) + len(message.weights) + constants.shape[1]
    return DataLoss(
        readouts=[parse_observable(text, qubit_count) for text in message.readouts],
        weights=np.array([places[name] for name in message.weights], np.int64),
        row_formulas=[_read_formula(one, variable_count) for one in message.row_formulas],
        kinds=np.array(message.row_kinds, np.int64),
        constants=constants,
        total=_read_formula(message.total, term_count + len(message.weights)),
        classical_starts=starts,
    )


def _read_formula(message: pb.Formula, variable_count: int) -> Formula:
    expressions = Expressions(variable_count)
    variables = [expressions.parameter(k) for k in range(variable_count)]
    nodes: list[Angle] = []
    try:
        for expression in message.expressions:
            nodes.append(read_expression(expression, expressions, variables, nodes))
    except QassayError:
        _require(False, f"has a formula whose node {len(nodes)} is malformed")
    _require(all(0 <= k < len(nodes) for k in message.results), "has a result that is no node")
    return Formula(expressions, tuple(nodes[k] for k in message.results))


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise QassayError("invalid_loss", f"The loss {fault}.")
