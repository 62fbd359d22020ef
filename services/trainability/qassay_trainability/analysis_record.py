"""The record that says what the service needs to know about one analysis.

An analysis is a module, `analyses/NAME`, that defines the record as `ANALYSIS`. The server loads
it too, and must not import NumPy, so the module imports the engine only inside its functions.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from google.protobuf.message import Message

from qassay.v1.trainability_pb2 import AnalyzeRequest, Settings
from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qassay_engine.data import DataSet
    from qassay_engine.draws import Spread
    from qassay_engine.lowering import LoweredCircuit
    from qassay_engine.pauli import PauliSum
    from qassay_engine.resources import Resources

NOISE = ("channel",)
"""The `extra_operations` of an analysis that honours noise."""

_Settings = TypeVar("_Settings", bound=Message)


class AnalysisInput(NamedTuple):
    """What a worker gives an analysis. `init` is how the settings draw the circuit's weights.

    `data` is the job's data set, if it has one and the analysis `uses_data`.
    """

    lowered: "LoweredCircuit"
    observable: "PauliSum"
    init: "Spread"
    settings: Settings
    resources: "Resources"
    data: "DataSet | None" = None

    @property
    def backend(self) -> str:
        """Where the analysis has run."""
        return "cupy" if self.resources.gpu and self.resources.gpu.card else "numpy"


class NumberSetting(NamedTuple):
    """A numeric setting's default, and the range that it is clamped to."""

    default: float
    low: float
    high: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class ServedAnalysis:
    """One analysis, as the service runs it.

    Attributes:
        name: That of its module, its value in the enum `Analysis` and its field in the results.
        numbers: The numeric settings under its name in a request's settings.
        settings: Returns any other settings of its own, with defaults and within range.
        run: Returns its result's message. A worker gives it an `AnalysisInput`. With `own_sizes`
            the server awaits it instead, with the `JobContext` and the `FirstReading`.
        study: If given, the server awaits it with the `JobContext` and the `FirstReading`. It has
            workers call `run`, perhaps at other sizes too, and returns the result's message.
        preloads: The modules that `run` imports. They are loaded before workers are forked.
        warm_up: Is given a tiny circuit, and calls every kernel that `run` may.
        check_request: Raises `invalid_request` if its fields outside the settings are at fault.
        by_default: Whether a request that names no analysis gets it.
        premise_fields: The texts in its result that must say what the job assumed.
        holds_inputs: Whether data inputs are held at one value, and not drawn anew each time.
        uses_data: Whether it is given the job's data set, whose columns then fill the circuit's
            last parameters. Otherwise each input is drawn from its column's range, and the
            result's `warnings` say so.
        run_on_loss: Replaces `run` if the cost is a loss, and is also given the `NoisyProblem`.
            Its input has the rows, as with `uses_data`, and any other inputs are held.
        runs_without_loss: Whether, with no such function, `run` is given the loss's first readout
            and the result's `warnings` say so. Otherwise a loss is refused, if it `needs_cost`.
        needs_cost: Whether it depends on the cost. If none of a job's analyses does, no cost is
            assumed or refused.
        needs_weights: Whether it refuses a circuit whose parameters are all inputs.
        extra_operations: The operations other than gates that it honours. Others are refused.
            With CHANNEL among them, its input has the noisy circuit and that circuit's observable,
            and `run` is also given the `NoisyProblem`.
        runs_without_noise: Whether, if it cannot honour noise, it runs on the ideal circuit and
            says so in its result's `warnings`. Otherwise it refuses noise.
        reads_request: Whether `run` is also given the worker's `AnalyzeRequest`, in which no
            input is yet fixed. It may then honour no noise.
        uses_gpu: Whether its statevectors may go to the GPU.
        unused_gpu_warning: Replaces the usual warning if the GPU was asked for and not used.
        own_sizes: Whether it rebuilds the ansatz at sizes of its own, which only the server can.
    """

    name: str
    numbers: dict[str, NumberSetting] = dataclasses.field(default_factory=dict)
    settings: Callable[[Settings], Settings] = lambda given: Settings()
    run: Callable[..., Any]
    study: Callable[..., Any] | None = None
    preloads: tuple[str, ...] = ()
    warm_up: Callable[[AnalysisInput], object] = lambda given: None
    check_request: Callable[[AnalyzeRequest], None] = lambda request: None
    by_default: bool = False
    premise_fields: tuple[str, ...] = ()
    holds_inputs: bool = False
    uses_data: bool = False
    run_on_loss: Callable[..., Any] | None = None
    runs_without_loss: bool = False
    needs_cost: bool = True
    needs_weights: bool = True
    extra_operations: tuple[str, ...] = ()
    runs_without_noise: bool = False
    reads_request: bool = False
    uses_gpu: bool = False
    unused_gpu_warning: str = ""
    own_sizes: bool = False


def clamped(given: _Settings, **fields: NumberSetting) -> _Settings:
    """Returns a message with only these fields, each set and within its range."""
    resolved = type(given)()
    for field, (default, low, high) in fields.items():
        value = getattr(given, field) if given.HasField(field) else default
        if math.isnan(value):
            raise QassayError("invalid_request", f"The setting `{field}` must be a number.")
        setattr(resolved, field, min(max(value, low), high))
    return resolved
