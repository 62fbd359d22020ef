"""The circuits whose second moments follow from a Markov chain on Pauli strings."""

from collections import Counter
from collections.abc import Iterable

from qassay_engine.cost import Cost
from qassay_engine.draws import Init
from qassay_engine.gradients.result import DeadReason
from qassay_engine.lowering import LoweredCircuit, Rotation


def outside_pauli_class(lowered: LoweredCircuit, init: Init) -> str | None:
    """Returns why a circuit is outside the class, as a clause, or None if it is inside.

    Inside, every fixed gate is Clifford, and each parameter θ is uniform over a period and
    drives at most one single-string rotation, by aθ + b for a nonzero integer a.
    """
    if init != "uniform":
        return "the parameters are not drawn uniformly"
    circuit = lowered.circuit
    for state in lowered.prepared:
        return f"{circuit.gates[state.gate_index].describe()} prepares a superposition"
    in_gate = Counter((r.gate_index, r.angle.variable) for r in lowered.rotations)
    used: set[int] = set()
    for rotation in lowered.rotations:
        _, scale, variable = rotation.angle
        if variable is None:
            problem = "has a fixed part that is not Clifford"
        elif variable >= len(circuit.parameters):
            problem = "has an angle that is not of the form aθ + b"
        elif rotation.controls or in_gate[rotation.gate_index, variable] > 1:
            problem = "is not a rotation about a single Pauli string"
        elif variable in used:
            problem = f"shares {circuit.parameters[variable]} with an earlier gate"
        elif not round(scale) or abs(scale - round(scale)) > 1e-12:
            problem = f"scales {circuit.parameters[variable]} by {abs(scale):.6g}, not an integer"
        else:
            used.add(variable)
            continue
        return f"{circuit.gates[rotation.gate_index].describe()} {problem}"
    return None


def structurally_dead(cost: Cost) -> list[DeadReason | None]:
    """Returns, for each parameter, why its derivative is zero if the reduction shows that."""
    circuit = cost.lowered.circuit

    def parameters(rotations: Iterable[Rotation]) -> set[int]:
        return {p for r in rotations for p in circuit.expressions.parameters_of(r.angle)}

    reasons: dict[int, DeadReason | None] = {
        parameter: "light_cone" for _, _, parameter in circuit.parameter_uses()
    }
    reasons.update(dict.fromkeys(parameters(cost.cone), "annihilated"))
    reasons.update(dict.fromkeys(parameters(cost.whole.reduced.rotations)))
    return [reasons.get(p, "unused_parameter") for p in range(len(circuit.parameters))]
