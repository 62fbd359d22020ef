"""What the training and budget analyses both take from a task, in the engine's types."""

from typing import TYPE_CHECKING, Any

from qassay.v1.symmetry_pb2 import Sector
from qassay.v1.training_pb2 import TrainingSettings
from qassay_engine.symmetry.wording import sector_text
from qassay_trainability.analysis_record import AnalysisInput

if TYPE_CHECKING:
    from qassay_engine.cost import AnyCost
    from qassay_engine.training.analysis import TrainingSchedule
    from qassay_engine.training.shot_noise import DeviceCost
    from qassay_engine.training.target import Target
    from qassay_trainability.noisy_problem import NoisyProblem

_MAX_CURVE_POINTS = 301


def optional(message: Any, field: str) -> float | None:
    return getattr(message, field) if message.HasField(field) else None


def curve_steps(step_count: int) -> list[int]:
    """Returns the steps at which a result shows its curves."""
    last = _MAX_CURVE_POINTS - 1
    return sorted({round(k * (step_count / last)) for k in range(last + 1)})


def training_schedule(own: TrainingSettings) -> "TrainingSchedule":
    from qassay_engine.training.analysis import TrainingSchedule

    return TrainingSchedule(
        own.step_count,
        own.restart_count,
        own.learning_rate,
        own.tolerance,
        optional(own, "absolute_tolerance"),
        optional(own, "reference_energy"),
        own.sector,
    )


def costs_of(given: AnalysisInput, problem: "NoisyProblem") -> tuple["AnyCost", "DeviceCost"]:
    """Returns the ideal cost and the device's. Without noise, the second holds the first."""
    from qassay_engine.circuit import CHANNEL
    from qassay_engine.cost import cost_of
    from qassay_engine.lowering import lower
    from qassay_engine.training.shot_noise import DeviceCost

    ideal = cost = cost_of(given.lowered, given.observable)
    if problem.has_noise:
        ideal = cost_of(lower(problem.ideal.circuit, [CHANNEL]), problem.observable)
    mixed_share = given.settings.noise.depolarizing_probability
    return ideal, DeviceCost(cost, problem.noisy.measured, mixed_share)


def sector_message(target: "Target") -> Sector | None:
    """Returns where training is measured, unless that is the whole space."""
    if not target.values:
        return None
    return Sector(text=sector_text(target.values), values=target.values, dimension=target.dimension)
