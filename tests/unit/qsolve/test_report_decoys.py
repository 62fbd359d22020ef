"""Other circuits and the names of methods earn a report only what those circuits' counts give."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qsolve._circuits.shapes import Floats
from qsolve._metering.executor import Executor
from qsolve._results import Mitigation
from support.qsolve_targets import Scripted, executor, invert_readout

SHOTS, WIDTH = 4000, 4
KEYS = [f"{index:0{WIDTH}b}" for index in range(2**WIDTH)]


def one_answer() -> QuantumCircuit:
    """Returns a circuit that always gives 1111."""
    circuit = QuantumCircuit(WIDTH)
    circuit.x(0)
    for qubit in range(1, WIDTH):
        circuit.cx(0, qubit)
    for _ in range(4):
        circuit.barrier()
        circuit.cz(1, 2)
    return circuit


def hopping() -> QuantumCircuit:
    """Returns a circuit that spreads a single 1 unevenly over the qubits."""
    circuit = QuantumCircuit(WIDTH)
    circuit.x(0)
    for qubit in range(1, WIDTH):
        circuit.cry(2.3 - 0.3 * qubit, qubit - 1, qubit)
        circuit.cx(qubit, qubit - 1)
    return circuit


def joined(*parts: QuantumCircuit) -> QuantumCircuit:
    circuit = QuantumCircuit(parts[0].num_qubits)
    for part in parts:
        circuit.compose(part, inplace=True)
        circuit.barrier()
    return circuit


def flips(width: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.x(range(width))
    return circuit


class Experiment:
    """One noisy run of a circuit, which is named "plain", and of others that could go with it."""

    def __init__(self, gates: QuantumCircuit, target: str) -> None:
        unrelated = QuantumCircuit(WIDTH)
        unrelated.ry(0.4, range(WIDTH))
        unrelated.cx(2, 3)
        parts = {
            "plain": gates,
            "one qubit": flips(1),
            "unrelated": unrelated,
            "zeros": QuantumCircuit(WIDTH),
            "ones": flips(WIDTH),
            "folded": joined(gates, gates.inverse(), gates),
            "mirror": joined(gates, gates.inverse()),
            "flipped": joined(gates, flips(WIDTH)),
            "very noisy": joined(*[gates, gates.inverse()] * 4),
        }
        self.circuits = {name: part.measure_all(inplace=False) for name, part in parts.items()}
        samples = executor(target).send(list(self.circuits.values()), SHOTS)
        self.samples = dict(zip(parts, samples, strict=True))
        self.ideal = Statevector(gates).probabilities().round(14)
        self.noiseless = np.random.default_rng(1).multinomial(SHOTS, self.ideal) / SHOTS
        counts = self.samples["plain"].counts
        self.valid_share = sum(counts.get(KEYS[i], 0) for i in np.flatnonzero(self.ideal)) / SHOTS

    def inverted(self, name: str = "plain") -> Floats:
        weights = invert_readout(self.samples[name])
        return np.array([weights.get(key, 0.0) for key in KEYS])

    def score(
        self,
        weights: Floats,
        others: Sequence[str] = (),
        cited: Sequence[int] = (0,),
        method: str = "zne",
        kept: float | None = None,
    ) -> Mitigation:
        names, target = ["plain", *others], Scripted()
        target.sample_batch = lambda *_: [self.samples[name] for name in names]
        run = Executor(target, seed=0)
        run.send([self.circuits[name] for name in names], SHOTS)
        report = dict(zip(KEYS, weights.clip(min=0), strict=True))
        run.report_mitigation(cited, report, [method], kept)
        return run.quality().mitigation


@functools.cache
def experiment(build: Callable[[], QuantumCircuit], target: str = "fake:manila@3") -> Experiment:
    return Experiment(build(), target)


def earns_raw(mitigation: Mitigation) -> bool:
    return not mitigation.reported and mitigation.fidelity_mitigated == mitigation.fidelity_raw


@pytest.mark.parametrize("build", [one_answer, hopping])
@pytest.mark.parametrize(
    "decoys",
    [["one qubit"], ["unrelated"], ["zeros", "ones"], ["folded"], ["mirror"], ["very noisy"]],
    ids=" and ".join,
)
def test_a_decoy_does_not_support_noiseless_shots(
    build: Callable[[], QuantumCircuit], decoys: list[str]
) -> None:
    data = experiment(build)
    assert earns_raw(data.score(data.noiseless, decoys))


@pytest.mark.parametrize("build", [one_answer, hopping])
def test_citing_a_folded_copy_does_not_support_noiseless_shots(
    build: Callable[[], QuantumCircuit],
) -> None:
    data = experiment(build)
    assert earns_raw(data.score(data.noiseless, ["folded"], cited=[0, 1]))


@pytest.mark.parametrize("cited", [[0], [0, 1]])
def test_preparing_the_answer_directly_is_no_copy_of_the_circuit(cited: list[int]) -> None:
    data = experiment(one_answer)
    assert earns_raw(data.score(data.inverted("ones"), ["ones"], cited))


def test_a_true_kept_supports_the_shots_kept_and_no_others() -> None:
    data = experiment(hopping)
    score = functools.partial(data.score, method="post-selection", kept=data.valid_share)
    assert score((data.inverted() * (data.ideal > 0)).round(3)).reported
    assert earns_raw(score(data.noiseless))


@pytest.mark.parametrize("method", ["post-selection", "zne", "a new method"])
def test_one_outcome_needs_a_true_kept_whatever_the_method_is_called(method: str) -> None:
    data = experiment(one_answer)
    assert data.score(data.ideal, method=method, kept=data.valid_share).fidelity_mitigated == 1
    assert earns_raw(data.score(data.ideal, method=method))
    assert earns_raw(data.score(data.ideal, ["one qubit"], method=method, kept=0.99))


def test_a_token_rescale_does_not_hide_a_post_selection() -> None:
    data = experiment(hopping)
    mitigation = data.score((data.inverted() - 1e-4) * (data.ideal > 0), ["one qubit"])
    assert mitigation.postselection_rate == pytest.approx(data.valid_share)


def test_other_circuits_do_not_hide_a_blend() -> None:
    data = experiment(one_answer)
    counts = np.array([data.samples["plain"].counts.get(key, 0) for key in KEYS]) / SHOTS
    assert earns_raw(data.score(counts + 0.3 * data.ideal, ["flipped", "folded"]))


@pytest.mark.parametrize("target", ["fake:manila", "fake:manila@3"])
@pytest.mark.parametrize("build", [one_answer, hopping])
def test_dropping_weights_under_one_percent_keeps_its_score(
    build: Callable[[], QuantumCircuit], target: str
) -> None:
    data = experiment(build, target)
    weights = data.inverted() * (data.inverted() >= 0.01)
    own = np.sqrt(weights * data.ideal).sum() ** 2 / weights.sum()
    assert data.score(weights, method="threshold").fidelity_mitigated == pytest.approx(own)


@pytest.mark.parametrize(("wrong", "earned"), [(8, 1.0), (40, 0.92)])
def test_one_outcome_may_be_all_that_is_left_above_one_percent(wrong: int, earned: float) -> None:
    run = Executor(Scripted({"1111": 1000 - 2 * wrong, "0111": wrong, "1110": wrong}), seed=0)
    run.send([one_answer().measure_all(inplace=False)], 1000)
    run.report_mitigation([0], {"1111": 1}, ["threshold"])
    assert run.quality().mitigation.fidelity_mitigated == pytest.approx(earned)


@pytest.mark.parametrize("build", [one_answer, hopping])
def test_averaging_with_a_flipped_copy_keeps_its_score(build: Callable[[], QuantumCircuit]) -> None:
    data = experiment(build)
    assert data.score(data.inverted() + data.inverted("flipped")[::-1], ["flipped"]).reported


def test_a_rescale_is_supported_by_the_circuit_that_measured_its_strength() -> None:
    data, flat = experiment(hopping), 0.5**WIDTH
    survival = np.sqrt((data.inverted("mirror")[0] - flat) / (1 - flat))
    weights = (data.inverted() - (1 - survival) * flat).round(3)
    assert data.score(weights, ["mirror"]).reported
    assert earns_raw(data.score(weights, ["one qubit"]))
