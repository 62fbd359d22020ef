"""Compiles every kernel, or loads it from numba's cache, by running each engine once."""

from qassay_engine.angles import Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.cost import Cost
from qassay_engine.gradients.analysis import GradientSettings, analyze_gradients
from qassay_engine.gradients.paths import sample_paths
from qassay_engine.lie import analyze_lie
from qassay_engine.lowering import lower
from qassay_engine.pauli import Pauli
from qassay_engine.resources import Resources
from qassay_engine.states.expressibility import sample_fidelities
from qassay_engine.training.rehearsal import Schedule, rehearse


def compile_kernels() -> None:
    import scipy.linalg  # noqa: F401 - matrices need it

    expressions = Expressions(1)
    gate = Gate("rx", (0,), (expressions.parameter(0),))
    lowered = lower(Circuit(1, ("θ",), expressions, (gate,)))
    cost, resources = Cost(lowered, {Pauli(z=1): 1.0}), Resources()
    analyze_gradients(cost, GradientSettings(16, method="sampling"), resources)
    analyze_gradients(cost, GradientSettings(16, method="ppe"), resources)
    sample_paths(cost, 1, 0, resources)
    sample_fidelities(lowered, 1, 0, resources)
    analyze_lie(lowered, cost.observable)
    rehearse(cost, Schedule(1, 1), "uniform", 0, resources)
