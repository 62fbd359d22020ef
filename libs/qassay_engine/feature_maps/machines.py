"""What a kernel says of the labels: its alignment, and how a support vector machine does on it."""

from typing import Any

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.data import DataSet
from qassay_engine.learning.held_out import Score, Split, score

_FOLD_COUNT = 5
# Centering a constant kernel leaves entries of about 1e-16.
_LEAST_MEAN_SQUARE = 1e-26


def alignment(kernel: Floats, data: DataSet) -> float:
    """Returns the centered alignment of Cortes, Mohri and Rostamizadeh, JMLR 13, 795 (2012).

    It is from 0 to 1. Classes are compared as one-hot vectors.
    """
    assert data.labels is not None
    targets = (
        np.eye(len(data.classes))[data.class_indices] if data.classes else data.labels[:, None]
    )
    targets = targets - targets.mean(axis=0)
    means = kernel.mean(axis=0)
    centered = kernel - means - means[:, None] + means.mean()
    if np.square(centered).mean() < _LEAST_MEAN_SQUARE:
        return 0.0
    size = np.linalg.norm(centered) * np.linalg.norm(targets.T @ targets)
    return float((targets * (centered @ targets)).sum() / size)


def held_out_score(kernel: Floats, data: DataSet, split: Split) -> Score:
    """Scores a machine with scikit-learn's default settings, as the RBF baseline has them."""
    return score(data, split.held_out, _predictions(kernel, data, *split))


def validation_error(kernel: Floats, data: DataSet, rows: Integers) -> float:
    """Returns the mean error of five-fold cross-validation within some rows."""
    assert data.labels is not None
    # Dealing the rows out in order of label gives each fold its share of each class.
    dealt = rows[np.argsort(data.labels[rows], kind="stable")]
    total = 0.0
    for fold in range(min(_FOLD_COUNT, len(rows))):
        tested = dealt[fold::_FOLD_COUNT]
        predicted = _predictions(kernel, data, np.setdiff1d(rows, tested), tested)
        if data.classes:
            total += float((predicted != data.class_indices[tested]).sum())
        else:
            total += float(np.square(predicted - data.labels[tested]).sum())
    return total / len(rows)


def _predictions(kernel: Floats, data: DataSet, training: Integers, tested: Integers) -> Any:
    from sklearn.svm import SVC, SVR  # Slow to import, and few jobs need it.

    assert data.labels is not None
    known, asked = kernel[np.ix_(training, training)], kernel[np.ix_(tested, training)]
    targets = (data.class_indices if data.classes else data.labels)[training]
    if targets.min() == targets.max():
        return np.full(len(tested), targets[0])
    if data.classes:
        return SVC(kernel="precomputed").fit(known, targets).predict(asked)
    mean, deviation = targets.mean(), targets.std()
    machine = SVR(kernel="precomputed").fit(known, (targets - mean) / deviation)
    return mean + deviation * machine.predict(asked)
