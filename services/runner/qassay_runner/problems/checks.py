"""What the readings of a mean and of a loss share, in how they are checked and qualified."""

import math
from typing import NamedTuple

from qassay_engine.circuit import CHANNEL
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_engine.pauli import PauliSum
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import CircuitRun
from qassay_runner.problems.probing import Prober
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.problems.vectors import DensitySimulator, PlainSimulator
from qassay_wire.noise_models import ErrorModel
from qassay_wire.noisy_circuits import noisy_circuit, union_of
from qassay_wire.operations import read_operations

CHECKED_APART = "its gates and its readouts were checked apart, at random values"
EQUALS_OWN = "it equals the script's own function at random weights"
SIGMAS = 6

_MAX_CHECK_WORK = 1 << 25
_MAX_CHECK_QUBITS = 20


class CheckSimulation(NamedTuple):
    """A simulator of a reading, and whether its state or the script's is mixed."""

    simulator: PlainSimulator
    is_mixed: bool


def simulator_for(
    prober: Prober, reading: CircuitReading, measured: PauliSum, run_count: int = 1
) -> CheckSimulation | None:
    """Returns how to simulate a reading, unless it or the script's own run is slow or random."""
    runs = prober.evaluations
    if any((r.is_costly and not r.noise) or r.qubit_count > _MAX_CHECK_QUBITS for r in runs):
        return None
    if reading.noise or any(run.caveat for run in runs):
        return None
    try:
        errors = ErrorModel(reading.circuit.noise_model)
        found = noisy_circuit(read_operations(reading.circuit), errors, union_of(measured))
        lowered = lower(found.circuit, [CHANNEL])
    except QassayError:  # Every analysis refuses this circuit, and names the gate.
        return None
    has_channels = any(gate.name == CHANNEL for gate in found.circuit.gates)
    simulator = (DensitySimulator if has_channels else PlainSimulator)(lowered)
    is_mixed = bool(has_channels or found.measurement or any(run.noise for run in runs))
    if run_count * simulator.work > _MAX_CHECK_WORK:
        return None
    if is_mixed and any(run.mixed_spread == 1 for run in runs):
        return None
    return CheckSimulation(simulator, is_mixed)


def add_premises(prober: Prober, run: CircuitRun, problem: ScriptProblem) -> None:
    """Says if the circuit's gates are random, or the optimizer keeps its weights within bounds."""
    if run.is_random:
        problem.premises.append("for one draw of the circuit's random gates")
    low, high = prober.objective.bounds
    # Bounds of about a turn, as [-π, π] and [0, π] are, leave the usual draws a fair picture.
    if math.isfinite(high - low) and not 3 <= high - low <= 13:
        problem.premises.append(f"though the script keeps its weights from {low:.4g} to {high:.4g}")
        problem.assumptions.append(
            "The script's bounds do not set where its weights are drawn. To draw them there, give "
            f"--init={low:.4g}..{high:.4g}."
        )
