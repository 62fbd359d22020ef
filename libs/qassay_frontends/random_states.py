"""Saves and restores the global random generators, which a script may draw from."""

import random
from typing import Any

import numpy as np


class RandomStates:
    """The present states of Python's and NumPy's generators. A `with` block restores them."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy: Any = np.random.get_state()

    def have_moved(self) -> bool:
        now = RandomStates()
        places = [(state[1][0], state[2]) for state in (self._numpy, now._numpy)]
        return now._python != self._python or places[0] != places[1]

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)

    def __enter__(self) -> "RandomStates":
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()
