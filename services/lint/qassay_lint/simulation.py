"""Says if a wide circuit can be simulated exactly. It loads numba, so it is imported late."""

from qassay_engine.cost import Cost
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.plans import Demand, plan_for, summary_of
from qassay_engine.resources import Resources

# Any quick method will do, so little time is spent on finding a quicker one.
_DEMAND = Demand(gradient_count=10, most_seconds=5)
_SLOT = Resources(memory_bytes=1 << 30)


def simulation_note(lowered: LoweredCircuit, observable: PauliSum) -> str | None:
    """Returns a clause if some method is quick. If none is, that proves nothing, so it is None."""
    plan = plan_for(Cost(lowered, observable), _SLOT, _DEMAND)
    if plan.obstacle or not (summary := summary_of(plan)):
        return None
    return (
        f"the cost on these {summary.qubit_count:,} qubits can be simulated exactly by "
        f"{summary.title}, in about {max(plan.seconds, 1e-3):.1g} s for a gradient; "
        "`qassay analyze --angles FILE.json` trains it with no quantum computer"
    )
