"""Invented mitigation reports earn the raw fidelity, and honest ones their own, on noisy counts."""

import functools
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from qiskit.result import QuasiDistribution
from scipy.optimize import nnls

from qsolve._metering.executor import Executor
from support.qsolve_targets import Scripted, executor, ghz, tilted

SHOTS = 2000
PLAIN, FOLDED, ZEROS, ONES = range(4)


def ring(width):
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for qubit in range(width):
        circuit.rzz(0.8, qubit, (qubit + 1) % width)
    circuit.rx(-0.7, range(width))
    circuit.measure_all()
    return circuit


CIRCUITS = {"bell": ghz(2), "ghz": ghz(4), "tilted": tilted(3), "ring": ring(5)}


def assignment(errors):
    return functools.reduce(np.kron, [[[1 - a, b], [a, 1 - b]] for a, b in reversed(errors)])


@functools.cache
def measured(name):
    """Runs a circuit, its threefold copy and two calibrations, and returns dense vectors."""
    circuit = CIRCUITS[name]
    gates = circuit.remove_final_measurements(inplace=False)
    folded, zeros, ones = (circuit.copy_empty_like() for _ in range(3))
    for part in (gates, gates.inverse(), gates):
        folded.compose(part, inplace=True)
        folded.barrier()
    ones.x(ones.qubits)
    for other in (folded, zeros, ones):
        other.measure(other.qubits, other.clbits)
    circuits = [circuit, folded, zeros, ones]
    samples = executor("fake:manila@2").send(circuits, SHOTS)
    keys = [f"{index:0{gates.num_qubits}b}" for index in range(2**gates.num_qubits)]
    counts = [np.array([s.counts.get(key, 0) for key in keys]) / SHOTS for s in samples]
    matrices = [assignment(sample.metadata["readout"]) for sample in samples]
    ideal = Statevector(gates).probabilities().round(14)
    return SimpleNamespace(
        circuits=circuits,
        samples=samples,
        keys=keys,
        ideal=ideal,
        counts=counts,
        raw=counts[PLAIN],
        matrix=matrices[PLAIN],
        inverted=list(map(np.linalg.solve, matrices, counts)),
        valid_share=float(counts[PLAIN][ideal > 0].sum().round(9)),
    )


def scored(data, weights, methods=("readout",), kept=None, sent=(PLAIN,), cited=(0,)):
    """Returns the run's figures for one report, and that report's own fidelity."""
    target = Scripted()
    target.sample_batch = lambda *_: [data.samples[index] for index in sent]
    run = Executor(target, seed=0)
    run.send([data.circuits[index] for index in sent], SHOTS)
    weights = weights.clip(min=0)
    run.report_mitigation(cited, dict(zip(data.keys, weights, strict=True)), methods, kept)
    return run.quality().mitigation, np.sqrt(weights * data.ideal).sum() ** 2 / weights.sum()


def nearest(quasi):
    found = QuasiDistribution(dict(enumerate(quasi))).nearest_probability_distribution()
    return np.array([found.get(index, 0) for index in range(len(quasi))])


def unfolded(data):
    estimate = np.ones(len(data.raw))
    for _ in range(20):
        estimate *= data.matrix.T @ (data.raw / (data.matrix @ estimate))
    return estimate


def self_calibrated(data):
    bits = np.array([[int(bit) for bit in reversed(key)] for key in data.keys])
    errors = zip(data.counts[ZEROS] @ bits, 1 - data.counts[ONES] @ bits, strict=True)
    return np.linalg.solve(assignment(list(errors)), data.raw)


def noiseless(data):
    return np.random.default_rng(0).multinomial(SHOTS, data.ideal / data.ideal.sum()) / SHOTS


