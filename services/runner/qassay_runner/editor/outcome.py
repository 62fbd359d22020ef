"""Turns a simulator's arrays into the `Simulation` message that the editor shows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from qassay.v1.editor_pb2 import Simulation

MAX_STATE_QUBITS = 16

_LEAST_PROBABILITY = 1e-10
_MOST_PROBABILITIES = 2**MAX_STATE_QUBITS


class SimulatedState(NamedTuple):
    """A circuit just before its final measurements. An index in binary is its bit string.

    Attributes:
        state: The amplitudes, which are not needed beyond `MAX_STATE_QUBITS`.
        probabilities: Those of each index.
        bloch: The expectations of X, Y and Z on each qubit.
        counts: What the shots measured, or None if the circuit measures nothing.
        averaged: How many shots those are means of, or 0 if the state is always the same.
    """

    state: Any
    probabilities: Any
    bloch: Any
    counts: Mapping[str, int] | None
    averaged: int


def describe_outcome(
    outcome: SimulatedState, shots: int, generator: np.random.Generator
) -> Simulation:
    """Returns all but the time and the metrics. `generator` samples an unmeasured circuit."""
    width, probabilities = len(outcome.bloch), np.asarray(outcome.probabilities)
    if not abs(probabilities.sum() - 1) < 1e-6:
        raise ValueError("The state is not normalized. Check that angles and matrices are finite.")
    result = Simulation(shot_count=shots, measurements=outcome.counts)
    if outcome.counts is None:
        drawn = generator.multinomial(shots, probabilities / probabilities.sum())
        result.measurements.update(_by_bit_string(drawn, np.flatnonzero(drawn), width))
    shown = np.flatnonzero(probabilities > _LEAST_PROBABILITY)
    if len(shown) > _MOST_PROBABILITIES:
        result.notes.append(
            f"`probabilities` holds the largest {_MOST_PROBABILITIES:,} of {len(shown):,}."
        )
        shown = np.argpartition(probabilities, -_MOST_PROBABILITIES)[-_MOST_PROBABILITIES:]
    result.probabilities.update(_by_bit_string(probabilities, shown, width))
    if width > MAX_STATE_QUBITS:
        result.notes.append(f"`state_vector` is left out beyond {MAX_STATE_QUBITS} qubits.")
    else:
        for amplitude in np.asarray(outcome.state).tolist():
            result.state_vector.add(re=amplitude.real, im=amplitude.imag)
    for x, y, z in outcome.bloch:
        result.bloch_coords.add(x=x, y=y, z=z)
    if outcome.averaged:
        result.notes.append(
            "The state may differ between shots. `state_vector` is that of one, and "
            f"`probabilities` and `bloch_coords` are means over {outcome.averaged:,}."
        )
    return result


def _by_bit_string(values: Any, indices: Any, width: int) -> dict[str, Any]:
    keys = (f"{index:0{width}b}" for index in indices.tolist())
    return dict(zip(keys, values[indices].tolist(), strict=True))
