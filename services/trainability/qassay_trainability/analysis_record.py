"""The record that says what the service needs to know about one analysis.

An analysis is a package, `analyses/NAME`. Its `__init__` defines the record as `ANALYSIS`, and the
server loads that, so it must not import NumPy. Its module `run` does the work, and defines:

- `run(lowered, observable, settings, resources)`, which a worker calls for the result's message.
  For an analysis with `own_sizes` the server awaits `run(context)`, with a `JobContext`, instead.
- Optionally `warm_up(cost)`, which is given a tiny cost and calls every kernel that `run` may.
"""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple, TypeVar

from google.protobuf.message import Message

from qassay.v1.trainability_pb2 import AnalyzeRequest, Settings
from qassay_engine.errors import QassayError

_Settings = TypeVar("_Settings", bound=Message)


@dataclass(frozen=True, kw_only=True)
class ServedAnalysis:
    """One analysis, as the service runs it.

    Attributes:
        name: That of its package, its value in the enum `Analysis` and its field in the results.
        settings: Returns its own part of a request's settings, with defaults and within range.
        check_request: Raises `invalid_request` if its fields outside the settings are at fault.
        by_default: Whether a request that names no analysis gets it.
        premise_fields: The texts in its result that must say what the job assumed.
        holds_inputs: Whether data inputs are held at one value, and not drawn anew each time.
        extra_operations: The operations other than gates that it honours. Others are refused.
        uses_gpu: Whether its statevectors may go to the GPU.
        unused_gpu_warning: Replaces the usual warning if the GPU was asked for and not used.
        own_sizes: Whether it rebuilds the ansatz at sizes of its own, which only the server can.
    """

    name: str
    settings: Callable[[Settings], Settings]
    check_request: Callable[[AnalyzeRequest], None] = lambda request: None
    by_default: bool = False
    premise_fields: tuple[str, ...] = ()
    holds_inputs: bool = False
    extra_operations: tuple[str, ...] = ()
    uses_gpu: bool = False
    unused_gpu_warning: str = ""
    own_sizes: bool = False

    def load(self) -> ModuleType:
        """Returns its module `run`."""
        return importlib.import_module(f"{__package__}.analyses.{self.name}.run")


class NumberSetting(NamedTuple):
    """A numeric setting's default, and the range that it is clamped to."""

    default: float
    low: float
    high: float


def clamped(given: _Settings, **fields: NumberSetting) -> _Settings:
    """Returns a message with only these fields, each set and within its range."""
    resolved = type(given)()
    for field, (default, low, high) in fields.items():
        value = getattr(given, field) if given.HasField(field) else default
        if math.isnan(value):
            raise QassayError("invalid_request", f"The setting `{field}` must be a number.")
        setattr(resolved, field, min(max(value, low), high))
    return resolved
