"""Plans a task's loss with its noise or without it, for the analyses that honour a loss."""

from dataclasses import replace

from qassay_engine.circuit import CHANNEL
from qassay_engine.learning.plan import LossPlan
from qassay_engine.lowering import lower
from qassay_trainability.analysis_record import AnalysisInput
from qassay_trainability.noisy_problem import NoisyProblem


def noisy_plan(given: AnalysisInput, problem: NoisyProblem, gradient_count: int = 0) -> LossPlan:
    """Returns the plan for an analysis that was given the noisy circuit."""
    assert problem.learning
    loss = replace(problem.learning.loss, readouts=problem.noisy.readouts)
    features, measured = problem.learning.data.features, list(problem.noisy.measured_readouts)
    return LossPlan(given.lowered, loss, features, given.resources, measured, gradient_count)


def ideal_plan(given: AnalysisInput, problem: NoisyProblem, gradient_count: int = 0) -> LossPlan:
    assert problem.learning
    lowered = lower(problem.ideal.circuit, [CHANNEL])
    loss, features = problem.learning.loss, problem.learning.data.features
    return LossPlan(lowered, loss, features, given.resources, gradient_count=gradient_count)
