"""Users' own states and gates, against Qiskit's `Statevector` and `Operator`, and coupling maps."""

from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.library import MCXGate, QFTGate, ZGate, get_standard_gate_name_mapping
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector, process_fidelity, random_unitary
from qiskit.synthesis import synth_qft_full
from qiskit_ibm_runtime.fake_provider import FakeLimaV2

from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.statevector.oracle.targets import target_columns
from qassay_engine import gates
from qassay_engine.errors import QassayError
from support.scoring_in_process import audit, evaluate
from support.statevector_candidates import (
    SYNTHESIS,
    UNITARY,
    altered,
    failed,
    free,
    ghz,
    target,
    w_state,
)

HEADER = 'OPENQASM 3.0; include "stdgates.inc";\n'
ROOT_HALF = 0.7071


def pairs(array):
    return np.stack([array.real, array.imag], axis=-1).tolist()


def read(kind, config):
    return find_evaluator(kind).config.read(config).completed()


def judged(kind, circuit, config=None):
    """Returns the record, once its audit has borne it out."""
    record = evaluate(kind, lambda _: circuit, config)
    found = audit(kind, lambda _: circuit, record, config)
    assert found["verdict"] == "consistent", found["reasons"]
    return record


def elementary(n, seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(n)
    for _ in range(3 * n):
        circuit.u(*rng.uniform(0, 6, 3), rng.integers(n))
        if n > 1:
            circuit.cx(*rng.permutation(n)[:2].tolist())
    return circuit


def toffoli(method="ccx"):
    circuit = QuantumCircuit(3)
    getattr(circuit, method)(0, 1, 2)
    return circuit.decompose()


def assert_both_read(kind, given, expected):
    """The scorer's columns and the oracle's must be the expected ones, up to a phase."""
    found = read(kind, {"target": given}).target
    count = expected.size // len(expected)
    message = found.reference and found.reference.message
    for columns in (found.columns, target_columns(found.definition(), message, count)):
        assert abs(np.vdot(expected, columns)) / count == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_fidelities_are_qiskits(n):
    circuit, other = elementary(n, 0), elementary(n, 1)
    state, matrix = Statevector(other), Operator(other)
    for given in ({"amplitudes": pairs(state.data)}, {"qasm": qasm2.dumps(other)}):
        found = judged(SYNTHESIS, circuit, {"target": given})["metrics"]["fidelity"]
        assert found == pytest.approx(abs(state.inner(Statevector(circuit))) ** 2, abs=1e-12)
        assert judged(SYNTHESIS, other, {"target": given})["metrics"]["meets_threshold"]
    for given in ({"matrix": pairs(1j * matrix.data)}, {"qasm": qasm3.dumps(other)}):
        found = judged(UNITARY, circuit, {"target": given})["metrics"]["fidelity"]
        assert found == pytest.approx(process_fidelity(Operator(circuit), matrix), abs=1e-12)
        assert judged(UNITARY, other, {"target": given})["metrics"]["meets_threshold"]


@pytest.mark.parametrize("name", sorted(set(gates.STANDARD_GATES) - {"global_phase"}))
def test_standard_gates_are_qiskits(name):
    gate = get_standard_gate_name_mapping()[name]
    angles = [0.3, 1.1, -0.7, 2.0][: len(gate.params)]
    expected = Operator(gate.base_class(*angles)).data
    assert_both_read(UNITARY, {"name": name.upper(), "angles": angles}, expected)


@pytest.mark.parametrize(
    ("given", "gate"),
    [
        ({}, MCXGate(2)),
        ({"name": "Fredkin"}, get_standard_gate_name_mapping()["cswap"]),
        ({"name": "qft"}, QFTGate(3)),
        ({"name": "QFT-4"}, QFTGate(4)),
        ({"name": "iqft", "n_qubits": 5}, QFTGate(5).inverse()),
        ({"kind": "Gate", "name": "mcx", "n_qubits": 6}, MCXGate(5)),
        ({"name": "c3z"}, ZGate().control(3, annotated=True)),
    ],
)
def test_named_gates_are_qiskits(given, gate):
    assert_both_read(UNITARY, given, Operator(gate).data)


@pytest.mark.parametrize("seed", range(5))
def test_random_references_are_qiskits(seed):
    circuit = random_circuit(4, 5, seed=seed)
    assert_both_read(UNITARY, {"qasm": qasm2.dumps(circuit)}, Operator(circuit).data)
    assert_both_read(SYNTHESIS, {"qasm": qasm2.dumps(circuit)}, Statevector(circuit).data)


def test_a_reference_may_have_modifiers_and_final_measurements():
    qasm = HEADER + "qubit[2] q; bit[2] c; negctrl @ inv @ pow(0.5) @ x q[1], q[0]; c = measure q;"
    circuit = QuantumCircuit(2)
    circuit.append(get_standard_gate_name_mapping()["sxdg"].control(ctrl_state=0), [1, 0])
    assert_both_read(UNITARY, {"qasm": qasm}, Operator(circuit).data)
    assert (
        "without its final measurements"
        in read(UNITARY, {"target": {"qasm": qasm}}).target.warnings[0]
    )


def test_only_a_true_toffoli_is_a_hit():
    assert judged(UNITARY, toffoli())["fitness"] == pytest.approx(9.4)
    assert judged(UNITARY, toffoli("rccx"))["fitness"] < 1
    claim = evaluate(UNITARY, lambda _: toffoli())
    assert "fidelity_reproduced" in failed(audit(UNITARY, lambda _: toffoli("rccx"), claim))


def test_dropping_the_smallest_phase_is_a_miss():
    config = {"target": {"name": "qft", "n_qubits": 6}}
    whole, cut = (
        synth_qft_full(6, approximation_degree=k).decompose(["cp", "swap"]) for k in (0, 1)
    )
    assert judged(UNITARY, cut, config)["metrics"]["fidelity"] > 0.998
    assert judged(UNITARY, cut, config)["fitness"] < 1 < judged(UNITARY, whole, config)["fitness"]
    tiny = {"target": {"name": "cp", "angles": [pi / 1024]}}
    assert judged(UNITARY, QuantumCircuit(2), tiny)["fitness"] < 1


@pytest.mark.parametrize(("cx_count", "is_hit"), [(3, True), (2, False)])
def test_a_random_gate_on_two_qubits_trains_with_three_cx(cx_count, is_hit):
    matrix, circuit = random_unitary(4, seed=3), QuantumCircuit(2)
    for layer in range(cx_count + 1):
        if layer:
            circuit.cx(0, 1)
        for qubit in (0, 1):
            for turn in (circuit.rz, circuit.ry, circuit.rz):
                turn(free(circuit), qubit)
    config = {"target": {"matrix": pairs(matrix.data)}}
    record = judged(UNITARY, circuit, config)
    bound = Operator(circuit.assign_parameters(record["metrics"]["best_theta"]))
    assert bound.equiv(matrix, atol=1e-6) == (record["fitness"] > 1) == is_hit
    bare = altered(record, {"metrics.best_theta": None})
    assert audit(UNITARY, lambda _: circuit, bare, config)["verdict"] == "consistent"


@pytest.mark.parametrize("decimals", [3, 4, 6])
def test_a_rounded_target_is_met_by_the_circuit_that_was_meant(decimals):
    circuit = elementary(3, 2)
    for kind, key, exact in ((SYNTHESIS, "amplitudes", Statevector), (UNITARY, "matrix", Operator)):
        config = {"target": {key: pairs(exact(circuit).data.round(decimals))}}
        record = judged(kind, circuit, config | {"fidelity_threshold": 1})
        assert record["metrics"]["meets_threshold"]
        assert record["metrics"]["fidelity_threshold"] > 1 - 5 * 100.0**-decimals
        assert len(record["warnings"]) == 1


def test_a_target_cut_to_significant_digits_is_met_but_not_by_a_near_miss():
    circuit = elementary(3, 2)
    cut = np.vectorize(lambda part: float(f"{part:.3g}"))
    config = {"target": {"matrix": cut(pairs(Operator(circuit).data)).tolist()}}
    record = judged(UNITARY, circuit, config)
    assert record["metrics"]["meets_threshold"]
    assert "lower the threshold" in record["warnings"][0]
    circuit.rz(0.01, 0)
    assert not judged(UNITARY, circuit, config)["metrics"]["meets_threshold"]


def test_a_device_or_a_layout_may_have_its_qiskit_name():
    for name in ("FakeLimaV2", "fake_lima"):
        assert read(UNITARY, {"device": name}).device == "fake:lima"
    assert read(UNITARY, {"coupling": "linear"}).edges == [(0, 1), (1, 2)]
    assert read(UNITARY, {"coupling": "full"}).edges is None


def test_plain_numbers_as_people_type_them():
    config = {"target": {"kind": "amplitudes", "amplitudes": [0, 0.577, 0.577, 0, 0.577, 0, 0, 0]}}
    record = judged(SYNTHESIS, w_state(3), config)
    assert record["metrics"]["fidelity"] == pytest.approx(1, abs=1e-12)
    assert "normalized" in record["warnings"][0]


@pytest.mark.parametrize(
    ("kind", "given", "words"),
    [
        (SYNTHESIS, {"amplitudes": [1, 0, 0, 1]}, "not normalized: their norm is 1.41421"),
        (SYNTHESIS, {"amplitudes": [0, 0]}, "not normalized"),
        (SYNTHESIS, {"amplitudes": [1e308, [1e308, 1e308]]}, "not normalized"),
        (SYNTHESIS, {"amplitudes": [1, 0, 0]}, "there are 3"),
        (SYNTHESIS, {"amplitudes": []}, "there are 0"),
        (SYNTHESIS, {"amplitudes": [0] * 8192}, "13 qubits, and the limit is 12"),
        (SYNTHESIS, {"amplitudes": [1, float("nan")]}, "entry 1 is not valid"),
        (SYNTHESIS, {"amplitudes": [[1, 0, 0], "0"]}, "entry 0 is not valid"),
        (SYNTHESIS, {"amplitudes": [1, 0], "n_qubits": 2}, "the target has 1"),
        (SYNTHESIS, {"amplitudes": [1, 0], "kind": "ghz"}, "is for the kind `amplitudes`"),
        (SYNTHESIS, {"kind": "circuit"}, "needs the key `qasm`"),
        (SYNTHESIS, {"kind": "ghz", "n_qubits": 1}, "2 to 12"),
        (SYNTHESIS, {"kind": ["ghz"]}, "kind"),
        (SYNTHESIS, {"qasm": ""}, "0 qubits"),
        (SYNTHESIS, {"qasm": "qubit[13] q;"}, "13 qubits"),
        (SYNTHESIS, {"qasm": "qubit[2] q;", "n_qubits": 3}, "the target has 2"),
        (SYNTHESIS, {"qasm": "input float t; qubit q; rx(t) q;"}, "free parameter 't'"),
        (
            SYNTHESIS,
            {"qasm": "qubit q; bit c; h q; c = measure q; h q;"},
            "before the circuit's end",
        ),
        (SYNTHESIS, {"qasm": 'include "other.inc"; qubit q;'}, "Cannot include"),
        (UNITARY, {"qasm": "qubit q; reset q; h q;"}, "resets"),
        (UNITARY, {"qasm": "qubit[7] q;"}, "1 to 6"),
        (UNITARY, {"matrix": [[1, 1], [1, -1]]}, "not unitary: it scales some state by 1.41421"),
        (UNITARY, {"matrix": [[1, 0], [0, 2]]}, "If it is a Hamiltonian"),
        (UNITARY, {"matrix": [[ROOT_HALF] * 2] * 2}, "not unitary"),
        (UNITARY, {"matrix": [[1, 0], [0]]}, "row 1 has 1 entries"),
        (UNITARY, {"matrix": [1, 0]}, "give a list"),
        (UNITARY, {"matrix": np.eye(3).tolist()}, "there are 3"),
        (UNITARY, {"matrix": np.eye(128).tolist()}, "7 qubits, and the limit is 6"),
        (UNITARY, {"name": "tofoli"}, "Did you mean toffoli?"),
        (UNITARY, {"name": ""}, "no gate is named"),
        (UNITARY, {"name": "toffoli", "n_qubits": 4}, "the target has 3"),
        (UNITARY, {"name": "qft7"}, "less than or equal to 6"),
        (UNITARY, {"name": "rzz"}, "must list 1"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(kind, given, words):
    with pytest.raises(QassayError) as raised:
        read(kind, {"target": given})
    assert raised.value.code == "invalid_config"
    assert words in raised.value.message


def test_the_audit_sees_a_faulty_target(monkeypatch):
    monkeypatch.setitem(gates.STANDARD_GATES, "ccx", gates.STANDARD_GATES["rccx"])
    config, circuit = {"target": {"name": "ccx"}}, toffoli("rccx")
    record = evaluate(UNITARY, lambda _: circuit, config)
    assert record["metrics"]["meets_threshold"]
    assert "fidelity_reproduced" in failed(audit(UNITARY, lambda _: circuit, record, config))


@pytest.mark.parametrize("coupling", ["Line", [[1, 0], [1, 2], [2, 1]]])
def test_a_coupling_map_is_held_to(coupling):
    config = {"coupling": coupling}
    record = judged(SYNTHESIS, ghz(3), target("ghz", 3) | config)
    assert record["metrics"]["coupling"] == [[0, 1], [1, 2]]
    assert judged(UNITARY, toffoli(), config)["rejection"]["guardrail"] == "coupling"
    claim = judged(UNITARY, toffoli(), {"coupling": "ring"})
    assert failed(audit(UNITARY, lambda _: toffoli(), claim, config)) == ["coupling"]
    whole = QuantumCircuit(3)
    whole.ccx(0, 1, 2)
    record = judged(UNITARY, whole, config | {"allowed_gates": ["CCX"]})
    assert record["rejection"]["guardrail"] == "coupling"


@pytest.mark.parametrize("chosen", [None, [4, 3, 1, 2]])
def test_a_devices_couplings_are_its_own(chosen):
    config = target("ghz", 4) | {"device": "Lima", "device_qubits": chosen}
    metrics = judged(SYNTHESIS, ghz(4), config)["metrics"]
    qubits = metrics["device_qubits"]
    assert metrics["device"] == "fake:lima" and qubits == (chosen or [4, 3, 1, 0])
    own = {frozenset(edge) for edge in FakeLimaV2().coupling_map if set(edge) <= set(qubits)}
    assert {frozenset(qubits[q] for q in edge) for edge in metrics["coupling"]} == own


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"coupling": "star"}, "`line`, `ring`"),
        ({"coupling": [[0, 3]]}, "0 to 2"),
        ({"coupling": [[0, 3]], "target": {"qasm": "qubit[2] q;"}}, "0 to 1"),
        ({"coupling": [[1, 1]]}, "itself"),
        ({"coupling": "line", "device": "lima"}, "not both"),
        ({"device_qubits": [0, 1, 2]}, "needs a `device`"),
        ({"device": "fake:limma"}, "Did you mean fake:lima?"),
        ({"device": "lima", "device_qubits": [0, 1]}, "list 3 different"),
        ({"device": "lima", "device_qubits": []}, "list 3 different"),
        ({"device": "lima", "device_qubits": [0, 1, 9]}, "0 to 4"),
        ({"device": "lima", "device_qubits": [0, 1, 4]}, "do not connect"),
        ({"device": "lima", "target": {"name": "qft6"}}, "larger device"),
    ],
)
def test_a_bad_coupling_is_refused_with_its_cause(config, words):
    with pytest.raises(QassayError) as raised:
        read(UNITARY, config)
    assert raised.value.code == "invalid_config"
    assert words in raised.value.message
