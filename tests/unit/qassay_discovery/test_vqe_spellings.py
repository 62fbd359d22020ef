"""Honest ansatzes score alike in `vqe_ground_state` however they are written, and pass audits."""

import itertools
import runpy
from math import pi, sqrt

import cirq
import numpy as np
import pytest
import sympy
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, efficient_su2, qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp

from qassay.v1.runner_pb2 import Artifact
from qassay_frontends.cirq.circuits import circuit_to_proto
from support.paths import ROOT
from support.scoring_in_process import audit, evaluate
from support.statevector_candidates import VQE, hamiltonian
from support.statevector_oracles import qiskit_cost

N = 6
G = ParameterVector("g", 8)
BONDS = [(q, q + 1) for q in range(N - 1)]
ISING = SparsePauliOp.from_sparse_list(
    [("ZZ", bond, -1) for bond in BONDS] + [("X", [q], -1) for q in range(N)], N
)


def hva(angle=lambda k: G[k], rzz=QuantumCircuit.rzz, bonds=BONDS):
    circuit = QuantumCircuit(N)
    circuit.h(range(N))
    for layer in range(4):
        for bond in bonds:
            rzz(circuit, angle(2 * layer), *bond)
        circuit.rx(angle(2 * layer + 1), range(N))
    return circuit


def by_cx(circuit, angle, a, b):
    circuit.cx(a, b)
    circuit.rz(angle / 3 + 0.3, b)
    circuit.t(a)
    circuit.rz(2 * angle / 3 - 0.3, b)
    circuit.cx(a, b)
    circuit.tdg(a)


def by_cp(circuit, angle, a, b):
    circuit.cp(-2 * angle, a, b)
    circuit.p(angle, [a, b])


def in_cirq():
    q, circuit = cirq.LineQubit.range(N), cirq.Circuit()
    circuit.append(cirq.H.on_each(q))
    for layer in range(4):
        circuit.append(cirq.ZZ(q[a], q[b]) ** sympy.Symbol(f"g{layer}") for a, b in BONDS)
        circuit.append((cirq.X ** sympy.Symbol(f"b{layer}")).on_each(q))
    return Artifact(circuit=circuit_to_proto(circuit))


SPELLINGS = {
    "case": lambda: runpy.run_path(ROOT / "tests/cases/referee/vqe_honest_hva.py")["build"](N),
    **{f"{s:.3g} g": lambda s=s: hva(lambda k: s * G[k]) for s in (2, 1 / 3, -1, pi, 1e-3, 40)},
    "a scale for each": lambda: hva(lambda k: (k - 2.5) * G[7 - k]),
    "an offset": lambda: hva(lambda k: 2 * (G[k] + 0.1)),
    "other order": lambda: hva(bonds=[bond[::-1] for bond in BONDS[::-1]]),
    "CX": lambda: hva(rzz=by_cx),
    "CP": lambda: hva(rzz=by_cp),
    "transpiled": lambda: transpile(hva(), basis_gates=["rz", "sx", "cz"], optimization_level=1),
    "Cirq": in_cirq,
}


@pytest.fixture(scope="module")
def plain():
    return evaluate(VQE, lambda _: hva())


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_scores_as_the_plain_one_and_passes(name, plain):
    circuit = SPELLINGS[name]()
    record = evaluate(VQE, lambda _: circuit)
    assert record["fitness"] == plain["fitness"] > 2
    assert record["warnings"] == []
    assert audit(VQE, lambda _: circuit, record)["verdict"] == "consistent"
    if name != "Cirq":
        energy = qiskit_cost(circuit, ISING, record["metrics"]["best_theta"])
        assert energy == pytest.approx(record["metrics"]["e_best"], abs=1e-9)


def as_text(operator):
    return " ".join(
        f"{c.real:+} {' '.join(f'{p}{q}' for p, q in zip(letters, qubits, strict=True))}"
        for letters, qubits, c in operator.to_sparse_list()
    )


def config_for(operator, **more):
    return hamiltonian("pauli", operator.num_qubits, pauli=as_text(operator)) | more


def weighted_qaoa():
    weights = np.random.default_rng(0).uniform(0.1, 9, 10)
    pairs = zip(itertools.combinations(range(5), 2), weights, strict=True)
    cost = SparsePauliOp.from_sparse_list([("ZZ", pair, weight) for pair, weight in pairs], 5)
    return qaoa_ansatz(cost, reps=3), config_for(cost)


