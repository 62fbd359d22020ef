"""Refuses a cost that no method can take, and finds the nearest size that would work."""

from qassay_engine.cost import AnyCost, Cost
from qassay_engine.errors import QassayError
from qassay_engine.layers import Layers, find_layers
from qassay_engine.lowering import lower
from qassay_engine.plans import AnyPlan, Demand, plan_for
from qassay_engine.resources import Resources
from qassay_engine.statevector.batches import affordable_width
from qassay_engine.statevector.limits import qubit_limit

SMALL_ANGLES = "Small angles, as with --init normal:0.1, may work too."

# A circuit that does not repeat itself is cut into this many equal parts.
_PARTS = 16
# A size is named only if a default analysis of it would end in a minute or so.
_PRACTICAL_SECONDS = 4.0


def _nearest_size(cost: Cost, resources: Resources, most_seconds: float) -> str:
    """Returns sentences that say what could be simulated exactly, in this time for a gradient."""
    circuit, most_seconds = cost.circuit, min(most_seconds, _PRACTICAL_SECONDS)
    layers = find_layers(circuit)
    parts = _, length, count = layers or Layers(0, -(-len(circuit.gates) // _PARTS), _PARTS)

    def works(kept: int) -> bool:
        shorter = Cost(lower(parts.shortened(circuit, kept)), cost.observable)
        return not plan_for(shorter, resources, Demand(1, most_seconds=most_seconds)).obstacle

    low, high = 0, count
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if works(middle) else (low, middle)
    width = min(qubit_limit(resources), affordable_width(len(cost.cone), most_seconds))
    narrower = f"{width} qubits at this depth"
    if not low:
        return f"The nearest size that would work is {narrower}."
    if layers:
        shallower = f"{low} of its {count} repeats of {length:,} gates"
    else:
        shallower = f"its first {low * length:,} of {len(circuit.gates):,} gates"
    return f"The nearest sizes that would work are {shallower}, or {narrower}."


def refusal_text(cost: Cost, obstacle: str, resources: Resources, most_seconds: float) -> str:
    """Returns the message for a cost that no plan can take, given the statevector's obstacle."""
    return (
        f"No method here can take this circuit: {obstacle}, and neither a tensor network nor a "
        f"truncation would finish in time. {_nearest_size(cost, resources, most_seconds)}"
    )


def require_plan(cost: AnyCost, resources: Resources, demand: Demand, advice: str) -> AnyPlan:
    """Returns what `plan_for` does. For a noiseless cost, an obstacle raises `too_many_qubits`."""
    plan = plan_for(cost, resources.between(0, 0), demand)
    if plan.obstacle and isinstance(cost, Cost):
        text = refusal_text(cost, plan.obstacle, resources.between(0, 0), demand.most_seconds)
        raise QassayError("too_many_qubits", f"{text} {advice}")
    return plan
