"""What the typed views of results share.

They exist because a message reads an unset number as 0, which here would be a wrong answer.
"""

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]


class View(BaseModel):
    """Part of a result, frozen. Fields that a view does not name are still there, as plain JSON."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Failure(View):
    """Why one part of a job gave nothing.

    Attributes:
        code, message: As in `QassayError`.
    """

    code: str
    message: str
