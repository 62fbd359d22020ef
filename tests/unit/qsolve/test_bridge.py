"""The backend, sampler and estimator, against Qiskit's reference primitives and closed forms."""

import subprocess
import sys

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.primitives import (
    BackendEstimatorV2,
    BackendSamplerV2,
    BaseEstimatorV2,
    BaseSamplerV2,
    BitArray,
    StatevectorEstimator,
    StatevectorSampler,
)
from qiskit.providers import BackendV2, JobStatus
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator

from qsolve import QuantumNotAllowed, WorkflowError
from qsolve._metering.executor import Executor
from qsolve.bridge import QsolveBackend, QsolveEstimator, QsolveSampler
from support.qsolve_targets import Scripted, executor, ghz, tilted


def two_registers():
    circuit = QuantumCircuit(
        QuantumRegister(3), ClassicalRegister(1, "a"), ClassicalRegister(2, "b")
    )
    circuit.h([0, 2])
    circuit.cx(0, 1)
    circuit.measure(range(3), range(3))
    return circuit


def bell():
    return ghz(2).remove_final_measurements(inplace=False)


def test_the_bridge_loads_without_aer():
    code = "import sys, qsolve.bridge, qsolve.metering; sys.exit('qiskit_aer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_backend_is_all_to_all_and_as_wide_as_the_target():
    backend = QsolveBackend(executor())
    assert isinstance(backend, BackendV2)
    assert (backend.name, backend.num_qubits, backend.max_circuits) == ("qsolve-aer-cpu", 26, None)
    assert backend.coupling_map is None
    assert {"id", "sxdg", "ch", "ryy", "ecr", "ccx", "measure"} <= set(backend.operation_names)
    assert backend.run(transpile(ghz(3), backend)).result().get_counts().keys() == {"000", "111"}


def test_the_backend_splits_counts_by_register_and_seeds_circuit_k_with_k_more():
    circuit = two_registers()
    job = QsolveBackend(executor()).run([circuit] * 2, seed_simulator=np.int64(40), memory=True)
    assert job.status() is JobStatus.DONE
    for k, experiment in enumerate(job.result().results):
        expected = AerSimulator().run(circuit, shots=1024, seed_simulator=40 + k).result()
        assert job.result().get_counts(k) == expected.get_counts()
        assert experiment.header["metadata"]["dispatch"] == k


@pytest.mark.parametrize(
    "use",
    [
        lambda run: QsolveBackend(run).run(ghz(1)),
        lambda run: QsolveSampler(run).run([ghz(1)]),
        lambda run: QsolveEstimator(run).run([(bell(), "ZZ")]),
        lambda run: QsolveEstimator(run).run([(bell(), "II")]),
    ],
)
def test_run_itself_raises_outside_the_quantum_method(use):
    run = executor()
    run.open_to("exact", False)
    with pytest.raises(QuantumNotAllowed):
        use(run)


def test_the_sampler_sends_one_batch_for_each_shot_count_in_order_of_appearance():
    target = Scripted()
    sampler = QsolveSampler(Executor(target, seed=0))
    assert isinstance(sampler, BaseSamplerV2)
    results = sampler.run([(ghz(1), None, 7), ghz(2), (ghz(3), None, 7)], shots=5).result()
    sampler.run([ghz(4)])
    sent = [([c.num_qubits for c in circuits], shots) for circuits, shots, _ in target.batches]
    assert sent == [([1, 3], 7), ([2], 5), ([4], 1024)]
    assert [r.metadata["qsolve"] for r in results] == [[{"dispatch": i}] for i in (0, 2, 1)]
    assert [r.metadata["shots"] for r in results] == [7, 5, 7]


def test_a_sweep_has_the_shape_and_bits_of_qiskits_own_sampler():
    a, b = Parameter("a"), Parameter("b")
    circuit = QuantumCircuit(11, metadata={"tag": 1})
    circuit.rx(a, 0)
    circuit.rx(b, 9)
    circuit.measure_all()
    pub = (circuit, np.pi * np.array([[[0, 0], [0, 1], [1, 0]], [[1, 1], [0, 1], [0, 0]]]), 3)
    (result,) = QsolveSampler(executor()).run([pub]).result()
    (expected,) = StatevectorSampler().run([pub]).result()
    assert result.data.meas == expected.data.meas
    assert result.data.meas.get_counts((0, 1)) == {"01000000000": 3}
    assert result.metadata["circuit_metadata"] == {"tag": 1}
    assert [entry["dispatch"] for entry in result.metadata["qsolve"]] == list(range(6))


