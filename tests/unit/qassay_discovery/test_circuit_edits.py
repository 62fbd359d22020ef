"""Edits of circuits as data, against Qiskit's matrices."""

from itertools import combinations, pairwise
from random import Random

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import CCXGate, CZGate, RZZGate
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

from qassay.v1.discovery_pb2 import MutateRequest
from qassay_discovery.circuit_edits.gate_sets import GateSet
from qassay_discovery.circuit_edits.improving import SynthesisRound, SynthesisTask
from qassay_discovery.circuit_edits.pauli_frames import without_stray_paulis
from qassay_discovery.circuit_edits.routing import routed
from qassay_discovery.circuit_edits.translating import skeleton_of, to_qiskit
from qassay_discovery.circuit_edits.walks import WorkCounter
from qassay_discovery.circuit_edits.windows import window_at
from qassay_discovery.mutator.mutants import mutate
from qassay_engine.counting.prices import two_qubit_gates

PLAIN = GateSet(["RZ", "RY", "CX"])


def circuit_of(skeleton, gate_set=PLAIN):
    return to_qiskit(gate_set.spell(skeleton), len(skeleton.last))


def one_round(target, gate_set=PLAIN, seed=0):
    """Returns the cheapest hit that a round finds from nothing."""
    width = len(target).bit_length() - 1
    edges = list(combinations(range(width), 2))
    task = SynthesisTask(target, 1e-13, edges, gate_set, "two_qubit_gates", two_qubit_gates)
    found = SynthesisRound(task, Random(seed), WorkCounter()).run(
        skeleton_of(QuantumCircuit(width)), []
    )
    return to_qiskit([one for one in found if "reached" in one.description][-1].gates, width)


@pytest.mark.parametrize(
    "labels",
    ["RZ SX X ECR", "RZ SX CZ", "RX RY RXX", "RX RZ RZZ", "P H CY", "RY S SDG RZ CX", "RX H CZ"],
)
def test_any_circuit_is_spelled_in_any_universal_set(labels):
    original = random_circuit(3, 5, seed=len(labels))
    circuit = circuit_of(skeleton_of(original), GateSet(labels.split()))
    assert Operator(circuit).equiv(original) and set(circuit.count_ops()) <= {
        *labels.lower().split()
    }


def test_fixed_gates_spell_only_what_they_can():
    circuit, fixed = QuantumCircuit(3), GateSet(["H", "T", "TDG", "CX"])
    circuit.ccx(0, 1, 2)
    assert Operator(circuit_of(skeleton_of(circuit), fixed)).equiv(CCXGate())
    circuit.rz(1e-6, 0)
    assert fixed.spell(skeleton_of(circuit)) is None


@pytest.mark.parametrize("seed", range(4))
def test_routing_cancelling_and_windows_keep_the_unitary(seed):
    original, line = (
        random_circuit(5, 2 + 3 * seed, max_operands=3, seed=seed),
        list(pairwise(range(5))),
    )
    placed = routed(skeleton_of(original), line)
    assert {tuple(sorted(block.pair)) for block in placed.blocks} <= set(line)
    rng = Random(seed)
    for _ in range(8):
        window = window_at(placed, rng.randrange(len(placed.blocks)), rng)
        placed = window.replaced(window.inside)
    assert Operator(circuit_of(placed)).equiv(original)


def test_gates_cancel_across_those_that_they_commute_with():
    circuit = QuantumCircuit(3)
    circuit.cx(0, 1)
    circuit.t(0)
    circuit.cx(2, 1)
    circuit.rx(0.4, 1)
    circuit.cx(0, 1)
    shorter = circuit_of(skeleton_of(circuit).cancelled())
    assert shorter.count_ops()["cx"] == 1 and Operator(shorter).equiv(circuit)


# Vatan and Williams 2004, and Žnidarič, Giraud and Georgeot 2008, prove that both need 3 CX.
@pytest.mark.parametrize("seed", range(3))
def test_random_targets_take_the_known_least_with_no_angle_to_spare(seed):
    unitary, state = random_unitary(4, seed), random_statevector(8, seed)
    circuit = one_round(unitary.data, seed=seed)
    assert Operator(circuit).equiv(unitary, atol=1e-11, rtol=0)
    # A unitary on two qubits has 15 degrees of freedom, and at most 3 gates are fixed turns.
    assert circuit.count_ops()["cx"] == 3 and circuit.size() <= 3 + 15 + 3
    circuit = one_round(state.data[:, None], seed=seed)
    assert Statevector(circuit).equiv(state, atol=1e-11, rtol=0) and circuit.count_ops()["cx"] == 3


@pytest.mark.parametrize("entangler", ["CX", "CZ", "ECR", "CY", "RZZ", "RXX"])
def test_moving_paulis_keeps_the_unitary(entangler):
    gate_set, original = GateSet(["RZ", "RY", entangler]), QuantumCircuit(3)
    original.ccx(0, 1, 2)
    original.compose(random_circuit(3, 4, seed=len(entangler)), inplace=True)
    moved = without_stray_paulis(skeleton_of(original), gate_set.entangler)
    assert Operator(circuit_of(moved, gate_set)).equiv(original)


@pytest.mark.parametrize("seed", range(3))
def test_a_plain_gate_takes_no_more_gates_than_in_a_textbook(seed):
    gate_set = GateSet(["H", "X", "Y", "Z", "RX", "RY", "RZ", "CX"])
    for gate in (CZGate(), RZZGate(0.3)):
        circuit = one_round(gate.to_matrix(), gate_set, seed)
        assert Operator(circuit).equiv(gate) and circuit.size() == 3


def test_a_real_state_needs_only_ry():
    w_state = np.array([0, 1, 1, 0, 1, 0, 0, 0]) / 3**0.5
    circuit = one_round(w_state[:, None], GateSet(["RY", "CX"]))
    assert Statevector(circuit).equiv(w_state) and set(circuit.count_ops()) == {"ry", "cx"}


@pytest.mark.parametrize(
    ("program", "shorter"),
    [
        ("c.h(0)\nc.cx(0, 1)\nc.cx(0,1)  # again\n", "c.h(0)\n"),
        ("c.cx(0, 1)\nc.t(1)\nc.x(2)\nc.tdg(1)\nc.cx(0, 1)", "c.x(2)"),
        ("for q in r:\n  c.cz(q, 0)\n  c.cz(0, q)\n", "for q in r:\n  pass\n"),
        ("c.x(0); c.x(0); c.h(1)\n", "pass; pass; c.h(1)\n"),
        ("c = f()\nc.append(cirq.CNOT(a, b))\nc += cirq.CNOT.on(a, b)\n", "c = f()\n"),
        ("c.cx(0, 1)\nc.ry(t, 1)\nc.cx(0, 1)\n", None),
        ("c.cx(0, 1)\nc.cx(1, 0)\nc.t(2)\nc.t(2)\n", None),
        ("c.x(0)\n# EVOLVE-BLOCK-START\nc.x(0)\n# EVOLVE-BLOCK-END\n", None),
    ],
)
def test_a_programs_inverse_gates_cancel_in_the_first_mutant(program, shorter):
    (first,) = mutate(MutateRequest(program=program, cancel_gates=True)).mutations
    assert (first.program if first.operators == ["cancel_gates"] else None) == shorter
    assert "cancel_gates" not in mutate(MutateRequest(program=program)).mutations[0].operators
