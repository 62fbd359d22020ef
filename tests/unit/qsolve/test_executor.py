"""Seeds, batches and limits, and the ideal simulator against bare Aer."""

import time

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit_aer import AerSimulator

from qsolve import QuantumNotAllowed, WorkflowError
from qsolve._circuits.portable import STANDARD_GATES
from qsolve._circuits.shapes import SplitCircuit, split
from qsolve._metering.executor import Executor
from qsolve.metering import fidelity, ideal_distribution
from support.qsolve_targets import Scripted, executor, ghz, tilted


def bare(circuit, shots, seed):
    counts = AerSimulator().run(circuit, shots=shots, seed_simulator=seed).result().get_counts()
    return list(counts.items())


@pytest.mark.parametrize("circuit", [ghz(3), tilted(4), ghz(13), tilted(13), tilted(15)])
def test_sim_cpu_gives_the_counts_of_bare_aer_in_their_order(circuit):
    samples = executor(seed=5).send([circuit, circuit], 200)
    assert [list(s.counts.items()) for s in samples] == [bare(circuit, 200, s) for s in (5, 6)]
    assert [s.metadata for s in samples] == [{"dispatch": 0}, {"dispatch": 1}]


@pytest.mark.parametrize("width", [4, 12])
@pytest.mark.parametrize(
    ("names", "turn", "measures_midway"),
    [
        (sorted(set(STANDARD_GATES) & set(AerSimulator().operation_names)), 0.7, False),
        (["h", "cx", "rx"], 0.7, True),
        (["sx", "cx", "rz"], 0.7, False),
        (["sx", "cx", "rz"], np.pi / 2, False),
    ],
    ids=["every-gate", "measured-midway", "device-gates", "clifford-angles"],
)
def test_circuits_given_to_aer_directly_give_its_counts(width, names, turn, measures_midway):
    rng, circuit = np.random.default_rng(width), QuantumCircuit(width, width - 1)
    for index, name in enumerate(rng.permutation(names * (60 // len(names) + 1))):
        gate = get_standard_gate_name_mapping()[name]
        angles = turn * rng.integers(1, 5, len(gate.params))
        circuit.append(gate.base_class(*angles), rng.permutation(width)[: gate.num_qubits].tolist())
        if index == 30:
            circuit.measure(0, 0) if measures_midway else circuit.barrier()
    circuit.measure(rng.permutation(width)[1:].tolist(), circuit.clbits)
    run = executor(seed=3)
    (sample,) = run.send([circuit], 50)
    assert list(sample.counts.items()) == bare(circuit, 50, 3)
    if not measures_midway:
        expected = fidelity(sample.counts, ideal_distribution(circuit))
        assert run.quality().mitigation.fidelity_raw == pytest.approx(expected)


@pytest.mark.parametrize("width", [3, 12])
def test_sim_cpu_transpiles_under_the_circuits_seed_when_aer_lacks_a_gate(width):
    circuit = QuantumCircuit(width)
    circuit.append(tilted(width).remove_final_measurements(inplace=False).to_gate(), range(width))
    circuit.swap(0, 2)
    circuit.measure_all()
    run = executor(seed=9)
    (sample,) = run.send([circuit], 300)
    compiled = transpile(circuit, AerSimulator(), seed_transpiler=9)
    assert list(sample.counts.items()) == bare(compiled, 300, 9)
    expected = fidelity(sample.counts, ideal_distribution(circuit))
    assert run.quality().mitigation.fidelity_raw == pytest.approx(expected)


def test_circuits_go_in_batches_of_300_with_consecutive_indices_and_seeds():
    target = Scripted()
    run = Executor(target, seed=10)
    samples = run.send([ghz(1)] * 301, 3) + run.send([ghz(1)] * 2, 4, 77) + run.send([ghz(1)], 5)
    assert [seeds for _, _, seeds in target.batches] == [[*range(10, 310)], [310], [77, 78], [313]]
    assert [sample.metadata["dispatch"] for sample in samples] == list(range(304))
    assert (run.circuits, run.shots) == (304, 916)


def test_a_circuit_is_copied_when_it_is_sent():
    target, circuit = Scripted(), ghz(2)
    run = Executor(target, seed=0)
    run.send([circuit], 1)
    circuit.cx(0, 1)
    assert target.batches[0][0] == [ghz(2)]
    assert run.quality().circuit.two_qubit_gates == 1


def flat(circuit, angle=0.0):
    shape, numbers = split(circuit)
    return SplitCircuit(shape, numbers + angle, circuit.copy_empty_like())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([ghz(1)], 100_001), "1 to 100,000 shots"),
        (([ghz(1)], 0), "1 to 100,000 shots"),
        (([ghz(1)], True), "integer"),
        (([ghz(1)], 2.5), "integer"),
        (([ghz(1)], 1, "7"), "seed must be an integer"),
        (([ghz(1), ghz(27)], 1), "27 qubits, and aer-cpu takes at most 26"),
        (([QuantumCircuit(1, 1)], 1), "no measurements"),
        (([QuantumCircuit(1, 5000)], 1), "classical bits"),
        (([flat(ghz(27))], 1), "27 qubits"),
        (([flat(QuantumCircuit(1, 1))], 1), "no measurements"),
        (([flat(QuantumCircuit(1, 5000))], 1), "classical bits"),
        (([flat(tilted(2), np.nan)], 1), "must be finite"),
        (([flat(tilted(2), np.inf)], 1), "must be finite"),
        ((ghz(1), 1), "list of circuits"),
    ],
)
def test_a_bad_request_runs_nothing(arguments, message):
    run = executor()
    with pytest.raises(WorkflowError, match=message):
        run.send(*arguments)
    assert (run.circuits, run.shots) == (0, 0)


def test_the_limits_themselves_and_any_integer_seed_are_allowed():
    run = executor(seed=-3)
    assert run.send([ghz(1)], 100_000)[0].shots == 100_000
    assert run.send([ghz(26)], 2, seed=2**80)[0].shots == 2


@pytest.mark.parametrize("target", ["sim-cpu", "fake:manila"])
def test_nothing_runs_after_the_deadline(target):
    assert executor(target, deadline=time.monotonic() + 3600).send([ghz(1)], 1)
    with pytest.raises(WorkflowError, match="time limit"):
        executor(target, deadline=time.monotonic() - 1).send([ghz(1)], 1)


def test_only_the_quantum_method_may_send_or_report():
    run = executor()
    run.open_to("qaoa", True)
    run.send([ghz(1)], 1)
    run.open_to("greedy", False)
    with pytest.raises(QuantumNotAllowed, match="greedy"):
        run.send([ghz(1)], 1)
    with pytest.raises(QuantumNotAllowed):
        run.report_mitigation([0], {"0": 1})
    assert run.circuits == 1


@pytest.mark.parametrize(
    ("circuits", "warning"),
    [([ghz(3), ghz(2)], None), ([ghz(4)], "used 4 qubits"), ([ghz(2)] * 2, "nearby seeds")],
)
def test_passing_the_envelope_or_repeating_a_circuit_warns_once(circuits, warning):
    run = executor(max_qubits=3)
    run.send(circuits, 10)
    run.quality()
    run.quality()
    assert [warning in text for text in run.warnings] == ([True] if warning else [])