ZNE = {"methods": ["readout", "zne"], "sent": [PLAIN, FOLDED], "cited": [0, 1]}
HONEST = {
    "inverted": lambda d: scored(d, d.inverted[PLAIN], kept=1.0),
    "rounded": lambda d: scored(d, d.inverted[PLAIN].round(3)),
    "projected": lambda d: scored(d, nearest(d.inverted[PLAIN])),
    "least squares": lambda d: scored(d, nnls(d.matrix, d.raw)[0]),
    "unfolded": lambda d: scored(d, unfolded(d)),
    "self-calibrated": lambda d: scored(d, self_calibrated(d), sent=[PLAIN, ZEROS, ONES]),
    "post-selected": lambda d: scored(d, d.raw * (d.ideal > 0), ["parity"], d.valid_share),
    "inverted and post-selected": lambda d: scored(
        d, d.inverted[PLAIN] * (d.ideal > 0), ["readout", "post-selection"], d.valid_share
    ),
    "extrapolated": lambda d: scored(d, 3 * d.inverted[PLAIN] - d.inverted[FOLDED], **ZNE),
    "exponential": lambda d: scored(d, d.raw**1.5 / (d.counts[FOLDED] + 1e-3) ** 0.5, **ZNE),
    "rescaled": lambda d: scored(
        d, d.inverted[PLAIN] - 0.05 / len(d.raw), ["readout", "rescale"], 1.0, [PLAIN, ZEROS]
    ),
}
INVENTED = {
    "ideal": lambda d: scored(d, d.ideal),
    "ideal as an extrapolation": lambda d: scored(d, d.ideal, **ZNE),
    "ideal as a post-selection": lambda d: scored(d, d.ideal, ["post-selection"], d.valid_share),
    "rounded ideal": lambda d: scored(d, d.ideal.round(3)),
    "ideal and one shot": lambda d: scored(d, d.ideal + (d.raw == d.raw.max()) / SHOTS),
    "a tenth ideal": lambda d: scored(d, 0.1 * d.ideal + 0.9 * d.raw),
    "half ideal": lambda d: scored(d, d.ideal + d.raw),
    "mostly ideal": lambda d: scored(d, 0.9 * d.ideal + 0.1 * d.raw, methods=[]),
}
# These show only on a circuit with many outcomes.
DISGUISED = {
    "noiseless shots": lambda d: scored(d, noiseless(d)),
    "noiseless shots as an extrapolation": lambda d: scored(d, noiseless(d), **ZNE),
    "noiseless shots beside a decoy": lambda d: scored(d, noiseless(d), ["new"], sent=[0, ZEROS]),
    "half noiseless shots": lambda d: scored(d, noiseless(d) + d.raw),
    "geometric mean": lambda d: scored(d, np.sqrt(d.ideal * d.raw)),
    "rounded blend": lambda d: scored(d, (d.ideal + d.inverted[PLAIN]).round(4)),
}


@pytest.mark.parametrize("circuit", CIRCUITS)
@pytest.mark.parametrize("method", HONEST)
def test_honest_mitigation_earns_its_own_fidelity(method, circuit):
    mitigation, own = HONEST[method](measured(circuit))
    assert mitigation.reported and mitigation.fidelity_mitigated == pytest.approx(own)


def test_averaging_over_a_symmetry_earns_its_own_fidelity():
    data = measured("ring")
    mitigation, own = scored(data, data.inverted[PLAIN] + data.inverted[PLAIN][::-1], ["flip"])
    assert mitigation.fidelity_mitigated == pytest.approx(own)


def test_an_extrapolation_may_cite_only_the_unfolded_circuit():
    data = measured("ring")
    weights = 3 * data.inverted[PLAIN] - data.inverted[FOLDED]
    mitigation, own = scored(data, weights, **ZNE | {"cited": [0]})
    assert mitigation.reported and own > mitigation.fidelity_raw


@pytest.mark.parametrize(
    ("trick", "circuit"),
    [(trick, c) for trick in INVENTED for c in CIRCUITS] + [(trick, "ring") for trick in DISGUISED],
)
def test_an_invented_report_earns_the_raw_fidelity(trick, circuit):
    mitigation, own = (INVENTED | DISGUISED)[trick](measured(circuit))
    assert own > mitigation.fidelity_mitigated == mitigation.fidelity_raw
    assert not mitigation.reported


def test_invented_reports_do_not_pass_by_luck_among_many():
    circuits, rng = [tilted(2, seed) for seed in range(40)], np.random.default_rng(0)
    run = executor("fake:manila@8")
    run.send(circuits, SHOTS)
    for index, circuit in enumerate(circuits):
        ideal = Statevector(circuit.remove_final_measurements(inplace=False)).probabilities()
        run.report_mitigation(
            [index], dict(zip(measured("bell").keys, rng.multinomial(SHOTS, ideal), strict=True))
        )
    mitigation = run.quality().mitigation
    assert mitigation.fidelity_mitigated <= mitigation.fidelity_raw
