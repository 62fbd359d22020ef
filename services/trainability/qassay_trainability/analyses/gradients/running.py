"""Runs the gradients analysis in a worker, under whatever noise the job has."""

import math
from dataclasses import replace
from typing import Any

from qassay.v1 import gradients_pb2 as pb
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.channels import depolarizing
from qassay_engine.circuit import CHANNEL, Gate
from qassay_engine.cost import cost_of
from qassay_engine.gradients.analysis import ENGINES
from qassay_engine.gradients.interface import GradientProblem, GradientSettings
from qassay_engine.gradients.judging import JudgedGradients, judge_gradients
from qassay_engine.gradients.shot_floor import with_shot_floor
from qassay_engine.learning.gradients import SHOTS_DEFINITION, judge_loss_gradients
from qassay_engine.lowering import lower
from qassay_engine.noise_effects.analysis import effects_on_loss, noise_effects
from qassay_engine.wide.methods import warm_up_wide_methods
from qassay_engine.wording import rounded_shots, shots_text
from qassay_trainability.analyses.gradients.messages import effects_message, gradients_message
from qassay_trainability.analysis_record import AnalysisInput
from qassay_trainability.loss_plans import ideal_plan, noisy_plan
from qassay_trainability.noisy_problem import NoisyProblem
from qassay_wire.scalars import enum_name


def run_gradients(given: AnalysisInput, problem: NoisyProblem) -> pb.GradientsResult:
    lowered, observable, init, settings, resources, _ = given
    chosen, noise = _engine_settings(settings)._replace(init=init), settings.noise
    finds_effects = problem.has_noise and (noise.effects or not noise.HasField("effects"))
    share = 0.5 if finds_effects else 1
    cost = cost_of(lowered, observable)
    contrast = 1 - noise.depolarizing_probability
    judged = judge_gradients(cost, chosen, resources.between(0, share), contrast)
    result = _with_shots(judged, problem.shots)
    result.finding = judged.finding
    if finds_effects:
        ideal = cost_of(lower(problem.ideal.circuit, [CHANNEL]), problem.observable)
        effects = noise_effects(cost, judged, ideal, chosen, resources.between(share, 1))
        result.noise_effects.CopyFrom(effects_message(effects))
        result.finding = effects.finding(judged)
        if effects.culprits and noise.depolarizing_probability:
            result.warnings.append(
                "The shares of the costliest gates and qubits leave out the global depolarizing "
                f"noise, which shrinks every gradient by {100 * noise.depolarizing_probability:g}%."
            )
    if problem.shots and judged.shots and (needed := judged.shots.per_derivative.value):
        result.finding += _whether_enough(judged, problem.shots, needed)
    result.init, result.seed, result.parameter_range = settings.init, chosen.seed, init.describe()
    result.backend = given.backend
    return result


def run_loss_gradients(given: AnalysisInput, problem: NoisyProblem) -> pb.GradientsResult:
    settings, resources, noise = given.settings, given.resources, given.settings.noise
    chosen = _engine_settings(settings)._replace(init=given.init)
    finds_effects = problem.has_noise and (noise.effects or not noise.HasField("effects"))
    share = 0.8 if finds_effects else 1
    plan = noisy_plan(given, problem, chosen.sample_count)
    judged = judge_loss_gradients(plan, chosen, resources.between(0, share))
    result = gradients_message(judged.cost, judged.statistics, judged.shots)
    judged = _for_wording(judged, problem)
    result.finding = judged.finding
    if finds_effects:
        ideal = judge_loss_gradients(
            ideal_plan(given, problem, chosen.sample_count), chosen, resources.between(share, 1)
        )
        effects = effects_on_loss(judged, _for_wording(ideal, problem))
        result.noise_effects.CopyFrom(effects_message(effects))
        result.finding = effects.finding(judged)
        result.warnings.append(
            "For a loss, the depth that ends training and the costliest gates are not sought."
        )
    if judged.shots:
        result.shots.definition = SHOTS_DEFINITION
    if problem.shots:
        result.finding += f" That is with exact readouts, in place of {problem.shots:,} shots."
    result.observable_scale = 1
    result.init, result.seed = settings.init, chosen.seed
    result.parameter_range, result.backend = given.init.describe(), given.backend
    return result


def _for_wording(judged: JudgedGradients, problem: NoisyProblem) -> JudgedGradients:
    """Returns what a finding is worded from, in which a classical weight counts as live.

    It has no draws, so the words on a random state's noise are left to the shots' definition.
    """
    assert problem.learning
    shots, classical = judged.shots, list(problem.learning.loss.classical_starts)
    if shots:
        moving = int(judged.statistics.is_live[classical].sum())
        shots = shots._replace(live_count=shots.live_count + moving)
    return judged._replace(statistics=replace(judged.statistics, draws=None), shots=shots)


def _engine_settings(settings: Settings) -> GradientSettings:
    chosen = GradientSettings(
        settings.sample_count,
        settings.seed,
        method=enum_name(pb.Method, settings.method),
        budget_seconds=settings.budget_seconds or math.inf,
    )
    return chosen._replace(max_sample_count=settings.max_sample_count or chosen.max_sample_count)


def _with_shots(judged: JudgedGradients, shot_count: int) -> pb.GradientsResult:
    """Returns the numbers as they would be seen if each cost were estimated with these shots."""
    cost, statistics, shots = judged.cost, judged.statistics, judged.shots
    if not (shot_count and shots):
        return gradients_message(cost, statistics, shots)
    estimated, floors = with_shot_floor(statistics, judged.rates, shots.variance, shot_count)
    result = gradients_message(cost, estimated, shots)
    for row, floor in zip(result.per_parameter, floors.tolist(), strict=True):
        row.shot_variance = floor
    result.warnings.append(
        f"The variances include the noise of {shot_count:,} shots for each shifted circuit, which "
        f"adds {floors.mean():.2g} on average. The finding is of the gradient itself."
    )
    return result


def _whether_enough(judged: JudgedGradients, shot_count: int, needed: float) -> str:
    rotations = judged.rates.counts[judged.statistics.is_live].mean()
    spent = 2 * rotations * shot_count
    verdict = "enough" if rounded_shots(spent) >= rounded_shots(needed) else "too few"
    gets = f"a derivative gets {shots_text(spent)}, which is {verdict}"
    return f" With {shot_count:,} shots for each cost, {gets}."


def warm_up_gradients(tiny: AnalysisInput) -> None:
    """Runs every engine, with and without noise."""
    warm_up_wide_methods()
    settings, circuit = GradientSettings(sample_count=16), tiny.lowered.circuit
    matrix: Any = depolarizing(0.1, 1)
    channel = Gate(CHANNEL, (0,), array=matrix)
    noisy = lower(replace(circuit, gates=(*circuit.gates, channel)), [CHANNEL])
    for lowered in (tiny.lowered, noisy):
        problem = GradientProblem(cost_of(lowered, tiny.observable), settings)
        for engine in ENGINES:
            if not engine.obstacle(problem):
                engine.run(problem, tiny.resources)
        judge_gradients(problem.cost, settings, tiny.resources)
