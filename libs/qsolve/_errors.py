"""The exceptions that workflows raise, and those that a run raises about them."""


class WorkflowError(Exception):
    """A problem with the input or the workflow. Its message is shown as written."""


class InvalidSolution(Exception):
    """Raised by `Workflow.evaluate` for a solution that the problem does not permit."""


class MethodUnavailable(Exception):
    """Raised by a method that cannot handle this input. The other methods still run."""


class QuantumNotAllowed(WorkflowError):
    """Code outside the quantum method tried to send a circuit."""


class LimitExceeded(WorkflowError):
    """A run went past its limit on shots, width, time or memory."""


class ResultRefused(WorkflowError):
    """What the workflow's process reported did not survive an independent check."""


class WorkflowCrash(Exception):
    """Stands for an unexpected exception in another process. Its message is `describe` of it."""


def describe(error: BaseException) -> str:
    """Returns `<Type>: <message>`, also for an exception raised in another process."""
    if isinstance(error, WorkflowCrash):
        return str(error)
    return f"{type(error).__name__}: {error}"
