"""Typed views of the protocol's results. The protos describe each field.

They exist because a message reads an unset number as 0, which here would be a wrong answer.
Fields that these models do not name are still there, as plain JSON.
"""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Failure(_Model):
    code: str
    message: str


class ParameterGradient(_Model):
    name: str
    mean: float
    variance: float | None
    variance_ci95: Interval
    abs_mean: float | None
    line: int | None
    dead: bool | None = None
    dead_reason: str | None = None


class Shots(_Model):
    per_derivative: float | None
    per_derivative_ci95: tuple[float | None, float | None]
    worst_case: float | None
    measurement_settings: int
    definition: str


class Gradients(_Model):
    finding: str
    variance_mean: float | None
    variance_mean_ci95: Interval
    per_parameter: list[ParameterGradient]
    gradient_norm_mean: float | None
    gradient_norm_rms: float | None
    cost_mean: float
    cost_variance: float | None
    cost_variance_ci95: Interval
    observable_scale: float
    rounding_floor: float
    method: Literal["sampling", "ppe"]
    engine: str
    engine_reason: str
    interval_kind: Literal["bootstrap", "truncation"]
    parameter_range: str
    samples: int | None
    seed: int
    shots: Shots | None = None
    warnings: list[str]


class ScalingPoint(_Model):
    n_qubits: int
    n_layers: int
    n_params: int | None
    variance: float | None
    variance_ci95: Interval | None
    method: Literal["sampling", "ppe"] | None
    engine: str | None
    error: Failure | None
    warnings: list[str]


class ExponentialFit(_Model):
    beta: float
    beta_ci95: Interval


class PowerLawFit(_Model):
    alpha: float
    alpha_ci95: Interval


class ScalingFit(_Model):
    n_layers: int
    verdict: Literal["barren_plateau", "polynomial", "inconclusive"]
    normalized_verdict: Literal["barren_plateau", "polynomial", "inconclusive"]
    verdict_reason: str
    summary: str
    exponential: ExponentialFit | None
    power_law: PowerLawFit | None
    depth: str | None = None
    normalized_exponential: ExponentialFit | None = None
    normalized_power_law: PowerLawFit | None = None


class Scaling(_Model):
    points: list[ScalingPoint]
    fits: list[ScalingFit]
    notes: list[str]
    parameter_range: str | None = None


class Lie(_Model):
    status: Literal["complete", "truncated", "unsupported"]
    reason: str | None
    name: str | None
    dimension: int | None
    dimension_decimal: str | None
    dimension_lower_bound: int
    upper_bound: bool
    upper_bound_reason: str | None
    predicted_variance: float | None
    prediction_note: str


class Expressibility(_Model):
    kl: float
    kl_ci95: Interval
    pairs: int
    bins: int
    warnings: list[str]


class Entanglement(_Model):
    mean: float
    std: float
    ci95: Interval
    haar_mean: float
    samples: int
    warnings: list[str]


class Landscape(_Model):
    axis: list[float]
    values: list[list[float]]
    center: list[float]
    directions: list[list[float]]
    center_value: float
    min: float
    max: float


class Training(_Model):
    finding: str
    best_energy: float
    median_energy: float
    median_energy_ci95: Interval | None
    energies: list[float]
    ground_energy: float | None
    ground_energy_reason: str | None
    energy_scale: float
    relative_error: float | None
    reached: int | None
    tolerance: float
    still_improving: bool
    curves: list[list[float]]
    curve_steps: list[int]
    best_point: dict[str, float]
    steps: int
    restarts: int
    learning_rate: float
    parameter_range: str
    seed: int
    warnings: list[str]


class GateCosts(_Model):
    weights: int
    gates: int
    two_qubit_gates: int | None
    depth: int | None
    two_qubit_depth: int | None
    notes: list[str]


class DataInput(_Model):
    name: str
    value: float
    range: Interval | None


class Provenance(_Model):
    observable: str
    n_qubits: int
    params: dict[str, Any]
    settings: dict[str, Any]
    kernel: dict[str, str | None]
    code_sha256: str | None
    circuit_sha256: str
    analyses_fingerprint: str
    backend: str
    gpu: dict[str, str] | None = None
    costs: GateCosts | None = None
    inputs: list[DataInput] = []
    created_at: str
    notes: list[str]
    warnings: list[str]
