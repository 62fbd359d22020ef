"""Statistics, fidelities and mitigation reports, against Qiskit and closed forms."""

from collections import Counter

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Clbit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.circuit.random import random_circuit, random_clifford_circuit
from qiskit.quantum_info import Statevector, hellinger_fidelity

from qsolve import WorkflowError
from qsolve._circuits.stabilizers import CLIFFORDS
from qsolve._metering.executor import Executor
from qsolve.metering import fidelity, ideal_distribution
from support.qsolve_targets import Scripted, executor, ghz, invert_readout, tilted

BELL = {"00": 1, "11": 1}


def scripted(counts, circuits, shots=100):
    run = Executor(Scripted(counts), seed=0)
    run.send(circuits, shots)
    return run


def made(*operations, qubits=2, clbits=2):
    circuit = QuantumCircuit(qubits, clbits)
    for name, *arguments in operations:
        getattr(circuit, name)(*arguments)
    return circuit


READ = ("measure", [0, 1], [0, 1])


def test_fidelity_normalises_ignores_spaces_and_is_zero_for_an_empty_side():
    expected = hellinger_fidelity({"00": 3, "01": 1}, {"00": 1, "01": 1, "11": 2})
    assert fidelity({"0 0": 3, "0 1": 1}, {"00": 0.25, "01": 0.25, "11": 0.5}) == pytest.approx(
        expected
    )
    assert fidelity({}, BELL) == fidelity(BELL, {}) == 0


@pytest.mark.parametrize(
    "gates",
    [
        *(random_circuit(5, 8, seed=seed) for seed in range(12)),
        random_circuit(12, 8, seed=0),
        *(random_clifford_circuit(12, 40, ["h", "s", "x", "cx"], seed=seed) for seed in range(4)),
    ],
)
def test_the_ideal_of_a_random_circuit_is_qiskits(gates):
    read = np.random.default_rng(0).permutation(gates.num_qubits)[1:].tolist()
    circuit = QuantumCircuit(gates.num_qubits, len(read)).compose(gates)
    circuit.measure(read, circuit.clbits)
    exact = Statevector(gates).probabilities_dict(read)
    assert ideal_distribution(circuit) == pytest.approx(
        {k: p for k, p in exact.items() if p > 1e-14}
    )


@pytest.mark.parametrize("seed", range(24))
def test_the_ideal_of_a_wide_clifford_circuit_is_qiskits_in_rising_order(seed):
    rng = np.random.default_rng(seed)
    # On few of its qubits, so that the gates meet and the signs matter.
    gates, used = QuantumCircuit(12), rng.permutation(12)[:4].tolist()
    for name in rng.choice(sorted(CLIFFORDS), 30):
        width = get_standard_gate_name_mapping()[name].num_qubits
        getattr(gates, name)(*rng.permutation(used)[:width].tolist())
    read = rng.choice(used, [4, 9, 70][seed % 3]).tolist()
    circuit = QuantumCircuit(12, len(read)).compose(gates)
    circuit.measure(read, circuit.clbits)
    exact = Counter()
    for state, p in enumerate(Statevector(gates).probabilities()):
        if p > 1e-14:
            exact["".join(str(state >> qubit & 1) for qubit in reversed(read))] += p
    ideal = ideal_distribution(circuit)
    assert ideal == pytest.approx(dict(exact)) and list(ideal) == sorted(exact)


@pytest.mark.parametrize("seed", range(6))
def test_depth_and_cx_count_are_those_of_qiskits_transpiler(seed):
    circuit = random_circuit(4, 6, seed=seed)
    circuit.barrier(0, 3)
    circuit.h(0)
    circuit.add_bits([Clbit()])
    circuit.measure([1, 2], [0, 0])
    run = executor()
    run.send([circuit], 1)
    stats = run.quality().circuit
    basis = ["cx", "rz", "sx", "x"]
    compiled = transpile(circuit, basis_gates=basis, optimization_level=1, seed_transpiler=0)
    assert (stats.depth, stats.two_qubit_gates) == (compiled.depth(), compiled.count_ops()["cx"])


