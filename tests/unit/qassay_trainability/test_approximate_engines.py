"""An engine whose numbers are approximate works end to end, and nothing is concluded from it."""

from types import SimpleNamespace

import numpy as np
from qiskit.circuit import Parameter, QuantumCircuit

from qassay.v1 import scaling_pb2
from qassay.v1.common_pb2 import NUMBER_KIND_APPROXIMATE
from qassay_engine.gradients.interface import GradientEngine
from qassay_engine.gradients.result import Estimate, GradientStatistics
from qassay_engine.plateau import Measurement
from qassay_trainability.analyses.scaling.verdicts import judge_sizes
from support.jobs_in_process import analyze

ZERO = Estimate(0.0, 0.0, 0.0)
ENGINE = GradientEngine(
    title="A truncation",
    method="auto",
    rank=0,
    number_kinds=("approximate",),
    obstacle=lambda problem: None,
    predicted_seconds=lambda problem: 0,
    run=lambda problem, resources: GradientStatistics(
        engine="pauli_propagation",
        number_kind="approximate",
        variances=[ZERO, Estimate(0.25, 0.2, 0.3)],
        variance_mean=Estimate(0.125, 0.1, 0.15),
        means=np.zeros(2),
        cost_mean=0.0,
        cost_variance=ZERO,
        norm_rms=None,
    ),
    reason=lambda problem: "It is quick.",
)


def test_approximate_gradients_read_as_no_verdict_zero_or_bound(monkeypatch):
    monkeypatch.setattr("qassay_engine.gradients.analysis.ENGINES", (ENGINE,))
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a"), 0)
    circuit.ry(Parameter("b"), 0)
    result = analyze(circuit, "Z0")
    assert (result.gradients.number_kind, result.gradients.shots) == ("approximate", None)
    assert str(result).startswith("Nothing can be concluded: the numbers are approximate")
    assert "too approximate to judge" in result._repr_html_()
    for claim in ("no effect", "at most", "at least", "95%", "bounds"):
        assert claim not in str(result)


def test_approximate_points_get_no_scaling_verdict():
    sizes = [
        SimpleNamespace(
            point=scaling_pb2.ScalingPoint(qubit_count=n),
            measurement=Measurement(n, 2.0**-n, 2.0**-n, n, None, n, n, n, 2.0**-n, 2.0**-n),
        )
        for n in (4, 6, 8, 10)
    ]
    assert judge_sizes(sizes).verdict == "barren_plateau"
    sizes[-1].point.number_kind, sizes[-1].measurement = NUMBER_KIND_APPROXIMATE, None
    assert judge_sizes(sizes).summary.startswith("Nothing can be concluded")
