"""Builds one size of a scaling study, and runs the gradients analysis on it."""

import hashlib
import math

from qassay.v1 import scaling_pb2 as pb
from qassay.v1.common_pb2 import AnalysisError
from qassay.v1.gradients_pb2 import GradientsResult
from qassay.v1.trainability_pb2 import ANALYSIS_GRADIENTS, JobProgress, Settings
from qassay_engine.errors import QassayError
from qassay_engine.plateau import Measurement
from qassay_server.problems.problem import Problem
from qassay_trainability.analyses.scaling.study_plan import PlannedPoint
from qassay_trainability.job_context import JobContext, ReportProgress
from qassay_trainability.size_search import SERVER_CODES

_CHOSEN_WIDTH_SECONDS = 12.0


class StudiedSize:
    """One size of the job's own problem.

    Attributes:
        point: Its row in the result.
        measurement: What a verdict needs of it, unless it failed or no weight moves the cost.
        byte_count: The size of its circuit and observable.
        override: The premise, if the job's observable replaced this size's own cost.
        parameter_range: The distribution of its weights, in words.
    """

    def __init__(
        self, planned: PlannedPoint, usual: Problem, context: JobContext, width_advice: str
    ) -> None:
        self._planned, self._usual = planned, usual
        self._context, self._width_advice = context, width_advice
        self.point = pb.ScalingPoint(
            qubit_count=planned.qubit_count, layer_count=planned.layer_count
        )
        self.measurement: Measurement | None = None
        self.byte_count = 0
        self.override = self.parameter_range = ""

    async def measure(self, report: ReportProgress) -> None:
        """Fills in the attributes, or the point's error.

        Raises:
            QassayError: The fault does not depend on the size, or the observable does not fit a
                width that the caller asked for.
        """
        self.point.ClearField("error")
        is_asked_for = bool(self._context.request.settings.scaling.qubit_counts)
        changes = Settings(seed=self._seed())
        changes.noise.effects, changes.noise.shot_count = False, 0
        if not (is_asked_for or self._context.settings.HasField("budget_seconds")):
            changes.budget_seconds = _CHOSEN_WIDTH_SECONDS
        report(JobProgress(message="Building the circuit"))
        try:
            problem = await self._read()
            results = await self._context.analyze(problem, ANALYSIS_GRADIENTS, report, changes)
        except QassayError as error:
            misfits = error.code == "invalid_observable" and is_asked_for
            if misfits or error.code in SERVER_CODES:
                advice = " Start `scaling.qubits` higher, or use a preset." if misfits else ""
                message = f"At {self.point.qubit_count} qubits: {error.message}{advice}"
                raise QassayError(error.code, message) from None
            self.point.error.CopyFrom(AnalysisError(code=error.code, message=error.message))
        else:
            self.byte_count = problem.built.circuit.ByteSize() + len(problem.observable)
            self.override = problem.override
            self._record(results.gradients)

    async def _read(self) -> Problem:
        """Returns the problem, which must be the job's own at another size."""
        qubit_count, _, ansatz = self._planned
        if isinstance(ansatz, QassayError):
            raise ansatz
        built = await self._context.build(ansatz)
        if built.circuit.qubit_count != qubit_count:
            raise QassayError(
                "qubit_mismatch",
                f"Asked for {qubit_count} qubits, the script built "
                f"{built.circuit.qubit_count}. {self._width_advice}",
            )
        problem = await self._context.pose(ansatz, built)
        if problem.data and self._context.request.HasField("data"):
            problem.data.cycles_columns = True
        kind, usual_kind = _cost_kind(problem), _cost_kind(self._usual)
        if not self._context.observable.strip() and kind != usual_kind:
            raise QassayError(
                "cost_mismatch",
                f"The cost is {kind} at this size, and {usual_kind} in the rest of the job. "
                "Build it from the width, or name a preset with -o.",
            )
        return problem

    def _record(self, found: GradientsResult) -> None:
        self.parameter_range = found.parameter_range
        measured = pb.ScalingPoint(
            parameter_count=len(found.per_parameter),
            variance=found.variance_mean if found.HasField("variance_mean") else None,
            variance_ci95=found.variance_mean_ci95,
            method=found.method,
            number_kind=found.number_kind,
            backend=found.backend,
            interval_kind=found.interval_kind,
            fallback_reason=found.fallback_reason or None,
            engine=found.engine,
            engine_reason=found.engine_reason,
            observable_scale=found.observable_scale,
            rounding_floor=found.rounding_floor,
            seed=found.seed,
            warnings=found.warnings,
        )
        self.point.MergeFrom(measured)
        if not found.HasField("shots"):
            return
        shots = found.shots
        self.point.shots.CopyFrom(shots)
        self.point.shots.ClearField("definition")
        low, high = found.variance_mean_ci95.low, found.variance_mean_ci95.high
        variance = found.variance_mean or (high if high < math.inf else low)
        shares = [row.variance / (variance or 1) for row in found.per_parameter]
        self.measurement = Measurement(
            width=self.point.qubit_count,
            low=shots.signal_to_noise_ci95.low if shots.HasField("signal_to_noise") else 0,
            high=shots.signal_to_noise_ci95.high,
            live_count=shots.live_count,
            median_shots=shots.per_derivative if shots.start == "median" else None,
            live_depth=shots.live_depth,
            cone_share=shots.cone_share,
            term_weight=shots.term_weight,
            variance=variance,
            squared_length=variance * len(found.per_parameter) / (found.observable_scale or 1),
            carrier_count=sum(shares) ** 2 / (sum(share**2 for share in shares) or 1) or math.inf,
            variance_is_bound=not found.variance_mean,
        )

    def _seed(self) -> int:
        """Returns 48 bits, which any JSON reader keeps whole."""
        text = f"{self._context.settings.seed}:{self.point.qubit_count}:{self.point.layer_count}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def _cost_kind(problem: Problem) -> str:
    if problem.built.HasField("loss"):
        return "the script's own loss"
    if not problem.built.observable:
        return "the default"
    return "a guess" if problem.cost_is_assumed else "the ansatz's own"
