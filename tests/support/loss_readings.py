"""Plans the loss that was read from a script, and compares it with the script's own function."""

import numpy as np
import pytest

from qassay.v1.trainability_pb2 import AnalyzeRequest
from qassay_engine.circuit import CHANNEL
from qassay_engine.learning.plan import LossPlan
from qassay_engine.lowering import lower
from qassay_engine.resources import Resources
from qassay_server.problems.script_claims import inputs_of
from qassay_trainability.noisy_problem import NoisyProblem
from support.script_readings import joined, read


def plan_of(response):
    """Returns the engine's plan for a runner's response."""
    assert response.HasField("loss"), response.cost_refusal or response.observable
    data = response.data if response.HasField("data") else None
    request = AnalyzeRequest(
        circuit=response.circuit, observable="Z0", loss=response.loss, data=data
    )
    request.settings.inputs.extend(inputs_of(response))
    problem = NoisyProblem(request, holding=True, uses_data=True)
    lowered, learning = lower(problem.noisy.circuit, [CHANNEL]), problem.learning
    return LossPlan(lowered, learning.loss, learning.data.features, Resources())


def assert_reads_its_loss(setup, training, own="cost", gradient=None, tolerance=1e-9):
    """Compares the reading with what a script's function gives when nothing is hooked.

    The setup defines that function, of a flat vector, and the start `x0`, whose entries differ.
    """
    response = read(setup, training)
    plan, namespace = plan_of(response), {"__name__": "oracle"}
    exec(joined(setup), namespace)
    start = np.array(namespace["x0"], dtype=float)
    assert sorted(response.starting_point) == pytest.approx(sorted(start), abs=1e-6)
    places = [int(np.argmin(abs(start - value))) for value in response.starting_point]
    point = np.random.default_rng(7).uniform(-2, 2, len(start))
    losses, gradients, _ = plan.gradients(point[None, places])
    assert losses[0] == pytest.approx(float(eval(own, namespace)(point)), abs=tolerance)
    if gradient:
        expected = np.array(eval(gradient, namespace)(point))[places]
        assert gradients[0] == pytest.approx(expected, rel=tolerance, abs=tolerance)
    return response
