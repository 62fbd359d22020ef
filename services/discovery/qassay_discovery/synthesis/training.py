"""Trains a circuit's free parameters towards a target's columns."""

from dataclasses import replace

import numpy as np

from qassay_engine.arrays import Complexes, Floats
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.lowering import lower
from qassay_engine.training.loss import Loss, Training

_NEAR = 0.02  # A start with a larger infidelity is in another minimum.
_MOST_REFINED = 3
_STRICT = 2e-4  # An infidelity that Adam alone cannot be relied on to reach.
_EXACT = 1e-13
_SCALE = 1e-9  # L-BFGS judges progress against the loss or 1, whichever is larger.


def infidelity_loss(circuit: Circuit, columns: Complexes) -> Loss:
    """Returns the infidelity between a circuit's first columns and these.

    For a whole unitary, the circuit acts on one half of n Bell pairs. The state's amplitudes are
    then its matrix's entries, so the kernels for states serve gates too.
    """
    width, count = circuit.qubit_count, columns.shape[1]
    partners = range(width, width + count.bit_length() - 1)
    pairs = [gate for q in partners for gate in (Gate("h", (q,)), Gate("cx", (q, q - width)))]
    paired = replace(circuit, qubit_count=partners.stop, gates=(*pairs, *circuit.gates))
    return Loss.infidelity(lower(paired), columns.T.ravel() / np.sqrt(count))


def refine(loss: Loss, training: Training, allowed: float, steps: int) -> None:
    """Under a strict threshold, carries the best starts on by L-BFGS until one is a hit.

    Adam circles a minimum, and a circuit that is exact must not miss by that. A hit is carried on
    too, so that its angles give the target to rounding. `training` is changed in place.

    Args:
        allowed: The largest infidelity of a hit.
    """
    if allowed > _STRICT:
        return
    losses = training.curves[:, -1]

    def scaled(point: Floats) -> tuple[float, Floats]:
        (value,), (gradient,) = loss.gradients(point[None])
        return value / _SCALE, gradient / _SCALE

    for restart in np.argsort(losses, kind="stable")[:_MOST_REFINED]:
        if training.loss <= _EXACT or losses[restart] > _NEAR:
            return
        from scipy.optimize import minimize  # Slow to import, and many scores do without it.

        options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 30, "ftol": 1e-7}
        start = training.points[restart]
        found = minimize(scaled, start, jac=True, method="L-BFGS-B", options=options).x
        if (reached := loss.gradients(found[None])[0][0]) < losses[restart]:
            losses[restart], training.points[restart] = reached, found
        if training.loss <= allowed:
            return
