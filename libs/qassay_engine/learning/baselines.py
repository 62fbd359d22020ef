"""The classical models from scikit-learn that a quantum model is set beside."""

import warnings
from typing import Any

import numpy as np

from qassay_engine.data import DataSet
from qassay_engine.learning.held_out import Score, Split, score


def baseline_scores(data: DataSet, split: Split) -> dict[str, Score]:
    """Returns the held-out scores of a `linear` model and of an `rbf` kernel machine.

    Both see standardized features, and keep scikit-learn's default settings. They are logistic
    regression and a support vector classifier for classes, and else ridge and support vector
    regression. The training rows must hold at least two distinct labels.
    """
    from sklearn.exceptions import ConvergenceWarning  # Slow to import, and few jobs need it.
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    assert data.labels is not None
    targets = data.class_indices if data.classes else data.labels
    scores = {}
    for name, model in _models(data).items():
        pipeline = make_pipeline(StandardScaler(), model)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            pipeline.fit(data.features[split.training], targets[split.training])
        scores[name] = score(data, split.held_out, pipeline.predict(data.features[split.held_out]))
    return scores


def load_baselines() -> None:
    """Imports what `baseline_scores` needs, so that workers which are forked later need not."""
    _models(DataSet(np.zeros((0, 0)), ()))


def _models(data: DataSet) -> dict[str, Any]:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, SVR

    if data.classes:
        return {"linear": LogisticRegression(max_iter=1000), "rbf": SVC()}
    # The machine's margin is a fixed amount, so it suits only targets of unit size.
    rbf = TransformedTargetRegressor(SVR(), transformer=StandardScaler())
    return {"linear": Ridge(), "rbf": rbf}
