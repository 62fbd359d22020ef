"""Checks data against a workflow's JSON schemas, without ever fetching a reference."""

from typing import Any

from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from qsolve._errors import LimitExceeded, WorkflowError, describe

_MAX_MESSAGE_LENGTH = 400


def mismatch(schema: dict[str, Any], data: Any) -> tuple[str, str] | None:
    """Returns the dotted path and the message of the most telling violation, or None.

    Raises:
        WorkflowError: The schema itself cannot be applied.

    Examples:
        >>> mismatch({"properties": {"n": {"type": "integer"}}}, {"n": "two"})
        ('n', "'two' is not of type 'integer'")
    """
    try:
        # An explicit registry has no way to retrieve; the default one would open URLs.
        validator = validator_for(schema)(schema, registry=Registry())
        error = best_match(validator.iter_errors(data))
    except Unresolvable as unresolved:
        raise WorkflowError(
            f"The schema's $ref {unresolved.ref!r} is not in its own file, and references are "
            "never fetched. Copy what it names under 'definitions' and refer to it with '#/'."
        ) from None
    except RecursionError:
        raise WorkflowError("The schema's $ref leads back to itself. Break the loop.") from None
    except LimitExceeded:  # The time limit can interrupt a slow pattern.
        raise
    except Exception as failure:  # A malformed keyword fails in whatever way its check does.
        raise WorkflowError(
            f"The schema is malformed ({describe(failure)[:_MAX_MESSAGE_LENGTH]}). "
            "Run qsolve lint to find the keyword."
        ) from None
    if error is None:
        return None
    message = error.message
    if len(message) > _MAX_MESSAGE_LENGTH:  # It quotes the value first and the rule last.
        half = _MAX_MESSAGE_LENGTH // 2
        message = f"{message[:half]} ... {message[-half:]}"
    return ".".join(map(str, error.absolute_path)) or "<root>", message
