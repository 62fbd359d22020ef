"""The PennyLane front end, against `qml.matrix`."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qassay_engine.pauli import Pauli
from qassay_frontends.pennylane.observables import all_commute
from qassay_wire.circuits import circuit_from_proto
from qassay_wire.noisy_circuits import ideal_circuit
from qassay_wire.operations import read_operations
from support.circuit_matrices import unitary
from support.noisy_readings import dense_cost
from support.pennylane_inputs import DATA, HAAR, WIRES, hamiltonian, pnp, qml, read


def plain(name):
    gate = getattr(qml, name)
    return lambda w, q: gate(*w[: gate.num_params], wires=q[: gate.num_wires])


def template(name, shape, **options):
    size = math.prod(shape)
    return lambda w, q: getattr(qml, name)(w[:size].reshape(shape), wires=q, **options)


class Own(qml.operation.Operation):
    @staticmethod
    def compute_decomposition(angle, wires):
        return [qml.RY(angle / 2, wires[0]), qml.CZ(wires), qml.GlobalPhase(angle)]


NAMES = """
    X Y Z H S T SX CNOT CY CZ CH SWAP ISWAP SISWAP ECR CSWAP Toffoli CCZ RX RY RZ Rot U1 U2 U3
    PhaseShift CRX CRY CRZ CRot CPhase CPhaseShift00 CPhaseShift01 CPhaseShift10 IsingXX IsingYY
    IsingZZ IsingXY PSWAP SingleExcitation SingleExcitationPlus SingleExcitationMinus
    FermionicSWAP QubitSum"""
# Each acts on at most three of the wires, so that a fourth can control it.
GATES = {
    **{name: plain(name) for name in NAMES.split()},
    "identity": lambda w, q: qml.Identity(q[:2]),
    "phase": lambda w, q: qml.GlobalPhase(w[0]),
    "multi_rz": lambda w, q: qml.MultiRZ(w[0], q[:3]),
    "pauli_rot": lambda w, q: qml.PauliRot(w[0], "XIY", q[:3]),
    "pc_phase": lambda w, q: qml.PCPhase(w[0], 3, q[:2]),
    "mcx": lambda w, q: qml.MultiControlledX(q[:3], control_values=[0, 1]),
    "unitary": lambda w, q: qml.QubitUnitary(HAAR, q[:2]),
    "controlled_unitary": lambda w, q: qml.ControlledQubitUnitary(HAAR, q[:3], control_values=[0]),
    "diagonal": lambda w, q: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4)), q[:2]),
    "power": lambda w, q: qml.pow(qml.Rot(*w[:3], q[0]), -2),
    "root": lambda w, q: qml.pow(qml.X(q[0]), 0.3),
    "root_of_free": lambda w, q: qml.pow(qml.RX(w[0], q[0]), 0.5),
    "product": lambda w, q: qml.RX(w[0], q[0]) @ qml.RY(w[1], q[0]),
    "evolve": lambda w, q: qml.evolve(qml.X(q[0]) @ qml.Z(q[1]), w[0]),
    "evolve_exactly": lambda w, q: qml.evolve(hamiltonian(q), w[0]),
    "evolve_weighted": lambda w, q: qml.evolve(w[0] * qml.Z(q[0]) + qml.X(q[1]) * w[1], 0.7),
    "exp": lambda w, q: qml.exp(qml.Y(q[0]), -0.5j * w[0]),
    "trotter": lambda w, q: qml.TrotterProduct(hamiltonian(q), w[0], n=2, order=2),
    "approximate": lambda w, q: qml.ApproxTimeEvolution(hamiltonian(q), w[0], 2),
    "qaoa": lambda w, q: qml.qaoa.mixer_layer(w[0], qml.qaoa.x_mixer(q[:3])),
    "commuting": lambda w, q: qml.CommutingEvolution(qml.X(q[0]) + qml.Y(q[1]), w[0]),
    "qft": lambda w, q: qml.QFT(q[:3]),
    "arbitrary": lambda w, q: qml.ArbitraryUnitary(w[:3], q[:1]),
    "own": lambda w, q: Own(w[0], wires=q[:2]),
}
WIDE = {
    **{n: plain(n) for n in ("DoubleExcitation", "DoubleExcitationPlus", "OrbitalRotation")},
    "strongly": template("StronglyEntanglingLayers", (2, 4, 3)),
    "basic": template("BasicEntanglerLayers", (2, 4), rotation=qml.RY),
    "random": template("RandomLayers", (2, 5)),
    "angle": template("AngleEmbedding", (4,)),
    "iqp": template("IQPEmbedding", (4,), n_repeats=2),
    "u1": template("ParticleConservingU1", (1, 3, 2), init_state=[0] * 4),
    "u2": template("ParticleConservingU2", (1, 7), init_state=[0] * 4),
    "fabric": template("GateFabric", (2, 1, 2), init_state=[0] * 4, include_pi=True),
    "k_up": template("kUpCCGSD", (1, 6), init_state=np.array([1, 1, 0, 0])),
    "state": lambda w, q: qml.ArbitraryStatePreparation(w[:6], q[:2]),
    "two_design": lambda w, q: qml.SimplifiedTwoDesign(w[:4], w[4:16].reshape(2, 3, 2), q),
    "qaoa_embedding": lambda w, q: qml.QAOAEmbedding(DATA, w[:16].reshape(2, 8), q),
    "mps": lambda w, q: qml.MPS(
        q, 2, lambda weights, wires: qml.CRot(*weights, wires), 3, w[:9].reshape(3, 3)
    ),
    "uccsd": lambda w, q: qml.UCCSD(
        w[:2], q, [q[:3]], [[q[:2], q[2:]]], init_state=np.array([1, 1, 0, 0])
    ),
    "singles_doubles": lambda w, q: qml.AllSinglesDoubles(
        w[:2], q, np.array([1, 1, 0, 0]), [q[::2]], [q]
    ),
    "layer": lambda w, q: qml.layer(lambda a, b: qml.U2(a, b, q[0]), 2, w[:2], w[2:4]),
    "basis": lambda w, q: qml.BasisEmbedding(5, q),
}


def check(function, size=24, column=slice(None)):
    circuit = read(function, np.zeros(size)).circuit
    circuit_from_proto(circuit)
    point = np.random.default_rng(1).uniform(0, 2 * np.pi, size)
    tape = qml.tape.make_qscript(function)(point)
    expected = qml.matrix(tape, wire_order=WIRES[::-1])
    np.testing.assert_allclose(unitary(circuit, point)[:, column], expected[:, column], atol=1e-9)


@pytest.mark.parametrize("name", GATES)
def test_gates_have_their_matrices_with_phase(name):
    def function(w):
        GATES[name](w, WIRES)
        qml.ctrl(qml.adjoint(GATES[name]), WIRES[3], control_values=[0])(w[3:], WIRES[2::-1])

    check(function, 6)


@pytest.mark.parametrize("name", WIDE)
def test_templates_have_their_matrices(name):
    check(lambda w: WIDE[name](w, WIRES))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.sampled_from(sorted(GATES)), st.permutations(WIRES)), max_size=8))
def test_random_circuits_have_their_matrices(placed):
    check(lambda w: [GATES[name](w[k:], q) for k, (name, q) in enumerate(placed)], 12)


@pytest.mark.parametrize(
    "angle",
    [
        lambda w, m: m.sin(w[0]) * m.cos(w)[1] - m.tanh(w[2]) / 3,
        lambda w, m: m.dot(w, DATA) + m.sum(w * DATA) + (DATA * w)[0] + DATA[1] * w[2],
        lambda w, m: m.arctan(w @ w) + m.mean(w**2) + m.prod(w) + m.linalg.norm(w),
        lambda w, m: (np.arange(6.0).reshape(2, 3) @ w)[1] + m.outer(w, w)[0, 1],
        lambda w, m: m.pi * m.sqrt(abs(w[0])) + 2 ** w[1] + m.exp(-w[2]) + m.log1p(w[0]),
        lambda w, m: m.concatenate([w, w[::-1]])[4] + m.stack([w[0], w[1]])[1] + m.cumsum(w)[2],
        lambda w, m: w[0] % 2 + m.arctan2(w[1], w[2] - 3) + m.clip(w[1], 1, 4) + m.deg2rad(w[0]),
        lambda w, m: m.array([w[0], 2 * w[1]])[1] + m.einsum("i,i", w, w) + sum(w) + m.square(w)[0],
        lambda w, m: m.arccos(m.clip(w / 4 - 0.5, -0.9, 0.9))[2] + m.maximum(w, 2.0)[0],
        lambda w, m: m.tanh(m.concatenate([w, [0.5]]))[0] + w.astype(float)[1],
        lambda w, m: qml.math.sin(w[0]) + qml.math.stack([w[1], w[2]])[0] + qml.math.sum(w),
    ],
)
@pytest.mark.parametrize("module", [np, pnp])
def test_angles_may_be_computed_with_numpy(angle, module):
    check(lambda w: qml.RY(angle(w, module), "a"), 3)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda: qml.StatePrep(HAAR[0], wires=[0, "a"]),
        lambda: qml.AmplitudeEmbedding(DATA, wires=["aux", 3], pad_with=0.5),
        lambda: qml.MottonenStatePreparation(HAAR[1], wires=[3, 0]),
        lambda: qml.BasisState(np.array([1, 0, 1]), wires=[0, "a", 3]),
        lambda: (qml.H(0), qml.StatePrep(HAAR[0], wires=[0, "a"])),
    ],
)
def test_states_are_prepared_on_the_right_wires(prepare):
    check(lambda w: (prepare(), qml.CRX(w[0], [0, 3])), 1, column=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda w: qml.ctrl(qml.SpecialUnitary(w[:3] - 3, ["aux"]), 3),
        lambda w: qml.SpecialUnitary(np.arange(15) / 9, [0, "a"]),
        *(lambda w, axis=axis: qml.SelectPauliRot(w, [0, "a"], 3, axis) for axis in "XYZ"),
    ],
)
def test_gates_whose_decompositions_need_numbers_have_their_matrices(function):
    check(function, 4)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda w: qml.AmplitudeEmbedding(w[:5] - 3, ["aux", 0, "a"], pad_with=0.0),
        lambda w: qml.AmplitudeEmbedding(np.sin(w), ["aux", 0, 3], normalize=True),
        lambda w: qml.MottonenStatePreparation((w - 2) / np.linalg.norm(w - 2), [3, 0, "a"]),
        lambda w: qml.StatePrep(pnp.array([pnp.cos(w[0]), 0, 0, pnp.sin(w[0])]), [0, "a"]),
        lambda w: qml.StatePrep([0.0, np.cos(w[0]), -np.sin(w[0]), 0.0], [0, 3]),
    ],
)
def test_real_amplitudes_may_be_trained(prepare):
    def function(w):
        prepare(w)
        qml.CRX(w[7], [0, 3])
        return qml.state()

    circuit = read(function, pnp.ones(8)).circuit
    circuit_from_proto(circuit)
    qnode = qml.QNode(function, qml.device("default.qubit", wires=WIRES[::-1]))
    for point in np.random.default_rng(2).uniform(0, 2 * np.pi, (3, 8)):
        assert abs(np.vdot(qnode(point), unitary(circuit, point)[:, 0])) == pytest.approx(1)


def mean_z0(message, point):
    twin = ideal_circuit(read_operations(message), Pauli(z=1))
    assert not twin.obstacle
    return dense_cost(twin.circuit, {Pauli(z=1): 1.0}, point)


def test_gates_that_depend_on_a_measurement_are_controlled():
    def function(w):
        qml.RY(w[0], 3)
        outcome = qml.measure(3)
        qml.cond(outcome, qml.RX)(w[1], "a")
        qml.cond(outcome == 0, qml.RY)(w[2], "a")
        return qml.expval(qml.Z("a"))

    a, b, c = point = [0.9, 2.2, 4.1]
    expected = math.sin(a / 2) ** 2 * math.cos(b) + math.cos(a / 2) ** 2 * math.cos(c)
    assert mean_z0(read(function, pnp.ones(3)).circuit, point) == pytest.approx(expected)


def test_a_condition_on_several_measurements_is_read_the_same_every_time():
    def function(w):
        for angle, wire in zip(w, [3, "aux", 0], strict=False):
            qml.RY(angle, wire)
        first, second, third = map(qml.measure, [3, "aux", 0])
        qml.cond((first & ~second) | third, qml.RX)(w[3], "a")
        return qml.expval(qml.Z("a"))

    circuit, *others = (read(function, pnp.ones(4)).circuit for _ in range(4))
    assert all(other == circuit for other in others)
    point = np.array([0.9, 2.2, 1.3, 4.1])
    p, q, r = np.sin(point[:3] / 2) ** 2
    chance = 1 - (1 - p * (1 - q)) * (1 - r)
    found = mean_z0(circuit, point)
    assert found == pytest.approx(1 - chance + chance * math.cos(point[3]))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("IXYZ", min_size=3, max_size=3), max_size=5))
def test_commuting_is_judged_as_by_every_pair(labels):
    words = [qml.pauli.PauliWord(dict(enumerate(label))) for label in labels]
    matrices = [word.to_mat(range(3)) for word in words]
    assert all_commute(words) == all(np.allclose(a @ b, b @ a) for a in matrices for b in matrices)
