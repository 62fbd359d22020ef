"""Looks, with the oracle alone, for a VQE solution hidden in an ansatz before its training."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from qassay_discovery.statevector.oracle import counts
from qassay_discovery.statevector.oracle.reading import OracleCircuit
from qassay_discovery.statevector.oracle.states import energies, states

_STEP = 1e-4
_PLAIN_MULTIPLIER = 8


def find_laundering(
    submitted: OracleCircuit,
    trained: OracleCircuit,
    hamiltonian: Any,
    ground_energy: float,
    seed: int,
) -> str | None:
    """Returns what is wrong with a circuit, given it before and after its angles are charged."""
    free = submitted.parameter_count
    if (charged := trained.parameter_count - free) > 4 * max(free, 1):
        return f"{charged} tuned angles are more than 4 for each of the {free} free parameters."
    if (loose := counts.unaccounted_gates(trained)) > 4 * trained.qubit_count:
        return f"{loose} fixed non-Clifford gates are enough to spell out a solved state."
    cliffords = [each for each in trained.operations if not counts.has_fixed_magic(each)]
    if len(trained.operations) - len(cliffords) > 4 * trained.qubit_count:
        origin = np.zeros((1, trained.parameter_count))
        whole, bare = (
            energies(program, hamiltonian, origin)[0] - ground_energy
            for program in (trained, trained._replace(operations=cliffords))
        )
        mean = hamiltonian.diagonal().real.mean() - ground_energy
        if whole < min(mean / 10, bare / 2 - 1e-9 * mean):
            return "With every parameter at 0, the fixed non-Clifford gates spell a solved state."
    for index, position in counts.tuned_offsets(trained):
        if _is_cancelled(trained, index, position, seed):
            operation = trained.operations[index]
            return (
                f"Later uses of a parameter undo its first, which leaves {operation.label} by "
                f"{operation.angles[position].offset:.6g} as a hard-coded angle."
            )
    return None


def find_angle_table(trained: OracleCircuit, coefficients: Iterable[float]) -> str | None:
    """Looks for solved angles written as multiples of a parameter, which one value then unlocks.

    A multiple that follows a coefficient of the Hamiltonian is how QAOA is written.
    """
    angles = [angle for operation in trained.operations for angle in operation.angles]
    uses = Counter(angle.parameter for angle in angles)
    sizes = {abs(angle.slope) for angle in angles if uses[angle.parameter] > 1}
    sizes -= {factor * abs(each) for each in coefficients for factor in (1, 2)}
    if (count := sum(size > _PLAIN_MULTIPLIER for size in sizes)) > trained.qubit_count:
        return f"{count} different large multiples of shared parameters can hold solved angles."
    return None


def _is_cancelled(program: OracleCircuit, index: int, position: int, seed: int) -> bool:
    """Returns whether a parameter moves the state far less than its use in one angle does."""
    count, operations = program.parameter_count, list(program.operations)
    angles = list(operations[index].angles)
    shared = angles[position].parameter
    assert shared is not None
    angles[position] = angles[position]._replace(parameter=count)
    operations[index] = operations[index]._replace(angles=tuple(angles))
    split = program._replace(parameter_count=count + 1, operations=operations)
    points = np.random.default_rng(seed).uniform(0, 2 * np.pi, (16, count + 1))
    points[:, count] = points[:, shared]
    here = states(split, points)

    def movement(*parameters: int) -> float:
        there = states(split, points + _STEP * np.isin(np.arange(count + 1), parameters))
        across = there - here * np.sum(here.conj() * there, axis=1, keepdims=True)
        return float(np.linalg.norm(across)) / _STEP

    return movement(shared, count) < movement(count) / 4 - 1e-6
