"""Predicts from the first terms what all of them will take, so that a refusal comes early."""

from typing import NamedTuple

import numpy as np

from qassay_engine.wide.interface import TooCostlyError

# Planning may take as long as this many of the slowest gradients allowed, within these bounds.
_PLANNING_GRADIENTS, _PLANNING_BOUNDS = 16, (4.0, 60.0)
# A node takes about 400 bytes until the graph is laid out.
_MAX_NODES = 2_500_000
# Until planning has taken this long, a forecast must pass a limit by the margin to count.
_PATIENT_SECONDS = 2.0
_MARGIN = 4
_FIRST_FORECAST = 4


class Usage(NamedTuple):
    """The predicted times of one gradient and of planning it, and the size of the graph."""

    gradient_seconds: float
    planning_seconds: float
    node_count: float


class Forecast:
    """Follows terms that are planned in random order. A gradient may take `most_seconds`."""

    def __init__(self, term_count: int, most_seconds: float) -> None:
        self._term_count, self._most_seconds = term_count, most_seconds
        self._planning_seconds = np.clip(_PLANNING_GRADIENTS * most_seconds, *_PLANNING_BOUNDS)
        self._history = [Usage(0, 0, 0)]

    def check(self, usage: Usage) -> None:
        """Takes the usage so far, after each term.

        Raises:
            TooCostlyError: The usage is past the limits, or is likely to end past them.
        """
        self._require_within_limits(usage)
        self._history.append(usage)
        done = len(self._history) - 1
        # A forecast takes time too, so there are only eight for each doubling of the terms.
        if done < _FIRST_FORECAST or done % (1 << max(done.bit_length() - 4, 0)):
            return
        # The first terms pay for what later ones share, and one cone can cost more than all others.
        recent = np.sort(np.diff(self._history[done // 2 :], axis=0), axis=0)[:-1]
        to_come = recent.mean(axis=0) * (self._term_count - done)
        margin = _MARGIN if usage.planning_seconds < _PATIENT_SECONDS else 1
        self._require_within_limits(Usage(*(to_come / margin + usage)))

    def _require_within_limits(self, usage: Usage) -> None:
        if usage.gradient_seconds > self._most_seconds:
            raise TooCostlyError("the light cones would take too long to contract")
        if usage.planning_seconds > self._planning_seconds or usage.node_count > _MAX_NODES:
            raise TooCostlyError("the light cones would take too long to plan")