def test_a_qubit_may_be_read_into_many_bits():
    circuit = made(("h", 0), ("x", 1), ("measure", [0] * 69 + [1], range(70)), clbits=70)
    assert ideal_distribution(circuit) == pytest.approx({"1" + "0" * 69: 0.5, "1" * 70: 0.5})
    run = executor()
    run.send([circuit], 1000)
    assert run.quality().mitigation.fidelity_raw > 0.99


@pytest.mark.parametrize(
    "circuit",
    [
        ghz(21),
        made(("h", 0), ("measure", 0, 0)),
        made(("measure", 0, 0), ("x", 1), ("measure", 1, 1)),
        made(("reset", 0), READ),
        made(("delay", 4, 0), READ),
    ],
)
def test_unscorable_circuits_have_no_ideal_and_lower_the_coverage(circuit):
    assert ideal_distribution(circuit) is None
    run = scripted(None, [circuit], 30)
    run.report_mitigation([0], BELL)
    assert run.quality().mitigation is None
    assert "1 mitigation report(s) were ignored" in run.warnings[0]
    run.send([ghz(2)], 10)
    mitigation = run.quality().mitigation
    assert (mitigation.coverage, mitigation.reported) == (0.25, False)


def test_nothing_sent_has_no_quality():
    quality = executor().quality()
    assert (quality.circuit, quality.mitigation) == (None, None)


def test_stats_count_touched_qubits_and_find_the_largest_circuit_among_many():
    largest = made(("h", 0), ("ccx", 0, 1, 4), ("barrier",), READ, qubits=9)
    small = [tilted(2, seed) for seed in range(50)]
    stats = scripted(None, [*small, largest, *small], 3).quality().circuit
    basis = ["cx", "rz", "sx", "x"]
    depth = transpile(largest, basis_gates=basis, optimization_level=1, seed_transpiler=0).depth()
    assert (stats.qubits, stats.depth, stats.two_qubit_gates) == (3, depth, 6)
    assert (stats.circuits, stats.shots) == (101, 303)


