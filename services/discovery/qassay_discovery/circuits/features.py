"""Describes a circuit's structure, for conjectures' predicates and evaluators' guardrails."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from qassay_engine.circuit import Circuit, Gate
from qassay_engine.counting.prices import depth, two_qubit_gates

_NAMED_ENTANGLERS = {"cx", "cy", "cz", "iswap", "swap"}


def circuit_features(circuit: Circuit, n_layers: int) -> dict[str, Any]:
    """Returns the features as JSON data. A gate's bond is its first two qubits, sorted."""
    n, m = circuit.qubit_count, len(circuit.parameters)
    axes = Counter(_axis(gate) for gate in circuit.gates if is_parameterized(gate))
    wide = [gate for gate in circuit.gates if len(gate.all_qubits) > 1]
    # Gates in a row on one bond are one interaction, such as CX, RZ, CX.
    bonds = [(a, b) for (a, b), _ in groupby(sorted(gate.all_qubits[:2]) for gate in wide)]
    price = two_qubit_gates(circuit.gates)
    return {
        "n_qubits": n,
        "n_layers": n_layers,
        "n_params": m,
        "parametric_gates": axes.total(),
        "params_per_qubit": m / max(n, 1),
        "params_per_layer": m / n_layers,
        "two_qubit_gates": price,
        "two_qubit_gates_per_layer": price / n_layers,
        "two_qubit_depth": depth(circuit.gates, one_qubit_duration=0),
        "rotation_axis_counts": dict(sorted(axes.items())),
        "rotation_axes": "".join(sorted(axis for axis in axes if len(axis) == 1)),
        "entangler": _entangler(wide),
        "distinct_bonds": len(set(bonds)),
        "connectivity_fraction": len(set(bonds)) / max(n * (n - 1) // 2, 1),
        "entangler_pattern": _pattern(bonds, n),
    }


def is_parameterized(gate: Gate) -> bool:
    return any(angle.variable is not None for angle in gate.angles)


def _axis(gate: Gate) -> str:
    """Returns `Y` for RY, `ZZ` for RZZ, `Z` for P, and `CZ` for CRZ or CP."""
    base = gate.label.lstrip("C")
    controls = gate.label.removesuffix(base)
    return controls + ("Z" if base == "P" else base.removeprefix("R") or "XY")


def _entangler(wide: Sequence[Gate]) -> str:
    names = {gate.label.lower() for gate in wide if not is_parameterized(gate)}
    kinds = {name if name in _NAMED_ENTANGLERS else "other" for name in names}
    return "mixed" if len(kinds) > 1 else min(kinds, default="none")


def _pattern(bonds: list[tuple[int, int]], n: int) -> str:
    distinct = set(bonds)
    if not distinct:
        return "none"
    if n > 2 and len(distinct) == n * (n - 1) // 2:
        return "all_to_all"
    if distant := {(a, b) for a, b in distinct if b - a > 1}:
        return "ring" if distant == {(0, n - 1)} else "long_range"
    chain = [(q, q + 1) for q in range(n - 1)]
    if bonds[: n - 1] == chain[: len(bonds)]:
        return "ladder"
    return "brick" if bonds[: n // 2] == chain[::2] else "nearest_neighbor"
