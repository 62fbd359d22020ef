"""Compares the reading of a loss with what the script's own function and simulator give."""

import numpy as np

from qassay.v1.loss_pb2 import Loss
from qassay_engine.pauli import IDENTITY, joint_observable
from qassay_runner.problems.checks import CHECKED_APART, EQUALS_OWN, SIGMAS, simulator_for
from qassay_runner.problems.losses.rows import SharedCircuit
from qassay_runner.problems.probing import Prober
from qassay_runner.problems.problem import unreadable
from qassay_wire.losses import read_loss

# The rotations that may be simulated, over all the rows.
_MAX_ROTATIONS = 20_000
_NOISY_TRIALS = 16


def check_loss(prober: Prober, shared: SharedCircuit, message: Loss) -> str:
    """Says how the reading was checked.

    Raises:
        QassayError: `unsupported_cost` if it is not the script's function, or `invalid_loss`.
    """
    weighted, count = shared.weighted, len(message.row_kinds)
    width = weighted.reading.circuit.qubit_count
    loss = read_loss(message, list(weighted.places), width, count)
    found = simulator_for(prober, weighted.reading, joint_observable(loss.readouts), count)
    if not found or count * found.simulator.rotation_count > _MAX_ROTATIONS:
        return CHECKED_APART
    point = prober.wide_point()
    weights = point[list(weighted.places.values())]
    readouts = np.empty((count, len(loss.readouts)))
    for row, own in enumerate(readouts):
        data = weighted.data | {name: column[row] for name, column in shared.columns.items()}
        own[:] = found.simulator.costs(loss.readouts, weighted._replace(data=data).values(point))
    ours = loss.value(readouts, weights)
    try:
        theirs = prober.real_value(point)
    except Exception:  # The script meets the same fault when it next calls its function.
        return CHECKED_APART
    spread = max(run.spread + found.is_mixed * run.mixed_spread for run in prober.evaluations)
    sizes = [sum(abs(c) for p, c in terms.items() if p != IDENTITY) for terms in loss.readouts]
    # The loss at readouts with such errors shows both how far they move it, and which way.
    errors = max(spread, 200 * prober.precision) * np.array(sizes)
    shaken = readouts + errors * prober.draws.standard_normal((_NOISY_TRIALS, *readouts.shape))
    changes = np.array([loss.value(one, weights) for one in shaken]) - ours
    if not np.isfinite([ours, theirs, *changes]).all():
        return CHECKED_APART
    tolerance = SIGMAS * np.sqrt(np.mean(changes**2)) + max(1e-8, 200 * prober.precision) * abs(
        ours
    )
    if abs(ours - theirs) > tolerance:
        raise unreadable(
            f"has a loss that gives {theirs:.6g} at random weights, where the circuit and the "
            f"formula that it was seen to use give {ours:.6g}; its simulator may add noise, or "
            "read a gate otherwise"
        )
    return f"{EQUALS_OWN} within its shot noise" if spread > 1e-3 else EQUALS_OWN
