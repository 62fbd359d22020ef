"""Writes the rows' terms and their data as the messages of a loss and of its data set."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np

from qassay.v1 import loss_pb2 as pb
from qassay.v1.common_pb2 import Row
from qassay.v1.data_pb2 import DataSet
from qassay_engine.arrays import Floats
from qassay_engine.observable import format_observable
from qassay_runner.problems.losses.terms import Program, observables_in


def loss_message(rows: Sequence[Program], total: Program, names: Mapping[int, str]) -> pb.Loss:
    """Returns the loss, with a formula for each set of rows that differ only in their numbers.

    Args:
        names: Each weight's, by its place.
    """
    observables: list[Any] = observables_in(rows)
    steps = (step for program in (*rows, total) for step in program.steps)
    weights = [("weight", k) for k in sorted({step[1] for step in steps if step[0] == "weight"})]
    loss = pb.Loss(
        readouts=[format_observable(dict(pairs)) for pairs in observables],
        weights=[names[k] for _, k in weights],
    )
    variables = [*(("readout", pairs) for pairs in observables), *weights]
    kinds: defaultdict[Hashable, list[int]] = defaultdict(list)
    for row, program in enumerate(rows):
        kinds[program.steps, program.results].append(row)
    row_kinds, constants = np.zeros(len(rows), int), np.zeros((len(rows), 0))
    for kind, members in enumerate(kinds.values()):
        table = np.array([rows[row].numbers for row in members])
        columns = {k: tuple(column) for k, column in enumerate(table.T) if np.ptp(column)}
        distinct = {column: j for j, column in enumerate(dict.fromkeys(columns.values()))}
        varying = {k: len(variables) + distinct[column] for k, column in columns.items()}
        loss.row_formulas.append(_formula(rows[members[0]], variables, varying))
        constants = np.pad(constants, ((0, 0), (0, max(len(distinct) - constants.shape[1], 0))))
        constants[members, : len(distinct)] = np.transpose(list(distinct))
        row_kinds[members] = kind
    loss.row_kinds.extend(row_kinds.tolist())
    loss.row_constants.extend(Row(values=row) for row in constants)
    means = [("mean", term) for term in range(len(rows[0].results))]
    loss.total.CopyFrom(_formula(total, [*means, *weights], {}))
    return loss


def data_message(columns: Mapping[str, Floats], loss: pb.Loss) -> DataSet:
    """Returns the rows, with the labels that the loss shows.

    Rows that it treats alike are of one class, which gets a letter. If one number tells the rows
    apart and has over two values, as in a squared error, that number is their label.
    """
    rows = (Row(values=row) for row in np.transpose(list(columns.values())))
    data = DataSet(columns=columns, inputs=columns, rows=rows)
    keys = [(k, *row.values) for k, row in zip(loss.row_kinds, loss.row_constants, strict=True)]
    classes = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    is_one_number = len(loss.row_formulas) == 1 and len(keys[0]) == 2
    most = min(len(keys) // 2, 2 if is_one_number else len(ascii_uppercase))
    if 2 <= len(classes) <= most:
        data.classes.extend(ascii_uppercase[: len(classes)])
        data.labels.extend(classes[key] for key in keys)
    elif is_one_number:
        data.labels.extend(number for _, number in keys)
    return data


def _formula(
    program: Program, variables: Sequence[Hashable], varying: Mapping[int, int]
) -> pb.Formula:
    """`varying` has the variable that stands for each number which differs among the rows."""
    formula, numbers = pb.Formula(results=program.results), enumerate(program.numbers)
    places = {variable: place for place, variable in enumerate(variables)}
    for step in program.steps:
        kind, *operands = step
        if kind == "constant":
            k, number = next(numbers)
            node = {"parameter": varying[k]} if k in varying else {"constant": number}
            formula.expressions.add(**node)
        elif step in places:
            formula.expressions.add(parameter=places[step])
        else:
            formula.expressions.add(function=f"FUNCTION_{kind.upper()}", operands=operands)
    return formula
