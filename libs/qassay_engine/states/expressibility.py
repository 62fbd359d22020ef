"""Expressibility, after Sim, Johnson and Aspuru-Guzik, Adv. Quantum Technol. 2, 1900070 (2019)."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats, Integers
from qassay_engine.draws import draw_parameters, side_generator
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.resources import Resources
from qassay_engine.states.width import counted_qubits
from qassay_engine.statevector.batches import Batches
from qassay_engine.statevector.limits import require_width
from qassay_engine.statevector.simulator import AnyWorkspace, Simulator
from qassay_engine.symmetry.amplitudes import Amplitudes
from qassay_engine.symmetry.conserved import circuit_sector
from qassay_engine.symmetry.sectors import Register, dimension_of

_RESAMPLE_COUNT = 500
_SMOOTHING = 1e-10


class Expressibility(NamedTuple):
    """The divergence in nats, its 95% interval, and the bin masses that it compares.

    Attributes:
        sector, dimension: What the circuit keeps fixed, and the dimension that this leaves. The
            Haar-random states are drawn there.
        whole_divergence: The divergence from Haar-random states of all the counted qubits.
    """

    divergence: float
    interval: tuple[float, float]
    idle_divergence: float
    edges: Floats
    observed: Floats
    haar: Floats
    qubit_count: int
    sector: dict[str, float]
    dimension: int
    whole_divergence: float
    warnings: list[str]


def sample_fidelities(
    lowered: LoweredCircuit, pair_count: int, seed: int, resources: Resources
) -> Floats:
    """Returns the squared overlap between the states of draws 2k and 2k + 1, for each k.

    The two share their data inputs, so that only the weights tell them apart.
    """
    circuit = lowered.circuit
    reduced = ReducedCircuit(lowered.prepared, lowered.rotations)
    table_bytes = 16 * pair_count * len(circuit.parameters)
    batches = Batches([reduced], circuit.expressions.variable_count, table_bytes, resources)
    simulator = Simulator(circuit, reduced, {})
    points = draw_parameters(circuit, 2 * pair_count, "uniform", seed)
    points[1::2, circuit.weight_count :] = points[::2, circuit.weight_count :]
    fidelities = np.empty(pair_count)

    def overlap(work: AnyWorkspace, rows: slice) -> None:
        first, second = (circuit.expressions.evaluate(points[k::2][rows]) for k in (0, 1))
        fidelities[rows] = simulator.fidelities(work, first, second)

    batches.run(overlap, pair_count, "Comparing states")
    return np.clip(fidelities, 0, 1)


def analyze_expressibility(
    lowered: LoweredCircuit, pair_count: int, bin_count: int, seed: int, resources: Resources
) -> Expressibility:
    """Compares the histogram of random pairs' fidelities with that of Haar-random states.

    Raises:
        QassayError: `too_many_qubits` or `out_of_memory`.
    """
    qubits, warnings = counted_qubits(lowered)
    subject = "Expressibility needs whole states. This circuit uses"
    require_width(resources, len(qubits), subject, "Try a narrower one.")
    fidelities = sample_fidelities(lowered, pair_count, seed, resources)
    counts, edges = np.histogram(fidelities, bin_count, (0, 1))
    observed = counts / pair_count
    sector, dimension = _find_sector(lowered, Register(tuple(qubits)), resources, warnings)
    log_haar = _log_haar_masses(dimension, edges)

    def divergence(bin_counts: Integers, log_masses: Floats = log_haar) -> Floats:
        masses = bin_counts[..., counts > 0] / pair_count
        logs = np.log(masses + _SMOOTHING) - log_masses[counts > 0]
        return np.asarray((masses * logs).sum(axis=-1))

    resampled = side_generator(seed, 0).multinomial(pair_count, observed, _RESAMPLE_COUNT)
    value = float(divergence(counts))
    least, middle, most = np.quantile(divergence(resampled), [0.025, 0.5, 0.975]).tolist()
    # A histogram's divergence is biased upwards, and a resample's is as far above it again. So the
    # low end takes that bias off, and the high end leaves it in, as the value does.
    low = max(value - (most - min(value, middle)), min(value, 0.0))
    high = value + (max(middle, value) - least)
    haar = np.exp(log_haar)
    if haar[0] > 0.99:
        warnings.append(
            f"In {dimension:,} dimensions over 99% of Haar-random pairs fall in the first bin, so "
            "a divergence near 0 shows only that the states are nearly orthogonal."
        )
    return Expressibility(
        value,
        (low, high),
        float(-log_haar[-1]),
        edges,
        observed,
        haar,
        len(qubits),
        sector,
        dimension,
        float(divergence(counts, _log_haar_masses(2 ** len(qubits), edges))),
        warnings,
    )


def _find_sector(
    lowered: LoweredCircuit, register: Register, resources: Resources, warnings: list[str]
) -> tuple[dict[str, float], int]:
    """Returns what the circuit keeps fixed and the dimension left, and adds to the warnings."""
    states = Amplitudes(lowered, register)
    if states.is_constant:
        return {}, 2**register.width
    resources.progress(1.0, "Finding what the ansatz conserves")
    if obstacle := states.obstacle(resources.memory_bytes):
        warnings.append(f"What the ansatz conserves was not looked for, because {obstacle}.")
    elif len(probes := states.probes()):
        sector = circuit_sector(probes, register)
        # A circuit that makes one state is the least expressive, and must not look the most.
        if sector and (dimension := dimension_of(sector, register.width)) > 1:
            return {quantity.name: value for quantity, value in sector}, dimension
    return {}, 2**register.width


def _log_haar_masses(dimension: int, edges: Floats) -> Floats:
    """Returns the logarithm of the share of Haar-random pairs in each bin."""
    with np.errstate(divide="ignore"):
        log_tails = (dimension - 1) * np.log1p(-edges)  # log P(fidelity > edge)
    return np.asarray(log_tails[:-1] + np.log(-np.expm1(np.diff(log_tails))))
