"""Tracks a workflow's jobs at a provider such as IBM, so that an error can name them."""

from qassay.v1.runner_pb2 import WorkflowEvent
from qassay_engine.errors import QassayError
from qassay_wire.values import value_from_proto

EVENT_TYPE = "provider_job"
"""Only a run's driver sends events of this type."""


class ProviderJobs:
    """The jobs that a run's events have named so far.

    Attributes:
        unfinished: For each job whose results have not arrived, by its id, a sentence that tells
            the user what becomes of it if the run ends now.
    """

    def __init__(self) -> None:
        self.unfinished: dict[str, str] = {}

    def note(self, event: WorkflowEvent) -> None:
        if event.type == EVENT_TYPE:
            data = value_from_proto(event.data)
            if data["status"] == "done":
                self.unfinished.pop(data["job_id"], None)
            else:
                self.unfinished[data["job_id"]] = data["if_stopped"]

    def named_in(self, error: QassayError) -> QassayError:
        """Returns the error, with a sentence for each unfinished job that it does not name yet."""
        missing = [text for job_id, text in self.unfinished.items() if job_id not in error.message]
        return QassayError(error.code, " ".join([error.message, *missing])) if missing else error