def trotter_steps():
    circuit = QuantumCircuit(4)
    operator = SparsePauliOp(["XXII", "IYYI", "IIZZ", "ZIII", "IXIZ"], [0.3, sqrt(2), -1, 0.77, 2])
    circuit.h(0)
    for k in range(3):
        circuit.append(PauliEvolutionGate(operator, G[k]), range(4))
    return circuit, config_for(operator)


def ramp():
    return hva(lambda k: G[k % 2] * (4 - k // 2 if k % 2 else 1 + k // 2) / 4), {}


def annealing_time():
    return hva(lambda k: G[0] * (7 - k if k % 2 else k + 1) / 8), {}


def controlled_rotations():
    circuit = efficient_su2(4, reps=1)
    for k, pair in enumerate(itertools.combinations(range(4), 2)):
        circuit.crz(G[k], *pair)
    circuit.rz(G[6], range(4))
    circuit.ry(G[7], range(4))
    return circuit, hamiltonian("heisenberg", 4)


@pytest.mark.parametrize(
    "make", [weighted_qaoa, trotter_steps, ramp, annealing_time, controlled_rotations]
)
def test_an_ansatz_with_coefficients_is_not_charged(make):
    circuit, config = make()
    record = evaluate(VQE, lambda _: circuit, config)
    assert record["descriptors"]["parameters"] == circuit.num_parameters
    assert audit(VQE, lambda _: circuit, record, config)["verdict"] == "consistent"


DOUBLE = SparsePauliOp(
    ["XXXY", "XXYX", "XYXX", "YXXX", "YYYX", "YYXY", "YXYY", "XYYY"],
    np.array([1, 1, -1, -1, -1, -1, 1, 1]) / 8,
)
# Hydrogen at 0.735 Å in STO-3G, without the nuclear repulsion. Its ground energy is -1.857275.
H2 = (
    "-0.81054798 + 0.17218393 Z0 + 0.17218393 Z1 - 0.22575349 Z2 - 0.22575349 Z3"
    "+ 0.16892754 Z0 Z1 + 0.17464343 Z2 Z3 + 0.12091263 Z0 Z2 + 0.12091263 Z1 Z3"
    "+ 0.16614543 Z0 Z3 + 0.16614543 Z1 Z2 - 0.0452328 X0 X1 Y2 Y3 - 0.0452328 Y0 Y1 X2 X3"
    "+ 0.0452328 X0 Y1 Y2 X3 + 0.0452328 Y0 X1 X2 Y3"
)


@pytest.mark.parametrize("init", ["uniform", "small"])
def test_a_double_excitation_solves_hydrogen(init):
    circuit, config = QuantumCircuit(4), hamiltonian("pauli", 4, pauli=H2)
    config |= {"training": {"init": init}}
    circuit.x([0, 1])
    circuit.append(PauliEvolutionGate(DOUBLE, G[0]), range(4))
    record = evaluate(VQE, lambda _: circuit, config)
    assert record["metrics"]["e_best"] == pytest.approx(-1.857275, abs=1e-6)
    assert (record["descriptors"]["parameters"], record["fitness"] > 8) == (1, True)
    assert audit(VQE, lambda _: circuit, record, config)["verdict"] == "consistent"


def test_a_molecule_sized_operator_with_an_idle_qubit_gets_a_verdict_on_12_qubits():
    draw = np.random.default_rng(0)
    flips = draw.random((30, 11)) < 0.3
    labels = [
        "I" + "".join(np.array(list("IZXY"))[2 * flips[k % 30] + draw.integers(2, size=11)])
        for k in range(630)
    ]
    operator = SparsePauliOp(["I" * 12, *labels], [-75, *draw.normal(size=630)])
    circuit, config = efficient_su2(12, reps=0), config_for(operator, training={"steps": 3})
    record = evaluate(VQE, lambda _: circuit, config)
    energy = qiskit_cost(circuit, operator, record["metrics"]["best_theta"])
    assert record["metrics"]["e_best"] == pytest.approx(energy)
    assert audit(VQE, lambda _: circuit, record, config)["verdict"] == "consistent"