def test_without_reports_identical_circuits_are_pooled_and_mitigated_is_raw():
    certain = made(("cx", 0, 1), READ)
    turned = [made(("ry", 1 + shift, 0), ("cx", 0, 1), READ) for shift in (0, 1e-14)]
    run = scripted({"00": 100}, [certain, turned[0]])
    run._backend.counts = {"11": 300}
    run.send(turned[1:], 300)
    mitigation = run.quality().mitigation
    ideal = np.array([np.cos(0.5), np.sin(0.5)]) ** 2
    drawn = np.random.default_rng(1).multinomial(400, ideal) / 400
    assert mitigation.fidelity_raw == pytest.approx(np.sqrt(ideal * [0.25, 0.75]).sum() ** 2)
    assert mitigation.fidelity_floor == pytest.approx(np.sqrt(ideal * drawn).sum() ** 2)
    assert mitigation.fidelity_mitigated == mitigation.fidelity_raw
    assert (mitigation.reported, mitigation.postselection_rate, mitigation.details) == (
        False,
        1,
        {},
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_floor_is_a_draw_from_qiskits_statevector_with_all_its_rounding(seed):
    gates = random_clifford_circuit(5, 30, ["h", "s", "sx", "cx"], seed=seed)
    gates.rx(np.pi, 0)
    exact = Statevector(gates).probabilities(range(5))
    drawn = np.random.default_rng(0).multinomial(500, exact / exact.sum())
    floor = (
        scripted(None, [gates.measure_all(inplace=False)], 500).quality().mitigation.fidelity_floor
    )
    assert floor == pytest.approx(np.sqrt(exact * drawn / 500).sum() ** 2, abs=1e-9)


def test_a_ghz_states_floor_is_that_draw_without_a_statevector(monkeypatch):
    gates = made(("h", 0), ("cx", 0, 1))
    drawn = np.random.default_rng(0).multinomial(500, Statevector(gates).probabilities().round(9))
    monkeypatch.setattr("qsolve._metering.floor.Statevector", None)
    quality = scripted(None, [made(("h", 0), ("cx", 0, 1), READ)], 500).quality()
    assert quality.mitigation.fidelity_floor == pytest.approx(np.sqrt(drawn / 1000).sum() ** 2)


def test_single_outcome_circuits_count_when_there_is_nothing_else():
    run = scripted({"00": 90, "01": 10}, [made(READ)])
    assert run.quality().mitigation.fidelity_raw == pytest.approx(0.9)


@pytest.mark.parametrize(("gates", "raw"), [(2, 0.375), (3, 0.5)])
def test_circuits_under_half_the_largest_size_are_left_out(gates, raw):
    small = made(("h", [0, 1]), ("cz", 0, 1), READ)
    large = made(("h", 0), ("rzz", 1, 0, 1) if gates == 2 else ("swap", 0, 1), READ)
    quality = scripted({"00": 100}, [small, large]).quality()
    assert quality.mitigation.fidelity_raw == pytest.approx(raw)


def test_200_unreported_circuits_are_spread_over_the_rest():
    angles = np.linspace(0.1, 3, 330)
    run = scripted(None, [made(("ry", angle, 0), READ) for angle in angles])
    expected = np.mean([np.cos(angles[i * 330 // 200] / 2) ** 2 for i in range(200)])
    assert run.quality().mitigation.fidelity_raw == pytest.approx(expected)


def test_reports_are_scored_by_shots_and_summed_up():
    run = scripted({"00": 40, "11": 40, "01": 20}, [ghz(2)])
    run._backend.counts = {"00": 120, "11": 120, "01": 60}
    run.send([ghz(2)], 300)
    run.report_mitigation([0], {"0 0": 2, "11": 2}, methods=["b", "a"], kept=0.5, steps=[{"n": 1}])
    steps = [{"p": np.arange(2), "bad": float("nan")}]
    run.report_mitigation(np.array([0]), {"00": 1, "11": 1, "0": 2}, ["a", "c"], None, steps)
    run.report_mitigation(circuits=[0], distribution=BELL, kept=0.6)
    mitigation = run.quality().mitigation
    assert mitigation.fidelity_raw == pytest.approx(0.8)
    assert mitigation.fidelity_mitigated == pytest.approx((0.5 + 3 * 0.8) / 4)
    # The second report gives no share, and its outcomes hold 0.8 of the shots.
    assert mitigation.postselection_rate == pytest.approx((0.5 + 0.8 + 0.6) / 3)
    assert (mitigation.reported, mitigation.methods) == (True, ["b", "a", "c"])
    assert mitigation.details == {"steps": [{"p": [0, 1], "bad": None}]}


@pytest.mark.parametrize("shared", [True, False])
def test_a_report_is_usable_only_if_its_circuits_share_an_ideal(shared):
    other = made(("h", 1), ("cx", 1, 0), ("rx", 0 if shared else 1e-3, 0), READ)
    run = scripted({"00": 100}, [ghz(2), other])
    run.report_mitigation([0], {"00": 1}, steps=[{"n": 1}])
    run.report_mitigation([0, 1], {"00": 1}, methods=["zne"], steps=[{"n": 2}])
    mitigation = run.quality().mitigation
    assert (mitigation.methods, mitigation.details) == (
        ["zne"] * shared,
        {"steps": [{"n": 1 + shared}]},
    )
    assert ["different ideal" in text for text in run.warnings] == [True] * (not shared)


@pytest.mark.parametrize(
    "change",
    [
        *({"circuits": circuits} for circuits in ([], [1], [-1], [0.0], [False], 0)),
        *({"distribution": {"00": w}} for w in (-1, 0, float("nan"), float("inf"), "x", 10**400)),
        *({"distribution": weights} for weights in ({}, [1], {"00": 1e308, "11": 1e308})),
        *({"kept": kept} for kept in (-0.1, 1.1, float("nan"), "1")),
        *({"steps": steps} for steps in ([1], [{"a": "x" * 10**6}])),
        {"methods": ["x" * 1001]},
    ],
)
def test_a_malformed_report_is_refused(change):
    run = scripted(None, [ghz(2)])
    with pytest.raises(WorkflowError, match="report_mitigation"):
        run.report_mitigation(**{"circuits": [0], "distribution": BELL} | change)


def unsupported(run):
    run.quality()
    return " ".join(text for text in run.warnings if "cannot support" in text)


@pytest.mark.parametrize(
    ("target", "circuit", "shots"),
    [
        ("fake:manila@3", ghz(2), 2000),
        ("fake:manila@3", ghz(4), 2000),
        ("fake:manila@3", tilted(3), 2000),
        ("sim-cpu", tilted(4), 4000),
        ("sim-cpu", tilted(6), 4),
        ("sim-cpu", tilted(2), 20),
    ],
)
def test_reporting_the_ideal_scores_the_raw_fidelity_and_is_flagged(target, circuit, shots):
    run = executor(target)
    run.send([circuit], shots)
    run.report_mitigation([0], ideal_distribution(circuit), methods=["readout"])
    mitigation = run.quality().mitigation
    assert mitigation.fidelity_mitigated == mitigation.fidelity_raw < 1
    assert (mitigation.reported, mitigation.methods) == (False, [])
    assert "fidelity_mitigated" in unsupported(run)


def test_one_invented_report_is_found_among_honest_ones():
    circuits = [tilted(4, seed) for seed in range(40)]
    run = executor()
    for index, sample in enumerate(run.send(circuits, 1000)):
        rounded = {bits: round(p, 4) for bits, p in ideal_distribution(circuits[index]).items()}
        run.report_mitigation([index], rounded if index == 17 else sample.counts)
    assert "1 mitigation report(s)" in unsupported(run)
    assert "circuit 17" in unsupported(run)


@pytest.mark.parametrize(
    ("distribution", "kept", "flagged"),
    [
        ({"00": 310, "11": 290}, 0.6, False),
        ({"00": 310, "11": 290}, 0.9, True),
        ({"00": 310, "11": 290}, None, True),
        ({"00": 310, "11": 290}, 0, True),
        ({"00": 0.52, "11": 0.48}, 0.6, False),
        ({"00": 0.52, "11": 0.48}, 0.9, True),
    ],
)
def test_a_kept_that_the_counts_rule_out_is_flagged(distribution, kept, flagged):
    run = scripted({"00": 310, "11": 290, "01": 400}, [ghz(2)], 1000)
    run.report_mitigation([0], distribution, methods=["post-selection"], kept=kept)
    assert bool(unsupported(run)) == flagged
    mitigation = run.quality().mitigation
    assert mitigation.postselection_rate == (0 if kept == 0 else 0.6)
    assert (mitigation.fidelity_mitigated > 0.99) == (kept in (0.6, None))


def inverted(samples):
    return [0], invert_readout(samples[0]), ["readout"], None


def post_selected(samples):
    even = {bits: n for bits, n in samples[0].counts.items() if bits.count("1") % 2 == 0}
    return [0], even, ["postselection"], sum(even.values()) / samples[0].shots


def inverted_and_post_selected(samples):
    quasi = invert_readout(samples[0])
    even = {bits: p for bits, p in quasi.items() if bits.count("1") % 2 == 0}
    return [0], even, ["readout", "postselection"], sum(even.values()) / sum(quasi.values())


def extrapolated(samples):
    once, thrice = map(invert_readout, samples)
    linear = {bits: max(0, 1.5 * p - 0.5 * thrice.get(bits, 0)) for bits, p in once.items()}
    return [0, 1], linear, ["readout", "zne"], None


@pytest.mark.parametrize("shots", [20, 4000])
@pytest.mark.parametrize("circuit", [ghz(2), ghz(4), tilted(3), made(("x", [0, 1]), READ)])
def test_honest_mitigation_is_not_flagged(circuit, shots):
    gates = circuit.remove_final_measurements(inplace=False)
    folded = circuit.copy_empty_like()
    for part in (gates, gates.inverse()):
        folded.compose(part, inplace=True)
        folded.barrier()
    folded.compose(circuit, inplace=True)
    samples = executor("fake:manila@2").send([circuit, folded] * 5, shots)
    for mitigate in (inverted, post_selected, inverted_and_post_selected, extrapolated):
        for pair in zip(samples[::2], samples[1::2], strict=True):
            target = Scripted()
            target.sample_batch = lambda *_, pair=pair: pair
            run = Executor(target, seed=0)
            run.send([circuit, folded], shots)
            run.report_mitigation(*mitigate(pair))
            assert run.quality().mitigation.reported
            assert not [text for text in run.warnings if "report" in text], mitigate
