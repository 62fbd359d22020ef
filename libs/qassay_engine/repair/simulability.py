"""Says whether a cost is easy for a classical computer at its start, and not merely small."""

import contextlib

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.draws import Spread, draw_parameters
from qassay_engine.pauli import Pauli, bits, support_of
from qassay_engine.resources import Resources
from qassay_engine.statevector.cost_plan import CostPlan
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.plan import Variables
from qassay_engine.wide.states.chain import CHAIN_BONDS, MatrixProductSimulator
from qassay_engine.wide.strings.simulator import TruncatedStrings
from qassay_engine.wide.truncation import best_truncation

# Every method is quick on fewer qubits, so it would say nothing.
_FEWEST_QUBITS = 8
# A method counts as easy if it keeps about n³ strings through each rotation.
_STRING_SECONDS, _LEAST_SECONDS, _MOST_SECONDS = 2e-8, 0.02, 2.0
_POINTS = 3
_CHAIN_SECONDS, _MOST_DISCARDED = 0.5, 1e-4


def easy_method(cost: Cost, init: Spread, seed: int, resources: Resources) -> str | None:
    """Returns words for a method whose work is far below a statevector's as the circuit widens.

    None proves nothing, since another method may be easy.
    """
    width = cost.circuit.active_qubits().bit_count()
    if width < _FEWEST_QUBITS:
        return None
    cones = CostPlan(cost, resources=resources)
    if not cones.obstacle and 2 * cones.width <= width:
        return f"light cones of at most {cones.width} qubits"
    seconds = min(_LEAST_SECONDS + _STRING_SECONDS * width**3 * len(cost.cone), _MOST_SECONDS)
    points = draw_parameters(cost.circuit, _POINTS, init, seed)
    with contextlib.suppress(TooCostlyError):
        methods = {"truncated_pauli_strings": TruncatedStrings(cost)}
        limits = Limits(seconds, resources.memory_bytes // 2)
        plan = best_truncation(cost, methods, points, limits, resources)
        if plan and plan.summary.can_be_judged:
            return plan.summary.title
    with contextlib.suppress(TooCostlyError):
        return _narrow_chain(
            cost, width, points, Limits(_CHAIN_SECONDS, resources.memory_bytes // 2)
        )
    return None


def _narrow_chain(cost: Cost, width: int, points: Floats, limits: Limits) -> str | None:
    """Returns words for matrix product states, if bonds no larger than the width hold the state.

    That is a fact about the circuit, so a projector's many terms are not measured to find it.
    """
    measured = {Pauli(x=1 << qubit): 1.0 for qubit in bits(support_of(cost.observable))}
    probe = Cost(cost.lowered, measured)
    simulator = MatrixProductSimulator(probe)
    for level, bond in enumerate(CHAIN_BONDS):
        # Bonds of 2^(n/2) hold any state, so those near that show nothing.
        if bond > min(width, 2 ** (width // 2 - 2)):
            break
        runs = (simulator.gradient(one, level, limits) for one in Variables(probe).at(points))
        if all(run.discarded < _MOST_DISCARDED for run in runs):
            return f"{simulator.title} with {simulator.describe(level)}"
    return None
