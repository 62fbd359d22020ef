"""The models that a workflow's run and its estimate return."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, Field

Role = Literal["quantum", "reference", "classical"]
MetricKind = Literal["relative_gap", "relative_error", "error_rate"]
# Whatever takes a run's events.
Sink = Callable[[dict[str, Any]], object]


class Uncertainty(BaseModel):
    """Whether the quantum value is a measurement and, if so, its standard deviation."""

    kind: Literal["sampling", "exact"]
    stderr: float | None = None
    note: str = ""


class MethodResult(BaseModel):
    """One method's value after rechecking.

    Attributes:
        vs_reference: This method's own gap to the reference.
        verified: `recomputed` when `value` came from `evaluate`, else `reported`.
        dispatches: Circuits that it sent.
        claimed: The objective it reported, kept only when its solution does not bear that out.
        unavailable: Why there is no value; empty when there is one.
        p_reference: Share of its samples that are at least as good as the reference.
        valid_fraction: Share of its samples that evaluate to a finite number.
        top_outcomes: Its five likeliest samples, each `{"outcome": text, "p": share}`.
    """

    id: str
    role: Role
    title: str
    what: str = ""
    strength: str = ""
    limit: str = ""
    value: float | None = None
    stderr: float | None = None
    vs_reference: float | None = None
    seconds: float | None = None
    verified: Literal["reported", "recomputed"] = "reported"
    dispatches: int = 0
    claimed: float | None = None
    unavailable: str = ""
    p_reference: float | None = None
    valid_fraction: float | None = None
    top_outcomes: list[dict[str, Any]] = []
    answer: dict[str, Any] | None = None


class Metrics(BaseModel):
    """The headline accuracy, from 0 to 1, and whether the quantum value matches the reference."""

    kind: MetricKind
    accuracy: float
    accuracy_pm: float | None = None
    note: str = ""
    tolerance: float = 0.0
    matches: bool = False


class CircuitStats(BaseModel):
    """The largest width, depth and two-qubit gate count sent, and the totals of the run."""

    qubits: int
    depth: int
    two_qubit_gates: int
    circuits: int = 0
    shots: int = 0


class Mitigation(BaseModel):
    """How close the measured and the mitigated distributions are to the ideal ones.

    Attributes:
        fidelity_floor: What a noiseless device scores with as many shots.
        postselection_rate: Share of shots that mitigation kept.
        source: `ideal_simulator`, `noise_model` or `hardware`.
        coverage: Share of all shots whose circuits could be scored.
    """

    fidelity_raw: float
    fidelity_mitigated: float
    reported: bool = False
    fidelity_floor: float
    postselection_rate: float
    methods: list[str] = []
    source: str
    coverage: float = 1.0
    details: dict[str, Any] = {}


class Quality(BaseModel):
    """What the meter saw. Both parts are None when no circuit was sent."""

    mitigation: Mitigation | None = None
    circuit: CircuitStats | None = None


class Result(BaseModel):
    """The quantum method's answer beside the reference's. `result_hash` covers all of it."""

    answer: dict[str, Any]
    objective: float
    baseline_objective: float
    baseline_solver: str
    gap: float
    uncertainty: Uncertainty
    summary: str = ""
    artifacts: dict[str, Any] = {}
    quality: Quality | None = None
    methods: list[MethodResult] = []
    metrics: Metrics | None = None


class Provenance(BaseModel):
    """What is needed to repeat a run and to recognize its result.

    Attributes:
        versions: Of Python and the libraries that ran it, by package. Empty in older saved runs.
    """

    run_id: str
    workflow: str
    version: str
    commit_sha: str | None = None
    image_digest: str | None = None
    sdk_version: str
    input_hash: str
    params: dict[str, Any]
    seed: int
    target: str
    provider: str
    device: str
    calibration_snapshot: dict[str, Any] = {}
    shots: int = 0
    exec_time_s: float = 0.0
    started_at: str
    finished_at: str
    result_hash: str
    solver: dict[str, Any] = {}
    versions: dict[str, str] = {}


class RunOutput(BaseModel):
    """A finished run. `warnings` are reasons to doubt it, and lie outside the hash."""

    result: Result
    provenance: Provenance
    warnings: list[str] = []


class Estimate(BaseModel):
    """What a run is expected to send to its target.

    Attributes:
        shots_on_target: The total over all circuits.
        runtime_s: Seconds for the whole run, if predicted.
        by_default: True when the workflow gave no estimate of its own.
    """

    qubits: int
    circuits_on_target: int
    shots_on_target: int
    classical_cost_class: Literal["low", "medium", "high"] = "low"
    runtime_s: float | None = Field(default=None, ge=0)
    notes: list[str] = []
    by_default: bool = False
