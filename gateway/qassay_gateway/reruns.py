"""Keeps a job that is run again on another replica from repeating responses to its caller."""

from collections import Counter
from typing import Any

from qassay.v1.trainability_pb2 import AnalyzeResponse


def event_of(response: Any) -> str:
    """Returns which kind of event a stream's response holds, such as `progress`."""
    return str(response.WhichOneof(response.DESCRIPTOR.oneofs[0].name))


class SentResponses:
    """What a job's caller has been sent.

    Jobs are seeded, so the nth event of a kind is the same in every run. Progress is not, since it
    is sent by the clock: it resumes where it had got to.
    """

    def __init__(self) -> None:
        self._sent: Counter[object] = Counter()
        self._seen: Counter[object] = Counter()
        self._reached: dict[object, float] = {}
        self._catching_up: dict[object, float] = {}

    def note_sent(self, response: Any) -> None:
        """Records a response that the gateway sent ahead of the job, which will repeat it."""
        self.is_new(response)
        self.rewind()

    def rewind(self) -> None:
        """Notes that the responses start from the beginning again."""
        self._seen.clear()
        self._catching_up = dict(self._reached)

    def is_new(self, response: Any) -> bool:
        """Records a response, and returns whether to send it."""
        kind: object = event_of(response)
        if kind == "progress":
            stage = getattr(response.progress, "analysis", None)
            if response.progress.fraction <= self._catching_up.get(stage, -1):
                return False
            self._reached[stage] = response.progress.fraction
            return True
        if isinstance(response, AnalyzeResponse) and kind == "partial":
            # An analysis that failed in one run may succeed in the next.
            kind = tuple(field.name for field, _ in response.partial.ListFields())
            self._reached = dict.fromkeys(self._reached, 1.0)
        elif kind == "event":
            # A gateway further on says that a workflow waits in only some runs.
            kind = "event", response.event.type
        self._seen[kind] += 1
        if self._seen[kind] <= self._sent[kind]:
            return False
        self._sent[kind] += 1
        return True
