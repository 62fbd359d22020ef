"""Reads a trained model's predictions off its loss: a row's label is the one that suits it best."""

import itertools
from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.data import DataSet
from qassay_engine.learning.loss import DataLoss


def predict(
    loss: DataLoss, data: DataSet, readouts: Floats, point: Floats
) -> Floats | Integers | None:
    """Returns each row's class or amount, given readouts[row, k] at a point.

    It is None if the loss has several terms, if two classes differ only by a weight, or if the loss
    is no squared error of an amount.
    """
    if loss.term_count > 1 or data.labels is None:
        return None
    rows, points = np.arange(loss.row_count), np.tile(point, (loss.row_count, 1))
    own, _ = loss.terms(rows, readouts, points)
    slope = loss.combine(own.mean(axis=0, keepdims=True), points[:1])[1][0, 0]
    direction = -1 if slope < 0 else 1
    if data.classes:
        classes, examples = np.unique(data.class_indices, return_index=True)
        terms = [loss.terms(np.full(len(rows), row), readouts, points)[0] for row in examples]
        if any(_is_multiple(*pair) for pair in itertools.combinations(terms, 2)):
            return None
        best = np.nan_to_num(direction * np.hstack(terms), nan=np.inf).argmin(axis=1)
        return np.asarray(classes[best])
    if len(loss.row_formulas) > 1 or not np.array_equal(loss.constants, data.labels[:, None]):
        return None
    middle, step = data.labels.mean(), data.labels.std() or 1.0

    def term_at(place: int) -> Floats:
        changed = replace(loss, constants=np.full((len(rows), 1), middle + place * step))
        return direction * changed.terms(rows, readouts, points)[0][:, 0]

    before, here, after, far = map(term_at, (-1, 0, 1, 2))
    bend = before - 2 * here + after
    if not ((bend > 0).all() and np.allclose(here - 2 * after + far, bend, rtol=1e-6, atol=0)):
        return None
    return np.asarray(middle - step * (after - before) / (2 * bend))


def _is_multiple(first: Floats, second: Floats) -> bool:
    """Returns whether two terms vary over the rows, and one is a positive multiple of the other."""
    if not np.isfinite([first, second]).all() or min(np.ptp(first), np.ptp(second)) < 1e-6:
        return False
    return bool(np.allclose(first / abs(first).max(), second / abs(second).max(), 0, 1e-12))