def test_registers_stay_correlated_shot_by_shot_and_count_as_qiskit_does():
    (result,) = QsolveSampler(executor()).run([two_registers()]).result()
    assert result.join_data().get_counts().keys() == {"000", "011", "100", "111"}
    for bits in (result.data.a, result.data.b):
        plain = BitArray(bits.array, bits.num_bits)
        assert bits.get_counts() == plain.get_counts()
        assert bits.get_int_counts() == plain.get_int_counts()


def test_surplus_shots_are_dropped_at_random_and_too_few_are_an_error():
    def counts(shots):
        sampler = QsolveSampler(Executor(Scripted({"0": 500, "1": 500}), seed=0))
        return sampler.run([ghz(1)], shots=shots).result()[0].data.meas.get_counts()

    assert counts(200) == counts(200)
    assert sum(counts(200).values()) == 200
    assert 70 < counts(200)["1"] < 130
    with pytest.raises(ValueError, match="1000 shots of the 1001"):
        counts(1001)


def test_the_estimator_broadcasts_as_qiskits_own_and_agrees_within_its_errors():
    circuit = efficient_su2(3, reps=1)
    values = np.random.default_rng(1).uniform(-2, 2, (3, circuit.num_parameters))
    observables = [[SparsePauliOp(["XYZ", "IYI", "III", "ZZI"], [1, -2, 0.5, 1])], ["YIX"]]
    (expected,) = StatevectorEstimator().run([(circuit, observables, values)]).result()
    estimator = QsolveEstimator(executor())
    assert isinstance(estimator, BaseEstimatorV2)
    (result,) = estimator.run([(circuit.measure_all(inplace=False), observables, values)]).result()
    assert result.data.evs.shape == result.data.stds.shape == (2, 3)
    assert (abs(result.data.evs - expected.data.evs) < 4 * result.data.stds).all()
    for (row, column), std in np.ndenumerate(result.data.stds):
        state = Statevector(circuit.assign_parameters(values[column]))
        groups = [[["XYZ", "IYI"], [1, -2]], [["ZZI"]]] if row == 0 else [[["YIX"]]]
        operators = [SparsePauliOp(*group) for group in groups]
        variance = sum(
            state.expectation_value(o @ o) - state.expectation_value(o) ** 2 for o in operators
        )
        assert std == pytest.approx(variance.real**0.5 / 64, rel=0.03)
    assert result.metadata["target_precision"] == 1 / 64


def test_the_estimator_groups_first_fit_and_takes_its_shots_from_the_precision():
    target = Scripted()
    estimator = QsolveEstimator(Executor(target, seed=0))
    observable = SparsePauliOp(["ZI", "XI", "IX", "IZ", "II"])
    results = estimator.run(
        [(bell(), observable), (bell(), "ZZ", None, 0.3)], precision=0.5
    ).result()
    estimator.run([(bell(), "ZZ")])
    assert [(len(c), shots) for c, shots, _ in target.batches] == [(2, 4), (1, 12), (1, 4096)]
    turned = [[c.find_bit(i.qubits[0]).index for i in c.data[2:-2]] for c in target.batches[0][0]]
    # Qiskit hands over the terms with Z first, so both of those fit the first group.
    assert turned == [[], [0, 1]]
    assert results[0].metadata["qsolve"] == [{"dispatch": 0}, {"dispatch": 1}]
    with pytest.raises(ValueError, match="above 0"):
        estimator.run([(bell(), "ZZ")], precision=0)
    with pytest.raises(WorkflowError, match=r"precision of 0\.001 .* Use 0\.0032 or more"):
        estimator.run([(bell(), "ZZ")], precision=0.001)


def test_stds_include_the_covariance_of_terms_that_share_their_shots():
    estimator = QsolveEstimator(Executor(Scripted({"00": 75, "11": 25}), seed=0))
    (result,) = estimator.run([(bell(), {"ZI": 2, "IZ": 1, "II": 4})], precision=0.1).result()
    assert result.data.evs == pytest.approx(5.5)
    assert result.data.stds == pytest.approx((9 * 0.75 / 100) ** 0.5)
    assert result.metadata["stds_with_covariance"] == pytest.approx((9 * 0.75 / 100) ** 0.5)


