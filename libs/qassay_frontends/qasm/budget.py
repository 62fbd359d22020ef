"""Limits the work of unrolling an OpenQASM program."""

from qassay_frontends.refusals import refuse

_BASE_WORK = 3_000_000
_WORK_PER_TOKEN = 10


class UnrollBudget:
    """Counts tokens as they run, and refuses as soon as a loop is sure to pass the limit.

    Attributes:
        repeats: How often the loops around the current statement will run it.
    """

    def __init__(self) -> None:
        self.repeats, self.is_exhausted = 1, False
        self._spent, self._limit = 0, _BASE_WORK

    def allow_for(self, token_count: int) -> None:
        """Raises the limit for a file's own length, so that only unrolling can pass it."""
        self._limit += _WORK_PER_TOKEN * token_count

    def spend(self, work: int, ahead: int = 0) -> None:
        self._spent += work
        if self._spent + ahead > self._limit or self.repeats * (work + ahead) > self._limit:
            self.is_exhausted = True
            raise refuse(
                f"Unrolled, the program has over {self._limit:,} tokens. Use fewer layers, and "
                "check that every loop ends."
            )
