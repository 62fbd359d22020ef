"""Recognises the Pauli class: circuits whose variances follow from a Markov chain on strings."""

import math
from collections import Counter
from collections.abc import Iterable

from qassay_engine.cost import Cost
from qassay_engine.draws import Init, Spread, spread_of
from qassay_engine.gradients.result import DeadReason, Estimate
from qassay_engine.lowering import LoweredCircuit, Rotation


def outside_pauli_class(lowered: LoweredCircuit, init: Init | Spread) -> str | None:
    """Returns why a circuit is outside the class, as a clause, or None if it is inside.

    Inside, every fixed gate is Clifford, and each parameter θ drives at most one single-string
    rotation, by an angle aθ + b that is uniform over a whole number of turns.
    """
    bounds = spread_of(init).bounds
    if not bounds:
        return "the parameters are not drawn uniformly"
    circuit = lowered.circuit
    ranges = [bounds] * circuit.weight_count + list(circuit.input_ranges)
    turns = [(high - low) / (2 * math.pi) for low, high in ranges]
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
        elif not round(swept := abs(scale) * turns[variable]) or abs(swept - round(swept)) > 1e-12:
            name = circuit.parameters[variable]
            problem = (
                f"scales {name} by {swept:.6g}, not an integer"
                if turns[variable] == 1
                else f"makes {swept:.10g} turns over the range of {name}, not a whole number"
            )
        else:
            used.add(variable)
            continue
        return f"{circuit.gates[rotation.gate_index].describe()} {problem}"
    return None


def structurally_dead(cost: Cost) -> list[DeadReason | None]:
    """Returns, for each weight, why its derivative is zero if the reduction shows that."""
    circuit = cost.lowered.circuit

    def parameters(rotations: Iterable[Rotation]) -> set[int]:
        return {p for r in rotations for p in circuit.expressions.parameters_of(r.angle)}

    reasons: dict[int, DeadReason | None] = {
        parameter: "light_cone" for _, _, parameter in circuit.parameter_uses()
    }
    reasons.update(dict.fromkeys(parameters(cost.cone), "annihilated"))
    reasons.update(dict.fromkeys(parameters(cost.whole.reduced.rotations)))
    return [reasons.get(p, "unused_parameter") for p in range(circuit.weight_count)]


def with_proved_zeros(
    reasons: list[DeadReason | None], variances: list[Estimate]
) -> list[DeadReason | None]:
    """Adds a reason for each further weight whose variance has an upper bound of 0."""
    pairs = zip(reasons, variances, strict=True)
    return [reason or (None if variance.high else "annihilated") for reason, variance in pairs]