def test_the_three_objects_share_one_run_of_seeds():
    run, circuit = executor(seed=20), tilted(2)
    QsolveBackend(run).run(circuit)
    QsolveEstimator(run).run([(circuit, "XX")])
    counts = QsolveSampler(run).run([circuit]).result()[0].data.meas.get_counts()
    expected = AerSimulator().run(circuit, seed_simulator=22).result().get_counts()
    assert list(counts.items()) == list(expected.items())


def test_every_field_of_an_estimate_is_that_of_qiskits_own_estimator():
    state = ghz(8).remove_final_measurements(inplace=False)
    state.metadata = {"tag": 1}
    total_z = SparsePauliOp.from_sparse_list([("Z", [qubit], 1) for qubit in range(8)], 8)
    pubs = [(state, total_z), (state, ["X" * 8, "I" * 8], None, 0.1)]
    ours = QsolveEstimator(executor()).run(pubs).result()
    qiskits = BackendEstimatorV2(backend=AerSimulator(seed_simulator=1)).run(pubs).result()
    assert ours.metadata == qiskits.metadata
    # The sum is 8 or -8, and there are 64² shots.
    assert ours[0].data.stds == pytest.approx(8 / 64, rel=0.01)
    for found, expected in zip(ours, qiskits, strict=True):
        assert found.metadata.items() >= expected.metadata.items()
        assert (found.data.keys(), found.data.shape) == (expected.data.keys(), expected.data.shape)
        assert found.data.stds == pytest.approx(expected.data.stds, rel=0.01)
        assert (abs(found.data.evs - expected.data.evs) <= 6 * expected.data.stds).all()


def test_an_estimate_can_be_scored_although_its_circuit_has_unused_bits():
    circuit, run = QuantumCircuit(2, 2), executor()
    circuit.h(0)
    QsolveEstimator(run).run([(circuit, "ZZ")])
    assert run.quality().mitigation.coverage == 1


def first_shots(way, seed, shots):
    backend = QsolveBackend(executor(seed=seed), seed=seed)
    if way == "memory":
        return np.array(backend.run(ghz(1), shots=shots, memory=True).result().get_memory(), int)
    sampler = QsolveSampler(backend) if way == "ours" else BackendSamplerV2(backend=backend)
    return sampler.run([ghz(1)], shots=shots).result()[0].data.meas.array.ravel()


@pytest.mark.parametrize("way", ["ours", "qiskits", "memory"])
def test_shots_come_in_a_random_order_that_the_seed_fixes(way):
    bits = first_shots(way, 1, 1000)
    # A fair coin changes side 499.5 times in 1,000 throws, give or take 15.8.
    assert 430 < np.count_nonzero(np.diff(bits)) < 570
    assert (bits == first_shots(way, 1, 1000)).all()
    assert {(0, 1), (1, 0)} <= {tuple(first_shots(way, seed, 2)) for seed in range(24)}


def test_each_point_of_a_sweep_is_shuffled_apart_and_counts_as_a_plain_array():
    circuit = QuantumCircuit(9)
    circuit.h(8)
    circuit.rx(Parameter("t"), 0)
    circuit.measure_all()
    pub = (circuit, np.ones((2, 3, 1)), 300)
    (result,) = QsolveSampler(executor()).run([pub]).result()
    (expected,) = BackendSamplerV2(backend=AerSimulator()).run([pub]).result()
    assert result.metadata.items() >= expected.metadata.items()
    bits = result.data.meas
    assert (bits.array.shape, bits.array.dtype) == (expected.data.meas.array.shape, np.uint8)
    plain = BitArray(bits.array, 9)
    assert bits.get_counts() == plain.get_counts() and bits.get_counts((1, 2)) == plain.get_counts(
        (1, 2)
    )
    assert bits[1, ::2].get_counts(1) == plain[1, ::2].get_counts(1)
    coins = bits.array[..., 0].reshape(6, -1)
    assert np.abs(np.corrcoef(coins) - np.eye(6)).max() < 0.25
