"""The base class of results' typed views, and the parts that many results have.

The views exist because a protobuf message reads an unset number as 0, which is a wrong answer.
"""

import math
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict

Json: TypeAlias = dict[str, Any]
Interval = tuple[float, float]
OpenInterval = tuple[
    float, Annotated[float, BeforeValidator(lambda x: math.inf if x is None else x)]
]
"""An interval whose upper end may be infinite, which JSON writes as null."""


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


def nested(data: Any, *keys: str) -> Any:
    """Returns a value from JSON that has no view, or None if the data has some other shape."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data
