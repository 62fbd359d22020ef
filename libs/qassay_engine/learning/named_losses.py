"""The usual losses, between a circuit's output and a data set's labels."""

import functools
from typing import NamedTuple

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats
from qassay_engine.data import DataSet
from qassay_engine.errors import QassayError
from qassay_engine.learning.loss import DataLoss, Formula
from qassay_engine.observable import bounds_of
from qassay_engine.pauli import Pauli, PauliSum, bits, support_of

# Rounding may take a probability of 0 just below that, where it has no logarithm.
_LEAST_PROBABILITY = 1e-15


class NamedLoss(NamedTuple):
    """A loss, with words for how it follows from the circuit.

    Attributes:
        uses_observable: False if it reads the classes from qubits instead.
    """

    loss: DataLoss
    detail: str
    uses_observable: bool = True


def named_loss(name: str, data: DataSet, observable: PauliSum, qubit_count: int) -> NamedLoss:
    """Returns `mse`, `cross_entropy` or, for data without labels, the observable's mean.

    Raises:
        QassayError: `invalid_data` if the labels do not suit the loss or the circuit.
    """
    if data.labels is None:
        loss = _loss([observable], np.zeros((data.row_count, 0)), _mean(1))
        return NamedLoss(loss, "it is averaged over the rows")
    if name == "mse" and not data.class_names:
        loss = _loss([observable], data.labels[:, None], _squared_error(1))
        return NamedLoss(loss, "the square of the observable's mean less the label")
    if len(data.classes) < 2:
        fault = "are all alike" if np.ptp(data.labels) == 0 else "are amounts. Give --loss mse"
        raise QassayError(
            "invalid_data", f"This loss needs two or more classes, and the labels {fault}."
        )
    if len(data.classes) == 2:
        return _of_two_classes(name, data, observable)
    qubits = _class_qubits(len(data.classes), observable, qubit_count)
    readouts = [_class_projector(k, len(data.classes), qubits) for k in range(len(data.classes))]
    formula = (_squared_error if name == "mse" else _cross_entropy)(len(readouts))
    detail = (
        f"a row's class is the number that the qubits {', '.join(map(str, qubits))} show, lowest "
        f"bit first, modulo {len(readouts)}"
    )
    if name == "mse":
        detail += ", and each class's probability has the target 1 or 0"
    loss = _loss(readouts, np.eye(len(readouts))[data.class_indices], formula)
    return NamedLoss(loss, detail, uses_observable=False)


def _of_two_classes(name: str, data: DataSet, observable: PauliSum) -> NamedLoss:
    (low, high), (first, second) = bounds_of(observable), (f"{c:.40}" for c in data.classes)
    if low == high:
        raise QassayError("invalid_observable", "A constant cannot tell two classes apart.")
    targets = np.array([low, high])[data.class_indices, None]
    if name == "mse":
        detail = f"the observable has the target {low:g} for {first} and {high:g} for {second}"
        return NamedLoss(_loss([observable], targets, _squared_error(1)), detail)
    expressions = Expressions(2)
    miss = expressions.apply("subtract", expressions.parameter(0), expressions.parameter(1))
    share = expressions.apply("abs", miss).times(1 / (low - high))
    right = expressions.apply("add", share, Angle(1 + _LEAST_PROBABILITY))
    formula = Formula(expressions, (expressions.apply("log", right).times(-1),))
    detail = (
        f"the probability of {second}, and not {first}, rises from 0 to 1 as the observable goes "
        f"from {low:g} to {high:g}"
    )
    return NamedLoss(_loss([observable], targets, formula), detail)


def _class_qubits(class_count: int, observable: PauliSum, qubit_count: int) -> list[int]:
    """Returns the fewest qubits that can show every class, those of the observable first."""
    needed = (class_count - 1).bit_length()
    if needed > qubit_count:
        raise QassayError(
            "invalid_data",
            f"Showing {class_count} classes takes {needed} qubits, and the circuit has "
            f"{qubit_count}. Use a wider circuit, or fewer classes.",
        )
    return list(dict.fromkeys([*bits(support_of(observable)), *range(qubit_count)]))[:needed]


def _class_projector(index: int, class_count: int, qubits: list[int]) -> PauliSum:
    size, terms = 1 << len(qubits), {}
    for mask in range(size):
        signs = ((-1) ** (mask & shown).bit_count() for shown in range(index, size, class_count))
        if total := sum(signs):
            terms[Pauli(z=sum(1 << qubits[j] for j in bits(mask)))] = total / size
    return terms


def _loss(readouts: list[PauliSum], constants: Floats, formula: Formula) -> DataLoss:
    kinds = np.zeros(len(constants), np.int64)
    return DataLoss(readouts, np.zeros(0, np.int64), [formula], kinds, constants, _mean(1))


def _mean(variable_count: int) -> Formula:
    expressions = Expressions(variable_count)
    return Formula(expressions, (expressions.parameter(0),))


def _squared_error(count: int) -> Formula:
    """Returns the formula in `count` outputs and then as many targets."""
    expressions = Expressions(2 * count)
    misses = [expressions.apply("subtract", *pair) for pair in _pairs(expressions)]
    return _summed(expressions, [expressions.apply("multiply", miss, miss) for miss in misses])


def _cross_entropy(count: int) -> Formula:
    """Returns the formula in `count` probabilities and then as many targets."""
    expressions, parts = Expressions(2 * count), []
    for probability, target in _pairs(expressions):
        logarithm = expressions.apply("log", probability._replace(offset=_LEAST_PROBABILITY))
        parts.append(expressions.apply("multiply", target.times(-1), logarithm))
    return _summed(expressions, parts)


def _pairs(expressions: Expressions) -> list[tuple[Angle, Angle]]:
    count = expressions.parameter_count // 2
    return [(expressions.parameter(k), expressions.parameter(count + k)) for k in range(count)]


def _summed(expressions: Expressions, parts: list[Angle]) -> Formula:
    total = functools.reduce(functools.partial(expressions.apply, "add"), parts)
    return Formula(expressions, (total,))
